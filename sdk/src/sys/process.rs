//! The process: its privileges, its `errno`, its end and its terminal.

/// Puts `errno` back when it is dropped. The host may be just about to read it.
pub(crate) struct KeptErrno(#[cfg(perf_events)] i32);

impl KeptErrno {
    pub fn new() -> Self {
        #[cfg(perf_events)]
        // SAFETY: the address of this thread's `errno`.
        return Self(unsafe { *libc::__errno_location() });
        #[cfg(not(perf_events))]
        Self()
    }
}

#[cfg(perf_events)]
impl Drop for KeptErrno {
    fn drop(&mut self) {
        // SAFETY: the address of this thread's `errno`.
        unsafe { *libc::__errno_location() = self.0 };
    }
}

/// Has `exit`, and a return from `main`, call `handler`.
pub(crate) fn at_exit(handler: extern "C" fn()) {
    unsafe extern "C" {
        fn atexit(handler: extern "C" fn()) -> std::ffi::c_int;
    }
    // SAFETY: the C standard's `atexit`, given a safe function that lives as long as this library.
    unsafe { atexit(handler) };
}

/// Whether the process has more rights than the user who set its environment.
pub(crate) fn is_set_uid() -> bool {
    #[cfg(perf_events)]
    // SAFETY: takes no pointer.
    return unsafe { libc::getauxval(libc::AT_SECURE) != 0 };
    #[cfg(all(unix, not(perf_events)))]
    // SAFETY: these take no arguments.
    return unsafe { libc::getuid() != libc::geteuid() || libc::getgid() != libc::getegid() };
    #[cfg(not(unix))]
    false
}

/// Writes without the lock of [`std::io::Stderr`], which a forked child may find taken for good.
pub(crate) fn write_stderr(text: &str) {
    use std::io::Write;
    #[cfg(unix)]
    // SAFETY: the standard streams stay open, and `ManuallyDrop` keeps us from closing this one.
    let mut stderr = std::mem::ManuallyDrop::new(unsafe {
        <std::fs::File as std::os::fd::FromRawFd>::from_raw_fd(libc::STDERR_FILENO)
    });
    #[cfg(not(unix))]
    let mut stderr = std::io::stderr();
    // There is nowhere left to report a failure.
    let _ = stderr.write_all(text.as_bytes());
}

/// The width of the terminal on stdout or stderr.
pub(crate) fn terminal_columns() -> Option<usize> {
    #[cfg(unix)]
    return [libc::STDOUT_FILENO, libc::STDERR_FILENO]
        .into_iter()
        .find_map(|fd| {
            let mut size = libc::winsize {
                ws_row: 0,
                ws_col: 0,
                ws_xpixel: 0,
                ws_ypixel: 0,
            };
            // SAFETY: this request writes one `winsize`.
            let status = unsafe { libc::ioctl(fd, libc::TIOCGWINSZ, &raw mut size) };
            (status == 0 && size.ws_col > 0).then_some(size.ws_col.into())
        });
    #[cfg(not(unix))]
    None
}
