//! Whether the threads had the chance to run at once. If not, no line was slow enough to suspect.

use crate::sample::record::Sample;
use crate::sys::sampling::is_runnable;
use crate::{Error, ErrorKind};

#[derive(Default)]
pub(super) struct Parallelism {
    /// The CPU and time of the latest sample.
    latest: Option<(Option<u32>, u64)>,
    has_several_cpus: bool,
    /// How many samples there are, and how many came while another CPU was being sampled.
    samples: u64,
    in_company: u64,
    /// How often the threads were asked, and how often several wanted a CPU.
    roll_calls: u64,
    crowded: u64,
}

impl Parallelism {
    pub fn samples(&self) -> u64 {
        self.samples
    }

    pub fn note(&mut self, sample: &Sample<'_>) {
        let now = sample.time.unwrap_or(0);
        self.samples += 1;
        if let Some((cpu, time)) = self.latest.replace((sample.cpu, now))
            && cpu != sample.cpu
        {
            self.has_several_cpus = true;
            self.in_company += u64::from(now.abs_diff(time) < sample.period);
        }
    }

    fn is_low(&self) -> bool {
        3 * self.in_company < self.samples
    }

    /// Tells threads that take turns by design from those that have to.
    pub fn call_roll(&mut self, busy_threads: impl Iterator<Item = u32>) {
        const MOST_ASKED: usize = 4;
        let threads = Vec::from_iter(busy_threads.take(MOST_ASKED));
        if self.is_low() && threads.len() >= 2 {
            let runnable = threads.into_iter().filter(|&tid| is_runnable(tid));
            self.roll_calls += 1;
            self.crowded += u64::from(runnable.count() >= 2);
        }
    }

    pub fn obstacle(&self) -> Option<Error> {
        let is_confined = || std::thread::available_parallelism().is_ok_and(|cpus| cpus.get() == 1);
        let (cause, cure) = if !self.has_several_cpus && is_confined() {
            (
                "the program has one CPU, so its threads never ran at once",
                "give it at least two",
            )
        } else if self.is_low() && 2 * self.crowded > self.roll_calls {
            (
                "the threads seldom had a CPU each",
                "run on a machine that is less busy",
            )
        } else {
            return None;
        };
        Some(Error::new(ErrorKind::NotCounted, cause).with_cure(cure))
    }
}
