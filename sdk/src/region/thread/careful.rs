//! Ending a region that was disturbed, is one stretch of several, or is not the innermost.

use super::carry::{Call, Carry};
use super::hot::Recorded;
use super::life::{Taken, put_back, retire};
use super::marks::claim;
use super::outliving::reopen;
use super::pause::Pause;
use super::{Frame, Thread};
use crate::counter::{BASELINE_COLUMNS, Times};
use crate::region::record::NodeId;
use crate::sys::KeptErrno;

/// How a stretch of a [`Call`] ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Ending {
    /// A poll, which takes the regions that are open inside it along to the next.
    Pending,
    /// The last poll.
    Ready,
    /// The call ends with no poll.
    Dropped,
    /// A span is left for now, and what is open inside it stays open.
    #[cfg(feature = "tracing")]
    Left,
}

impl Ending {
    #[inline(always)]
    pub(super) fn polls(self) -> u64 {
        matches!(self, Self::Pending | Self::Ready).into()
    }

    #[inline(always)]
    pub(super) fn is_last(self) -> bool {
        matches!(self, Self::Ready | Self::Dropped)
    }
}

/// Ends the region of `token` as of `pause`, and gives the place of its record.
pub(super) fn exit(
    mut thread: Taken,
    token: u64,
    mut pause: Pause,
    mut call: Option<(&mut Call, Ending)>,
) -> Option<Recorded> {
    let _errno = KeptErrno::new();
    let Some(index) = thread.frames[..thread.depth]
        .iter()
        .rposition(|frame| frame.token == token)
    else {
        thread.resume(pause);
        put_back(thread);
        return None;
    };
    let innermost = thread.frames[thread.depth - 1].header.node();
    let had_breakpoints = thread.plan_of(innermost).has_breakpoints;
    // A guard that outlives a block may never finish, so the block keeps what that guard counted.
    let is_last = call.as_ref().is_none_or(|(_, ending)| ending.is_last());
    let is_outlived = is_last && !thread.is_movable(index) && thread.is_movable(thread.depth - 1);
    let probes = thread.open_probes();
    let claims = is_outlived.then(|| thread.claims(probes));
    let mut inner = thread.lift(index + 1, &pause);
    claims
        .into_iter()
        .for_each(|claims| thread.restore_claims(claims));
    let frame = thread.frames[index];
    let earlier = call.as_mut().and_then(|(call, _)| call.0.take());
    let is_dropped = matches!(call, Some((_, Ending::Dropped)));
    let home = earlier
        .as_ref()
        .filter(|_| is_dropped)
        .map(|earlier| earlier.home);
    let mut carry = thread.close(&pause, earlier);
    carry.polls += call.as_ref().map_or(0, |(_, ending)| ending.polls());
    let mut record = None;
    match call {
        Some((call, ending)) if !ending.is_last() => {
            if ending == Ending::Pending {
                carry.inner = std::mem::take(&mut inner);
            }
            call.0 = Some(carry);
        }
        _ => {
            // A call belongs where it last ran, not where it happens to be dropped.
            let node = home.map_or(frame.header.node(), |home| {
                thread.twin_at(home, frame.header.node())
            });
            record = Recorded::at(thread.record(node, carry, &pause));
        }
    }
    let inner = thread.mark_outlived(inner, &pause);
    let will_reopen = !inner.is_empty();
    // Calibration comes just before a region that needs the same counters.
    if !thread.is_calibrating {
        thread.give_back_counters(had_breakpoints, &mut pause);
    }
    thread.resume(pause);
    thread.charge(frame.probes(), |probe| probe.caller);
    if thread.is_late && thread.depth == 0 && !will_reopen && !thread.is_calibrating {
        retire(thread);
        return None;
    }
    put_back(thread);
    if will_reopen {
        reopen(inner);
    }
    record
}

impl Thread {
    /// Pops the innermost region as of `pause`, and adds it to its earlier stretches.
    pub(super) fn close(&mut self, pause: &Pause, earlier: Option<Box<Carry>>) -> Box<Carry> {
        let frame = self.frames[self.depth - 1];
        let notes = &mut self.notes[self.depth - 1];
        let (before, claimed) = (notes.totals, notes.claimed);
        let noted = notes.carry.take();
        self.outlived -= usize::from(noted.as_ref().is_some_and(|carry| carry.is_outlived));
        let mut carry = match (noted, earlier) {
            (Some(noted), Some(mut earlier)) => {
                earlier.absorb(&noted);
                earlier
            }
            (noted, earlier) => noted.or(earlier).unwrap_or_else(|| self.new_carry()),
        };
        carry.follow(
            self.plan_of(frame.header.node()),
            frame.start.wrapping_add(self.baseline.paused),
        );
        carry.home = self.nodes[frame.header.node() as usize].home;

        if frame.flags & Frame::DISTURBED != 0 {
            carry.is_disturbed = true;
            for at in 0..BASELINE_COLUMNS - 1 {
                let total = self.baseline.totals.0[at].saturating_sub(before.0[at]);
                let part = &mut carry.parts[1 + at];
                part.add(total, claim(&mut self.claimed.0[at], claimed.0[at], total));
                if !self.baseline.is_sound {
                    part.times = Times::LOST;
                }
            }
        }

        let (probes, parts) = (
            &self.probes[frame.probes()],
            &mut carry.parts[BASELINE_COLUMNS..],
        );
        for ((probe, mark), part) in probes
            .iter()
            .zip(self.marks.top(probes.len()))
            .zip(&mut *parts)
        {
            let (end, times) = pause
                .held
                .get(probe.counter)
                .unwrap_or((mark.start, mark.times.plus(Times::LOST)));
            mark.end = end;
            // Running time is as of the last system call, so a whole stretch may show none.
            let times = times.since(mark.times);
            part.times = part.times.plus(Times {
                running: times.running.max((times.missed == 0).into()),
                ..times
            });
        }
        self.add_counts(&frame, parts);
        let (wall, exclusive) = self.pop(&frame, frame.header.counters(), pause.now);
        carry.parts[0].add(wall, exclusive);
        carry.is_guessed |= frame.flags & Frame::GUESSED != 0;
        if frame.flags & Frame::UNREAD != 0 {
            carry.parts[1..]
                .iter_mut()
                .for_each(|part| part.times = Times::LOST);
        }
        carry
    }

    /// Writes the record of a call that has been closed.
    pub(super) fn record(&mut self, node: NodeId, carry: Box<Carry>, pause: &Pause) -> usize {
        let end = pause.now.wrapping_add(self.baseline.paused);
        let at = self.journal.end();
        let call = carry.finished(node, self.plan_of(node), end);
        let words = call.write(self.journal.words_at(at));
        self.remember_read(node, &call.samples);
        if self.journal.publish(at + words) {
            self.journal.empty();
        }
        if self.nodes[node as usize].deducts_from_outer {
            self.note_repeat(node, &carry);
        }
        self.recycle(carry);
        at
    }

    /// Tells the nearest open call of the same region that this much of it is recorded already.
    /// A guard that can be leaked cannot count on that call to add its cost.
    fn note_repeat(&mut self, node: NodeId, call: &Carry) {
        let region = |node: NodeId| self.nodes[node as usize].origin.region.id;
        let is_same = |frame: &Frame| region(frame.header.node()) == region(node);
        let Some(outer) = self.frames[..self.depth].iter().rposition(is_same) else {
            return;
        };
        let frame = self.frames[outer];
        let mut carry = self.notes[outer]
            .carry
            .take()
            .unwrap_or_else(|| self.new_carry());
        carry.follow(
            self.plan_of(frame.header.node()),
            frame.start.wrapping_add(self.baseline.paused),
        );
        carry.note_repeat(call);
        self.notes[outer].carry = Some(carry);
        self.frames[outer].flags |= Frame::CAREFUL;
    }
}
