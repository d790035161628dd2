//! One run that measures: choosing how, and what becomes of the results.

use std::fmt::Display;
use std::path::Path;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use super::options::{Measuring, Options};
use super::output::Output;
use super::{Benchmark, Status, Suite, Wishes, say};
use crate::bench::gate::{self, Baseline, Findings, Method, Results, Threshold};
use crate::bench::measure::{Counters, Effort, Routine, Unmetered, break_down, count_in_passes};
use crate::bench::outcome::Outcome;
use crate::bench::{INSTRUCTIONS, instructions, simulate};
use crate::counter::{WALL, name_of};
use crate::target_directory::results_directory;
use crate::{Error, ErrorKind, Events, Result, Scope};

const DEFAULT_EVENTS: &str = "task-clock,page-faults,context-switches,cycles:u,instructions:u,cache-misses:u,branch-misses:u";

struct Session<'a> {
    suite: &'a Suite<'a>,
    options: &'a Measuring,
    method: Method,
    thresholds: Vec<Threshold>,
    earlier: Option<Results>,
    progress: ProgressBar,
}

pub(super) fn run(suite: &Suite, selected: &[&Benchmark], options: &Options) -> Result<Status> {
    let (is_filtered, options) = (options.is_filtered(), &options.measuring);
    let json = Output::new(options.json.as_deref(), &suite.name, "json");
    let markdown = Output::new(options.markdown.as_deref(), &suite.name, "md");
    if !options.threshold.is_empty() && !options.is_gated() {
        return Err(Error::invalid(
            "--threshold needs --baseline or --save-baseline",
        ));
    }
    if selected.is_empty() && options.is_gated() {
        return Err(Error::invalid(format!(
            "no benchmark of {} is selected",
            suite.name
        )));
    }
    let folder = options.baseline_dir.clone();
    let folder = folder.unwrap_or_else(|| results_directory().join("baselines"));
    let baseline = |name: &String| Baseline::new(&folder, name, &suite.name);
    let mut results = Results::new(&suite.name, choose_method(options)?);
    let earlier = options
        .baseline
        .as_ref()
        .map(|name| baseline(name).load_like(&results));
    let session = Session {
        suite,
        options,
        method: results.method.clone(),
        thresholds: Threshold::with_default(&options.threshold),
        earlier: earlier.transpose()?,
        progress: progress_bar(selected.len()),
    };

    results.benchmarks = session.measure(selected)?;
    session.progress.finish_and_clear();
    session.say(results.notes());
    if results.benchmarks.len() < selected.len() {
        return Ok(Status::Panicked);
    }
    if options.is_gated() {
        gate::check_measured(&results, &session.thresholds)?;
    }
    let judge = |earlier| Findings::new(earlier, &results, &session.thresholds, is_filtered);
    let findings = session.earlier.as_ref().map(judge).transpose()?;
    findings.iter().for_each(|findings| session.say(findings));
    let has_regressed = findings.as_ref().is_some_and(|findings| !findings.passed);

    // A rise must not become the baseline that it was measured against.
    let has_risen = findings.as_ref().is_some_and(Findings::has_risen);
    let may_save = |name: &&String| !has_risen || options.baseline.as_ref() != Some(name);
    if let Some(name) = options.save_baseline.as_ref().filter(may_save) {
        let path = baseline(name).save(&results, is_filtered)?;
        session.say(format_args!("Saved {}\n", path.display()));
    }
    let findings = findings.as_ref();
    json.write(|| results.to_json(findings))?;
    markdown.write(|| gate::markdown(&results, findings))?;
    Ok(if has_regressed {
        Status::Regressed
    } else {
        Status::Passed
    })
}

/// The gate needs instructions, counted or else simulated.
fn choose_method(options: &Measuring) -> Result<Method> {
    let simulated = || simulate::version().map(|valgrind| Method::Simulated { valgrind });
    if options.simulate {
        return simulated();
    }
    let probe = || Counters::open(&instructions(), Scope::Thread).probe();
    let counts = options.is_gated().then(probe).unwrap_or_default();
    let Some(why) = counts.into_iter().find_map(Result::err) else {
        return Ok(Method::Counted);
    };
    simulated().map_err(|absent| {
        let cause =
            format!("the gate can neither count {INSTRUCTIONS} ({why}) nor simulate it: {absent}");
        Error::new(ErrorKind::Unsupported, cause)
    })
}

/// It shows only on a terminal, and draws only between benchmarks.
fn progress_bar(benchmarks: usize) -> ProgressBar {
    let style = ProgressStyle::with_template("{bar:20} {pos}/{len} {wide_msg}");
    ProgressBar::new(benchmarks as u64)
        .with_style(style.expect("a valid template"))
        .with_finish(ProgressFinish::AndClear)
}

impl Session<'_> {
    /// An outcome for each benchmark that did not panic.
    fn measure(&self, selected: &[&Benchmark]) -> Result<Vec<Outcome>> {
        let events = self.events();
        let mut simulated = match self.method {
            Method::Counted => None,
            Method::Simulated { .. } => {
                let names = selected.iter().map(|benchmark| benchmark.name.as_str());
                let jobs = names.map(|name| (name, self.earlier(name)));
                Some(simulate::run(&self.suite.name, jobs, &self.progress)?)
            }
        };
        let mut outcomes = Vec::new();
        for (at, benchmark) in selected.iter().enumerate() {
            self.progress.set_position(at as u64);
            self.progress.set_message(benchmark.name.clone());
            // After some quick benchmarks, the bar would skip this draw and name the wrong one.
            self.progress.force_draw();
            let count =
                || benchmark.run(|it, wishes| self.count(&benchmark.name, it, &wishes, &events));
            let outcome = match simulated.as_mut().map(|all| all.remove(&benchmark.name)) {
                None => count(),
                Some(None) => None,
                Some(Some(it)) if events.is_empty() && !it.has_own_events => Some(it.outcome),
                Some(Some(simulation)) => count().map(|mut counted| {
                    counted.figures.extend(simulation.outcome.figures);
                    counted.absences.extend(simulation.outcome.absences);
                    counted
                }),
            };
            match &outcome {
                Some(outcome) => self.say(format_args!("{outcome}\n")),
                None => self.say(format_args!("{} FAILED\n\n", benchmark.name)),
            }
            outcomes.extend(outcome);
        }
        Ok(outcomes)
    }

    /// What to count on the real machine: beside a simulation, only what the user named.
    fn events(&self) -> Events {
        let is_counted = self.method == Method::Counted;
        let named = self.options.events.clone().or(self.suite.events.clone());
        let default = || is_counted.then(|| DEFAULT_EVENTS.parse().expect("generic names"));
        let mut events = named.or_else(default).unwrap_or_default();
        for threshold in self.thresholds.iter().filter(|_| self.options.is_gated()) {
            let is_simulated = !is_counted && simulate::events().any(|it| threshold.covers(it));
            let is_listed = events.iter().any(|event| threshold.covers(&name_of(event)));
            if !is_simulated && !is_listed {
                // Any pass gives wall time.
                let event = if threshold.covers(WALL) {
                    "task-clock"
                } else {
                    &threshold.event
                };
                events = events.join(&event.parse().unwrap_or_default());
            }
        }
        events
    }

    fn count(&self, name: &str, mut routine: Routine, wishes: &Wishes, events: &Events) -> Outcome {
        let effort = Effort {
            sample: Duration::from_millis(1),
            total: self.options.time.unwrap_or(Duration::from_millis(250)),
            fewest_samples: 5,
            most_samples: if self.options.time.is_some() {
                10_000
            } else {
                100
            },
        };
        crate::reset();
        routine.sample(&mut Unmetered, 1);
        let events = events.join(&wishes.events);
        let (figures, absences) = count_in_passes(
            &mut routine,
            &events,
            wishes.scope,
            effort,
            self.earlier(name),
        );
        let calls = figures.first().map_or(1, |wall| wall.calls_per_sample);
        let mut outcome = Outcome {
            figures,
            absences,
            regions: break_down(&mut routine, wishes.scope, calls),
            ..Outcome::new(name, wishes)
        };
        outcome.derive(&events);
        outcome
    }

    fn earlier(&self, name: &str) -> Option<&Outcome> {
        self.earlier.as_ref()?.benchmark(name)
    }

    /// Prints, unless stdout is kept for a file's format.
    fn say(&self, text: impl Display) {
        let mut outputs = self.options.json.iter().chain(&self.options.markdown);
        if !outputs.any(|path| path == Path::new("-")) {
            self.progress.suspend(|| say(text));
        }
    }
}
