//! All of one thread's counters, and reading them.

mod opening;
mod sharing;

use std::rc::Rc;

use smallvec::SmallVec;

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
pub(crate) struct Pass {
    fetched_group: usize,
    stale: u32,
    /// Whether a counter was found to have missed time.
    pub found_gap: bool,
}

impl Pass {
    #[inline(always)]
    pub fn new() -> Self {
        Self {
            fetched_group: usize::MAX,
            stale: 0,
            found_gap: false,
        }
    }

    /// If not, call [`Bank::refresh`] before trusting the counters' times.
    #[inline(always)]
    pub fn is_clean(&self) -> bool {
        self.stale == 0 && !self.found_gap
    }
}

/// Counters as they stood, for [`Bank::restore`].
pub(crate) struct Held(SmallVec<[(CounterId, u64, Times, u64); 8]>);

impl Bank {
    pub fn shared() -> Self {
        Self {
            is_shared: true,
            ..Self::default()
        }
    }

    #[inline(always)]
    pub fn counter(&mut self, id: CounterId) -> &mut Counter {
        &mut self.counters[id as usize]
    }

    /// Reads a counter. Those of one group must be read one after another.
    #[inline(always)]
    pub fn read(&mut self, id: CounterId, pass: &mut Pass) -> u64 {
        match self.counter(id).read_in_place(&mut pass.stale) {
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
        let missed = self.counter(id).times.missed;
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
        (count, self.counter(id).times.missed != missed, group)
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
        let mut held: SmallVec<_> = ids
            .clone()
            .map(|id| (id, self.read(id, &mut pass), Times::default(), 0))
            .collect();
        self.refresh(ids);
        for (id, _, times, claimed) in &mut held {
            let counter = self.counter(*id);
            (*times, *claimed) = (counter.times, counter.claimed);
        }
        Held(held)
    }

    /// Makes it as if nothing had been counted since `held`.
    pub fn restore(&mut self, held: &Held) {
        self.refresh(held.0.iter().map(|held| held.0));
        let mut pass = Pass::new();
        for &(id, count, times, claimed) in &held.0 {
            let now = self.read(id, &mut pass);
            let counter = self.counter(id);
            counter.origin = counter.origin.wrapping_add(now.wrapping_sub(count));
            (counter.times, counter.claimed) = (times, claimed);
        }
    }

    /// How long a counter had been enabled when the kernel was last asked.
    pub fn enabled_nanos(&self, id: CounterId) -> u64 {
        self.counters[id as usize]
            .member
            .map_or(0, |(group, _)| self.groups[group].0.enabled_nanos())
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
        self.0.iter().map(|&(_, count, times, _)| (count, times))
    }
}
