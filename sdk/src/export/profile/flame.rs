//! A profile's stacks, merged by the names of their functions.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::sample::profile::{Node, intern};
use crate::{CallStack, Profile};

/// A tree with a root for each event. Under that are the threads' names, and then the functions.
pub(in crate::export) struct Flame {
    pub names: Vec<Arc<str>>,
    /// A caller comes before what it calls, and the first are the events, in their order.
    pub boxes: Vec<FlameBox>,
}

#[derive(Default)]
pub(in crate::export) struct FlameBox {
    /// An index into the names.
    pub name: usize,
    /// In the order of their names.
    pub callees: Vec<usize>,
    /// Of the stacks that end here.
    pub samples: u64,
    pub count: u64,
}

#[derive(Default)]
struct Builder {
    names: Vec<Arc<str>>,
    name_ids: FxHashMap<Arc<str>, u32>,
    boxes: Vec<FlameBox>,
    /// By caller and name.
    box_ids: FxHashMap<(u32, u32), u32>,
}

impl Flame {
    pub fn new(profile: &Profile) -> Self {
        let mut builder = Builder::default();
        for event in profile.events() {
            let name = builder.name(event.name().into()) as usize;
            builder.boxes.push(FlameBox {
                name,
                ..FlameBox::default()
            });
        }
        let cut = builder.name(CallStack::CUT.into());
        let functions: Vec<Vec<u32>> = (profile.resolved_frames().iter())
            .map(|frame| {
                frame
                    .iter()
                    .rev()
                    .map(|it| builder.name(it.label()))
                    .collect()
            })
            .collect();
        let mut roots = vec![None; profile.contexts.len()];

        // Stacks share their outer frames, so most of each one's way has been gone before.
        let (mut reached, mut rest) = (FxHashMap::default(), Vec::new());
        for entry in &profile.entries {
            let root = *roots[entry.context as usize].get_or_insert_with(|| {
                let context = profile.context(entry);
                let comm = builder.name(context.thread.comm().into());
                let thread = builder.callee(context.event as u32, comm);
                if context.cut {
                    builder.callee(thread, cut)
                } else {
                    thread
                }
            });
            let mut node = entry.node;
            while node != Node::ROOT && !reached.contains_key(&(root, node)) {
                rest.push(node);
                node = profile.nodes[node as usize].parent;
            }
            let mut at = reached.get(&(root, node)).copied().unwrap_or(root);
            for node in rest.drain(..).rev() {
                for &name in &functions[profile.nodes[node as usize].frame as usize] {
                    at = builder.callee(at, name);
                }
                reached.insert((root, node), at);
            }
            let own = &mut builder.boxes[at as usize];
            own.samples += entry.samples;
            own.count = own.count.saturating_add(entry.period);
        }
        builder.finish()
    }

    /// The boxes above `root`, each after its caller and with how many callers it has, `root` apart.
    pub fn above(&self, root: usize) -> impl Iterator<Item = (usize, usize)> {
        let callees = |at: usize, depth| {
            self.boxes[at]
                .callees
                .iter()
                .rev()
                .map(move |&it| (it, depth))
        };
        let mut waiting = Vec::from_iter(callees(root, 0));
        std::iter::from_fn(move || {
            (waiting.pop()).inspect(|&(at, depth)| waiting.extend(callees(at, depth + 1)))
        })
    }
}

impl Builder {
    fn name(&mut self, name: Arc<str>) -> u32 {
        intern(&mut self.name_ids, name, &mut self.names, Arc::clone)
    }

    fn callee(&mut self, caller: u32, name: u32) -> u32 {
        *self.box_ids.entry((caller, name)).or_insert_with(|| {
            let new = self.boxes.len();
            self.boxes[caller as usize].callees.push(new);
            self.boxes.push(FlameBox {
                name: name as usize,
                ..FlameBox::default()
            });
            new as u32
        })
    }

    fn finish(self) -> Flame {
        let Self {
            names, mut boxes, ..
        } = self;
        for at in 0..boxes.len() {
            let mut callees = std::mem::take(&mut boxes[at].callees);
            callees.sort_unstable_by_key(|&callee| &names[boxes[callee].name]);
            boxes[at].callees = callees;
        }
        Flame { names, boxes }
    }
}
