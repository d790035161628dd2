//! Writing past the page cache.

use std::fs::File;
use std::path::Path;

/// Opens a file for writes of whole, aligned pages that go straight to the disk, where that can be.
#[cfg(target_os = "linux")]
pub(crate) fn open_past_cache(path: &Path) -> Option<File> {
    use std::os::unix::fs::OpenOptionsExt;
    (File::options().write(true).custom_flags(libc::O_DIRECT))
        .open(path)
        .ok()
}

#[cfg(not(target_os = "linux"))]
pub(crate) fn open_past_cache(_: &Path) -> Option<File> {
    None
}
