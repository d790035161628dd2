//! The verbs that read a `perf.data` file.

use std::error::Error;
use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Args, Subcommand};
use perfscope::{Profile, ProfileTable};

#[derive(Subcommand)]
pub enum Verb {
    /// Show where the samples of a perf.data file fell
    Report(Report),
}

#[derive(Args)]
pub struct Report {
    /// A recording by perfscope or by `perf record`
    #[arg(default_value = "perf.data")]
    file: PathBuf,
    #[arg(short, long, value_name = "KEYS", default_value = Profile::DEFAULT_KEYS, help = keys_help())]
    sort: String,
    /// Print the rows as CSV
    #[arg(long)]
    csv: bool,
    /// Show only the first ROWS of each event
    #[arg(long, value_name = "ROWS")]
    top: Option<usize>,
    /// Shorten long names so that rows fit in COLUMNS
    #[arg(long, value_name = "COLUMNS", conflicts_with = "csv")]
    width: Option<u16>,
    /// Convert the recording instead: FILE ends in .pb.gz, .folded or .data
    #[arg(short, long, value_name = "FILE", conflicts_with_all = ["sort", "csv", "top", "width"])]
    output: Option<PathBuf>,
}

fn keys_help() -> String {
    let keys: Vec<_> = ProfileTable::known_keys().collect();
    format!(
        "Group by these, in any order and number: {}",
        keys.join(", ")
    )
}

pub fn run(verb: Verb, out: &mut dyn Write) -> Result<ExitCode, Box<dyn Error>> {
    let Verb::Report(report) = verb;
    // A mistyped key should not wait for a long file.
    Profile::default().table(&report.sort)?;
    let profile = Profile::load(&report.file)?;
    if let Some(path) = report.output {
        profile.save(path)?;
        return Ok(ExitCode::SUCCESS);
    }
    let table = profile
        .table(&report.sort)?
        .top(report.top.unwrap_or(usize::MAX));
    match (report.csv, report.width.map(usize::from)) {
        (true, _) => table.write_csv(out)?,
        (false, Some(width)) => write!(out, "{table:width$}")?,
        (false, None) => write!(out, "{table}")?,
    }
    Ok(ExitCode::SUCCESS)
}
