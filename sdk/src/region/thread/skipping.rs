//! Reading one call in N, where every read is a system call.
//!
//! An unread call still has its place in the tree and its wall time. For its other columns, reports
//! estimate from the calls that were read, and the region around it subtracts the last of those.

use smallvec::SmallVec;

use super::hot::{Recorded, finish};
use super::life::Taken;
use super::{Frame, Thread};
use crate::config;
use crate::counter::BASELINE_COLUMNS;
use crate::region::record::{Header, Kind, NodeId, QUIET_WORDS, write_head};
use crate::region::tally::Sample;

/// A node's state, where its calls may go unread.
#[derive(Default)]
pub(super) struct Skipping {
    /// How many calls go unread before the next that is.
    ahead: u64,
    /// The exclusive counts of the last call that was read, wall time apart, with time off the CPU
    /// for time on it.
    last: SmallVec<[u64; 4]>,
}

impl Thread {
    /// Decides whether the region in the frame at `index` goes unread.
    #[inline]
    pub(super) fn skips(&mut self, index: usize) -> bool {
        let (one_in, frame) = (config::one_in(), &mut self.frames[index]);
        let node = &mut self.nodes[frame.header.node() as usize];
        let Some(skipping) = node
            .skipping
            .as_mut()
            .filter(|_| one_in > 1 && frame.flags == 0)
        else {
            return false;
        };
        if let Some(ahead) = skipping.ahead.checked_sub(1) {
            (skipping.ahead, frame.flags) = (ahead, Frame::UNREAD);
            return true;
        }
        // At random, so as not to fall in step with the work.
        let random = frame.token.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32;
        (skipping.ahead, frame.flags) = (random % (2 * u64::from(one_in) - 1), Frame::CAREFUL);
        false
    }

    /// Keeps the counts of a call that was read.
    pub(super) fn remember_read(&mut self, node: NodeId, samples: &[Sample]) {
        if let (Some(skipping), [wall, cpu, rest @ ..]) =
            (&mut self.nodes[node as usize].skipping, samples)
        {
            skipping.last.clear();
            skipping
                .last
                .push(wall.exclusive.saturating_sub(cpu.exclusive));
            skipping
                .last
                .extend(rest.iter().map(|sample| sample.exclusive));
        }
    }

    pub(super) fn is_unread(&self) -> bool {
        self.frames[self.depth - 1].flags & Frame::UNREAD != 0
    }

    /// Claims what an unread call that has been popped is likely to have counted.
    fn claim_guess(&mut self, frame: &Frame) {
        let is_read = |outer: &&mut Frame| outer.flags & Frame::UNREAD == 0;
        let Some(outer) = self.frames[..self.depth].iter_mut().rfind(is_read) else {
            return;
        };
        outer.flags |= Frame::GUESSED;
        self.disturb_all(self.baseline.totals);
        let last = self.nodes[frame.header.node() as usize]
            .skipping
            .as_ref()
            .map(|skipping| &skipping.last);
        let Some((baseline, counters)) =
            last.and_then(|last| last.split_at_checked(BASELINE_COLUMNS - 1))
        else {
            return;
        };
        for (claimed, guess) in self.claimed.0.iter_mut().zip(baseline) {
            *claimed = claimed.wrapping_add(*guess);
        }
        for (probe, guess) in self.probes[frame.probes()].iter().zip(counters) {
            let counter = self.bank.counter(probe.counter);
            counter.claimed = counter.claimed.wrapping_add(*guess);
        }
    }
}

/// Ends the innermost region, which is unread.
#[inline(never)]
pub(super) fn exit(mut thread: Taken) -> Option<Recorded> {
    let (now, frame) = (thread.baseline.wall_only(), thread.frames[thread.depth - 1]);
    let wall = thread.pop(&frame, frame.header.counters(), now);
    thread.claim_guess(&frame);
    let header = Header::new(frame.header.node(), 0).of_kind(Kind::Unread);
    let (at, start) = (
        thread.journal.end(),
        frame.start.wrapping_add(thread.baseline.paused),
    );
    write_head(thread.journal.words_at(at), header, start, wall);
    let record = thread.publish(at, QUIET_WORDS);
    finish(thread, record)
}
