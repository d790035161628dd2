//! All of one thread's counters, and reading them.

mod opening;
mod sharing;

use std::rc::Rc;

use smallvec::SmallVec;

use super::accounted::Accounted;
use super::baseline::BASELINE_COLUMNS;
use super::column::Column;
use super::coverage::Times;
use super::kernel_group::KernelGroup;
use super::way::{Counter, Way};
use crate::Event;
use crate::sys::Descriptor;

/// A counter's index in its [`Bank`].
pub(crate) type CounterId = u32;

/// What became of one event that a [`Bank`] was asked for.
#[derive(Clone, Debug)]
pub(crate) struct Slot {
    pub counter: Option<CounterId>,
    pub column: Column,
}

#[derive(Default)]
pub(crate) struct Bank {
    counters: Vec<Counter>,
    groups: Vec<(KernelGroup, Vec<CounterId>)>,
    /// Whether each distinct event gets just one counter, as for a thread's regions.
    is_shared: bool,
    known: Vec<(Event, Slot)>,
    /// Whether the hardware counters that are enabled do not all fit on the PMU.
    is_crowded: bool,
}

/// One pass over some counters, in which each group needs just one system call.
struct Pass {
    fetched_group: usize,
    /// Not 0 if the kernel has touched a counter that was read from its register.
    stale: u32,
    /// Whether a counter was found to have missed time.
    found_gap: bool,
}

impl Pass {
    #[inline(always)]
    fn new() -> Self {
        Self {
            fetched_group: usize::MAX,
            stale: 0,
            found_gap: false,
        }
    }
}

/// Counters as they stood, for [`Bank::restore`].
pub(crate) struct Held {
    counts: SmallVec<[(CounterId, u64, Times); 8]>,
    /// Whether one had missed time since it was last read.
    pub found_gap: bool,
}

impl Bank {
    /// A bank for a thread's regions, which leaves to the baseline the events that it counts.
    pub fn beside_baseline(columns: &[Column; BASELINE_COLUMNS], fault_event: &Event) -> Self {
        use Accounted::{ContextSwitches, PageFaults, TaskClock};
        let [_wall, cpu, faults, switches] = columns;
        let events = [TaskClock, PageFaults, ContextSwitches].map(Accounted::event);
        let user_faults = Some((fault_event, faults)).filter(|_| faults.name != faults.asked);
        let known = events
            .into_iter()
            .zip([cpu, faults, switches])
            .chain(user_faults);
        let known = known.map(|(event, column)| {
            (
                event.clone(),
                Slot {
                    counter: None,
                    column: column.clone(),
                },
            )
        });
        Self {
            is_shared: true,
            known: known.collect(),
            ..Self::default()
        }
    }

    #[inline(always)]
    pub fn counter(&mut self, id: CounterId) -> &mut Counter {
        &mut self.counters[id as usize]
    }

    /// By id.
    #[inline(always)]
    pub fn counters(&mut self) -> &mut [Counter] {
        &mut self.counters
    }

    /// Gives `take` each counter's count, with its place. Those of one group must be side by side.
    /// If it returns false, [`refresh`](Self::refresh) them before trusting their times.
    #[inline(always)]
    pub fn read_each<T>(
        &mut self,
        ids: &[impl AsRef<CounterId>],
        places: &mut [T],
        take: impl Fn(&mut T, u64, &Counter),
    ) -> bool {
        let mut pass = Pass::new();
        for (id, place) in ids.iter().zip(places) {
            let count = self.read(*id.as_ref(), &mut pass);
            take(place, count, self.counter(*id.as_ref()));
        }
        pass.stale == 0 && !pass.found_gap
    }

    /// The same with no call, which keeps it short. None unless all are registers on the PMU.
    #[inline(always)]
    pub fn read_registers<T>(
        &self,
        ids: &[impl AsRef<CounterId>],
        places: &mut [T],
        take: impl Fn(&mut T, u64, &Counter),
    ) -> Option<bool> {
        let (counters, mut stale) = (&self.counters[..], 0);
        for (id, place) in ids.iter().zip(places) {
            let counter = counters.get(*id.as_ref() as usize)?;
            take(place, counter.read_register(&mut stale)?, counter);
        }
        Some(stale == 0)
    }

    #[inline(always)]
    fn read(&mut self, id: CounterId, pass: &mut Pass) -> u64 {
        let counter = self.counter(id);
        match counter
            .read_register(&mut pass.stale)
            .or_else(|| counter.read_mapped())
        {
            Some(count) => count,
            None => {
                let (count, found_gap, group) = self.ask_kernel(id, pass.fetched_group);
                pass.found_gap |= found_gap;
                pass.fetched_group = group;
                count
            }
        }
    }

    #[cold]
    #[inline(never)]
    fn ask_kernel(&mut self, id: CounterId, fetched_group: usize) -> (u64, bool, usize) {
        let (count, group) = match self.counter(id).member {
            Some((group, member)) => {
                if group != fetched_group {
                    self.fetch(group);
                }
                (
                    self.counters[id as usize].read_fetched(&self.groups[group].0, member),
                    group,
                )
            }
            None => (self.counter(id).read_accounted(), fetched_group),
        };
        (count, self.counter(id).take_gap(), group)
    }

    /// Brings the times of counters that were read from their registers up to date.
    pub fn refresh(&mut self, ids: impl Iterator<Item = CounterId>) {
        for id in ids {
            let counter = self.counter(id);
            if let Some((group, _)) = counter.member.filter(|_| counter.is_stale()) {
                self.fetch(group);
            }
        }
    }

    fn fetch(&mut self, group: usize) {
        let (group, ids) = &mut self.groups[group];
        ids.iter()
            .for_each(|&id| self.counters[id as usize].before_fetch());
        group.fetch();
        for (member, &id) in ids.iter().enumerate() {
            self.counters[id as usize].after_fetch(group, member);
        }
    }

    /// Reads counters, with their times up to date.
    pub fn hold(&mut self, ids: impl Iterator<Item = CounterId> + Clone) -> Held {
        let mut pass = Pass::new();
        let read = |id| {
            let times = self.counter(id).times;
            (id, self.read(id, &mut pass), times)
        };
        let mut held = Held {
            counts: ids.clone().map(read).collect(),
            found_gap: false,
        };
        self.refresh(ids);
        for (id, _, times) in &mut held.counts {
            held.found_gap |=
                std::mem::replace(times, self.counter(*id).times).missed != times.missed;
        }
        held
    }

    /// Counts that have been read already, with the counters' times.
    pub fn held_at(&mut self, counts: impl Iterator<Item = (CounterId, u64)>) -> Held {
        let counts = counts.map(|(id, count)| (id, count, self.counter(id).times));
        Held {
            counts: counts.collect(),
            found_gap: false,
        }
    }

    /// Makes it as if nothing had been counted since `held`.
    pub fn restore(&mut self, held: &Held) {
        self.refresh(held.counts.iter().map(|held| held.0));
        let mut pass = Pass::new();
        for &(id, count, times) in &held.counts {
            let now = self.read(id, &mut pass);
            let counter = self.counter(id);
            counter.origin = counter.origin.wrapping_add(now.wrapping_sub(count));
            counter.times = times;
        }
    }

    /// How long a counter had been enabled when the kernel was last asked.
    pub fn enabled_nanos(&self, id: CounterId) -> u64 {
        self.counters[id as usize]
            .member
            .map_or(0, |(group, _)| self.groups[group].0.enabled_nanos())
    }

    /// Whether each read of a counter is a system call.
    pub fn is_costly(&self, id: CounterId) -> bool {
        matches!(
            self.counters[id as usize].way,
            Way::Kernel | Way::Accounted(_)
        )
    }

    pub fn event(&self, id: CounterId) -> &Event {
        &self.counters[id as usize].event
    }

    pub fn descriptors(&self, id: CounterId) -> Rc<[Descriptor]> {
        let counter = &self.counters[id as usize];
        match (&counter.way, counter.member) {
            (Way::Ring { descriptors, .. }, _) => Rc::clone(descriptors),
            (_, Some((group, member))) => Rc::clone(self.groups[group].0.descriptors(member)),
            _ => Rc::new([]),
        }
    }
}

impl Held {
    /// Each counter's count and times.
    pub fn counts(&self) -> impl Iterator<Item = (u64, Times)> {
        self.counts.iter().map(|&(_, count, times)| (count, times))
    }

    pub fn get(&self, id: CounterId) -> Option<(u64, Times)> {
        self.counts
            .iter()
            .find(|held| held.0 == id)
            .map(|&(_, count, times)| (count, times))
    }

    pub fn retain(&mut self, is_kept: impl Fn(CounterId) -> bool) {
        self.counts.retain(|held| is_kept(held.0));
    }
}
