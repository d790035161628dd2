//! Accesses, added up and sorted by cache line.

use std::cmp::Reverse;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::DataSource;
use crate::sample::data_name::LINE_SIZE;
use crate::sample::machine::{Machine, Mapping, Thread, View};
use crate::sample::profile::Frame;
use crate::sample::record::{FileId, Mode, Sample};
use crate::sample::unwind::{Pc, Unwinder};

/// How many entries and how many sites a live recording holds: about 30 MB in all.
const MOST_ENTRIES: usize = 100_000;
const MOST_SITES: usize = 16_000;

/// More frames than lie between an access in the standard library and its caller.
const DEPTH: usize = 8;

/// One cache line, whichever process and address it is seen from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct LineId {
    /// All zero unless the mapping is shared.
    pub file: FileId,
    /// `None` for a shared mapping and for the kernel's memory.
    pub pid: Option<i32>,
    /// The offset in the file, or else the address.
    pub start: u64,
}

impl LineId {
    pub fn of(address: u64, pid: i32, view: View<'_>) -> Self {
        let is_kernel = address.cast_signed() < 0;
        let shared = (!is_kernel).then(|| view.mapping(Mode::User, address));
        let (file, pid, place) = match shared.flatten().filter(|mapping| mapping.shared) {
            // A System V segment's inode is its id, which can be 0.
            Some(mapping) if mapping.file != FileId::default() => {
                let inside = address.wrapping_sub(mapping.addresses.start);
                (mapping.file, None, inside.wrapping_add(mapping.offset))
            }
            _ => (FileId::default(), (!is_kernel).then_some(pid), address),
        };
        Self {
            file,
            pid,
            start: line_start(place),
        }
    }
}

pub(super) fn line_start(address: u64) -> u64 {
    address & !(LINE_SIZE - 1)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Kind {
    Load,
    Store,
    /// One instruction that does both.
    Update,
}

/// One access to memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Access {
    pub address: u64,
    /// The address of the instruction that made it.
    pub instruction: u64,
    pub size: Option<u8>,
    pub kind: Kind,
}

impl Access {
    pub fn offset(self) -> u8 {
        (self.address % LINE_SIZE) as u8
    }

    /// A bit for each byte of its line that it is known to touch.
    pub fn bytes(self) -> u64 {
        let size = self.size.unwrap_or(1).clamp(1, LINE_SIZE as u8);
        u64::MAX >> (LINE_SIZE as u8 - size) << self.offset()
    }
}

/// How an access came to be known.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Witness {
    Hardware(DataSource),
    Clock,
    Watchpoint,
}

/// Accesses that are alike. The order of the fields is that of the dump.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Entry {
    pub line: LineId,
    pub offset: u8,
    pub pid: i32,
    pub access: Access,
    pub witness: Witness,
    pub mode: Mode,
    pub tid: i32,
    /// Numbered in order of arrival, so it comes after all that the dump shows.
    pub site: usize,
}

impl Entry {
    pub fn source(&self) -> Option<DataSource> {
        match self.witness {
            Witness::Hardware(source) => Some(source),
            Witness::Clock | Witness::Watchpoint => None,
        }
    }

    /// Whether another core's cache had to give the line up.
    pub fn is_snooped(&self) -> bool {
        (self.source()).is_some_and(|source| source.is_hitm() || source.is_peer())
    }
}

#[derive(Clone, Debug)]
pub(super) struct Tally {
    pub count: u64,
    /// The sum of the samples' periods.
    pub period: u64,
    /// The sum of the latencies, and how many samples had one.
    pub latency: (u64, u64),
    pub thread: Arc<Thread>,
    /// The code mapping of the binary whose static data it is.
    pub owner: Option<Arc<Mapping>>,
}

#[derive(Default)]
pub(super) struct Accesses {
    entries: FxHashMap<Entry, Tally>,
    /// Each is the top of a stack, innermost first.
    sites: Vec<Vec<Frame>>,
    /// With the address of each frame's mapping.
    site_ids: FxHashMap<SmallVec<[(Pc, usize); 1]>, usize>,
    unwinder: Unwinder,
    is_bounded: bool,
    forgotten: u64,
}

/// All that [`Accesses`] has added up.
#[derive(Default)]
pub(super) struct Sorted {
    pub entries: Vec<(Entry, Tally)>,
    pub sites: Vec<Vec<Frame>>,
    /// How many accesses were dropped to make room.
    pub forgotten: u64,
}

impl Accesses {
    /// For a recording with no end.
    pub fn bounded() -> Self {
        Self {
            is_bounded: true,
            ..Self::default()
        }
    }

    /// Adds the access that `sample` stands for, and returns its line.
    pub fn add(
        &mut self,
        access: Access,
        witness: Witness,
        sample: &Sample<'_>,
        machine: &mut Machine,
    ) -> LineId {
        if self.is_bounded && self.entries.len() >= MOST_ENTRIES {
            self.forget_the_coldest();
        }
        let thread = Arc::clone(machine.thread(sample.task));
        let view = machine.view(sample.task.pid);
        let mut line = LineId::of(access.address, sample.task.pid, view);
        if self.is_bounded {
            // Mappings that are older than the recording have none, and a line must keep its id.
            line.file.generation = 0;
        }
        let entry = Entry {
            line,
            offset: access.offset(),
            pid: sample.task.pid,
            access,
            witness,
            mode: sample.mode,
            tid: sample.task.tid,
            site: self.site(access.instruction, sample, view),
        };
        let tally = self.entries.entry(entry).or_insert_with(|| Tally {
            count: 0,
            period: 0,
            latency: (0, 0),
            thread,
            owner: view.owner_of_data(access.address).cloned(),
        });
        tally.count += 1;
        tally.period = tally.period.saturating_add(sample.period);
        if let Some(cycles @ 1..) = sample.weight {
            tally.latency = (tally.latency.0.saturating_add(cycles), tally.latency.1 + 1);
        }
        entry.line
    }

    fn site(&mut self, instruction: u64, sample: &Sample<'_>, view: View<'_>) -> usize {
        let is_full = self.is_bounded && self.sites.len() >= MOST_SITES;
        let stack = self.unwinder.stack(sample, view).frames;
        let innermost = stack.iter().take(1).map(|&sampled| Pc {
            address: instruction,
            ..sampled
        });
        let callers = stack.iter().take(if is_full { 1 } else { DEPTH }).skip(1);
        let frames = innermost
            .chain(callers.copied())
            .map(|pc| (pc, view.mapping(pc.mode, pc.instruction())));
        let key = frames
            .clone()
            .map(|(pc, mapping)| (pc, mapping.map_or(0, |mapping| Arc::as_ptr(mapping).addr())));
        *self.site_ids.entry(key.collect()).or_insert_with(|| {
            let frames = frames.map(|(pc, mapping)| Frame {
                pc,
                mapping: mapping.cloned(),
            });
            self.sites.push(frames.collect());
            self.sites.len() - 1
        })
    }

    /// Keeps the half of the entries that says the most about contention.
    fn forget_the_coldest(&mut self) {
        let mut entries = Vec::from_iter(self.entries.drain());
        let half = entries.len() / 2;
        entries.select_nth_unstable_by_key(half, |(entry, tally)| {
            let is_evidence = entry.is_snooped() || entry.witness == Witness::Watchpoint;
            Reverse((is_evidence, tally.count))
        });
        self.forgotten += (entries.drain(half..).map(|(_, tally)| tally.count)).sum::<u64>();
        self.entries.extend(entries);
    }

    pub fn into_sorted(self) -> Sorted {
        let mut entries = Vec::from_iter(self.entries);
        fill_in_generations(&mut entries);
        entries.sort_unstable_by_key(|&(entry, _)| entry);
        Sorted {
            entries,
            sites: self.sites,
            forgotten: self.forgotten,
        }
    }
}

/// A mapping that is older than the recording has generation 0. It gets its file's earliest.
fn fill_in_generations(entries: &mut [(Entry, Tally)]) {
    let mut earliest = FxHashMap::<FileId, u64>::default();
    let files = entries.iter().map(|(entry, _)| entry.line.file);
    for file in files.filter(|file| file.generation != 0) {
        let known = earliest
            .entry(FileId {
                generation: 0,
                ..file
            })
            .or_insert(u64::MAX);
        *known = file.generation.min(*known);
    }
    for (Entry { line, .. }, _) in entries {
        line.file.generation = *earliest.get(&line.file).unwrap_or(&line.file.generation);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sample::record::Task;

    #[test]
    fn a_full_recording_forgets_cold_addresses_and_says_how_many() {
        let (mut accesses, mut machine) = (Accesses::bounded(), Machine::default());
        let sample = Sample {
            mode: Mode::User,
            ip: 1,
            task: Task::UNKNOWN,
            period: 1,
            ..Sample::default()
        };
        let cold = (1..=MOST_ENTRIES as u64).map(|line| (line * LINE_SIZE, Witness::Clock));
        let kept = [
            (0, Witness::Watchpoint),
            (8, Witness::Clock),
            (8, Witness::Clock),
        ];
        for (address, witness) in kept.into_iter().chain(cold) {
            let access = Access {
                address,
                instruction: 1,
                size: None,
                kind: Kind::Load,
            };
            accesses.add(access, witness, &sample, &mut machine);
        }
        let Sorted {
            entries, forgotten, ..
        } = accesses.into_sorted();
        let counts = Vec::from_iter(entries.iter().map(|(_, tally)| tally.count));
        assert_eq!(
            (entries[1].0.access.address, &counts[..2]),
            (8, &[1, 2][..])
        );
        assert!(entries.len() < MOST_ENTRIES);
        assert_eq!(
            counts.iter().sum::<u64>() + forgotten,
            MOST_ENTRIES as u64 + 3
        );
    }
}
