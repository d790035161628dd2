//! Storing call stacks as a tree that shares their outer frames.

use std::hash::BuildHasher;
use std::sync::Arc;

use rustc_hash::{FxBuildHasher, FxHashMap};

use super::{Frame, Node, Profile, intern};
use crate::sample::machine::View;
use crate::sample::unwind::Pc;

const RECENT_STEPS: usize = 1 << 13;

/// From a stack to one that is a frame deeper, as mappings stood in one [`View::version`].
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Step {
    parent: u32,
    pc: Pc,
    version: u64,
}

/// Finds a profile's nodes and frames, and adds those that are new.
#[derive(Default)]
pub(super) struct Tree {
    /// With the address of the frame's mapping.
    frames: FxHashMap<(Pc, usize), u32>,
    nodes: FxHashMap<Node, u32>,
    /// Spares most frames the search for their mapping, and both tables.
    recent: Vec<Option<(Step, u32)>>,
}

impl Tree {
    /// The node of the stack of `frames`, which are innermost first.
    pub fn node(&mut self, frames: &[Pc], view: View<'_>, profile: &mut Profile) -> u32 {
        // A short interval is not worth clearing a large table for.
        let wanted = (4 * profile.nodes.len())
            .next_power_of_two()
            .min(RECENT_STEPS);
        if self.recent.len() < wanted {
            self.recent = vec![None; wanted];
        }
        frames.iter().rev().fold(Node::ROOT, |parent, &pc| {
            let step = Step {
                parent,
                pc,
                version: view.version(),
            };
            let slot = FxBuildHasher.hash_one(step) as usize & (wanted - 1);
            match self.recent[slot] {
                Some((known, node)) if known == step => node,
                _ => {
                    let node = Node {
                        parent,
                        frame: self.frame(pc, view, &mut profile.frames),
                    };
                    let node = intern(&mut self.nodes, node, &mut profile.nodes, |node| *node);
                    self.recent[slot] = Some((step, node));
                    node
                }
            }
        })
    }

    fn frame(&mut self, mut pc: Pc, view: View<'_>, frames: &mut Vec<Frame>) -> u32 {
        let mapping = view.mapping(pc.mode, pc.instruction());
        // Following frame pointers in code that has none yields any number of such addresses.
        if mapping.is_none() && pc.is_return {
            pc.address = 0;
        }
        let key = (pc, mapping.map_or(0, |mapping| Arc::as_ptr(mapping).addr()));
        intern(&mut self.frames, key, frames, |_| {
            if let Some(binary) = mapping.and_then(|mapping| mapping.binary.as_ref()) {
                binary.preserve();
            }
            Frame {
                pc,
                mapping: mapping.cloned(),
            }
        })
    }
}
