//! A report as cells of text, for a terminal or a document to lay out.

use std::time::Duration;

use super::{Node, Report};
use crate::counter::{Column, WALL};
use crate::text::{self, Rows};

/// How many regions have their slowest calls explained.
const TAILS_SHOWN: usize = 5;
/// A tail that lost fewer nanoseconds may be one interrupt.
const LEAST_EXCESS: f64 = 100_000.0;

/// The call tree, with a row for each node in each block.
pub(crate) struct Sheet<'a> {
    report: &'a Report,
    pub nodes: Vec<Node<'a>>,
    pub blocks: Vec<Block>,
    short_names: Vec<&'a str>,
}

/// Some columns that belong together. The row of a node that lacks them is empty.
pub(crate) struct Block {
    /// Empty for a metric, which has one column.
    pub title: String,
    pub headers: Vec<String>,
    pub rows: Rows,
}

impl<'a> Sheet<'a> {
    pub fn new(report: &'a Report) -> Self {
        let nodes: Vec<Node> = report.nodes().collect();
        let mut blocks = event_blocks(report, &nodes);
        blocks.extend(metric_blocks(&nodes));
        blocks.retain(|block| block.rows.iter().flatten().next().is_some());
        Self {
            report,
            nodes,
            blocks,
            short_names: report.short_names(),
        }
    }

    /// A node's name, and the mark that follows it.
    pub fn label(&self, node: &Node) -> (&'a str, &'static str) {
        (self.short_names[node.id], node.mark())
    }

    /// The nodes that have a cell in one of `blocks`, and those around them, each with those cells.
    pub fn rows<'b>(
        &'b self,
        blocks: &'b [Block],
    ) -> impl Iterator<Item = (&'b Node<'a>, impl Iterator<Item = &'b str>)> {
        let mut shown = Vec::new();
        let mut wanted_above = 0;
        for (at, node) in self.nodes.iter().enumerate().rev() {
            if node.depth() < wanted_above || blocks.iter().any(|b| b.rows.has_cells(at)) {
                wanted_above = node.depth();
                shown.push(at);
            }
        }
        shown.into_iter().rev().map(move |at| {
            let cells = blocks.iter().flat_map(move |block| {
                let padded = block.rows.row(at).chain(std::iter::repeat(""));
                padded.take(block.headers.len())
            });
            (&self.nodes[at], cells)
        })
    }

    /// The regions that lost most to their slowest calls, each with a sentence on why.
    pub fn tails(&self) -> Vec<(&'a str, String)> {
        let tails = self.report.regions().filter_map(|region| {
            let tail = region.tail()?;
            Some((
                tail.excess().filter(|&lost| lost >= LEAST_EXCESS)?,
                region.id,
                tail,
            ))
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
                (self.nodes.iter()).any(|node| node.calls() > 0 && !node.is_only_place()),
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

fn event_blocks(report: &Report, nodes: &[Node]) -> Vec<Block> {
    let columns = report.counted_columns();
    let nanos = |time: Duration| text::duration(time.as_nanos() as f64);
    let headers = [
        "calls", "total", "excl", "p50", "p99", "max", "on-CPU", "off-CPU",
    ];
    let wall_cells = columns.first().map(|wall| event_cells(report, wall));
    let wall = Block::new("wall time", &headers, nodes, |node| {
        let mut cells = vec![text::count(node.calls() as f64)];
        cells.extend(wall_cells.iter().flat_map(|cells| cells(node)));
        cells.push(
            node.total_of("task-clock")
                .map_or("-".to_owned(), |cpu| cpu.cell()),
        );
        cells.push(node.off_cpu().map_or("-".to_owned(), nanos));
        cells
    });
    let futures = Block::new(
        "futures",
        &["polls", "suspended"],
        nodes,
        |node| match node.polls() {
            0 => Vec::new(),
            polls => vec![text::count(polls as f64), nanos(node.suspended())],
        },
    );
    let events = columns.iter().filter(|column| column.asked != WALL);
    let events = events.map(|column| {
        let cells = event_cells(report, column);
        Block::new(&column.name, &headers[1..6], nodes, cells)
    });
    [wall, futures].into_iter().chain(events).collect()
}

/// Gives a node's total, exclusive, p50, p99 and max, or nothing if it does not have the event.
fn event_cells(report: &Report, column: &Column) -> impl Fn(&Node) -> Vec<String> {
    let per_call = report.all_regions().map(|region| {
        let spread = region.spread_of(&column.asked);
        [spread.quantile(0.5), spread.quantile(0.99), spread.max]
    });
    let per_call: Vec<_> = per_call.collect();
    move |node| {
        let Some((total, exclusive)) = node.totals_of(&column.asked) else {
            return Vec::new();
        };
        let show = |count: u64| column.unit.show(count as f64);
        let [p50, p99, max] = per_call[node.id].map(|count| count.map_or("-".to_owned(), show));
        vec![total.cell(), exclusive.cell(), p50, p99, max]
    }
}

fn metric_blocks(nodes: &[Node]) -> Vec<Block> {
    let mut blocks: Vec<Block> = Vec::new();
    for (at, node) in nodes.iter().enumerate() {
        for ratio in node.ratios() {
            let known = blocks
                .iter()
                .position(|block| block.headers[0] == ratio.name());
            let known = known.unwrap_or_else(|| {
                blocks.push(Block::new("", &[ratio.name()], &[], |_| Vec::new()));
                blocks.len() - 1
            });
            let rows = &mut blocks[known].rows;
            (rows.len()..at).for_each(|_| rows.end_row());
            rows.push([ratio.to_string()]);
        }
    }
    blocks
}

impl Block {
    fn new(
        title: &str,
        headers: &[&str],
        nodes: &[Node],
        cells: impl Fn(&Node) -> Vec<String>,
    ) -> Self {
        let mut rows = Rows::default();
        for node in nodes {
            rows.push(if node.calls() > 0 {
                cells(node)
            } else {
                Vec::new()
            });
        }
        Self {
            title: text::escape(title).into_owned(),
            headers: headers.iter().map(|&header| header.to_owned()).collect(),
            rows,
        }
    }
}
