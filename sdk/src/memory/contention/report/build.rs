//! From sorted entries to ranked lines with names.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::time::Duration;

use rustc_hash::FxHashMap;

use super::{
    AccessCounts, CacheLine, ContentionReport, Evidence, Findings, Label, LineAccess, Snoops,
};
use crate::StackFrame;
use crate::memory::contention::accesses::{Entry, Kind, Tally, Witness, line_start};
use crate::memory::location;
use crate::sample::data_name::static_name;
use crate::sample::profile::{Frame, resolve};

pub(super) fn report(evidence: Evidence, findings: Findings, labels: &[Label]) -> ContentionReport {
    let Findings {
        accesses,
        unplaced,
        verdicts,
        summary,
        obstacle,
    } = findings;
    let contended: Vec<_> = (accesses.entries)
        .chunk_by(|(a, _), (b, _)| a.line == b.line)
        .filter_map(|entries| Some((entries, *verdicts.get(&entries[0].0.line)?)))
        .collect();
    let entries = contended.iter().flat_map(|&(entries, _)| entries);
    let locations = locations(&accesses.sites, entries.map(|(entry, _)| entry.site));

    let mut totals = count(evidence, &accesses.entries);
    // Only a load can show a snoop.
    totals.snoops = totals.snoops.filter(|_| totals.loads > 0);
    totals.loads += unplaced.loads;
    totals.stores += unplaced.stores;
    let sampled_nanos: f64 = summary.events.iter().map(|event| event.period as f64).sum();
    let share = |counts: &AccessCounts| match counts.snoops.zip(totals.snoops) {
        Some((own, all)) => own.total() as f64 / all.total() as f64,
        None => counts.cpu_time.unwrap_or_default().as_nanos() as f64 / sampled_nanos,
    };
    let line = |(entries, sharing): (&[(Entry, Tally)], _)| {
        let counts = count(evidence, entries);
        let addresses = entries.iter().map(|(entry, _)| entry.access.address);
        CacheLine {
            address: line_start(addresses.min().unwrap_or(0)),
            sharing,
            share: share(&counts),
            counts,
            accesses: rows(evidence, entries, &locations, labels),
        }
    };
    let mut lines: Vec<_> = contended.into_iter().map(line).collect();
    // Of two lines with as many snoops, that with more from other nodes costs more.
    lines.sort_by_key(|CacheLine { counts, .. }| {
        let snoops = counts.snoops.unwrap_or_default();
        let remote = snoops.remote_hitm + snoops.remote_peer;
        Reverse((snoops.total(), remote, counts.cpu_time))
    });

    let lost = (summary.events.iter()).fold(0_u64, |lost, event| lost.saturating_add(event.lost()));
    let gaps = [
        (lost, "samples were lost"),
        (
            unplaced.loads + unplaced.stores,
            "loads and stores had no address",
        ),
        (
            summary.coverage.threads_left_out.unwrap_or(0),
            "threads were left out",
        ),
        (
            accesses.forgotten,
            "accesses to cold addresses were dropped to bound memory",
        ),
    ];
    let gaps = gaps.iter().filter(|(count, _)| *count > 0);
    let notes = gaps.map(|(count, what)| format!("{count} {what}"));
    ContentionReport {
        evidence,
        found: lines.len(),
        lines,
        totals,
        samples: summary.events.iter().map(|event| event.samples).sum(),
        obstacle,
        notes: notes.chain(summary.coverage.notes).collect(),
        entries: (accesses
            .entries
            .iter()
            .map(|(entry, tally)| (*entry, tally.count)))
        .collect(),
    }
}

/// The location of each of the `wanted` sites.
fn locations(
    sites: &[Vec<Frame>],
    wanted: impl Iterator<Item = usize>,
) -> FxHashMap<usize, StackFrame> {
    let mut wanted = Vec::from_iter(wanted);
    wanted.sort_unstable();
    wanted.dedup();
    let frames = wanted.iter().flat_map(|&site| &sites[site]);
    let resolved = resolve(&Vec::from_iter(frames.cloned()));
    let mut rest = resolved.as_slice();
    let locate = |site: usize| {
        let own = rest.split_off(..sites[site].len())?;
        Some((site, location::responsible(own.iter().flatten())?.clone()))
    };
    wanted.into_iter().filter_map(locate).collect()
}

fn rows(
    evidence: Evidence,
    entries: &[(Entry, Tally)],
    locations: &FxHashMap<usize, StackFrame>,
    labels: &[Label],
) -> Vec<LineAccess> {
    let mut groups = BTreeMap::<_, (_, Vec<_>)>::new();
    for pair @ (entry, _) in entries {
        let Some(frame) = locations.get(&entry.site) else {
            continue;
        };
        let place = (location::describe(frame), &frame.file);
        let key = (entry.offset, entry.pid, entry.tid, entry.access.size, place);
        groups
            .entry(key)
            .or_insert((frame, Vec::new()))
            .1
            .push(pair);
    }
    let row = |(frame, group): (&StackFrame, Vec<&(Entry, Tally)>)| {
        let (entry, tally) = group[0];
        LineAccess {
            offset: entry.offset,
            size: entry.access.size,
            data: name(entry.access.address, tally, labels),
            pid: entry.pid,
            tid: entry.tid,
            comm: tally.thread.comm().into_owned(),
            location: frame.clone(),
            counts: count(evidence, group),
        }
    };
    groups.into_values().map(row).collect()
}

fn name(address: u64, tally: &Tally, labels: &[Label]) -> Option<String> {
    match (labels.iter()).rfind(|label| label.addresses.contains(&address)) {
        Some(label) => Some(format!(
            "{}+{}",
            label.name,
            address - label.addresses.start
        )),
        None => static_name(tally.owner.as_ref()?, address),
    }
}

fn count<'a>(
    evidence: Evidence,
    entries: impl IntoIterator<Item = &'a (Entry, Tally)>,
) -> AccessCounts {
    let (mut loads, mut stores, mut snoops) = (0, 0, Snoops::default());
    let (mut nanos, mut cycles, mut timed) = (0, 0.0, 0);
    for (entry, tally) in entries {
        loads += tally.count * u64::from(entry.access.kind != Kind::Store);
        stores += tally.count * u64::from(entry.access.kind != Kind::Load);
        cycles += tally.latency.0 as f64;
        timed += tally.latency.1;
        match entry.witness {
            Witness::Hardware(source) if entry.is_snooped() => {
                *match (source.is_hitm(), source.is_remote()) {
                    (true, false) => &mut snoops.local_hitm,
                    (true, true) => &mut snoops.remote_hitm,
                    (false, false) => &mut snoops.local_peer,
                    (false, true) => &mut snoops.remote_peer,
                } += tally.count;
            }
            Witness::Clock => nanos += tally.period,
            Witness::Hardware(_) | Witness::Watchpoint => {}
        }
    }
    AccessCounts {
        loads,
        stores,
        snoops: (evidence == Evidence::Hitm).then_some(snoops),
        mean_latency: (timed > 0).then(|| cycles / timed as f64),
        cpu_time: (evidence == Evidence::SampledAddresses).then(|| Duration::from_nanos(nanos)),
    }
}
