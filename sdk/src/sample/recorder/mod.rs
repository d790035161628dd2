//! Sampling this process: one background thread drains the kernel's rings into a [`Sink`].

mod attach;
mod budget;
mod dispatch;
mod ledger;
mod merge;
mod pace;
mod plan;
mod streams;

use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::Sink;
use super::machine::Machine;
use super::summary::{SampledEvent, Summary};
use crate::sys::sampling::{Bell, Poll, spawn_without_signals};
use crate::sys::{self, Generation};
use crate::{Error, ErrorKind, Result};
use attach::Attacher;
use dispatch::Dispatch;
use ledger::Ledger;
use pace::{Pace, ROUTINE, URGENT};
pub(crate) use plan::{Plan, Request};

/// A recording in progress. Dropping it ends it.
///
/// It stays with the process that started it: in a forked child each method gives `None`.
pub(crate) struct Recorder<S: Sink> {
    running: Option<(Arc<Shared<S>>, JoinHandle<()>)>,
    generation: Generation,
}

struct Shared<S> {
    state: Mutex<State<S>>,
    closing: AtomicBool,
    bell: Bell,
}

struct State<S> {
    attacher: Attacher,
    dispatch: Dispatch<S>,
    only_thread: Option<u32>,
    ledger: Ledger,
    stopped: bool,
}

impl<S: Sink + Send + 'static> Recorder<S> {
    pub fn start(plan: &Plan, sink: S) -> Result<Self> {
        let exhausted = |error| {
            Error::new(
                ErrorKind::Exhausted,
                format!("cannot start the sampler's thread: {error}"),
            )
        };
        let setup = plan.negotiate()?;
        let bell = Bell::new().map_err(exhausted)?;

        // The reader starts first, so that it does not inherit the events.
        let (tell_id, id) = crossbeam_channel::bounded(1);
        let (hand_over, handed) = crossbeam_channel::bounded::<Arc<Shared<S>>>(1);
        let read = move || {
            if let (Ok(()), Ok(shared)) = (tell_id.send(sys::thread_id()), handed.recv()) {
                shared.read_until_closed();
            }
        };
        let reader = spawn_without_signals("perfscope-rings", read).map_err(exhausted)?;
        let reader_id = id
            .recv()
            .map_err(|error| exhausted(std::io::Error::other(error)))?;

        let only_thread = plan.calling_thread_only.then(sys::thread_id);
        let mut dispatch = Dispatch::new(&setup, sink);
        dispatch.read_maps();
        let ledger = Ledger::now(only_thread, vec![Default::default(); setup.events.len()]);
        let mut attacher =
            match Attacher::start(setup, only_thread, reader_id, &mut dispatch.decoder) {
                Ok(attacher) => attacher,
                Err(error) => {
                    drop(hand_over);
                    drop(reader.join());
                    return Err(error);
                }
            };
        dispatch.meet(&mut attacher.streams.newcomers);
        dispatch.follows_births = attacher.streams.is_inherited();
        dispatch.heard = attacher.may_have_duplicates.then(Default::default);

        let state = Mutex::new(State {
            attacher,
            dispatch,
            only_thread,
            ledger,
            stopped: false,
        });
        let shared = Arc::new(Shared {
            state,
            closing: AtomicBool::new(false),
            bell,
        });
        drop(hand_over.send(Arc::clone(&shared)));
        Ok(Self {
            running: Some((shared, reader)),
            generation: Generation::current(),
        })
    }
}

impl<S: Sink> Recorder<S> {
    fn state(&self) -> Option<parking_lot::MutexGuard<'_, State<S>>> {
        let (shared, _) = self
            .running
            .as_ref()
            .filter(|_| self.generation.is_current())?;
        Some(shared.state.lock())
    }

    /// Brings the sink up to date, and lends it to `take` with the totals since the last call.
    /// The rings are not drained while `take` runs.
    pub fn take<T>(&self, take: impl FnOnce(&mut S, Summary) -> T) -> Option<T> {
        let mut state = self.state()?;
        let summary = state.close_interval();
        Some(take(&mut state.dispatch.sink, summary))
    }

    /// Brings the sink up to date, and lends it to `visit`. The totals run on.
    pub fn visit<T>(&self, visit: impl FnOnce(&mut S, &mut Machine) -> T) -> Option<T> {
        let mut state = self.state()?;
        state.drain();
        let Dispatch { sink, machine, .. } = &mut state.dispatch;
        Some(visit(sink, machine))
    }

    /// Pauses or resumes the plan's request `event`.
    pub fn set_paused(&self, event: usize, is_paused: bool) {
        if let Some(mut state) = self.state().filter(|state| !state.stopped) {
            state.attacher.streams.set_paused(event, is_paused);
        }
    }

    /// Stops sampling, and then does as [`Self::take`].
    pub fn finish<T>(&self, take: impl FnOnce(&mut S, Summary) -> T) -> Option<T> {
        self.state()?.stop();
        self.take(take)
    }
}

impl<S: Sink> Drop for Recorder<S> {
    fn drop(&mut self) {
        let Some((shared, reader)) = self.running.take() else {
            return;
        };
        if !self.generation.is_current() {
            // The reader does not exist here, and may have been changing the state at the fork.
            return std::mem::forget((shared, reader));
        }
        // A forked child's copies of the descriptors would keep the events running.
        shared.state.lock().stop();
        shared.closing.store(true, Relaxed);
        shared.bell.ring();
        drop(reader.join());
    }
}

impl<S: Sink> Shared<S> {
    fn read_until_closed(&self) {
        /// Records are read this soon even if they are few, while the files that they name exist.
        const WAIT: Duration = Duration::from_millis(100);
        const WAIT_WHILE_SEARCHING: Duration = Duration::from_millis(10);
        /// One look may come before a new thread has run, or find no idle one to take the place of.
        const PROMPT_LOOKS: u32 = 3;
        let mut poll = Poll::default();
        let (mut search, mut known_threads, mut looks) = (Pace::new(), None, 0);
        let mut last_tidied = Instant::now();

        while !self.closing.load(Relaxed) {
            let mut state = self.state.lock();
            state.drain();
            poll.hung_up().for_each(|tid| state.detach(tid));

            let is_searching = state.attacher.is_searching() && !state.stopped;
            if is_searching {
                let threads = thread_count();
                if std::mem::replace(&mut known_threads, threads) != threads {
                    looks = 0;
                }
                if search.allows(if looks < PROMPT_LOOKS {
                    URGENT
                } else {
                    ROUTINE
                }) {
                    looks = PROMPT_LOOKS.min(looks + 1);
                    search.run(|| state.search());
                }
            }
            // Inherited events report every mapping, so that only lost records leave gaps.
            let tidy_seconds = if state.attacher.streams.is_inherited() {
                30
            } else {
                1
            };
            if last_tidied.elapsed().as_secs() >= tidy_seconds {
                state.dispatch.tidy();
                last_tidied = Instant::now();
            }

            poll.clear();
            poll.add(self.bell.as_fd(), None);
            state.attacher.streams.add_to(&mut poll);
            parking_lot::MutexGuard::unlock_fair(state);
            poll.wait(if is_searching {
                WAIT_WHILE_SEARCHING
            } else {
                WAIT
            });
        }
    }
}

/// Grows with the number of threads, and costs far less than listing them.
fn thread_count() -> Option<u64> {
    Some(std::fs::metadata("/proc/self/task").ok()?.nlink())
}

impl<S: Sink> State<S> {
    fn drain(&mut self) {
        merge::drain(self.attacher.streams.rings(), &mut self.dispatch);
    }

    fn detach(&mut self, tid: u32) {
        self.attacher
            .streams
            .detach(tid, &mut self.dispatch.decoder);
    }

    fn search(&mut self) {
        let outcome = self.attacher.attach_busiest(&mut self.dispatch.decoder);
        if !outcome.idle.is_empty() {
            outcome
                .idle
                .iter()
                .for_each(|&tid| self.attacher.streams.disable(Some(tid)));
            self.drain();
            self.attacher.swap(&outcome, &mut self.dispatch.decoder);
        }
        self.dispatch.meet(&mut self.attacher.streams.newcomers);
    }

    fn stop(&mut self) {
        if !std::mem::replace(&mut self.stopped, true) {
            self.attacher.streams.disable(None);
        }
    }

    fn close_interval(&mut self) -> Summary {
        let now = Ledger::now(self.only_thread, self.attacher.streams.counts());
        self.drain();
        let fresh = self
            .dispatch
            .events
            .iter()
            .map(|event| SampledEvent::new(event.name.clone(), event.attr))
            .collect();
        let mut events = std::mem::replace(&mut self.dispatch.events, fresh);
        let ended_full = self.stopped && self.attacher.streams.ended_full();
        let setup = &self.attacher.streams.setup;
        let mut coverage = now.since(&self.ledger, &setup.events, &mut events, ended_full);
        self.ledger = now;

        coverage.notes.splice(..0, setup.notes.iter().cloned());
        coverage.finds_threads_late = self.attacher.is_searching();
        coverage.threads_left_out = Some(self.attacher.left_out.len() as u64);
        self.attacher.forget_past_gaps();
        if self.dispatch.are_counts_inflated {
            events.iter_mut().for_each(|event| event.counted = None);
        }
        Summary {
            events,
            coverage,
            ..Summary::default()
        }
    }
}
