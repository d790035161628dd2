//! How many calls to make, and what each of them counted.

use std::time::{Duration, Instant};

use super::{Counts, Meter, Routine, Unmetered};
use crate::bench::interval::median;
use crate::{Result, Scope, sys};

/// How long to measure.
#[derive(Clone, Copy, Debug)]
pub(in crate::bench) struct Effort {
    /// The least that one sample takes, with its set-up.
    pub sample: Duration,
    pub total: Duration,
    pub fewest_samples: usize,
    pub most_samples: usize,
}

/// The calls that a series makes. To repeat a plan is to repeat every call, warm-up included, so
/// that code with state goes through the same states.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub(in crate::bench) struct Plan {
    /// In each sample. A power of two.
    pub calls: u64,
    pub samples: usize,
}

impl Plan {
    /// Doubles the calls until they fill a sample, or until they are those of the `earlier` plan.
    pub fn find(routine: &mut Routine, effort: Effort, earlier: Option<Self>) -> Self {
        /// How far past the time allowed an earlier plan is still followed.
        const PATIENCE: u32 = 20;
        let mut calls = 1;
        loop {
            let (busy, wall) = time(|| drop(routine.sample(&mut Unmetered, calls)));
            let is_affordable = |plan: &Self| {
                busy <= effort.sample * PATIENCE
                    || busy.as_secs_f64() * plan.samples as f64
                        <= effort.total.as_secs_f64() * f64::from(PATIENCE)
            };
            match earlier.filter(is_affordable) {
                Some(plan) if plan.calls == calls => return plan,
                Some(plan) if plan.calls > calls => {}
                _ if busy >= effort.sample => {
                    let samples = effort.total.div_duration_f64(wall) as usize;
                    let samples = samples.clamp(effort.fewest_samples, effort.most_samples);
                    return Self { calls, samples };
                }
                _ => {}
            }
            calls *= 2;
        }
    }
}

/// How long `work` was busy, and how long it took. Waiting counts for little towards the first,
/// since it may be for a CPU.
pub(in crate::bench) fn time(work: impl FnOnce()) -> (Duration, Duration) {
    let cpu = || sys::cpu_nanos(Scope::Thread).map(Duration::from_nanos);
    let (cpu_before, start) = (cpu(), Instant::now());
    work();
    let wall = start.elapsed();
    let on_cpu = cpu()
        .zip(cpu_before)
        .map(|(now, before)| now.saturating_sub(before));
    (on_cpu.unwrap_or(wall).max(wall / 20), wall)
}

/// What the meter and the loop themselves count in a sample.
pub(in crate::bench) struct Overhead {
    calls: u64,
    counts: Counts,
}

impl Overhead {
    pub fn measure(routine: &Routine, meter: &mut dyn Meter, calls: u64) -> Self {
        let (mut idle, size) = (routine.idle(), routine.batch_size(calls));
        let batches = (calls / size) as f64;
        let columns = by_column((0..3).map(|_| idle.sample(meter, size)));
        let counts = columns.into_iter().map(|it| Ok(median(&it?) * batches));
        Self {
            calls,
            counts: counts.collect(),
        }
    }

    /// A sample's counts for each call, less the overhead.
    pub fn take_from(&self, sample: Counts) -> Counts {
        let net = |(count, overhead): (Result<f64>, &Result<f64>)| {
            Ok((count? - overhead.clone()?).max(0.0) / self.calls as f64)
        };
        sample.into_iter().zip(&self.counts).map(net).collect()
    }
}

/// For each column, what a call counted in each sample.
pub(in crate::bench) fn series(
    routine: &mut Routine,
    meter: &mut dyn Meter,
    plan: Plan,
) -> Vec<Result<Vec<f64>>> {
    let overhead = Overhead::measure(routine, meter, plan.calls);
    by_column((0..plan.samples).map(|_| overhead.take_from(routine.sample(meter, plan.calls))))
}

/// A column with a gap in any sample is an error.
fn by_column(samples: impl Iterator<Item = Counts>) -> Vec<Result<Vec<f64>>> {
    let samples: Vec<Counts> = samples.collect();
    let column = |at: usize| samples.iter().map(|sample| sample[at].clone()).collect();
    (0..samples.first().map_or(0, Vec::len))
        .map(column)
        .collect()
}
