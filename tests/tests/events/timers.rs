//! `duration_time`, `user_time` and `system_time`, which no PMU counts.

use std::hint::black_box;
use std::thread;
use std::time::Duration;

use perfscope::{Counters, Events, Group, Process, Source, Unit};

const MILLISECOND: u64 = 1_000_000;

fn work_then_sleep() {
    let clock = Group::open(&"task-clock".parse().unwrap()).unwrap();
    while clock.read().get("task-clock").unwrap() < 80 * MILLISECOND {
        (0..100_000).for_each(|round| _ = black_box(round));
    }
    thread::sleep(Duration::from_millis(50));
}

#[test]
fn timers_count_beside_other_events() {
    let list = "{cycles,duration_time}:u,user_time,system_time/name=kernel/";
    let events: Events = list.parse().unwrap();
    let process = Process::start(&events).unwrap();
    let group = Group::open(&events).unwrap();
    let guard = Counters::start_with(&events);
    work_then_sleep();
    for measurement in [guard.stop(), group.read()] {
        let milliseconds = |name| measurement.get(name).unwrap() / MILLISECOND;
        let wall = measurement.wall().as_millis() as u64;
        let duration = milliseconds("duration_time:u");
        assert!(
            duration >= 130 && duration.abs_diff(wall) < wall / 2,
            "{measurement}"
        );
        // The kernel brings these two up to date only at a tick.
        let on_cpu = milliseconds("user_time") + milliseconds("kernel");
        assert!((30..=125).contains(&on_cpu), "{measurement}");
        assert!(
            milliseconds("user_time") > milliseconds("kernel"),
            "{measurement}"
        );
        let reading = measurement.reading("user_time");
        assert_eq!(reading.source(), Some(Source::Rusage));
        assert_eq!(*reading.unit(), Unit::Nanoseconds);
    }
    assert!(process.stop().get("duration_time:u").unwrap() >= 130 * MILLISECOND);
    perfscope::require(&"duration_time,user_time".parse().unwrap()).unwrap();
}

#[test]
#[cfg(feature = "sampling")]
fn a_timer_cannot_be_sampled() {
    let sampler = perfscope::Sampler::builder().event("duration_time").start();
    let why = sampler.map(drop).unwrap_err().to_string();
    assert!(why.contains("use `cpu-clock`"), "{why}");
}
