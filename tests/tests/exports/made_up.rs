//! Reports of calls that the test dictates, made through the stored format.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use perfscope::Report;
use serde_json::{Value, json};

/// A region's name, with the wall time and page faults of each call.
pub type Calls<'a> = (&'a str, &'a [(u64, u64)]);

/// A call is on the CPU for at most this long.
pub const ON_CPU: u64 = 100;

pub fn report(regions: &[Calls]) -> Report {
    load(&json(regions))
}

pub fn load(json: &Value) -> Report {
    Report::from_json(json.to_string()).unwrap()
}

pub fn json(regions: &[Calls]) -> Value {
    let event = |name, unit, source| json!({"asked": name, "name": name, "unit": unit, "scalable": false, "state": "counted", "source": source});
    let all = || regions.iter().enumerate();
    json!({
        "format": "perfscope-report", "version": 1,
        "machines": [{"cpu": "Example", "cpus": 4, "architecture": "x86_64", "system": "linux", "kernel": "6.1"}],
        "reports": 1, "interval": false, "run": null, "elapsed_ns": 1_000_000,
        "events": [
            event("wall", "nanoseconds", "wall-clock"),
            event("task-clock", "nanoseconds", "perf"),
            event("page-faults", "count", "perf"),
        ],
        "event_lists": [],
        "regions": Value::from_iter(regions.iter().map(region)),
        "tree": Value::from_iter(all().map(|(at, _)| json!({"parent": null, "region": at}))),
        "threads": [{
            "id": 7, "name": "main", "ended": false, "overheads": [],
            "tallies": Value::from_iter(all().map(|(at, (_, calls))| tally(at, calls))),
        }],
    })
}

/// For each event, its count in each call.
fn by_event(calls: &[(u64, u64)]) -> impl Iterator<Item = (usize, Vec<u64>)> {
    (0..3).map(|event| {
        let count = |&(wall, faults): &(u64, u64)| [wall, wall.min(ON_CPU), faults][event];
        (event, calls.iter().map(count).collect())
    })
}

fn region((name, calls): &Calls) -> Value {
    let histograms = by_event(calls).map(|(event, counts)| {
        let mut tally = BTreeMap::<u64, u64>::new();
        counts.into_iter().for_each(|count| *tally.entry(count).or_default() += 1);
        json!({"event": event, "values": Vec::from_iter(tally.keys()), "calls": Vec::from_iter(tally.values())})
    });
    let mut slowest = calls.to_vec();
    slowest.sort_by_key(|&(wall, _)| Reverse(wall));
    slowest.truncate(32);
    let counts =
        by_event(&slowest).map(|(event, values)| json!({"event": event, "values": values}));
    json!({
        "name": name,
        "histograms": Value::from_iter(histograms),
        "slowest": {"thread": vec![7; slowest.len()], "start_ns": vec![0; slowest.len()], "counts": Value::from_iter(counts)},
    })
}

fn tally(node: usize, calls: &[(u64, u64)]) -> Value {
    let counts = by_event(calls).map(|(event, counts)| {
        let total: u64 = counts.iter().sum();
        json!({"event": event, "total": total, "exclusive": total, "max": counts.iter().max()})
    });
    json!({"node": node, "calls": calls.len(), "counts": Value::from_iter(counts)})
}
