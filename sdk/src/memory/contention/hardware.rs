//! Contention as the CPU's own memory samples show it, live or in a file.

use std::path::Path;

use super::accesses::{Access, Accesses, Entry, Kind, Tally, Witness};
use super::report::{Findings, Sharing, Unplaced};
use crate::event::Rate;
use crate::memory::forked;
use crate::sample::data_name::LINE_SIZE;
use crate::sample::machine::Machine;
use crate::sample::record::Sample;
use crate::sample::recorder::{Plan, Recorder};
use crate::sample::summary::Summary;
use crate::sample::{Sink, memory_events, perf_file};
use crate::{DataSource, Error, ErrorKind, Result};

/// A live recording of loads and stores.
pub(super) struct Hardware(Recorder<Samples>);

impl Hardware {
    pub fn start(plan: Plan) -> Result<Self> {
        let plan = memory_events::plan(Rate::Frequency(999), plan)?;
        Recorder::start(
            &plan,
            Samples {
                accesses: Accesses::bounded(),
                ..Samples::default()
            },
        )
        .map(Self)
    }

    pub fn stop(self) -> Result<Findings> {
        /// Any line that passes from one thread to another may be caught at it a few times.
        const LEAST_SNOOPS: u64 = 8;
        let take = |samples: &mut Samples, summary| (std::mem::take(samples), summary);
        let (samples, summary) = self.0.finish(take).ok_or_else(forked)?;
        let cure = "run for longer, or start with `Evidence::SampledAddresses`";
        Ok(findings(samples, summary, LEAST_SNOOPS, cure))
    }
}

pub(super) fn read(path: &Path) -> Result<Findings> {
    let mut samples = Samples::default();
    let summary = perf_file::read(path, &mut samples)?;
    let cure = "record with `perf c2c record`, or use `Contention` inside the program";
    Ok(findings(samples, summary, 1, cure))
}

#[derive(Default)]
struct Samples {
    accesses: Accesses,
    unplaced: Unplaced,
}

impl Sink for Samples {
    fn sample(&mut self, sample: &Sample<'_>, machine: &mut Machine) {
        let Some(source) = sample.data_source.map(DataSource::from) else {
            return;
        };
        let kind = match (source.is_load(), source.is_store()) {
            (true, _) => Kind::Load,
            (false, true) => Kind::Store,
            (false, false) => return,
        };
        let Some(address) = sample.address else {
            self.unplaced.loads += u64::from(kind == Kind::Load);
            self.unplaced.stores += u64::from(kind == Kind::Store);
            return;
        };
        let access = Access {
            address,
            instruction: sample.ip,
            size: None,
            kind,
        };
        self.accesses
            .add(access, Witness::Hardware(source), sample, machine);
    }
}

fn findings(samples: Samples, summary: Summary, least_snoops: u64, cure: &str) -> Findings {
    let accesses = samples.accesses.into_sorted();
    let lines = accesses.entries.chunk_by(|(a, _), (b, _)| a.line == b.line);
    let verdicts = lines
        .filter(|entries| snoops(entries, |_| true) >= least_snoops)
        .map(|entries| (entries[0].0.line, verdict(entries)))
        .collect();
    let has_loads = (accesses.entries.iter()).any(|(entry, _)| entry.access.kind == Kind::Load);
    let obstacle = (!has_loads).then(|| {
        let cause = "no sample is of a load with its address and its data source";
        Error::new(ErrorKind::NotCounted, cause).with_cure(cure)
    });
    Findings {
        accesses,
        unplaced: samples.unplaced,
        verdicts,
        summary,
        obstacle,
    }
}

fn snoops(entries: &[(Entry, Tally)], wanted: impl Fn(&Entry) -> bool) -> u64 {
    let snooped = entries
        .iter()
        .filter(|(entry, _)| entry.is_snooped() && wanted(entry));
    snooped.map(|(_, tally)| tally.count).sum()
}

/// The threads that did something to one offset.
#[derive(Clone, Copy, Default, PartialEq)]
enum Threads {
    #[default]
    None,
    One(i32),
    Several,
}

impl Threads {
    fn add(&mut self, tid: i32) {
        *self = match self.has_other_than(tid) {
            true => Self::Several,
            false => Self::One(tid),
        };
    }

    fn has_other_than(self, tid: i32) -> bool {
        self != Self::None && self != Self::One(tid)
    }
}

/// Sharing is true if the loads that missed were of offsets that another thread writes, or that
/// they write and another reads. Samples have no sizes, so only equal offsets are the same data.
fn verdict(entries: &[(Entry, Tally)]) -> Sharing {
    let is_write = |entry: &Entry| {
        entry.access.kind == Kind::Store
            || entry.source().and_then(DataSource::is_locked) == Some(true)
    };
    // With no store sampled, the best guess is that the loads begin increments.
    let has_writes = entries.iter().any(|(entry, _)| is_write(entry));
    let mut users = [Threads::None; LINE_SIZE as usize];
    let (mut writers, mut everyone) = (users, Threads::None);
    for (entry, _) in entries {
        everyone.add(entry.tid);
        users[usize::from(entry.offset)].add(entry.tid);
        if is_write(entry) || (!has_writes && entry.is_snooped()) {
            writers[usize::from(entry.offset)].add(entry.tid);
        }
    }
    let of_shared_data = snoops(entries, |entry| {
        let offset = usize::from(entry.offset);
        writers[offset] != Threads::None && users[offset] == Threads::Several
    });
    match everyone {
        // A lock takes only some of its line's misses, and what it guards takes the rest.
        Threads::Several if 4 * of_shared_data >= snoops(entries, |_| true) => Sharing::True,
        Threads::Several => Sharing::False,
        _ => Sharing::Unknown,
    }
}
