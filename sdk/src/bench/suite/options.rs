//! The command line of a benchmark program.

use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, Parser};

use crate::Events;
use crate::bench::gate::Threshold;

/// Benchmarks that count. The status is 1 for a regression, 2 for an error and 101 for a panic.
#[derive(Debug, Parser)]
#[command(args_override_self = true)]
pub(super) struct Options {
    /// Run only benchmarks whose name holds one of these
    filter: Vec<String>,
    /// Leave out benchmarks whose name holds this
    #[arg(long, value_name = "TEXT")]
    skip: Vec<String>,
    /// Match whole names
    #[arg(long)]
    exact: bool,
    /// Print the names, and run nothing
    #[arg(long)]
    pub list: bool,
    /// Measure, as under `cargo bench`
    #[arg(long)]
    bench: bool,
    /// Call each function once, as under `cargo test`
    #[arg(long)]
    test: bool,
    #[command(flatten)]
    pub measuring: Measuring,
    #[command(flatten)]
    libtest: Libtest,
}

/// Each of these asks for measuring.
#[derive(Debug, Args)]
pub(super) struct Measuring {
    /// The events to count, in perf's syntax
    #[arg(long, short, value_name = "LIST")]
    pub events: Option<Events>,
    /// The most time for each pass over a benchmark [default: 0.25]
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    pub time: Option<Duration>,
    /// Run under callgrind, even where instructions can be counted
    #[arg(long)]
    pub simulate: bool,
    /// Keep the results under this name
    #[arg(long, value_name = "NAME", value_parser = name)]
    pub save_baseline: Option<String>,
    /// Compare with the results of this name, and fail on a regression
    #[arg(long, value_name = "NAME", value_parser = name)]
    pub baseline: Option<String>,
    /// Where baselines are kept [default: target/perfscope/baselines]
    #[arg(long, value_name = "FOLDER")]
    pub baseline_dir: Option<PathBuf>,
    /// The rise that fails, such as 1% or page-faults=0 [default: instructions:u=0.25%]
    #[arg(long, value_name = "[EVENT=]PERCENT")]
    pub threshold: Vec<Threshold>,
    /// Write the results as JSON to a file, into a folder, or to stdout with -
    #[arg(long, value_name = "PATH")]
    pub json: Option<PathBuf>,
    /// Write a table for a pull request, in the same way
    #[arg(long, value_name = "PATH")]
    pub markdown: Option<PathBuf>,
}

/// What cargo and nextest may pass to any test program.
#[derive(Debug, Args)]
struct Libtest {
    #[arg(long, hide = true)]
    ignored: bool,
    #[arg(long, short = 'q', hide = true)]
    #[arg(aliases = ["nocapture", "no-capture", "show-output", "include-ignored"])]
    quiet: bool,
    #[arg(long, short = 'Z', hide = true, aliases = ["color", "test-threads"])]
    format: Option<String>,
}

impl Options {
    pub fn selects(&self, name: &str) -> bool {
        let matches = |text: &String| {
            if self.exact {
                name == text
            } else {
                name.contains(text)
            }
        };
        let is_named = self.filter.is_empty() || self.filter.iter().any(matches);
        is_named && !self.skip.iter().any(matches) && !self.libtest.ignored
    }

    pub fn is_filtered(&self) -> bool {
        !self.filter.is_empty() || !self.skip.is_empty() || self.libtest.ignored
    }

    /// A gate that is asked for always runs, so that it cannot pass unseen.
    pub fn is_measuring(&self) -> bool {
        let asked = &self.measuring;
        let wants_results = asked.simulate
            || asked.events.is_some()
            || !asked.threshold.is_empty()
            || asked.time.is_some()
            || asked.json.is_some()
            || asked.markdown.is_some();
        asked.is_gated() || wants_results || self.bench && !self.test
    }
}

impl Measuring {
    pub fn is_gated(&self) -> bool {
        self.baseline.is_some() || self.save_baseline.is_some()
    }
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let number = text.trim().trim_end_matches('s').parse().ok();
    let time = number.and_then(|number| Duration::try_from_secs_f64(number).ok());
    time.ok_or("expected seconds, such as 0.5")
}

fn name(text: &str) -> Result<String, &'static str> {
    match text.trim() {
        "" => Err("the name is empty"),
        name => Ok(name.to_owned()),
    }
}
