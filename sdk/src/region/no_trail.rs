//! With no sampler to read a trail, threads keep none.

use std::sync::Arc;

use super::record::NodeId;

pub(super) struct Walker;

impl Walker {
    pub fn new() -> Self {
        Self
    }

    pub fn add_node(&self, _name: &Arc<str>) {}

    #[inline(always)]
    pub fn move_to(&mut self, _node: NodeId, _now: u64) -> NodeId {
        0
    }
}
