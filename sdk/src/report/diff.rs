//! What each call costs in one report, against another.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::fmt;

use rustc_hash::FxHashMap;

use super::{Region, Report};
use crate::text::{self, Align, Table};
use crate::{Reading, Source, Unit};

/// How many regions a note names before it only counts the rest.
const NAMED: usize = 8;

/// How the mean cost of a call changed between two reports, for each region and event. It displays
/// as a table of what changed, largest change first.
///
/// ```
/// let work = || { perfscope::scope!("work"); };
/// work();
/// let old = perfscope::report();
/// work();
/// let new = perfscope::report().since(&old);
///
/// let diff = perfscope::Diff::new(&old, &new).threshold(10.0);
/// println!("{diff}");
/// for change in diff.regressions() {
///     println!("{} has {:.0}% more {}", change.region, change.percent(), change.event);
/// }
/// ```
#[derive(Clone, Debug)]
pub struct Diff {
    changes: Vec<RegionChange>,
    pub(crate) notes: Vec<Note>,
    uncompared: usize,
    threshold: Option<f64>,
}

/// A sentence, and the regions that it is about.
#[derive(Clone, Debug)]
pub(crate) struct Note(String, Vec<String>);

impl Note {
    fn about(what: &str, regions: &[&str]) -> Option<Self> {
        let regions: Vec<_> = regions.iter().map(|&name| name.to_owned()).collect();
        (!regions.is_empty()).then(|| Self(what.to_owned(), regions))
    }

    pub fn spelled(&self, words: impl Fn(&str) -> String, name: impl Fn(&str) -> String) -> String {
        let mut names: Vec<_> = self.1.iter().take(NAMED).map(|own| name(own)).collect();
        if self.1.len() > NAMED {
            names.push(format!("{} more", self.1.len() - NAMED));
        }
        let colon = if names.is_empty() { "" } else { ": " };
        format!("{}{colon}{}.", words(&self.0), text::list(&names))
    }
}

/// One event of one region in a [`Diff`].
///
/// ```
/// { perfscope::scope!("work"); }
/// let report = perfscope::report();
/// for change in perfscope::Diff::new(&report, &report).changes() {
///     assert_eq!((change.old, change.percent()), (change.new, 0.0));
/// }
/// ```
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct RegionChange {
    /// The region's whole name.
    pub region: String,
    /// The event that was really opened, or `wall`.
    pub event: String,
    /// The old count per call.
    pub old: f64,
    /// The new count per call.
    pub new: f64,
    /// What those are counts of.
    pub unit: Unit,
    /// Whether the event was multiplexed on either side.
    pub is_estimate: bool,
}

impl RegionChange {
    /// By how much it rose. A rise from 0 is infinite.
    pub fn percent(&self) -> f64 {
        match self.new - self.old {
            0.0 => 0.0,
            rise => rise * 100.0 / self.old,
        }
    }

    /// None unless both sides counted the same thing, for all their calls.
    fn between(regions: [Region; 2], [old, new]: [Option<Reading>; 2]) -> Option<Self> {
        let (old, new) = (old?, new?);
        let [was_mixed, is_mixed] = [&old, &new].map(|side| side.source == Some(Source::Mixed));
        (old.name == new.name && old.unit == new.unit && was_mixed == is_mixed).then_some(())?;
        Some(Self {
            region: regions[1].name().to_owned(),
            old: old.estimate()? as f64 / regions[0].calls() as f64,
            new: new.estimate()? as f64 / regions[1].calls() as f64,
            is_estimate: old.counted().and(new.counted()).is_none(),
            event: new.name,
            unit: new.unit,
        })
    }
}

impl Diff {
    pub(crate) const HEADERS: [&str; 6] = ["region", "event", "old", "new", "change", ""];

    /// Compares wall time and every event.
    pub fn new(old: &Report, new: &Report) -> Self {
        let mut events: Vec<&str> = Vec::new();
        for column in [new, old].into_iter().flat_map(Report::counted_columns) {
            if !events.contains(&&*column.asked) && !events.contains(&&*column.name) {
                events.push(&column.asked);
            }
        }
        Self::of_events(old, new, &events)
    }

    /// Compares only `events`, of which `wall` may be one.
    pub fn of_events(old: &Report, new: &Report, events: &[impl AsRef<str>]) -> Self {
        let mut unmatched: FxHashMap<_, _> = old.regions().map(|r| (r.name(), r)).collect();
        let (mut pairs, mut added) = (Vec::new(), Vec::new());
        for region in new.regions() {
            match unmatched.remove(region.name()) {
                Some(before) => pairs.push([before, region]),
                None => added.push(region.name()),
            }
        }
        let mut removed: Vec<_> = unmatched.into_keys().collect();
        removed.sort_unstable();

        let (mut changes, mut notes) = (Vec::new(), Vec::new());
        if old.hosts() != new.hosts() {
            let [old, new] = [old, new].map(Report::machines);
            notes.push(Note(
                format!("The machines differ: {old}, and now {new}"),
                Vec::new(),
            ));
        }
        // Each event, with the regions where it cannot be compared.
        let events = events
            .iter()
            .map(|event| (canonical(event.as_ref(), [old, new]), Vec::new()));
        let mut events: Vec<_> = events.collect();
        let mut uncompared = 0;
        for pair in pairs {
            for (name, unlike) in &mut events {
                match pair.map(|region| region.total_of(name)) {
                    [None, None] => {}
                    readings => match RegionChange::between(pair, readings) {
                        Some(change) => changes.push(change),
                        None => {
                            let old = pair[0].total_of(name).and_then(|old| old.estimate());
                            uncompared += usize::from(old.is_some());
                            unlike.push(pair[0].name());
                        }
                    },
                }
            }
        }
        for (name, unlike) in events {
            let what = format!("Not compared, as {name} was not counted alike in both reports");
            notes.extend(Note::about(&what, &unlike));
        }
        notes.extend(Note::about("Only in the new report", &added));
        notes.extend(Note::about("Only in the old report", &removed));

        // The bits of floats that are not negative sort as the floats do.
        changes.sort_by_cached_key(|c| Reverse([c.percent().abs(), c.new].map(f64::to_bits)));
        Self {
            changes,
            notes,
            uncompared,
            threshold: None,
        }
    }

    /// Makes each rise of more than `percent` a regression.
    #[must_use]
    pub fn threshold(mut self, percent: f64) -> Self {
        self.threshold = Some(percent);
        self
    }

    /// All that could be compared, changed or not, largest change first.
    pub fn changes(&self) -> &[RegionChange] {
        &self.changes
    }

    /// The changes that pass the [`threshold`](Self::threshold).
    pub fn regressions(&self) -> impl Iterator<Item = &RegionChange> {
        self.changes.iter().filter(|c| self.is_regression(c))
    }

    /// What could not be compared, and why.
    pub fn notes(&self) -> Vec<String> {
        let plain = |note: &Note| note.spelled(str::to_owned, str::to_owned);
        self.notes.iter().map(plain).collect()
    }

    /// How many costs of the old report the new one has no like figure for, though it has their
    /// region. Any of them may have risen, so a gate should not pass unless this is 0.
    pub fn uncompared(&self) -> usize {
        self.uncompared
    }

    fn is_regression(&self, change: &RegionChange) -> bool {
        self.threshold.is_some_and(|limit| change.percent() > limit)
    }

    pub(crate) fn heading(&self) -> String {
        let changed = self.changes.iter().filter(|c| c.new != c.old).count();
        let verdict = self
            .threshold
            .map(|limit| match self.regressions().count() {
                0 => format!(", and none rose by more than {limit}%"),
                count => format!(", and {count} rose by more than {limit}%"),
            });
        let (all, verdict) = (self.changes.len(), verdict.unwrap_or_default());
        let rest = (self.uncompared > 0)
            .then(|| format!(" {} more could not be compared.", self.uncompared));
        format!(
            "Of {all} costs per call, {changed} changed{verdict}.{}",
            rest.unwrap_or_default()
        )
    }

    /// The cells under [`HEADERS`](Self::HEADERS).
    pub(crate) fn rows(&self) -> impl Iterator<Item = [Cow<'_, str>; 6]> {
        let changed = self.changes.iter().filter(|c| c.new != c.old);
        changed.map(|change| {
            let about = if change.is_estimate { "~" } else { "" };
            let percent = match change.percent() {
                f64::INFINITY => "from 0".to_owned(),
                rise @ 0.0.. => [about, "+", &text::ratio(rise), "%"].concat(),
                fall => [about, &text::ratio(fall), "%"].concat(),
            };
            let is_regression = self.is_regression(change);
            [
                Cow::from(&change.region),
                Cow::from(&change.event),
                change.unit.show(change.old).into(),
                change.unit.show(change.new).into(),
                percent.into(),
                if is_regression { "regressed" } else { "" }.into(),
            ]
        })
    }
}

/// The name that the reports know `event` by, found once and not for each region.
fn canonical(event: &str, reports: [&Report; 2]) -> String {
    let known = crate::counter::look_up(event, |name| {
        let mut columns = reports.iter().flat_map(|report| &report.snapshot.columns);
        let is_known = columns.any(|column| column.asked == name || column.name == name);
        is_known.then(|| name.to_owned())
    });
    known.unwrap_or_else(|missing| missing.name)
}

impl fmt::Display for Diff {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        use Align::{Left, Right};

        let width = text::line_width();
        text::paragraph(f, &self.heading(), width)?;
        if self.rows().next().is_some() {
            let mut table = Table::new([Left, Left, Right, Right, Right, Right]);
            table.row(Self::HEADERS);
            self.rows().for_each(|row| table.row(row));
            write!(f, "\n{}", table.fit(width))?;
        }
        if !self.notes.is_empty() {
            writeln!(f)?;
        }
        (self.notes().iter()).try_for_each(|note| text::paragraph(f, note, width))
    }
}
