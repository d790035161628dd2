//! How long a program waits for the sampler: to start, to stop, and for each form of the profile.
//! pprof-rs does the same beside it, where it can.
//!
//! `profiles [SHAPE...]`. Each run is a new process, since symbols are read only once.

use std::collections::BTreeMap;
use std::hint::black_box;
use std::process::Command;
use std::time::{Duration, Instant};
use std::{env, fs, io};

use perfscope::{Page, Sampler};
use perfscope_benches::{beside_idle, process_cpu_time};

const HERTZ: u16 = 499;
const RUNS: usize = 3;

/// A name, the idle threads, the most frames of a stack, and the milliseconds of work.
const SHAPES: [(&str, usize, u32, u64); 3] = [
    ("small", 0, 10, 100),
    ("threads", 500, 10, 100),
    ("stacks", 0, 100, 2000),
];

fn main() {
    let arguments: Vec<String> = env::args().skip(1).collect();
    let is_named = |name: &str| arguments.iter().any(|word| word == name);
    for (name, threads, depth, milliseconds) in SHAPES {
        let work = || work(depth, Duration::from_millis(milliseconds));
        match arguments.first().map(String::as_str) {
            Some(_) if !is_named(name) => {}
            Some("--perfscope") => beside_idle(threads, || perfscope(work)),
            Some("--pprof-rs") => beside_idle(threads, || pprof_rs(work)),
            _ => compare(name),
        }
    }
}

fn compare(shape: &str) {
    println!("\n{shape:<24}{:>14}{:>14}", "perfscope ms", "pprof-rs ms");
    let [ours, theirs] = ["--perfscope", "--pprof-rs"].map(|who| medians(who, shape));
    for (step, time) in ours {
        let theirs = theirs.iter().find(|(other, _)| *other == step);
        let theirs = theirs.map_or(String::new(), |(_, time)| format!("{time:.2}"));
        println!("{step:<24}{time:>14.2}{theirs:>14}");
    }
}

fn medians(who: &str, shape: &str) -> Vec<(String, f64)> {
    let mut steps = BTreeMap::<(usize, String), Vec<f64>>::new();
    for _ in 0..RUNS {
        let mut child = Command::new(env::current_exe().unwrap());
        let output = child.args([who, shape]).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        for (at, line) in str::from_utf8(&output.stdout).unwrap().lines().enumerate() {
            let (time, step) = line.split_once(' ').unwrap();
            (steps.entry((at, step.to_owned())).or_default()).push(time.parse().unwrap());
        }
    }
    let median = |((_, step), mut times): (_, Vec<f64>)| {
        times.sort_by(f64::total_cmp);
        (step, times[RUNS / 2])
    };
    steps.into_iter().map(median).collect()
}

fn time<T>(step: &str, run: impl FnOnce() -> T) -> T {
    let start = Instant::now();
    let result = run();
    println!("{} {step}", start.elapsed().as_secs_f64() * 1e3);
    result
}

fn perfscope(work: impl Fn()) {
    let start = || Sampler::builder().frequency(HERTZ.into()).start().unwrap();
    let sampler = time("start", start);
    work();
    let profile = time("stop", || sampler.stop());
    assert!(profile.samples() > 0);
    time("first table", || profile.to_string());
    time("second table", || profile.to_string());
    time("stacks with lines", || profile.stacks().count());
    // Links to /dev/null leave the disk out.
    let folder = env::temp_dir().join(format!("perfscope-profiles-{}", std::process::id()));
    fs::create_dir(&folder).unwrap();
    for name in ["cpu.folded", "cpu.pb.gz", "perf.data"] {
        std::os::unix::fs::symlink("/dev/null", folder.join(name)).unwrap();
        time(name, || profile.save(folder.join(name)).unwrap());
    }
    fs::remove_dir_all(folder).unwrap();
    let report = perfscope::report();
    let page = Page::new(&report).profile(&profile);
    time("page", || {
        page.write(io::BufWriter::new(io::empty())).unwrap()
    });
    time("start and stop again", || start().stop());
}

fn pprof_rs(work: impl Fn()) {
    let start = || pprof::ProfilerGuard::new(HERTZ.into()).unwrap();
    let guard = time("start", start);
    work();
    // It has no table without lines.
    time("stacks with lines", || guard.report().build().unwrap());
    time("stop", || drop(guard));
    time("start and stop again", || drop(start()));
}

/// Nearly every sample has a stack of its own.
fn work(depth: u32, time: Duration) {
    let (end, mut path) = (process_cpu_time() + time, 1_u64);
    while process_cpu_time() < end {
        path = path.wrapping_mul(0x9e37_79b9_7f4a_7c15).wrapping_add(1);
        step::<0>(depth, path);
    }
}

#[inline(never)]
fn step<const COPY: u8>(depth: u32, path: u64) -> usize {
    let steps = [step::<0>, step::<1>, step::<2>, step::<3>];
    let result = match depth.checked_sub(1) {
        Some(depth) => steps[(path >> 62) as usize](depth, path.rotate_left(2)),
        None => (0..1000)
            .map(|at| format!("{:e}", (path ^ at) as f64).len())
            .sum(),
    };
    black_box(result + usize::from(COPY))
}
