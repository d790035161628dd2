//! All threads merged into plain data, and what is derived from it.

mod blocks;
mod diff;
mod figures;
mod host;
mod interval;
mod merge;
mod names;
mod notes;
mod prune;
mod region;
mod sheet;
mod slow;
mod spread;
mod text;
mod tree;

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use once_cell::sync::OnceCell;

pub(crate) use self::blocks::Block;
pub use self::diff::{Diff, RegionChange};
pub use self::host::Host;
pub(crate) use self::merge::Bounds;
pub use self::region::{Node, Region};
pub(crate) use self::sheet::Sheet;
pub use self::slow::{SlowCall, Tail};
pub(crate) use self::spread::compact;
use self::tree::Tree;
use crate::counter::name_of;
use crate::region::{Snapshot, Tally};
use crate::{Events, Metric, Scope};

/// Every call that has finished so far, on every thread, live or ended.
///
/// ```
/// #[perfscope::profile]
/// fn parse(text: &str) -> Vec<&str> {
///     text.split(',').collect()
/// }
///
/// parse("a,b");
/// let report = perfscope::report();
/// println!("{report}");
/// # #[cfg(not(perfscope_off))]
/// assert_eq!(report.region("parse").unwrap().calls(), 1);
/// ```
pub fn report() -> Report {
    let runs = Runs {
        processes: 1,
        whole_of: Some(std::process::id()),
        ..Runs::default()
    };
    Report::new(
        Arc::new(crate::region::snapshot().pruned()),
        Arc::new(runs),
        None,
    )
}

/// What [`report`] found. It prints as a call tree, with a table for each event.
///
/// ```
/// { perfscope::scope!("load"); }
/// let report: perfscope::Report = perfscope::report();
/// for region in report.regions() {
///     println!("{}: {} calls in {:?}", region.name(), region.calls(), report.elapsed());
/// }
/// ```
#[derive(Clone)]
pub struct Report {
    /// All else is derived from this.
    pub(crate) snapshot: Arc<Snapshot>,
    pub(crate) runs: Arc<Runs>,
    /// The one thread that it is narrowed to.
    pub(crate) thread: Option<usize>,
    tree: Tree,
    /// For each of the snapshot's regions.
    totals: Vec<Tally>,
    /// For each of its columns, whether a finished call had it.
    is_used: Vec<bool>,
    metrics: OnceCell<Vec<Metric>>,
}

/// Where a report's calls ran.
#[derive(Clone, Debug, Default)]
pub(crate) struct Runs {
    /// Empty for this machine, which is read only if someone asks.
    pub hosts: Vec<Host>,
    pub processes: u64,
    /// The process whose every call so far it has. None for an interval or a merger.
    pub whole_of: Option<u32>,
    /// Whether some of it is the difference of two reports.
    pub is_interval: bool,
}

/// One thread's part of a [`Report`].
///
/// ```
/// for thread in perfscope::report().threads() {
///     println!("{} ({}):\n{}", thread.name(), thread.id(), thread.report());
/// }
/// ```
#[derive(Clone, Copy, Debug)]
pub struct ThreadReport<'a> {
    report: &'a Report,
    index: usize,
}

impl Report {
    pub(crate) fn new(snapshot: Arc<Snapshot>, runs: Arc<Runs>, thread: Option<usize>) -> Self {
        let threads = thread.map_or(&snapshot.threads[..], |thread| {
            &snapshot.threads[thread..=thread]
        });
        let mut by_path = vec![Tally::default(); snapshot.paths.len()];
        for (path, tally) in threads.iter().flat_map(|thread| &thread.tallies) {
            by_path[*path as usize].merge(&tally.extrapolated());
        }
        let mut totals = vec![Tally::default(); snapshot.regions.len()];
        let mut is_used = vec![false; snapshot.columns.len()];
        for (path, tally) in snapshot.paths.iter().zip(&by_path) {
            (tally.counts.iter()).for_each(|count| is_used[count.column as usize] = true);
            totals[path.region as usize].merge(tally);
        }
        Self {
            tree: Tree::new(&snapshot, by_path),
            snapshot,
            runs,
            thread,
            totals,
            is_used,
            metrics: OnceCell::new(),
        }
    }

    /// The region with this name, or the only one whose name ends so: `parse` or `Doc::parse` for
    /// `app::Doc::parse`, and `main.rs:12` for a guard started there. None until a call has finished.
    pub fn region(&self, name: &str) -> Option<Region<'_>> {
        self.regions()
            .find(|region| region.name() == name)
            .or_else(|| {
                let mut matches = self
                    .regions()
                    .filter(|region| names::ends_with(region.name(), name.trim()));
                matches.next().filter(|_| matches.next().is_none())
            })
    }

    /// Each region that has a finished call, over all its callers.
    pub fn regions(&self) -> impl Iterator<Item = Region<'_>> {
        self.all_regions().filter(|region| region.calls() > 0)
    }

    /// Each of the snapshot's regions.
    pub(crate) fn all_regions(&self) -> impl Iterator<Item = Region<'_>> {
        let totals = self.totals.iter().enumerate();
        totals.map(|(id, tally)| Region::new(self, id, tally))
    }

    /// The top of the call tree, costliest first.
    pub fn roots(&self) -> impl Iterator<Item = Node<'_>> {
        self.tree.roots.iter().map(|&index| Node::new(self, index))
    }

    /// The whole call tree, each node before its children.
    pub fn nodes(&self) -> impl Iterator<Item = Node<'_>> {
        self.tree.in_order().map(|index| Node::new(self, index))
    }

    /// The threads that finished a call. Of those that have ended, the last 256 are kept apart, or
    /// fewer if they have many call paths. The rest stand as one, with id 0.
    pub fn threads(&self) -> impl Iterator<Item = ThreadReport<'_>> {
        let is_included = |&index: &usize| {
            self.thread.is_none_or(|only| only == index)
                && !self.snapshot.threads[index].tallies.is_empty()
        };
        (0..self.snapshot.threads.len())
            .filter(is_included)
            .map(|index| ThreadReport {
                report: self,
                index,
            })
    }

    /// The names of the events that some region counted, wall time apart.
    pub fn events(&self) -> Vec<&str> {
        self.counted_columns()
            .into_iter()
            .skip(1)
            .map(|column| column.name.as_str())
            .collect()
    }

    /// The time since measuring began, or since the last [`reset`](crate::reset).
    pub fn elapsed(&self) -> Duration {
        Duration::from_nanos(self.snapshot.elapsed)
    }

    /// The kind of machine that it was measured on. A merged report may have several.
    pub fn hosts(&self) -> &[Host] {
        match &self.runs.hosts[..] {
            [] => std::slice::from_ref(Host::current()),
            hosts => hosts,
        }
    }

    /// Whose work a region's counts cover: the thread that runs it, not those that it hands work to.
    pub fn scope(&self) -> Scope {
        Scope::Thread
    }

    /// The report, holding nothing but what it shows of the thread that it is narrowed to.
    pub(crate) fn detached(&self) -> Cow<'_, Self> {
        let Some(thread) = self.thread else {
            return Cow::Borrowed(self);
        };
        let mut own = Snapshot::clone(&self.snapshot);
        own.threads = vec![own.threads.swap_remove(thread)];
        for region in &mut own.regions {
            (region.distributions, region.slowest) = Default::default();
        }
        let runs = Runs {
            whole_of: None,
            ..Runs::clone(&self.runs)
        };
        Cow::Owned(Self::new(Arc::new(own.pruned()), Arc::new(runs), None))
    }

    /// The metrics of every list of events that a region counted.
    fn metrics(&self) -> &[Metric] {
        self.metrics.get_or_init(|| {
            let lists = self
                .snapshot
                .event_lists
                .iter()
                .filter_map(|list| list.parse::<Events>().ok());
            let columns = self.counted_columns();
            let is_counted =
                |name: String| columns.iter().any(|c| c.asked == name || c.name == name);
            let mut metrics: Vec<Metric> = Vec::new();
            for metric in lists.flat_map(|list| list.metrics().to_vec()) {
                if !metrics.contains(&metric) && metric.events().map(name_of).all(is_counted) {
                    metrics.push(metric);
                }
            }
            metrics
        })
    }
}

impl fmt::Debug for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.regions()).finish()
    }
}

impl<'a> ThreadReport<'a> {
    /// The kernel's id of the thread, or 0 if it stands for several.
    pub fn id(&self) -> u32 {
        self.report.snapshot.threads[self.index].id
    }

    /// The kernel's name for it, which is the first 15 bytes of Rust's.
    pub fn name(&self) -> &'a str {
        &self.report.snapshot.threads[self.index].name
    }

    /// Whether it had ended when the report was made.
    pub fn has_ended(&self) -> bool {
        self.report.snapshot.threads[self.index].has_ended
    }

    /// Gives `visit` each region that it called. This costs no more than the thread's own calls.
    pub(crate) fn for_each_region(&self, mut visit: impl FnMut(Region)) {
        let snapshot = &self.report.snapshot;
        let mut totals = BTreeMap::<usize, Tally>::new();
        for (path, tally) in &snapshot.threads[self.index].tallies {
            let region = snapshot.paths[*path as usize].region as usize;
            totals
                .entry(region)
                .or_default()
                .merge(&tally.extrapolated());
        }
        for (&id, tally) in &totals {
            visit(Region::new(self.report, id, tally));
        }
    }

    /// The calls that ended on this thread. It has no quantiles, as those are kept for all threads.
    pub fn report(&self) -> Report {
        let Report { snapshot, runs, .. } = self.report;
        Report::new(Arc::clone(snapshot), Arc::clone(runs), Some(self.index))
    }
}
