//! From totals to what can truly be said of them.

use std::borrow::Cow;

use smallvec::SmallVec;

use super::Report;
use super::spread::{Spread, sum_buckets};
use crate::counter::{Column, Coverage, look_up};
use crate::region::{Buckets, ColumnId, Count, Gaps, SlowCall, Tally};
use crate::{Error, ErrorKind, Reading, Source, Value};

/// One event in one tally, which different threads may have counted in different columns.
pub(crate) struct Figures<'a> {
    /// The column that most calls had.
    column: &'a Column,
    counted: SmallVec<[ColumnId; 2]>,
    source: Option<Source>,
    count: Count,
    /// Of the whole tally, with the event or without.
    calls: u64,
    is_interval: bool,
}

impl Report {
    pub(crate) fn column(&self, id: ColumnId) -> &Column {
        &self.snapshot.columns[id as usize]
    }

    /// The columns that finished calls had, in the order that they were first used.
    pub(crate) fn used_columns(&self) -> Vec<(ColumnId, &Column)> {
        let columns = (0..).zip(&self.snapshot.columns);
        columns
            .filter(|&(id, _)| self.is_used[id as usize])
            .collect()
    }

    /// One column for each event that was counted, wall time first.
    pub(crate) fn counted_columns(&self) -> Vec<&Column> {
        let mut columns: Vec<&Column> = Vec::new();
        for (_, column) in self
            .used_columns()
            .into_iter()
            .filter(|(_, column)| column.source.is_ok())
        {
            match columns
                .iter_mut()
                .find(|known| known.asked == column.asked || known.name == column.name)
            {
                // `cycles` that fell back finds `cycles:u` too.
                Some(known) if column.asked != column.name => *known = column,
                Some(_) => {}
                None => columns.push(column),
            }
        }
        columns
    }

    /// The names of the counted columns, and then of those that nothing counted.
    pub(crate) fn asked_events(&self) -> Vec<&str> {
        let counted = self.counted_columns().into_iter();
        let mut events: Vec<&str> = counted.map(|column| &*column.asked).collect();
        for (_, column) in self.used_columns() {
            if column.source.is_err() && !events.contains(&&*column.asked) {
                events.push(&column.asked);
            }
        }
        events
    }

    pub(crate) fn figures<'a>(
        &'a self,
        tally: &Tally,
        event: &str,
    ) -> Result<Figures<'a>, Reading> {
        look_up(event, |name| self.figures_by_name(tally, name))
    }

    /// The same for a name as columns have it, which is never parsed.
    pub(crate) fn figures_by_name<'a>(&'a self, tally: &Tally, name: &str) -> Option<Figures<'a>> {
        let asked = self.gather(tally, |column| column.asked == name);
        if (asked.as_ref()).is_some_and(|asked| asked.count.calls >= tally.calls) {
            return asked;
        }
        let columns = self.snapshot.columns.iter();
        let opened = columns.filter(|column| column.asked == name);
        let opened: SmallVec<[&str; 2]> = opened.map(|column| &*column.name).collect();
        let is_alias = |column: &Column| column.name == name || opened.contains(&&*column.name);
        self.gather(tally, is_alias)
            .filter(|all| all.count.calls <= tally.calls)
            .or(asked)
    }

    fn gather<'a>(
        &'a self,
        tally: &Tally,
        is_wanted: impl Fn(&Column) -> bool,
    ) -> Option<Figures<'a>> {
        let counts = tally.counts.iter();
        let wanted = counts.filter(|count| is_wanted(self.column(count.column)));
        let wanted: SmallVec<[&Count; 2]> = wanted.collect();
        let merit = |count: &&&Count| (self.column(count.column).source.is_ok(), count.calls);
        let main = wanted.iter().max_by_key(merit)?;
        let (counted, source, count) = Default::default();
        let mut figures = Figures {
            column: self.column(main.column),
            counted,
            source,
            count,
            calls: tally.calls,
            is_interval: self.runs.is_interval,
        };
        for count in wanted {
            let column = self.column(count.column);
            // Processes that opened different events did not count the same thing.
            let is_alike = column.unit == figures.column.unit
                && (column.name == figures.column.name || self.runs.processes <= 1);
            if let (&Ok(source), true) = (&column.source, is_alike) {
                let is_mixed = column.name != figures.column.name
                    || count.gaps.as_ref().is_some_and(|gaps| gaps.mixed > 0);
                let source = if is_mixed { Source::Mixed } else { source };
                figures.source = Some(figures.source.map_or(source, |other| other.and(source)));
                figures.counted.push(count.column);
                figures.count.merge(count);
            }
        }
        Some(figures)
    }
}

impl Figures<'_> {
    pub fn total(&self) -> Reading {
        // An interval's maximum is only a bound, so it may be above a true total.
        let max = if self.is_interval { 0 } else { self.count.max };
        let Count {
            total, exclusive, ..
        } = self.count;
        // An estimate may put the exclusive count a little above a true total.
        if max > total || exclusive > total && (total == 0 || self.count.gaps.is_none()) {
            let why = "it is part of the total of an outer call of the same region";
            return Reading::unavailable(&self.column.name, Error::new(ErrorKind::NotCounted, why));
        }
        self.reading(self.count.total)
    }

    pub fn exclusive(&self) -> Reading {
        let mut reading = self.reading(self.count.exclusive);
        let guessed = self
            .count
            .gaps
            .as_ref()
            .map_or(0, |gaps| gaps.guessed_exclusive);
        if let (&Value::Counted(estimate), 1..) = (&reading.value, guessed) {
            let coverage = self.calls.saturating_sub(guessed) as f64 / self.calls as f64;
            reading.value = Value::Scaled { estimate, coverage };
        }
        reading
    }

    /// The reading of `sum`, which is the total or a part of it.
    fn reading(&self, sum: u64) -> Reading {
        let mut reading = self.column.reading(|| self.value(sum));
        reading.source = reading.source.and(self.source);
        reading
    }

    fn value(&self, sum: u64) -> Value {
        let gaps = self.count.gaps.as_deref().cloned().unwrap_or_default();
        let whole = self
            .count
            .calls
            .saturating_sub(gaps.scaled + gaps.unscheduled + gaps.partial);
        let coverage = (whole as f64 + gaps.covered as f64 / 1e6) / self.calls as f64;
        if whole == self.calls {
            return Value::Counted(sum);
        }
        if coverage == 0.0 {
            return if gaps.unscheduled > 0 {
                Coverage::Scaled(0.0)
            } else {
                Coverage::Partial(0.0)
            }
            .value(0);
        }
        if gaps.partial > 0 || self.count.calls < self.calls {
            return Value::Partial {
                count: sum,
                coverage,
            };
        }
        let factor = self.count.allowance();
        Value::Scaled {
            estimate: (sum as f64 * factor).round() as u64,
            coverage,
        }
    }

    /// The highest count of a call that was counted throughout.
    pub fn max(&self) -> Option<u64> {
        let gaps = self
            .count
            .gaps
            .as_ref()
            .map_or(0, |gaps| gaps.scaled + gaps.unscheduled + gaps.partial);
        (self.count.calls > gaps).then_some(self.count.max)
    }

    pub fn in_call(&self, call: &SlowCall) -> Option<u64> {
        let mut counts = call.counts.iter();
        let (_, count) = counts.find(|(column, _)| self.counted.contains(column))?;
        Some(*count)
    }

    /// Of a region that has these `histograms`.
    pub fn spread<'a>(&self, histograms: &'a [(ColumnId, Buckets)]) -> Spread<'a> {
        Spread {
            buckets: sum_buckets(histograms, &self.counted),
            ceiling: self.count.max,
            max: self.max(),
        }
    }
}

impl Count {
    /// What its sums are multiplied by, to allow for the calls that were not read at all.
    fn allowance(&self) -> f64 {
        let Some(gaps) = &self.gaps else { return 1.0 };
        let whole = (self.calls).saturating_sub(gaps.scaled + gaps.unscheduled + gaps.partial);
        let total = self.total as f64;
        // Calls that missed their turn are short, like those that had a turn to themselves.
        let typical_share = match (whole, self.total) {
            (0, _) | (_, 0) => 1.0 / (whole + gaps.scaled) as f64,
            _ => (total - gaps.scaled_total as f64) / whole as f64 / total,
        };
        1.0 + typical_share * gaps.unscheduled as f64
    }
}

impl Tally {
    /// With its unread calls estimated from its own read ones. That must come before it is added to
    /// another, whose calls may be unlike these and read more often.
    pub(super) fn extrapolated(&self) -> Cow<'_, Self> {
        let mut tally = Cow::Borrowed(self);
        for (at, count) in self.counts.iter().enumerate() {
            let has_basis =
                |gaps: &&Gaps| gaps.partial == 0 && (1..count.calls).contains(&gaps.unscheduled);
            let Some(gaps) = count.gaps.as_deref().filter(has_basis) else {
                continue;
            };
            let [total, exclusive] = [count.total, count.exclusive]
                .map(|sum| (sum as f64 * count.allowance()).round() as u64);
            let gaps = Some(Box::new(Gaps {
                scaled: gaps.scaled + gaps.unscheduled,
                scaled_total: (gaps.scaled_total).saturating_add(total.saturating_sub(count.total)),
                unscheduled: 0,
                ..*gaps
            }));
            tally.to_mut().counts[at] = Count {
                total,
                exclusive,
                gaps,
                ..*count
            };
        }
        tally
    }
}
