//! The ends of region names, by which they are looked up and shown.

use super::Report;
use crate::text;

/// Ever longer ends of `name`, up to all of it.
fn ends(name: &str) -> impl Iterator<Item = &str> {
    let is_guard = file_and_line(name).is_some();
    let is_start = move |&at: &usize| match name.as_bytes()[..at] {
        [] => true,
        [.., b'/' | b'\\'] => is_guard,
        [.., b':', b':'] => !is_guard,
        _ => false,
    };
    let starts = (0..name.len().max(1)).rev().filter(is_start);
    starts.map(|at| &name[at..])
}

/// A guard's name without its column.
fn file_and_line(name: &str) -> Option<&str> {
    let (rest, column) = name.rsplit_once(':')?;
    let (_, line) = rest.rsplit_once(':')?;
    (line.parse::<u32>().is_ok() && column.parse::<u32>().is_ok()).then_some(rest)
}

pub(super) fn ends_with(name: &str, end: &str) -> bool {
    name.contains(end) && ends(name).any(|own| own == end || file_and_line(own) == Some(end))
}

impl Report {
    /// For each region of the snapshot, the shortest end that no other has. A method keeps its type.
    pub(crate) fn short_names<'a>(&'a self) -> Vec<&'a str> {
        let names = || self.snapshot.regions.iter().map(|region| &*region.name);
        let with_type = |(name, short): (_, &'a str)| {
            let typed = ends(name).nth(1);
            let typed = typed.filter(|end| end.starts_with(char::is_uppercase));
            typed.filter(|end| end.len() > short.len()).unwrap_or(short)
        };
        let shortest = text::shortest_unique(names().map(ends));
        names().zip(shortest).map(with_type).collect()
    }
}
