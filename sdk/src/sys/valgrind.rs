//! Requests to Valgrind's callgrind tool.
//!
//! Valgrind watches for four rotations that add up to none, followed by a move of a register to
//! itself. On a real CPU the sequence does nothing.

/// Whether requests can be made on this system.
pub(crate) const IS_SUPPORTED: bool = cfg!(all(
    perf_events,
    any(target_arch = "x86_64", target_arch = "aarch64")
));

/// Each value is the request's offset from callgrind's first.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Callgrind {
    /// Writes the counts to the next numbered file, and zeroes them.
    Dump = 0,
    Zero = 1,
    /// Turns counting on or off for the calling thread.
    ToggleCollection = 2,
    /// Also empties the simulated caches.
    StartInstrumenting = 4,
    StopInstrumenting = 5,
}

impl Callgrind {
    #[inline(always)]
    pub fn request(self) {
        const FIRST: u64 = u32::from_be_bytes([b'C', b'T', 0, 0]) as u64;
        send(&[FIRST + self as u64, 0, 0, 0, 0, 0]);
    }
}

/// `words` are a request's number and its five arguments.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
fn send(words: &[u64; 6]) {
    // SAFETY: `rdi` and `rbx` end as they began. Valgrind reads `words` and answers in `rdx`.
    unsafe {
        std::arch::asm!(
            "rol rdi, 3", "rol rdi, 13", "rol rdi, 61", "rol rdi, 51", "xchg rbx, rbx",
            in("rax") words.as_ptr(), inout("rdx") 0_u64 => _, options(nostack),
        );
    }
}

#[cfg(target_arch = "aarch64")]
#[inline(always)]
fn send(words: &[u64; 6]) {
    // SAFETY: `x12` and `x10` end as they began. Valgrind reads `words` and answers in `x3`.
    unsafe {
        std::arch::asm!(
            "ror x12, x12, #3", "ror x12, x12, #13", "ror x12, x12, #51", "ror x12, x12, #61",
            "orr x10, x10, x10",
            in("x4") words.as_ptr(), inout("x3") 0_u64 => _, options(nostack),
        );
    }
}

#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
fn send(_words: &[u64; 6]) {}
