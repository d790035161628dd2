//! This process's clocks, limits, threads and vDSO.

use std::{io, mem, ptr, thread};

use crate::sys::clock_nanos;

/// Nanoseconds on a CPU.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct CpuTime {
    pub exact: u64,
    /// The two parts are often estimated from timer ticks, so only their ratio means much.
    pub user: u64,
    pub user_and_kernel: u64,
}

impl CpuTime {
    /// Of one of this process's threads while it lives, or of them all.
    pub fn of(thread: Option<u32>) -> Option<Self> {
        Some(Self {
            exact: Self::exact(thread)?,
            user: clock_nanos(clock(thread, 1))?,
            user_and_kernel: clock_nanos(clock(thread, 0))?,
        })
    }

    pub fn exact(thread: Option<u32>) -> Option<u64> {
        clock_nanos(clock(thread, 2))
    }
}

/// The kernel's encoding of a CPU clock, as `pthread_getcpuclockid` makes it.
fn clock(thread: Option<u32>, kind: i32) -> libc::clockid_t {
    const PER_THREAD: i32 = 4;
    thread.map_or(!0 << 3, |tid| !(tid as i32) << 3 | PER_THREAD) | kind
}

pub(crate) fn user_id() -> u32 {
    // SAFETY: takes no arguments.
    unsafe { libc::geteuid() }
}

/// `RLIMIT_MEMLOCK`, in bytes.
pub(crate) fn locked_memory_limit() -> usize {
    let mut limit = libc::rlimit {
        rlim_cur: 0,
        rlim_max: 0,
    };
    // SAFETY: writes one `rlimit`. If it fails, the limit is 0.
    unsafe { libc::getrlimit(libc::RLIMIT_MEMLOCK, &mut limit) };
    usize::try_from(limit.rlim_cur).unwrap_or(usize::MAX)
}

/// Starts a thread that the host's signals are never delivered to.
pub(crate) fn spawn_without_signals(
    name: &str,
    run: impl FnOnce() + Send + 'static,
) -> io::Result<thread::JoinHandle<()>> {
    // SAFETY: zeroes are a valid `sigset_t`, and each call reads or writes only those given.
    let original = unsafe {
        let (mut blocked, mut original): (libc::sigset_t, libc::sigset_t) = mem::zeroed();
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
    unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &original, ptr::null_mut()) };
    thread
}

/// The ELF image that the kernel maps into every process.
pub(crate) fn vdso() -> Option<&'static [u8]> {
    #[cfg(target_pointer_width = "32")]
    use libc::Elf32_Ehdr as Header;
    #[cfg(target_pointer_width = "64")]
    use libc::Elf64_Ehdr as Header;

    // SAFETY: the entry is 0 or the address of a whole ELF image, read-only and mapped for the life
    // of the process, that ends with its section headers.
    unsafe {
        let start = libc::getauxval(libc::AT_SYSINFO_EHDR) as *const Header;
        let header = start.as_ref()?;
        let size =
            header.e_shoff as usize + usize::from(header.e_shnum) * usize::from(header.e_shentsize);
        Some(std::slice::from_raw_parts(start.cast(), size))
    }
}
