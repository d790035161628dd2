//! The protocol for reading a hardware counter from user space, apart from any real page.

/// A counter read from its register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct RegisterCount {
    pub count: u64,
    /// The page's sequence number, which moves whenever the kernel touches the counter.
    pub sequence: u32,
}

/// The fields of `perf_event_mmap_page` that the protocol uses, and the register they point to.
#[cfg(perf_events)]
pub(super) trait CounterPage {
    fn sequence(&self) -> u32;
    fn index(&self) -> u32;
    fn offset(&self) -> u64;
    /// 64 less the width of the register.
    fn unused_bits(&self) -> u32;
    /// # Safety
    ///
    /// `register` must be one less than a non-zero `index` that this thread has just read.
    unsafe fn register(&self, register: u32) -> u64;
}

/// None if the event is not on the PMU, or the kernel moved it meanwhile.
#[cfg(perf_events)]
#[inline(always)]
pub(super) fn read(page: &impl CounterPage) -> Option<RegisterCount> {
    // The kernel writes the page only on our own CPU, between two of our instructions, so it is
    // enough that the compiler keeps this order: the loads are volatile, and to the compiler the
    // register's instruction may touch any memory.
    let sequence = page.sequence();
    let register = page.index().checked_sub(1)?;
    // SAFETY: just read from the page, and not zero.
    let raw = unsafe { page.register(register) };
    let signed = (raw as i64)
        .wrapping_shl(page.unused_bits())
        .wrapping_shr(page.unused_bits());
    let count = page.offset().wrapping_add_signed(signed);
    (page.sequence() == sequence).then_some(RegisterCount { count, sequence })
}

#[cfg(all(test, perf_events))]
mod tests {
    use std::cell::{Cell, RefCell};

    use super::*;

    /// A page of an x86 PMU, whose kernel may step in while the register is read.
    #[derive(Default)]
    struct Scripted {
        sequence: Cell<u32>,
        index: u32,
        offset: i64,
        raw: u64,
        interrupted: bool,
        asked: RefCell<Vec<u32>>,
    }

    impl CounterPage for Scripted {
        fn sequence(&self) -> u32 {
            self.sequence.get()
        }
        fn index(&self) -> u32 {
            self.index
        }
        fn offset(&self) -> u64 {
            self.offset as u64
        }
        fn unused_bits(&self) -> u32 {
            64 - 48
        }
        unsafe fn register(&self, register: u32) -> u64 {
            self.asked.borrow_mut().push(register);
            self.sequence
                .set(self.sequence.get() + 2 * u32::from(self.interrupted));
            self.raw
        }
    }

    #[test]
    fn a_register_armed_below_zero_is_sign_extended() {
        // The kernel arms it at minus the period, and puts the period in the offset.
        let period = (1 << 47) - 1;
        let raw = (1 << 48) - period as u64 + 1234;
        let page = Scripted {
            index: 3,
            offset: period + 500,
            raw,
            ..Default::default()
        };
        assert_eq!(
            read(&page),
            Some(RegisterCount {
                count: 1734,
                sequence: 0
            })
        );
        assert_eq!(*page.asked.borrow(), [2]);
    }

    #[test]
    fn a_register_that_passed_zero_keeps_counting() {
        let page = Scripted {
            index: 1,
            offset: 1000,
            raw: 7,
            ..Default::default()
        };
        assert_eq!(read(&page).map(|read| read.count), Some(1007));
    }

    #[test]
    fn a_fixed_counter_keeps_its_high_selector_bit() {
        let page = Scripted {
            index: (1 << 30) + 2,
            ..Default::default()
        };
        read(&page);
        assert_eq!(*page.asked.borrow(), [(1 << 30) + 1]);
    }

    #[test]
    fn no_register_is_touched_while_the_index_is_zero() {
        let page = Scripted {
            offset: 99,
            ..Default::default()
        };
        assert_eq!(read(&page), None);
        assert!(page.asked.borrow().is_empty());
    }

    #[test]
    fn a_read_that_the_kernel_interrupted_is_thrown_away() {
        let page = Scripted {
            index: 1,
            raw: 7,
            interrupted: true,
            ..Default::default()
        };
        assert_eq!(read(&page), None);
    }
}
