//! Counts of equal values on their way to the shared histograms.
//!
//! A region's calls fall in few buckets, so a small table absorbs nearly all of them. Threads that
//! call the same function then seldom meet at its lock.

use super::histograms::bucket_of;
use super::record::NodeId;

/// One column of one node, or its quiet calls.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Stream(u64);

impl Stream {
    /// The position that stands for [`Series::Quiet`](super::histograms::Series).
    pub const QUIET: usize = 255;

    #[inline(always)]
    pub fn new(node: NodeId, position: usize) -> Self {
        Self((u64::from(node) << 8 | position as u64) << 16)
    }
}

/// Some calls in one bucket of one stream.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Heap {
    key: u64,
    pub calls: u64,
}

impl Heap {
    pub fn node(&self) -> NodeId {
        (self.key >> 24) as NodeId
    }

    pub fn position(&self) -> usize {
        usize::from((self.key >> 16) as u8)
    }

    pub fn bucket(&self) -> u16 {
        self.key as u16
    }
}

#[derive(Default)]
pub(super) struct Batch {
    /// Its length is a power of two.
    table: Vec<Heap>,
    /// Those that lost their place in the table.
    pub ready: Vec<Heap>,
}

impl Batch {
    /// Sizes the table for a thread with this many nodes. Call before [`add`](Self::add).
    pub fn size_for(&mut self, nodes: usize) {
        let len = (64 * nodes).next_power_of_two().min(4096);
        if self.table.len() < len {
            self.release_all();
            self.table.resize(len, Heap::default());
            self.ready.reserve(64);
        }
    }

    #[inline(always)]
    pub fn add(&mut self, stream: Stream, value: u64) {
        // A stream's buckets lie side by side, so that they never displace each other.
        let start = stream.0.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 52;
        let bucket = bucket_of(value);
        let at = (start + bucket) as usize & self.table.len().wrapping_sub(1);
        match self.table.get_mut(at) {
            Some(heap) if heap.key == stream.0 | bucket => heap.calls += 1,
            _ => self.displace(at, stream.0 | bucket),
        }
    }

    #[inline(never)]
    fn displace(&mut self, at: usize, key: u64) {
        let old = std::mem::replace(&mut self.table[at], Heap { key, calls: 1 });
        if old.calls > 0 {
            self.ready.push(old);
        }
    }

    pub fn release_all(&mut self) {
        let filled = self.table.iter_mut().filter(|heap| heap.calls > 0);
        self.ready.extend(filled.map(|heap| Heap {
            key: heap.key,
            calls: std::mem::take(&mut heap.calls),
        }));
    }
}
