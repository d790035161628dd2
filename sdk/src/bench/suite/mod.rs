//! A benchmark program: its benchmarks, its command line and its exit status.

mod bencher;
mod options;
mod output;
mod session;

use std::ffi::OsString;
use std::fmt::{self, Display};
use std::io::{self, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::ExitCode;
use std::rc::Rc;

use clap::Parser;

pub use self::bencher::Bencher;
pub(super) use self::bencher::Wishes;
use self::options::Options;
use super::measure::{Routine, Unmetered};
use super::simulate;
use crate::config::complain;
use crate::{Error, Events, Result, text};

/// The benchmarks of one `[[bench]]` target with `harness = false`.
///
/// `cargo bench` measures them, and `cargo test --benches` and nextest call each once. For
/// baselines, thresholds and output files, see `cargo bench --bench NAME -- --help`.
///
/// ```
/// use std::process::ExitCode;
///
/// fn main() -> ExitCode {
///     let mut suite = perfscope::bench::Suite::new("sorting");
///     suite.bench_each("reversed", [100, 10_000], |bencher, &length| {
///         let input = || (0..length).rev().collect::<Vec<usize>>();
///         bencher.elements(length).run_with(input, |numbers| numbers.sort());
///     });
///     suite.run()
/// }
/// ```
#[derive(Debug)]
pub struct Suite<'a> {
    name: String,
    events: Option<Events>,
    benchmarks: Vec<Benchmark<'a>>,
}

pub(super) struct Benchmark<'a> {
    pub name: String,
    body: Box<dyn Fn(Bencher) + 'a>,
}

/// How a run that met no error ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Status {
    Passed = 0,
    Regressed = 1,
    Panicked = 101,
}

impl<'a> Suite<'a> {
    /// `name` keeps its baselines apart from those of other suites.
    pub fn new(name: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            events: None,
            benchmarks: Vec::new(),
        }
    }

    /// Counts these in place of the default events, unless `--events` names others.
    pub fn events(&mut self, events: Events) -> &mut Self {
        self.events = Some(events);
        self
    }

    /// Adds a benchmark. `body` is called only if the benchmark is selected.
    pub fn bench(&mut self, name: impl Into<String>, body: impl Fn(Bencher) + 'a) -> &mut Self {
        self.benchmarks.push(Benchmark {
            name: text::escape(&name.into()).into_owned(),
            body: Box::new(body),
        });
        self
    }

    /// Adds a benchmark named `name/parameter` for each parameter.
    pub fn bench_each<P: Display + 'a>(
        &mut self,
        name: &str,
        parameters: impl IntoIterator<Item = P>,
        body: impl Fn(Bencher, &P) + 'a,
    ) -> &mut Self {
        let body = Rc::new(body);
        for parameter in parameters {
            let body = Rc::clone(&body);
            self.bench(format!("{name}/{parameter}"), move |it| {
                body(it, &parameter)
            });
        }
        self
    }

    /// Does what the command line asks. Under callgrind, the program is started again.
    #[must_use = "return it from `main`, or a regression will not fail"]
    pub fn run(&self) -> ExitCode {
        self.run_with_arguments(std::env::args_os().skip(1))
    }

    /// Like [`run`](Self::run), for a program that has a command line of its own.
    #[must_use = "return it from `main`, or a regression will not fail"]
    pub fn run_with_arguments(
        &self,
        arguments: impl IntoIterator<Item: Into<OsString>>,
    ) -> ExitCode {
        const ERROR: u8 = 2;
        let status = if let Some(folder) = simulate::folder_of_job() {
            simulate::serve(&folder, &self.name, &self.benchmarks).map(|()| Status::Passed)
        } else {
            let arguments = arguments.into_iter().map(Into::into);
            match Options::try_parse_from([self.name.clone().into()].into_iter().chain(arguments)) {
                Ok(options) => self.obey(&options),
                Err(usage) => {
                    let _ = usage.print();
                    return if usage.use_stderr() { ERROR } else { 0 }.into();
                }
            }
        };
        let status = status.inspect_err(|error| complain(format_args!("{error}")));
        status.map_or(ERROR, |status| status as u8).into()
    }

    fn obey(&self, options: &Options) -> Result<Status> {
        let mut names = rustc_hash::FxHashSet::default();
        if let Some(twin) = self.benchmarks.iter().find(|it| !names.insert(&it.name)) {
            return Err(Error::invalid(format!(
                "two benchmarks are named {}",
                twin.name
            )));
        }
        let selected = self
            .benchmarks
            .iter()
            .filter(|it| options.selects(&it.name));
        if options.list {
            selected.for_each(|it| say(format_args!("{}: benchmark\n", it.name)));
            return Ok(Status::Passed);
        }
        if options.is_measuring() {
            return session::run(self, &Vec::from_iter(selected), options);
        }
        let mut status = Status::Passed;
        for benchmark in selected {
            let call_once = |mut routine: Routine, _| routine.sample(&mut Unmetered, 1);
            let passed = benchmark.run(call_once).is_some();
            let word = if passed { "ok" } else { "FAILED" };
            say(format_args!("test {} ... {word}\n", benchmark.name));
            status = if passed { status } else { Status::Panicked };
        }
        Ok(status)
    }
}

impl Benchmark<'_> {
    /// Hands the benchmark's routine to `measure`. None if it panicked.
    pub fn run<T>(&self, mut measure: impl FnMut(Routine, Wishes) -> T) -> Option<T> {
        let run = || {
            let mut result = None;
            (self.body)(Bencher::new(&mut |routine, wishes| {
                result = Some(measure(routine, wishes));
            }));
            result.unwrap_or_else(|| panic!("{} never called `run` or `run_with`", self.name))
        };
        catch_unwind(AssertUnwindSafe(run)).ok()
    }
}

impl fmt::Debug for Benchmark<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Benchmark").field(&self.name).finish()
    }
}

/// A closed pipe must not change the status.
fn say(text: impl Display) {
    let _ = write!(io::stdout(), "{text}");
}
