//! What sampling costs a CPU-bound program with 30-frame stacks, beside pprof-rs.
//!
//! `cargo run --release -p perfscope-benches --features sampling --bin sampling_cost`

use std::hint::black_box;
use std::time::{Duration, Instant};

use perfscope::{Sampler, Unwinding};
use perfscope_benches::process_cpu_time;

const HERTZ: u16 = 499;
const ROUNDS: usize = 21;
/// With the frames from `_start` to `main`, and those of the work.
const RECURSION: usize = 22;
const TURN: Duration = Duration::from_millis(100);

#[derive(Clone, Copy)]
enum Contender {
    Nothing,
    Perfscope(Unwinding),
    PprofRs,
}

enum Running {
    Nothing,
    Perfscope(Sampler),
    PprofRs(pprof::ProfilerGuard<'static>, u64),
}

impl Contender {
    fn start(self) -> Running {
        match self {
            Self::Nothing => Running::Nothing,
            Self::Perfscope(unwinding) => {
                let builder = Sampler::builder()
                    .frequency(HERTZ.into())
                    .unwinding(unwinding);
                Running::Perfscope(builder.start().expect("sampling works here"))
            }
            Self::PprofRs => Running::PprofRs(
                pprof::ProfilerGuard::new(HERTZ.into()).expect("one at a time"),
                0,
            ),
        }
    }
}

impl Running {
    /// The samples since the last call. For perfscope this also unwinds those still in the rings.
    fn samples(&mut self) -> u64 {
        match self {
            Self::Nothing => 0,
            Self::Perfscope(sampler) => sampler.take().samples(),
            Self::PprofRs(guard, seen) => {
                let report = guard.report().build_unresolved().expect("a report");
                let total = report.data.values().sum::<isize>() as u64;
                total - std::mem::replace(seen, total)
            }
        }
    }
}

#[inline(never)]
fn descend<T>(depth: usize, work: &dyn Fn() -> T) -> T {
    let locals = black_box([0u8; 96]);
    let result = if depth == 0 {
        work()
    } else {
        descend(depth - 1, work)
    };
    black_box((result, &locals)).0
}

fn arithmetic(steps: u64) {
    black_box((0..steps).fold(black_box(1u64), |state, _| state ^ state << 13 ^ state >> 7));
}

/// Chases pointers through a table that fits the second-level cache, which samples disturb.
fn chase(table: &[u32], steps: u64) {
    black_box((0..steps).fold(0, |index, _| table[index as usize]));
}

/// How long this thread is interrupted in one turn, seen as gaps between readings of the clock.
fn interruptions() -> Duration {
    // Shorter is a cache miss, and longer is another program's turn on this CPU.
    let plausible = Duration::from_nanos(500)..Duration::from_millis(1);
    let start = Instant::now();
    let (mut last, mut total) = (start, Duration::ZERO);
    while last - start < TURN {
        let now = Instant::now();
        if plausible.contains(&(now - last)) {
            total += now - last;
        }
        last = now;
    }
    total
}

fn steps_in_a_turn(work: &dyn Fn(u64)) -> u64 {
    const TRIAL: u64 = 20_000_000;
    let start = process_cpu_time();
    work(TRIAL);
    (TRIAL as f64 * TURN.div_duration_f64(process_cpu_time() - start)) as u64
}

struct Turn {
    cpu_seconds: [f64; 2],
    interrupted_seconds: f64,
    samples: f64,
}

fn turn(contender: Contender, workloads: [&dyn Fn(); 2]) -> Turn {
    let mut running = contender.start();
    // Unwind tables are read once, at the first samples.
    descend(RECURSION, &|| arithmetic(10_000_000));
    running.samples();
    let cpu_seconds = workloads.map(|work| {
        let start = process_cpu_time();
        descend(RECURSION, work);
        running.samples();
        (process_cpu_time() - start).as_secs_f64()
    });
    let interrupted_seconds = descend(RECURSION, &interruptions).as_secs_f64();
    Turn {
        cpu_seconds,
        interrupted_seconds,
        samples: running.samples() as f64,
    }
}

fn median(values: impl Iterator<Item = f64>) -> f64 {
    let mut values: Vec<f64> = values.collect();
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

fn main() {
    let contenders = [
        ("nothing", Contender::Nothing),
        ("perfscope", Contender::Perfscope(Unwinding::default())),
        ("pprof-rs", Contender::PprofRs),
        (
            "perfscope, frame pointers",
            Contender::Perfscope(Unwinding::FramePointers),
        ),
        (
            "perfscope, no stacks",
            Contender::Perfscope(Unwinding::None),
        ),
    ];
    // A full-period generator makes one cycle through the whole table.
    let table: Vec<u32> = (0..1u32 << 16)
        .map(|index| index.wrapping_mul(1_664_525).wrapping_add(1_013_904_223) & 0xffff)
        .collect();
    let chase = |steps| chase(&table, steps);
    let steps = [steps_in_a_turn(&arithmetic), steps_in_a_turn(&chase)];

    let mut turns = contenders.map(|_| Vec::new());
    let mut order: Vec<usize> = (0..contenders.len()).collect();
    for _ in 0..ROUNDS {
        for &index in &order {
            turns[index].push(turn(
                contenders[index].1,
                [&|| arithmetic(steps[0]), &|| chase(steps[1])],
            ));
        }
        order.reverse();
    }

    println!(
        "{:<26}{:>11}{:>17}{:>18}{:>22}",
        "", "samples/s", "CPU: arithmetic", "CPU: cache-bound", "thread's µs a sample"
    );
    let mut results = Vec::new();
    for ((name, _), own) in contenders.iter().zip(&turns).skip(1) {
        let pairs = || own.iter().zip(&turns[0]);
        let extra = [0, 1].map(|work| {
            100.0
                * median(
                    pairs()
                        .map(|(own, plain)| own.cpu_seconds[work] / plain.cpu_seconds[work] - 1.0),
                )
        });
        let cost = 1e6
            * median(pairs().map(|(own, plain)| {
                (own.interrupted_seconds - plain.interrupted_seconds) / own.samples
            }));
        let rate = median(own.iter().map(|turn| turn.samples)) / TURN.as_secs_f64();
        println!(
            "{name:<26}{rate:>11.0}{:>+16.2}%{:>+17.2}%{cost:>22.1}",
            extra[0], extra[1]
        );
        results.push((extra[0].max(extra[1]), cost));
    }
    let verdict = |met| if met { "met" } else { "MISSED" };
    let (extra, ratio) = (results[0].0, results[0].1 / results[1].1);
    println!(
        "\nextra CPU is {extra:.2}%; at most 2%: {}",
        verdict(extra <= 2.0)
    );
    println!(
        "a sample costs the thread {ratio:.2} of pprof-rs's; at most 0.5: {}",
        verdict(ratio <= 0.5)
    );
}
