//! Comparing names as people type them: letter case and `_` for `-` change nothing.

fn fold_byte(byte: u8) -> u8 {
    if byte == b'_' {
        b'-'
    } else {
        byte.to_ascii_lowercase()
    }
}

pub(super) fn same_name(a: &str, b: &str) -> bool {
    a.len() == b.len() && a.bytes().map(fold_byte).eq(b.bytes().map(fold_byte))
}

/// What follows `prefix` in `text`.
pub(super) fn strip_name<'a>(text: &'a str, prefix: &str) -> Option<&'a str> {
    let (head, rest) = text.split_at_checked(prefix.len())?;
    same_name(head, prefix).then_some(rest)
}
