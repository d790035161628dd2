//! One thread's totals, and the folding of its records into them.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::batch::{Batch, Stream};
use super::histograms::{Series, SharedRegion};
use super::journal::{Books, Word};
use super::record::{self, Finished, Header, Kind, QUIET_WORDS};
use super::tally::{ColumnId, Count, Overhead, PathId, Sample, SlowCall, Tally};
use super::timeline;
use crate::counter::{BASELINE_COLUMNS, Coverage};

/// What one thread has recorded.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct ThreadSnapshot {
    pub id: u32,
    pub name: String,
    pub has_ended: bool,
    /// A path may stand more than once.
    pub tallies: Vec<(PathId, Tally)>,
    pub overheads: Vec<Overhead>,
}

pub(super) struct Ledger {
    pub thread: u32,
    pub name: String,
    pub overheads: Vec<Overhead>,
    /// By node.
    accounts: Vec<Account>,
    batch: Batch,
}

/// Where a node's calls are reported.
#[derive(Clone)]
pub(super) struct Destination {
    pub path: PathId,
    pub region: Arc<SharedRegion>,
    /// False for recursive calls whose outermost call will add their cost.
    pub adds_to_total: bool,
}

struct Account {
    /// The wall time of quiet calls, which `tally` leaves out of the baseline's columns.
    quiet: Count,
    /// A call that takes longer may be one of its region's slowest.
    slow_above: u64,
    tally: Tally,
    /// None for the calls that measure our own cost.
    destination: Option<Destination>,
}

/// One finished call, for a timeline.
pub(super) struct Span<'a> {
    pub path: PathId,
    /// On the [`Clock`](crate::sys::Clock).
    pub start: u64,
    header: Header,
    record: &'a [Word],
    counts: &'a [Count],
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
        self.header.kind() != Kind::Full
    }

    /// How often it was polled, and the time between its polls.
    #[inline]
    pub fn polls_and_suspended(&self) -> (u64, u64) {
        record::polls_and_suspended(self.header, self.record)
    }

    /// Its counted columns: wall time, CPU time, faults, switches, then any others.
    #[inline]
    pub fn samples(&self) -> impl Iterator<Item = (ColumnId, Sample)> {
        let counted = self.counts[..BASELINE_COLUMNS + self.header.counters()]
            .iter()
            .enumerate();
        counted.map(|(at, count)| (count.column, record::sample(self.header, self.record, at)))
    }
}

impl Ledger {
    fn spans<'a>(&'a self, mut words: &'a [Word]) -> impl Iterator<Item = Span<'a>> {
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
                counts: &account.tally.counts,
            })
        })
    }

    pub fn new(thread: u32, name: String) -> Self {
        Self {
            thread,
            name,
            overheads: Vec::new(),
            accounts: Vec::new(),
            batch: Batch::default(),
        }
    }

    /// Opens the next node's account.
    pub fn add_account(&mut self, destination: Option<Destination>, columns: &[ColumnId]) {
        let counts = columns
            .iter()
            .map(|&column| Count {
                column,
                ..Count::default()
            })
            .collect();
        let tally = Tally {
            counts,
            ..Tally::default()
        };
        let slow_above = if destination.is_some() { 0 } else { u64::MAX };
        self.accounts.push(Account {
            quiet: Count::default(),
            slow_above,
            tally,
            destination,
        });
    }

    /// Also hands all that is batched to the shared histograms.
    pub fn snapshot(&mut self, has_ended: bool) -> ThreadSnapshot {
        self.batch.release_all();
        self.feed_histograms();
        let mut tallies = Vec::with_capacity(self.accounts.len());
        tallies.extend(self.accounts.iter().filter_map(Account::snapshot));
        let (name, overheads) = (self.name.clone(), self.overheads.clone());
        ThreadSnapshot {
            id: self.thread,
            name,
            has_ended,
            tallies,
            overheads,
        }
    }

    pub fn clear(&mut self) {
        self.batch.release_all();
        self.batch.ready.clear();
        for account in std::mem::take(&mut self.accounts) {
            let columns: Vec<_> = account
                .tally
                .counts
                .iter()
                .map(|count| count.column)
                .collect();
            self.add_account(account.destination, &columns);
        }
    }

    /// Folds the records at the start of `words` that have the same `header`, and gives the rest.
    #[inline(always)]
    fn fold_quiet<'a>(&mut self, header: Header, mut words: &'a [Word]) -> &'a [Word] {
        let account = &mut self.accounts[header.node() as usize];
        let stream = |position| Stream::new(header.node(), position);
        while let Some((record, rest)) = words.split_at_checked(header.words())
            && record[0].get() == header.0
        {
            let wall = record[2].get();
            account.tally.calls += 1;
            account.quiet.add_whole(wall, record[3].get());
            self.batch.add(stream(Stream::QUIET), wall);
            let counts = &mut account.tally.counts[BASELINE_COLUMNS..][..header.counters()];
            for (at, (count, pair)) in counts
                .iter_mut()
                .zip(record[QUIET_WORDS..].chunks_exact(2))
                .enumerate()
            {
                count.add_whole(pair[0].get(), pair[1].get());
                self.batch.add(stream(BASELINE_COLUMNS + at), pair[0].get());
            }
            if let (Kind::QuietPolled, [.., polls, suspended]) = (header.kind(), record) {
                account.tally.polls += polls.get();
                account.tally.suspended += suspended.get();
            }
            if wall > account.slow_above {
                account.offer_slow(self.thread, &Finished::read(record));
            }
            words = rest;
        }
        words
    }

    #[inline(never)]
    fn fold_full(&mut self, call: &Finished) {
        let account = &mut self.accounts[call.node as usize];
        account.tally.calls += 1;
        account.tally.polls += call.polls;
        account.tally.suspended += call.suspended;
        for (at, (count, sample)) in account
            .tally
            .counts
            .iter_mut()
            .zip(&call.samples)
            .enumerate()
        {
            count.add(sample);
            if sample.coverage == Coverage::Whole {
                self.batch.add(Stream::new(call.node, at), sample.value);
            }
        }
        if call.samples[0].value > account.slow_above {
            account.offer_slow(self.thread, call);
        }
    }

    fn feed_histograms(&mut self) {
        for heaps in self.batch.ready.chunk_by(|a, b| a.node() == b.node()) {
            let account = &self.accounts[heaps[0].node() as usize];
            let column = |position: usize| account.tally.counts[position].column;
            let series = |position| match position {
                Stream::QUIET => Series::Quiet(std::array::from_fn(column)),
                _ => Series::Column(column(position)),
            };
            if let Some(Destination { region, .. }) = &account.destination {
                region.record(
                    heaps
                        .iter()
                        .map(|heap| (series(heap.position()), heap.bucket(), heap.calls)),
                );
            }
        }
        self.batch.ready.clear();
    }
}

impl Books for Ledger {
    fn fold(&mut self, mut words: &[Word]) {
        if words.is_empty() {
            return;
        }
        if timeline::is_on() {
            timeline::offer(self.thread, &self.name, self.spans(words));
        }
        self.batch.size_for(self.accounts.len());
        while let Some(header) = words.first().map(|word| Header(word.get())) {
            // The first arm is the second with its constants known, which halves its cost.
            words = match header.kind() {
                Kind::Quiet if header.counters() == 0 => {
                    self.fold_quiet(Header::new(header.node(), 0), words)
                }
                Kind::Quiet | Kind::QuietPolled => self.fold_quiet(header, words),
                Kind::Full => {
                    self.fold_full(&Finished::read(words));
                    &words[header.words()..]
                }
            };
        }
        self.feed_histograms();
    }
}

impl Account {
    #[cold]
    fn offer_slow(&mut self, thread: u32, call: &Finished) {
        let Some(Destination { region, .. }) = &self.destination else {
            return;
        };
        let columns = self.tally.counts.iter().zip(&call.samples);
        let whole = columns.filter(|(_, sample)| sample.coverage == Coverage::Whole);
        let counts = whole
            .map(|(count, sample)| (count.column, sample.value))
            .collect();
        let wall = call.samples[0].value;
        self.slow_above = region.offer_slow(SlowCall {
            wall,
            thread,
            start: call.start,
            counts,
        });
    }

    fn snapshot(&self) -> Option<(PathId, Tally)> {
        let destination = self.destination.as_ref().filter(|_| self.tally.calls > 0)?;
        let mut tally = self.tally.clone();
        // Wall time and CPU time.
        tally.counts[..2]
            .iter_mut()
            .for_each(|count| count.merge(&self.quiet));
        for count in &mut tally.counts {
            count.calls = self.tally.calls;
            if !destination.adds_to_total {
                count.total = 0;
                count.gaps.iter_mut().for_each(|gaps| gaps.scaled_total = 0);
            }
        }
        Some((destination.path, tally))
    }
}
