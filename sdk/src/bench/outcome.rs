//! What a benchmark measured, as plain data and as a table.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::interval::{deviation, mean, median, robust_deviation};
use super::measure::Plan;
use super::suite::Wishes;
use crate::counter::name_of;
use crate::text::{self, Align, Table};
use crate::{Error, Event, Events, Scope, Unit};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Outcome {
    pub name: String,
    pub all_threads: bool,
    pub work: Option<Work>,
    pub figures: Vec<Figure>,
    pub ratios: Vec<Ratio>,
    pub regions: Vec<Part>,
    pub absences: Vec<Absence>,
}

/// What one call gets through.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Work {
    Elements(u64),
    Bytes(u64),
}

/// One event's count for each call.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Figure {
    /// What was asked for.
    pub event: String,
    /// What was opened.
    pub name: String,
    pub unit: Unit,
    pub simulated: bool,
    /// The median of a time, which others' load lengthens, and the mean of a count, so that a rare
    /// event has its share.
    pub per_call: f64,
    pub calls_per_sample: u64,
    pub samples: Vec<f64>,
}

/// A metric, such as IPC.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Ratio {
    name: String,
    value: f64,
    is_share: bool,
}

/// A node of the call tree, for each call of the benchmark.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Part {
    pub region: String,
    pub depth: usize,
    pub entries: f64,
    pub counts: Vec<PartCount>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct PartCount {
    pub name: String,
    pub unit: Unit,
    pub per_call: f64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Absence {
    pub event: String,
    pub why: Error,
}

impl Figure {
    pub fn new(event: String, unit: Unit, calls_per_sample: u64, samples: Vec<f64>) -> Self {
        let centre = if unit == Unit::Nanoseconds {
            median
        } else {
            mean
        };
        Self {
            name: event.clone(),
            event,
            unit,
            simulated: false,
            per_call: centre(&samples),
            calls_per_sample,
            samples,
        }
    }

    pub fn plan(&self) -> Plan {
        Plan {
            calls: self.calls_per_sample,
            samples: self.samples.len(),
        }
    }

    /// Its name, which never lets a simulation pass for a count.
    pub fn label(&self) -> String {
        let kind = if self.simulated { " (simulated)" } else { "" };
        format!("{}{kind}", self.name)
    }

    fn spread(&self) -> String {
        let spread = match self.unit {
            _ if self.samples.len() == 1 || self.per_call == 0.0 => return String::new(),
            Unit::Nanoseconds => robust_deviation(&self.samples),
            _ => deviation(&self.samples),
        };
        format!("±{:.1}%", 100.0 * spread / self.per_call)
    }
}

impl Outcome {
    /// With no figures yet.
    pub fn new(name: &str, wishes: &Wishes) -> Self {
        Self {
            name: name.to_owned(),
            all_threads: wishes.scope == Scope::Process,
            work: wishes.work,
            ..Self::default()
        }
    }

    pub fn figure(&self, event: &str, simulated: bool) -> Option<&Figure> {
        let mut figures = self.figures.iter();
        figures.find(|figure| figure.event == event && figure.simulated == simulated)
    }

    /// Works out the metrics of `events` from the figures.
    pub fn derive(&mut self, events: &Events) {
        let count = |event: &Event| Some(self.figure(&name_of(event), false)?.per_call);
        let ratios = events.metrics().iter().filter_map(|metric| {
            Some(Ratio {
                name: metric.name().to_owned(),
                value: metric.evaluate(count)?,
                is_share: metric.is_share(),
            })
        });
        self.ratios = ratios.collect();
    }

    fn figures_table(&self) -> Table {
        let work = match self.work {
            Some(Work::Elements(amount @ 1..)) => Some((amount, "per element")),
            Some(Work::Bytes(amount @ 1..)) => Some((amount, "per byte")),
            _ => None,
        };
        let mut table = Table::new([Align::Left, Align::Right, Align::Right, Align::Right]);
        table.row(["", "per call", "spread", work.map_or("", |work| work.1)]);
        for figure in &self.figures {
            let show = |share: u64| figure.unit.show(figure.per_call / share as f64);
            let each = work.map(|work| show(work.0)).unwrap_or_default();
            table.row([
                format!("  {}", figure.label()),
                show(1),
                figure.spread(),
                each,
            ]);
        }
        for ratio in &self.ratios {
            let show = if ratio.is_share {
                text::percent
            } else {
                text::ratio
            };
            table.row([format!("  {}", ratio.name), show(ratio.value)]);
        }
        table
    }

    fn regions_table(&self) -> Table {
        let mut names = Vec::new();
        for count in self.regions.iter().flat_map(|part| &part.counts) {
            if !names.contains(&count.name.as_str()) {
                names.push(&count.name);
            }
        }
        let mut table = Table::new(
            [Align::Left]
                .into_iter()
                .chain(vec![Align::Right; names.len() + 1]),
        );
        table.row(
            ["  regions, per call", "entries"]
                .iter()
                .chain(&names)
                .copied(),
        );
        for part in &self.regions {
            let cell = |name: &&str| {
                let count = part.counts.iter().find(|count| count.name == *name);
                count.map_or("-".to_owned(), |count| count.unit.show(count.per_call))
            };
            let region = format!("{}{}", "  ".repeat(part.depth + 1), part.region);
            table.row(
                [region, text::count(part.entries)]
                    .into_iter()
                    .chain(names.iter().map(cell)),
            );
        }
        table
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let scope = if self.all_threads {
            " (all threads)"
        } else {
            ""
        };
        writeln!(f, "{}{scope}", text::escape(&self.name))?;
        write!(f, "{}", self.figures_table())?;
        if !self.regions.is_empty() {
            write!(f, "\n{}", self.regions_table().fit(text::line_width()))?;
        }
        Ok(())
    }
}
