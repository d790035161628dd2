//! What the runner and the criterion measurement add to a call, and how soon they have a result,
//! beside a bare loop and plain criterion.
//!
//! `harnesses [WORKLOAD...]`

use std::hint::black_box;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};
use std::{env, fs};

use criterion::measurement::Measurement;
use criterion::{BatchSize, Criterion};
use perfscope::bench::Suite;
use perfscope_benches::{Race, repeat};
use serde_json::Value;

/// A name, and the steps of a call. `inputs` is made anew for each call.
const WORKLOADS: [(&str, u64); 4] = [
    ("empty", 0),
    ("short", 100),
    ("long", 10_000_000),
    ("inputs", 100),
];
const HARNESSES: [&str; 3] = ["runner", "criterion", "criterion with task-clock"];
const SUITE: usize = 200;

#[inline(always)]
fn work(steps: u64) -> u64 {
    (0..black_box(steps)).fold(1, |at: u64, _| {
        (at ^ at >> 29).wrapping_mul(0x9e37_79b9_7f4a_7c15)
    })
}

fn main() {
    let folder = env::temp_dir().join(format!("perfscope-harnesses-{}", std::process::id()));
    let arguments: Vec<String> = env::args().skip(1).collect();
    if let [flag, harness, name, folder] = &arguments[..]
        && flag == "--run"
    {
        return run(harness, name, folder.as_ref());
    }
    let time = |harness: &str, name: &str| {
        let mut child = Command::new(env::current_exe().unwrap());
        child.args(["--run", harness, name]).arg(&folder);
        let start = Instant::now();
        let output = child.env("CRITERION_HOME", &folder).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        start.elapsed()
    };
    let is_wanted = |name: &str| arguments.is_empty() || arguments.iter().any(|it| it == name);
    for (name, steps) in WORKLOADS.into_iter().filter(|(name, _)| is_wanted(name)) {
        let mut race = Race::new();
        race.add(name, repeat(|| work(steps)));
        let bare = race.run().nanoseconds(name).unwrap();
        println!(
            "\n{name:<28}{:>14}{:>12}{:>14}",
            "ns a call", "added", "to a result"
        );
        println!("{:<28}{bare:>14.2}", "a bare loop");
        for harness in HARNESSES {
            let (took, call) = (time(harness, name), estimate(harness, &folder));
            println!(
                "{harness:<28}{call:>14.2}{:>+12.2}{took:>14.2?}",
                call - bare
            );
            fs::remove_dir_all(&folder).unwrap();
        }
    }
    if is_wanted("suite") {
        let each = time("suite", "empty") / SUITE as u32;
        println!("\nin a suite of {SUITE} with `--time 0`, a benchmark takes {each:.2?}");
        fs::remove_dir_all(&folder).unwrap();
    }
}

fn run(harness: &str, name: &str, folder: &Path) {
    let (_, steps) = WORKLOADS.into_iter().find(|it| it.0 == name).unwrap();
    let (mut suite, json) = (Suite::new("harnesses"), folder.join("runner.json"));
    let mut arguments = vec!["--json", json.to_str().unwrap()];
    match harness {
        "criterion" => return under_criterion(Criterion::default(), name, steps),
        "runner" => suite.bench(name, |bencher| match name {
            "inputs" => bencher.run_with(|| vec![steps], |input| work(input[0])),
            _ => bencher.run(|| work(steps)),
        }),
        "suite" => {
            arguments.extend(["--time", "0"]);
            suite.bench_each(name, 0..SUITE, |bencher, _| bencher.run(|| work(steps)))
        }
        _ => return under_criterion(perfscope::criterion::counting("task-clock"), name, steps),
    };
    assert!(suite.run_with_arguments(arguments) == std::process::ExitCode::SUCCESS);
}

/// With a third of its usual time, since that is a setting and not a cost.
fn under_criterion<M: Measurement + 'static>(criterion: Criterion<M>, name: &str, steps: u64) {
    let mut criterion = criterion
        .warm_up_time(Duration::from_secs(1))
        .measurement_time(Duration::from_millis(1667));
    criterion.bench_function("work", |bencher| match name {
        "inputs" => bencher.iter_batched_ref(
            || vec![steps],
            |input| work(input[0]),
            BatchSize::SmallInput,
        ),
        _ => bencher.iter(|| work(steps)),
    });
}

/// The nanoseconds a call that `harness` left in `folder`.
fn estimate(harness: &str, folder: &Path) -> f64 {
    const MEDIAN: &str = "/median/point_estimate";
    let (file, place) = match harness {
        "runner" => ("runner.json", "/benchmarks/0/figures/0/per_call"),
        "criterion" => ("work/new/estimates.json", MEDIAN),
        _ => (
            "perfscope/criterion/task-clock/work/new/estimates.json",
            MEDIAN,
        ),
    };
    let json: Value = fs::read_to_string(folder.join(file))
        .unwrap()
        .parse()
        .unwrap();
    json.pointer(place).and_then(Value::as_f64).unwrap()
}
