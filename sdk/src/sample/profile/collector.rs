//! Adding samples up into a [`Profile`].

use std::hash::Hash;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::tree::Tree;
use super::{Access, Context, Entry, Profile, Same, Tick};
use crate::region::Trail;
use crate::sample::Sink;
use crate::sample::machine::{Machine, Thread};
use crate::sample::record::{Mode, Sample, Task};
use crate::sample::summary::Summary;
use crate::sample::unwind::{Pc, Unwinder};

/// Each time that a profile of this process has grown by this many items, samples lose more detail.
const ITEMS_IN_A_STAGE: usize = 1 << 17;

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

/// What decides a [`Context`], as plain numbers. The context keeps what the addresses point to.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct ContextKey {
    event: usize,
    thread: usize,
    region: usize,
    cpu: Option<u32>,
    page_sizes: [u64; 2],
    address: u64,
    /// Which binary owns an address can change with the mappings.
    owner: usize,
    source: Option<u64>,
    cut: bool,
}

#[derive(Default)]
struct Indexes {
    tree: Tree,
    contexts: FxHashMap<ContextKey, u32>,
    last_context: Option<(ContextKey, u32)>,
    entries: FxHashMap<(u32, u32), u32>,
}

pub(crate) struct Collector {
    profile: Profile,
    indexes: Indexes,
    unwinder: Unwinder,
    /// There is one if this process is being sampled.
    trail: Option<Trail>,
    blurred: u64,
    nobody: Arc<Thread>,
}

impl Collector {
    /// For a recording of this process, which may have no end.
    pub fn bounded() -> Self {
        Self {
            trail: Some(Trail::start()),
            ..Self::unbounded()
        }
    }

    /// For a file, whose size bounds the profile's.
    pub fn unbounded() -> Self {
        Self {
            profile: Profile::default(),
            indexes: Indexes::default(),
            unwinder: Unwinder::default(),
            trail: None,
            blurred: 0,
            nobody: Thread::new(Task::UNKNOWN, Some("[unknown]".into())),
        }
    }

    /// Returns the samples so far, and starts again.
    pub fn take(&mut self, mut summary: Summary) -> Profile {
        let blurred = std::mem::take(&mut self.blurred);
        if blurred > 0 {
            summary.coverage.notes.push(format!(
                "the profile was full, so {blurred} samples lack their thread and callers; \
                 take profiles more often"
            ));
        }
        let cut = self
            .profile
            .entries
            .iter()
            .filter(|entry| self.profile.context(entry).cut);
        summary.cut_stacks = cut.map(|entry| entry.samples).sum();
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
        match items / ITEMS_IN_A_STAGE {
            _ if self.trail.is_none() => Loss::Nothing,
            0 => Loss::Nothing,
            1 => Loss::DataAddress,
            2 => Loss::ThreadAndCallers,
            _ => Loss::Everything,
        }
    }

    fn context(
        &mut self,
        sample: &Sample<'_>,
        machine: &mut Machine,
        loss: Loss,
        cut: bool,
    ) -> u32 {
        let is_whole = loss < Loss::ThreadAndCallers;
        let address = sample.address.filter(|_| loss < Loss::DataAddress);
        let owner = address.and_then(|address| {
            machine
                .view(sample.task.pid)
                .owner_of_data(address)
                .cloned()
        });
        let thread = if is_whole {
            machine.thread(sample.task)
        } else {
            &self.nobody
        };
        let region = (self.trail.as_ref().zip(sample.time).filter(|_| is_whole))
            .and_then(|(trail, time)| trail.region_at(sample.task.tid.cast_unsigned(), time));
        let key = ContextKey {
            event: sample.event,
            thread: Arc::as_ptr(thread).addr(),
            region: region.as_ref().map_or(0, |name| name.as_ptr().addr()),
            cpu: sample.cpu.filter(|_| is_whole),
            page_sizes: [sample.code_page_size, sample.data_page_size]
                .map(Option::unwrap_or_default),
            address: address.unwrap_or(0),
            owner: owner.as_ref().map_or(0, |owner| Arc::as_ptr(owner).addr()),
            source: sample.data_source,
            cut: cut || !is_whole,
        };
        if let Some((last, index)) = &self.indexes.last_context
            && *last == key
        {
            return *index;
        }
        let index = intern(
            &mut self.indexes.contexts,
            key,
            &mut self.profile.contexts,
            |key| Context {
                event: key.event,
                thread: Same(Arc::clone(thread)),
                cpu: key.cpu,
                region,
                code_page_size: sample.code_page_size,
                data_page_size: sample.data_page_size,
                access: Access {
                    address,
                    source: key.source,
                    owner: owner.map(Same),
                },
                cut: key.cut,
            },
        );
        self.indexes.last_context = Some((key, index));
        index
    }
}

impl Sink for Collector {
    fn sample(&mut self, sample: &Sample<'_>, machine: &mut Machine) {
        let loss = self.loss();
        self.blurred += u64::from(loss >= Loss::ThreadAndCallers);

        let view = machine.view(sample.task.pid);
        let stack = self.unwinder.stack(sample, view);
        let cut = stack.cut;
        self.profile.has_stacks |= cut || stack.frames.len() > 1;
        let frames = match loss {
            Loss::Nothing | Loss::DataAddress => stack.frames,
            Loss::ThreadAndCallers => &stack.frames[..1],
            Loss::Everything => &[Pc {
                address: 0,
                mode: Mode::User,
                is_return: false,
            }],
        };
        let node = self.indexes.tree.node(frames, view, &mut self.profile);
        let context = self.context(sample, machine, loss, cut);

        let profile = &mut self.profile;
        let new_entry = |_: &_| Entry {
            context,
            node,
            samples: 0,
            period: 0,
            weight: 0,
        };
        let index = intern(
            &mut self.indexes.entries,
            (context, node),
            &mut profile.entries,
            new_entry,
        );
        let entry = &mut profile.entries[index as usize];
        entry.samples += 1;
        entry.period = entry.period.saturating_add(sample.period);
        entry.weight = entry.weight.saturating_add(sample.weight.unwrap_or(0));

        match sample.time {
            _ if profile.has_lost_times => {}
            Some(time) if self.trail.is_some() && profile.ticks.len() < MOST_TICKS => {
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

/// The index in `items` of the one for `key`, which `make` makes if it is new.
pub(crate) fn intern<K: Hash + Eq, T>(
    ids: &mut FxHashMap<K, u32>,
    key: K,
    items: &mut Vec<T>,
    make: impl FnOnce(&K) -> T,
) -> u32 {
    // Most keys are known, and looking one up costs less than making an entry for it.
    if let Some(&index) = ids.get(&key) {
        return index;
    }
    *ids.entry(key).or_insert_with_key(|key| {
        items.push(make(key));
        (items.len() - 1) as u32
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_profile_stops_growing_and_keeps_its_total() {
        let (mut collector, mut machine) = (Collector::bounded(), Machine::recorded());
        let samples = 5 * ITEMS_IN_A_STAGE as u64;
        for index in 1..=samples {
            let sample = Sample {
                ip: index,
                task: Task {
                    pid: 1,
                    tid: index as i32,
                },
                address: Some(index),
                ..Sample::default()
            };
            collector.sample(&sample, &mut machine);
        }
        let profile = collector.take(Summary::default());
        assert!(profile.entries.len() < 4 * ITEMS_IN_A_STAGE);
        assert_eq!(
            profile
                .entries
                .iter()
                .map(|entry| entry.samples)
                .sum::<u64>(),
            samples
        );
        assert!(profile.notes()[0].contains("full"));
    }
}
