//! This process's clocks, limits and vDSO.

use crate::sys::{clock_nanos, host};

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

fn may_lock_any_amount() -> bool {
    const CAP_IPC_LOCK: u64 = 1 << 14;
    let held = host::thread_status("CapEff:").and_then(|hex| u64::from_str_radix(&hex, 16).ok());
    // The capability counts only in the first user namespace, which maps every id to itself.
    let is_nested = |map: String| !map.split_whitespace().eq(["0", "0", "4294967295"]);
    held.is_some_and(|held| held & CAP_IPC_LOCK != 0)
        && !std::fs::read_to_string("/proc/self/uid_map").is_ok_and(is_nested)
}

/// `RLIMIT_MEMLOCK`, in bytes, unless this thread may pass it.
pub(crate) fn locked_memory_limit() -> usize {
    if may_lock_any_amount() {
        return usize::MAX;
    }
    let mut limit = libc::rlimit {
        rlim_cur: 0,
        rlim_max: 0,
    };
    // SAFETY: writes one `rlimit`. If it fails, the limit is 0.
    unsafe { libc::getrlimit(libc::RLIMIT_MEMLOCK, &mut limit) };
    usize::try_from(limit.rlim_cur).unwrap_or(usize::MAX)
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
