//! Times contenders side by side in one process, and holds their ratios against targets.
//!
//! A shared machine's speed drifts by more than the differences of interest. So contenders take
//! short turns in many rounds, and are compared within each round. The clock is the CPU time of
//! the whole process, which includes the work that a contender hands to other threads.
//!
//! ```
//! use std::hint::black_box;
//! use perfscope_benches::{Race, Target, repeat};
//!
//! let mut race = Race::new().rounds(3);
//! race.add("multiply", repeat(|| black_box(91_u64) * black_box(7)));
//! race.add("divide", repeat(|| black_box(91_u64) / black_box(7)));
//! let timings = race.run();
//! println!("{timings}");
//! timings.judge("multiply", Target::AtMost(1.0), "divide");
//! ```

#[cfg(any(feature = "regions", feature = "timeline"))]
pub mod spans;

use std::fmt;
use std::hint::black_box;
use std::sync::Barrier;
use std::thread;
use std::time::Duration;

/// The CPU time that one turn aims at.
const TURN: Duration = Duration::from_millis(20);

/// Contenders to be timed together.
pub struct Race<'a> {
    rounds: usize,
    filter: Vec<String>,
    contenders: Vec<Contender<'a>>,
}

struct Contender<'a> {
    turn: Box<dyn FnMut(u64) + 'a>,
    record: Record,
}

struct Record {
    name: String,
    calls: u64,
    /// Per call, in each round.
    nanoseconds: Vec<f64>,
}

impl<'a> Race<'a> {
    /// A race of 21 rounds.
    pub fn new() -> Self {
        Self {
            rounds: 21,
            filter: Vec::new(),
            contenders: Vec::new(),
        }
    }

    /// Sets the number of rounds, which is at least one.
    pub fn rounds(mut self, rounds: usize) -> Self {
        self.rounds = rounds.max(1);
        self
    }

    /// Admits only contenders whose name holds one of these words, if there are any.
    pub fn only(mut self, words: impl IntoIterator<Item = String>) -> Self {
        self.filter.extend(words);
        self
    }

    /// Adds a contender. `turn` makes the given number of calls, and returns only when all the
    /// work that they cause is done, on whatever thread.
    pub fn add(&mut self, name: &str, turn: impl FnMut(u64) + 'a) {
        if self.filter.is_empty() || self.filter.iter().any(|word| name.contains(word)) {
            self.contenders.push(Contender {
                turn: Box::new(turn),
                record: Record {
                    name: name.to_owned(),
                    calls: 0,
                    nanoseconds: Vec::new(),
                },
            });
        }
    }

    /// Runs the rounds, every other one backwards so that no contender always follows the same one.
    pub fn run(mut self) -> Timings {
        let sizes: Vec<u64> = self
            .contenders
            .iter_mut()
            .map(Contender::calibrate)
            .collect();
        let mut order: Vec<_> = self.contenders.iter_mut().zip(sizes).collect();
        for _ in 0..self.rounds {
            for (contender, calls) in &mut order {
                let nanoseconds = contender.time(*calls).as_nanos() as f64 / *calls as f64;
                contender.record.nanoseconds.push(nanoseconds);
            }
            order.reverse();
        }
        Timings(self.contenders.into_iter().map(|c| c.record).collect())
    }
}

impl Default for Race<'_> {
    fn default() -> Self {
        Self::new()
    }
}

impl Contender<'_> {
    /// Warms the contender up, and finds how many calls fill a turn.
    fn calibrate(&mut self) -> u64 {
        self.time(1);
        let mut calls = 1;
        loop {
            let took = self.time(calls);
            if took >= TURN / 4 {
                return (calls as f64 * TURN.div_duration_f64(took)).ceil() as u64;
            }
            calls = calls.checked_mul(4).expect("the work was optimised away");
        }
    }

    fn time(&mut self, calls: u64) -> Duration {
        self.record.calls += calls;
        let start = process_cpu_time();
        (self.turn)(calls);
        process_cpu_time() - start
    }
}

/// A turn that calls `call` in a loop.
pub fn repeat<T>(mut call: impl FnMut() -> T) -> impl FnMut(u64) {
    move |calls| {
        for _ in 0..calls {
            black_box(call());
        }
    }
}

/// The CPU time of all this process's threads, live and ended.
///
/// Another thread that is running counts only up to its last timer tick or its own last call of
/// this function, so a turn's helper threads should call it as they finish.
pub fn process_cpu_time() -> Duration {
    let mut time = libc::timespec {
        tv_sec: 0,
        tv_nsec: 0,
    };
    // SAFETY: `time` is valid for the write.
    let status = unsafe { libc::clock_gettime(libc::CLOCK_PROCESS_CPUTIME_ID, &mut time) };
    assert_eq!(status, 0, "the process has no CPU clock");
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

/// Calls `run` while the process has `threads` more threads, all asleep.
pub fn beside_idle(threads: usize, run: impl FnOnce()) {
    let barrier = Barrier::new(threads + 1);
    thread::scope(|scope| {
        for _ in 0..threads {
            scope.spawn(|| [barrier.wait(), barrier.wait()]);
        }
        barrier.wait();
        run();
        barrier.wait();
    });
}

/// Keeps the calling thread, and those that it starts, on `cpu`.
#[cfg(target_os = "linux")]
pub fn stay_on(cpu: usize) {
    // SAFETY: zeroes are an empty set, the size is the set's own, and `CPU_SET` checks its index.
    unsafe {
        let mut set: libc::cpu_set_t = std::mem::zeroed();
        libc::CPU_SET(cpu, &mut set);
        assert_eq!(libc::sched_setaffinity(0, size_of_val(&set), &set), 0);
    }
}

/// How a subject's time should stand to a reference's.
#[derive(Clone, Copy, Debug)]
pub enum Target {
    /// At most this many times the reference.
    AtMost(f64),
    /// At least this many times cheaper than the reference.
    Cheaper(f64),
    /// At most this many nanoseconds more than the reference.
    Adds(f64),
}

/// What a race measured. It displays as a table of times per call.
pub struct Timings(Vec<Record>);

impl Timings {
    /// All the calls that a contender was asked for, warm-up included; 0 if it did not run.
    pub fn calls(&self, name: &str) -> u64 {
        self.record(name).map_or(0, |record| record.calls)
    }

    /// The median time of a call.
    pub fn nanoseconds(&self, name: &str) -> Option<f64> {
        Some(quantile(self.record(name)?.nanoseconds.clone(), 0.5))
    }

    /// The median, over the rounds, of the subject's time divided by the reference's.
    pub fn ratio(&self, subject: &str, reference: &str) -> Option<f64> {
        self.paired(subject, reference, |a, b| a / b)
    }

    /// Prints a line that holds the subject against its target, unless either side did not run.
    pub fn judge(&self, subject: &str, target: Target, reference: &str) {
        let outcome = match target {
            Target::AtMost(limit) => (self.ratio(subject, reference))
                .map(|x| (format!("{x:.2}x"), format!("<= {limit}x"), x <= limit)),
            Target::Cheaper(limit) => (self.ratio(reference, subject)).map(|x| {
                (
                    format!("{x:.1}x cheaper"),
                    format!(">= {limit}x"),
                    x >= limit,
                )
            }),
            Target::Adds(limit) => (self.paired(subject, reference, |a, b| a - b))
                .map(|x| (format!("{x:+.2} ns"), format!("<= {limit} ns"), x <= limit)),
        };
        if let Some((figure, target, met)) = outcome {
            let pair = format!("{subject} against {reference}");
            let verdict = if met { "met" } else { "MISSED" };
            println!("{pair:<56} {figure:>14}  target {target:<10} {verdict}");
        }
    }

    fn paired(&self, a: &str, b: &str, compare: fn(f64, f64) -> f64) -> Option<f64> {
        let (a, b) = (&self.record(a)?.nanoseconds, &self.record(b)?.nanoseconds);
        let rounds = a.iter().zip(b).map(|(&a, &b)| compare(a, b));
        Some(quantile(rounds.collect(), 0.5))
    }

    fn record(&self, name: &str) -> Option<&Record> {
        self.0.iter().find(|record| record.name == name)
    }
}

impl fmt::Display for Timings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(
            f,
            "{:<40} {:>10}  quartiles",
            "CPU time per call", "median ns"
        )?;
        for record in &self.0 {
            let [low, median, high] =
                [0.25, 0.5, 0.75].map(|q| quantile(record.nanoseconds.clone(), q));
            writeln!(
                f,
                "{:<40} {median:>10.1}  {low:.1} to {high:.1}",
                record.name
            )?;
        }
        Ok(())
    }
}

fn quantile(mut values: Vec<f64>, quantile: f64) -> f64 {
    values.sort_by(f64::total_cmp);
    values[((values.len() - 1) as f64 * quantile).round() as usize]
}
