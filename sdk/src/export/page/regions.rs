//! What the page shows of a report. Each list of figures has one for each of its `events`.

use std::borrow::Cow;

use serde::Serialize;

use crate::counter::Column;
use crate::export::json::Lazy;
use crate::text::escape;
use crate::{Reading, Region, Report, ThreadReport, Unit, Value};

const BINS: u64 = 40;
const SLOWEST_SHOWN: usize = 10;

#[derive(Serialize)]
struct Data<'a, Regions, Nodes, Threads> {
    heading: String,
    machine: String,
    notes: Vec<String>,
    events: Vec<Event<'a>>,
    regions: Regions,
    nodes: Nodes,
    threads: Threads,
}

#[derive(Serialize)]
struct Event<'a> {
    name: Cow<'a, str>,
    unit: &'a Unit,
}

/// A count, or one with the mark of an estimate or a part.
#[derive(Serialize)]
#[serde(untagged)]
enum Cell {
    Counted(u64),
    Marked(u64, char),
}

#[derive(Serialize)]
struct RegionData<'a> {
    name: Cow<'a, str>,
    short: Cow<'a, str>,
    calls: u64,
    tail: Option<String>,
    metrics: Vec<(String, String)>,
    spreads: Vec<Option<Spread>>,
    /// The thread, the start and the counts.
    slowest: Vec<(u32, u64, Vec<Option<u64>>)>,
}

/// p50, p90, p99 and the maximum; then the edges of a histogram, and the calls in each bin.
#[derive(Serialize)]
struct Spread([Option<u64>; 4], u64, u64, Vec<u64>);

/// Its region, depth, mark and calls; then its totals and exclusive counts.
#[derive(Serialize)]
struct Row(
    usize,
    usize,
    &'static str,
    u64,
    Vec<Option<(Option<Cell>, Option<Cell>)>>,
);

#[derive(Serialize)]
struct Thread<'a> {
    id: u32,
    name: Cow<'a, str>,
    ended: bool,
    rows: Vec<Row>,
}

pub(super) fn data(report: &Report) -> impl Serialize {
    let columns = report.counted_columns();
    let events = columns.iter().map(|column| Event {
        name: escape(&column.name),
        unit: &column.unit,
    });
    let short_names = report.short_names();
    Data {
        heading: report.heading(),
        machine: report.machines(),
        notes: report
            .notes()
            .iter()
            .map(|note| escape(note).into())
            .collect(),
        events: events.collect(),
        regions: Lazy(move || {
            let (columns, names) = (report.counted_columns(), short_names.clone());
            let regions = report.all_regions().zip(names);
            regions.map(move |(own, short)| region(own, short, &columns))
        }),
        nodes: Lazy(move || {
            let columns = report.counted_columns();
            (report.nodes()).map(move |node| row(*node, node.depth(), node.mark(), &columns))
        }),
        threads: Lazy(move || {
            let columns = report.counted_columns();
            report.threads().map(move |own| thread(own, &columns))
        }),
    }
}

fn cell(reading: Reading) -> Option<Cell> {
    match reading.value {
        Value::Counted(count) => Some(Cell::Counted(count)),
        Value::Scaled { estimate, .. } => Some(Cell::Marked(estimate, '~')),
        Value::Partial { count, .. } => Some(Cell::Marked(count, '≥')),
        Value::Unavailable(_) => None,
    }
}

fn row(region: Region, depth: usize, mark: &'static str, columns: &[&Column]) -> Row {
    let cells = columns.iter().map(|column| {
        let (total, exclusive) = region.totals_of(&column.asked)?;
        Some((cell(total), cell(exclusive)))
    });
    Row(region.id, depth, mark, region.calls(), cells.collect())
}

fn thread<'a>(thread: ThreadReport<'a>, columns: &[&Column]) -> Thread<'a> {
    let mut rows = Vec::new();
    thread.for_each_region(|region| rows.push(row(region, 0, "", columns)));
    Thread {
        id: thread.id(),
        name: escape(thread.name()),
        ended: thread.has_ended(),
        rows,
    }
}

fn region<'a>(region: Region<'a>, short: &'a str, columns: &[&Column]) -> RegionData<'a> {
    let figures: Vec<_> = columns.iter().map(|c| region.figures(&c.asked)).collect();
    let spreads = figures.iter().map(|figures| {
        let spread = region.spread(figures.as_ref()?);
        let [p50, p90, p99] = spread.quantiles([0.5, 0.9, 0.99]);
        let (low, _) = spread.distribution().next()?;
        let (high, _) = spread.distribution().next_back()?;
        let bins = bins(spread.distribution(), low, high);
        Some(Spread([p50, p90, p99, spread.max], low, high, bins))
    });
    let slowest = region.slowest().take(SLOWEST_SHOWN).map(|call| {
        let counts = figures.iter().map(|figures| call.of(figures.as_ref()?));
        (
            call.thread(),
            call.start().as_nanos() as u64,
            counts.collect(),
        )
    });
    let metrics = region.metrics().into_iter();
    RegionData {
        name: escape(region.name()),
        short: escape(short),
        calls: region.calls(),
        tail: region.tail().map(|tail| tail.describe(columns)),
        metrics: metrics
            .map(|m| (escape(m.name()).into(), m.to_string()))
            .collect(),
        spreads: spreads.collect(),
        slowest: slowest.collect(),
    }
}

/// A bin for each value from `low` to `high` if those are few; else bins that are equally wide in
/// the logarithm of one more than the value.
fn bins(distribution: impl Iterator<Item = (u64, u64)>, low: u64, high: u64) -> Vec<u64> {
    let mut bins = vec![0; (high - low).min(BINS - 1) as usize + 1];
    if high - low < BINS {
        distribution.for_each(|(value, calls)| bins[(value - low) as usize] += calls);
        return bins;
    }
    let step = ((high as f64 + 1.0) / (low as f64 + 1.0)).powf(1.0 / BINS as f64);
    let (mut at, mut edge) = (0, (low as f64 + 1.0) * step);
    for (value, calls) in distribution {
        while value as f64 + 1.0 >= edge && at + 1 < bins.len() {
            (at, edge) = (at + 1, edge * step);
        }
        bins[at] += calls;
    }
    bins
}
