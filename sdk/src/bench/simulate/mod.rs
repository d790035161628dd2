//! Running the program again under Valgrind's callgrind, for machines with no PMU.
//!
//! One process serves a whole suite, since Valgrind takes longer to start than most benchmarks do
//! to run. The job goes to it, and its outcomes come back, as files in a folder of their own.

mod guest;

use std::collections::BTreeMap;
use std::hash::{BuildHasher, RandomState};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;
use std::{env, fs, io, thread};

use indicatif::ProgressBar;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub(super) use self::guest::{events, serve};
use super::INSTRUCTIONS;
use super::measure::Plan;
use super::outcome::{Figure, Outcome};
use crate::{Error, ErrorKind, Result, config, sys};

const JOB_VARIABLE: &str = "PERFSCOPE_CALLGRIND_JOB";
const JOB: &str = "job.json";
const DUMPS: &str = "dump";

/// The caches are the same whatever the host has.
const OPTIONS: [&str; 11] = [
    "--command-line-only=yes",
    "--tool=callgrind",
    "--quiet",
    "--vgdb=no",
    "--instr-atstart=no",
    "--dump-line=no",
    "--cache-sim=yes",
    "--branch-sim=yes",
    "--I1=32768,8,64",
    "--D1=32768,8,64",
    "--LL=8388608,16,64",
];

#[derive(Serialize, Deserialize)]
struct Job {
    suite: String,
    /// Callgrind counts either every thread from its start, or those that ask.
    all_threads: bool,
    benchmarks: Vec<(String, Option<Plan>)>,
}

#[derive(Serialize, Deserialize)]
enum Answer {
    Measured(Simulation),
    NeedsAllThreads,
    Panicked,
}

/// What callgrind found for one benchmark.
#[derive(Serialize, Deserialize)]
pub(super) struct Simulation {
    pub outcome: Outcome,
    /// Whether the benchmark names events, which are still to be counted.
    pub has_own_events: bool,
}

/// Where the job is, if this is the process under callgrind.
pub(super) fn folder_of_job() -> Option<PathBuf> {
    config::path_variable(JOB_VARIABLE).map(PathBuf::from)
}

/// Such as `valgrind-3.19.0`.
pub(super) fn version() -> Result<String> {
    if !sys::valgrind::IS_SUPPORTED {
        let cause = "simulation needs Linux on x86-64 or arm64";
        return Err(Error::new(ErrorKind::Unsupported, cause));
    }
    let output = Command::new("valgrind")
        .args([OPTIONS[0], "--version"])
        .output();
    let output = output.map_err(|error| cannot_run(&error).with_cure("install Valgrind"))?;
    Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned())
}

/// The outcome of each named benchmark that did not panic. Each repeats the calls of its earlier
/// outcome, if it has one.
pub(super) fn run<'a>(
    suite: &str,
    benchmarks: impl Iterator<Item = (&'a str, Option<&'a Outcome>)>,
    progress: &ProgressBar,
) -> Result<BTreeMap<String, Simulation>> {
    let plan = |earlier: &Outcome| earlier.figure(INSTRUCTIONS, true).map(Figure::plan);
    let benchmarks = benchmarks.map(|(name, earlier)| (name.to_owned(), earlier.and_then(plan)));
    let mut job = Job {
        suite: suite.to_owned(),
        all_threads: false,
        benchmarks: benchmarks.collect(),
    };
    let mut outcomes = BTreeMap::new();
    while !job.benchmarks.is_empty() {
        let answers = job.run(progress)?;
        for (benchmark, answer) in std::mem::take(&mut job.benchmarks).into_iter().zip(answers) {
            match answer {
                Answer::Measured(outcome) => drop(outcomes.insert(benchmark.0, outcome)),
                Answer::NeedsAllThreads => job.benchmarks.push(benchmark),
                Answer::Panicked => {}
            }
        }
        job.all_threads = true;
    }
    Ok(outcomes)
}

impl Job {
    fn run(&self, progress: &ProgressBar) -> Result<Vec<Answer>> {
        let folder = Folder::new()?;
        write(&folder.0.join(JOB), self)?;
        let log = folder.0.join("log");
        let pattern = |path: &Path| path.to_string_lossy().replace('%', "%%");
        let mut valgrind = Command::new("valgrind")
            .args(OPTIONS)
            .arg(format!(
                "--collect-atstart={}",
                if self.all_threads { "yes" } else { "no" }
            ))
            .arg(format!(
                "--callgrind-out-file={}",
                pattern(&folder.0.join(DUMPS))
            ))
            .arg(format!("--log-file={}", pattern(&log)))
            .arg(
                env::current_exe()
                    .map_err(|error| Error::io("cannot find this program", &error))?,
            )
            .args(env::args_os().skip(1))
            .env(JOB_VARIABLE, &folder.0)
            .stdin(Stdio::null())
            .stdout(io::stderr())
            .spawn()
            .map_err(|error| cannot_run(&error))?;
        let mut done = 0;
        let status = loop {
            if let Some(status) = valgrind.try_wait().map_err(|error| cannot_run(&error))? {
                break status;
            }
            done += usize::from(answer_path(&folder.0, done).exists());
            if let Some((name, _)) = self.benchmarks.get(done) {
                progress.set_position(done as u64);
                progress.set_message(format!("{name} (callgrind)"));
            }
            thread::sleep(Duration::from_millis(10));
        };
        let answer = |(at, (name, _)): (usize, &(String, _))| {
            read(&answer_path(&folder.0, at)).map_err(|_| {
                let log = fs::read_to_string(&log).unwrap_or_default();
                let cause =
                    format!("callgrind ended with {status} before it finished {name}\n{log}");
                Error::new(ErrorKind::NotCounted, cause.trim_end())
            })
        };
        self.benchmarks.iter().enumerate().map(answer).collect()
    }
}

/// A new folder that goes when this does.
struct Folder(PathBuf);

impl Folder {
    fn new() -> Result<Self> {
        let name = format!("perfscope-{:016x}", RandomState::new().hash_one(()));
        let path = env::temp_dir().join(name);
        let made = fs::create_dir(&path).and_then(|()| std::path::absolute(&path));
        made.map(Self)
            .map_err(|error| Error::io(format_args!("cannot make {}", path.display()), &error))
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.0);
    }
}

fn answer_path(folder: &Path, benchmark: usize) -> PathBuf {
    folder.join(format!("answer-{benchmark}.json"))
}

fn cannot_run(error: &io::Error) -> Error {
    Error::io("cannot run valgrind", error)
}

fn write(path: &Path, value: &impl Serialize) -> Result<()> {
    let write = || fs::write(path, serde_json::to_vec(value)?);
    write().map_err(|error| Error::io(format_args!("cannot write {}", path.display()), &error))
}

fn read<T: DeserializeOwned>(path: &Path) -> Result<T> {
    let read = || Ok(serde_json::from_slice(&fs::read(path)?)?);
    read().map_err(|error| Error::io(format_args!("cannot read {}", path.display()), &error))
}
