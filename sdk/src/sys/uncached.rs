//! A file that one process fills, past the page cache.

use std::fs::File;
use std::path::Path;

/// Opens a file for writes of whole, aligned pages that go straight to the disk, where that can be.
#[cfg(perf_events)]
pub(crate) fn open_past_cache(path: &Path) -> Option<File> {
    use std::os::unix::fs::OpenOptionsExt;
    (File::options().write(true).custom_flags(libc::O_DIRECT))
        .open(path)
        .ok()
}

#[cfg(not(perf_events))]
pub(crate) fn open_past_cache(_: &Path) -> Option<File> {
    None
}

/// Locks `file` until it is closed. False only if someone else has it locked.
#[cfg(unix)]
pub(crate) fn try_lock(file: &File) -> bool {
    use std::os::fd::AsRawFd;
    // SAFETY: takes no pointer.
    let status = unsafe { libc::flock(file.as_raw_fd(), libc::LOCK_EX | libc::LOCK_NB) };
    status == 0 || std::io::Error::last_os_error().kind() != std::io::ErrorKind::WouldBlock
}

#[cfg(not(unix))]
pub(crate) fn try_lock(_: &File) -> bool {
    true
}
