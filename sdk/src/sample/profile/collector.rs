//! Adding samples up into a [`Profile`].

use std::hash::Hash;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::{Access, Context, Entry, Frame, Node, Profile, Same, Tick};
use crate::sample::Sink;
use crate::sample::machine::{Machine, Thread, View};
use crate::sample::record::{Mode, Sample, Task};
use crate::sample::summary::Summary;
use crate::sample::unwind::{Pc, Unwinder};

/// How many items a profile of this process holds before it starts to leave out detail, which
/// keeps it under about 100 MB however long it runs.
const LIMIT: usize = 1 << 18;

/// How many samples keep their own time.
const MOST_TICKS: usize = 1 << 19;

/// What a sample loses as its profile fills.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Loss {
    Nothing,
    DataAddress,
    ThreadAndCallers,
    Everything,
}

#[derive(Default)]
struct Indexes {
    contexts: FxHashMap<Context, u32>,
    /// With the address of the frame's mapping.
    frames: FxHashMap<(Pc, usize), u32>,
    nodes: FxHashMap<Node, u32>,
    entries: FxHashMap<(u32, u32), u32>,
}

pub(crate) struct Collector {
    profile: Profile,
    indexes: Indexes,
    unwinder: Unwinder,
    is_bounded: bool,
    blurred: u64,
    nobody: Arc<Thread>,
}

impl Collector {
    /// For a recording with no end.
    pub fn bounded() -> Self {
        Self {
            is_bounded: true,
            ..Self::unbounded()
        }
    }

    /// For a file, whose size bounds the profile's.
    pub fn unbounded() -> Self {
        Self {
            profile: Profile::default(),
            indexes: Indexes::default(),
            unwinder: Unwinder::default(),
            is_bounded: false,
            blurred: 0,
            nobody: Thread::new(Task::UNKNOWN, Some("[unknown]".into())),
        }
    }

    /// Returns the samples so far, and starts again.
    pub fn take(&mut self, mut summary: Summary) -> Profile {
        let blurred = std::mem::take(&mut self.blurred);
        if blurred > 0 {
            let note = format!(
                "the profile was full, so {blurred} samples lack their thread and callers; take profiles more often"
            );
            summary.coverage.notes.push(note);
        }
        self.indexes = Indexes::default();
        Profile {
            summary,
            ..std::mem::take(&mut self.profile)
        }
    }

    fn loss(&self) -> Loss {
        let Profile {
            entries,
            nodes,
            contexts,
            ..
        } = &self.profile;
        // Weighted by size. The later stages leave room for what the earlier ones still add.
        let items = contexts.len() + entries.len() / 4 + nodes.len() / 4;
        match items * 2 / LIMIT {
            _ if !self.is_bounded => Loss::Nothing,
            0 => Loss::Nothing,
            1 => Loss::DataAddress,
            2 => Loss::ThreadAndCallers,
            _ => Loss::Everything,
        }
    }

    fn context(&self, sample: &Sample<'_>, machine: &mut Machine, loss: Loss) -> Context {
        let is_whole = loss < Loss::ThreadAndCallers;
        let thread = Arc::clone(if is_whole {
            machine.thread(sample.task)
        } else {
            &self.nobody
        });
        let address = sample.address.filter(|_| loss < Loss::DataAddress);
        let owner =
            address.and_then(|address| machine.view(sample.task.pid).owner_of_data(address));
        Context {
            event: sample.event,
            thread: Same(thread),
            cpu: sample.cpu.filter(|_| is_whole),
            region: None,
            code_page_size: sample.code_page_size,
            data_page_size: sample.data_page_size,
            access: Access {
                address,
                source: sample.data_source,
                owner: owner.cloned().map(Same),
            },
            cut: !is_whole,
        }
    }
}

impl Sink for Collector {
    fn sample(&mut self, sample: &Sample<'_>, machine: &mut Machine) {
        let loss = self.loss();
        self.blurred += u64::from(loss >= Loss::ThreadAndCallers);
        let mut context = self.context(sample, machine, loss);

        let (profile, indexes) = (&mut self.profile, &mut self.indexes);
        let view = machine.view(sample.task.pid);
        let stack = self.unwinder.stack(sample, view);
        context.cut |= stack.cut;
        profile.has_stacks |= stack.cut || stack.frames.len() > 1;
        let frames = match loss {
            Loss::Nothing | Loss::DataAddress => stack.frames,
            Loss::ThreadAndCallers => &stack.frames[..1],
            Loss::Everything => &[Pc {
                address: 0,
                mode: Mode::User,
                is_return: false,
            }],
        };
        let mut node = Node::ROOT;
        for &pc in frames.iter().rev() {
            let child = Node {
                parent: node,
                frame: frame_id(pc, view, &mut indexes.frames, &mut profile.frames),
            };
            node = intern(&mut indexes.nodes, child, &mut profile.nodes, |child| {
                *child
            });
        }

        let context = intern(
            &mut indexes.contexts,
            context,
            &mut profile.contexts,
            Context::clone,
        );
        let new_entry = |_: &_| Entry {
            context,
            node,
            samples: 0,
            period: 0,
            weight: 0,
        };
        let index = intern(
            &mut indexes.entries,
            (context, node),
            &mut profile.entries,
            new_entry,
        );
        let entry = &mut profile.entries[index as usize];
        entry.samples += 1;
        entry.period = entry.period.saturating_add(sample.period);
        entry.weight = entry.weight.saturating_add(sample.weight.unwrap_or(0));

        match sample.time {
            Some(time)
                if self.is_bounded
                    && !profile.has_lost_times
                    && profile.ticks.len() < MOST_TICKS =>
            {
                profile.ticks.push(Tick {
                    time,
                    period: sample.period,
                    entry: index,
                });
            }
            _ => (profile.ticks, profile.has_lost_times) = (Vec::new(), true),
        }
    }
}

fn frame_id(
    pc: Pc,
    view: View<'_>,
    ids: &mut FxHashMap<(Pc, usize), u32>,
    frames: &mut Vec<Frame>,
) -> u32 {
    let mapping = view.mapping(pc.mode, pc.instruction());
    let key = (pc, mapping.map_or(0, |mapping| Arc::as_ptr(mapping).addr()));
    intern(ids, key, frames, |_| {
        if let Some(binary) = mapping.and_then(|mapping| mapping.binary.as_ref()) {
            binary.preserve();
        }
        Frame {
            pc,
            mapping: mapping.cloned(),
        }
    })
}

/// The index in `items` of the one for `key`, which `make` makes if it is new.
pub(crate) fn intern<K: Hash + Eq, T>(
    ids: &mut FxHashMap<K, u32>,
    key: K,
    items: &mut Vec<T>,
    make: impl FnOnce(&K) -> T,
) -> u32 {
    *ids.entry(key).or_insert_with_key(|key| {
        items.push(make(key));
        (items.len() - 1) as u32
    })
}
