//! Records as a timeline takes them.

use super::Ledger;
use crate::counter::BASELINE_COLUMNS;
use crate::region::journal::Word;
use crate::region::record::{self, Header, Kind};
use crate::region::tally::{ColumnId, PathId, Sample};

/// One finished call, for a timeline.
pub(crate) struct Span<'a> {
    pub path: PathId,
    /// On the [`Clock`](crate::sys::Clock).
    pub start: u64,
    header: Header,
    record: &'a [Word],
    columns: &'a [ColumnId],
}

impl Span<'_> {
    /// For a future, that of its polls alone.
    #[inline]
    pub fn wall(&self) -> u64 {
        record::sample(self.header, self.record, 0).value
    }

    /// Whether it never left the CPU, took no fault and was counted throughout.
    #[inline]
    pub fn is_quiet(&self) -> bool {
        matches!(self.header.kind(), Kind::Quiet | Kind::QuietPolled)
    }

    /// How often it was polled, and the time between its polls.
    #[inline]
    pub fn polls_and_suspended(&self) -> (u64, u64) {
        record::polls_and_suspended(self.header, self.record)
    }

    /// The columns of its CPU time, faults and switches.
    #[inline]
    pub fn baseline(&self) -> [ColumnId; BASELINE_COLUMNS - 1] {
        let columns = &self.columns[1..BASELINE_COLUMNS];
        std::array::from_fn(|at| columns[at])
    }

    /// Its counted columns from `first` on, of wall time, CPU time, faults, switches and any others.
    #[inline]
    pub fn samples_from(&self, first: usize) -> impl Iterator<Item = (ColumnId, Sample)> {
        let sample = |at| record::sample(self.header, self.record, at);
        (first..BASELINE_COLUMNS + self.header.counters())
            .map(move |at| (self.columns[at], sample(at)))
    }
}

impl Ledger {
    pub(super) fn spans<'a>(&'a self, mut words: &'a [Word]) -> impl Iterator<Item = Span<'a>> {
        let records = std::iter::from_fn(move || {
            let header = Header(words.first()?.get());
            Some((header, words.split_off(..header.words())?))
        });
        records.filter_map(|(header, record)| {
            let account = &self.accounts[header.node() as usize];
            let path = account.destination.as_ref()?.path;
            Some(Span {
                path,
                start: record[1].get(),
                header,
                record,
                columns: &account.columns,
            })
        })
    }
}
