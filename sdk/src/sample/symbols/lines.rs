//! Source lines and inlined functions, from DWARF.

use std::path::Path;

use addr2line::Loader;

use super::table::demangle;
use crate::config::debug;

/// A place in one function's source.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct SourceFrame {
    /// The function's name, if it was inlined into the next frame.
    pub inlined: Option<String>,
    pub file: Option<String>,
    pub line: Option<u32>,
}

/// The frames at each of `addresses` in the file at `path`, innermost first. `supplement` has what
/// the file shares with others of its package.
pub(super) fn resolve(
    path: &Path,
    supplement: Option<&Path>,
    addresses: &[u64],
) -> Option<Vec<Vec<SourceFrame>>> {
    let loader = Loader::new_with_sup(path, supplement)
        .inspect_err(|error| debug!("no source lines from {}: {error}", path.display()))
        .ok()?;
    Some(
        addresses
            .iter()
            .map(|&address| frames(&loader, address).unwrap_or_default())
            .collect(),
    )
}

fn frames(loader: &Loader, address: u64) -> Option<Vec<SourceFrame>> {
    let mut found = loader.find_frames(address).ok()?;
    let mut frames = Vec::new();
    while let Some(frame) = found.next().ok()? {
        let name = frame
            .function
            .as_ref()
            .and_then(|function| function.raw_name().ok());
        let name = name.as_deref().unwrap_or("[unknown]");
        let place = frame.location.as_ref();
        frames.push(SourceFrame {
            inlined: Some(demangle(name).unwrap_or_else(|| name.to_owned())),
            file: place.and_then(|place| place.file).map(str::to_owned),
            line: place.and_then(|place| place.line),
        });
    }
    // The outermost is a real function, which the symbol table names as perf does.
    frames.last_mut()?.inlined = None;
    Some(frames)
}
