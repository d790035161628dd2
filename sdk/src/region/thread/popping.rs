//! Popping a region: its total and exclusive counts, and the record of a quiet call.

use super::{Frame, Mark, Probe, Thread};
use crate::counter::{Bank, Counter};
use crate::region::journal::Word;
use crate::region::record::{Kind, QUIET_WORDS};

impl Thread {
    /// Pops the innermost region, and gives its wall time, in total and exclusive.
    #[inline(always)]
    pub(super) fn pop(&mut self, frame: &Frame, now: u64) -> (u64, u64) {
        self.depth -= 1;
        self.context = frame.outer_context;
        self.trail.move_to(frame.outer_node, now);
        let wall = now.saturating_sub(frame.start);
        (
            wall,
            claim(&mut self.claimed_wall, frame.claimed_wall, wall),
        )
    }

    /// Pops the innermost region's marks, and gives `take` each counter's total and exclusive count
    /// with one of `places`.
    #[inline(always)]
    pub(super) fn pop_marks<T>(
        &mut self,
        frame: &Frame,
        places: &mut [T],
        take: impl Fn(&mut T, u64, u64),
    ) {
        let probes = &self.probes[frame.probes()];
        self.marks_used -= probes.len();
        settle(
            &mut self.bank,
            probes,
            &self.marks[self.marks_used..],
            places.iter_mut(),
            take,
        );
    }

    /// Gives the record's place, and whether the journal is now full.
    #[inline(always)]
    pub(super) fn record_quiet(
        &mut self,
        frame: &Frame,
        now: u64,
        counters: usize,
    ) -> (usize, bool) {
        let at = self.write_quiet(frame, now, counters, Kind::Quiet);
        (at, self.journal.publish(at + QUIET_WORDS + 2 * counters))
    }

    /// Pops the innermost region, and writes what the quiet kinds of record share.
    #[inline(always)]
    pub(super) fn write_quiet(
        &mut self,
        frame: &Frame,
        now: u64,
        counters: usize,
        kind: Kind,
    ) -> usize {
        let (wall, exclusive) = self.pop(frame, now);
        let at = self.journal.end();
        let start = frame.start.wrapping_add(self.baseline.paused);
        write(
            self.journal.words_at(at),
            [frame.header.of_kind(kind).0, start, wall, exclusive],
        );
        if counters > 0 {
            let probes = &self.probes[frame.probes()];
            self.marks_used -= counters;
            let pairs = self.journal.words_at(at)[QUIET_WORDS..].as_chunks::<2>().0;
            let marks = &self.marks[self.marks_used..][..counters];
            settle(
                &mut self.bank,
                probes,
                marks,
                pairs.iter(),
                |pair, count, exclusive| write(pair, [count, exclusive]),
            );
        }
        at
    }
}

/// Gives `take` each counter's total and exclusive count, and hides our own cost from outer regions.
#[inline(always)]
fn settle<T>(
    bank: &mut Bank,
    probes: &[Probe],
    marks: &[Mark],
    places: impl Iterator<Item = T>,
    take: impl Fn(T, u64, u64),
) {
    for ((probe, mark), place) in probes.iter().zip(marks).zip(places) {
        let counter = bank.counter(probe.counter);
        let count = mark.count(probe.own);
        counter.origin = counter.origin.wrapping_add(probe.caller.into());
        take(
            place,
            count,
            claim(&mut counter.claimed, mark.claimed, count),
        );
    }
}

impl Mark {
    #[inline(always)]
    pub(super) fn begin(&mut self, count: u64, counter: &Counter) {
        (self.start, self.claimed, self.times) = (count, counter.claimed, counter.times);
    }

    #[inline(always)]
    fn count(&self, overhead: u32) -> u64 {
        // Below zero, a counter was read too early or our overhead was less than measured.
        (self
            .end
            .wrapping_sub(self.start)
            .wrapping_sub(overhead.into()) as i64)
            .max(0) as u64
    }
}

/// Claims all of a call's `total` that was not claimed while it was open, and gives that part.
#[inline(always)]
pub(super) fn claim(claimed: &mut u64, at_entry: u64, total: u64) -> u64 {
    let nested = std::mem::replace(claimed, at_entry.wrapping_add(total)).wrapping_sub(at_entry);
    total.saturating_sub(nested)
}

#[inline(always)]
pub(super) fn write<const N: usize>(words: &[Word], values: [u64; N]) {
    words[..N]
        .iter()
        .zip(values)
        .for_each(|(word, value)| word.set(value));
}
