//! Which events must be counted together.

use std::mem;

use super::list::{Draft, Tie};
use super::{Class, Event, Metric};

/// The hardware events that any PMU can count at once. Metrics that nobody asked for by name
/// never grow a bundle beyond it.
const ALWAYS_FITS: usize = 4;

/// Partitions the indexes of a list's events.
pub(super) fn bundles(draft: &Draft, metrics: &[Metric]) -> Vec<Vec<usize>> {
    let events = &draft.events[..];
    let mut sets = Partition::new(events.len());
    let mut is_tied = vec![false; events.len()];
    for (run, _) in draft.ties.iter().filter(|(_, tie)| *tie != Tie::Weak) {
        sets.merge(&Vec::from_iter(run.clone()));
        is_tied[run.clone()].fill(true);
    }

    let is_free = |index: usize| !is_tied[index] && !events[index].must_lead();
    let free = |wanted: &Event| {
        (0..events.len()).find(|&index| is_free(index) && events[index] == *wanted)
    };
    let weak_groups = draft
        .ties
        .iter()
        .filter(|(_, tie)| *tie == Tie::Weak)
        .map(|(run, _)| Vec::from_iter(run.clone()));
    let inputs = metrics
        .iter()
        .filter_map(|metric| metric.events().map(free).collect::<Option<Vec<_>>>());
    for wish in inputs.chain(weak_groups) {
        let together = sets.union(&wish);
        let hardware = together
            .iter()
            .filter(|&&index| events[index].class() == Class::Hardware);
        if hardware.count() <= ALWAYS_FITS {
            sets.merge(&wish);
        }
    }

    // The kernel counts top-down events only in a group that `slots` leads.
    let mut leaders = Vec::new();
    for (index, slots) in events
        .iter()
        .enumerate()
        .filter_map(|(index, event)| Some((index, event.slots()?)))
    {
        let beside = sets.union(&[index]).into_iter();
        if let Some(leader) = beside
            .chain(0..events.len())
            .find(|&other| events[other].counts_same(&slots))
        {
            sets.merge(&[leader, index]);
            leaders.push(leader);
        }
    }

    let mut bundles: Vec<_> = sets
        .members
        .into_iter()
        .filter(|set| !set.is_empty())
        .collect();
    for bundle in &mut bundles {
        bundle.sort_by_key(|index| (!leaders.contains(index), *index));
    }
    bundles
}

/// Disjoint sets of indexes, each kept at its lowest.
struct Partition {
    owners: Vec<usize>,
    members: Vec<Vec<usize>>,
}

impl Partition {
    fn new(len: usize) -> Self {
        Self {
            owners: (0..len).collect(),
            members: (0..len).map(|index| vec![index]).collect(),
        }
    }

    fn owners_of(&self, indexes: &[usize]) -> Vec<usize> {
        let mut owners: Vec<_> = indexes.iter().map(|&index| self.owners[index]).collect();
        owners.sort_unstable();
        owners.dedup();
        owners
    }

    /// What merging the sets of `indexes` would give.
    fn union(&self, indexes: &[usize]) -> Vec<usize> {
        self.owners_of(indexes)
            .into_iter()
            .flat_map(|owner| self.members[owner].clone())
            .collect()
    }

    fn merge(&mut self, indexes: &[usize]) {
        let owners = self.owners_of(indexes);
        for &owner in owners.iter().skip(1) {
            for index in mem::take(&mut self.members[owner]) {
                self.owners[index] = owners[0];
                self.members[owners[0]].push(index);
            }
        }
    }
}
