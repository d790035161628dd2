//! Keeping our own work out of the numbers, and noting what disturbs open regions.

use std::ops::Range;

use smallvec::SmallVec;

use super::{Frame, Mark, Notes, Probe, Thread};
use crate::counter::{CounterId, Disturbances, Held};
use crate::sys::Clock;

/// The moment from which nothing counts for any open region, until [`Thread::resume`].
#[must_use]
pub(super) struct Pause {
    pub now: u64,
    pub held: Held,
    totals: Disturbances,
    probes: Range<usize>,
}

/// Marks `frames` as disturbed, and notes the totals that those not yet marked began with.
/// Doing that only now spares every quiet call the copy.
fn disturb(frames: &mut [Frame], notes: &mut [Notes], totals: Disturbances, claimed: Disturbances) {
    let unmarked = frames
        .iter_mut()
        .zip(notes)
        .rev()
        .take_while(|(frame, _)| frame.flags & Frame::DISTURBED == 0);
    for (frame, notes) in unmarked {
        frame.flags |= Frame::DISTURBED;
        (notes.totals, notes.claimed) = (totals, claimed);
    }
}

pub(super) fn counters(probes: &[Probe]) -> impl Iterator<Item = CounterId> + Clone {
    probes.iter().map(|probe| probe.counter)
}

/// What had been claimed at some moment.
pub(super) struct Claims {
    wall: u64,
    disturbances: Disturbances,
    counters: SmallVec<[(CounterId, u64); 8]>,
}

impl Thread {
    pub(super) fn claims(&mut self, probes: Range<usize>) -> Claims {
        let counters = counters(&self.probes[probes]).map(|id| (id, self.bank.counter(id).claimed));
        Claims {
            counters: counters.collect(),
            wall: self.claimed_wall,
            disturbances: self.claimed,
        }
    }

    /// Takes back all that was claimed since.
    pub(super) fn restore_claims(&mut self, claims: Claims) {
        (self.claimed_wall, self.claimed) = (claims.wall, claims.disturbances);
        claims
            .counters
            .into_iter()
            .for_each(|(id, claimed)| self.bank.counter(id).claimed = claimed);
    }

    pub(super) fn disturb_all(&mut self, totals: Disturbances) {
        disturb(
            &mut self.frames[..self.depth],
            &mut self.notes,
            totals,
            self.claimed,
        );
    }

    /// The time, with the baseline brought up to date.
    fn now(&mut self) -> u64 {
        self.baseline.now().unwrap_or_else(|| {
            let before = self.baseline.totals;
            let now = self.baseline.catch_up();
            if self.baseline.totals != before || !self.baseline.is_sound {
                self.disturb_all(before);
            }
            now
        })
    }

    /// The same, with its work hidden from the open regions' counters.
    #[inline(never)] // Or its caller could not go on by a tail call.
    pub(super) fn catch_up(&mut self) -> u64 {
        let probes = self.open_probes();
        if probes.is_empty() {
            return self.now();
        }
        let held = self.hold(probes.clone());
        let now = self.now();
        self.restore(&held, probes);
        now
    }

    /// The same, for a region whose counters have been read for its end.
    pub(super) fn catch_up_at_end(&mut self, is_clean: bool) -> u64 {
        if !is_clean {
            let probes = &self.probes[self.open_probes()];
            self.bank.refresh(counters(probes));
            let marks = &*self.marks.top(probes.len());
            let has_gap =
                |(id, mark): (_, &Mark)| self.bank.counter(id).times.missed != mark.times.missed;
            if counters(probes).zip(marks).any(has_gap) {
                self.disturb_all(self.baseline.totals);
            }
        }
        self.now()
    }

    /// Brings the times of the counters of a region that is being entered up to date. Any gap in
    /// them fell in the regions around it.
    pub(super) fn refresh_at_start(&mut self) {
        self.bank
            .refresh(counters(&self.probes[self.open_probes()]));
        let outer = &mut self.frames[..self.depth - 1];
        disturb(outer, &mut self.notes, self.baseline.totals, self.claimed);
    }

    fn hold(&mut self, probes: Range<usize>) -> Held {
        let held = self.bank.hold(counters(&self.probes[probes]));
        if held.found_gap {
            self.disturb_all(self.baseline.totals);
        }
        held
    }

    fn restore(&mut self, held: &Held, probes: Range<usize>) {
        self.bank.restore(held);
        self.charge(probes, |probe| probe.pause);
    }

    /// Hides a known amount of our work from these probes' counters.
    pub(super) fn charge(&mut self, probes: Range<usize>, cost: impl Fn(&Probe) -> u32) {
        for probe in &self.probes[probes] {
            let counter = self.bank.counter(probe.counter);
            counter.origin = counter.origin.wrapping_add(cost(probe).into());
        }
    }

    #[inline(never)]
    pub(super) fn pause(&mut self) -> Pause {
        let probes = self.open_probes();
        let held = self.hold(probes.clone());
        Pause {
            now: self.now(),
            held,
            totals: self.baseline.totals,
            probes,
        }
    }

    /// A pause from the end of the innermost region, which has been read at `now`.
    pub(super) fn pause_at_end(&mut self, now: u64) -> Pause {
        let probes = &self.probes[self.open_probes()];
        let ends = self.marks.top(probes.len()).iter().map(|mark| mark.end);
        let held = self.bank.held_at(counters(probes).zip(ends));
        Pause {
            now,
            held,
            totals: self.baseline.totals,
            probes: 0..0,
        }
    }

    #[inline(never)]
    pub(super) fn resume(&mut self, pause: Pause) {
        let now = self
            .baseline
            .now()
            .unwrap_or_else(|| self.baseline.catch_up());
        let took = Clock::between(pause.now, now);
        self.baseline.paused = self.baseline.paused.wrapping_add(took);
        self.baseline.totals = pause.totals;
        self.restore(&pause.held, pause.probes);
    }
}

impl Pause {
    /// Forgets the counters that no open region reads any more, which may be closed or disabled.
    pub fn narrow_to(&mut self, probes: &[Probe], open: Range<usize>) {
        self.held
            .retain(|id| counters(&probes[open.clone()]).any(|open| open == id));
    }
}
