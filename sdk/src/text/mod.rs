//! Plain text for a terminal: tables, readable numbers, and users' text made harmless.

mod cells;
mod ends;
mod number;
mod rows;
mod table;

use std::borrow::Cow;
use std::fmt;

pub(crate) use cells::{csv, markdown, markdown_code, markdown_span};
pub(crate) use ends::shortest_unique;
pub(crate) use number::{count, duration, percent, ratio};
pub(crate) use rows::Rows;
pub(crate) use table::{Align, Table};
pub(crate) use unicode_width::UnicodeWidthStr;

/// How wide output may be: `COLUMNS`, else the terminal's width, else 100.
pub(crate) fn line_width() -> usize {
    let typed = crate::config::variable("COLUMNS").and_then(|text| text.parse().ok());
    typed
        .or_else(crate::sys::terminal_columns)
        .unwrap_or(100)
        .max(40)
}

/// The width of text that is only printable ASCII and the µ of µs, as nearly all is.
fn plain_width(text: &str) -> Option<usize> {
    const MICRO: [u8; 2] = [0xc2, 0xb5];
    let (mut is_plain, mut width) = (true, 0);
    // With no early exit, this takes many bytes at a time.
    for byte in text.bytes() {
        is_plain &= (b' '..=b'~').contains(&byte) | (byte == MICRO[0]) | (byte == MICRO[1]);
        width += usize::from(byte != MICRO[0]);
    }
    is_plain.then_some(width)
}

/// How many columns of a terminal `text` takes.
pub(crate) fn width(text: &str) -> usize {
    plain_width(text).unwrap_or_else(|| text.width())
}

/// Spells out whatever could move the cursor, end a line or reorder one.
pub(crate) fn escape(text: &str) -> Cow<'_, str> {
    let is_active =
        |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if plain_width(text).is_some() || !text.contains(is_active) {
        return text.into();
    }
    let mut escaped = String::new();
    for c in text.chars() {
        if is_active(c) {
            escaped.extend(c.escape_default())
        } else {
            escaped.push(c)
        }
    }
    escaped.into()
}

/// Writes `text`, escaped, in lines of at most `width`.
pub(crate) fn paragraph(f: &mut impl fmt::Write, text: &str, width: usize) -> fmt::Result {
    let mut used = 0;
    for word in text.split_whitespace().map(escape) {
        if used > 0 {
            let fits = used + 1 + word.width() <= width;
            f.write_char(if fits { ' ' } else { '\n' })?;
            used = if fits { used + 1 } else { 0 };
        }
        f.write_str(&word)?;
        used += word.width();
    }
    f.write_char('\n')
}

/// "a", "a and b", "a, b and c".
pub(crate) fn list(items: &[impl AsRef<str>]) -> String {
    let items: Vec<&str> = items.iter().map(AsRef::as_ref).collect();
    match items.split_last() {
        Some((last, rest)) if !rest.is_empty() => format!("{} and {last}", rest.join(", ")),
        _ => items.concat(),
    }
}

/// Adds `name` to the names that share `key`, so that each cause is told once.
pub(crate) fn group<K: Clone + PartialEq>(groups: &mut Vec<(K, Vec<String>)>, key: &K, name: &str) {
    match groups.iter_mut().find(|(known, _)| known == key) {
        Some((_, names)) if names.iter().any(|known| known == name) => {}
        Some((_, names)) => names.push(name.to_owned()),
        None => groups.push((key.clone(), vec![name.to_owned()])),
    }
}

/// The sentence that says why events were not counted, and what would cure it.
pub(crate) fn unavailable(names: &[String], why: &crate::Error) -> String {
    let verb = if names.len() == 1 { "is" } else { "are" };
    format!("{} {verb} unavailable: {why}.", list(names))
}
