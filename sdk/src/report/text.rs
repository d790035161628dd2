//! A report as tables that fit a terminal.

use std::fmt;

use super::sheet::{Block, Sheet};
use super::{Node, Report};
use crate::text::{self, Align, Table, UnicodeWidthStr};

/// Deeper nodes are indented no further, and show their depth.
const DEEPEST_INDENT: usize = 12;
/// Names are given this much before a second block is put beside the first.
const NAME_ROOM: usize = 40;

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let width = text::line_width();
        text::paragraph(f, &self.heading(), width)?;
        let sheet = Sheet::new(self);
        let labels = sheet.nodes.iter().map(|node| label(&sheet, node).width());
        let Some(name_room) = labels.max() else {
            return Ok(());
        };
        let mut rest = &sheet.blocks[..];
        while !rest.is_empty() {
            let mut used = name_room.min(NAME_ROOM);
            let fitting = rest.iter().take_while(|block| {
                used += block.width();
                used <= width
            });
            let (beside, later) = rest.split_at(fitting.count().max(1));
            write_table(f, &sheet, beside, width)?;
            rest = later;
        }

        writeln!(f)?;
        let tails = sheet.tails();
        for (name, why) in &tails {
            text::paragraph(f, &format!("{name}: {why}."), width)?;
        }
        if !tails.is_empty() {
            writeln!(f)?;
        }
        sheet
            .notes()
            .try_for_each(|note| text::paragraph(f, &note, width))
    }
}

fn label(sheet: &Sheet, node: &Node) -> String {
    let (name, mark) = sheet.label(node);
    let mut label = "  ".repeat(node.depth().min(DEEPEST_INDENT));
    if node.depth() > DEEPEST_INDENT {
        label += &format!("[{}] ", node.depth());
    }
    label + name + mark
}

impl Block {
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

fn write_table(
    f: &mut fmt::Formatter,
    sheet: &Sheet,
    blocks: &[Block],
    width: usize,
) -> fmt::Result {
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
    for (node, cells) in sheet.rows(blocks) {
        table.row(std::iter::once(label(sheet, node)).chain(cells.map(str::to_owned)));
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
