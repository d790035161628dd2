//! How often `bench::compare` and criterion are right, and how soon.
//!
//! `verdicts JUDGE TRIALS [WORKLOAD...]`, where the judge is `compare`, `criterion`, or `copies`
//! for `compare` between separately compiled copies. A slowdown is 1% more steps of the same work.
//! Run it on an idle machine, and again beside a busy loop.

mod workloads;

use std::hint::black_box;
use std::process::Command;
use std::time::{Duration, Instant};
use std::{env, fs};

use perfscope::bench::{Verdict, compare};
use workloads::{NAMES, workload};

const STEPS: u64 = 1000;
const SLOWER: u64 = 1010;

fn main() {
    let arguments: Vec<String> = env::args().skip(1).collect();
    let arguments: Vec<&str> = arguments.iter().map(String::as_str).collect();
    let (judge, trials, names) = match arguments[..] {
        ["criterion-run", name, steps, folder] => return run_criterion(name, steps, folder),
        [judge, trials] => (judge, trials, &NAMES[..]),
        [judge, trials, ref names @ ..] => (judge, trials, names),
        _ => panic!("usage: verdicts compare|copies|criterion TRIALS [WORKLOAD...]"),
    };
    let trials = trials.parse().expect("a number of trials");
    println!("targets: at most 1% false, at least 95% found, each within 2 s");
    for name in names {
        let (first, copy) = (workload::<0>(name), workload::<1>(name));
        let by_compare = |second: &workloads::Workload, steps| {
            compare(|| first(black_box(STEPS)), || second(black_box(steps))).verdict()
        };
        match judge {
            "compare" => experiment(name, trials, |steps| by_compare(&first, steps)),
            "copies" => experiment(name, trials, |steps| by_compare(&copy, steps)),
            "criterion" => experiment_with_criterion(name, trials),
            _ => panic!("there is no judge {judge}"),
        }
    }
}

/// `judge` holds the given number of steps against [`STEPS`].
fn experiment(name: &str, trials: usize, judge: impl Fn(u64) -> Verdict) {
    for (case, steps) in [("unchanged", STEPS), ("1% slower", SLOWER)] {
        let trial = |_| {
            let start = Instant::now();
            (judge(steps), start.elapsed())
        };
        let (verdicts, mut times): (Vec<_>, Vec<Duration>) = (0..trials).map(trial).unzip();
        times.sort();
        print!("{name:<11}{case:<10}");
        for kind in [
            Verdict::Same,
            Verdict::Regressed,
            Verdict::Improved,
            Verdict::Inconclusive,
        ] {
            print!(
                "{:>5} {kind}",
                verdicts.iter().filter(|it| **it == kind).count()
            );
        }
        println!(
            "   median {:.2?}, longest {:.2?}",
            times[trials / 2],
            times[trials - 1]
        );
    }
}

/// Every trial is a run with the default settings, against one baseline that is not timed.
fn experiment_with_criterion(name: &str, trials: usize) {
    let folder = env::temp_dir().join(format!("verdicts-{}", std::process::id()));
    let judge = |steps: u64| {
        let mut run = Command::new(env::current_exe().unwrap());
        run.args(["criterion-run", name, &steps.to_string()])
            .arg(&folder);
        let output = run.output().unwrap();
        assert!(output.status.success(), "{output:?}");
        match String::from_utf8_lossy(&output.stdout) {
            text if text.contains("regressed") => Verdict::Regressed,
            text if text.contains("improved") => Verdict::Improved,
            _ => Verdict::Same,
        }
    };
    judge(STEPS);
    experiment(name, trials, judge);
    fs::remove_dir_all(folder).unwrap();
}

fn run_criterion(name: &str, steps: &str, folder: &str) {
    let mut criterion = criterion::Criterion::default().output_directory(folder.as_ref());
    if fs::exists(folder).unwrap() {
        criterion = criterion.retain_baseline("base".to_owned(), true);
    }
    let (work, steps) = (workload::<0>(name), steps.parse().unwrap());
    criterion.bench_function(name, |bencher| bencher.iter(|| work(black_box(steps))));
}
