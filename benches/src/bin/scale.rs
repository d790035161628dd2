//! Memory, and the time of a report, with many threads and regions.
//!
//! `cargo run --release -p perfscope-benches --bin scale [THREADS REGIONS]`

use std::sync::Barrier;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use perfscope::{report, scope};

const ROUNDS: u64 = 20;

fn main() {
    let mut numbers = std::env::args()
        .skip(1)
        .map(|number| number.parse().expect("a number"));
    let (threads, regions) = (numbers.next().unwrap_or(64), numbers.next().unwrap_or(1000));
    let names: Vec<String> = (0..regions)
        .map(|region| format!("region {region}"))
        .collect();
    let (barrier, stop) = (Barrier::new(threads + 1), AtomicBool::new(false));
    thread::scope(|scope| {
        for _ in 0..threads {
            scope.spawn(|| {
                for round in 0..ROUNDS {
                    names.iter().for_each(|name| work(name, round));
                }
                barrier.wait();
                barrier.wait();
            });
        }
        barrier.wait();
        let measuring = peak_megabytes();
        let busy = scope.spawn(|| longest_stall(&names[0], &stop));
        let mut times: Vec<Duration> = (0..5).map(|_| time_a_report(threads * regions)).collect();
        stop.store(true, Relaxed);
        println!("{threads} threads, each with {regions} regions of four events and the baseline");
        println!(
            "peak memory: {measuring:.0} MB, and {:.0} MB with a report",
            peak_megabytes()
        );
        print!("report(): {:.1?} the first time, ", times.remove(0));
        times.sort();
        println!("then {:.1?} to {:.1?}", times[0], times[3]);
        let grown = peak_megabytes() - measuring;
        let floor = time_fresh_memory(grown);
        println!("touching the {grown:.0} MB that the first one adds: {floor:.1?}");
        let (stall, sleeps) = busy.join().expect("it does not panic");
        println!(
            "a busy thread meanwhile: longest call {stall:.1?}, and {sleeps} waits for a lock"
        );
        println!("targets at 64 and 1000: under 128 MB, and under 50 ms");
        barrier.wait();
    });
}

fn work(name: &str, round: u64) {
    scope!(
        name,
        minor_faults,
        major_faults,
        alignment_faults,
        emulation_faults
    );
    (0..round * round).for_each(|step| _ = std::hint::black_box(step));
}

fn time_a_report(pairs: usize) -> Duration {
    let start = Instant::now();
    let report = report();
    let time = start.elapsed();
    assert!(report.regions().map(|region| region.calls()).sum::<u64>() >= pairs as u64 * ROUNDS);
    time
}

fn time_fresh_memory(megabytes: f64) -> Duration {
    let start = Instant::now();
    let _memory = std::hint::black_box(vec![1_u8; (megabytes * 1e6) as usize]);
    start.elapsed()
}

/// The longest call, and how often the thread went to sleep.
fn longest_stall(name: &str, stop: &AtomicBool) -> (Duration, f64) {
    work(name, 0);
    let (mut longest, sleeps) = (Duration::ZERO, status("voluntary_ctxt_switches"));
    while !stop.load(Relaxed) {
        let start = Instant::now();
        work(name, 0);
        longest = longest.max(start.elapsed());
    }
    (longest, status("voluntary_ctxt_switches") - sleeps)
}

fn peak_megabytes() -> f64 {
    status("VmHWM") * 1024.0 / 1e6
}

fn status(field: &str) -> f64 {
    let status = std::fs::read_to_string("/proc/thread-self/status").expect("Linux");
    let line = status
        .lines()
        .find_map(|line| line.strip_prefix(field))
        .expect("a known field");
    line.split_whitespace()
        .nth(1)
        .and_then(|number| number.parse().ok())
        .expect("a number")
}
