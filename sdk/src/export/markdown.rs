//! Reports and their differences as Markdown, for a pull request or a job's summary.

use std::fmt::{self, Display, Formatter};

use crate::report::{Block, Sheet};
use crate::text::{markdown, markdown_code, markdown_span};
use crate::{Diff, Report};

/// Deeper nodes are indented no further.
const DEEPEST_INDENT: usize = 12;

pub(super) struct Markdown<'a, T>(pub &'a T);

impl Display for Markdown<'_, Report> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let (heading, machines) = (self.0.heading(), self.0.machines());
        writeln!(
            f,
            "{} Machine: {}.",
            markdown(&heading),
            markdown(&machines)
        )?;
        let sheet = Sheet::new(self.0);
        for blocks in sheet
            .blocks
            .chunk_by(|a, b| a.title.is_empty() && b.title.is_empty())
        {
            write_blocks(f, &sheet, blocks)?;
        }
        let tails = sheet.tails();
        if !tails.is_empty() {
            writeln!(f, "\n### slowest calls\n")?;
        }
        for (name, why) in tails {
            writeln!(f, "- {}: {}.", markdown_span(name), markdown(&why))?;
        }
        sheet
            .notes()
            .try_for_each(|note| writeln!(f, "\n{}", markdown(&note)))
    }
}

fn write_blocks(f: &mut Formatter, sheet: &Sheet, blocks: &[Block]) -> fmt::Result {
    let title = match blocks[0].title.as_str() {
        "" => "metrics",
        title => title,
    };
    writeln!(f, "\n### {}\n", markdown(title))?;
    let headers = || blocks.iter().flat_map(|block| &block.headers);
    write_row(f, "region", headers())?;
    writeln!(f, "|---|{}", "--:|".repeat(headers().count()))?;
    for (label, cells) in sheet.rows(blocks) {
        let indent = "&emsp;".repeat(label.depth.min(DEEPEST_INDENT));
        write_row(
            f,
            &(indent + &markdown_code(label.name) + &markdown(label.mark)),
            cells,
        )?;
    }
    Ok(())
}

/// `first` is Markdown already.
fn write_row(
    f: &mut Formatter,
    first: &str,
    rest: impl Iterator<Item = impl AsRef<str>>,
) -> fmt::Result {
    write!(f, "| {first} |")?;
    for cell in rest {
        [" ", &markdown(cell.as_ref()), " |"]
            .into_iter()
            .try_for_each(|part| f.write_str(part))?;
    }
    writeln!(f)
}

impl Display for Markdown<'_, Diff> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}", self.0.heading())?;
        if self.0.rows().next().is_some() {
            writeln!(f)?;
            write_row(f, Diff::HEADERS[0], Diff::HEADERS[1..].iter())?;
            writeln!(f, "|---|---|--:|--:|--:|---|")?;
        }
        for [region, cells @ ..] in self.0.rows() {
            write_row(f, &markdown_code(&region), cells.iter())?;
        }
        let words = |words: &str| markdown(words).into_owned();
        (self.0.notes.iter())
            .try_for_each(|note| writeln!(f, "\n{}", note.spelled(words, markdown_span)))
    }
}

impl Diff {
    /// The table that it displays as, in Markdown.
    pub fn markdown(&self) -> impl Display {
        Markdown(self)
    }
}
