//! A region's slowest calls, beside its typical one.

use std::fmt;
use std::time::Duration;

use super::Region;
use super::figures::Figures;
use crate::counter::{Column, WALL};
use crate::{region, text};

/// With fewer calls, none can be called typical.
const FEWEST_CALLS: u64 = 10;
/// How many times the median a count must be to explain anything.
const NOTABLE: f64 = 2.0;
const CPU_TIME: &str = "task-clock";

/// One of the slowest calls of a [`Region`], with all its counters.
///
/// ```
/// { perfscope::scope!("request"); }
/// let report = perfscope::report();
/// for call in report.regions().flat_map(|region| region.slowest()) {
///     println!("{:?} with {:?} faults", call.wall(), call.get("page-faults"));
/// }
/// ```
#[derive(Clone, Copy, Debug)]
pub struct SlowCall<'a> {
    region: Region<'a>,
    call: &'a region::SlowCall,
}

/// The slowest 1% of a [`Region`]'s calls, or the slowest 32 if those are fewer. It displays as a
/// sentence on how they differ from the median call.
///
/// ```
/// for size in 0..200 {
///     perfscope::scope!("fill");
///     std::hint::black_box(vec![1_u8; if size == 7 { 1 << 24 } else { 64 }]);
/// }
/// let report = perfscope::report();
/// if let Some(tail) = report.region("fill").and_then(|fill| fill.tail()) {
///     println!("{tail}");
/// }
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Tail<'a> {
    region: Region<'a>,
    calls: &'a [region::SlowCall],
}

impl<'a> Region<'a> {
    /// Up to 32 calls, slowest first, over all callers and threads.
    pub fn slowest(&self) -> impl Iterator<Item = SlowCall<'a>> + use<'a> {
        let region = self.everywhere();
        self.kept()
            .iter()
            .map(move |call| SlowCall { region, call })
    }

    /// Why its slowest calls were slow. None with fewer than 10 calls.
    pub fn tail(&self) -> Option<Tail<'a>> {
        let (region, kept) = (self.everywhere(), self.kept());
        let calls = &kept[..(region.calls() / 100).max(1).min(kept.len() as u64) as usize];
        (region.calls() >= FEWEST_CALLS && !calls.is_empty()).then_some(Tail { region, calls })
    }

    fn kept(&self) -> &'a [region::SlowCall] {
        match self.report.thread {
            None => &self.report.snapshot.regions[self.id].slowest,
            Some(_) => &[],
        }
    }
}

impl SlowCall<'_> {
    /// Its wall time. For a future, that of its polls.
    pub fn wall(&self) -> Duration {
        Duration::from_nanos(self.call.wall)
    }

    /// When it began, after its process began to measure or its interval began.
    pub fn start(&self) -> Duration {
        Duration::from_nanos(self.call.start)
    }

    /// The kernel's id of the thread that it ended on.
    pub fn thread(&self) -> u32 {
        self.call.thread
    }

    /// Its count of `event`, if that was counted throughout.
    pub fn get(&self, event: &str) -> Option<u64> {
        self.of(&self.region.over_all_callers(event)?)
    }

    pub(crate) fn of(&self, figures: &Figures) -> Option<u64> {
        figures.in_call(self.call)
    }
}

impl Tail<'_> {
    /// How many calls it has.
    pub fn calls(&self) -> usize {
        self.calls.len()
    }

    /// Their mean count of `event`, over those that counted it throughout. The typical call's is the region's quantile 0.5.
    pub fn mean(&self, event: &str) -> Option<f64> {
        self.mean_of(&self.region.over_all_callers(event)?)
    }

    /// The share of their wall time, from 0 to 1, that they were asleep, blocked or waiting for a CPU.
    pub fn off_cpu(&self) -> Option<f64> {
        let figures = self.region.figures(CPU_TIME)?;
        let times = self
            .calls
            .iter()
            .filter_map(|call| Some((figures.in_call(call)?, call.wall)));
        let (cpu, wall) = times.fold((0.0, 0.0), |sum, (cpu, wall)| {
            (sum.0 + cpu as f64, sum.1 + wall as f64)
        });
        (wall > 0.0).then(|| (1.0 - cpu / wall).max(0.0))
    }

    /// The nanoseconds that they lost against the `median` wall time, if they stand out from it.
    pub(super) fn excess(&self, median: u64) -> Option<f64> {
        let slow: f64 = self.calls.iter().map(|call| call.wall as f64).sum();
        let typical = median as f64 * self.calls.len() as f64;
        (slow >= NOTABLE * typical).then_some(slow - typical)
    }

    fn mean_of(&self, figures: &Figures) -> Option<f64> {
        let counts = self.calls.iter().filter_map(|call| figures.in_call(call));
        let (sum, calls) = counts.fold((0.0, 0.0), |(sum, calls), count| {
            (sum + count as f64, calls + 1.0)
        });
        (calls > 0.0).then(|| sum / calls)
    }

    fn beside_median(&self, name: &str) -> Option<(f64, f64)> {
        let figures = self.region.figures(name)?;
        let median = self.region.spread(&figures).quantiles([0.5])[0]?;
        Some((self.mean_of(&figures)?, median as f64))
    }

    /// "40x the page-faults", if that stands out.
    fn surplus(&self, column: &Column) -> Option<String> {
        let (slow, typical) = self.beside_median(&column.asked)?;
        let name = match column.asked.as_str() {
            WALL => return None,
            CPU_TIME => "CPU time".into(),
            _ => text::escape(&column.name),
        };
        (slow >= (NOTABLE * typical).max(0.5)).then(|| match typical {
            0.0 => format!("{} {name} (usually none)", column.unit.show(slow)),
            _ => format!("{}x the {name}", text::ratio(slow / typical)),
        })
    }

    /// The sentence, for a caller that has the report's `columns` at hand.
    pub(crate) fn describe(&self, columns: &[&Column]) -> String {
        let (slow, all) = (self.calls.len() as u64, self.region.calls());
        let shown = text::count(all as f64);
        let (subject, were, their) = match slow {
            1 => (format!("of {shown} calls"), "was", "its"),
            _ if slow == all / 100 => ("1%".to_owned(), "were", "their"),
            _ => (format!("{slow} of {shown} calls"), "were", "their"),
        };
        let wall = self.beside_median(WALL).map(|(slow, typical)| {
            let times = text::ratio(slow / typical.max(1.0));
            format!("took {} ({times}x the median)", text::duration(slow))
        });
        let off_cpu = self.off_cpu().filter(|&share| share >= 0.1).map(|share| {
            let share = text::percent(share);
            format!("{were} off the CPU for {share} of {their} time")
        });
        let more: Vec<_> = columns.iter().filter_map(|c| self.surplus(c)).collect();
        let more = (!more.is_empty()).then(|| format!("had {}", text::list(&more)));
        let clauses: Vec<_> = [wall, off_cpu, more].into_iter().flatten().collect();
        format!("the slowest {subject} {}", text::list(&clauses))
    }
}

impl fmt::Display for Tail<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.describe(&self.region.report.counted_columns()))
    }
}
