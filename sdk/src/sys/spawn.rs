//! Threads of our own.

use std::{io, thread};

/// Starts a thread that the host's signals are never delivered to.
#[cfg(unix)]
pub(crate) fn spawn_without_signals(
    name: &str,
    run: impl FnOnce() + Send + 'static,
) -> io::Result<thread::JoinHandle<()>> {
    // SAFETY: zeroes are a valid `sigset_t`, and each call reads or writes only those given.
    let original = unsafe {
        let (mut blocked, mut original): (libc::sigset_t, libc::sigset_t) = std::mem::zeroed();
        libc::sigfillset(&mut blocked);
        for fault in [
            libc::SIGSEGV,
            libc::SIGBUS,
            libc::SIGILL,
            libc::SIGFPE,
            libc::SIGSYS,
        ] {
            libc::sigdelset(&mut blocked, fault);
        }
        libc::pthread_sigmask(libc::SIG_BLOCK, &blocked, &mut original);
        original
    };
    // A thread is born with its parent's mask.
    let thread = thread::Builder::new().name(name.to_owned()).spawn(run);
    // SAFETY: reads the set that the call above wrote.
    unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &original, std::ptr::null_mut()) };
    thread
}

#[cfg(not(unix))]
pub(crate) fn spawn_without_signals(
    name: &str,
    run: impl FnOnce() + Send + 'static,
) -> io::Result<thread::JoinHandle<()>> {
    thread::Builder::new().name(name.to_owned()).spawn(run)
}
