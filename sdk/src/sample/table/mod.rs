//! A profile's samples grouped by sort keys, as in `perf report`.

mod data_keys;
mod frame_keys;
mod group;
mod keys;

use std::fmt;

use super::profile::Profile;
use super::summary::{SampledEvent, Summary};
use crate::Result;
use crate::text::{self, Align, Table};
use keys::{SortKey, Source};

/// The samples of one event that agree in every key of a [`ProfileTable`].
///
/// ```
/// # let Ok(sampler) = perfscope::Sampler::start() else { return };
/// # let profile = sampler.stop();
/// for row in profile.table("symbol").unwrap().rows() {
///     println!("{:.0}% in {}", row.exclusive * 100.0, row.cells[0]);
/// }
/// ```
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ProfileRow {
    /// An index into [`ProfileTable::events`].
    pub event: usize,
    /// The value of each key, as the table shows it.
    pub cells: Vec<String>,
    /// How many samples were taken here.
    pub samples: u64,
    /// How many events those stand for.
    pub count: u64,
    /// Their share of the event's count, from 0 to 1.
    pub exclusive: f64,
    /// The same with all that was called from here, where the table has that column.
    pub inclusive: Option<f64>,
    /// In cycles, where the samples have one.
    pub mean_latency: Option<f64>,
}

/// The result of [`Profile::table`]. It displays with a header and rows for each event; a width,
/// as in `{table:100}`, shortens long names to fit.
///
/// ```
/// # let Ok(sampler) = perfscope::Sampler::start() else { return };
/// # let profile = sampler.stop();
/// println!("{}", profile.table("comm,symbol").unwrap().top(10));
/// ```
#[derive(Clone, Debug)]
pub struct ProfileTable {
    pub(crate) summary: Summary,
    keys: Vec<&'static SortKey>,
    rows: Vec<ProfileRow>,
    has_inclusive: bool,
}

impl Profile {
    /// The keys of the table that a profile displays as.
    pub const DEFAULT_KEYS: &str = "comm,dso,symbol";

    /// Groups the samples by `keys`, a list such as `comm,symbol,code_page_size` of the names in
    /// [`ProfileTable::known_keys`].
    ///
    /// There is an inclusive overhead if the profile has stacks and the keys tell callers apart.
    /// With `code_page_size` there is none, since the kernel gives that only for the sampled code.
    ///
    /// # Errors
    ///
    /// If a key is unknown, or there is none.
    pub fn table(&self, keys: &str) -> Result<ProfileTable> {
        let keys = keys::parse(keys)?;
        let has_inclusive = self.has_stacks
            && keys
                .iter()
                .any(|key| matches!(key.source, Source::Frames(_)))
            && !keys
                .iter()
                .any(|key| matches!(key.source, Source::Instruction(_)));
        let mut rows = group::rows(self, &keys, has_inclusive);
        rows.sort_unstable_by(|a, b| {
            (a.event.cmp(&b.event))
                .then(b.count.cmp(&a.count))
                .then(
                    b.inclusive
                        .unwrap_or(0.0)
                        .total_cmp(&a.inclusive.unwrap_or(0.0)),
                )
                .then_with(|| a.cells.cmp(&b.cells))
        });
        Ok(ProfileTable {
            summary: self.summary.clone(),
            keys,
            rows,
            has_inclusive,
        })
    }
}

impl fmt::Display for Profile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.table(Self::DEFAULT_KEYS)
            .map_err(|_| fmt::Error)?
            .fmt(f)
    }
}

impl ProfileTable {
    /// The name of every sort key.
    pub fn known_keys() -> impl Iterator<Item = &'static str> {
        keys::all().map(|key| key.names[0])
    }

    /// The names of this table's keys, in the order of each row's cells.
    pub fn keys(&self) -> impl Iterator<Item = &'static str> {
        self.keys.iter().map(|key| key.names[0])
    }

    /// The events that the rows refer to.
    pub fn events(&self) -> &[SampledEvent] {
        &self.summary.events
    }

    /// The rows, event by event, the largest exclusive share first.
    pub fn rows(&self) -> &[ProfileRow] {
        &self.rows
    }

    /// Keeps the first `count` rows of each event.
    #[must_use]
    pub fn top(mut self, count: usize) -> Self {
        let mut seen = vec![0; self.events().len()];
        self.rows.retain(|row| {
            seen[row.event] += 1;
            seen[row.event] <= count
        });
        self
    }

    pub(crate) fn shows_latency(&self) -> bool {
        self.keys.iter().any(|key| key.shows_latency)
    }

    fn columns(&self, rows: &[ProfileRow]) -> Table {
        let numbers = [
            Some("Overhead"),
            self.has_inclusive.then_some("Inclusive"),
            self.shows_latency().then_some("Latency"),
        ];
        let numbers = numbers.into_iter().flatten();
        let mut table = Table::new(
            numbers
                .clone()
                .map(|_| Align::Right)
                .chain(self.keys.iter().map(|key| key.align)),
        );
        table.row(numbers.chain(self.keys.iter().map(|key| key.title)));
        let percent = |share: f64| format!("{:.2}%", share * 100.0);
        for row in rows {
            let latency =
                || keys::optional(row.mean_latency.map(|mean| format!("{mean:.1}"))).into_owned();
            let numbers = [
                Some(percent(row.exclusive)),
                row.inclusive.map(percent),
                self.shows_latency().then(latency),
            ];
            table.row(numbers.iter().flatten().chain(&row.cells));
        }
        table
    }
}

impl fmt::Display for ProfileTable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let lines = |f: &mut fmt::Formatter<'_>, lines: &[String]| {
            lines
                .iter()
                .try_for_each(|line| writeln!(f, "{}", text::escape(line)))
        };
        let gaps = self.summary.gaps();
        let mut rows = self.rows.as_slice();
        let mut is_first = true;
        for (index, event) in self.events().iter().enumerate() {
            let own;
            (own, rows) = rows.split_at(rows.partition_point(|row| row.event == index));
            if event.is_bookkeeping() {
                continue;
            }
            if !is_first {
                writeln!(f)?;
            }
            lines(f, &event.header())?;
            if std::mem::take(&mut is_first) {
                lines(f, &gaps)?;
            }
            if !own.is_empty() {
                let mut table = self.columns(own);
                if let Some(width) = f.width() {
                    table.fit(width);
                }
                write!(f, "\n{table}")?;
            }
        }
        if is_first {
            writeln!(f, "Samples: 0")?;
            lines(f, &gaps)?;
        }
        Ok(())
    }
}
