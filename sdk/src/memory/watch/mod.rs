//! Watching one value with the CPU's breakpoints.

mod hits;
mod slots;

use std::fmt;

use super::{forked, take_turn_at_slots};
use crate::config::{self, Mode};
use crate::event::Rate;
use crate::sample::profile::Collector;
use crate::sample::recorder::{Plan, Recorder, Request};
use crate::{Error, Events, Process, Result, Unwinding};
pub use hits::{HitSource, Hits};
use slots::Target;

/// Records who writes, or who reads and writes, one value, on every thread, until it is stopped or
/// dropped. It needs no PMU and no privilege. Each hit costs its thread a few microseconds.
///
/// ```
/// use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
///
/// static TOTAL: AtomicU64 = AtomicU64::new(0);
/// # if perfscope::Watch::writes(&TOTAL).start().is_err() { return Ok(()) }
/// let watch = perfscope::Watch::writes(&TOTAL).start()?;
/// std::thread::spawn(|| TOTAL.store(1, Relaxed)).join().unwrap();
/// TOTAL.store(2, Relaxed);
/// let hits = watch.stop();
/// assert_eq!(hits.total(), Some(2));
/// println!("{hits}");
/// # Ok::<(), perfscope::Error>(())
/// ```
///
/// It watches an address and holds no borrow. If the value moves or is freed, the hits are those
/// of whatever uses that memory next.
#[must_use = "watching ends when the watch is dropped"]
pub struct Watch {
    target: Target,
    recorder: Option<Recorder<Collector>>,
    /// Counts where the recorder could miss a new thread's first hits.
    counter: Option<Process>,
}

/// The settings of a [`Watch`].
///
/// ```
/// use perfscope::{Unwinding, Watch};
///
/// let header = vec![0_u8; 16];
/// let deep = Unwinding::Tables { stack_bytes: 32 << 10 };
/// let builder = Watch::accesses(header.as_ptr()).bytes(header.len()).unwinding(deep);
/// ```
#[derive(Clone, Debug)]
#[must_use = "nothing is watched until `start`"]
pub struct WatchBuilder {
    target: Target,
    unwinding: Unwinding,
}

impl Watch {
    /// Watches for writes to the value at `value`, which is never dereferenced.
    ///
    /// Give what a pointer leads to, as in `&*arc`: `&arc` watches the pointer itself.
    pub fn writes<T>(value: *const T) -> WatchBuilder {
        WatchBuilder::new(value, false)
    }

    /// Watches for reads and writes alike.
    pub fn accesses<T>(value: *const T) -> WatchBuilder {
        WatchBuilder::new(value, true)
    }

    /// Stops, and returns the hits.
    pub fn stop(self) -> Hits {
        let count = self.counter.and_then(|counter| {
            let measurement = counter.stop();
            measurement
                .readings()
                .map(|reading| reading.counted())
                .sum()
        });
        let profile = match &self.recorder {
            Some(recorder) => recorder.finish(Collector::take).ok_or_else(forked),
            None => Err(crate::counter::switched_off()),
        };
        Hits::new(self.target, profile, count)
    }
}

impl WatchBuilder {
    fn new<T>(value: *const T, with_reads: bool) -> Self {
        Self {
            target: Target {
                address: value.addr() as u64,
                length: size_of::<T>() as u64,
                with_reads,
            },
            // Hits can come a hundred times as fast as a sampler's samples, so each carries less.
            unwinding: Unwinding::Tables { stack_bytes: 1536 },
        }
    }

    /// Watches `length` bytes in place of the size of the value: a slice, or a part of a value.
    pub fn bytes(mut self, length: usize) -> Self {
        self.target.length = length as u64;
        self
    }

    /// Chooses how call stacks are found. The default unwinds 1.5 KiB of stack.
    pub fn unwinding(mut self, unwinding: Unwinding) -> Self {
        self.unwinding = unwinding;
        self
    }

    /// Starts watching. While perfscope is switched off, the watch records nothing and says so.
    ///
    /// # Errors
    ///
    /// If the value is empty or needs more breakpoint slots than are free: x86 has four, of up to
    /// 8 aligned bytes each. Or if the kernel refuses breakpoints.
    pub fn start(self) -> Result<Watch> {
        if let Unwinding::Tables { stack_bytes } = self.unwinding
            && !(1..=63 << 10).contains(&stack_bytes)
        {
            return Err(Error::invalid(
                "the stack to copy is not between 1 byte and 63 KiB",
            ));
        }
        let events = self.target.events()?;
        let mut watch = Watch {
            target: self.target,
            recorder: None,
            counter: None,
        };
        if config::mode() == Mode::Off {
            return Ok(watch);
        }
        let every_hit = |event: &crate::Event| Request {
            event: event.clone(),
            rate: Rate::Period(1),
            joins_previous: false,
        };
        let plan = Plan {
            requests: events.iter().map(every_hit).collect(),
            unwinding: self.unwinding,
            ..Plan::default()
        };
        let _turn = take_turn_at_slots();
        let recorder = Recorder::start(&plan, Collector::bounded())?;
        // Hits count from here, where every thread has every slot.
        let so_far = recorder.take(Collector::take);
        if so_far.is_some_and(|profile| profile.summary.coverage.finds_threads_late) {
            watch.counter = second_count(&events);
        }
        watch.recorder = Some(recorder);
        Ok(watch)
    }
}

/// A count that new threads inherit. It takes as many slots again, but far fewer descriptors.
fn second_count(events: &Events) -> Option<Process> {
    (2 * events.len() <= slots::USUAL)
        .then(|| Process::start(events).ok())
        .flatten()
}

impl fmt::Debug for Watch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Watch").field(&self.target).finish()
    }
}
