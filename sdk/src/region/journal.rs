//! The hand-off of finished calls from the thread that makes them to any that reads them.
//!
//! The owner appends records and publishes its length, with no lock. Whoever holds the books may
//! fold what is published. An owner whose buffer is full does that itself, and if a reader has
//! the books it sets the buffer aside instead of waiting.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
#[cfg(not(all(test, loom)))]
use {
    parking_lot::{Mutex, MutexGuard},
    std::sync::atomic::{AtomicU64, AtomicUsize},
};

#[cfg(all(test, loom))]
use model::{AtomicU64, AtomicUsize, Mutex, MutexGuard};

/// The buffer is emptied once it holds this many words. A power of two.
const FULL: usize = if cfg!(all(test, loom)) { 2 } else { 2048 };
/// A record may run this far past that.
const SLACK: usize = if cfg!(all(test, loom)) {
    1
} else {
    super::record::MAX_WORDS
};
/// Rather than set aside more than these 16 MiB, the owner waits.
const MOST_SET_ASIDE: usize = 1 << 21;

pub(super) struct Word(AtomicU64);

impl Word {
    #[inline(always)]
    pub fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }

    #[inline(always)]
    pub fn set(&self, value: u64) {
        self.0.store(value, Relaxed);
    }
}

/// What records are folded into.
pub(super) trait Books {
    /// `words` are whole records.
    fn fold(&mut self, words: &[Word]);
}

#[repr(align(128))] // No two threads' lengths share a cache line.
pub(super) struct Journal<B> {
    words: Box<[Word; FULL + SLACK]>,
    published: AtomicUsize,
    /// Held only to copy words. Taken after `books`.
    inbox: Mutex<Inbox>,
    books: Mutex<B>,
}

#[derive(Default)]
struct Inbox {
    /// How many of the buffer's words have been taken.
    taken: usize,
    set_aside: Vec<Word>,
}

impl<B: Books> Journal<B> {
    pub fn new(books: B) -> Self {
        // Not built on the stack, which may be small, and not zeroes, which would fault in a region.
        let words: Box<[Word]> = (0..FULL + SLACK).map(|_| Word(AtomicU64::new(1))).collect();
        let words = words
            .try_into()
            .unwrap_or_else(|_| unreachable!("it has that length"));
        let (inbox, books) = (Mutex::new(Inbox::default()), Mutex::new(books));
        Self {
            words,
            published: AtomicUsize::new(0),
            inbox,
            books,
        }
    }

    /// For the owner: where the next record goes.
    #[inline(always)]
    pub fn end(&self) -> usize {
        self.published.load(Relaxed) % FULL
    }

    /// For the owner: room for any record at `at`. The last record stays there until the next.
    #[inline(always)]
    pub fn words_at(&self, at: usize) -> &[Word] {
        &self.words[at % FULL..][..SLACK]
    }

    /// For the owner. If it returns true, call [`empty`](Self::empty) before the next record.
    #[inline(always)]
    #[must_use]
    pub fn publish(&self, end: usize) -> bool {
        self.published.store(end, Release);
        end >= FULL
    }

    /// For the owner.
    pub fn empty(&self) {
        let is_overdue = || self.inbox.lock().set_aside.len() > MOST_SET_ASIDE;
        let books = self
            .books
            .try_lock()
            .or_else(|| is_overdue().then(|| self.books.lock()));
        let mut inbox = self.inbox.lock();
        match books {
            Some(mut books) => {
                books.fold(&std::mem::take(&mut inbox.set_aside));
                books.fold(&self.words[inbox.taken..self.published.load(Relaxed)]);
            }
            None => self.set_aside(&mut inbox),
        }
        inbox.taken = 0;
        self.published.store(0, Relaxed);
    }

    /// The books, with every record that has been published folded in.
    pub fn settle(&self) -> MutexGuard<'_, B> {
        let mut books = self.books.lock();
        let mut inbox = self.inbox.lock();
        self.set_aside(&mut inbox);
        let words = std::mem::take(&mut inbox.set_aside);
        drop(inbox);
        books.fold(&words);
        books
    }

    /// The books as they are.
    pub fn books(&self) -> MutexGuard<'_, B> {
        self.books.lock()
    }

    fn set_aside(&self, inbox: &mut Inbox) {
        let published = self.published.load(Acquire);
        let words = &self.words[std::mem::replace(&mut inbox.taken, published)..published];
        inbox
            .set_aside
            .extend(words.iter().map(|word| Word(AtomicU64::new(word.get()))));
    }
}

#[cfg(all(test, loom))]
mod model {
    use loom::sync::Arc;
    pub use loom::sync::MutexGuard;
    pub use loom::sync::atomic::{AtomicU64, AtomicUsize};

    use super::{Books, Journal, Word};

    /// loom's mutex, in the shape of parking_lot's.
    pub struct Mutex<T>(loom::sync::Mutex<T>);

    impl<T> Mutex<T> {
        pub fn new(value: T) -> Self {
            Self(loom::sync::Mutex::new(value))
        }
        pub fn lock(&self) -> MutexGuard<'_, T> {
            self.0.lock().unwrap()
        }
        pub fn try_lock(&self) -> Option<MutexGuard<'_, T>> {
            self.0.try_lock().ok()
        }
    }

    impl Books for Vec<u64> {
        fn fold(&mut self, words: &[Word]) {
            self.extend(words.iter().map(Word::get));
        }
    }

    #[test]
    fn a_reader_gets_every_finished_record_once_and_in_order() {
        const RECORDS: u64 = 5;
        loom::model(|| {
            let shared = Arc::new((Journal::new(Vec::new()), AtomicU64::new(0)));
            let owner = loom::thread::spawn({
                let shared = shared.clone();
                move || {
                    let (journal, finished) = &*shared;
                    for record in 1..=RECORDS {
                        let at = journal.end();
                        journal.words_at(at)[0].set(record);
                        if journal.publish(at + 1) {
                            journal.empty();
                        }
                        finished.store(record, super::Release);
                    }
                }
            });
            let (journal, finished) = &*shared;
            let finished = finished.load(super::Acquire);
            let seen = journal.settle().clone();
            assert!(seen.len() as u64 >= finished);
            assert!(seen.iter().copied().eq(1..=seen.len() as u64), "{seen:?}");
            owner.join().unwrap();
            assert!(journal.settle().iter().copied().eq(1..=RECORDS));
        });
    }
}
