//! Regions that are still open when the one around them ends or is suspended.
//!
//! Regions end innermost first, always. So those are closed with it, and opened again in its place
//! or at its next poll, each carrying what it had counted.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::carry::Suspended;
use super::life::with_thread;
use super::pause::Pause;
use super::{Frame, Thread, hot, tree};
use crate::region::registry::MOST_OUTLIVED;
use crate::region::site::Site;

/// Opens regions again, under their old tokens.
pub(super) fn reopen(regions: Vec<Suspended>) {
    let Some(first) = with_thread(|thread| thread.depth) else {
        return;
    };
    for Suspended {
        token,
        origin,
        carry,
    } in regions
    {
        let Some(key) = tree::make_ready_again(&origin, carry.is_outlived) else {
            continue;
        };
        if hot::enter(key, &Site::named(&origin.region.name, &[])).is_some() {
            with_thread(|thread| {
                let depth = thread.depth - 1;
                thread.frames[depth].token = token;
                thread.frames[depth].flags |= Frame::CAREFUL;
                thread.outlived += usize::from(carry.is_outlived);
                thread.notes[depth].carry = Some(carry);
            });
        }
    }
    with_thread(|thread| thread.restart(first));
}

impl Thread {
    /// Closes the regions from `first` inwards, and gives them outermost first.
    pub(super) fn lift(&mut self, first: usize, pause: &Pause) -> Vec<Suspended> {
        let mut lifted = Vec::new();
        while self.depth > first {
            let frame = self.frames[self.depth - 1];
            let origin = Arc::clone(&self.nodes[frame.header.node() as usize].origin);
            lifted.push(Suspended {
                token: frame.token,
                origin,
                carry: self.close(pause, None),
            });
        }
        lifted.reverse();
        lifted
    }

    pub(super) fn mark_outlived(
        &mut self,
        mut regions: Vec<Suspended>,
        pause: &Pause,
    ) -> Vec<Suspended> {
        regions
            .iter_mut()
            .for_each(|region| region.carry.is_outlived = true);
        let count = self.outlived + regions.len();
        if count > MOST_OUTLIVED && !regions.is_empty() {
            let is_outlived =
                |notes: &super::Notes| notes.carry.as_ref().is_some_and(|carry| carry.is_outlived);
            let first = self.notes[..self.depth]
                .iter()
                .position(is_outlived)
                .unwrap_or(self.depth);
            regions.splice(..0, self.lift(first, pause));
            let mut excess = count - MOST_OUTLIVED / 2;
            regions.retain(|region| {
                let is_dropped = region.carry.is_outlived && excess > 0;
                excess -= usize::from(is_dropped);
                region.origin.region.is_cut.fetch_or(is_dropped, Relaxed);
                !is_dropped
            });
        }
        regions
    }

    /// Ends the functions and blocks that `exit` was called in. Guards may yet be dropped.
    pub(super) fn end_open_blocks(&mut self) {
        let Some(outermost) = (0..self.depth).find(|&index| !self.is_movable(index)) else {
            return;
        };
        let pause = self.pause();
        while self.depth > outermost {
            let (node, is_movable) = (
                self.frames[self.depth - 1].header.node(),
                self.is_movable(self.depth - 1),
            );
            let carry = self.close(&pause, None);
            if !is_movable {
                self.record(node, carry, &pause);
            }
        }
        self.resume(pause);
    }

    pub(super) fn is_movable(&self, index: usize) -> bool {
        self.nodes[self.frames[index].header.node() as usize]
            .origin
            .is_movable
    }

    /// Makes room in a full stack by giving up the innermost guards, which can only be leaked ones.
    pub(super) fn drop_leaked_guards(&mut self, pause: &Pause) {
        while self.depth > 0 && self.is_movable(self.depth - 1) {
            let node = self.frames[self.depth - 1].header.node();
            self.nodes[node as usize]
                .origin
                .region
                .is_cut
                .store(true, Relaxed);
            let carry = self.close(pause, None);
            self.recycle(carry);
        }
    }

    /// Starts the regions from `first` inwards anew, so that opening the others is not their cost.
    fn restart(&mut self, first: usize) {
        let pause = self.pause();
        let mut marks = self.marks.open().iter_mut().rev();
        for frame in self.frames[first..self.depth].iter_mut().rev() {
            frame.start = pause.now;
            frame.flags &= !Frame::DISTURBED;
            for (probe, mark) in self.probes[frame.probes()].iter().rev().zip(&mut marks) {
                (mark.start, mark.times) = pause
                    .held
                    .get(probe.counter)
                    .unwrap_or((mark.start, mark.times));
            }
        }
        self.resume(pause);
    }
}
