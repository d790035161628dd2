//! One thread's totals, and the folding of its records into them.

mod account;
#[cfg(feature = "timeline")]
mod span;

use std::sync::Arc;

use self::account::Account;
pub(super) use self::account::Destination;
#[cfg(feature = "timeline")]
pub(super) use self::span::Span;
use super::batch::{Batch, Stream};
use super::histograms::Series;
use super::journal::{Books, Word};
use super::record::{Finished, Header, Kind, NodeId, QUIET_WORDS, unrolled};
use super::tally::{ColumnId, Overhead, PathId, Tally};
use crate::counter::{BASELINE_COLUMNS, Coverage};

/// What one thread has recorded.
#[derive(Clone, Debug, Default)]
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
    #[cfg_attr(not(feature = "timeline"), expect(dead_code))]
    is_reported: bool,
    /// By node.
    accounts: Vec<Account>,
    batch: Batch,
}

impl Ledger {
    pub fn new(thread: u32, name: String, is_reported: bool) -> Self {
        Self {
            thread,
            name,
            is_reported,
            overheads: Vec::new(),
            accounts: Vec::new(),
            batch: Batch::default(),
        }
    }

    /// Opens the next node's account.
    pub fn add_account(
        &mut self,
        destination: Option<Destination>,
        columns: &Arc<[ColumnId]>,
        counters: usize,
    ) {
        self.accounts
            .push(Account::new(destination, Arc::clone(columns), counters));
    }

    /// Also hands all that is batched to the shared histograms.
    pub fn snapshot(&mut self, has_ended: bool) -> ThreadSnapshot {
        self.batch.release_all();
        self.feed_histograms();
        let mut tallies = Vec::with_capacity(self.accounts.len());
        tallies.extend(self.accounts.iter_mut().filter_map(Account::snapshot));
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
        self.accounts.iter_mut().for_each(Account::clear);
    }

    /// Folds the records at the start of `words` that have the same `header`, and gives the rest.
    #[inline(always)]
    fn fold_quiet<'a>(&mut self, header: Header, mut words: &'a [Word]) -> &'a [Word] {
        let account = &mut self.accounts[header.node() as usize];
        let (stream, mut table) = (Stream::of(header.node()), self.batch.table());
        let (mut calls, mut quiet) = (0, account.quiet);
        while let Some((record, rest)) = words.split_at_checked(header.words())
            && record[0].get() == header.0
        {
            let wall = record[2].get();
            calls += 1;
            quiet.add(wall, record[3].get());
            table.add(stream.at(Stream::QUIET), wall);
            if header.counters() > 0 {
                let sums = account.counters[..header.counters()].iter_mut();
                let pairs = record[QUIET_WORDS..].as_chunks().0;
                for (at, (sum, [value, exclusive])) in sums.zip(pairs).enumerate() {
                    match value.get() {
                        0 => sum.zeroes += 1,
                        value => {
                            sum.add(value, exclusive.get());
                            table.add(stream.at(BASELINE_COLUMNS + at), value);
                        }
                    }
                }
            }
            if let (Kind::QuietPolled, [.., polls, suspended]) = (header.kind(), record) {
                let rest = account.rest();
                rest.polls += polls.get();
                rest.suspended += suspended.get();
            }
            if wall > account.slow_above {
                account.offer_slow(self.thread, record);
            }
            words = rest;
        }
        account.calls += calls;
        account.quiet = quiet;
        words
    }

    /// The same for records with counters. Inlined, it would take the others' registers.
    #[inline(never)]
    fn fold_counted<'a>(&mut self, header: Header, words: &'a [Word]) -> &'a [Word] {
        match header.kind() {
            Kind::Quiet => unrolled!(header.counters(), |counters| {
                self.fold_quiet(Header::new(header.node(), counters), words)
            }),
            _ => self.fold_quiet(header, words),
        }
    }

    fn fold_unread(&mut self, node: NodeId, record: &[Word]) {
        let (account, wall) = (&mut self.accounts[node as usize], record[2].get());
        account.calls += 1;
        let (sum, calls) = &mut account.rest().unread;
        sum.add(wall, record[3].get());
        *calls += 1;
        self.batch.table().add(Stream::of(node), wall);
        if wall > account.slow_above {
            account.offer_slow(self.thread, record);
        }
    }

    #[inline(never)]
    fn fold_full(&mut self, record: &[Word]) {
        let call = Finished::read(record);
        let account = &mut self.accounts[call.node as usize];
        account.add_full(&call);
        for (at, sample) in call.samples.iter().enumerate() {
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
            let column = |position: usize| account.columns[position];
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
        if self.is_reported && super::timeline::is_on() {
            super::timeline::offer(self.thread, &self.name, self.spans(words));
        }
        self.batch.size_for(self.accounts.len());
        while let Some(header) = words.first().map(|word| Header(word.get())) {
            // A header that is made anew has its constants known, which halves the cost of a fold.
            let node = header.node();
            words = match header.kind() {
                Kind::Quiet if header.counters() == 0 => {
                    self.fold_quiet(Header::new(node, 0), words)
                }
                Kind::QuietPolled if header.counters() == 0 => {
                    self.fold_quiet(Header::new(node, 0).of_kind(Kind::QuietPolled), words)
                }
                Kind::Quiet | Kind::QuietPolled => self.fold_counted(header, words),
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
