//! Source lines and inlined functions, from DWARF.

use std::path::Path;
use std::sync::Arc;

use addr2line::Loader;
use rustc_hash::FxHashMap;

use super::table::demangle;
use crate::config::debug;

/// A place in one function's source.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct SourceFrame {
    /// The function's name, if it was inlined into the next frame.
    pub inlined: Option<Arc<str>>,
    pub file: Option<Arc<str>>,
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
    let mut texts = Texts::default();
    let frames = |&address| frames(&loader, address, &mut texts).unwrap_or_default();
    Some(addresses.iter().map(frames).collect())
}

/// Many addresses have the same file or inlined function.
#[derive(Default)]
struct Texts<'a> {
    /// By mangled name.
    functions: FxHashMap<String, Arc<str>>,
    files: FxHashMap<&'a str, Arc<str>>,
}

fn frames<'a>(loader: &'a Loader, address: u64, texts: &mut Texts<'a>) -> Option<Vec<SourceFrame>> {
    let mut found = loader.find_frames(address).ok()?;
    let (mut frames, mut next) = (Vec::new(), found.next().ok()?);
    while let Some(frame) = next {
        next = found.next().ok()?;
        // The outermost is a real function, which the symbol table names as perf does.
        let inlined = next.is_some().then(|| {
            let name = frame.function.as_ref().and_then(|it| it.raw_name().ok());
            texts.function(name.as_deref().unwrap_or("[unknown]"))
        });
        let place = frame.location.as_ref();
        frames.push(SourceFrame {
            inlined,
            file: place.and_then(|place| Some(texts.file(place.file?))),
            line: place.and_then(|place| place.line),
        });
    }
    Some(frames)
}

impl<'a> Texts<'a> {
    fn function(&mut self, mangled: &str) -> Arc<str> {
        if !self.functions.contains_key(mangled) {
            let name = demangle(mangled).map_or_else(|| mangled.into(), Arc::from);
            self.functions.insert(mangled.to_owned(), name);
        }
        Arc::clone(&self.functions[mangled])
    }

    fn file(&mut self, path: &'a str) -> Arc<str> {
        Arc::clone(self.files.entry(path).or_insert_with(|| path.into()))
    }
}
