//! Source lines and inlined functions, from DWARF.

use std::path::Path;

use blazesym::symbolize::source::{Elf, Source};
use blazesym::symbolize::{CodeInfo, Input, Sym, Symbolizer};

use super::table::demangle;

/// A place in one function's source.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct SourceFrame {
    /// The function's name, if it was inlined into the next frame.
    pub inlined: Option<String>,
    pub file: Option<String>,
    pub line: Option<u32>,
}

impl SourceFrame {
    fn new(inlined: Option<&str>, place: Option<&CodeInfo<'_>>) -> Self {
        Self {
            inlined: inlined.map(|name| demangle(name).unwrap_or_else(|| name.to_owned())),
            file: place.map(|place| place.to_path().to_string_lossy().into_owned()),
            // Line 0 marks code that belongs to no line.
            line: place.and_then(|place| place.line).filter(|&line| line != 0),
        }
    }
}

/// The frames at each of `addresses` in the file at `path`, innermost first.
pub(super) fn resolve(path: &Path, addresses: &[u64]) -> Option<Vec<Vec<SourceFrame>>> {
    let symbolizer = Symbolizer::builder()
        .enable_demangling(false)
        .enable_auto_reload(false)
        .build();
    let found = symbolizer
        .symbolize(&Source::Elf(Elf::new(path)), Input::VirtOffset(addresses))
        .inspect_err(|error| log::debug!("no source lines from {}: {error:#}", path.display()))
        .ok()?;
    Some(
        found
            .iter()
            .map(|found| found.as_sym().map(frames).unwrap_or_default())
            .collect(),
    )
}

fn frames(function: &Sym<'_>) -> Vec<SourceFrame> {
    let inlined = function.inlined.iter().rev();
    inlined
        .map(|callee| SourceFrame::new(Some(&callee.name), callee.code_info.as_ref()))
        .chain([SourceFrame::new(None, function.code_info.as_deref())])
        .collect()
}
