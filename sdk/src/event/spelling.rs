//! Names and numbers as people type them: letter case and `_` for `-` change nothing.

use crate::Error;

fn fold_byte(byte: u8) -> u8 {
    if byte == b'_' {
        b'-'
    } else {
        byte.to_ascii_lowercase()
    }
}

/// The one spelling of all that [`same_name`] takes for equal.
pub(super) fn fold(name: &str) -> String {
    name.to_ascii_lowercase().replace('_', "-")
}

pub(super) fn same_name(a: &str, b: &str) -> bool {
    a.len() == b.len() && a.bytes().map(fold_byte).eq(b.bytes().map(fold_byte))
}

/// What follows `prefix` in `text`.
pub(super) fn strip_name<'a>(text: &'a str, prefix: &str) -> Option<&'a str> {
    let (head, rest) = text.split_at_checked(prefix.len())?;
    same_name(head, prefix).then_some(rest)
}

/// A decimal number, or a hexadecimal one after `0x`.
pub(super) fn number(text: &str) -> Option<u64> {
    strip_name(text, "0x").map_or_else(|| digits(text, 10), |hex| digits(hex, 16))
}

/// The number in a raw event, `r1a8`. The word `read` is not 0xead.
pub(super) fn raw_event(text: &str) -> Option<u64> {
    digits(strip_name(text, "r")?, 16).filter(|_| !same_name(text, "read"))
}

/// The number in a raw term, which may also be written `r0x1a8`.
pub(super) fn raw_term(text: &str) -> Option<u64> {
    strip_name(text, "r0x").map_or_else(|| raw_event(text), |hex| digits(hex, 16))
}

fn digits(text: &str, radix: u32) -> Option<u64> {
    u64::from_str_radix(text, radix)
        .ok()
        .filter(|_| !text.starts_with('+'))
}

/// `3` or `3-7`, as its first and last number.
pub(super) fn range(text: &str) -> Option<(u32, u32)> {
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    let (first, last) = (first.parse().ok()?, last.parse().ok()?);
    (first <= last).then_some((first, last))
}

/// Says that there is no such `thing`, and suggests the nearest of `known`, or else `otherwise`.
pub(super) fn unknown<S: AsRef<str>>(
    thing: &str,
    name: &str,
    known: impl IntoIterator<Item = S>,
    otherwise: &str,
) -> Error {
    let error = Error::invalid(format!("unknown {thing} `{}`", excerpt(name)));
    match nearest(name, known) {
        Some(nearest) => error.with_cure(format!("try `{}`", excerpt(nearest.as_ref()))),
        None => error.with_cure(otherwise),
    }
}

fn nearest<S: AsRef<str>>(name: &str, known: impl IntoIterator<Item = S>) -> Option<S> {
    let name = fold(name);
    let tolerance = name.len() / 3 + 1;
    let near = known.into_iter().filter_map(|candidate| {
        let folded = fold(candidate.as_ref());
        if name.len() >= 4 && folded.starts_with(&name) {
            return Some((tolerance.min(folded.len() - name.len()), candidate));
        }
        // Lengths bound the distance, which spares the quadratic comparison of long input.
        let distance = (folded.len().abs_diff(name.len()) <= tolerance)
            .then(|| strsim::osa_distance(&name, &folded))?;
        (distance <= tolerance && distance < name.len()).then_some((distance, candidate))
    });
    near.min_by_key(|(distance, _)| *distance)
        .map(|(_, name)| name)
}

/// The start of `text`, safe to print.
pub(super) fn excerpt(text: &str) -> String {
    const SHOWN: usize = 80;
    let mut shown = String::new();
    for character in text.chars().take(SHOWN) {
        match character {
            '\'' | '"' => shown.push(character),
            _ => shown.extend(character.escape_debug()),
        }
    }
    if text.chars().nth(SHOWN).is_some() {
        shown.push('…');
    }
    shown
}
