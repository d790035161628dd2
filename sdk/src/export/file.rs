//! Replacing a file whole, or not at all.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::Path;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use crate::{Error, Result};

/// Has `write` fill a new file beside `path`, which then takes its place. On any failure the old
/// file is as it was. A pipe or device, which cannot be replaced, is written to directly.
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
    let old = fs::metadata(path).ok();
    if old.as_ref().is_some_and(|old| !old.is_file()) {
        return fill(File::options().write(true).open(path)?).map(drop);
    }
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
