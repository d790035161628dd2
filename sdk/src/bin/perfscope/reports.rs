//! The verbs that read stored reports.

use std::error::Error;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::{Args, Subcommand};
use perfscope::{Diff, Format, Report};

type Outcome = Result<ExitCode, Box<dyn Error>>;

#[derive(Subcommand)]
pub enum Verb {
    /// Print a stored report, or convert it to a page, CSV or Markdown
    Show(Show),
    /// Add stored reports up exactly
    Merge(Merge),
    /// Compare the cost per call in two stored reports
    ///
    /// The exit status is 1 if a cost rose by more than the threshold, and 2 on an error.
    Diff(Compare),
}

#[derive(Args)]
pub struct Show {
    /// A report that was saved as .json
    file: PathBuf,
    #[command(flatten)]
    output: Output,
    /// Put the samples of this perf.data file on the page too
    #[cfg(perf_events)]
    #[arg(long, value_name = "FILE")]
    profile: Option<PathBuf>,
}

#[derive(Args)]
pub struct Merge {
    /// Reports that were saved as .json
    #[arg(required = true)]
    files: Vec<PathBuf>,
    #[command(flatten)]
    output: Output,
}

#[derive(Args)]
struct Output {
    /// Write to FILE, which ends in .json, .html, .csv, .md or .txt
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Write text, json, html, csv or markdown, whatever the ending
    #[arg(short, long)]
    format: Option<Format>,
}

#[derive(Args)]
pub struct Compare {
    /// The report from before the change
    old: PathBuf,
    /// The report from after it
    new: PathBuf,
    /// Fail if a cost per call rose by more than PERCENT
    #[arg(short, long, value_name = "PERCENT", value_parser = percent)]
    threshold: Option<f64>,
    /// Compare only this event, or `wall`; may be repeated
    #[arg(short, long = "event", value_name = "EVENT")]
    events: Vec<String>,
    /// Print Markdown
    #[arg(long)]
    markdown: bool,
}

fn percent(typed: &str) -> Result<f64, &'static str> {
    let number = typed.trim().trim_end_matches('%').trim_end().parse().ok();
    (number.filter(|percent| (0.0..f64::INFINITY).contains(percent)))
        .ok_or("give a percentage of 0 or more, such as 5 or 2.5%")
}

pub fn run(verb: Verb, out: &mut dyn Write) -> Outcome {
    match verb {
        Verb::Show(show) => show.run(out),
        Verb::Merge(merge) => merge.run(out),
        Verb::Diff(compare) => compare.run(out),
    }
}

impl Show {
    fn run(self, out: &mut dyn Write) -> Outcome {
        let format = self.output.format()?;
        let report = Report::load(&self.file)?;
        #[cfg(perf_events)]
        if let Some(path) = &self.profile {
            if format != Format::Html {
                return Err("only a page shows a profile; add --output FILE.html".into());
            }
            let profile = perfscope::Profile::load(path)?;
            let page = perfscope::Page::new(&report).profile(&profile);
            match &self.output.output {
                Some(path) => page.save(path)?,
                None => page.write(out)?,
            }
            return Ok(ExitCode::SUCCESS);
        }
        self.output.write(&report, format, out)
    }
}

impl Merge {
    fn run(self, out: &mut dyn Write) -> Outcome {
        let format = self.output.format()?;
        let mut failure = None;
        let load = |path| {
            Report::load(path)
                .map_err(|error| failure = Some(error))
                .ok()
        };
        let merged = Report::merge(self.files.iter().map_while(load))?;
        failure.map_or(Ok(()), Err)?;
        self.output.write(&merged, format, out)
    }
}

impl Output {
    fn format(&self) -> perfscope::Result<Format> {
        let by_ending = || Format::of(self.output.as_deref().unwrap_or(Path::new("")));
        self.format.map_or_else(by_ending, Ok)
    }

    fn write(&self, report: &Report, format: Format, out: &mut dyn Write) -> Outcome {
        match &self.output {
            Some(path) => report.save_as(format, path)?,
            None => report.write(format, out)?,
        }
        Ok(ExitCode::SUCCESS)
    }
}

impl Compare {
    fn run(self, out: &mut dyn Write) -> Outcome {
        let (old, new) = (Report::load(&self.old)?, Report::load(&self.new)?);
        let mut diff = match &self.events[..] {
            [] => Diff::new(&old, &new),
            events => Diff::of_events(&old, &new, events),
        };
        if let Some(percent) = self.threshold {
            diff = diff.threshold(percent);
        }
        match self.markdown {
            true => write!(out, "{}", diff.markdown())?,
            false => write!(out, "{diff}")?,
        }

        // A gate that compared nothing must not pass.
        let is_idle = |event: &&String| Diff::of_events(&old, &new, &[event]).changes().is_empty();
        if let Some(event) = self.events.iter().find(is_idle) {
            return Err(format!("no region has {event:?} counted alike in both reports").into());
        }
        if self.threshold.is_some() && diff.changes().is_empty() {
            return Err("the reports have no region and event in common".into());
        }
        if diff.regressions().next().is_some() {
            return Ok(ExitCode::FAILURE);
        }
        if self.threshold.is_some() && diff.uncompared() > 0 {
            return Err("some costs could not be compared; pick the others with --event".into());
        }
        Ok(ExitCode::SUCCESS)
    }
}
