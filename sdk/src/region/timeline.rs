//! Each finished call, on its way to a timeline.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use crossbeam_channel::{Receiver, Sender, bounded};

use super::ledger::Span;
use super::registry::Registry;
use super::tally::{ColumnId, Path, PathId};
use crate::append_only::AppendOnly;
use crate::counter::{BASELINE_COLUMNS, Column, Coverage};
use crate::sys::Generation;

const CALLS_PER_BATCH: usize = 512;
/// About 32 MiB, or a million calls.
const QUEUED_BATCHES: usize = 2048;
/// Waking the writer costs as much as a batch, so it sleeps until this many are waiting.
const BATCHES_PER_WAKE: usize = 32;

static IS_ON: AtomicBool = AtomicBool::new(false);
/// A forked child makes its own, since its parent's may have been in use.
static QUEUES: AppendOnly<Queue> = AppendOnly::new();

/// The way from measured threads to the one writer.
pub(crate) struct Queue {
    generation: Generation,
    is_claimed: AtomicBool,
    is_open: AtomicBool,
    dropped: AtomicU64,
    full: (Sender<Batch>, Receiver<Batch>),
    /// Written batches come back, so that their memory is used again.
    empty: (Sender<Batch>, Receiver<Batch>),
    bell: (Sender<()>, Receiver<()>),
}

/// Some calls of one thread, in the order that they ended.
#[derive(Default)]
pub(crate) struct Batch {
    pub thread: u32,
    pub thread_name: String,
    /// How many calls, of any thread, had been dropped before these.
    pub dropped_before: u64,
    /// The columns of a quiet call's CPU time, faults and switches.
    pub baseline: [ColumnId; BASELINE_COLUMNS - 1],
    pub calls: Vec<Call>,
    /// Those of each call in turn.
    pub counts: Vec<Counted>,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Call {
    pub path: PathId,
    /// How many of the batch's counts are its own.
    pub counts: u8,
    /// Whether its CPU time is its wall time, with no fault or switch. Its counts leave those out.
    pub is_quiet: bool,
    /// Whether it was polled more than once, so that other calls overlap it.
    pub is_scattered: bool,
    /// On the [`Clock`](crate::sys::Clock).
    pub start: u64,
    pub wall: u64,
    pub suspended: u64,
}

#[derive(Clone, Copy)]
pub(crate) struct Counted {
    pub column: ColumnId,
    pub is_estimate: bool,
    pub value: u64,
}

/// Whether [`offer`] wants to be called.
pub(super) fn is_on() -> bool {
    IS_ON.load(Relaxed)
}

/// Takes one thread's calls, in the order that they ended, and never waits. The thread's ledger is
/// locked, and the caller may be that thread or one that makes a report.
#[inline(never)]
pub(super) fn offer<'a>(thread: u32, thread_name: &str, spans: impl Iterator<Item = Span<'a>>) {
    let Some(queue) = Queue::current().filter(|queue| queue.is_open.load(Relaxed)) else {
        return;
    };
    let mut spans = spans.peekable();
    while spans.peek().is_some() {
        if queue.full.0.is_full() {
            return queue.count_dropped(spans.count());
        }
        let mut batch = queue.empty.1.try_recv().unwrap_or_default();
        (batch.thread, batch.dropped_before) = (thread, queue.dropped());
        thread_name.clone_into(&mut batch.thread_name);
        batch.fill(&mut spans);
        if let Err(refused) = queue.full.0.try_send(batch) {
            queue.count_dropped(refused.into_inner().calls.len());
        }
    }
    if queue.full.0.len() >= BATCHES_PER_WAKE {
        let _ = queue.bell.0.try_send(());
    }
}

impl Batch {
    /// Takes as many of `spans` as fit.
    #[inline]
    fn fill<'a>(&mut self, spans: impl Iterator<Item = Span<'a>>) {
        // The writer's core has these cache lines. One sweep gets them all at once, where each
        // call's own stores would wait for them in turn.
        self.calls.clear();
        self.calls.resize(CALLS_PER_BATCH, Call::default());
        self.counts.clear();
        let (mut baseline, mut filled) = (None, 0);
        for (call, span) in self.calls.iter_mut().zip(spans) {
            filled += 1;
            let own = span.baseline();
            let is_quiet = span.is_quiet() && own == *baseline.get_or_insert(own);
            let before = self.counts.len();
            for (column, sample) in span.samples_from(if is_quiet { BASELINE_COLUMNS } else { 1 }) {
                let is_estimate = match sample.coverage {
                    Coverage::Whole => false,
                    Coverage::Scaled(share) if share > 0.0 => true,
                    _ => continue,
                };
                let value = sample.value;
                self.counts.push(Counted {
                    column,
                    is_estimate,
                    value,
                });
            }
            let (polls, suspended) = span.polls_and_suspended();
            *call = Call {
                path: span.path,
                counts: (self.counts.len() - before) as u8,
                is_quiet,
                is_scattered: polls > 1 || suspended > 0,
                start: span.start,
                wall: span.wall(),
                suspended,
            };
        }
        self.calls.truncate(filled);
        self.baseline = baseline.unwrap_or_default();
    }
}

impl Queue {
    fn current() -> Option<&'static Self> {
        QUEUES.iter().find(|queue| queue.generation.is_current())
    }

    /// Starts taking the calls that finish from now on. None if another writer has not let go.
    pub fn open() -> Option<&'static Self> {
        if Self::current().is_none() {
            QUEUES.push(Self {
                generation: Generation::current(),
                is_claimed: false.into(),
                is_open: false.into(),
                dropped: 0.into(),
                full: bounded(QUEUED_BATCHES),
                empty: bounded(QUEUED_BATCHES),
                bell: bounded(1),
            });
        }
        let queue = Self::current().filter(|queue| !queue.is_claimed.swap(true, Relaxed))?;
        super::settle_all();
        queue.free_batches();
        queue.dropped.store(0, Relaxed);
        queue.is_open.store(true, Relaxed);
        IS_ON.store(true, Relaxed);
        Some(queue)
    }

    /// Takes no more calls.
    pub fn close(&self) {
        IS_ON.store(false, Relaxed);
        self.is_open.store(false, Relaxed);
    }

    /// Lets another writer [`open`](Self::open) it.
    pub fn release(&self) {
        self.close();
        self.free_batches();
        self.is_claimed.store(false, Relaxed);
    }

    fn free_batches(&self) {
        (self.full.1.try_iter().chain(self.empty.1.try_iter())).for_each(drop);
    }

    /// Whether it is this process's, and not that of a parent.
    pub fn is_own(&self) -> bool {
        self.generation.is_current()
    }

    /// Rings when enough is waiting.
    pub fn bell(&self) -> &Receiver<()> {
        &self.bell.1
    }

    /// Hands `write` the batches that are waiting now.
    pub fn drain<E>(&self, mut write: impl FnMut(&Batch) -> Result<(), E>) -> Result<(), E> {
        for batch in self.full.1.try_iter().take(self.full.1.len()) {
            write(&batch)?;
            let _ = self.empty.0.try_send(batch);
        }
        Ok(())
    }

    pub fn count_dropped(&self, calls: usize) {
        self.dropped.fetch_add(calls as u64, Relaxed);
    }

    pub fn dropped(&self) -> u64 {
        self.dropped.load(Relaxed)
    }
}

/// The process's call paths from `first` on, each with its region's name.
pub(crate) fn paths_from(first: usize) -> Vec<(Path, Arc<str>)> {
    Registry::get().paths_from(first)
}

/// The process's columns from `first` on.
pub(crate) fn columns_from(first: usize) -> Vec<Column> {
    Registry::get().columns_from(first)
}
