//! Popping a region: its total and exclusive counts, and the record of a quiet call.

use super::carry::Part;
use super::marks::{claim, write_counts};
use super::{Frame, Thread};
use crate::region::record::{Kind, QUIET_WORDS, write_head};
use crate::sys::Clock;

/// A record that has been published.
#[derive(Clone, Copy)]
pub(super) struct Published {
    pub place: usize,
    /// Whether the journal must be emptied before the next.
    pub is_full: bool,
}

impl Thread {
    /// Pops the innermost region and its marks, and gives its wall time, in total and exclusive.
    #[inline(always)]
    pub(super) fn pop(&mut self, frame: &Frame, counters: usize, now: u64) -> (u64, u64) {
        self.depth -= 1;
        self.marks.pop(counters);
        self.context = frame.outer_context;
        self.trail.move_to(frame.outer_node, now);
        let wall = Clock::between(frame.start, now);
        let exclusive = claim(&mut self.claimed_wall, frame.claimed_wall, wall);
        (wall, exclusive)
    }

    /// Adds the innermost region's counts to `parts`.
    #[inline(always)]
    pub(super) fn add_counts(&mut self, frame: &Frame, parts: &mut [Part]) {
        let probes = &self.probes[frame.probes()];
        for ((probe, mark), part) in probes.iter().zip(self.marks.top(probes.len())).zip(parts) {
            let (total, exclusive) = mark.settle(probe, self.bank.counters());
            part.add(total, exclusive);
        }
    }

    /// Pops and records the innermost region, whose call was quiet.
    #[inline(always)]
    pub(super) fn record_quiet(&mut self, frame: &Frame, now: u64) -> Published {
        let at = self.journal.end();
        self.write_counts(at, frame);
        self.record_settled(at, frame, frame.header.counters(), now)
    }

    /// The same, where its counts have been written.
    #[inline(always)]
    pub(super) fn record_settled(
        &mut self,
        at: usize,
        frame: &Frame,
        counters: usize,
        now: u64,
    ) -> Published {
        self.write_head(at, frame, counters, now, Kind::Quiet);
        self.publish(at, QUIET_WORDS + 2 * counters)
    }

    /// Writes the innermost region's counts into the quiet record at `at`.
    #[inline(always)]
    pub(super) fn write_counts(&mut self, at: usize, frame: &Frame) {
        if frame.header.counters() > 0 {
            let probes = &self.probes[frame.probes()];
            let marks = self.marks.top(probes.len());
            write_counts(self.journal.words_at(at), probes, marks, &mut self.bank);
        }
    }

    /// Pops the innermost region, and writes the head of the record at `at`.
    #[inline(always)]
    pub(super) fn write_head(
        &mut self,
        at: usize,
        frame: &Frame,
        counters: usize,
        now: u64,
        kind: Kind,
    ) {
        let wall = self.pop(frame, counters, now);
        let start = frame.start.wrapping_add(self.baseline.paused);
        let header = frame.header.of_kind(kind);
        write_head(self.journal.words_at(at), header, start, wall);
    }

    #[inline(always)]
    pub(super) fn publish(&self, place: usize, words: usize) -> Published {
        let is_full = self.journal.publish(place + words);
        Published { place, is_full }
    }
}
