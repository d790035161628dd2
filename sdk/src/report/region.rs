//! One region of a report, over all its callers or at one place in the call tree.

use std::fmt;
use std::ops::Deref;
use std::time::Duration;

use super::Report;
use super::figures::Figures;
use super::spread::Spread;
use crate::counter::{Derived, WALL};
use crate::region::{Tally, over_limit};
use crate::{Reading, Value};

/// The finished calls of one function, `scope!` name or guard.
///
/// An event goes by the name that was asked for, or any alias. `"wall"` is wall time. Times are in
/// nanoseconds.
///
/// ```
/// for _ in 0..100 {
///     perfscope::scope!("fill");
///     std::hint::black_box(vec![1_u8; 1 << 20]);
/// }
/// let report = perfscope::report();
/// if let Some(fill) = report.region("fill") {
///     println!("{} calls, {}", fill.calls(), fill.reading("page-faults"));
///     println!("p99 of CPU time: {:?} ns", fill.quantile("task-clock", 0.99));
/// }
/// ```
#[derive(Clone, Copy)]
pub struct Region<'a> {
    pub(crate) report: &'a Report,
    /// Its index in the snapshot.
    pub(crate) id: usize,
    pub(crate) tally: &'a Tally,
}

/// A [`Region`] under one chain of callers. Its quantiles and maximum are over all callers.
///
/// ```
/// for node in perfscope::report().nodes() {
///     println!("{:indent$}{}: {:?}", "", node.name(), node.wall(), indent = 2 * node.depth());
/// }
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Node<'a> {
    region: Region<'a>,
    index: usize,
}

impl<'a> Region<'a> {
    pub(super) fn new(report: &'a Report, id: usize, tally: &'a Tally) -> Self {
        Self { report, id, tally }
    }

    /// `module::Type::function`, the name that it was given, or a guard's `file:line:column`.
    pub fn name(&self) -> &'a str {
        &self.report.snapshot.regions[self.id].name
    }

    /// How many calls have finished, recursive ones included.
    pub fn calls(&self) -> u64 {
        self.tally.calls
    }

    /// The count over all calls, with recursion counted once. None unless all were counted throughout.
    pub fn total(&self, event: &str) -> Option<u64> {
        self.reading(event).counted()
    }

    /// The total, less that of the regions nested in it.
    pub fn exclusive(&self, event: &str) -> Option<u64> {
        self.exclusive_reading(event).counted()
    }

    /// All that is known of the total: an estimate, or why there is none.
    pub fn reading(&self, event: &str) -> Reading {
        self.read(event, Figures::total)
    }

    /// All that is known of the exclusive count.
    pub fn exclusive_reading(&self, event: &str) -> Reading {
        self.read(event, Figures::exclusive)
    }

    /// The count that `share` of the calls, from 0 to 1, do not exceed. It is exact below 256, and
    /// at most 0.8% high above. Calls that were not counted throughout are left out.
    pub fn quantile(&self, event: &str, share: f64) -> Option<u64> {
        self.spread(&self.over_all_callers(event)?)
            .quantiles([share])[0]
    }

    /// The highest count of a call that was counted throughout.
    pub fn max(&self, event: &str) -> Option<u64> {
        self.max_in(&self.over_all_callers(event)?)
    }

    /// The histogram behind the quantiles: in ascending order, each bucket's highest value and how
    /// many calls it has.
    pub fn distribution(&self, event: &str) -> Vec<(u64, u64)> {
        let figures = self.over_all_callers(event);
        figures.map_or_else(Vec::new, |figures| {
            self.spread(&figures).distribution().collect()
        })
    }

    /// The total wall time. For a future, that of its polls. It is 0 where `total("wall")` is None,
    /// as while the outermost call of a recursion is still open.
    pub fn wall(&self) -> Duration {
        let wall = self.figures(WALL).and_then(|wall| wall.total().counted());
        Duration::from_nanos(wall.unwrap_or(0))
    }

    /// The part of the wall time that the thread was asleep, blocked or waiting for a CPU.
    pub fn off_cpu(&self) -> Option<Duration> {
        Some(Duration::from_nanos(
            self.total(WALL)?.saturating_sub(self.total("task-clock")?),
        ))
    }

    /// How often its futures were polled.
    pub fn polls(&self) -> u64 {
        self.tally.polls
    }

    /// The time that its futures spent between polls.
    pub fn suspended(&self) -> Duration {
        Duration::from_nanos(self.tally.suspended)
    }

    /// CPU utilisation, and each ratio whose events it counted together: IPC, miss rates and so on.
    pub fn metrics(&self) -> Vec<Derived> {
        let on_cpu = self
            .total("task-clock")
            .zip(self.total(WALL))
            .filter(|&(_, wall)| wall > 0);
        let utilisation = on_cpu.map(|(cpu, wall)| Derived {
            name: "CPU utilisation".to_owned(),
            value: cpu as f64 / wall as f64,
            is_share: true,
            is_estimate: false,
        });
        utilisation.into_iter().chain(self.ratios()).collect()
    }

    pub(super) fn ratios(&self) -> Vec<Derived> {
        let mut ratios: Vec<Derived> = Vec::new();
        for metric in self.report.metrics() {
            if ratios.iter().all(|known| known.name != metric.name()) {
                let reading = |name: &str| {
                    self.total_of(name)
                        .unwrap_or_else(|| Reading::not_asked(name))
                };
                ratios.extend(Derived::evaluate(metric, reading));
            }
        }
        ratios
    }

    /// The same region over all its callers.
    pub(super) fn everywhere(&self) -> Self {
        Self::new(self.report, self.id, &self.report.totals[self.id])
    }

    pub(super) fn over_all_callers(&self, event: &str) -> Option<Figures<'a>> {
        self.report.figures(self.everywhere().tally, event).ok()
    }

    fn read(&self, event: &str, read: impl Fn(&Figures<'a>) -> Reading) -> Reading {
        let figures = self.report.figures(self.tally, event);
        self.unless_cut(figures.map_or_else(|missing| missing, |f| read(&f)))
    }

    fn unless_cut(&self, mut reading: Reading) -> Reading {
        if self.report.snapshot.regions[self.id].is_cut {
            (reading.value, reading.source) = (Value::Unavailable(over_limit()), None);
        }
        reading
    }

    fn max_in(&self, figures: &Figures) -> Option<u64> {
        // An interval's maxima come from the histograms, which know no threads.
        let is_unknown = self.report.thread.is_some() && self.report.runs.is_interval;
        figures.max().filter(|_| !is_unknown)
    }
}

/// For those who go through all regions and events. Each `name` is as a column has it, and `None`
/// means that the region did not ask for it.
impl<'a> Region<'a> {
    pub(crate) fn figures(&self, name: &str) -> Option<Figures<'a>> {
        self.report.figures_by_name(self.tally, name)
    }

    pub(crate) fn total_of(&self, name: &str) -> Option<Reading> {
        Some(self.unless_cut(self.figures(name)?.total()))
    }

    /// The total, and the exclusive count.
    pub(crate) fn totals_of(&self, name: &str) -> Option<(Reading, Reading)> {
        let figures = self.figures(name)?;
        Some((
            self.unless_cut(figures.total()),
            self.unless_cut(figures.exclusive()),
        ))
    }

    pub(crate) fn spread_of(&self, name: &str) -> Spread<'a> {
        let figures = self.everywhere().figures(name);
        figures
            .map(|figures| self.spread(&figures))
            .unwrap_or_default()
    }

    /// `figures` are over all callers.
    pub(crate) fn spread(&self, figures: &Figures) -> Spread<'a> {
        let histograms = match self.report.thread {
            None => &self.report.snapshot.regions[self.id].distributions[..],
            Some(_) => &[],
        };
        Spread {
            max: self.max_in(figures),
            ..figures.spread(histograms)
        }
    }
}

impl fmt::Debug for Region<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Region")
            .field("name", &self.name())
            .field("calls", &self.calls())
            .finish_non_exhaustive()
    }
}

impl<'a> Node<'a> {
    pub(super) fn new(report: &'a Report, index: usize) -> Self {
        let node = &report.tree.nodes[index];
        Self {
            region: Region::new(report, node.region, &node.tally),
            index,
        }
    }

    fn place(&self) -> &'a super::tree::TreeNode {
        &self.region.report.tree.nodes[self.index]
    }

    /// The regions entered directly inside it, costliest first.
    pub fn children(&self) -> impl Iterator<Item = Node<'a>> + use<'a> {
        let report = self.region.report;
        self.place()
            .children
            .iter()
            .map(move |&index| Node::new(report, index))
    }

    /// The region that it was entered in.
    pub fn parent(&self) -> Option<Node<'a>> {
        Some(Node::new(self.region.report, self.place().parent?))
    }

    /// How many regions are around it.
    pub fn depth(&self) -> usize {
        self.place().depth
    }

    /// Whether its region is also further up. Then its total is part of that node's, and what it
    /// entered stands under its parent. Direct recursion has no node of its own.
    pub fn is_recursive(&self) -> bool {
        self.place().is_recursive
    }

    /// What follows its name in a table.
    pub(crate) fn mark(&self) -> &'static str {
        match self.calls() {
            0 => " (open)",
            _ if self.is_recursive() => " (recursive)*",
            _ if self.is_only_place() => "",
            _ => "*",
        }
    }

    /// Whether all calls of its region are here.
    pub(crate) fn is_only_place(&self) -> bool {
        self.calls() == self.report.totals[self.id].calls
    }
}

impl<'a> Deref for Node<'a> {
    type Target = Region<'a>;

    fn deref(&self) -> &Region<'a> {
        &self.region
    }
}
