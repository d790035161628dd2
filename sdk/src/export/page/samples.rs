//! What the page shows of sampled profiles and contended cache lines.

use serde::Serialize;

use super::Page;
use crate::export::profile::Flame;
use crate::text::escape;
use crate::{CacheLine, ContentionReport, Profile, ProfileRow, SampledEvent};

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
    names: Vec<String>,
    contention: Option<Contention>,
}

#[derive(Serialize)]
struct Event {
    name: String,
    lines: Vec<String>,
    /// The exclusive and inclusive shares, the samples, and the cells of the default keys.
    rows: Vec<(f64, Option<f64>, u64, Vec<String>)>,
    /// The index of a frame's name, its depth, and the count of the stacks that end in it.
    frames: Vec<(usize, usize, u64)>,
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
        let (events, names) = self.profile.map(events_and_names).unwrap_or_default();
        Data {
            events,
            names,
            contention: self.contention.map(|report| Contention {
                text: report.to_string(),
                lines: report.lines().iter().map(line).collect(),
            }),
        }
    }
}

fn events_and_names(profile: &Profile) -> (Vec<Event>, Vec<String>) {
    let (table, flame) = (profile.table(Profile::DEFAULT_KEYS), Flame::new(profile));
    let rows = table.as_ref().map(|table| table.rows()).unwrap_or_default();
    let event = |(index, event): (usize, &SampledEvent)| {
        let lines = event.header().into_iter().chain(profile.summary.gaps());
        let rows = &rows[rows.partition_point(|row| row.event < index)..];
        let frame = |(at, depth): (usize, _)| (flame.boxes[at].name, depth, flame.boxes[at].count);
        (!event.is_bookkeeping()).then(|| Event {
            name: escape(event.name()).into(),
            lines: lines.map(|line| escape(&line).into()).collect(),
            rows: rows
                .iter()
                .take_while(|own| own.event == index)
                .map(row)
                .collect(),
            frames: flame.above(index).map(frame).collect(),
        })
    };
    let events = profile.events().iter().enumerate().filter_map(event);
    let names = flame.names.iter().map(|name| escape(name).into());
    (events.collect(), names.collect())
}

fn row(row: &ProfileRow) -> (f64, Option<f64>, u64, Vec<String>) {
    let cells = row.cells.iter().map(|cell| escape(cell).into());
    (row.exclusive, row.inclusive, row.samples, cells.collect())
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
