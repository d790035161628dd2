//! Which of the registers that an x86 kernel publishes are safe to read as counts.

use std::arch::x86_64::__cpuid;

use once_cell::race::OnceBool;

/// Selects a fixed counter. The page's index is one more than what `rdpmc` takes.
const FIXED: u32 = 1 << 30;

/// Instructions, cycles and reference cycles. The next is `slots`, which small cores lack, and
/// which the kernel zeroes at each `read` with no sign in the page.
const PLAIN_FIXED: u32 = 3;

/// The registers that hold one event's count, on whichever core the thread is by the time that it
/// reads them. `rdpmc` raises a signal for one that the core lacks.
#[derive(Clone, Copy, Debug)]
pub(super) struct Readable {
    general: u32,
}

impl Readable {
    /// Less than the selector of the top-down events, which share one register of fractions.
    const UNIFORM: Self = Self { general: 64 };
    /// What the smallest core of any hybrid CPU has.
    const HYBRID: Self = Self { general: 6 };

    pub fn here() -> Self {
        static IS_HYBRID: OnceBool = OnceBool::new();
        match IS_HYBRID.get_or_init(is_hybrid) {
            true => Self::HYBRID,
            false => Self::UNIFORM,
        }
    }

    #[inline(always)]
    pub fn has(self, index: u32) -> bool {
        let register = index.wrapping_sub(1);
        register < self.general || register.wrapping_sub(FIXED) < PLAIN_FIXED
    }
}

fn is_hybrid() -> bool {
    const FEATURES: u32 = 7;
    const HYBRID: u32 = 1 << 15;
    #[allow(unused_unsafe, reason = "`__cpuid` is safe only in newer Rust")]
    // SAFETY: every x86-64 CPU has `cpuid`.
    let cpuid = |leaf| unsafe { __cpuid(leaf) };
    cpuid(0).eax >= FEATURES && cpuid(FEATURES).edx & HYBRID != 0
}

#[cfg(test)]
mod tests {
    use super::*;

    fn has(register: u32) -> [bool; 2] {
        [Readable::UNIFORM, Readable::HYBRID].map(|readable| readable.has(register + 1))
    }

    #[test]
    fn top_down_events_are_left_to_the_kernel() {
        let (slots, fractions) = (FIXED | 3, 1 << 29);
        assert_eq!([has(slots), has(fractions)], [[false; 2]; 2]);
    }

    #[test]
    fn a_hybrid_cpu_reads_only_what_each_of_its_cores_has() {
        assert_eq!([0, 5, FIXED, FIXED | 2].map(has), [[true; 2]; 4]);
        assert_eq!([6, 9].map(has), [[true, false]; 2]);
    }
}
