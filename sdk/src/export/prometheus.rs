//! Regions as Prometheus metrics.

use std::cmp::Reverse;
use std::fmt;

use parking_lot::Mutex;
use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, NoLabelSet};
use prometheus_client::metrics::MetricType;
use rustc_hash::FxHashMap;

use super::csv::{amount, state};
use crate::counter::{Column, WALL, look_up};
use crate::region::{bucket_of, highest_in};
use crate::{Reading, Region, Unit};

const DEFAULT_SERIES: usize = 10_000;
/// The upper bounds of a histogram's buckets are 1 and 3 times the powers of ten: from 100 ns to
/// 30 s, or from 0 to 10⁹ events.
const TIME_BOUNDS: [u64; 18] = bounds(100);
const COUNT_BOUNDS: [u64; 20] = {
    let mut counts = [0; 20];
    counts.split_at_mut(1).1.copy_from_slice(&bounds::<19>(1));
    counts
};

const fn bounds<const N: usize>(first: u64) -> [u64; N] {
    let (mut bounds, mut at) = ([0; N], 0);
    while at < N {
        bounds[at] = first * 10_u64.pow(at as u32 / 2) * [1, 3][at % 2];
        at += 1;
    }
    bounds
}

/// Adds every region to a [`prometheus_client`] registry, which the program serves as it does its
/// own metrics. A scrape reads a [`report`](crate::report()), and resets nothing.
///
/// | Metric | Labels | |
/// |---|---|---|
/// | `perfscope_calls_total` | `region` | |
/// | `perfscope_seconds_total`, `perfscope_events_total` | `region`, `event` | times, and other events |
/// | `perfscope_exclusive_seconds_total`, `perfscope_exclusive_events_total` | `region`, `event` | less the regions inside |
/// | `perfscope_call_seconds`, `perfscope_call_events` | `region`, `event` | histograms of single calls |
/// | `perfscope_inexact_events` | `region`, `event`, `state` | totals that are `scaled` or `partial` |
/// | `perfscope_regions_left_out` | | regions that lack a series, for want of room |
///
/// ```
/// use prometheus_client::{encoding::text::encode, registry::Registry};
///
/// let mut registry = Registry::default();
/// registry.register_collector(Box::new(perfscope::PrometheusCollector::new()));
///
/// { perfscope::scope!("parse"); }
/// let mut body = String::new();
/// encode(&mut body, &registry)?;
/// # #[cfg(not(perfscope_off))]
/// assert!(body.contains(r#"perfscope_calls_total{region="parse"} 1"#));
/// # Ok::<(), std::fmt::Error>(())
/// ```
#[derive(Debug)]
pub struct PrometheusCollector {
    max_series: usize,
    histograms: Vec<String>,
    admitted: Mutex<Admitted>,
}

/// The series that have been served. They keep their room, so that none comes and goes.
#[derive(Debug, Default)]
struct Admitted {
    by_region: FxHashMap<String, Vec<(Family, String)>>,
    series: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Family {
    Calls,
    Total { is_time: bool },
    Exclusive { is_time: bool },
    Histogram { is_time: bool },
    Inexact,
}

/// One series, or the several of one histogram.
struct Point<'a> {
    family: Family,
    region: &'a str,
    event: String,
    state: &'static str,
    value: f64,
    /// Each upper bound, with the calls between it and the last.
    buckets: Vec<(f64, u64)>,
}

impl PrometheusCollector {
    /// Serves at most 10,000 series, with a histogram of each region's wall time.
    pub fn new() -> Self {
        Self {
            max_series: DEFAULT_SERIES,
            histograms: vec![WALL.to_owned()],
            admitted: Mutex::default(),
        }
    }

    /// Serves at most this many series of regions, of which one with the default events takes 30
    /// to 38. Once served, a series stays. Of new regions, those with most wall time come first.
    #[must_use]
    pub fn max_series(mut self, series: usize) -> Self {
        self.max_series = series;
        self
    }

    /// Also serves a histogram of `event`, for each region that counts it.
    #[must_use]
    pub fn histogram(mut self, event: &str) -> Self {
        // The name as it was typed may be a label, and its canonical form finds an alias.
        let canonical = look_up(event, |_| None::<()>)
            .err()
            .map(|missing| missing.name);
        self.histograms
            .extend(canonical.into_iter().chain([event.trim().to_owned()]));
        self
    }

    fn points<'a>(&self, region: Region<'a>, columns: &[&Column]) -> Vec<Point<'a>> {
        let calls = Point::new(Family::Calls, region, "", region.calls() as f64);
        let mut points = vec![calls];
        for column in columns {
            let Some((total, exclusive)) = region.totals_of(&column.asked) else {
                continue;
            };
            let is_time = total.unit == Unit::Nanoseconds;
            let point = |family, reading: &Reading| {
                let value = in_base_unit(amount(reading)?, &reading.unit);
                Some(Point::new(family, region, &reading.name, value))
            };
            if total.counted().is_none() {
                // An estimate may fall, which a counter must not.
                let state = state(&total);
                points.extend(point(Family::Inexact, &total).map(|p| Point { state, ..p }));
                continue;
            }
            points.extend(point(Family::Total { is_time }, &total));
            if exclusive.counted().is_some() {
                points.extend(point(Family::Exclusive { is_time }, &exclusive));
            }
            if [&column.asked, &column.name]
                .iter()
                .any(|name| self.histograms.contains(name))
            {
                let buckets = buckets(region.spread_of(&column.asked).distribution(), &total.unit);
                let histogram = point(Family::Histogram { is_time }, &total);
                points.extend(histogram.map(|point| Point { buckets, ..point }));
            }
        }
        points
    }

    /// What there is room for, and how many regions there was not room for in full.
    fn admit<'a>(&self, regions: &[Region<'a>], columns: &[&Column]) -> (Vec<Point<'a>>, usize) {
        let Admitted { by_region, series } = &mut *self.admitted.lock();
        let (mut served, mut left_out) = (Vec::new(), 0);
        for &region in regions {
            let room = self.max_series.saturating_sub(*series);
            if room == 0 && !by_region.contains_key(region.name()) {
                left_out += 1;
                continue;
            }
            let known = by_region.entry(region.name().to_owned()).or_default();
            let mut is_whole = true;
            for point in self.points(region, columns) {
                let is_same =
                    |key: &(Family, String)| (key.0, &key.1) == (point.family, &point.event);
                if known.iter().any(is_same) {
                    served.push(point);
                } else if *series + point.series() <= self.max_series {
                    *series += point.series();
                    known.push((point.family, point.event.clone()));
                    served.push(point);
                } else {
                    is_whole = false;
                }
            }
            left_out += usize::from(!is_whole);
        }
        (served, left_out)
    }
}

impl Default for PrometheusCollector {
    fn default() -> Self {
        Self::new()
    }
}

impl Collector for PrometheusCollector {
    fn encode(&self, mut encoder: DescriptorEncoder) -> fmt::Result {
        let report = crate::report();
        let mut regions: Vec<_> = report.regions().collect();
        regions.sort_by_cached_key(|region| Reverse(region.wall()));
        let (mut points, left_out) = self.admit(&regions, &report.counted_columns());
        points.sort_by_key(|point| point.family);

        for points in points.chunk_by(|a, b| a.family == b.family) {
            let (name, help, kind) = points[0].family.describe();
            let mut family = encoder.encode_descriptor(name, help, None, kind)?;
            for point in points {
                let labels = [
                    ("region", point.region),
                    ("event", &point.event),
                    ("state", point.state),
                ];
                let labels = &labels[..point.family.labels()];
                let mut series = family.encode_family(&labels)?;
                match kind {
                    MetricType::Histogram => {
                        let calls = point.buckets.iter().map(|&(_, calls)| calls).sum();
                        series.encode_histogram::<NoLabelSet>(
                            point.value,
                            calls,
                            &point.buckets,
                            None,
                        )
                    }
                    MetricType::Gauge => series.encode_gauge(&point.value),
                    _ => series.encode_counter::<NoLabelSet, _, f64>(&point.value, None),
                }?;
            }
        }
        let (name, help) = (
            "perfscope_regions_left_out",
            "Regions that lack a series, for want of room.",
        );
        let mut gauge = encoder.encode_descriptor(name, help, None, MetricType::Gauge)?;
        gauge.encode_gauge(&left_out)
    }
}

impl<'a> Point<'a> {
    fn new(family: Family, region: Region<'a>, event: &str, value: f64) -> Self {
        Self {
            family,
            region: region.name(),
            event: event.to_owned(),
            state: "",
            value,
            buckets: Vec::new(),
        }
    }

    fn series(&self) -> usize {
        match self.family {
            // Each bucket, the sum and the count.
            Family::Histogram { .. } => self.buckets.len() + 2,
            _ => 1,
        }
    }
}

impl Family {
    fn labels(self) -> usize {
        match self {
            Self::Calls => 1,
            Self::Inexact => 3,
            _ => 2,
        }
    }

    #[rustfmt::skip]
    fn describe(self) -> (&'static str, &'static str, MetricType) {
        use MetricType::{Counter, Gauge, Histogram};
        match self {
            Self::Calls => ("perfscope_calls", "Finished calls.", Counter),
            Self::Total { is_time: true } => ("perfscope_seconds", "Time in finished calls.", Counter),
            Self::Total { .. } => ("perfscope_events", "Events in finished calls.", Counter),
            Self::Exclusive { is_time: true } => ("perfscope_exclusive_seconds", "Time, less that of the regions inside.", Counter),
            Self::Exclusive { .. } => ("perfscope_exclusive_events", "Events, less those of the regions inside.", Counter),
            Self::Histogram { is_time: true } => ("perfscope_call_seconds", "Time per call.", Histogram),
            Self::Histogram { .. } => ("perfscope_call_events", "Events per call.", Histogram),
            Self::Inexact => ("perfscope_inexact_events", "Totals that are scaled up, or only a part.", Gauge),
        }
    }
}

fn in_base_unit(count: u64, unit: &Unit) -> f64 {
    match unit {
        Unit::Count => count as f64,
        Unit::Nanoseconds => count as f64 / 1e9,
        Unit::Other { scale, .. } => count as f64 * scale,
    }
}

fn buckets(distribution: impl Iterator<Item = (u64, u64)>, unit: &Unit) -> Vec<(f64, u64)> {
    let bounds = match unit {
        Unit::Nanoseconds => &TIME_BOUNDS[..],
        _ => &COUNT_BOUNDS,
    };
    let finite = bounds.iter().map(|&bound| in_base_unit(bound, unit));
    let mut buckets: Vec<_> = finite
        .chain([f64::INFINITY])
        .map(|bound| (bound, 0))
        .collect();
    for (value, calls) in distribution {
        // The top value is capped at the maximum so far. A call must not move when that rises.
        let highest = highest_in(bucket_of(value) as u16);
        buckets[bounds.partition_point(|&bound| bound < highest)].1 += calls;
    }
    buckets
}
