//! perfscope's own contenders, and the targets.

use std::error::Error;
use std::hint::black_box;
use std::pin::pin;
use std::process::Command;
use std::sync::Barrier;
use std::task::{Context, Waker};
use std::{env, future, mem, thread};

use perfscope::{Counters, profile};
use perfscope_benches::Target::{Adds, AtMost, Cheaper};
use perfscope_benches::{Race, Timings, process_cpu_time, repeat, stay_on};

use crate::{floor, peers};

const EMPTY: &str = "an empty function";
const ATTRIBUTE: &str = "#[profile]";
const SCOPE: &str = "scope!";
const GUARD: &str = "Counters::start()";
const STOPPED: &str = "Counters::start().stop()";
const POLL: &str = "a poll";
const READY: &str = "an async fn, ready at once";
const ONE_THREAD: &str = "one thread";
const TWO_THREADS: &str = "two threads, one function";
const TWO_APART: &str = "two threads, a function each";
const HARDWARE: &str = "#[profile(cycles, instructions)]";

pub fn run() -> Result<(), Box<dyn Error>> {
    let mut race = Race::new().only(env::args().skip(1));
    race.add(EMPTY, repeat(empty));
    race.add(ATTRIBUTE, repeat(attributed));
    race.add(SCOPE, repeat(scoped));
    race.add(GUARD, repeat(guarded));
    race.add(POLL, poll_often);

    if cfg!(debug_assertions) {
        println!("A debug build: the targets are for release builds.");
    }
    if cfg!(perfscope_off) {
        run_switched_off(race, "Compiled out", 0.1);
    } else if env::var_os("PERFSCOPE").is_some_and(|value| value == "off") {
        run_switched_off(race, "With PERFSCOPE=off", 2.0);
    } else {
        run_beside_peers(race)?;
        // The switch is read once in a process.
        let mut child = Command::new(env::current_exe()?);
        child.args(env::args().skip(1)).env("PERFSCOPE", "off");
        assert!(child.status()?.success());
    }
    Ok(())
}

fn run_switched_off(race: Race, title: &str, allowed_nanoseconds: f64) {
    let timings = race.run();
    println!("\n{title}\n{timings}");
    for subject in [ATTRIBUTE, SCOPE, GUARD] {
        timings.judge(subject, Adds(allowed_nanoseconds), EMPTY);
    }
}

fn run_beside_peers(mut race: Race) -> Result<(), Box<dyn Error>> {
    let peers = peers::enter(&mut race);
    race.add(STOPPED, repeat(stopped));
    race.add(READY, repeat(|| pin!(ready()).poll(&mut context())));
    race.add(floor::CLOCK, repeat(floor::two_clock_reads));
    match floor::bare_counter_reads() {
        Ok(turn) => {
            race.add(floor::COUNTERS, turn);
            race.add(HARDWARE, repeat(hardware));
        }
        Err(reason) => println!("No row for hardware events: {reason}"),
    }
    if let [first, second, ..] = allowed_cpus()[..] {
        race.add(ONE_THREAD, move |calls| share(calls, &[(first, threaded)]));
        race.add(TWO_THREADS, move |calls| {
            share(calls, &[(first, threaded), (second, threaded)]);
        });
        // Two CPUs of one core slow each other whatever they run. This row shows by how much.
        race.add(TWO_APART, move |calls| {
            share(calls, &[(first, left), (second, right)]);
        });
    } else {
        println!("No row for two threads: this process has one CPU");
    }

    let timings = race.run();
    check_recorded(&timings);
    peers.check_recorded(&timings)?;

    println!("{timings}");
    timings.judge(ATTRIBUTE, Cheaper(50.0), peers::PERF_EVENT);
    timings.judge(ATTRIBUTE, Cheaper(2.0), peers::HOTPATH);
    timings.judge(ATTRIBUTE, Cheaper(2.0), peers::FASTRACE);
    for subject in [ATTRIBUTE, SCOPE, GUARD] {
        timings.judge(subject, AtMost(2.0), floor::CLOCK);
    }
    timings.judge(POLL, AtMost(1.5), ATTRIBUTE);
    timings.judge(TWO_THREADS, AtMost(1.1), ONE_THREAD);
    timings.judge(HARDWARE, AtMost(1.5), floor::COUNTERS);
    Ok(())
}

/// A time counts only if every call is in the report, with each event and its distribution.
fn check_recorded(timings: &Timings) {
    let report = perfscope::report();
    let software = ["task-clock", "page-faults", "context-switches"];
    let threaded_calls = timings.calls(ONE_THREAD) + timings.calls(TWO_THREADS);
    for (name, calls, events) in [
        ("attributed", timings.calls(ATTRIBUTE), &software[..]),
        ("scoped", timings.calls(SCOPE), &software),
        ("ready", timings.calls(READY), &software),
        ("threaded", threaded_calls, &software),
        (
            "hardware",
            timings.calls(HARDWARE),
            &["cycles", "instructions"],
        ),
    ] {
        let region = report.region(name);
        assert_eq!(region.as_ref().map_or(0, |r| r.calls()), calls, "{name}");
        let Some(region) = region else { continue };
        for event in events {
            assert!(
                region.quantile(event, 0.5).is_some(),
                "{name} lacks {event}"
            );
        }
    }
}

#[inline(never)]
fn empty() {
    black_box(());
}

macro_rules! profiled_functions {
    ($($name:ident)*) => {$(
        #[inline(never)]
        #[profile(task_clock, page_faults, context_switches)]
        fn $name() {
            black_box(());
        }
    )*};
}
profiled_functions!(attributed threaded left right);

#[inline(never)]
#[profile(cycles, instructions)]
fn hardware() {
    black_box(());
}

#[inline(never)]
fn scoped() {
    perfscope::scope!("scoped", task_clock, page_faults, context_switches);
    black_box(());
}

#[inline(never)]
fn guarded() {
    let _guard = Counters::start();
    black_box(());
}

#[inline(never)]
fn stopped() -> Option<u64> {
    Counters::start().stop().get("page-faults")
}

#[profile(task_clock, page_faults, context_switches)]
async fn ready() {
    black_box(());
}

#[profile(task_clock, page_faults, context_switches)]
async fn pending() {
    future::pending().await
}

fn poll_often(polls: u64) {
    let mut future = pin!(pending());
    let mut context = context();
    repeat(|| black_box(future.as_mut()).poll(&mut context))(polls);
}

fn context() -> Context<'static> {
    Context::from_waker(Waker::noop())
}

/// Shares the calls among threads that run at once, each with its own CPU and function.
fn share(calls: u64, threads: &[(usize, fn())]) {
    let start = &Barrier::new(threads.len());
    let count = threads.len() as u64;
    thread::scope(|scope| {
        for (index, &(cpu, function)) in (0..).zip(threads) {
            scope.spawn(move || {
                stay_on(cpu);
                perfscope::prepare_thread();
                start.wait();
                repeat(function)((calls + index) / count);
                // The process's clock lags a running thread by up to a tick, until that reads it.
                process_cpu_time();
            });
        }
    });
}

fn allowed_cpus() -> Vec<usize> {
    // SAFETY: zeroes are an empty set, the size is the set's own, and each index is inside it.
    unsafe {
        let mut set: libc::cpu_set_t = mem::zeroed();
        assert_eq!(libc::sched_getaffinity(0, size_of_val(&set), &mut set), 0);
        let all = 0..libc::CPU_SETSIZE as usize;
        all.filter(|&cpu| libc::CPU_ISSET(cpu, &set)).collect()
    }
}
