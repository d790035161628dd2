//! One thread's totals, and the folding of its records into them.

#[cfg(feature = "timeline")]
mod span;

use std::sync::Arc;

use serde::{Deserialize, Serialize};

#[cfg(feature = "timeline")]
pub(super) use self::span::Span;
use super::batch::{Batch, Stream};
use super::histograms::{Series, SharedRegion};
use super::journal::{Books, Word};
use super::record::{Finished, Header, Kind, NodeId, QUIET_WORDS};
use super::tally::{ColumnId, Count, Overhead, PathId, SlowCall, Tally};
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
    /// Calls of which only the wall time was measured.
    unread: u64,
    /// A call that takes longer may be one of its region's slowest.
    slow_above: u64,
    tally: Tally,
    /// None for the calls that measure our own cost.
    destination: Option<Destination>,
}

impl Ledger {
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
            unread: 0,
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
        let (stream, mut table) = (Stream::of(header.node()), self.batch.table());
        let (mut calls, mut quiet) = (0, std::mem::take(&mut account.quiet));
        while let Some((record, rest)) = words.split_at_checked(header.words())
            && record[0].get() == header.0
        {
            let wall = record[2].get();
            calls += 1;
            quiet.add_whole(wall, record[3].get());
            table.add(stream.at(Stream::QUIET), wall);
            let counts = &mut account.tally.counts[BASELINE_COLUMNS..][..header.counters()];
            for (at, (count, [value, exclusive])) in counts
                .iter_mut()
                .zip(record[QUIET_WORDS..].as_chunks().0)
                .enumerate()
            {
                let value = value.get();
                count.add_whole(value, exclusive.get());
                table.add(stream.at(BASELINE_COLUMNS + at), value);
            }
            if let (Kind::QuietPolled, [.., polls, suspended]) = (header.kind(), record) {
                account.tally.polls += polls.get();
                account.tally.suspended += suspended.get();
            }
            if wall > account.slow_above {
                account.offer_slow(self.thread, record);
            }
            words = rest;
        }
        account.tally.calls += calls;
        account.quiet = quiet;
        words
    }

    fn fold_unread(&mut self, node: NodeId, record: &[Word]) {
        let (account, wall) = (&mut self.accounts[node as usize], record[2].get());
        account.tally.calls += 1;
        account.unread += 1;
        account.tally.counts[0].add_whole(wall, record[3].get());
        self.batch.table().add(Stream::of(node), wall);
        if wall > account.slow_above {
            account.offer_slow(self.thread, record);
        }
    }

    #[inline(never)]
    fn fold_full(&mut self, record: &[Word]) {
        let call = Finished::read(record);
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
                self.batch
                    .table()
                    .add(Stream::of(call.node).at(at), sample.value);
            }
        }
        if call.samples[0].value > account.slow_above {
            account.offer_slow(self.thread, record);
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
        #[cfg(feature = "timeline")]
        if super::timeline::is_on() {
            super::timeline::offer(self.thread, &self.name, self.spans(words));
        }
        self.batch.size_for(self.accounts.len());
        while let Some(header) = words.first().map(|word| Header(word.get())) {
            // The first arms are the last of their kind with its constants known, which halves its cost.
            let node = header.node();
            words = match header.kind() {
                Kind::Quiet if header.counters() == 0 => {
                    self.fold_quiet(Header::new(node, 0), words)
                }
                Kind::Quiet if header.counters() == 2 => {
                    self.fold_quiet(Header::new(node, 2), words)
                }
                Kind::Quiet if header.counters() == 4 => {
                    self.fold_quiet(Header::new(node, 4), words)
                }
                Kind::Quiet | Kind::QuietPolled => self.fold_quiet(header, words),
                Kind::Unread => {
                    self.fold_unread(node, words);
                    &words[QUIET_WORDS..]
                }
                Kind::Full => {
                    self.fold_full(words);
                    &words[header.words()..]
                }
            };
        }
        self.feed_histograms();
    }
}

impl Account {
    #[cold]
    #[inline(never)]
    fn offer_slow(&mut self, thread: u32, record: &[Word]) {
        let call = Finished::read(record);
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
        for count in tally.counts[1..].iter_mut().filter(|_| self.unread > 0) {
            count.gaps.get_or_insert_default().unscheduled += self.unread;
        }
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
