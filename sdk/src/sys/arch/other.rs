//! An architecture whose timer and counters we leave to the kernel.

pub fn has_steady_timer() -> bool {
    false
}

pub fn timer_frequency() -> Option<u64> {
    None
}

pub fn timer() -> u64 {
    0
}

/// Never called: [`Page::offers_register`](crate::sys::Page) is false here.
///
/// # Safety
///
/// None needed; the signature is that of the other architectures.
#[cfg(perf_events)]
pub unsafe fn counter(_register: u32) -> u64 {
    0
}
