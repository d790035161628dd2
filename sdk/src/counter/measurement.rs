//! The result of one stretch of counting.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use smallvec::SmallVec;

use super::column::{Column, WALL, look_up};
use super::coverage::Coverage;
use crate::text::{self, Align, Table};
use crate::{Derived, Error, Events, Reading, Scope};

type Counts = SmallVec<[(u64, Coverage); Measurement::INLINE_COUNTS]>;

/// What one guard, [`Group`](crate::Group) or [`Process`](crate::Process) counted.
///
/// ```
/// let guard = perfscope::Counters::start();
/// std::hint::black_box(vec![1_u8; 1 << 20]);
/// let measurement = guard.stop();
/// if let Some(faults) = measurement.get("page-faults") {
///     println!("{faults} faults in {:?}", measurement.wall());
/// }
/// println!("{measurement}");
/// ```
#[derive(Clone, Debug)]
pub struct Measurement {
    pub(crate) scope: Scope,
    pub(crate) wall: Duration,
    /// None if nothing was measured, which must cost no allocation.
    columns: Option<Arc<[Column]>>,
    /// For each column, as far as they are counted.
    pub(crate) counts: Counts,
    /// Why other events are absent, if not just because nobody asked.
    pub(crate) absence: Option<fn() -> Error>,
}

impl Measurement {
    /// The baseline's columns and the default events.
    pub(crate) const INLINE_COUNTS: usize = 8;

    /// With no counts yet.
    #[inline]
    pub(crate) fn new(scope: Scope, wall: Duration, columns: Arc<[Column]>) -> Self {
        Self::of(scope, wall, columns, Counts::new(), None)
    }

    #[inline(always)]
    pub(crate) fn of(
        scope: Scope,
        wall: Duration,
        columns: Arc<[Column]>,
        counts: Counts,
        absence: Option<fn() -> Error>,
    ) -> Self {
        Self {
            scope,
            wall,
            columns: Some(columns),
            counts,
            absence,
        }
    }

    #[inline]
    pub(crate) fn absent(scope: Scope, wall: Duration, why: fn() -> Error) -> Self {
        Self {
            scope,
            wall,
            columns: None,
            counts: SmallVec::new(),
            absence: Some(why),
        }
    }

    #[inline]
    fn columns(&self) -> &[Column] {
        self.columns.as_deref().unwrap_or_default()
    }

    /// The count of `event`, if it was counted throughout. Any of its names will do.
    #[inline]
    pub fn get(&self, event: &str) -> Option<u64> {
        // Inlined, so that a literal name is compared with no call.
        let index = match self
            .columns()
            .iter()
            .position(|column| column.asked == event)
        {
            Some(index) => index,
            None => self.position(event).ok()?,
        };
        self.columns()[index].source.as_ref().ok()?;
        self.counts
            .get(index)
            .filter(|count| count.1 == Coverage::Whole)
            .map(|count| count.0)
    }

    /// All that is known about `event`: an estimate, or why there is no count.
    pub fn reading(&self, event: &str) -> Reading {
        match (self.position(event), self.absence) {
            (Ok(index), _) => self.reading_at(index),
            (Err(missing), Some(why)) => Reading::unavailable(missing.name, why()),
            (Err(missing), None) => missing,
        }
    }

    /// A reading of each event. Those of a `Group` or `Process` are in the order asked.
    pub fn readings(&self) -> impl Iterator<Item = Reading> {
        let events = (0..self.columns().len()).filter(|&at| self.columns()[at].asked != WALL);
        events.map(|index| self.reading_at(index))
    }

    /// The values of the metrics of `events`, such as IPC, whose inputs were counted together.
    pub fn metrics(&self, events: &Events) -> Vec<Derived> {
        events
            .metrics()
            .iter()
            .filter_map(|metric| Derived::evaluate(metric, |name| self.reading(name)))
            .collect()
    }

    /// The time that passed, which for a guard leaves out perfscope's own system calls and batches.
    /// It is zero for a guard that did not measure, as with `PERFSCOPE=off`.
    pub fn wall(&self) -> Duration {
        self.wall
    }

    /// Whose work this covers.
    pub fn scope(&self) -> Scope {
        self.scope
    }

    fn position(&self, event: &str) -> Result<usize, Reading> {
        let columns = self.columns();
        look_up(event, |name| {
            let asked = columns.iter().position(|column| column.asked == name);
            asked.or_else(|| columns.iter().position(|column| column.name == name))
        })
    }

    fn reading_at(&self, index: usize) -> Reading {
        let (count, coverage) = self
            .counts
            .get(index)
            .copied()
            .unwrap_or((0, Coverage::Partial(0.0)));
        self.columns()[index].reading(|| coverage.value(count))
    }
}

impl fmt::Display for Measurement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut table = Table::new([Align::Right, Align::Left, Align::Left]);
        if !self.wall.is_zero() {
            let wall = text::duration(self.wall.as_nanos() as f64);
            table.row([
                wall,
                WALL.to_owned(),
                format!("counts are of {}", self.scope),
            ]);
        }
        let mut absences: Vec<(Error, Vec<String>)> = Vec::new();
        for reading in self.readings() {
            match &reading.value {
                crate::Value::Unavailable(why) => text::group(&mut absences, why, &reading.name),
                _ => table.row([
                    reading.cell(),
                    reading.name.clone(),
                    reading.remark().unwrap_or_default(),
                ]),
            }
        }
        write!(f, "{table}")?;
        let width = text::line_width();
        for (why, names) in absences {
            text::paragraph(f, &text::unavailable(&names, &why), width)?;
        }
        let absence = self.absence.map(|why| why());
        absence.map_or(Ok(()), |why| {
            text::paragraph(f, &format!("Not measured: {why}."), width)
        })
    }
}
