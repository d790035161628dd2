//! A report as cells of text, for a terminal or a document to lay out.

use super::Report;
use super::blocks::{Block, Blocks};
use crate::text;

/// How many regions have their slowest calls explained.
const TAILS_SHOWN: usize = 5;
/// A tail that lost fewer nanoseconds may be one interrupt.
const LEAST_EXCESS: f64 = 100_000.0;

/// The call tree, with a row for each node in each block.
pub(crate) struct Sheet<'a> {
    report: &'a Report,
    pub labels: Vec<Label<'a>>,
    pub blocks: Vec<Block>,
    /// For each region, as is the median wall time.
    short_names: Vec<&'a str>,
    medians: Vec<Option<u64>>,
}

/// What a node's row begins with.
pub(crate) struct Label<'a> {
    pub depth: usize,
    pub name: &'a str,
    pub mark: &'static str,
}

impl<'a> Sheet<'a> {
    pub fn new(report: &'a Report) -> Self {
        let (short_names, mut blocks) = (report.short_names(), Blocks::new(report));
        let labels = report.nodes().map(|node| {
            blocks.add(&node);
            Label {
                depth: node.depth(),
                name: short_names[node.id],
                mark: node.mark(),
            }
        });
        Self {
            report,
            labels: labels.collect(),
            medians: blocks.medians(),
            blocks: blocks.finish(),
            short_names,
        }
    }

    /// The nodes that have a cell in one of `blocks`, and those around them, each with those cells.
    pub fn rows<'b>(
        &'b self,
        blocks: &'b [Block],
    ) -> impl Iterator<Item = (&'b Label<'a>, impl Iterator<Item = &'b str>)> {
        let mut shown = Vec::new();
        let mut wanted_above = 0;
        for (at, label) in self.labels.iter().enumerate().rev() {
            if label.depth < wanted_above || blocks.iter().any(|b| b.rows.has_cells(at)) {
                wanted_above = label.depth;
                shown.push(at);
            }
        }
        shown.into_iter().rev().map(move |at| {
            let cells = blocks.iter().flat_map(move |block| {
                let padded = block.rows.row(at).chain(std::iter::repeat(""));
                padded.take(block.headers.len())
            });
            (&self.labels[at], cells)
        })
    }

    /// The regions that lost most to their slowest calls, each with a sentence on why.
    pub fn tails(&self) -> Vec<(&'a str, String)> {
        let tails = self.report.regions().filter_map(|region| {
            let tail = region.tail()?;
            let lost = tail.excess((*self.medians.get(region.id)?)?)?;
            (lost >= LEAST_EXCESS).then_some((lost, region.id, tail))
        });
        let mut tails: Vec<_> = tails.collect();
        tails.sort_by(|a, b| b.0.total_cmp(&a.0));
        tails.truncate(TAILS_SHOWN);
        let columns = self.report.counted_columns();
        (tails.iter())
            .map(|(_, id, tail)| (self.short_names[*id], tail.describe(&columns)))
            .collect()
    }

    /// What the marks in use mean, and then the report's notes.
    pub fn notes(&self) -> impl Iterator<Item = String> {
        let cells = || self.blocks.iter().flat_map(|b| b.rows.iter().flatten());
        let marks = [
            (
                cells().any(|cell| cell.starts_with('~')),
                "~ is an estimate from the calls or moments that were counted. Only calls that were counted throughout are in p50, p99 and max.",
            ),
            (
                cells().any(|cell| cell.starts_with('≥')),
                "≥ is a part, as the event was not counted everywhere.",
            ),
            (
                self.labels.iter().any(|label| label.mark.ends_with('*')),
                "* has several callers, and its p50, p99 and max are over all of them.",
            ),
        ];
        let legend = marks.into_iter().filter(|mark| mark.0);
        legend
            .map(|mark| mark.1.to_owned())
            .chain(self.report.notes())
    }
}

impl Report {
    /// The sentence that opens it.
    pub(crate) fn heading(&self) -> String {
        if self.roots().next().is_none() {
            return match crate::config::is_known_off() && self.runs.hosts.is_empty() {
                true => format!("Nothing was measured: {}.", crate::counter::switched_off()),
                false => "No region has finished.".to_owned(),
            };
        }
        let elapsed = text::duration(self.snapshot.elapsed as f64);
        let extent = match (self.runs.processes, self.threads().count()) {
            (processes @ 2.., _) => format!("{processes} reports over {elapsed} in all"),
            (_, 1) => format!("1 thread over {elapsed}"),
            (_, threads) => format!("{threads} threads over {elapsed}"),
        };
        format!("{extent}. A region counts the thread that runs it.")
    }

    pub(crate) fn machines(&self) -> String {
        let hosts: Vec<_> = self.hosts().iter().map(ToString::to_string).collect();
        hosts.join("; ")
    }
}
