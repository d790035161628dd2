//! One thread's open regions, counters and call tree. Only that thread touches them.

mod calibration;
mod careful;
mod carry;
mod edges;
mod hot;
mod life;
mod marks;
mod measuring;
mod outliving;
mod pause;
mod plan;
mod popping;
mod skipping;
mod stretches;
mod tree;

use std::ops::Range;

use rustc_hash::FxHashMap;

pub(super) use careful::Ending;
pub(super) use carry::Call;
#[cfg(feature = "tracing")]
pub(super) use hot::end_if_quiet;
pub(super) use hot::{Token, enter, exit, exit_poll};
pub(crate) use life::unmeasured;
pub(super) use life::{start_in, with_thread};
pub(super) use measuring::measurement;
pub(super) use tree::prepare;

use self::carry::Carry;
use self::edges::{Edge, EdgeCache};
use self::marks::{Mark, Marks, Probe};
use self::plan::{PlanId, Plans};
use self::tree::Node;
use super::record::{Header, NodeId};
use super::registry::Registry;
use super::roster::ThreadJournal;
use super::tally::PathId;
use super::trail::Walker;
use crate::counter::{Bank, Baseline, Disturbances};
use crate::sys::Generation;

/// The most regions that one thread can have open.
pub(super) const MAX_DEPTH: usize = 1 << 18;

pub(super) struct Thread {
    generation: Generation,
    baseline: Baseline,
    /// The node that the next region is a child of.
    context: NodeId,
    /// The open regions are the first `depth`. The rest are there so that none faults in a region.
    frames: Vec<Frame>,
    depth: usize,
    last_token: u64,
    /// The wall time that finished calls have claimed as their own. A call's exclusive time is
    /// its own, less what was claimed while it was open.
    claimed_wall: u64,
    cache: EdgeCache,
    journal: ThreadJournal,
    trail: Walker,
    registry: &'static Registry,

    bank: Bank,
    /// Every plan's probes, end to end.
    probes: Vec<Probe>,
    marks: Marks,

    /// Like `claimed_wall`.
    claimed: Disturbances,
    /// For each of `frames`.
    notes: Vec<Notes>,
    nodes: Vec<Node>,
    /// By context and key.
    children: FxHashMap<(NodeId, u64), NodeId>,
    /// The nodes that `children` leaves out, by context, path, key and plan.
    variants: FxHashMap<(NodeId, PathId, u64, PlanId), NodeId>,
    plans: Plans,
    #[expect(clippy::vec_box, reason = "each goes back to a future, as a box")]
    spare_carries: Vec<Box<Carry>>,
    /// How many open regions have outlived the one around them.
    outlived: usize,
    /// Made after the thread's destructors ran, and so retired when its last region ends.
    is_late: bool,
    is_calibrating: bool,
}

/// An open region.
#[derive(Clone, Copy, Default)]
struct Frame {
    token: u64,
    start: u64,
    claimed_wall: u64,
    header: Header,
    outer_context: NodeId,
    /// For the trail.
    outer_node: NodeId,
    first_probe: u32,
    flags: u32,
}

/// Any flag makes a region's exit take the careful way.
impl Frame {
    /// It saw a fault, a switch or a gap, and its `Notes` have the totals from before.
    const DISTURBED: u32 = 1;
    const CAREFUL: u32 = 2;
    /// Only its wall time is measured.
    const UNREAD: u32 = 4;
    /// It has had an unread region inside it.
    const GUESSED: u32 = 8;

    #[inline(always)]
    fn probes(&self) -> Range<usize> {
        self.first_probe as usize..self.first_probe as usize + self.header.counters()
    }
}

/// What only some frames need, kept apart so that the others stay small.
#[derive(Default)]
struct Notes {
    totals: Disturbances,
    claimed: Disturbances,
    carry: Option<Box<Carry>>,
}

impl Thread {
    /// The probes of the innermost open region, which include those of all around it.
    fn open_probes(&self) -> Range<usize> {
        self.frames[..self.depth].last().map_or(0..0, Frame::probes)
    }

    fn edge(&self, node: NodeId) -> &Edge {
        &self.nodes[node as usize].edge
    }
}
