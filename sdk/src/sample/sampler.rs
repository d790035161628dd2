//! The public face of recording.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use super::courier::{Courier, Handler};
use super::profile::Collector;
use super::recorder::{Plan, Recorder, Request};
use super::{memory_events, unwind};
use crate::config::{self, Mode};
use crate::event::Rate;
use crate::{Error, Events, Profile, Result};

/// How a [`Sampler`] finds the callers of the sampled code.
///
/// ```
/// use perfscope::{Sampler, Unwinding};
///
/// // For a program built with `-C force-frame-pointers=yes`.
/// let builder = Sampler::builder().unwinding(Unwinding::FramePointers);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Unwinding {
    /// The kernel copies the top of the stack, and the background thread unwinds it with the
    /// tables that every build has. The default, with 16 KiB.
    Tables {
        /// How much is copied, up to 63 KiB. A stack that goes deeper is marked as cut.
        stack_bytes: u32,
    },
    /// The kernel follows frame pointers for up to 127 frames. This is cheaper, and right only
    /// if the program was built with them.
    FramePointers,
    /// Only the sampled instruction is recorded.
    None,
}

impl Default for Unwinding {
    fn default() -> Self {
        Self::Tables {
            stack_bytes: 16 << 10,
        }
    }
}

impl Unwinding {
    const MOST_STACK_BYTES: u32 = 63 << 10;

    /// How much stack a sample carries.
    pub(super) fn stack_bytes(self) -> u32 {
        match self {
            _ if unwind::REGISTERS == 0 => 0,
            Self::Tables { stack_bytes } => stack_bytes.next_multiple_of(8),
            // Enough to get out of a leaf function or a C library routine that keeps no frame.
            Self::FramePointers => 512,
            Self::None => 0,
        }
    }

    pub(super) fn walks_frame_pointers(self) -> bool {
        self == Self::FramePointers || (self != Self::None && unwind::REGISTERS == 0)
    }
}

/// The settings of a [`Sampler`]. A mistake in them is reported by [`start`](Self::start).
///
/// ```
/// # fn main() -> perfscope::Result<()> {
/// # if perfscope::Sampler::start().is_err() { return Ok(()) }
/// let sampler = perfscope::Sampler::builder().event("page-faults").period(1).start()?;
/// let memory = vec![1u8; 1 << 20];
/// println!("{}", sampler.stop());
/// # Ok(()) }
/// ```
#[must_use = "nothing is sampled until `start`"]
pub struct SamplerBuilder {
    events: Vec<String>,
    samples_memory: bool,
    rate: Rate,
    plan: Plan,
    handover: Option<(Duration, Handler)>,
}

impl SamplerBuilder {
    /// Adds an event, or a list of them, in perf's syntax. With none, the sampler uses `cycles`,
    /// or `cpu-clock` where that does not open. An event's own `period=` or `freq=` term wins.
    pub fn event(mut self, event: impl fmt::Display) -> Self {
        // An `Event` shows its own rate only in this form.
        self.events.push(format!("{event:#}"));
        self
    }

    /// Samples loads and stores in place of events, each with its address, latency and
    /// [`DataSource`](crate::DataSource). It needs Intel PEBS or AMD IBS.
    pub fn memory(mut self) -> Self {
        self.samples_memory = true;
        self
    }

    /// Takes about `hertz` samples for each second that a thread runs. The default is 499.
    pub fn frequency(mut self, hertz: u64) -> Self {
        self.rate = Rate::Frequency(hertz);
        self
    }

    /// Takes one sample in each `events` events, which for a clock are nanoseconds.
    pub fn period(mut self, events: u64) -> Self {
        self.rate = Rate::Period(events);
        self
    }

    /// Samples only the thread that calls [`start`](Self::start).
    pub fn calling_thread(mut self) -> Self {
        self.plan.calling_thread_only = true;
        self
    }

    /// Chooses how call stacks are found.
    pub fn unwinding(mut self, unwinding: Unwinding) -> Self {
        self.plan.unwinding = unwinding;
        self
    }

    /// Gives `handler` the profile of each `interval`, on a thread of its own. Sampling goes on
    /// while it runs, and [`Sampler::stop`] returns what is left.
    pub fn every(
        mut self,
        interval: Duration,
        handler: impl FnMut(Profile) + Send + 'static,
    ) -> Self {
        self.handover = Some((interval, Box::new(handler)));
        self
    }

    /// Starts sampling. While perfscope is switched off, the sampler records nothing and its
    /// profile says so.
    ///
    /// # Errors
    ///
    /// If a setting makes no sense, or an event cannot be sampled here.
    pub fn start(self) -> Result<Sampler> {
        self.check()?;
        let events = self
            .events
            .iter()
            .map(|list| list.parse())
            .collect::<Result<Vec<Events>>>()?;
        let mut sampler = Sampler {
            courier: None,
            recorder: None,
        };
        if config::mode() == Mode::Off {
            return Ok(sampler);
        }
        let recorder = Arc::new(
            match events.into_iter().reduce(|all, more| all.join(&more)) {
                Some(events) => self.record(&events)?,
                None if self.samples_memory => {
                    let plan = memory_events::plan(self.rate, self.plan.clone())?;
                    Recorder::start(&plan, Collector::bounded())?
                }
                None => self
                    .record(&"cycles".parse()?)
                    .or_else(|_| self.record(&"cpu-clock".parse()?))?,
            },
        );
        if let Some((interval, handler)) = self.handover {
            sampler.courier = Some(Courier::start(Arc::clone(&recorder), interval, handler)?);
        }
        sampler.recorder = Some(recorder);
        Ok(sampler)
    }

    fn check(&self) -> Result<()> {
        let cause = match (self.rate, self.plan.unwinding, &self.handover) {
            (Rate::Frequency(0), ..) => "the frequency is 0",
            (Rate::Period(period), ..) if period.cast_signed() <= 0 => {
                "the period is not between 1 and 2^63"
            }
            (_, Unwinding::Tables { stack_bytes }, _)
                if !(1..=Unwinding::MOST_STACK_BYTES).contains(&stack_bytes) =>
            {
                "the stack to copy is not between 1 byte and 63 KiB"
            }
            (.., Some((Duration::ZERO, _))) => "the interval between profiles is 0",
            _ if self.samples_memory && !self.events.is_empty() => {
                "`memory` chooses its own events, so none can be added"
            }
            _ => return Ok(()),
        };
        Err(Error::invalid(cause))
    }

    fn record(&self, events: &Events) -> Result<Recorder<Collector>> {
        if events.is_empty() {
            return Err(Error::invalid("there is no event to sample"));
        }
        let request = |event: &crate::Event| Request {
            event: event.clone(),
            rate: event.rate().unwrap_or(self.rate),
            joins_previous: false,
        };
        let plan = Plan {
            requests: events.iter().map(request).collect(),
            ..self.plan.clone()
        };
        Recorder::start(&plan, Collector::bounded())
    }
}

impl fmt::Debug for SamplerBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SamplerBuilder")
            .field("events", &self.events)
            .field("rate", &self.rate)
            .finish_non_exhaustive()
    }
}

/// Samples this process from inside, with no signal and no privilege, until it is stopped or dropped.
///
/// ```
/// # fn main() -> perfscope::Result<()> {
/// # if perfscope::Sampler::start().is_err() { return Ok(()) }
/// let sampler = perfscope::Sampler::builder().event("cpu-clock").frequency(999).start()?;
/// let sum: u64 = (0..2_000_000).map(std::hint::black_box).sum();
/// let profile = sampler.stop();
/// println!("{}", profile.table("comm,symbol,code_page_size")?);
/// # Ok(()) }
/// ```
///
/// A sampler stays with the process that started it. In a forked child it gives empty profiles.
#[must_use = "sampling ends when the sampler is dropped"]
pub struct Sampler {
    courier: Option<Courier>,
    recorder: Option<Arc<Recorder<Collector>>>,
}

impl Sampler {
    /// The default settings: every thread, at 499 Hz, with call stacks.
    pub fn builder() -> SamplerBuilder {
        SamplerBuilder {
            events: Vec::new(),
            samples_memory: false,
            rate: Rate::Frequency(499),
            plan: Plan::default(),
            handover: None,
        }
    }

    /// Starts sampling with the default settings.
    ///
    /// # Errors
    ///
    /// If not even the clock can be sampled here.
    pub fn start() -> Result<Self> {
        Self::builder().start()
    }

    /// Returns what was sampled since the start or the last profile, and goes on sampling.
    pub fn take(&self) -> Profile {
        self.profile(|recorder| recorder.take(Collector::take))
    }

    /// Stops, and returns what was sampled since the start or the last profile.
    pub fn stop(mut self) -> Profile {
        self.courier = None;
        self.profile(|recorder| recorder.finish(Collector::take))
    }

    fn profile(&self, take: impl FnOnce(&Recorder<Collector>) -> Option<Profile>) -> Profile {
        match &self.recorder {
            Some(recorder) => take(recorder)
                .unwrap_or_else(|| Profile::empty("the sampler belongs to the parent process")),
            None => Profile::empty(crate::counter::switched_off()),
        }
    }
}

impl fmt::Debug for Sampler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sampler").finish_non_exhaustive()
    }
}
