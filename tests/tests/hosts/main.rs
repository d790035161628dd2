//! Hostile surroundings, each in a child process. The host runs on, the numbers that remain are
//! true, and the reason for the rest names its cause.

#![cfg(target_os = "linux")]

mod forks;
mod kernels;
mod limits;
mod permissions;
mod reentry;
mod warm;

use perfscope::{Counters, Measurement};
use perfscope_tests::{touch, warm_up};

/// Checks the numbers that every region has wherever it runs.
fn measure_known_work() -> Measurement {
    warm_up();
    let guard = Counters::start();
    touch(25);
    std::thread::sleep(std::time::Duration::from_millis(10));
    let measurement = guard.stop();
    assert_eq!(measurement.get("page-faults"), Some(25));
    assert!(measurement.get("context-switches").unwrap() >= 1);
    let off_cpu = measurement.wall().as_nanos() as u64 - measurement.get("task-clock").unwrap();
    assert!(
        off_cpu > 9_000_000 && measurement.get("task-clock") > Some(0),
        "{measurement}"
    );
    measurement
}
