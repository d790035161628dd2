//! What the page shows of sampled profiles and contended cache lines.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use serde::Serialize;

use super::Page;
use crate::text::escape;
use crate::{CacheLine, CallStack, ContentionReport, Profile, ProfileRow, SampledEvent};

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Sampled<'a> {
    profile: Option<&'a Profile>,
    contention: Option<&'a ContentionReport>,
}

impl<'a> Page<'a> {
    /// Adds a table and a flame view of each event that `profile` sampled.
    pub fn profile(mut self, profile: &'a Profile) -> Self {
        self.sampled.profile = Some(profile);
        self
    }

    /// Adds the cache lines that threads fought over.
    pub fn contention(mut self, contention: &'a ContentionReport) -> Self {
        self.sampled.contention = Some(contention);
        self
    }
}

#[derive(Serialize)]
pub(super) struct Data {
    events: Vec<Event>,
    contention: Option<Contention>,
}

#[derive(Serialize)]
struct Event {
    name: String,
    lines: Vec<String>,
    /// The exclusive and inclusive shares, the samples, and the cells of the default keys.
    rows: Vec<(f64, Option<f64>, u64, Vec<String>)>,
    /// A frame's name, its caller, and the count of the samples in or below it.
    frames: Vec<(String, Option<usize>, u64)>,
}

#[derive(Serialize)]
struct Contention {
    text: String,
    lines: Vec<Line>,
}

#[derive(Serialize)]
struct Line {
    title: String,
    /// The thread, the offset and the size.
    accesses: Vec<(String, u8, u8)>,
}

impl Sampled<'_> {
    pub fn data(&self) -> Data {
        Data {
            events: self.profile.map(events).unwrap_or_default(),
            contention: self.contention.map(|report| Contention {
                text: report.to_string(),
                lines: report.lines().iter().map(line).collect(),
            }),
        }
    }
}

fn events(profile: &Profile) -> Vec<Event> {
    let table = profile.table(Profile::DEFAULT_KEYS);
    let rows = table.as_ref().map(|table| table.rows()).unwrap_or_default();
    let mut flames: Vec<_> = profile.events().iter().map(|_| Flame::default()).collect();
    profile
        .stacks()
        .for_each(|stack| flames[stack.event].add(&stack));

    let event = |(index, (event, flame)): (usize, (&SampledEvent, Flame))| {
        let lines = event.header().into_iter().chain(profile.summary.gaps());
        (!event.is_bookkeeping()).then(|| Event {
            name: escape(event.name()).into(),
            lines: lines.map(|line| escape(&line).into()).collect(),
            rows: rows
                .iter()
                .filter(|own| own.event == index)
                .map(row)
                .collect(),
            frames: flame.frames,
        })
    };
    profile
        .events()
        .iter()
        .zip(flames)
        .enumerate()
        .filter_map(event)
        .collect()
}

fn row(row: &ProfileRow) -> (f64, Option<f64>, u64, Vec<String>) {
    let cells = row.cells.iter().map(|cell| escape(cell).into());
    (row.exclusive, row.inclusive, row.samples, cells.collect())
}

#[derive(Default)]
struct Flame {
    frames: Vec<(String, Option<usize>, u64)>,
    places: FxHashMap<(Option<usize>, Arc<str>), usize>,
}

impl Flame {
    fn add(&mut self, stack: &CallStack) {
        let above = [Some(&*stack.comm), stack.cut.then_some(CallStack::CUT)];
        let above = above.into_iter().flatten().map(Arc::from);
        let mut caller = None;
        for name in above.chain(stack.frames.iter().map(|frame| frame.label())) {
            let at = *self
                .places
                .entry((caller, name))
                .or_insert_with_key(|(_, name)| {
                    self.frames.push((escape(name).into(), caller, 0));
                    self.frames.len() - 1
                });
            self.frames[at].2 = self.frames[at].2.saturating_add(stack.count);
            caller = Some(at);
        }
    }
}

fn line(line: &CacheLine) -> Line {
    let accesses = line.accesses().iter().map(|access| {
        let thread = format!("{} ({})", escape(&access.comm), access.tid);
        (thread, access.offset, access.size.unwrap_or(1))
    });
    Line {
        title: format!("{:#x}: {}", line.address(), line.sharing()),
        accesses: accesses.collect(),
    }
}
