//! Ending one stretch of a call the quick way, as long as nothing has disturbed the call.

use super::careful::Ending;
use super::carry::{Call, Carry};
use super::popping::Published;
use super::{Frame, Thread};
use crate::counter::BASELINE_COLUMNS;
use crate::region::record::{Header, Kind, QUIET_WORDS, write_head, write_pair};

impl Thread {
    /// Ends a quiet stretch of a quiet call, and records the call if that ends too.
    #[inline(always)]
    pub(super) fn end_quiet_stretch(
        &mut self,
        frame: &Frame,
        now: u64,
        call: &mut Call,
        ending: Ending,
    ) -> Option<Published> {
        let counters = frame.header.counters();
        if ending.is_last() && call.0.is_none() {
            let at = self.journal.end();
            self.write_counts(at, frame);
            self.write_head(at, frame, counters, now, Kind::QuietPolled);
            return Some(self.publish_polled(at, counters, (ending.polls(), 0)));
        }
        let carry = call.0.get_or_insert_with(|| self.first_carry(frame));
        if counters > 0 {
            self.add_counts(frame, &mut carry.parts[BASELINE_COLUMNS..]);
        }
        let (wall, exclusive) = self.pop(frame, counters, now);
        carry.parts[0].add(wall, exclusive);
        carry.polls += ending.polls();
        let carry = call.0.take_if(|_| ending.is_last())?;
        Some(self.record_quiet_carry(frame.header, carry, now))
    }

    /// Records a call that is open nowhere, if it was quiet and a node for `key` is at hand.
    #[cfg(feature = "tracing")]
    pub(super) fn record_if_quiet(&mut self, key: u64, call: &mut Call) -> Option<Published> {
        let node = call.0.as_ref()?.node;
        let edge = self.nodes.get(node as usize)?.edge;
        let is_at_hand = edge.key == key && edge.flags == 0 && call.is_quiet_in(self, node);
        let carry = call.0.take_if(|_| is_at_hand)?;
        // Only a call with polls has time suspended.
        let now = match carry.polls {
            0 => 0,
            _ => self.baseline.wall_only(),
        };
        Some(self.record_quiet_carry(edge.header, carry, now))
    }

    #[inline(always)]
    fn record_quiet_carry(&mut self, header: Header, carry: Box<Carry>, now: u64) -> Published {
        let (at, wall) = (self.journal.end(), &carry.parts[0]);
        let (words, header) = (self.journal.words_at(at), header.of_kind(Kind::QuietPolled));
        write_head(words, header, carry.start, (wall.total, wall.exclusive));
        for counter in 0..header.counters() {
            let part = &carry.parts[BASELINE_COLUMNS + counter];
            write_pair(
                words,
                QUIET_WORDS + 2 * counter,
                (part.total, part.exclusive),
            );
        }
        let end = now.wrapping_add(self.baseline.paused);
        let figures = (carry.polls, carry.suspended(end));
        self.recycle(carry);
        self.publish_polled(at, header.counters(), figures)
    }

    #[inline(always)]
    fn publish_polled(
        &self,
        at: usize,
        counters: usize,
        polls_and_suspended: (u64, u64),
    ) -> Published {
        let end = QUIET_WORDS + 2 * counters;
        write_pair(self.journal.words_at(at), end, polls_and_suspended);
        self.publish(at, end + 2)
    }

    #[inline(never)]
    fn first_carry(&mut self, frame: &Frame) -> Box<Carry> {
        let mut carry = self.new_carry();
        carry.node = frame.header.node();
        carry.home = self.nodes[frame.header.node() as usize].home;
        carry.follow(
            self.plan_of(frame.header.node()),
            frame.start.wrapping_add(self.baseline.paused),
        );
        carry
    }
}
