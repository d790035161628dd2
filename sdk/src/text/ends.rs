//! Long names, cut down to what tells them apart.

use rustc_hash::FxHashMap;

/// Given ever longer ends of each name, gives the first that no other name has, or else the last.
pub(crate) fn shortest_unique<'a>(
    names: impl Iterator<Item = impl Iterator<Item = &'a str>>,
) -> Vec<&'a str> {
    let mut alike = Vec::from_iter(names.enumerate());
    let mut shortest = vec![""; alike.len()];
    while !alike.is_empty() {
        let mut owners = FxHashMap::<&str, u32>::default();
        owners.reserve(alike.len());
        alike.retain_mut(|(name, ends)| {
            let Some(end) = ends.next() else { return false };
            shortest[*name] = end;
            *owners.entry(end).or_default() += 1;
            true
        });
        alike.retain(|&(name, _)| owners[shortest[name]] > 1);
    }
    shortest
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_that_is_all_of_another_ones_end_stays_whole() {
        let names = [
            &["f"][..],
            &["f", "a.f"],
            &["f", "b.f", "x.b.f"],
            &["g", "a.g"],
        ];
        let shortest = shortest_unique(names.iter().map(|ends| ends.iter().copied()));
        assert_eq!(shortest, ["f", "a.f", "b.f", "g"]);
    }
}
