//! A benchmark program with known costs, and a way to run it.

use std::env;
use std::hint::black_box;
use std::process::{Command, ExitCode};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use perfscope::bench::Suite;
use perfscope::{Event, Events, profile};
use perfscope_tests::{run_instructions, touch, warm_up};
use serde_json::Value;
use tempfile::TempDir;

const ARGUMENTS: &str = "PERFSCOPE_TEST_ARGUMENTS";
/// The rounds of `loop`, at two instructions each.
pub const ROUNDS: &str = "PERFSCOPE_TEST_ROUNDS";
/// The faults of `faults/varied`.
pub const PAGES: &str = "PERFSCOPE_TEST_PAGES";

#[profile]
fn outer() {
    touch(1);
    inner();
    inner();
}

#[profile]
fn inner() {
    touch(2);
}

#[profile]
fn set_up() {}

struct FaultsOnDrop;

impl Drop for FaultsOnDrop {
    fn drop(&mut self) {
        touch(7);
    }
}

fn suite() -> Suite<'static> {
    let setting = |name, default| env::var(name).map_or(default, |it| it.parse().unwrap());
    let (rounds, pages) = (setting(ROUNDS, 50_000), setting(PAGES, 0) as usize);
    let mut suite = Suite::new("fixture");
    suite.bench("loop", move |it| it.run(|| run_instructions(rounds)));
    suite.bench("rare", move |it| {
        let mut calls = 0;
        it.run(|| {
            calls += 1;
            touch(if pages > 0 && calls % 3 == 0 { 300 } else { 1 });
            run_instructions(2_000_000);
        });
    });
    suite.bench("nothing | <b>", |it| it.run(|| ()));
    suite.bench_each("faults", [0, 4], |it, &pages| {
        it.elements(2).run(|| (pages > 0).then(|| touch(pages)));
    });
    suite.bench("faults/varied", move |it| it.run(|| touch(pages + 1)));
    suite.bench("inputs", |it| {
        let input = || (touch(5), FaultsOnDrop);
        it.run_with(input, |_| (touch(1), FaultsOnDrop));
    });
    suite.bench("results", |it| it.run(|| FaultsOnDrop));
    suite.bench("regions", |it| it.run_with(set_up, |()| outer()));
    let elsewhere = || {
        let work = || (touch(100), run_instructions(1_000_000));
        std::thread::spawn(work).join().unwrap();
    };
    suite.bench("threads/own", move |it| it.run(elsewhere));
    suite.bench("threads/all", move |it| it.all_threads().run(elsewhere));
    suite.bench("watched", |it| {
        let values: [AtomicU64; 9] = Default::default();
        let writes = values.iter().map(|value| Event::writes(value).unwrap());
        it.count(Events::from_iter(writes)).run(|| {
            for (times, value) in values.iter().enumerate() {
                (0..times).for_each(|_| black_box(value).store(1, Relaxed));
            }
        });
    });
    suite.bench("panics", |it| {
        it.run(|| assert!(black_box(false), "on purpose"))
    });
    suite
}

#[test]
#[ignore = "the program that other tests run"]
fn main() {
    let Ok(arguments) = env::var(ARGUMENTS) else {
        return;
    };
    warm_up();
    let status = suite().run_with_arguments(arguments.split_whitespace());
    let status = (0..=u8::MAX).find(|&code| ExitCode::from(code) == status);
    std::process::exit(status.unwrap().into());
}

/// Runs the program in a folder of its own.
pub struct Program(pub TempDir);

#[derive(Debug)]
pub struct Run {
    pub status: i32,
    /// Stdout, then stderr.
    pub text: String,
    /// Null unless it was written to `out.json`.
    pub json: Value,
}

impl Program {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env::current_exe().unwrap());
        command
            .args("program::main --exact --ignored --nocapture --quiet".split(' '))
            .current_dir(&self.0)
            .env(ARGUMENTS, arguments)
            .env("COLUMNS", "500");
        command
    }

    pub fn run(&self, arguments: &str, variables: &[(&str, &str)]) -> Run {
        let json = self.0.path().join("out.json");
        let _ = std::fs::remove_file(&json);
        let mut command = self.command(arguments);
        let output = command.envs(variables.iter().copied()).output().unwrap();
        let json = serde_json::from_slice(&std::fs::read(json).unwrap_or_default());
        Run {
            status: output.status.code().unwrap(),
            text: String::from_utf8([output.stdout, output.stderr].concat()).unwrap(),
            json: json.unwrap_or_default(),
        }
    }

    /// Measures briefly, with baselines in `kept`.
    pub fn measure(&self, arguments: &str, variables: &[(&str, &str)]) -> Run {
        let common = "--time 0.01 --json out.json --baseline-dir kept";
        self.run(&format!("{common} {arguments}"), variables)
    }

    pub fn read(&self, file: &str) -> String {
        std::fs::read_to_string(self.0.path().join(file)).unwrap()
    }
}

impl Run {
    #[track_caller]
    pub fn expect(self, status: i32, text: &str) -> Self {
        assert!(
            self.status == status && self.text.contains(text),
            "status {}:\n{}",
            self.status,
            self.text
        );
        self
    }

    /// One of a benchmark's lists, such as its `figures`.
    #[track_caller]
    pub fn list(&self, benchmark: &str, list: &str) -> &[Value] {
        let mut all = self.json["benchmarks"].as_array().expect(&self.text).iter();
        all.find(|it| it["name"] == benchmark).unwrap()[list]
            .as_array()
            .unwrap()
    }

    #[track_caller]
    pub fn per_call(&self, benchmark: &str, event: &str) -> f64 {
        let figure = self
            .list(benchmark, "figures")
            .iter()
            .find(|it| it["event"] == event);
        figure.expect(&self.text)["per_call"].as_f64().unwrap()
    }

    #[track_caller]
    pub fn assert_near(&self, benchmark: &str, event: &str, expected: f64, tolerance: f64) {
        let count = self.per_call(benchmark, event);
        assert!(
            (count - expected).abs() <= tolerance,
            "{benchmark}: {count} {event}, not {expected}"
        );
    }
}
