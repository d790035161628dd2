//! Calls as a Perfetto trace.

mod layout;
mod output;
mod packets;
mod wire;

use std::io;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use self::layout::{Lanes, Nest};
pub(crate) use self::output::Output;
use self::packets::{Names, PROCESS_TRACK};
use self::wire::{Snippet, Wire};
use crate::region::timeline::{Batch, Call, Counted, columns_from, paths_from};
use crate::region::{ColumnId, Path, PathKind};
use crate::sys::Clock;

/// Past this, threads are forgotten, and given a new track if they come again.
const MOST_THREADS: usize = 4096;
/// The names of annotations that are no column's.
const POLLED: u64 = 1;
const SUSPENDED: u64 = 2;

pub(crate) struct Trace {
    out: Output,
    paths: Vec<(Path, Arc<str>)>,
    named_regions: Vec<bool>,
    named_columns: usize,
    threads: FxHashMap<u32, Thread>,
    /// By region.
    lanes: FxHashMap<u32, Lanes>,
    last_track: u64,
}

struct Thread {
    track: u64,
    nest: Nest,
    dropped_before: u64,
}

/// The name of a column's counts, or of its estimates.
fn annotation_name(column: ColumnId, is_estimate: bool) -> u64 {
    SUSPENDED + 1 + 2 * u64::from(column) + u64::from(is_estimate)
}

impl Trace {
    pub fn begin(mut out: Output) -> io::Result<Self> {
        let program = std::env::current_exe().unwrap_or_default();
        out.write(|wire| {
            wire.process(&program.file_name().unwrap_or_default().to_string_lossy());
            wire.intern(Names::Annotations, POLLED, "polled");
            wire.intern(Names::Annotations, SUSPENDED, "suspended");
        })?;
        Ok(Self {
            out,
            paths: Vec::new(),
            named_regions: Vec::new(),
            named_columns: 0,
            threads: FxHashMap::default(),
            lanes: FxHashMap::default(),
            last_track: PROCESS_TRACK,
        })
    }

    /// How many bytes it has.
    pub fn size(&self) -> u64 {
        self.out.size()
    }

    pub fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }

    /// Puts `message` on the process's track, at this moment.
    pub fn mark(&mut self, message: &str) -> io::Result<()> {
        self.out
            .write(|wire| wire.instant(Clock::get().now(), message))
    }

    pub fn add(&mut self, batch: &Batch) -> io::Result<()> {
        let columns = batch.counts.iter().map(|count| count.column);
        if columns.chain(batch.baseline).max() >= Some(self.named_columns as ColumnId) {
            self.name_columns()?;
        }
        let mut thread = self.take_thread(batch)?;
        let quiet = Quiet::new(batch);
        let mut rest = &batch.counts[..];
        for call in &batch.calls {
            let counts;
            (counts, rest) = rest.split_at(call.counts.into());
            if call.path as usize >= self.paths.len() {
                self.name_regions()?;
            }
            let path = self.paths[call.path as usize].0;
            let end = call.start + call.wall + call.suspended;
            let (track, begin) = match call.is_scattered || path.kind == PathKind::Outlived {
                true => (self.lane(call, end)?, call.start),
                false => (
                    thread.track,
                    thread.nest.place(call.path, path.parent, call.start, end),
                ),
            };
            self.out.write(
                #[inline(always)]
                |wire| {
                    wire.begin(track, begin, u64::from(path.region) + 1);
                    wire.end(
                        track,
                        end,
                        #[inline(always)]
                        |wire| annotate(wire, &quiet, call, counts),
                    );
                },
            )?;
        }
        self.threads.insert(batch.thread, thread);
        Ok(())
    }

    fn take_thread(&mut self, batch: &Batch) -> io::Result<Thread> {
        if let Some(mut thread) = self.threads.remove(&batch.thread) {
            if thread.dropped_before != batch.dropped_before {
                thread.dropped_before = batch.dropped_before;
                thread.nest.forget();
            }
            return Ok(thread);
        }
        if self.threads.len() >= MOST_THREADS {
            self.threads.clear();
        }
        self.last_track += 1;
        let track = self.last_track;
        self.out
            .write(|wire| wire.thread(track, batch.thread, &batch.thread_name))?;
        Ok(Thread {
            track,
            nest: Nest::default(),
            dropped_before: batch.dropped_before,
        })
    }

    #[inline(never)]
    fn lane(&mut self, call: &Call, end: u64) -> io::Result<u64> {
        let (path, name) = &self.paths[call.path as usize];
        let lanes = self.lanes.entry(path.region).or_default();
        let free = lanes.take(call.start);
        let track = free.unwrap_or(self.last_track + 1);
        if free.is_none() {
            self.last_track = track;
            self.out.write(|wire| wire.lane(track, name))?;
        }
        lanes.give(track, end);
        Ok(track)
    }

    #[cold]
    fn name_regions(&mut self) -> io::Result<()> {
        for (path, name) in paths_from(self.paths.len()) {
            let region = path.region as usize;
            (self.named_regions).resize(self.named_regions.len().max(region + 1), false);
            if !std::mem::replace(&mut self.named_regions[region], true) {
                self.out
                    .write(|wire| wire.intern(Names::Regions, region as u64 + 1, &name))?;
            }
            self.paths.push((path, name));
        }
        Ok(())
    }

    #[cold]
    fn name_columns(&mut self) -> io::Result<()> {
        for column in columns_from(self.named_columns) {
            let id = |is_estimate| annotation_name(self.named_columns as ColumnId, is_estimate);
            self.out.write(|wire| {
                wire.intern(Names::Annotations, id(false), &column.name);
                wire.intern(
                    Names::Annotations,
                    id(true),
                    &format!("{} (estimate)", column.name),
                );
            })?;
            self.named_columns += 1;
        }
        Ok(())
    }
}

/// The annotations that all quiet calls of a batch have.
struct Quiet {
    cpu_time: u64,
    zeroes: Snippet,
}

impl Quiet {
    fn new(batch: &Batch) -> Self {
        let [cpu_time, rest @ ..] = batch.baseline.map(|id| annotation_name(id, false));
        let zeroes =
            Snippet::new(|wire| rest.into_iter().for_each(|name| wire.annotation(name, 0)));
        Self { cpu_time, zeroes }
    }
}

#[inline(always)]
fn annotate(wire: &mut Wire, quiet: &Quiet, call: &Call, counts: &[Counted]) {
    if call.is_quiet {
        wire.annotation(quiet.cpu_time, call.wall);
        wire.paste(&quiet.zeroes);
    }
    for count in counts {
        wire.annotation(
            annotation_name(count.column, count.is_estimate),
            count.value,
        );
    }
    if call.is_scattered {
        wire.annotation(POLLED, call.wall);
        wire.annotation(SUSPENDED, call.suspended);
    }
}
