//! A report as tables that fit a terminal.

use std::borrow::Cow;
use std::fmt;
use std::iter::once;

use super::sheet::{Label, Sheet};
use super::{Block, Report};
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
        let labels = sheet
            .labels
            .iter()
            .map(|label| text::width(&indented(label)));
        let Some(name_room) = labels.max() else {
            return Ok(());
        };
        let measured: Vec<_> = sheet.blocks.iter().map(Measured::new).collect();
        let mut first = 0;
        while first < measured.len() {
            let mut used = name_room.min(NAME_ROOM);
            let fitting = measured[first..].iter().take_while(|block| {
                used += block.width();
                used <= width
            });
            let beside = first..first + fitting.count().max(1);
            first = beside.end;
            let rows = sheet.rows(&sheet.blocks[beside.clone()]);
            let rows =
                rows.map(|(label, cells)| once(indented(label).into()).chain(cells.map(Cow::from)));
            write_table(f, &measured[beside], rows, width)?;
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

fn indented(&Label { depth, name, mark }: &Label) -> String {
    let mut indent = "  ".repeat(depth.min(DEEPEST_INDENT));
    if depth > DEEPEST_INDENT {
        indent += &format!("[{depth}] ");
    }
    [&indent, name, mark].concat()
}

/// A block, with the width of each of its columns.
struct Measured<'a> {
    block: &'a Block,
    widths: Vec<usize>,
}

impl<'a> Measured<'a> {
    fn new(block: &'a Block) -> Self {
        let widths = block.headers.iter().map(|header| header.width()).collect();
        let mut measured = Self { block, widths };
        for row in block.rows.iter() {
            for (cell, width) in row.zip(&mut measured.widths) {
                *width = text::width(cell).max(*width);
            }
        }
        // A long title widens the first column.
        measured.widths[0] += (block.title.width() + Table::GAP).saturating_sub(measured.width());
        measured
    }

    /// With the gap before it.
    fn width(&self) -> usize {
        self.widths.iter().map(|width| width + Table::GAP).sum()
    }
}

fn write_table<'a>(
    f: &mut fmt::Formatter,
    blocks: &[Measured],
    rows: impl Iterator<Item = impl Iterator<Item = Cow<'a, str>>>,
    width: usize,
) -> fmt::Result {
    let columns = || {
        blocks
            .iter()
            .flat_map(|own| own.block.headers.iter().zip(&own.widths))
    };
    let mut table = Table::new(once(Align::Left).chain(columns().map(|_| Align::Right)));
    let headers = columns().map(|(header, width)| " ".repeat(width - header.width()) + header);
    table.row(once("region".to_owned()).chain(headers));
    rows.for_each(|row| table.row(row));
    table.fit(width);

    let mut titles = " ".repeat(
        table
            .width()
            .saturating_sub(blocks.iter().map(Measured::width).sum()),
    );
    for own @ Measured { block, .. } in blocks {
        let rule = own.width() - Table::GAP - block.title.width();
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
