//! The contended lines, as plain data.

mod build;
mod dump;
mod line;
mod text;

use std::fmt;
use std::path::Path;

use log::Level;
use rustc_hash::FxHashMap;

use super::accesses::{Entry, LineId, Sorted};
use super::{Label, hardware};
use crate::sample::summary::Summary;
use crate::{Error, Result, config};
pub use line::{AccessCounts, CacheLine, LineAccess, Sharing, Snoops};

/// What a [`ContentionReport`] rests on.
///
/// ```
/// use perfscope::{Contention, Evidence};
///
/// if let Ok(probe) = Contention::start_with(Evidence::SampledAddresses) {
///     assert_eq!(probe.stop().evidence(), Evidence::SampledAddresses);
/// }
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Evidence {
    /// The CPU sampled loads and stores, and said which loads found their line modified in another
    /// core's cache (HITM) or were served by one (peer). Lines are ranked by those.
    Hitm,
    /// Addresses were computed from samples of the clock, and watchpoints then showed threads using
    /// a line at the same moment. Lines are ranked by the CPU time spent at their accesses.
    SampledAddresses,
}

impl fmt::Display for Evidence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Hitm => "HITM and peer snoops in the CPU's memory samples",
            Self::SampledAddresses => "sampled addresses, confirmed by watchpoints",
        })
    }
}

/// What either method found.
#[derive(Default)]
pub(super) struct Findings {
    pub accesses: Sorted,
    pub unplaced: Unplaced,
    /// Of the lines to report.
    pub verdicts: FxHashMap<LineId, Sharing>,
    pub summary: Summary,
    /// Why contention may have gone unseen.
    pub obstacle: Option<Error>,
}

/// The samples that have no address.
#[derive(Default)]
pub(super) struct Unplaced {
    pub loads: u64,
    pub stores: u64,
}

impl Findings {
    pub fn none(why: Error) -> Self {
        Self {
            obstacle: Some(why),
            ..Self::default()
        }
    }
}

/// The cache lines that threads fought over, the worst first. It displays as a report; a width, as
/// in `{report:100}`, shortens long names to fit.
///
/// ```
/// # let Ok(probe) = perfscope::Contention::start() else { return };
/// let report = probe.stop();
/// match (report.lines(), report.obstacle()) {
///     ([], Some(why)) => println!("cannot measure: {why}"),
///     ([], None) => println!("none found"),
///     _ => println!("{}", report.top(3)),
/// }
/// ```
#[derive(Clone)]
pub struct ContentionReport {
    evidence: Evidence,
    lines: Vec<CacheLine>,
    /// How many lines there were before [`Self::top`].
    found: usize,
    totals: AccessCounts,
    samples: u64,
    obstacle: Option<Error>,
    notes: Vec<String>,
    /// In order, each with its count.
    entries: Vec<(Entry, u64)>,
}

impl ContentionReport {
    pub(super) fn new(evidence: Evidence, findings: Findings, labels: &[Label]) -> Self {
        let report = build::report(evidence, findings, labels);
        if config::is_logged(Level::Trace) {
            for line in report.dump().to_string().lines() {
                config::write_log(Level::Trace, format_args!("{line}"));
            }
        }
        report
    }

    /// Reads a `perf.data` file of memory samples, such as `perf c2c record` writes. One with none
    /// gives a report with an [`obstacle`](Self::obstacle).
    ///
    /// # Errors
    ///
    /// As for [`Profile::load`](crate::Profile::load).
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let findings = hardware::read(path.as_ref())?;
        Ok(Self::new(Evidence::Hitm, findings, &[]))
    }

    /// What the report rests on.
    pub fn evidence(&self) -> Evidence {
        self.evidence
    }

    /// Every contended line, the worst first.
    pub fn lines(&self) -> &[CacheLine] {
        &self.lines
    }

    /// The lines that padding would cure.
    pub fn falsely_shared(&self) -> impl Iterator<Item = &CacheLine> {
        self.shared(Sharing::False)
    }

    /// The lines whose threads use the same data.
    pub fn truly_shared(&self) -> impl Iterator<Item = &CacheLine> {
        self.shared(Sharing::True)
    }

    fn shared(&self, sharing: Sharing) -> impl Iterator<Item = &CacheLine> {
        (self.lines.iter()).filter(move |line| line.sharing() == sharing)
    }

    /// Why contention may have gone unseen. With no lines, this tells "cannot measure" from
    /// "none found".
    pub fn obstacle(&self) -> Option<&Error> {
        self.obstacle.as_ref()
    }

    /// How many samples were taken, whether or not they were of an access.
    pub fn samples(&self) -> u64 {
        self.samples
    }

    /// The accesses to all lines, contended or not.
    pub fn totals(&self) -> &AccessCounts {
        &self.totals
    }

    /// What the recording lost or left out.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }

    /// Keeps the worst `count` lines.
    #[must_use]
    pub fn top(mut self, count: usize) -> Self {
        self.lines.truncate(count);
        self
    }

    /// Every access, sorted and grouped by line, for checking the grouping. The log has it too, at
    /// trace level.
    pub fn dump(&self) -> impl fmt::Display {
        dump::Dump(self)
    }
}

impl fmt::Debug for ContentionReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ContentionReport")
            .field("evidence", &self.evidence)
            .field("lines", &self.lines)
            .field("obstacle", &self.obstacle)
            .finish_non_exhaustive()
    }
}
