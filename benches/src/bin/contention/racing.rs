//! Repeating steps on threads for a time, with no sharing but the steps' own.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread::{self, ScopedJoinHandle};
use std::time::Duration;

/// Starts a line, and shares neither it nor the next, which CPUs fetch together with it.
#[derive(Default)]
#[repr(C, align(128))]
pub struct Alone<T>(pub T);

/// Repeats `step` until `stop` is set, and returns how often.
fn repeat(stop: &AtomicBool, mut step: impl FnMut()) -> u64 {
    let mut steps = 0;
    while !stop.load(Relaxed) {
        step();
        steps += 1;
    }
    steps
}

fn stop_after(duration: Duration, stop: &AtomicBool, threads: Vec<ScopedJoinHandle<u64>>) -> u64 {
    thread::sleep(duration);
    stop.store(true, Relaxed);
    threads
        .into_iter()
        .map(|thread| thread.join().unwrap())
        .sum()
}

/// Repeats `step` on `count` threads, each with its own index.
pub fn crowd(duration: Duration, count: usize, step: impl Fn(usize) + Sync) -> u64 {
    let (Alone(stop), step) = (&Alone(AtomicBool::new(false)), &step);
    thread::scope(|scope| {
        let spawn = |index| scope.spawn(move || repeat(stop, || step(index)));
        stop_after(duration, stop, (0..count).map(spawn).collect())
    })
}

/// Repeats each of two steps on a thread of its own.
pub fn race(duration: Duration, a: impl FnMut() + Send, b: impl FnMut() + Send) -> u64 {
    let Alone(stop) = &Alone(AtomicBool::new(false));
    thread::scope(|scope| {
        let threads = vec![
            scope.spawn(|| repeat(stop, a)),
            scope.spawn(|| repeat(stop, b)),
        ];
        stop_after(duration, stop, threads)
    })
}

/// The same, on a CPU each. Threads that wake each other are often put on one.
pub fn race_apart(duration: Duration, a: impl FnMut() + Send, b: impl FnMut() + Send) -> u64 {
    fn on(cpu: usize, mut step: impl FnMut() + Send) -> impl FnMut() + Send {
        let mut cpu = Some(cpu);
        move || {
            cpu.take()
                .into_iter()
                .for_each(perfscope_tests::move_to_cpu);
            step();
        }
    }
    let cpus = perfscope_tests::allowed_cpus();
    race(duration, on(cpus[0], a), on(cpus[cpus.len() - 1], b))
}
