//! Which threads are sampled: all by inheritance if the budget allows, else as many as fit.

use std::cmp::Reverse;
use std::time::{Duration, Instant};

use rustc_hash::{FxHashMap, FxHashSet};

use super::budget::{Budget, RingSizes};
use super::plan::Setup;
use super::streams::{Failure, Streams};
use crate::sample::record::Decoder;
use crate::sys::sampling::{CpuTime, is_at_work, present_cpus};
use crate::{Error, Result, sys};

/// The open events, and the threads that they should cover.
pub(super) struct Attacher {
    pub streams: Streams,
    /// The thread that drains the rings, which is not sampled.
    reader: u32,
    sizes: RingSizes,
    /// Set if new threads have to be looked for.
    search: Option<Search>,
    pub left_out: FxHashSet<u32>,
    /// Whether a thread may have both inherited the events and been given its own.
    pub may_have_duplicates: bool,
}

struct Search {
    most_threads: usize,
    cpu_times: FxHashMap<u32, u64>,
}

impl Attacher {
    /// Samples thread `only`, or every thread but `reader`.
    pub fn start(
        setup: Setup,
        only: Option<u32>,
        reader: u32,
        decoder: &mut Decoder,
    ) -> Result<Self> {
        // Offline ones too: a thread would go unsampled on one that came back.
        let cpus = present_cpus().unwrap_or_default();
        let budget = Budget::new(&setup);
        let parts = setup.parts.len();
        let mut this = Self {
            streams: Streams::new(setup),
            reader,
            sizes: budget.ring_sizes(1),
            search: None,
            left_out: FxHashSet::default(),
            may_have_duplicates: false,
        };
        if let Some(tid) = only {
            check(this.streams.attach(tid, this.sizes, decoder))?;
            return Ok(this);
        }

        let threads = this.threads()?;
        if !cpus.is_empty() && (threads.len() * parts + 1) * cpus.len() <= budget.descriptors {
            check(
                this.streams
                    .share_rings(&cpus, reader, budget.ring_sizes(cpus.len())),
            )?;
            this.attach_inherited(threads, decoder)?;
        } else {
            // Half of the memory is for the threads to come.
            this.sizes =
                budget.ring_sizes((2 * threads.len().max(8)).min(budget.descriptors / parts));
            let most_threads = budget
                .rings(this.sizes)
                .min(budget.descriptors / parts)
                .max(1);
            this.search = Some(Search {
                most_threads,
                cpu_times: FxHashMap::default(),
            });
            if let (Some(error), 0) = (
                this.attach_busiest(decoder).refusal,
                this.streams.attached().len(),
            ) {
                return Err(error);
            }
            let note = "too many threads and CPUs for the descriptor limit, so a new thread is sampled only once it is found; raise `ulimit -n`";
            this.streams.setup.notes.push(note.into());
        }
        Ok(this)
    }

    fn threads(&self) -> Result<Vec<u32>> {
        let mut threads = sys::thread_ids()
            .map_err(|error| Error::io("cannot list the threads in /proc/self/task", &error))?;
        threads.retain(|&tid| tid != self.reader);
        Ok(threads)
    }

    fn attach_inherited(&mut self, mut threads: Vec<u32>, decoder: &mut Decoder) -> Result<()> {
        /// Each round needs a thread that was born in the last, of a parent not yet attached.
        const ROUNDS: usize = 12;
        const MOST_WAIT: Duration = Duration::from_millis(50);
        // The newest go first, since they are the likeliest to start others.
        for &tid in threads.iter().rev() {
            check(self.streams.attach(tid, self.sizes, decoder))?;
        }
        // There is no telling whether a thread born meanwhile has inherited the events.
        let mut seen = FxHashSet::from_iter(threads.iter().copied());
        let deadline = Instant::now() + MOST_WAIT;
        for _ in 0..ROUNDS {
            await_births(&threads, deadline);
            threads = self.threads()?;
            threads.retain(|&tid| seen.insert(tid));
            if threads.is_empty() {
                break;
            }
            for &tid in threads.iter().rev() {
                match self.streams.attach(tid, self.sizes, decoder) {
                    Ok(()) => self.may_have_duplicates = true,
                    // What fills a newborn's slots is the breakpoints that it has inherited.
                    Err(Failure::Ended | Failure::NoSlot(_)) => {}
                    Err(_) => drop(self.left_out.insert(tid)),
                }
            }
        }
        Ok(())
    }

    /// Keeps in `left_out` only the threads that still are.
    pub fn forget_past_gaps(&mut self) {
        self.left_out
            .retain(|&tid| !self.streams.is_attached(tid) && CpuTime::exact(Some(tid)).is_some());
    }

    pub fn is_searching(&self) -> bool {
        self.search.is_some()
    }

    /// Attaches the threads that are not yet, those that have run the most since the last call first.
    pub fn attach_busiest(&mut self, decoder: &mut Decoder) -> Outcome {
        /// Bounds the work of one search in a large, busy pool.
        const MOST_SWAPS: usize = 16;
        let mut outcome = Outcome::default();
        let (Ok(threads), Some(search)) = (self.threads(), &mut self.search) else {
            return outcome;
        };
        let now: FxHashMap<_, _> = threads
            .into_iter()
            .filter_map(|tid| Some((tid, CpuTime::exact(Some(tid))?)))
            .collect();
        let before = std::mem::replace(&mut search.cpu_times, now);
        let ran = |tid: &u32| {
            search.cpu_times.get(tid).map_or(0, |now| {
                now.saturating_sub(before.get(tid).copied().unwrap_or(0))
            })
        };

        let mut waiting: Vec<u32> = search
            .cpu_times
            .keys()
            .copied()
            .filter(|&tid| !self.streams.is_attached(tid))
            .collect();
        waiting.sort_by_key(|tid| Reverse(ran(tid)));
        waiting.retain(|&tid| {
            if outcome.refusal.is_some() || self.streams.attached().len() >= search.most_threads {
                return true;
            }
            outcome.refusal = check(self.streams.attach(tid, self.sizes, decoder)).err();
            outcome.refusal.is_some()
        });
        let busy = waiting.iter().filter(|tid| ran(tid) > 0).count();
        outcome.idle = self
            .streams
            .attached()
            .filter(|tid| ran(tid) == 0)
            .take(busy.min(MOST_SWAPS))
            .collect();
        outcome.busy = waiting[..outcome.idle.len()].to_vec();
        self.left_out.extend(&waiting[outcome.idle.len()..]);
        outcome
    }

    /// Gives the places of the idle threads, whose rings must be empty, to the busy ones.
    pub fn swap(&mut self, outcome: &Outcome, decoder: &mut Decoder) {
        for (&idle, &busy) in outcome.idle.iter().zip(&outcome.busy) {
            self.streams.detach(idle, decoder);
            self.left_out.insert(idle);
            if check(self.streams.attach(busy, self.sizes, decoder)).is_err() {
                self.left_out.insert(busy);
            }
        }
    }
}

/// What a search could not do by itself.
#[derive(Default)]
pub(super) struct Outcome {
    /// Attached threads that have not run, and as many that have but found no place.
    pub idle: Vec<u32>,
    busy: Vec<u32>,
    refusal: Option<Error>,
}

/// Waits until none of `parents` can still be in a `clone` that it is in now. That call copies the
/// events some time before the child is listed, and can lose its CPU in between.
fn await_births(parents: &[u32], deadline: Instant) {
    const LONGEST_CLONE_NANOS: u64 = 200_000;
    let own = sys::thread_id();
    let others = parents.iter().filter(|&&tid| tid != own && is_at_work(tid));
    let mut busy = Vec::from_iter(others.map(|&tid| (tid, CpuTime::exact(Some(tid)))));
    while !busy.is_empty() && Instant::now() < deadline {
        std::thread::sleep(Duration::from_nanos(LONGEST_CLONE_NANOS));
        busy.retain(|&(tid, start)| {
            let times = CpuTime::exact(Some(tid)).zip(start);
            times.is_some_and(|(now, start)| now < start + LONGEST_CLONE_NANOS) && is_at_work(tid)
        });
    }
}

/// A thread that has ended is no error.
fn check(result: Result<(), Failure>) -> Result<()> {
    result
        .err()
        .and_then(Failure::into_error)
        .map_or(Ok(()), Err)
}
