//! The threads that are measuring, and what ended ones left.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::journal::Journal;
use super::ledger::{Ledger, ThreadSnapshot};
use super::tally::PathId;

/// The latest ended threads are kept apart, as far as these limits allow. The rest are merged.
const ENDED_THREADS: usize = 256;
const ENDED_TALLIES: usize = 65_536;

pub(super) type ThreadJournal = Arc<Journal<Ledger>>;

#[derive(Default)]
pub(super) struct Roster(Mutex<Threads>);

#[derive(Default)]
struct Threads {
    /// By address.
    live: FxHashMap<usize, ThreadJournal>,
    ended: VecDeque<Arc<ThreadSnapshot>>,
    ended_tallies: usize,
    earlier: Arc<ThreadSnapshot>,
    earlier_places: FxHashMap<PathId, usize>,
}

impl Roster {
    pub fn join(&self, journal: &ThreadJournal) {
        self.0
            .lock()
            .live
            .insert(Arc::as_ptr(journal).addr(), Arc::clone(journal));
    }

    pub fn leave(&self, journal: &ThreadJournal) {
        // The ledger stays locked, so that a reset comes wholly before or after. It also stays
        // whole, for a report that has seen the thread alive.
        let mut ledger = journal.settle();
        let snapshot = ledger.snapshot(true);
        let mut threads = self.0.lock();
        threads.live.remove(&Arc::as_ptr(journal).addr());
        threads.keep(snapshot);
    }

    pub fn live(&self) -> Vec<ThreadJournal> {
        self.0.lock().live.values().cloned().collect()
    }

    pub fn snapshot(&self) -> Vec<Arc<ThreadSnapshot>> {
        let threads = self.0.lock();
        let live: Vec<_> = threads.live.values().cloned().collect();
        let mut all: Vec<_> = threads
            .ended
            .iter()
            .chain([&threads.earlier])
            .cloned()
            .collect();
        drop(threads);
        all.extend(
            live.iter()
                .map(|journal| Arc::new(journal.settle().snapshot(false))),
        );
        all
    }

    pub fn clear(&self) {
        self.live()
            .iter()
            .for_each(|journal| journal.settle().clear());
        let mut threads = self.0.lock();
        *threads = Threads {
            live: std::mem::take(&mut threads.live),
            ..Threads::default()
        };
    }
}

impl Threads {
    fn keep(&mut self, thread: ThreadSnapshot) {
        if thread.tallies.is_empty() {
            return;
        }
        self.ended_tallies += thread.tallies.len();
        match self
            .ended
            .back_mut()
            .filter(|last| last.id == thread.id && last.tallies.len() < 64)
        {
            // A region that came after the thread's state was retired.
            Some(last) => Arc::make_mut(last).tallies.extend(thread.tallies),
            None => self.ended.push_back(Arc::new(thread)),
        }
        while (self.ended.len() > ENDED_THREADS || self.ended_tallies > ENDED_TALLIES)
            && let Some(oldest) = self.ended.pop_front()
        {
            self.ended_tallies -= oldest.tallies.len();
            let earlier = Arc::make_mut(&mut self.earlier);
            if earlier.tallies.is_empty() {
                (earlier.name, earlier.has_ended) = ("(earlier threads)".to_owned(), true);
                earlier.overheads.clone_from(&oldest.overheads);
            }
            for (path, tally) in &oldest.tallies {
                let at = *self
                    .earlier_places
                    .entry(*path)
                    .or_insert(earlier.tallies.len());
                earlier
                    .tallies
                    .resize_with(earlier.tallies.len().max(at + 1), || {
                        (*path, Default::default())
                    });
                earlier.tallies[at].1.merge(tally);
            }
        }
    }
}
