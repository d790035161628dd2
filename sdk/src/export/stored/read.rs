//! From the stored format to a report. Nothing in a file is trusted until it is checked here.

use std::cmp::Reverse;
use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::format::*;
use crate::counter::{Column, WALL};
use crate::region::{self, PathKind, RegionSnapshot, Snapshot, ThreadSnapshot, bucket_of};
use crate::report::{Bounds, Runs, compact};
use crate::{Error, Report, Result};

pub type Loaded = Document<Vec<Region>, Vec<Thread<Vec<Tally>>>>;

pub fn report(document: Loaded) -> Result<Report> {
    check(!document.machines.is_empty(), "it names no machine")?;
    let columns: Vec<Column> = document.events.into_iter().map(column).collect();
    let regions = convert(document.regions, "regions", |_, r| region(r, &columns))?;
    let mut names = FxHashSet::default();
    let is_unique = regions.iter().all(|region| names.insert(&region.name));
    check(is_unique, "two regions have the same name")?;
    let paths = convert(document.tree, "tree", |at, n| path(n, at, regions.len()))?;
    let threads = convert(document.threads, "threads", |_, stored| {
        thread(stored, paths.len(), columns.len()).map(Arc::new)
    })?;

    let epoch = |run: &Run| u64::from_str_radix(&run.epoch, 16).ok();
    let run = (document.run).and_then(|run| Some((run.process, epoch(&run)?)));
    let snapshot = Snapshot {
        began: run.map_or(0, |(_, began)| began),
        elapsed: document.elapsed_ns,
        columns,
        event_lists: document.event_lists,
        regions,
        paths,
        threads,
    };
    Bounds::default().admit(&snapshot, |region| region)?;
    let runs = Runs {
        hosts: document.machines,
        processes: document.reports,
        whole_of: run.map(|(process, _)| process),
        is_interval: document.interval,
    };
    Ok(Report::new(Arc::new(snapshot), Arc::new(runs), None))
}

/// Converts each item of the list called `name`, and says which one was wrong.
fn convert<T, U>(items: Vec<T>, name: &str, to: impl Fn(usize, T) -> Result<U>) -> Result<Vec<U>> {
    let one = |(at, item)| to(at, item).map_err(|error| error.about(format_args!("{name}[{at}]")));
    items.into_iter().enumerate().map(one).collect()
}

fn check(holds: bool, otherwise: &str) -> Result<()> {
    holds.then_some(()).ok_or_else(|| Error::invalid(otherwise))
}

/// `id`, if it is the index of one of `count` things.
fn index(id: u32, count: usize, thing: &str) -> Result<u32> {
    let missing = || Error::invalid(format!("there is no {thing} {id}"));
    ((id as usize) < count).then_some(id).ok_or_else(missing)
}

fn column(event: Event) -> Column {
    let (source, fallback) = match event.state {
        State::Counted { source } => (Ok(source), None),
        State::Fallback { source, why } => (Ok(source), Some(why)),
        State::Unavailable { why } => (Err(why), None),
    };
    Column {
        asked: event.asked,
        name: event.name,
        unit: event.unit,
        source,
        fallback,
        is_scalable: event.scalable,
    }
}

fn region(region: Region, columns: &[Column]) -> Result<RegionSnapshot> {
    let distributions = convert(region.histograms, "histograms", |_, histogram| {
        let Histogram {
            event,
            values,
            calls,
        } = histogram;
        check(values.len() == calls.len(), "its lists differ in length")?;
        let sum = calls.iter().try_fold(0, |sum: u64, &n| sum.checked_add(n));
        check(sum.is_some(), "it has too many calls")?;
        let buckets = values.into_iter().map(|value| bucket_of(value) as u16);
        let mut buckets = buckets.zip(calls).collect();
        compact(&mut buckets);
        Ok((index(event, columns.len(), "event")?, buckets))
    })?;
    Ok(RegionSnapshot {
        name: region.name,
        is_cut: region.cut,
        distributions,
        slowest: slowest(region.slowest, columns).map_err(|error| error.about("slowest"))?,
    })
}

fn slowest(table: Slowest, columns: &[Column]) -> Result<Vec<region::SlowCall>> {
    let mut lengths = table.counts.iter().map(|counts| counts.values.len());
    let calls = table.thread.len();
    let is_even = table.start_ns.len() == calls && lengths.all(|length| length == calls);
    check(is_even, "its lists differ in length")?;
    check(calls <= region::SLOWEST_KEPT, "it has too many calls")?;
    let blank = |(thread, start)| region::SlowCall {
        wall: 0,
        thread,
        start,
        counts: Default::default(),
    };
    let mut calls: Vec<_> = table
        .thread
        .into_iter()
        .zip(table.start_ns)
        .map(blank)
        .collect();
    for SlowCounts { event, values } in table.counts {
        let is_wall = columns[index(event, columns.len(), "event")? as usize].asked == WALL;
        for (call, value) in calls.iter_mut().zip(values) {
            call.counts.extend(value.map(|value| (event, value)));
            call.wall = value.filter(|_| is_wall).unwrap_or(call.wall);
        }
    }
    calls.sort_by_key(|call| Reverse(call.wall));
    Ok(calls)
}

fn path(node: Node, at: usize, regions: usize) -> Result<region::Path> {
    let parent = node.parent.map(|parent| index(parent, at, "earlier node"));
    Ok(region::Path {
        parent: parent.transpose()?,
        region: index(node.region, regions, "region")?,
        kind: match node.kind {
            NodeKind::Plain => PathKind::Plain,
            NodeKind::Recursive => PathKind::Recursive,
            NodeKind::Outlived => PathKind::Outlived,
        },
    })
}

fn thread(thread: Thread<Vec<Tally>>, nodes: usize, events: usize) -> Result<ThreadSnapshot> {
    Ok(ThreadSnapshot {
        id: thread.id,
        name: thread.name,
        has_ended: thread.ended,
        tallies: convert(thread.tallies, "tallies", |_, stored| {
            Ok((index(stored.node, nodes, "node")?, tally(stored, events)?))
        })?,
        overheads: convert(thread.overheads, "overheads", |_, overhead| {
            Ok(region::Overhead {
                column: index(overhead.event, events, "event")?,
                own: overhead.own,
                caller: overhead.caller,
                is_subtracted: overhead.subtracted,
            })
        })?,
    })
}

fn tally(tally: Tally, events: usize) -> Result<region::Tally> {
    check(tally.calls > 0, "it has no calls")?;
    let gaps = |gaps: Box<Gaps>| region::Gaps {
        scaled: gaps.scaled_calls,
        scaled_total: gaps.scaled_total,
        unscheduled: gaps.unscheduled_calls,
        partial: gaps.partial_calls,
        covered: gaps.coverage_millionths,
        mixed: gaps.mixed_calls,
        guessed_exclusive: gaps.guessed_exclusive_calls,
    };
    let counts = convert(tally.counts, "counts", |_, count| {
        Ok(region::Count {
            column: index(count.event, events, "event")?,
            calls: count.calls.unwrap_or(tally.calls),
            total: count.total,
            exclusive: count.exclusive,
            max: count.max,
            gaps: count.gaps.map(gaps).map(Box::new),
        })
    })?;
    Ok(region::Tally {
        calls: tally.calls,
        polls: tally.polls,
        suspended: tally.suspended_ns,
        counts,
    })
}
