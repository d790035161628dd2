use std::arch::asm;

/// The generic timer always ticks at one rate, but only Linux promises user space can read it.
pub fn has_steady_timer() -> bool {
    cfg!(perf_events)
}

/// The timer's rate in hertz, where the CPU states it.
pub fn timer_frequency() -> Option<u64> {
    let hertz: u64;
    // SAFETY: reads a register that is open to user space wherever the timer is.
    unsafe { asm!("mrs {}, cntfrq_el0", out(reg) hertz, options(nomem, nostack, preserves_flags)) };
    (hertz != 0).then_some(hertz)
}

/// The generic timer.
#[inline(always)]
pub fn timer() -> u64 {
    let ticks: u64;
    // SAFETY: reads a register. Without the `isb`, the read may be taken any distance early.
    unsafe { asm!("isb", "mrs {}, cntvct_el0", out(reg) ticks, options(nostack, preserves_flags)) };
    ticks
}

/// `mrs` from event counter 0 to 30, or from the cycle counter as 31.
///
/// # Safety
///
/// The kernel must have offered `register` to this thread on an event's mapped page.
#[cfg(perf_events)]
#[inline(always)]
pub unsafe fn counter(register: u32) -> u64 {
    let count: u64;
    // SAFETY: the register's name is part of the instruction, so this jumps into a table of 32
    // sixteen-byte entries, and the mask keeps it inside. Every entry takes the same number of
    // instructions, which keeps our own instruction count the same wherever the kernel puts us.
    // Each opens with `hint #36` (`bti j`), for programs whose pages guard their branch targets.
    unsafe {
        asm!(
            "adr x16, 2f",
            "add x16, x16, {entry:w}, uxtw #4",
            "br x16",
            "2:",
            "hint #36",
            "mrs {count}, pmccntr_el0",
            "b 3f",
            "nop",
            ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30",
            "hint #36",
            "mrs {count}, pmevcntr\\n\\()_el0",
            "b 3f",
            "nop",
            ".endr",
            "3:",
            // In the order of the page's `index`, from which the caller has just taken one.
            entry = in(reg) register.wrapping_add(1) & 31,
            count = lateout(reg) count,
            out("x16") _,
            options(nostack, preserves_flags),
        );
    }
    count
}
