//! Replacing a file whole, or not at all.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use crate::{Error, Result};

/// As many as the kernel follows.
const MOST_LINKS: usize = 40;

/// Has `write` fill a new file beside `path`, which then takes its place. On any failure the old
/// file is as it was. What [`open_in_place`] opens is added to instead.
pub(crate) fn write_atomically(
    path: &Path,
    write: impl FnOnce(&mut BufWriter<File>) -> io::Result<()>,
) -> Result<()> {
    replace(path, write)
        .map_err(|error| Error::io(format_args!("cannot write {}", path.display()), &error))
}

fn replace(
    path: &Path,
    write: impl FnOnce(&mut BufWriter<File>) -> io::Result<()>,
) -> io::Result<()> {
    let fill = |file| {
        let mut writer = BufWriter::with_capacity(1 << 16, file);
        write(&mut writer)
            .and_then(|()| writer.flush())
            .map(|()| writer)
    };
    if let Some(file) = open_in_place(path)? {
        return fill(file).map(drop);
    }
    let old = fs::metadata(path).ok();
    // A link keeps pointing at the file, even one that is yet to be made.
    let target = |link: &PathBuf| Some(link.parent()?.join(fs::read_link(link).ok()?));
    let links = std::iter::successors(Some(path.to_owned()), target);
    let path = links.take(MOST_LINKS).last().unwrap_or_default();
    let (draft, file) = create_draft(&path)?;
    old.map_or(Ok(()), |old| file.set_permissions(old.permissions()))
        .and_then(|()| fill(file)?.get_ref().sync_all())
        .and_then(|()| fs::rename(&draft, &path))
        .inspect_err(|_| drop(fs::remove_file(&draft)))
}

fn create_draft(beside: &Path) -> io::Result<(PathBuf, File)> {
    static DRAFTS: AtomicU32 = AtomicU32::new(0);
    loop {
        let number = DRAFTS.fetch_add(1, Relaxed);
        let draft =
            beside.with_file_name(format!(".perfscope-{}-{number}.tmp", std::process::id()));
        match File::create_new(&draft) {
            // Processes in different containers may have one id, and share a folder.
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
            file => return Ok((draft, file?)),
        }
    }
}

/// Opens what must be neither replaced nor emptied: a pipe, a device, or a file that the process
/// was handed, such as a log that its output goes to. None for an ordinary file, or no file.
pub(super) fn open_in_place(path: &Path) -> io::Result<Option<File>> {
    let Ok(target) = fs::metadata(path) else {
        return Ok(None);
    };
    #[cfg(unix)]
    {
        use std::os::{fd::AsFd, unix::fs::MetadataExt};
        // A copy of the descriptor shares its offset, so that neither overwrites the other.
        for stream in [io::stdout().as_fd(), io::stderr().as_fd()] {
            let is_target =
                |own: fs::Metadata| (own.dev(), own.ino()) == (target.dev(), target.ino());
            let copy = stream.try_clone_to_owned().map(File::from).ok();
            if let Some(file) = copy.filter(|file| file.metadata().is_ok_and(is_target)) {
                return Ok(Some(file));
            }
        }
    }
    let is_descriptor = (path.starts_with("/dev") || path.starts_with("/proc"))
        && path.parent().is_some_and(|folder| folder.ends_with("fd"));
    if target.is_file() && !is_descriptor {
        return Ok(None);
    }
    // Opening a pipe that nobody reads would wait for ever. This fails instead.
    #[cfg(unix)]
    let _probe = {
        use std::os::unix::fs::OpenOptionsExt;
        File::options()
            .append(true)
            .custom_flags(libc::O_NONBLOCK)
            .open(path)?
    };
    File::options().append(true).open(path).map(Some)
}
