//! From the current node and a site's key to the child node, most often in one probe.

use crate::region::record::{Header, NodeId};

/// All that entering a node needs.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Edge {
    pub key: u64,
    pub context: NodeId,
    /// The context of what the region enters.
    pub inner_context: NodeId,
    pub header: Header,
    pub first_probe: u32,
    pub flags: u32,
}

/// The edges whose counters are ready, in a table with linear probing that is never full.
pub(super) struct EdgeCache {
    /// Its length is a power of two.
    slots: Box<[Edge]>,
    /// 64 less the bits of an index.
    shift: u32,
    filled: usize,
}

const EMPTY: Edge = Edge {
    key: 0,
    context: NodeId::MAX,
    inner_context: 0,
    header: Header(0),
    first_probe: 0,
    flags: 0,
};

impl EdgeCache {
    pub fn with_room_for(edges: usize) -> Self {
        let len = slots_for(edges);
        Self {
            slots: vec![EMPTY; len].into(),
            shift: 64 - len.ilog2(),
            filled: 0,
        }
    }

    /// Empties the cache if it has to grow.
    pub fn grow_for(&mut self, edges: usize) {
        if self.slots.len() < slots_for(edges) {
            *self = Self::with_room_for(edges);
        }
    }

    /// Where the search for an edge starts.
    #[inline(always)]
    fn first_place(&self, context: NodeId, key: u64) -> usize {
        let mixed = (key ^ (context as u64) << 32).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        (mixed >> self.shift) as usize
    }

    /// The edge's place, or else that of the empty slot where it would go.
    #[inline(always)]
    fn find(&self, context: NodeId, key: u64) -> Result<usize, usize> {
        let mut at = self.first_place(context, key);
        loop {
            let edge = &self.slots[at];
            if edge.key == key && edge.context == context {
                return Ok(at);
            }
            if edge.context == EMPTY.context {
                return Err(at);
            }
            at = (at + 1) & (self.slots.len() - 1);
        }
    }

    #[inline(always)]
    pub fn get(&self, context: NodeId, key: u64) -> Option<&Edge> {
        match self.find(context, key) {
            Ok(at) => Some(&self.slots[at]),
            Err(_) => None,
        }
    }

    /// Puts `edge` where the search for it starts. What was there moves along, unless each edge must
    /// be found in a known number of instructions.
    pub fn insert(&mut self, edge: Edge, is_exact: bool) {
        // Names past the limit have no end of keys.
        if self.filled >= self.slots.len() / 4 * 3 {
            self.clear();
        }
        let first = self.first_place(edge.context, edge.key);
        let (Ok(found) | Err(found)) = self.find(edge.context, edge.key);
        let at = if is_exact { first } else { found };
        let old = std::mem::replace(&mut self.slots[at], edge);
        self.filled += usize::from(old.context == EMPTY.context);
        self.slots.swap(at, first);
    }

    pub fn clear(&mut self) {
        self.slots.fill(EMPTY);
        self.filled = 0;
    }
}

/// At most 2 MiB.
fn slots_for(edges: usize) -> usize {
    (3 * edges).next_power_of_two().clamp(64, 1 << 16)
}
