//! The side that runs under callgrind.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;
use std::time::Duration;

use super::{Answer, DUMPS, JOB, Job, Simulation, answer_path, read, write};
use crate::bench::INSTRUCTIONS;
use crate::bench::interval::{deviation, mean};
use crate::bench::measure::{Counts, Effort, Meter, Plan, Routine, Unmetered, series, time};
use crate::bench::outcome::{Absence, Figure, Outcome};
use crate::bench::suite::{Benchmark, Wishes};
use crate::sys::valgrind::Callgrind;
use crate::{Error, Result, Scope, Unit};

/// Each event, and the counts of callgrind that add up to it.
const EVENTS: [(&str, &[&str]); 6] = [
    (INSTRUCTIONS, &["Ir"]),
    ("L1-icache-load-misses:u", &["I1mr"]),
    ("L1-dcache-load-misses:u", &["D1mr"]),
    ("L1-dcache-store-misses:u", &["D1mw"]),
    ("cache-misses:u", &["ILmr", "DLmr", "DLmw"]),
    ("branch-misses:u", &["Bcm", "Bim"]),
];

const EFFORT: Effort = Effort {
    sample: Duration::from_millis(1),
    total: Duration::from_millis(100),
    fewest_samples: 3,
    most_samples: 3,
};

/// Three samples show that a count is steady. One that is not needs more to be judged by.
const SAMPLES_IF_UNSTEADY: usize = 16;

/// The names of the events that are simulated.
pub(in crate::bench) fn events() -> impl Iterator<Item = &'static str> {
    EVENTS.into_iter().map(|(name, _)| name)
}

/// Does the job in `folder` and ends the process, unless the job is for another suite.
pub(in crate::bench) fn serve(folder: &Path, suite: &str, benchmarks: &[Benchmark]) -> Result<()> {
    let job: Job = read(&folder.join(JOB))?;
    if job.suite != suite {
        return Ok(());
    }
    let mut simulator = Simulator {
        folder,
        all_threads: job.all_threads,
        is_collecting: false,
        dumps: 0,
        text: Vec::with_capacity(1 << 20),
    };
    for (at, (name, plan)) in job.benchmarks.iter().enumerate() {
        let missing = || Error::invalid(format!("there is no benchmark {name} on a second run"));
        let benchmark = benchmarks
            .iter()
            .find(|it| it.name == *name)
            .ok_or_else(missing)?;
        let answer =
            benchmark.run(|routine, wishes| simulator.answer(name, routine, &wishes, *plan));
        Callgrind::StopInstrumenting.request();
        if answer.is_none() {
            simulator.stop_collecting();
        }
        write(
            &answer_path(folder, at),
            &answer.unwrap_or(Answer::Panicked),
        )?;
    }
    std::process::exit(0)
}

struct Simulator<'a> {
    folder: &'a Path,
    all_threads: bool,
    is_collecting: bool,
    dumps: u64,
    /// Kept, so that the size of a dump does not shape the benchmark's heap.
    text: Vec<u8>,
}

impl Simulator<'_> {
    fn answer(
        &mut self,
        name: &str,
        mut routine: Routine,
        wishes: &Wishes,
        earlier: Option<Plan>,
    ) -> Answer {
        /// A call this slow with no instrumentation is a sample by itself.
        const SLOW: Duration = Duration::from_millis(3);
        if wishes.scope == Scope::Process && !self.all_threads {
            return Answer::NeedsAllThreads;
        }
        // The first call may set things up, and Valgrind translates its code. The second is timed.
        let mut call = || time(|| drop(routine.sample(&mut Unmetered, 1))).0;
        call();
        let plan = if call() >= SLOW && earlier.is_none_or(|plan| plan.calls == 1) {
            // As many calls as the other branch makes, since a repeat may take that one.
            call();
            call();
            Callgrind::StartInstrumenting.request();
            let samples = EFFORT.fewest_samples;
            earlier.unwrap_or(Plan { calls: 1, samples })
        } else {
            Callgrind::StartInstrumenting.request();
            call();
            Plan::find(&mut routine, EFFORT, earlier)
        };
        let mut outcome = Outcome::new(name, wishes);
        for (event, samples) in events()
            .map(str::to_owned)
            .zip(self.series(&mut routine, plan))
        {
            match samples {
                Ok(samples) => outcome.figures.push(Figure {
                    simulated: true,
                    ..Figure::new(event, Unit::Count, plan.calls, samples)
                }),
                Err(why) => outcome.absences.push(Absence { event, why }),
            }
        }
        Answer::Measured(Simulation {
            outcome,
            has_own_events: !wishes.events.is_empty(),
        })
    }

    /// The series of `plan`, made longer if its instructions vary.
    fn series(&mut self, routine: &mut Routine, plan: Plan) -> Vec<Result<Vec<f64>>> {
        let first = series(routine, self, plan);
        let varies = |counts: &Vec<f64>| deviation(counts) > 1e-4 * mean(counts);
        if plan.samples >= SAMPLES_IF_UNSTEADY || !first[0].as_ref().is_ok_and(varies) {
            return first;
        }
        let samples = SAMPLES_IF_UNSTEADY - plan.samples;
        let rest = series(routine, self, Plan { samples, ..plan });
        let join =
            |(first, rest): (Result<Vec<f64>>, Result<Vec<f64>>)| Ok([first?, rest?].concat());
        first.into_iter().zip(rest).map(join).collect()
    }

    fn stop_collecting(&mut self) {
        if std::mem::take(&mut self.is_collecting) {
            Callgrind::ToggleCollection.request();
        }
    }

    fn read_dump(&mut self) -> io::Result<Vec<f64>> {
        self.dumps += 1;
        let path = self.folder.join(format!("{DUMPS}.{}", self.dumps));
        self.text.clear();
        File::open(&path)?.read_to_end(&mut self.text)?;
        fs::remove_file(path)?;
        totals(&self.text).ok_or_else(|| io::Error::other("it has no totals"))
    }
}

impl Meter for Simulator<'_> {
    fn start(&mut self) {
        Callgrind::Zero.request();
        self.is_collecting = !self.all_threads;
        if self.is_collecting {
            Callgrind::ToggleCollection.request();
        }
    }

    fn stop(&mut self) -> Counts {
        self.stop_collecting();
        Callgrind::Dump.request();
        match self.read_dump() {
            Ok(totals) => totals.into_iter().map(Ok).collect(),
            Err(error) => {
                vec![Err(Error::io("cannot read callgrind's dump", &error)); EVENTS.len()]
            }
        }
    }
}

/// The count of each of [`EVENTS`]. A dump leaves out the zeros at the end of a line.
fn totals(dump: &[u8]) -> Option<Vec<f64>> {
    fn words<'a>(mut lines: impl Iterator<Item = &'a [u8]>, key: &str) -> Option<Vec<&'a str>> {
        let line = lines.find_map(|line| line.strip_prefix(key.as_bytes()))?;
        Some(
            str::from_utf8(line)
                .ok()?
                .split_ascii_whitespace()
                .collect(),
        )
    }
    let lines = dump.split(|&byte| byte == b'\n');
    let (names, totals) = (
        words(lines.clone(), "events:")?,
        words(lines.rev(), "totals:")?,
    );
    let count = |part: &&str| {
        let at = names.iter().position(|name| name == part)?;
        totals
            .get(at)
            .map_or(Some(0), |total| total.parse::<u64>().ok())
    };
    let sum =
        |(_, parts): &(_, &[&str])| Some(parts.iter().map(count).sum::<Option<u64>>()? as f64);
    EVENTS.iter().map(sum).collect()
}
