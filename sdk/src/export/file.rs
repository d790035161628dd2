//! Replacing a file whole, or not at all.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::Path;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use crate::{Error, Result};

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
    static DRAFTS: AtomicU32 = AtomicU32::new(0);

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
    // A link keeps pointing at the file.
    let path = fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
    let number = DRAFTS.fetch_add(1, Relaxed);
    let draft = path.with_file_name(format!(".perfscope-{}-{number}.tmp", std::process::id()));
    let file = File::create_new(&draft)?;
    old.map_or(Ok(()), |old| file.set_permissions(old.permissions()))
        .and_then(|()| fill(file)?.get_ref().sync_all())
        .and_then(|()| fs::rename(&draft, &path))
        .inspect_err(|_| drop(fs::remove_file(&draft)))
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
    let is_descriptor = path.starts_with("/dev/fd") || path.starts_with("/proc");
    (is_descriptor || !target.is_file())
        .then(|| File::options().append(true).open(path))
        .transpose()
}
