//! What becomes of each record that is drained.

use rustc_hash::FxHashMap;

use super::merge::Consumer;
use super::pace::{Pace, ROUTINE};
use super::plan::Setup;
use crate::config::debug;
use crate::sample::Sink;
use crate::sample::machine::Machine;
use crate::sample::record::{Decoder, Record, Sample, Task};
use crate::sample::summary::SampledEvent;
use crate::sys;

/// A sample's thread, CPU and event.
type Origin = (i32, Option<u32>, usize);

pub(super) struct Dispatch<S> {
    pub sink: S,
    pub decoder: Decoder,
    /// The totals since they were last taken.
    pub events: Vec<SampledEvent>,
    /// Where threads may have an event twice: the id that is heard from each origin.
    pub heard: Option<FxHashMap<Origin, u64>>,
    /// Whether the kernel's counts hold more than this process's events, once each.
    pub are_counts_inflated: bool,
    /// Whether a new thread is sampled from birth, so that a record tells when it is named.
    pub follows_births: bool,
    pub machine: Machine,
    pid: i32,
    data_mappings: bool,
    maps_pace: Pace,
}

impl<S: Sink> Dispatch<S> {
    pub fn new(setup: &Setup, sink: S) -> Self {
        let mut decoder = Decoder::default();
        let mut events = Vec::new();
        for part in &setup.parts {
            // The parts of an event differ only in their PMU.
            if part.event == events.len() {
                decoder.add_event(&part.attr);
                events.push(SampledEvent::new(
                    setup.events[part.event].to_string(),
                    part.attr,
                ));
            }
        }
        Self {
            sink,
            decoder,
            events,
            heard: None,
            are_counts_inflated: false,
            follows_births: false,
            machine: Machine::own(),
            pid: std::process::id() as i32,
            data_mappings: setup.data_mappings,
            maps_pace: Pace::new(),
        }
    }

    pub fn read_maps(&mut self) {
        self.machine.read_own_maps(self.pid, self.data_mappings);
    }

    /// Reads the names of `threads` now, as they may have ended when their samples are read.
    pub fn meet(&mut self, threads: &mut Vec<u32>) {
        for tid in threads.drain(..) {
            self.machine.read_own_thread(Task {
                pid: self.pid,
                tid: tid as i32,
            });
        }
    }

    /// Catches up on the records that were lost, or that a thread that is not sampled caused.
    pub fn tidy(&mut self) {
        self.read_maps();
        if let Ok(threads) = sys::thread_ids() {
            let is_alive = |tid: i32| threads.binary_search(&(tid as u32)).is_ok();
            self.machine.forget_threads(is_alive);
            if let Some(heard) = &mut self.heard {
                heard.retain(|&(tid, ..), _| is_alive(tid));
            }
        }
    }

    fn sample(&mut self, sample: &Sample<'_>) {
        if let (Some(heard), Some(id)) = (&mut self.heard, sample.id)
            && *heard
                .entry((sample.task.tid, sample.cpu, sample.event))
                .or_insert(id)
                != id
        {
            self.are_counts_inflated = true;
            return;
        }
        self.machine.view(self.pid).mapping(sample.mode, sample.ip);
        if self.machine.take_missed() && self.maps_pace.allows(ROUTINE) {
            self.maps_pace
                .run(|| self.machine.read_own_maps(self.pid, self.data_mappings));
        }
        self.events[sample.event].add_sample(sample.period);
        self.sink.sample(sample, &mut self.machine);
    }
}

impl<S: Sink> Consumer for Dispatch<S> {
    fn time(&self, record: &[u8]) -> Option<u64> {
        self.decoder.time(record)
    }

    fn consume(&mut self, record: &[u8]) {
        match self.decoder.decode(record) {
            Ok(Record::Lost { event, count }) => self.events[event].lost += count,
            Ok(Record::LostSamples { event, count }) => {
                self.events[event].dropped_by_hardware += count
            }
            Ok(Record::Throttle { event }) => self.events[event].throttled += 1,
            // Before Linux 5.13 a child process inherits the events too.
            Ok(Record::Sample(sample)) if sample.task.pid != self.pid => {
                self.are_counts_inflated = true
            }
            Ok(record) if record.pid() != Some(self.pid) => {}
            Ok(Record::Fork { .. }) if !self.follows_births => {}
            Ok(Record::Sample(sample)) => self.sample(&sample),
            Ok(record) => self.machine.apply(&record),
            Err(error) => debug!("a record was skipped: {error}"),
        }
    }
}
