//! The process: its privileges, its forks, its end and its terminal.

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};

/// A page to itself, which the kernel zeroes in any child, even one that runs no `fork` handlers.
#[cfg_attr(perf_events, repr(align(4096)))]
struct Wiped(AtomicU32);

/// This process's generation, or 0 until that is asked for.
static GENERATION: Wiped = Wiped(AtomicU32::new(0));

/// The process that something was made in. A forked child must leave its parent's counters alone,
/// and has none of their mappings.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Generation(u32);

impl Generation {
    pub fn current() -> Self {
        if GENERATION.0.load(Relaxed) == 0 {
            Self::begin();
        }
        Self(GENERATION.0.load(Relaxed))
    }

    /// Threads may race to here, so that none goes on unwatched.
    #[cold]
    fn begin() {
        static LATEST: AtomicU32 = AtomicU32::new(0);
        static IS_WATCHING: AtomicBool = AtomicBool::new(false);
        extern "C" fn end() {
            GENERATION.0.store(0, Relaxed);
        }
        if !IS_WATCHING.load(Relaxed) {
            in_forked_child(end);
            #[cfg(perf_events)]
            if super::page_size() == size_of::<Wiped>() {
                let page = std::ptr::from_ref(&GENERATION).cast_mut().cast();
                // SAFETY: the page holds just one atomic, for which zero is valid.
                unsafe { libc::madvise(page, size_of::<Wiped>(), libc::MADV_WIPEONFORK) };
            }
            IS_WATCHING.store(true, Relaxed);
        }
        super::forget_inherited_descriptors();
        let _ =
            GENERATION
                .0
                .compare_exchange(0, LATEST.fetch_add(1, Relaxed) + 1, Relaxed, Relaxed);
    }

    #[inline(always)]
    pub fn is_current(self) -> bool {
        self.0 == GENERATION.0.load(Relaxed)
    }
}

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

/// Has the child of every `fork` call `handler`, which must not lock or allocate.
pub(crate) fn in_forked_child(handler: extern "C" fn()) {
    #[cfg(unix)]
    // SAFETY: `handler` is a safe function that lives as long as this library.
    unsafe {
        libc::pthread_atfork(None, None, Some(handler));
    }
    #[cfg(not(unix))]
    let _ = handler;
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
