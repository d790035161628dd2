//! Columns that fit their contents.

use std::borrow::Cow;
use std::fmt;

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::{Rows, escape, plain_width};

/// Text is never cut to less than this.
const NARROWEST: usize = 12;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Align {
    /// Text, which may be cut to fit.
    Left,
    /// A number, which never is.
    Right,
}

/// Rows of cells. The header is a row like any other, and every cell is escaped.
#[derive(Clone, Debug)]
pub(crate) struct Table {
    aligns: Vec<Align>,
    widths: Vec<usize>,
    rows: Rows,
}

impl Table {
    /// The space between columns.
    pub const GAP: usize = 2;

    pub fn new(aligns: impl IntoIterator<Item = Align>) -> Self {
        let aligns: Vec<Align> = aligns.into_iter().collect();
        Self {
            widths: vec![0; aligns.len()],
            aligns,
            rows: Rows::default(),
        }
    }

    /// Adds a row. One with no cells is a blank line.
    pub fn row(&mut self, cells: impl IntoIterator<Item = impl AsRef<str>>) {
        for (cell, width) in cells.into_iter().zip(&mut self.widths) {
            let (cell, own) = match plain_width(cell.as_ref()) {
                Some(own) => (Cow::from(cell.as_ref()), own),
                None => {
                    let escaped = escape(cell.as_ref());
                    let own = escaped.width();
                    (escaped, own)
                }
            };
            *width = own.max(*width);
            self.rows.push_cell(&cell);
        }
        self.rows.end_row();
    }

    pub fn width(&self) -> usize {
        self.widths
            .iter()
            .map(|width| width + Self::GAP)
            .sum::<usize>()
            .saturating_sub(Self::GAP)
    }

    /// Cuts the widest text until the table is at most `width` wide, or no more can be cut.
    pub fn fit(&mut self, width: usize) -> &Self {
        self.widths
            .iter_mut()
            .for_each(|column| *column = width.max(NARROWEST).min(*column));
        for _ in width..self.width() {
            let columns = self.widths.iter_mut().zip(&self.aligns);
            let text = columns
                .filter(|(_, align)| **align == Align::Left)
                .map(|(width, _)| width);
            match text.max() {
                Some(widest) if *widest > NARROWEST => *widest -= 1,
                _ => break,
            }
        }
        self
    }
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (mut line, spaces) = (String::new(), " ".repeat(self.width()));
        for row in self.rows.iter() {
            line.clear();
            // Spaces are written only once a cell follows them.
            let mut owed = 0;
            for ((cell, &width), align) in row.zip(&self.widths).zip(&self.aligns) {
                let (cell, padding) = match width.checked_sub(super::width(cell)) {
                    Some(padding) => (Cow::from(cell), padding),
                    None => {
                        let cell = cut(cell, width);
                        let padding = width.saturating_sub(cell.width());
                        (cell.into(), padding)
                    }
                };
                let before = if *align == Align::Right { padding } else { 0 };
                line.push_str(&spaces[..owed + before]);
                line.push_str(&cell);
                owed = padding - before + Self::GAP;
            }
            writeln!(f, "{}", line.trim_end())?;
        }
        Ok(())
    }
}

/// Drops the middle, since names differ most at their ends.
fn cut(text: &str, width: usize) -> String {
    fn bytes_within(chars: impl Iterator<Item = char>, mut room: usize) -> usize {
        let fits = |c: &char| {
            room.checked_sub(c.width().unwrap_or(0))
                .inspect(|left| room = *left)
                .is_some()
        };
        chars.take_while(fits).map(char::len_utf8).sum()
    }
    let head = bytes_within(text.chars(), width / 2);
    let tail = bytes_within(text[head..].chars().rev(), (width - 1) / 2);
    format!("{}…{}", &text[..head], &text[text.len() - tail..])
}
