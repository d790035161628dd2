//! Sampling the clock steadily, or in pulses while threads switch often.
//!
//! The kernel sets a thread's sampling timer each time that it gets a CPU, which can take 10 µs in
//! a virtual machine. So a program that switches often is sampled that much faster for a small
//! part of the time, which gives as many samples.

use std::thread::sleep;
use std::time::{Duration, Instant};

use super::Observer;
use crate::event::Rate;
use crate::sample::recorder::{Plan, Recorder, Request};
use crate::{Result, Scope, sys};

/// Samples for each second that a thread runs.
pub(super) const FREQUENCY: u64 = 499;

/// Pulses are this many times as fast, and take one part in this many of the time.
const COMPRESSION: u32 = 40;

/// The indexes of the plan's events.
const STEADY: usize = 1;
const PULSED: usize = 2;

/// Switches for each second of a busy CPU: from how many the clock pulses, and until how few.
const MANY_SWITCHES: f64 = 3000.0;
const FEW_SWITCHES: f64 = 1500.0;

/// Adds the clocks to `plan`.
pub(super) fn plan(plan: Plan) -> Result<Plan> {
    let request = |name: &str, rate| {
        Result::<_>::Ok(Request {
            event: name.parse()?,
            rate,
            joins_previous: false,
        })
    };
    let fast = FREQUENCY * u64::from(COMPRESSION);
    Ok(Plan {
        requests: vec![
            // The first tells of new threads and mappings, which it would miss in a pause.
            request("dummy:u", Rate::Period(0))?,
            request("cpu-clock:u", Rate::Frequency(FREQUENCY))?,
            request("cpu-clock:u", Rate::Frequency(fast))?,
        ],
        paused: vec![PULSED],
        ..plan
    })
}

/// The CPU time that `nanos` of the plan's event `event` stand for.
pub(super) fn cpu_nanos(event: usize, nanos: u64) -> u64 {
    match event {
        PULSED => nanos.saturating_mul(COMPRESSION.into()),
        _ => nanos,
    }
}

pub(super) struct Clock<'a> {
    recorder: &'a Recorder<Observer>,
    latest: Activity,
    /// While it pulses, the seconds of pulse that are due.
    owed: Option<f64>,
}

impl<'a> Clock<'a> {
    pub fn new(recorder: &'a Recorder<Observer>) -> Self {
        Self {
            recorder,
            latest: Activity::now(),
            owed: None,
        }
    }

    /// Chooses how to sample, and gives a pulse if one is due. To be called every few milliseconds.
    pub fn beat(&mut self) {
        /// A shorter time says too little of the rate, and a longer one was a stop of the process.
        const SHORTEST: Duration = Duration::from_millis(15);
        const LONGEST: Duration = Duration::from_millis(100);
        let elapsed = self.latest.time.elapsed();
        if elapsed < SHORTEST {
            return;
        }
        let before = std::mem::replace(&mut self.latest, Activity::now());
        let rate = self.latest.switch_rate_since(&before);
        let was_pulsing = self.is_pulsing();
        let pulses = rate > MANY_SWITCHES || (was_pulsing && rate > FEW_SWITCHES);
        if pulses != was_pulsing {
            self.recorder.set_paused(STEADY, pulses);
            self.owed = pulses.then_some(0.0);
        } else if let Some(owed) = self.owed {
            let owed = owed + (elapsed.min(LONGEST) / COMPRESSION).as_secs_f64();
            // A pulse that ran over is made up for, but not by a long silence.
            let most_ahead = (LONGEST / COMPRESSION).as_secs_f64();
            self.owed = Some((owed - self.pulse(owed).as_secs_f64()).max(-most_ahead));
        }
    }

    pub fn is_pulsing(&self) -> bool {
        self.owed.is_some()
    }

    /// Returns how long the pulse really was.
    fn pulse(&self, seconds: f64) -> Duration {
        let Ok(length) = Duration::try_from_secs_f64(seconds) else {
            return Duration::ZERO;
        };
        // Each thread's pulse starts and ends about as far into these calls.
        let start = Instant::now();
        self.recorder.set_paused(PULSED, false);
        sleep(length.saturating_sub(start.elapsed()));
        let length = start.elapsed();
        self.recorder.set_paused(PULSED, true);
        length
    }
}

/// What the process has done so far.
struct Activity {
    time: Instant,
    switches: u64,
    cpu_nanos: u64,
}

impl Activity {
    fn now() -> Self {
        let usage = sys::usage(Scope::Process).unwrap_or_default();
        Self {
            time: Instant::now(),
            switches: usage.switches,
            cpu_nanos: usage.user_nanos + usage.system_nanos,
        }
    }

    /// With under one busy CPU, all of the switches may hold up one chain of threads.
    fn switch_rate_since(&self, before: &Self) -> f64 {
        let on_cpus = Duration::from_nanos(self.cpu_nanos.saturating_sub(before.cpu_nanos));
        let switches = self.switches.saturating_sub(before.switches);
        switches as f64 / on_cpus.max(self.time - before.time).as_secs_f64()
    }
}
