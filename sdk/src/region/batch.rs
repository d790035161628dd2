//! Counts of equal values on their way to the shared histograms.
//!
//! A region's calls fall in few buckets, so a small table absorbs nearly all of them. Threads that
//! call the same function then seldom meet at its lock.

use super::histograms::bucket_of;
use super::record::NodeId;

/// One column of one node, or its quiet calls.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Stream {
    key: u64,
    /// Where its buckets start in the table. They lie side by side, and never displace each other.
    start: usize,
}

impl Stream {
    /// The position that stands for [`Series::Quiet`](super::histograms::Series).
    pub const QUIET: usize = 255;

    /// A node's first column.
    #[inline(always)]
    pub fn of(node: NodeId) -> Self {
        Self {
            key: u64::from(node) << 24,
            start: (node.wrapping_mul(0x9e37_79b9) >> 16) as usize,
        }
    }

    /// The same node's column at `position`.
    #[inline(always)]
    pub fn at(self, position: usize) -> Self {
        Self {
            key: self.key | (position as u64) << 16,
            start: self.start + position * 157,
        }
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
    /// Sizes the table for a thread with this many nodes. Call before [`table`](Self::table).
    pub fn size_for(&mut self, nodes: usize) {
        let len = (64 * nodes).next_power_of_two().clamp(512, 4096);
        if self.table.len() < len {
            self.release_all();
            self.table.resize(len, Heap::default());
            self.ready.reserve(64);
        }
    }

    #[inline(always)]
    pub fn table(&mut self) -> Table<'_> {
        assert!(!self.table.is_empty());
        Table {
            heaps: &mut self.table,
            ready: &mut self.ready,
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

/// A [`Batch`], ready to be added to.
pub(super) struct Table<'a> {
    heaps: &'a mut [Heap],
    ready: &'a mut Vec<Heap>,
}

impl Table<'_> {
    #[inline(always)]
    pub fn add(&mut self, stream: Stream, value: u64) {
        let bucket = bucket_of(value);
        let heap = &mut self.heaps[(stream.start + bucket as usize) & (self.heaps.len() - 1)];
        if heap.key != stream.key | bucket {
            displace(heap, stream.key | bucket, self.ready);
        }
        heap.calls += 1;
    }
}

#[cold]
#[inline(never)]
fn displace(heap: &mut Heap, key: u64, ready: &mut Vec<Heap>) {
    let old = std::mem::replace(heap, Heap { key, calls: 0 });
    if old.calls > 0 {
        ready.push(old);
    }
}
