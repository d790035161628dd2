//! The sort keys that tell one frame from another.

use std::hash::Hash;

use rustc_hash::{FxHashMap, FxHashSet};

use super::group::classify;
use super::keys::ABSENT;
use crate::sample::machine::Backing;
use crate::sample::profile::{Frame, Profile};
use crate::text;

/// One key's cell for each frame of a profile.
pub(super) struct Column {
    /// For each frame, an index into `cells`.
    pub classes: Vec<u32>,
    /// No two are equal.
    pub cells: Vec<String>,
}

impl Column {
    /// Frames of equal `kind` have equal cells, so `cell` is called only for the first of them.
    fn new<K: Hash + Eq>(
        profile: &Profile,
        kind: impl Fn(usize, &Frame) -> K,
        cell: impl Fn(usize, &Frame) -> String,
    ) -> Self {
        let (mut kinds, mut cells) = (FxHashMap::default(), Vec::new());
        let number = |(at, frame)| {
            *kinds.entry(kind(at, frame)).or_insert_with(|| {
                cells.push(cell(at, frame));
                cells.len() - 1
            })
        };
        let of_frames = Vec::from_iter(profile.frames.iter().enumerate().map(number));
        let (of_kinds, cells) = classify(cells.into_iter());
        Self {
            classes: of_frames.into_iter().map(|kind| of_kinds[kind]).collect(),
            cells,
        }
    }
}

pub(super) fn dsos(profile: &Profile) -> Column {
    Column::new(
        profile,
        |_, frame| frame.mapping_id(),
        |_, frame| frame.dso().into_owned(),
    )
}

pub(super) fn symbols(profile: &Profile) -> Column {
    let kind = |at, frame: &Frame| (frame.pc.mode, frame.symbol().map(|it| it.id()).ok_or(at));
    Column::new(profile, kind, |_, frame| {
        let level = frame.pc.mode.letter();
        match frame.symbol() {
            Some(symbol) => format!("[{level}] {}", symbol.name()),
            None if frame.pc.address == 0 => format!("[{level}] [unknown]"),
            None => format!("[{level}] {:#018x}", frame.offset()),
        }
    })
}

/// `file:line`, with as many of the file's folders as it takes to tell it from its namesakes.
pub(super) fn source_lines(profile: &Profile) -> Column {
    fn ends(path: &str) -> impl Iterator<Item = &str> {
        let slashes = path.rmatch_indices('/');
        slashes.map(|(slash, _)| &path[slash + 1..]).chain([path])
    }
    let innermost = |at: usize| &profile.resolved_frames()[at][0];
    let place = |at| innermost(at).file.as_deref().zip(innermost(at).line);
    let places = (0..profile.frames.len()).filter_map(place);
    let files: FxHashSet<&str> = places.map(|(file, _)| file).collect();
    let shortest = text::shortest_unique(files.iter().map(|file| ends(file)));
    let short: FxHashMap<_, _> = files.iter().copied().zip(shortest).collect();
    let cell = |at, frame: &Frame| match place(at) {
        Some((file, line)) => format!("{}:{line}", short[file]),
        None => {
            let outermost = profile.resolved_frames()[at].last();
            place_in_code(frame, outermost.and_then(|it| it.function.as_deref()))
        }
    };
    Column::new(profile, |at, _| place(at).ok_or(at), cell)
}

/// As in perf, code with no line is `symbol+bytes` or else `object[address]`.
fn place_in_code(frame: &Frame, function: Option<&str>) -> String {
    let located = frame.locate().map(|(_, address)| address);
    match (function.zip(frame.symbol()).zip(located), &frame.mapping) {
        (Some(((function, symbol), address)), _) => {
            format!("{function}+{}", address.wrapping_sub(symbol.start))
        }
        (None, Some(mapping)) => {
            let address = located.filter(|_| mapping.backing == Backing::File);
            format!("{}[{:x}]", mapping.dso(), address.unwrap_or(frame.offset()))
        }
        (None, None) => ABSENT.into(),
    }
}
