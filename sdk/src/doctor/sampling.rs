//! The check of sampling: a clock gives one sample for each period of CPU time.

use std::time::{Duration, Instant};

use super::Finding;
use super::checks::empty_loop;
use crate::{Group, Result, Sampler, text};

const PERIOD: Duration = Duration::from_millis(2);
const PERIODS: u32 = 50;
/// A thread that gets little of the CPU is judged on what it got.
const PATIENCE: Duration = Duration::from_secs(2);

pub(super) fn run() -> Result<Finding> {
    let clock = Group::open(&"task-clock".parse()?)?;
    let cpu_time = || Duration::from_nanos(clock.read().get("task-clock").unwrap_or(0));
    let builder = Sampler::builder().event("cpu-clock").calling_thread();
    let sampler = builder.period(PERIOD.as_nanos() as u64).start()?;
    clock.restart();
    let start = Instant::now();
    while cpu_time() < PERIOD * PERIODS && start.elapsed() < PATIENCE {
        empty_loop();
    }
    let spent = cpu_time();
    let samples = sampler.stop().samples();

    let expected = spent.div_duration_f64(PERIOD);
    let evidence = format!(
        "{samples} for {expected:.0} periods of {}",
        text::duration(PERIOD.as_nanos() as f64)
    );
    Ok(
        if (expected / 2.0..=expected * 1.5 + 2.0).contains(&(samples as f64)) {
            Finding::Works {
                evidence,
                cost: None,
                fallback: None,
            }
        } else {
            Finding::Wrong { evidence }
        },
    )
}
