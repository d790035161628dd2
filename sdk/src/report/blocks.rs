//! The figures of each node of the call tree, as cells of text.

use std::time::Duration;

use super::{Node, Report};
use crate::counter::Column;
use crate::text::{self, Rows};

const NONE: &str = "-";
const EVENT_HEADERS: [&str; 5] = ["total", "excl", "p50", "p99", "max"];

/// Some columns that belong together. The row of a node that lacks them is empty.
pub(crate) struct Block {
    /// Empty for a metric, which has one column.
    pub title: String,
    pub headers: Vec<String>,
    pub rows: Rows,
}

/// All blocks, filled a node at a time, so that each node's figures are fetched once.
pub(super) struct Blocks<'a> {
    /// Wall time first.
    columns: Vec<&'a Column>,
    /// The p50, p99 and max of each column of each region in turn.
    per_call: Vec<[Option<u64>; 3]>,
    /// For each of `columns`.
    events: Vec<Block>,
    futures: Block,
    metrics: Vec<Block>,
    nodes: usize,
}

impl<'a> Blocks<'a> {
    pub fn new(report: &'a Report) -> Self {
        let columns = report.counted_columns();
        let per_call = report.all_regions().flat_map(|region| {
            let spreads = columns
                .iter()
                .map(move |column| region.spread_of(&column.asked));
            spreads.map(|spread| {
                let [p50, p99] = spread.quantiles([0.5, 0.99]);
                [p50, p99, spread.max]
            })
        });
        let wall_headers = [&["calls"][..], &EVENT_HEADERS, &["on-CPU", "off-CPU"]].concat();
        let others = columns
            .iter()
            .skip(1)
            .map(|column| Block::new(&column.name, &EVENT_HEADERS));
        Self {
            per_call: per_call.collect(),
            events: [Block::new("wall time", &wall_headers)]
                .into_iter()
                .chain(others)
                .collect(),
            futures: Block::new("futures", &["polls", "suspended"]),
            metrics: Vec::new(),
            nodes: 0,
            columns,
        }
    }

    pub fn add(&mut self, node: &Node) {
        if node.calls() > 0 {
            self.add_events(node);
            self.add_metrics(node);
        }
        if node.polls() > 0 {
            self.futures
                .rows
                .push_cell(&text::count(node.polls() as f64));
            self.futures.rows.push_cell(&nanos(node.suspended()));
        }
        let blocks = self.events.iter_mut().chain(&mut self.metrics);
        blocks
            .chain([&mut self.futures])
            .for_each(|block| block.rows.end_row());
        self.nodes += 1;
    }

    fn add_events(&mut self, node: &Node) {
        self.events[0]
            .rows
            .push_cell(&text::count(node.calls() as f64));
        let per_call = &self.per_call[node.id * self.columns.len()..];
        for ((column, block), per_call) in self.columns.iter().zip(&mut self.events).zip(per_call) {
            let Some((total, exclusive)) = node.totals_of(&column.asked) else {
                continue;
            };
            block.rows.push_cell(&total.cell());
            block.rows.push_cell(&exclusive.cell());
            for count in per_call {
                let cell = count.map(|count| column.unit.show(count as f64));
                block.rows.push_cell(cell.as_deref().unwrap_or(NONE));
            }
        }
        let on_cpu = node.total_of("task-clock").map(|cpu| cpu.cell());
        let off_cpu = on_cpu.as_ref().and_then(|_| node.off_cpu()).map(nanos);
        for cell in [on_cpu, off_cpu] {
            self.events[0]
                .rows
                .push_cell(cell.as_deref().unwrap_or(NONE));
        }
    }

    fn add_metrics(&mut self, node: &Node) {
        for ratio in node.ratios() {
            let known = (self.metrics.iter()).position(|block| block.headers[0] == ratio.name());
            let at = known.unwrap_or_else(|| {
                let mut block = Block::new("", &[ratio.name()]);
                (0..self.nodes).for_each(|_| block.rows.end_row());
                self.metrics.push(block);
                self.metrics.len() - 1
            });
            self.metrics[at].rows.push_cell(&ratio.to_string());
        }
    }

    /// The median wall time of each region.
    pub fn medians(&self) -> Vec<Option<u64>> {
        let walls = self.per_call.iter().step_by(self.columns.len().max(1));
        walls.map(|&[median, ..]| median).collect()
    }

    /// Those that have any cell.
    pub fn finish(self) -> Vec<Block> {
        let mut blocks = self.events;
        blocks.insert(1, self.futures);
        blocks.extend(self.metrics);
        blocks.retain(|block| block.rows.iter().flatten().next().is_some());
        blocks
    }
}

impl Block {
    fn new(title: &str, headers: &[&str]) -> Self {
        Self {
            title: text::escape(title).into_owned(),
            headers: headers.iter().map(|&header| header.to_owned()).collect(),
            rows: Rows::default(),
        }
    }
}

fn nanos(time: Duration) -> String {
    text::duration(time.as_nanos() as f64)
}
