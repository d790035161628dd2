//! Symbols sorted by address.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::ffi::CStr;

/// No real name is this long, and the cap keeps a corrupt string table from multiplying.
const MAX_NAME: usize = 8192;

/// How widely a symbol is visible, least preferred first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Binding {
    Weak,
    Local,
    Global,
}

/// A function or a variable, which may have several names.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Symbol<'a> {
    pub start: u64,
    aliases: &'a [Entry],
    table: &'a SymbolTable,
}

impl<'a> Symbol<'a> {
    /// No other symbol that is in memory has the same.
    pub fn id(&self) -> usize {
        self.aliases.as_ptr().addr()
    }

    /// The name that perf shows: with no hash for Rust and no parameters for C++. Demangling is
    /// slow, so callers with many addresses ask once for each [`id`](Self::id).
    pub fn name(&self) -> Cow<'a, str> {
        let merit = |entry: &Entry| {
            let name = self.table.names[entry.name..].iter();
            let underscores = name
                .take_while(|&&byte| byte == b'_')
                .take(MAX_NAME)
                .count();
            (entry.end > entry.start, entry.binding, Reverse(underscores))
        };
        let best = self.aliases.iter().map(merit).max();
        let equals = self
            .aliases
            .iter()
            .filter(|entry| Some(merit(entry)) == best);
        let names = equals.map(|entry| {
            let name = String::from_utf8_lossy(name_at(&self.table.names, entry.name));
            demangle(&name).map_or(name, Cow::Owned)
        });
        names
            .min_by_key(|name| Reverse(name.len()))
            .unwrap_or_default()
    }
}

/// The name that starts at `offset` of a string table.
pub(super) fn name_at(names: &[u8], offset: usize) -> &[u8] {
    let rest = names.get(offset..).unwrap_or_default();
    let rest = &rest[..rest.len().min(MAX_NAME)];
    CStr::from_bytes_until_nul(rest).map_or(rest, CStr::to_bytes)
}

pub(super) fn demangle(name: &str) -> Option<String> {
    if !name.starts_with("_Z") && !name.starts_with("_R") {
        return None;
    }
    let (name, suffix) = name.split_at(name.find('@').unwrap_or(name.len()));
    let demangled = match rustc_demangle::try_demangle(name) {
        Ok(rust) => format!("{rust:#}"),
        Err(_) => {
            let options = cpp_demangle::DemangleOptions::new()
                .no_params()
                .no_return_type();
            // What follows a dot only names one of the compiler's clones.
            let name = name.split('.').next()?;
            cpp_demangle::Symbol::new(name)
                .ok()?
                .demangle_with_options(&options)
                .ok()?
        }
    };
    Some(demangled + suffix)
}

#[derive(Clone, Copy, Debug)]
struct Entry {
    start: u64,
    end: u64,
    /// An offset in the table's names.
    name: usize,
    sized: bool,
    binding: Binding,
}

/// How far a symbol reaches.
#[derive(Clone, Copy, Debug)]
pub(super) enum Extent {
    Size(u64),
    /// To the next symbol, but not past this address.
    AtMost(u64),
}

/// A large program has a million symbols, and a profile shows few. So no name is looked at, and no
/// alias chosen, until it is asked for.
#[derive(Debug, Default)]
pub(super) struct SymbolTable {
    entries: Vec<Entry>,
    /// Each ends in a NUL.
    names: Vec<u8>,
}

impl SymbolTable {
    /// Keeps a name, or a whole string table, and gives its offset.
    pub fn keep_names(&mut self, names: &[u8]) -> usize {
        let offset = self.names.len();
        self.names.reserve(names.len() + 1);
        self.names.extend_from_slice(names);
        self.names.push(0);
        offset
    }

    /// Adds a symbol. Call [`Self::sorted`] after the last.
    pub fn add(&mut self, name: &[u8], start: u64, extent: Extent, binding: Binding) {
        let name = self.keep_names(name);
        self.add_kept(name, start, extent, binding);
    }

    /// The same for a `name` that is an offset in what was [kept](Self::keep_names).
    pub fn add_kept(&mut self, name: usize, start: u64, extent: Extent, binding: Binding) {
        let (end, sized) = match extent {
            Extent::Size(size) => (start.saturating_add(size), true),
            Extent::AtMost(end) => (end, false),
        };
        self.entries.push(Entry {
            start,
            end,
            name,
            sized,
            binding,
        });
    }

    /// Makes the table searchable.
    pub fn sorted(mut self) -> Self {
        self.entries.sort_by_key(|entry| entry.start);
        for next in 1..self.entries.len() {
            let next_start = self.entries[next].start;
            let entry = &mut self.entries[next - 1];
            if !entry.sized {
                entry.end = entry.end.min(next_start);
            }
        }
        self.entries.shrink_to_fit();
        self.names.shrink_to_fit();
        self
    }

    pub fn find(&self, address: u64) -> Option<Symbol<'_>> {
        /// Hand-written assembly puts a few sized labels inside a function.
        const MAX_NESTED: usize = 4;
        let after = self.entries.partition_point(|entry| entry.start <= address);
        let symbols = self.entries[..after].chunk_by(|a, b| a.start == b.start);
        let mut nearest = symbols.rev().take(MAX_NESTED);
        let aliases = nearest.find(|aliases| aliases.iter().any(|alias| address < alias.end))?;
        Some(Symbol {
            start: aliases[0].start,
            aliases,
            table: self,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn of_aliases_the_most_public_and_then_the_longest_is_shown() {
        let mut table = SymbolTable::default();
        for (name, start, size, binding) in [
            ("a_weak_and_long_name", 16, 64, Binding::Weak),
            ("__internal_name", 16, 64, Binding::Global),
            ("short", 16, 64, Binding::Global),
            ("longer", 16, 64, Binding::Global),
            ("latter", 16, 64, Binding::Global),
            ("_ZN5inner5label17h0123456789abcdefE", 32, 8, Binding::Local),
        ] {
            table.add(name.as_bytes(), start, Extent::Size(size), binding);
        }
        let table = table.sorted();
        let name = |address| table.find(address).map_or("".into(), |it| it.name());
        let expected = ["", "longer", "inner::label", "longer", ""];
        assert_eq!([15, 16, 39, 40, 80].map(name), expected);
    }
}
