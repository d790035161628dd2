//! The counters of the open regions, as they stood when each was entered.

use crate::counter::{Bank, Counter, CounterId, Times};
use crate::region::journal::Word;
use crate::region::record::{QUIET_WORDS, write_pair};

/// A counter that a plan reads, and what our own code adds to it where that is exact.
#[derive(Clone, Copy, Default)]
pub(super) struct Probe {
    pub counter: CounterId,
    /// Between the two reads of an empty region.
    pub own: u32,
    /// In a whole empty region.
    pub caller: u32,
    /// Outside the two reads of a pause.
    pub pause: u32,
    /// In making a `Measurement`.
    pub stop: u32,
    /// In a poll, beyond `caller`.
    pub poll: u32,
}

impl AsRef<CounterId> for Probe {
    #[inline(always)]
    fn as_ref(&self) -> &CounterId {
        &self.counter
    }
}

/// A counter as it stood when a region was entered.
#[derive(Clone, Copy, Default)]
pub(super) struct Mark {
    pub start: u64,
    claimed: u64,
    pub times: Times,
    /// Its count when the region ended.
    pub end: u64,
}

impl Mark {
    #[inline(always)]
    pub fn begin(&mut self, count: u64, counter: &Counter) {
        (self.start, self.claimed, self.times) = (count, counter.claimed, counter.times);
    }

    #[inline(always)]
    pub fn end(&mut self, count: u64, _: &Counter) {
        self.end = count;
    }

    /// Gives the total and exclusive count, and hides our own cost from outer regions.
    #[inline(always)]
    pub fn settle(&self, probe: &Probe, counters: &mut [Counter]) -> (u64, u64) {
        let count = self.end.wrapping_sub(self.start);
        // Below zero, a counter was read too early or our overhead was less than measured.
        let count = (count.wrapping_sub(probe.own as u64) as i64).max(0) as u64;
        let counter = &mut counters[probe.counter as usize];
        counter.origin = counter.origin.wrapping_add(probe.caller as u64);
        (count, claim(&mut counter.claimed, self.claimed, count))
    }
}

/// A stack with one mark for each probe of each open region.
#[derive(Default)]
pub(super) struct Marks {
    /// Those past `used` are there so that none faults in a region.
    all: Vec<Mark>,
    /// Narrower than an index, so that a sum needs no check for overflow.
    used: u32,
}

impl Marks {
    pub fn make_room_for(&mut self, marks: usize) {
        self.all.resize(marks, Mark::default());
    }

    /// Those of all open regions, outermost first.
    pub fn open(&mut self) -> &mut [Mark] {
        &mut self.all[..self.used as usize]
    }

    #[inline(always)]
    pub fn push(&mut self, marks: usize) -> &mut [Mark] {
        let first = self.used as usize;
        self.used += marks as u32;
        &mut self.all[first..first + marks]
    }

    /// Those of the innermost region, which has this many.
    #[inline(always)]
    pub fn top(&mut self, marks: usize) -> &mut [Mark] {
        let first = (self.used - marks as u32) as usize;
        &mut self.all[first..first + marks]
    }

    #[inline(always)]
    pub fn pop(&mut self, marks: usize) {
        self.used -= marks as u32;
    }
}

/// Settles the marks of a quiet call into its `record`.
#[inline(always)]
pub(super) fn write_counts(record: &[Word], probes: &[Probe], marks: &[Mark], bank: &mut Bank) {
    let (pairs, counters) = (record[QUIET_WORDS..].as_chunks::<2>().0, bank.counters());
    for ((probe, mark), pair) in probes.iter().zip(marks).zip(pairs) {
        write_pair(pair, 0, mark.settle(probe, counters));
    }
}

/// Claims all of a call's `total` that was not claimed while it was open, and gives that part.
#[inline(always)]
pub(super) fn claim(claimed: &mut u64, at_entry: u64, total: u64) -> u64 {
    let nested = claimed.wrapping_sub(at_entry);
    *claimed = at_entry.wrapping_add(total);
    total.saturating_sub(nested)
}
