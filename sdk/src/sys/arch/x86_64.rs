use std::arch::asm;
use std::arch::x86_64::__cpuid;

/// Whether [`timer`] ticks at one rate in every power state.
pub fn has_steady_timer() -> bool {
    const POWER_MANAGEMENT: u32 = 0x8000_0007;
    const INVARIANT_TSC: u32 = 1 << 8;
    #[allow(unused_unsafe, reason = "`__cpuid` is safe only in newer Rust")]
    // SAFETY: every x86-64 CPU has `cpuid`.
    let cpuid = |leaf| unsafe { __cpuid(leaf) };
    cpuid(0x8000_0000).eax >= POWER_MANAGEMENT && cpuid(POWER_MANAGEMENT).edx & INVARIANT_TSC != 0
}

/// The timer's rate in hertz, where the CPU states it.
pub fn timer_frequency() -> Option<u64> {
    None
}

/// `rdtsc`, with no fence: that would double its cost to place it within a few nanoseconds.
#[inline(always)]
pub fn timer() -> u64 {
    let (low, high): (u64, u64);
    // SAFETY: writes only the two registers. No `nomem`, so that loads stay on their side of it.
    unsafe { asm!("rdtsc", out("rax") low, out("rdx") high, options(nostack, preserves_flags)) };
    high << 32 | low
}

/// `rdpmc`.
///
/// # Safety
///
/// The kernel must have offered `register` to this thread on an event's mapped page.
#[cfg(perf_events)]
#[inline(always)]
pub unsafe fn counter(register: u32) -> u64 {
    let (low, high): (u64, u64);
    // SAFETY: the caller has the right to `rdpmc`, which writes only the two registers. No `nomem`,
    // so that it stays inside the page's sequence lock.
    unsafe {
        asm!("rdpmc", in("ecx") register, out("rax") low, out("rdx") high,
            options(nostack, preserves_flags));
    }
    high << 32 | low
}
