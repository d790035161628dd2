use std::time::Duration;

#[path = "../../sdk/src/sys/paging.rs"]
mod paging;

pub(crate) fn page_size() -> usize {
    // SAFETY: takes no pointer.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
}

/// Takes exactly `pages` page faults, once [`warm_up`] has run on this thread.
#[inline(never)]
pub fn touch(pages: usize) {
    let (size, protection) = (page_size(), libc::PROT_READ | libc::PROT_WRITE);
    // SAFETY: a new private mapping, written within its bounds and then unmapped.
    unsafe {
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
        let start = libc::mmap(std::ptr::null_mut(), pages * size, protection, flags, -1, 0);
        assert_ne!(start, libc::MAP_FAILED);
        libc::madvise(start, pages * size, libc::MADV_NOHUGEPAGE);
        (0..pages).for_each(|page| start.cast::<u8>().add(page * size).write_volatile(1));
        libc::munmap(start, pages * size);
    }
}

/// Pages in the program's code, this thread's stack and some heap, so that they take no faults.
#[inline(never)]
pub fn warm_up() {
    static CODE: std::sync::Once = std::sync::Once::new();
    CODE.call_once(paging::page_in_code_and_stack);
    std::hint::black_box(&mut [1_u8; 128 << 10]);
    std::hint::black_box(vec![1_u8; 96 << 10]);
    touch(1);
}

/// This thread's CPU time, by the kernel's own clock.
pub fn thread_cpu_time() -> Duration {
    // SAFETY: zeroes are a valid `timespec`, and the call writes one.
    let time = unsafe {
        let mut time: libc::timespec = std::mem::zeroed();
        libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &mut time);
        time
    };
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

/// Uses this much CPU time.
pub fn spin(time: Duration) {
    let end = thread_cpu_time() + time;
    while thread_cpu_time() < end {
        (0..200).for_each(|step| _ = std::hint::black_box(step));
    }
}

/// Runs exactly `2 * rounds` instructions, and one or two to set up.
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
#[inline(always)]
pub fn run_instructions(rounds: u64) {
    // SAFETY: counts a register down to zero.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        std::arch::asm!("2:", "dec {0}", "jnz 2b", inout(reg) rounds => _, options(nostack));
        #[cfg(target_arch = "aarch64")]
        std::arch::asm!("2:", "subs {0}, {0}, #1", "b.ne 2b", inout(reg) rounds => _, options(nostack));
    }
}
