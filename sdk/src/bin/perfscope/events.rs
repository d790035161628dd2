//! The verbs that ask what can be counted.

use std::error::Error;
use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Args, Subcommand};
use perfscope::Machine;

#[derive(Subcommand)]
pub enum Verb {
    /// List the events that this machine knows, and try to open each
    List {
        /// Part of a name or description, a glob, or a category such as `cache` or `tracepoint`
        filter: Option<String>,
        /// A copy of intel/perfmon or of the kernel's pmu-events [default: $PERFSCOPE_TABLES]
        #[arg(long, value_name = "FOLDER")]
        tables: Option<PathBuf>,
    },
    /// Show the attrs, groups and metrics of an event list, without opening it
    Explain(Explain),
    /// Check counts against known answers, and say how to cure what does not work
    Doctor,
}

#[derive(Args)]
pub struct Explain {
    /// Events, as after `perf stat -e`
    #[arg(required = true)]
    spec: Vec<String>,
    /// A copy of another machine's /sys
    #[arg(long, value_name = "FOLDER")]
    sysfs: Option<PathBuf>,
    /// A copy of intel/perfmon or of the kernel's pmu-events [default: $PERFSCOPE_TABLES]
    #[arg(long, value_name = "FOLDER")]
    tables: Option<PathBuf>,
    /// The CPU to pick tables for: GenuineIntel-6-55-4, or an Arm MIDR such as 0x410fd0c0
    #[arg(long, value_name = "ID")]
    cpu: Option<String>,
    /// The number of general counters to plan for
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=32))]
    counters: Option<u32>,
}

pub fn run(verb: Verb, out: &mut dyn Write) -> Result<ExitCode, Box<dyn Error>> {
    match verb {
        Verb::List { filter, tables } => {
            tables.map(perfscope::set_event_tables).transpose()?;
            write!(
                out,
                "{}",
                perfscope::list_events(&filter.unwrap_or_default())?
            )?;
        }
        Verb::Explain(explain) => {
            let lists: Vec<_> = explain
                .spec
                .iter()
                .map(|list| list.trim().trim_end_matches(','))
                .collect();
            write!(out, "{}", explain.machine().explain(&lists.join(","))?)?;
        }
        Verb::Doctor => {
            let diagnosis = perfscope::doctor()?;
            write!(out, "{diagnosis}")?;
            if !diagnosis.is_sound() {
                return Ok(ExitCode::FAILURE);
            }
        }
    }
    Ok(ExitCode::SUCCESS)
}

impl Explain {
    fn machine(&self) -> Machine {
        let mut machine = Machine::host();
        if let Some(root) = &self.sysfs {
            machine = machine.with_sysfs(root);
        }
        if let Some(folder) = &self.tables {
            machine = machine.with_tables(folder);
        }
        if let Some(id) = &self.cpu {
            machine = machine.with_cpu(id);
        }
        if let Some(count) = self.counters {
            machine = machine.with_counters(count);
        }
        machine
    }
}
