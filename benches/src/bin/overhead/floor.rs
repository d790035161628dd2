//! The instructions that any region must run, and nothing else.

pub const CLOCK: &str = "two raw clock reads";
pub const COUNTERS: &str = "bare rdpmc and clock";

#[inline(never)]
pub fn two_clock_reads() -> u64 {
    let start = ticks();
    ticks().wrapping_sub(start)
}

#[cfg(target_arch = "x86_64")]
fn ticks() -> u64 {
    // SAFETY: every x86-64 CPU has the instruction, and it touches no memory.
    unsafe { std::arch::x86_64::_rdtsc() }
}

#[cfg(target_arch = "aarch64")]
fn ticks() -> u64 {
    let ticks;
    // SAFETY: Linux lets user space read this register, and the read touches no memory.
    unsafe { std::arch::asm!("mrs {}, cntvct_el0", out(reg) ticks, options(nomem, nostack)) };
    ticks
}

#[cfg(not(target_arch = "x86_64"))]
pub fn bare_counter_reads() -> std::io::Result<fn(u64)> {
    Err(std::io::Error::other("the floor is written for x86-64"))
}

#[cfg(target_arch = "x86_64")]
pub use rdpmc::bare_counter_reads;

#[cfg(target_arch = "x86_64")]
mod rdpmc {
    use std::arch::asm;
    use std::hint::black_box;
    use std::os::fd::AsRawFd;
    use std::{io, ptr};

    use perf_event::events::Hardware;
    use perf_event::{Builder, Counter};
    use perfscope_benches::repeat;

    /// Offsets in the kernel's `perf_event_mmap_page`.
    const INDEX: usize = 12;
    const CAPABILITIES: usize = 40;
    const CAP_USER_RDPMC: u32 = 1 << 2;

    /// A turn that reads the clock, cycles and instructions twice a call.
    pub fn bare_counter_reads() -> io::Result<impl FnMut(u64)> {
        let mut counters = [
            Mapped::open(Hardware::CPU_CYCLES)?,
            Mapped::open(Hardware::INSTRUCTIONS)?,
        ];
        Ok(move |calls| {
            // They run only in their turn, to leave the PMU to the other contenders.
            let registers = counters.each_mut().map(Mapped::start);
            let read = || black_box((super::ticks(), registers.map(rdpmc)));
            repeat(|| (read(), read()))(calls);
            for mapped in &mut counters {
                mapped.counter.disable().expect("an open counter stops");
            }
        })
    }

    /// A counter whose page stays mapped for the life of the process.
    struct Mapped {
        counter: Counter,
        page: *const u8,
    }

    impl Mapped {
        fn open(event: Hardware) -> io::Result<Self> {
            let counter = (Builder::new(event).pinned(true).build())
                .map_err(|error| io::Error::other(format!("cannot open {event:?}: {error}")))?;
            let (access, fd) = (libc::PROT_READ, counter.as_raw_fd());
            // SAFETY: a new mapping, at an address of the kernel's choice.
            let page =
                unsafe { libc::mmap(ptr::null_mut(), 4096, access, libc::MAP_SHARED, fd, 0) };
            if page == libc::MAP_FAILED {
                return Err(io::Error::last_os_error());
            }
            let page = page.cast();
            let mapped = Self { counter, page };
            if mapped.word(CAPABILITIES) & CAP_USER_RDPMC == 0 {
                return Err(io::Error::other("the kernel does not allow rdpmc"));
            }
            Ok(mapped)
        }

        /// Starts the counter, and tells its register.
        fn start(&mut self) -> u32 {
            self.counter.enable().expect("an open counter starts");
            let register = self.word(INDEX).checked_sub(1);
            register.expect("the counter is not on the PMU; on a hybrid CPU, pin to one core")
        }

        fn word(&self, offset: usize) -> u32 {
            // SAFETY: the page is never unmapped, and both offsets are aligned and inside it.
            unsafe { self.page.add(offset).cast::<u32>().read_volatile() }
        }
    }

    fn rdpmc(register: u32) -> (u32, u32) {
        let (low, high);
        // SAFETY: the kernel named this register and allows the read, which touches no memory.
        unsafe {
            asm!("rdpmc", in("ecx") register, out("eax") low, out("edx") high, options(nomem, nostack));
        }
        (low, high)
    }
}
