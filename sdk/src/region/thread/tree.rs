//! Growing the thread's call tree, the first time that a region is entered from somewhere.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::edges::Edge;
use super::life::{self, with_thread};
use super::pause::counters;
use super::plan::PlanId;
use super::skipping::Skipping;
use super::{Frame, MAX_DEPTH, Notes, Thread, calibration};
use crate::counter::Column;
use crate::region::ledger::Destination;
use crate::region::record::{Header, NodeId};
use crate::region::registry::{Origin, Registry};
use crate::region::site::{Site, Wanted};
use crate::region::tally::{Path, PathId, PathKind};
use crate::sys::KeptErrno;

/// The context outside all regions. It is no node.
pub(super) const ROOT: NodeId = NodeId::MAX - 1;
/// Sets apart the key of a region that outlived the one around it.
const OUTLIVED_KEY: u64 = 0x5bd1_e995_7f4a_7c15;
/// Frames kept free for measuring our own cost.
const SPARE_FRAMES: usize = 2;

/// Where a node's calls are reported, in terms that hold on every thread.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Home {
    pub path: PathId,
    adds_to_total: bool,
}

/// A call path on this thread, with one plan.
pub(super) struct Node {
    pub edge: Edge,
    pub plan: PlanId,
    /// That of its plan.
    pub signature: u64,
    pub origin: Arc<Origin>,
    pub home: Home,
    /// Whether it adds its own cost to the total, and has an outer call of its region leave it out.
    pub deducts_from_outer: bool,
    /// Where its calls may go unread.
    pub skipping: Option<Box<Skipping>>,
}

/// Puts the edge for `key` in the cache, with all that it needs. False if it is not to be measured.
// Inlined, it would keep its caller from entering by a tail call, and add to the first call's count.
#[inline(never)]
pub(super) fn make_ready(key: u64, site: &Site) -> bool {
    grow(key, PathKind::Plain, |registry| registry.origin(key, site))
}

/// The same for a region that is opened again. Gives its key.
pub(super) fn make_ready_again(origin: &Arc<Origin>, is_outlived: bool) -> Option<u64> {
    let (key, kind) = match is_outlived {
        true => (origin.key ^ OUTLIVED_KEY, PathKind::Outlived),
        false => (origin.key, PathKind::Plain),
    };
    grow(key, kind, |_| Some(Arc::clone(origin))).then_some(key)
}

/// Opens what `wanted` needs, and gives the columns of a region that asks for it.
pub(crate) fn prepare(wanted: &Wanted) -> Option<Arc<[Column]>> {
    let _errno = KeptErrno::new();
    life::start();
    let (mut pause, plan) = with_thread(|thread| {
        let (pause, plan) = (thread.pause(), thread.plan_for(wanted));
        thread.arrange(plan);
        (pause, plan)
    })?;
    calibration::calibrate(plan);
    with_thread(|thread| {
        thread.give_back_counters(thread.plans.all[plan].has_breakpoints, &mut pause);
        thread.resume(pause);
        Arc::clone(&thread.plans.all[plan].layout)
    })
}

fn grow(key: u64, kind: PathKind, origin: impl FnOnce(&Registry) -> Option<Arc<Origin>>) -> bool {
    with_thread(|thread| thread.is_quickly_ready(key)) == Some(true)
        || grow_paused(key, kind, origin)
}

fn grow_paused(
    key: u64,
    kind: PathKind,
    origin: impl FnOnce(&Registry) -> Option<Arc<Origin>>,
) -> bool {
    let _errno = KeptErrno::new();
    life::start();
    let Some((pause, node)) = with_thread(|thread| {
        let pause = thread.pause();
        if thread.depth >= MAX_DEPTH {
            thread.drop_leaked_guards(&pause);
        }
        (pause, thread.child(key, kind, origin))
    }) else {
        return false;
    };
    if let Some((_, plan)) = node {
        calibration::calibrate(plan);
    }
    let is_ready = with_thread(|thread| {
        node.inspect(|&(node, _)| thread.install(key, node));
        thread.resume(pause);
        node.is_some()
    });
    is_ready == Some(true)
}

impl Thread {
    /// Fills the cache again, where that is too little work to be worth a pause.
    fn is_quickly_ready(&mut self, key: u64) -> bool {
        let Some(&node) = self.children.get(&(self.context, key)) else {
            return false;
        };
        let plan = self.nodes[node as usize].plan;
        let is_ready =
            self.depth < self.frames.len() && !self.is_watched() && !self.needs_arranging(plan);
        is_ready.then(|| self.install(key, node)).is_some()
    }

    /// Whether an open region counts our own instructions, which must then be known ones.
    fn is_watched(&self) -> bool {
        self.open_plan()
            .is_some_and(|open| self.plans.all[open].is_exact)
    }

    pub(super) fn install(&mut self, key: u64, node: NodeId) {
        let is_crowding = self.bank.is_crowded()
            && !self.open_probes().is_empty()
            && self.open_plan() != Some(self.nodes[node as usize].plan);
        let edge = self.edge(node);
        let flags = edge.flags | if is_crowding { Frame::CAREFUL } else { 0 };
        let edge = Edge {
            key,
            flags,
            ..*edge
        };
        self.cache.insert(edge, self.plans.has_exact);
    }

    /// The node for `key` in the current context, ready to enter. None if the stack is full.
    fn child(
        &mut self,
        key: u64,
        kind: PathKind,
        origin: impl FnOnce(&Registry) -> Option<Arc<Origin>>,
    ) -> Option<(NodeId, PlanId)> {
        let known = self.children.get(&(self.context, key)).copied();
        let node = known.unwrap_or_else(|| self.find_child(key, kind, origin(self.registry)));
        if self.depth >= MAX_DEPTH {
            self.nodes[node as usize]
                .origin
                .region
                .is_cut
                .store(true, Relaxed);
            return None;
        }
        self.make_room_for_frame();
        let plan = self.nodes[node as usize].plan;
        if self.needs_arranging(plan) {
            self.arrange(plan);
        }
        Some((node, plan))
    }

    pub(super) fn make_room_for_frame(&mut self) {
        if self.depth + SPARE_FRAMES > self.frames.len() {
            let len = (2 * self.frames.len()).clamp(16, MAX_DEPTH);
            self.frames.resize(len, Frame::default());
            self.notes.resize_with(len, Notes::default);
            self.grow_marks();
        }
    }

    fn find_child(&mut self, key: u64, kind: PathKind, origin: Option<Arc<Origin>>) -> NodeId {
        let registry = self.registry;
        let path = origin.as_ref().and_then(|origin| {
            let path = self.path_to(origin, kind);
            let id = registry.path(path);
            origin.region.is_cut.fetch_or(id.is_none(), Relaxed);
            Some((id?, path.kind))
        });
        let is_overflow = path.is_none();
        let origin = origin
            .filter(|_| !is_overflow)
            .unwrap_or_else(|| Arc::clone(&registry.overflow));
        let (path, kind) = path.unwrap_or((Registry::OVERFLOW_PATH, PathKind::Recursive));
        let plan = self.plan_for(&origin.wanted);
        let node = match self.variants.get(&(self.context, path, origin.key, plan)) {
            Some(&node) => node,
            None => {
                let is_recursive = kind == PathKind::Recursive;
                let adds_to_total = !is_recursive || origin.is_movable;
                let destination = Destination {
                    path,
                    region: Arc::clone(&origin.region),
                    adds_to_total,
                };
                let variant = (self.context, path, origin.key, plan);
                let node = self.add_node(origin, plan, is_recursive, Some(destination));
                if is_overflow || self.plans.all[plan].has_breakpoints {
                    self.variants.insert(variant, node);
                }
                node
            }
        };
        // Those are looked up anew each time: there is no end to the keys of one, and the plan of
        // the other depends on free slots.
        if !is_overflow && !self.plans.all[plan].has_breakpoints {
            self.children.insert((self.context, key), node);
        }
        node
    }

    /// A node like `node` whose calls are reported at `home`. It is only for recording.
    pub(super) fn twin_at(&mut self, home: Home, node: NodeId) -> NodeId {
        let Node {
            plan,
            ref origin,
            home: own,
            ..
        } = self.nodes[node as usize];
        let variant = (NodeId::MAX, home.path, origin.key, plan);
        if let Some(&twin) = (own == home)
            .then_some(&node)
            .or_else(|| self.variants.get(&variant))
        {
            return twin;
        }
        let (
            origin,
            Home {
                path,
                adds_to_total,
            },
        ) = (Arc::clone(origin), home);
        let destination = Destination {
            path,
            region: Arc::clone(&origin.region),
            adds_to_total,
        };
        let twin = self.add_node(origin, plan, false, Some(destination));
        self.variants.insert(variant, twin);
        twin
    }

    fn path_to(&self, origin: &Origin, kind: PathKind) -> Path {
        let node = |id: NodeId| self.nodes.get(id as usize);
        let mut outer = std::iter::successors(node(self.context), |inner| node(inner.edge.context));
        let is_recursive = outer.any(|outer| outer.origin.region.id == origin.region.id);
        let kind = if is_recursive {
            PathKind::Recursive
        } else {
            kind
        };
        Path {
            parent: node(self.context).map(|parent| parent.home.path),
            region: origin.region.id,
            kind,
        }
    }

    /// A recursive node leaves the context as it is, unless what it enters must read more counters.
    pub(super) fn add_node(
        &mut self,
        origin: Arc<Origin>,
        plan_id: PlanId,
        is_recursive: bool,
        destination: Option<Destination>,
    ) -> NodeId {
        let (node, plan) = (self.nodes.len() as NodeId, &self.plans.all[plan_id]);
        let deducts_from_outer =
            is_recursive && destination.as_ref().is_some_and(|to| to.adds_to_total);
        let is_careful =
            destination.is_some() && (deducts_from_outer || plan.has_breakpoints || self.is_late);
        let adds_counters =
            destination.is_some() && self.depth > 0 && plan.probes.len() > self.open_probes().len();
        let is_leaf = is_recursive && !adds_counters;
        let edge = Edge {
            key: origin.key,
            context: self.context,
            inner_context: if is_leaf { self.context } else { node },
            header: Header::new(node, plan.probes.len()),
            first_probe: plan.probes.start as u32,
            flags: if is_careful { Frame::CAREFUL } else { 0 },
        };
        let is_costly = self.baseline.is_costly()
            || counters(&self.probes[plan.probes.clone()]).any(|id| self.bank.is_costly(id));
        let skipping = (is_costly && origin.is_plain_block).then(Box::default);
        let home = destination.as_ref().map_or(Home::default(), |to| Home {
            path: to.path,
            adds_to_total: to.adds_to_total,
        });
        self.trail.add_node(&origin.region.name);
        self.journal
            .books()
            .add_account(destination, &plan.columns, plan.probes.len());
        self.nodes.push(Node {
            edge,
            plan: plan_id,
            signature: plan.signature,
            origin,
            home,
            deducts_from_outer,
            skipping,
        });
        self.cache.grow_for(self.nodes.len());
        node
    }
}
