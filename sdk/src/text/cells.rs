//! Users' text as a cell of a table that another program will read.

use std::borrow::Cow;

use super::escape;

/// `text` as Markdown that shows just that, in a table's cell or a sentence.
pub(crate) fn markdown(text: &str) -> Cow<'_, str> {
    #[rustfmt::skip]
    let is_special = |c| matches!(c, '\\' | '`' | '*' | '_' | '~' | '[' | ']' | '<' | '>' | '&' | '|' | '#' | '$' | '!' | '@');
    let text = escape(text);
    if !text.contains(is_special) {
        return text;
    }
    let mut escaped = String::with_capacity(text.len() + 8);
    for c in text.chars() {
        if is_special(c) {
            escaped.push('\\');
        }
        escaped.push(c);
    }
    escaped.into()
}

/// A name as a code span in a Markdown sentence, where it cannot become a link, mention or emoji.
pub(crate) fn markdown_span(name: &str) -> String {
    let name = escape(name);
    let longest_run = name.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest_run + 1);
    let gap = if longest_run > 0 || name.is_empty() {
        " "
    } else {
        ""
    };
    [&fence, gap, &name, gap, &fence].concat()
}

/// The same in a table.
pub(crate) fn markdown_code(name: &str) -> String {
    let span = markdown_span(name);
    if !span.contains('|') {
        return span;
    }
    // A backslash of its own before a bar would undo the bar's, in some renderers.
    span.replace("\\|", "\\\\u{7c}").replace('|', "\\|")
}

/// `text` as a field of a CSV file, which no spreadsheet takes for a formula.
pub(crate) fn csv(text: &str) -> Cow<'_, str> {
    let mut text = escape(text);
    if text.trim_start().starts_with(['=', '+', '-', '@']) {
        text = format!("'{text}").into();
    }
    // Where the comma is the decimal mark, spreadsheets split at semicolons.
    if text.contains([',', ';', '"']) {
        format!("\"{}\"", text.replace('"', "\"\"")).into()
    } else {
        text
    }
}
