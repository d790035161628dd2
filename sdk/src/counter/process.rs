//! Counting every thread of the process.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use super::accounted::Accounted;
use super::attach::{Role, attach};
use super::column::Column;
use super::coverage::{Coverage, Step, Times};
use super::fallback::{Opened, with_user_fallback, without_descriptor};
use super::group::{check_size, check_usable, forked};
use super::measurement::Measurement;
use super::refusal::Refusal;
use crate::sys::{self, Clock, Descriptor, Generation};
use crate::{Error, ErrorKind, Event, Events, Result, Scope};

/// Counts the whole process: threads that exist already, such as a pool's, and those that start
/// or end meanwhile. Child processes are left out.
///
/// It takes a descriptor for each event and existing thread. Where those cannot be had, CPU time,
/// faults and switches come from `getrusage` and the process's CPU clock.
///
/// ```
/// # if !cfg!(target_os = "linux") { return Ok(()); }
/// let process = perfscope::Process::start(&"task-clock,page-faults".parse()?)?;
/// std::thread::spawn(|| vec![1_u8; 1 << 20]).join().unwrap();
/// let measurement = process.stop();
/// assert_eq!(measurement.scope(), perfscope::Scope::Process);
/// println!("{measurement}");
/// # Ok::<(), perfscope::Error>(())
/// ```
pub struct Process {
    layout: Arc<[Column]>,
    counters: Vec<Everywhere>,
    start: u64,
    generation: Generation,
}

/// One event on all threads.
enum Everywhere {
    /// For each thread that existed, the event's parts.
    Perf(Vec<Vec<Descriptor>>),
    /// With its count at the start.
    Accounted(Accounted, u64),
    Unavailable,
}

impl Process {
    /// Starts counting `events` on every thread.
    ///
    /// # Errors
    ///
    /// As for [`Group::open`](crate::Group::open).
    pub fn start(events: &Events) -> Result<Self> {
        check_size(events)?;
        let clock = Clock::get();
        let (mut counters, columns): (Vec<_>, Vec<_>) = events.iter().map(Everywhere::open).unzip();
        check_usable(&columns)?;
        let layout = columns.into();
        let start = clock.now();
        counters.iter_mut().for_each(Everywhere::start);
        Ok(Self {
            layout,
            counters,
            start,
            generation: Generation::current(),
        })
    }

    /// What has been counted so far.
    pub fn read(&self) -> Measurement {
        let wall = || Duration::from_nanos(Clock::get().now().saturating_sub(self.start));
        if !self.generation.is_current() {
            return Measurement::absent(Scope::Process, wall(), forked);
        }
        let counters = self.counters.iter().zip(&*self.layout);
        let counts = counters.map(|(counter, column)| counter.read(column.is_scalable));
        let counts = counts
            .map(|count| count.unwrap_or((0, Coverage::Partial(0.0))))
            .collect();
        let mut measurement = Measurement::new(Scope::Process, wall(), Arc::clone(&self.layout));
        measurement.counts = counts;
        measurement
    }

    /// Reads the counters and closes them.
    pub fn stop(self) -> Measurement {
        self.read()
    }
}

impl Everywhere {
    fn open(event: &Event) -> (Self, Column) {
        match open_on_all_threads(event) {
            Ok(opened) => (Self::Perf(opened.handle), opened.column),
            Err(why) => {
                let (kind, column) = without_descriptor(event, why);
                (
                    kind.map_or(Self::Unavailable, |kind| Self::Accounted(kind, 0)),
                    column,
                )
            }
        }
    }

    fn start(&mut self) {
        match self {
            Self::Perf(threads) if threads.iter().flatten().all(|fd| fd.enable().is_ok()) => {}
            Self::Accounted(kind, start) => *start = kind.read(Scope::Process).unwrap_or(0),
            _ => *self = Self::Unavailable,
        }
    }

    fn read(&self, is_scalable: bool) -> Option<(u64, Coverage)> {
        let threads = match self {
            Self::Perf(threads) => threads,
            Self::Accounted(kind, start) => {
                return Some((
                    kind.read(Scope::Process)?.saturating_sub(*start),
                    Coverage::Whole,
                ));
            }
            Self::Unavailable => return None,
        };
        let (mut count, mut times) = (0, Times::default());
        for parts in threads {
            let mut steps = Vec::new();
            for descriptor in parts {
                let mut words = [0; 3];
                descriptor.read(&mut words).ok()?;
                count += words[0];
                steps.push(Step {
                    enabled: words[1],
                    running: words[2],
                });
            }
            times = times.plus(Times::of(&steps));
        }
        let coverage = times.coverage(times.running + times.missed, is_scalable);
        Some((coverage.adjust(count), coverage))
    }
}

/// A thread that starts meanwhile may or may not inherit the event, so then we start again.
fn open_on_all_threads(event: &Event) -> Result<Opened<Vec<Vec<Descriptor>>>> {
    const TRIES: usize = 32;
    let list = || sys::thread_ids().map_err(|error| Error::io("cannot list the threads", &error));
    for _ in 0..TRIES {
        let threads = list()?;
        let open = |event: &Event| {
            let opened = threads
                .iter()
                .map(|&thread| attach(event, Role::Inherited { thread }));
            opened
                .filter(|opened| !matches!(opened, Err(why) if Refusal::is_ended_thread(*why)))
                .collect()
        };
        let opened = with_user_fallback(event, open)?;
        if list()?
            .iter()
            .all(|thread| threads.binary_search(thread).is_ok())
        {
            return Ok(opened);
        }
    }
    Err(Error::new(
        ErrorKind::NotCounted,
        "threads start faster than counters open on them",
    )
    .with_cure("start the measurement before they do"))
}

impl fmt::Debug for Process {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Process").finish_non_exhaustive()
    }
}
