//! Where calls are drawn. On one track they must nest.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use crate::region::PathId;

/// Past this, only the first of each run of like calls is remembered.
const MOST_REMEMBERED: usize = 1024;

/// The finished calls of one thread that no finished call is around yet.
#[derive(Default)]
pub(super) struct Nest(Vec<Placed>);

#[derive(Clone, Copy)]
struct Placed {
    parent: Option<PathId>,
    begin: u64,
    end: u64,
}

impl Nest {
    /// Where to draw the beginning of the thread's next call, so that it comes before those of its
    /// children. It may not have: perfscope's own work inside a call is taken off its front, and a
    /// coarse clock gives both the same time.
    #[inline(always)]
    pub fn place(&mut self, path: PathId, parent: Option<PathId>, start: u64, end: u64) -> u64 {
        let mut begin = start;
        let is_inside = |call: &mut Placed| call.parent == Some(path) || call.end > start;
        while let Some(child) = self.0.pop_if(is_inside) {
            begin = begin.min(child.begin.saturating_sub(1));
        }
        begin = self.0.last().map_or(begin, |before| begin.max(before.end));
        if self.0.len() >= MOST_REMEMBERED {
            self.thin();
        }
        self.0.push(Placed { parent, begin, end });
        begin
    }

    #[cold]
    fn thin(&mut self) {
        self.0.dedup_by_key(|call| call.parent);
        self.0.truncate(MOST_REMEMBERED / 2);
    }

    /// For when calls are missing, so that a later one does not adopt their children.
    pub fn forget(&mut self) {
        self.0.clear();
    }
}

/// Tracks for calls that overlap others, each with the end of its last call.
#[derive(Default)]
pub(super) struct Lanes(BinaryHeap<Reverse<(u64, u64)>>);

impl Lanes {
    /// Takes a track that is free from `begin` on, if there is one.
    pub fn take(&mut self, begin: u64) -> Option<u64> {
        self.0.peek().filter(|Reverse((end, _))| *end <= begin)?;
        self.0.pop().map(|Reverse((_, track))| track)
    }

    pub fn give(&mut self, track: u64, free_from: u64) {
        self.0.push(Reverse((free_from, track)));
    }
}
