//! From a report to the stored format.

use std::io::{self, Write};

use super::format::{self, *};
use crate::Report;
use crate::counter::Column;
use crate::export::json::Lazy;
use crate::region::{self, PathKind, RegionSnapshot, ThreadSnapshot, highest_in};

pub fn write(report: &Report, mut out: impl Write) -> io::Result<()> {
    let report = report.detached();
    let snapshot = &report.snapshot;
    let columns = report.counted_columns();
    let regions = Lazy(|| {
        let regions = report.all_regions().zip(&snapshot.regions);
        regions.map(|(region, shared)| stored_region(region, shared, &columns))
    });
    let document = Document {
        format: format::NAME.to_owned(),
        version: VERSION,
        machines: report.hosts().to_vec(),
        reports: report.runs.processes,
        interval: report.runs.is_interval,
        run: report.runs.whole_of.map(|process| Run {
            process,
            epoch: format!("{:x}", snapshot.began),
        }),
        elapsed_ns: snapshot.elapsed,
        events: snapshot.columns.iter().map(event).collect(),
        event_lists: snapshot.event_lists.clone(),
        regions,
        tree: snapshot.paths.iter().map(node).collect(),
        threads: Lazy(|| {
            let called = snapshot.threads.iter().filter(|t| !t.tallies.is_empty());
            called.map(|called| thread(called))
        }),
    };
    serde_json::to_writer(&mut out, &document)?;
    writeln!(out)
}

fn event(column: &Column) -> Event {
    Event {
        asked: column.asked.clone(),
        name: column.name.clone(),
        unit: column.unit.clone(),
        scalable: column.is_scalable,
        state: match (column.source.clone(), column.fallback.clone()) {
            (Ok(source), None) => State::Counted { source },
            (Ok(source), Some(why)) => State::Fallback { source, why },
            (Err(why), _) => State::Unavailable { why },
        },
    }
}

fn stored_region(region: crate::Region, shared: &RegionSnapshot, columns: &[&Column]) -> Region {
    let totals = columns.iter().filter_map(|column| {
        let total = region.total_of(&column.asked)?;
        let count = total.counted().into();
        Some((total.name, count))
    });
    let histograms = shared.histograms().map(|(event, buckets)| Histogram {
        event,
        values: buckets
            .iter()
            .map(|&(bucket, _)| highest_in(bucket))
            .collect(),
        calls: buckets.iter().map(|&(_, calls)| calls).collect(),
    });
    Region {
        name: shared.name.clone(),
        calls: region.calls(),
        totals: totals.collect(),
        cut: shared.is_cut,
        histograms: histograms.collect(),
        slowest: slowest(&shared.slowest),
    }
}

fn slowest(calls: &[region::SlowCall]) -> Slowest {
    let mut counts: Vec<SlowCounts> = Vec::new();
    for (place, call) in calls.iter().enumerate() {
        for &(event, value) in &call.counts {
            let known = counts.iter().position(|counts| counts.event == event);
            let at = known.unwrap_or_else(|| {
                let values = vec![None; calls.len()];
                counts.push(SlowCounts { event, values });
                counts.len() - 1
            });
            counts[at].values[place] = Some(value);
        }
    }
    Slowest {
        thread: calls.iter().map(|call| call.thread).collect(),
        start_ns: calls.iter().map(|call| call.start).collect(),
        counts,
    }
}

fn node(path: &region::Path) -> Node {
    Node {
        parent: path.parent,
        region: path.region,
        kind: match path.kind {
            PathKind::Plain => NodeKind::Plain,
            PathKind::Recursive => NodeKind::Recursive,
            PathKind::Outlived => NodeKind::Outlived,
        },
    }
}

fn thread(thread: &ThreadSnapshot) -> Thread<impl serde::Serialize> {
    let overheads = thread.overheads.iter().map(|overhead| Overhead {
        event: overhead.column,
        own: overhead.own,
        caller: overhead.caller,
        subtracted: overhead.is_subtracted,
    });
    Thread {
        id: thread.id,
        name: thread.name.clone(),
        ended: thread.has_ended,
        overheads: overheads.collect(),
        tallies: Lazy(|| thread.tallies.iter().map(|(node, own)| tally(*node, own))),
    }
}

fn tally(node: u32, tally: &region::Tally) -> Tally {
    let gaps = |gaps: &region::Gaps| Gaps {
        scaled_calls: gaps.scaled,
        scaled_total: gaps.scaled_total,
        unscheduled_calls: gaps.unscheduled,
        partial_calls: gaps.partial,
        mixed_calls: gaps.mixed,
        guessed_exclusive_calls: gaps.guessed_exclusive,
        coverage_millionths: gaps.covered,
    };
    let counts = tally.counts.iter().map(|count| Count {
        event: count.column,
        calls: Some(count.calls).filter(|&calls| calls != tally.calls),
        total: count.total,
        exclusive: count.exclusive,
        max: count.max,
        gaps: count.gaps.as_deref().map(gaps).map(Box::new),
    });
    Tally {
        node,
        calls: tally.calls,
        polls: tally.polls,
        suspended_ns: tally.suspended,
        counts: counts.collect(),
    }
}
