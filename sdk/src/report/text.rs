//! A report as tables that fit a terminal.

use std::fmt;

use super::figures::quantile;
use super::{Node, Report};
use crate::counter::{Column, WALL};
use crate::text::{self, Align, Table, UnicodeWidthStr};

/// Deeper nodes are indented no further, and show their depth.
const DEEPEST_INDENT: usize = 12;
/// Names are given this much before a second block is put beside the first.
const NAME_ROOM: usize = 40;

/// Some columns that belong together, with a row of cells for each node. A row may be empty.
struct Block {
    title: String,
    headers: Vec<String>,
    rows: Vec<Vec<String>>,
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let width = text::line_width();
        let nodes: Vec<Node> = self.nodes().collect();
        if nodes.is_empty() {
            return match crate::config::is_known_off() {
                true => writeln!(
                    f,
                    "Nothing was measured: {}.",
                    crate::counter::switched_off()
                ),
                false => writeln!(f, "No region has finished."),
            };
        }
        let threads = self.threads().count();
        let plural = if threads == 1 { "" } else { "s" };
        let elapsed = text::duration(self.snapshot.elapsed as f64);
        text::paragraph(
            f,
            &format!(
                "{threads} thread{plural} over {elapsed}. A region counts the thread that runs it."
            ),
            width,
        )?;

        let labels = self.labels(&nodes);
        let blocks = self.blocks(&nodes);
        let name_room = labels
            .iter()
            .map(|label| label.width())
            .max()
            .unwrap_or(0)
            .min(NAME_ROOM);
        let mut rest = &blocks[..];
        while !rest.is_empty() {
            let mut used = name_room;
            let fitting = rest.iter().take_while(|block| {
                used += block.width();
                used <= width
            });
            let (beside, later) = rest.split_at(fitting.count().max(1));
            write_table(f, &labels, &nodes, beside, width)?;
            rest = later;
        }

        writeln!(f)?;
        let cells = || blocks.iter().flat_map(|block| block.rows.iter().flatten());
        let marks = [
            (
                cells().any(|cell| cell.starts_with('~')),
                "~ is an estimate, as the event shared a counter; such calls are left out of p50, p99 and max.",
            ),
            (
                cells().any(|cell| cell.starts_with('≥')),
                "≥ is a part, as the event was not counted everywhere.",
            ),
            (
                nodes
                    .iter()
                    .any(|node| node.calls() > 0 && !node.is_only_place()),
                "* has several callers, and its p50, p99 and max are over all of them.",
            ),
        ];
        let legend = marks
            .into_iter()
            .filter(|mark| mark.0)
            .map(|mark| mark.1.to_owned());
        legend
            .chain(self.notes())
            .try_for_each(|note| text::paragraph(f, &note, width))
    }
}

impl Report {
    fn labels(&self, nodes: &[Node]) -> Vec<String> {
        let names = self.short_names();
        let label = |node: &Node| {
            let indent = "  ".repeat(node.depth().min(DEEPEST_INDENT));
            let depth = if node.depth() > DEEPEST_INDENT {
                format!("[{}] ", node.depth())
            } else {
                String::new()
            };
            let mark = match node.calls() {
                0 => " (open)",
                _ if node.is_recursive() => " (recursive)*",
                _ if node.is_only_place() => "",
                _ => "*",
            };
            format!("{indent}{depth}{}{mark}", names[node.id])
        };
        nodes.iter().map(label).collect()
    }

    fn blocks(&self, nodes: &[Node]) -> Vec<Block> {
        let columns = self.counted_columns();
        let nanos = |time: std::time::Duration| text::duration(time.as_nanos() as f64);
        let headers = [
            "calls", "total", "excl", "p50", "p99", "max", "on-CPU", "off-CPU",
        ];
        let mut blocks = vec![Block::new("wall time", headers, nodes, |node| {
            let mut cells = vec![text::count(node.calls() as f64)];
            cells.extend(
                columns
                    .first()
                    .map(|wall| event_cells(node, wall))
                    .unwrap_or_default(),
            );
            cells.push(node.reading("task-clock").cell());
            cells.push(node.off_cpu().map_or("-".to_owned(), nanos));
            cells
        })];
        blocks.push(Block::new(
            "futures",
            ["polls", "suspended"],
            nodes,
            |node| match node.polls() {
                0 => Vec::new(),
                polls => vec![text::count(polls as f64), nanos(node.suspended())],
            },
        ));
        for column in columns.iter().filter(|column| column.asked != WALL) {
            let headers = ["total", "excl", "p50", "p99", "max"];
            blocks.push(Block::new(&column.name, headers, nodes, |node| {
                event_cells(node, column)
            }));
        }

        let ratios: Vec<_> = nodes.iter().map(|node| node.ratios()).collect();
        let mut names: Vec<&str> = Vec::new();
        for ratio in ratios.iter().flatten() {
            if !names.contains(&ratio.name()) {
                names.push(ratio.name());
                let same = |ratios: &Vec<crate::Derived>| {
                    ratios
                        .iter()
                        .filter(|other| other.name() == ratio.name())
                        .map(ToString::to_string)
                        .collect()
                };
                let rows = ratios.iter().map(same).collect();
                blocks.push(Block {
                    title: String::new(),
                    headers: vec![ratio.name().to_owned()],
                    rows,
                });
            }
        }
        blocks.retain(|block| block.rows.iter().any(|row| !row.is_empty()));
        blocks
    }
}

/// Total, exclusive, p50, p99 and max. Empty if the node does not have the event.
fn event_cells(node: &Node, column: &Column) -> Vec<String> {
    let event = &column.asked;
    if node.report.figures(node.tally, event).is_err() {
        return Vec::new();
    }
    let distribution = node.distribution(event);
    let per_call = [
        quantile(&distribution, 0.5),
        quantile(&distribution, 0.99),
        node.max(event),
    ];
    let per_call =
        per_call.map(|count| count.map_or("-".to_owned(), |count| column.unit.show(count as f64)));
    [
        node.reading(event).cell(),
        node.exclusive_reading(event).cell(),
    ]
    .into_iter()
    .chain(per_call)
    .collect()
}

impl Block {
    fn new<const N: usize>(
        title: &str,
        headers: [&str; N],
        nodes: &[Node],
        cells: impl Fn(&Node) -> Vec<String>,
    ) -> Self {
        let rows = nodes.iter().map(|node| {
            if node.calls() > 0 {
                cells(node)
            } else {
                Vec::new()
            }
        });
        Self {
            title: text::escape(title).into_owned(),
            headers: headers.map(str::to_owned).into(),
            rows: rows.collect(),
        }
    }

    /// The cells of each column, the header first.
    fn widths(&self) -> impl Iterator<Item = usize> {
        (0..self.headers.len()).map(|at| {
            let cells = self.rows.iter().filter_map(|row| row.get(at));
            cells
                .chain([&self.headers[at]])
                .map(|cell| cell.width())
                .max()
                .unwrap_or(0)
        })
    }

    /// With the gap before it.
    fn width(&self) -> usize {
        self.widths()
            .map(|width| width + Table::GAP)
            .sum::<usize>()
            .max(self.title.width() + Table::GAP)
    }
}

/// Shows the nodes that have a cell in one of `blocks`, and those around them.
fn write_table(
    f: &mut fmt::Formatter,
    labels: &[String],
    nodes: &[Node],
    blocks: &[Block],
    width: usize,
) -> fmt::Result {
    let mut is_shown = vec![false; nodes.len()];
    let mut wanted_above = 0;
    for (at, node) in nodes.iter().enumerate().rev() {
        is_shown[at] =
            node.depth() < wanted_above || blocks.iter().any(|block| !block.rows[at].is_empty());
        if is_shown[at] {
            wanted_above = node.depth();
        }
    }

    let numbers = blocks
        .iter()
        .flat_map(|block| &block.headers)
        .map(|_| Align::Right);
    let mut table = Table::new(std::iter::once(Align::Left).chain(numbers));
    let mut headers = vec!["region".to_owned()];
    for block in blocks {
        // A long title widens its block's first column.
        let cells: usize = block.widths().map(|width| width + Table::GAP).sum();
        let first = block.widths().next().unwrap_or(0) + block.width() - cells;
        headers.extend(
            block
                .headers
                .iter()
                .enumerate()
                .map(|(at, header)| match at {
                    0 => " ".repeat(first - header.width()) + header,
                    _ => header.clone(),
                }),
        );
    }
    table.row(headers);
    for at in (0..nodes.len()).filter(|&at| is_shown[at]) {
        let cells = blocks.iter().flat_map(|block| {
            (0..block.headers.len())
                .map(move |column| block.rows[at].get(column).map_or("", String::as_str))
        });
        table.row(std::iter::once(labels[at].as_str()).chain(cells));
    }
    table.fit(width);

    let mut titles = " ".repeat(
        table
            .width()
            .saturating_sub(blocks.iter().map(Block::width).sum()),
    );
    for block in blocks {
        let rule = block.width() - Table::GAP - block.title.width();
        let (space, line) = if block.title.is_empty() {
            (rule, 0)
        } else {
            (rule.min(1), rule.saturating_sub(1))
        };
        titles += &format!(
            "{:gap$}{}{:space$}{}",
            "",
            block.title,
            "",
            "─".repeat(line),
            gap = Table::GAP
        );
    }
    if !titles.trim().is_empty() {
        write!(f, "\n{}", titles.trim_end())?;
    }
    write!(f, "\n{table}")
}
