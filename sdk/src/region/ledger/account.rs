//! The totals of one node. There is one for each thread and call path, so it is kept small.

use std::sync::Arc;

use crate::counter::{BASELINE_COLUMNS, Coverage};
use crate::region::histograms::{Series, SharedRegion};
use crate::region::journal::Word;
use crate::region::record::Finished;
use crate::region::tally::{ColumnId, Count, PathId, SlowCall, Tally};

/// Where a node's calls are reported.
#[derive(Clone)]
pub(crate) struct Destination {
    pub path: PathId,
    pub(in crate::region) region: Arc<SharedRegion>,
    /// False for recursive calls whose outermost call will add their cost.
    pub adds_to_total: bool,
}

pub(super) struct Account {
    pub calls: u64,
    /// The wall time of quiet calls, which is their CPU time too.
    pub quiet: Sum,
    /// The counters of quiet calls.
    pub counters: Box<[Sum]>,
    /// A call that takes longer may be one of its region's slowest.
    pub slow_above: u64,
    pub columns: Arc<[ColumnId]>,
    /// None for the calls that measure our own cost.
    pub destination: Option<Destination>,
    rest: Option<Box<Rest>>,
}

/// One column of calls that were counted throughout.
#[derive(Clone, Copy, Default)]
pub(super) struct Sum {
    total: u64,
    exclusive: u64,
    max: u64,
    /// Calls that counted 0, and that the shared histograms have not been told of.
    pub zeroes: u64,
}

/// What only some nodes have.
#[derive(Default)]
pub(super) struct Rest {
    pub polls: u64,
    pub suspended: u64,
    /// Of calls that were not quiet. Those of the baseline's columns are there first.
    counts: Vec<Count>,
    /// The wall time of calls of which nothing else was measured, and how many they are.
    pub unread: (Sum, u64),
}

impl Sum {
    #[inline(always)]
    pub fn add(&mut self, value: u64, exclusive: u64) {
        self.total = self.total.wrapping_add(value);
        self.exclusive = self.exclusive.wrapping_add(exclusive);
        self.max = self.max.max(value);
    }

    fn count(self) -> Count {
        Count {
            total: self.total,
            exclusive: self.exclusive,
            max: self.max,
            ..Count::default()
        }
    }
}

impl Account {
    pub fn new(
        destination: Option<Destination>,
        columns: Arc<[ColumnId]>,
        counters: usize,
    ) -> Self {
        let slow_above = if destination.is_some() { 0 } else { u64::MAX };
        let counters = vec![Sum::default(); counters].into();
        Self {
            calls: 0,
            quiet: Sum::default(),
            counters,
            slow_above,
            columns,
            destination,
            rest: None,
        }
    }

    pub fn clear(&mut self) {
        *self = Self::new(
            self.destination.take(),
            Arc::clone(&self.columns),
            self.counters.len(),
        );
    }

    #[inline]
    pub fn rest(&mut self) -> &mut Rest {
        self.rest.get_or_insert_default()
    }

    pub fn add_full(&mut self, call: &Finished) {
        self.calls += 1;
        let rest = self.rest();
        rest.polls += call.polls;
        rest.suspended += call.suspended;
        rest.counts.resize_with(call.samples.len(), Count::default);
        rest.counts
            .iter_mut()
            .zip(&call.samples)
            .for_each(|(count, sample)| count.add(sample));
    }

    #[cold]
    #[inline(never)]
    pub fn offer_slow(&mut self, thread: u32, record: &[Word]) {
        let Some(Destination { region, .. }) = &self.destination else {
            return;
        };
        let call = Finished::read(record);
        let columns = self.columns.iter().zip(&call.samples);
        let whole = columns.filter(|(_, sample)| sample.coverage == Coverage::Whole);
        let counts = whole
            .map(|(&column, sample)| (column, sample.value))
            .collect();
        let wall = call.samples[0].value;
        self.slow_above = region.offer_slow(SlowCall {
            wall,
            thread,
            start: call.start,
            counts,
        });
    }

    /// Also tells the shared histograms of its zeroes.
    pub fn snapshot(&mut self) -> Option<(PathId, Tally)> {
        let destination = self.destination.as_ref().filter(|_| self.calls > 0)?;
        let sums = self
            .counters
            .iter_mut()
            .zip(&self.columns[BASELINE_COLUMNS..]);
        destination.region.record(
            sums.map(|(sum, &column)| (Series::Column(column), 0, std::mem::take(&mut sum.zeroes))),
        );

        let count_at = |(at, &column): (usize, _)| {
            let quiet = match at.checked_sub(BASELINE_COLUMNS) {
                Some(counter) => self.counters.get(counter),
                // Wall time and CPU time.
                None => (at < 2).then_some(&self.quiet),
            };
            let mut count = Count {
                column,
                calls: self.calls,
                ..quiet.copied().unwrap_or_default().count()
            };
            if let Some(rest) = &self.rest {
                rest.counts.get(at).inspect(|full| count.merge(full));
                match rest.unread {
                    (_, 0) => {}
                    (wall, _) if at == 0 => count.merge(&wall.count()),
                    (_, calls) => count.gaps.get_or_insert_default().unscheduled += calls,
                }
            }
            if !destination.adds_to_total {
                count.total = 0;
                count.gaps.iter_mut().for_each(|gaps| gaps.scaled_total = 0);
            }
            count
        };
        let (polls, suspended) = self
            .rest
            .as_ref()
            .map_or((0, 0), |rest| (rest.polls, rest.suspended));
        let counts = self.columns.iter().enumerate().map(count_at).collect();
        Some((
            destination.path,
            Tally {
                calls: self.calls,
                polls,
                suspended,
                counts,
            },
        ))
    }
}
