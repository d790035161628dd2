//! From the current node and a site's key to the child node, in a fixed number of instructions.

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

/// A direct-mapped cache of the edges whose counters are ready.
pub(super) struct EdgeCache {
    slots: Vec<Edge>,
    /// 64 less the bits of an index.
    shift: u32,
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
        let len = (4 * edges).next_power_of_two().clamp(64, 16_384);
        Self {
            slots: vec![EMPTY; len],
            shift: 64 - len.ilog2(),
        }
    }

    /// Empties the cache if it has to grow.
    pub fn grow_for(&mut self, edges: usize) {
        if self.slots.len() < (4 * edges).min(16_384) {
            *self = Self::with_room_for(edges);
        }
    }

    #[inline(always)]
    fn index(&self, context: NodeId, key: u64) -> usize {
        let mixed = (key ^ u64::from(context) << 32).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        (mixed >> self.shift) as usize
    }

    #[inline(always)]
    pub fn get(&self, context: NodeId, key: u64) -> Option<&Edge> {
        self.slots
            .get(self.index(context, key))
            .filter(|edge| edge.key == key && edge.context == context)
    }

    pub fn insert(&mut self, edge: Edge) {
        let at = self.index(edge.context, edge.key);
        self.slots[at] = edge;
    }

    pub fn clear(&mut self) {
        self.slots.fill(EMPTY);
    }
}
