//! The ends of region names, by which they are looked up and shown.

use rustc_hash::FxHashMap;

use super::Report;

/// Ever longer ends of `name`, up to all of it.
fn ends(name: &str) -> impl Iterator<Item = &str> {
    let separator = if file_and_line(name).is_some() {
        &["/", "\\"][..]
    } else {
        &["::"]
    };
    let is_start = move |&at: &usize| {
        name.is_char_boundary(at)
            && (at == 0 || separator.iter().any(|end| name[..at].ends_with(end)))
    };
    (0..name.len().max(1))
        .rev()
        .filter(is_start)
        .map(|at| &name[at..])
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
    pub(crate) fn short_names(&self) -> Vec<&str> {
        let names = || self.snapshot.regions.iter().map(|region| &*region.name);
        let mut owners = FxHashMap::<&str, u32>::default();
        owners.reserve(3 * self.snapshot.regions.len());
        names()
            .flat_map(ends)
            .for_each(|end| *owners.entry(end).or_default() += 1);
        let shorten = |name| {
            let has_type = ends(name)
                .nth(1)
                .is_some_and(|end| end.starts_with(char::is_uppercase));
            ends(name)
                .skip(has_type.into())
                .find(|end| owners[end] == 1)
                .unwrap_or(name)
        };
        names().map(shorten).collect()
    }
}
