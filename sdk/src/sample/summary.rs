//! What a recording covered and what it missed.

use std::time::{Duration, SystemTime};

use perf_event_open_sys::bindings::{PERF_COUNT_SW_DUMMY, PERF_TYPE_SOFTWARE, perf_event_attr};
use serde::{Deserialize, Serialize};

/// The totals of one event of a [`Profile`](crate::Profile).
///
/// ```
/// # let Ok(sampler) = perfscope::Sampler::builder().event("cpu-clock").start() else { return };
/// let profile = sampler.stop();
/// for event in profile.events() {
///     println!("{}: {} samples, {} lost", event.name(), event.samples(), event.lost());
/// }
/// ```
#[derive(Clone, Debug)]
pub struct SampledEvent {
    pub(crate) name: String,
    pub(crate) attr: perf_event_attr,
    /// The name in a file, where it is not the one that the attr gives.
    pub(crate) recorded_as: Option<String>,
    pub(crate) samples: u64,
    pub(crate) period: u64,
    /// Records that did not fit in a ring.
    pub(crate) lost: u64,
    pub(crate) dropped_by_hardware: u64,
    pub(crate) throttled: u64,
    /// The kernel's own count over the sampled threads; `None` for a file, or if one was counted twice.
    pub(crate) counted: Option<u64>,
}

impl SampledEvent {
    pub(crate) fn new(name: String, attr: perf_event_attr) -> Self {
        Self {
            name,
            attr,
            recorded_as: None,
            samples: 0,
            period: 0,
            lost: 0,
            dropped_by_hardware: 0,
            throttled: 0,
            counted: None,
        }
    }

    pub(crate) fn add_sample(&mut self, period: u64) {
        self.samples += 1;
        self.period = self.period.saturating_add(period);
    }

    /// Whether this is the event that perf adds only to be told of threads and mappings.
    pub(crate) fn is_bookkeeping(&self) -> bool {
        let is_dummy =
            (self.attr.type_, self.attr.config) == (PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY.into());
        is_dummy && self.samples == 0 && self.lost() == 0
    }

    /// The lines above this event's rows.
    pub(crate) fn header(&self) -> [String; 4] {
        let (kind, config) = (self.attr.type_, self.attr.config);
        let config = if config < 10 {
            config.to_string()
        } else {
            format!("{config:#x}")
        };
        let alias = self
            .recorded_as
            .as_ref()
            .map(|name| format!(", recorded as {name}"));
        [
            format!("Samples: {}", self.samples),
            format!(
                "Event: {} (type {kind}, config {config}){}",
                self.name,
                alias.unwrap_or_default()
            ),
            format!("Event count: {}", self.period),
            self.losses(),
        ]
    }

    pub(crate) fn losses(&self) -> String {
        format!(
            "Lost samples: {}, throttled: {}",
            self.lost(),
            self.throttled
        )
    }

    /// The event that was really opened, such as `cycles:u`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// How many samples the profile holds.
    pub fn samples(&self) -> u64 {
        self.samples
    }

    /// How many events those samples stand for; nanoseconds for a clock.
    pub fn count(&self) -> u64 {
        self.period
    }

    /// How many samples the kernel or the hardware had to drop.
    pub fn lost(&self) -> u64 {
        self.lost.saturating_add(self.dropped_by_hardware)
    }

    /// How many times the kernel paused the event for sampling too fast.
    pub fn throttled(&self) -> u64 {
        self.throttled
    }
}

/// What only a recorder of this process knows. A `perf.data` file keeps it as JSON.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Coverage {
    pub threads_left_out: Option<u64>,
    /// Whether new threads ran unsampled until a search found them.
    pub finds_threads_late: bool,
    /// The share of CPU time that was not sampled, from 0 to 1.
    pub unsampled: Option<f64>,
    pub started: Option<SystemTime>,
    pub duration: Option<Duration>,
    /// Each way in which the recording differs from what was asked for.
    pub notes: Vec<String>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Summary {
    pub events: Vec<SampledEvent>,
    pub coverage: Coverage,
    /// How many samples lack their outer frames.
    pub cut_stacks: u64,
}

impl Summary {
    /// The lines that every report carries about what it missed.
    pub fn gaps(&self) -> Vec<String> {
        let Coverage {
            threads_left_out,
            unsampled,
            notes,
            ..
        } = &self.coverage;
        let threads = threads_left_out.map(|threads| format!("Threads left out: {threads}"));
        let time = unsampled.map(|share| format!("CPU time not sampled: {:.1}%", share * 100.0));
        let cut = (self.cut_stacks > 0).then(|| format!("Cut stacks: {}", self.cut_stacks));
        let notes = notes.iter().map(|note| format!("Note: {note}"));
        threads
            .into_iter()
            .chain(time)
            .chain(cut)
            .chain(notes)
            .collect()
    }
}
