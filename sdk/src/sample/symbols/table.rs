//! Symbols sorted by address.

use std::borrow::Cow;
use std::cmp::Reverse;

/// How widely a symbol is visible, least preferred first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Binding {
    Weak,
    Local,
    Global,
}

/// A function or a variable.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Symbol<'a> {
    pub start: u64,
    mangled: &'a [u8],
}

impl<'a> Symbol<'a> {
    /// The name as perf prints it: with no hash for Rust and no parameters for C++.
    pub fn name(&self) -> Cow<'a, str> {
        let name = String::from_utf8_lossy(self.mangled);
        demangle(&name).map_or(name, Cow::Owned)
    }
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
    name_start: usize,
    name_length: u32,
    sized: bool,
    binding: Binding,
}

impl Entry {
    fn name<'a>(&self, names: &'a [u8]) -> &'a [u8] {
        &names[self.name_start..][..self.name_length as usize]
    }
}

/// How far a symbol reaches.
#[derive(Clone, Copy, Debug)]
pub(super) enum Extent {
    Size(u64),
    /// To the next symbol, but not past this address.
    AtMost(u64),
}

#[derive(Debug, Default)]
pub(super) struct SymbolTable {
    entries: Vec<Entry>,
    names: Vec<u8>,
}

impl SymbolTable {
    /// No real name is this long, and the cap keeps a corrupt string table from multiplying.
    pub const MAX_NAME: usize = 8192;

    /// Adds a symbol. Call [`Self::sorted`] after the last.
    pub fn add(&mut self, name: &[u8], start: u64, extent: Extent, binding: Binding) {
        let name = &name[..name.len().min(Self::MAX_NAME)];
        let (end, sized) = match extent {
            Extent::Size(size) => (start.saturating_add(size), true),
            Extent::AtMost(end) => (end, false),
        };
        self.entries.push(Entry {
            start,
            end,
            name_start: self.names.len(),
            name_length: name.len() as u32,
            sized,
            binding,
        });
        self.names.extend_from_slice(name);
    }

    /// Makes the table searchable. Of several names for one address it keeps the one that perf shows.
    pub fn sorted(mut self) -> Self {
        self.entries.sort_by_key(|entry| entry.start);
        for next in 1..self.entries.len() {
            let next_start = self.entries[next].start;
            let entry = &mut self.entries[next - 1];
            if !entry.sized {
                entry.end = entry.end.min(next_start);
            }
        }
        let merit = |entry: &Entry| {
            let name = entry.name(&self.names);
            let underscores = name.iter().take_while(|&&byte| byte == b'_').count();
            let length = str::from_utf8(name)
                .ok()
                .and_then(demangle)
                .map_or(name.len(), |name| name.len());
            (
                entry.end > entry.start,
                entry.binding,
                Reverse(underscores),
                length,
            )
        };
        self.entries.dedup_by(|alias, kept| {
            if alias.start == kept.start && merit(alias) > merit(kept) {
                *kept = *alias;
            }
            alias.start == kept.start
        });
        self.entries.shrink_to_fit();
        self.names.shrink_to_fit();
        self
    }

    pub fn find(&self, address: u64) -> Option<Symbol<'_>> {
        /// Hand-written assembly puts a few sized labels inside a function.
        const MAX_NESTED: usize = 4;
        let after = self.entries.partition_point(|entry| entry.start <= address);
        let entry = self.entries[..after]
            .iter()
            .rev()
            .take(MAX_NESTED)
            .find(|entry| address < entry.end)?;
        Some(Symbol {
            start: entry.start,
            mangled: entry.name(&self.names),
        })
    }
}
