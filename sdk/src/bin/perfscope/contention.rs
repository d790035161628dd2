//! The verb that finds contended cache lines in a `perf.data` file.

use std::error::Error;
use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Args, Subcommand};
use perfscope::ContentionReport;

#[derive(Subcommand)]
pub enum Verb {
    /// Show the cache lines that threads fought over in a perf.data file
    C2c(C2c),
}

#[derive(Args)]
pub struct C2c {
    /// A recording of memory samples, as by `perf c2c record`
    #[arg(default_value = "perf.data")]
    file: PathBuf,
    /// Show the worst LINES [default: 20, and all others with 0.05% of the snoops]
    #[arg(long, value_name = "LINES")]
    top: Option<usize>,
    /// Shorten long names so that rows fit in COLUMNS
    #[arg(long, value_name = "COLUMNS")]
    width: Option<u16>,
    /// List every access instead, sorted and grouped by line
    #[arg(long, conflicts_with_all = ["top", "width"])]
    dump: bool,
}

pub fn run(verb: Verb, out: &mut dyn Write) -> Result<ExitCode, Box<dyn Error>> {
    let Verb::C2c(c2c) = verb;
    let report = ContentionReport::load(&c2c.file)?;
    let notable = (report.lines()).partition_point(|line| line.share() >= 0.0005);
    let report = report.top(c2c.top.unwrap_or(notable.max(20)));
    match (c2c.dump, report.obstacle(), c2c.width.map(usize::from)) {
        (true, ..) => write!(out, "{}", report.dump())?,
        (_, Some(why), _) => {
            return Err(format!("{}: cannot measure: {why}", c2c.file.display()).into());
        }
        (.., Some(width)) => write!(out, "{report:width$}")?,
        (.., None) => write!(out, "{report}")?,
    }
    Ok(ExitCode::SUCCESS)
}
