//! Watching one line in a few threads, a few words and a moment at a time.

use std::cmp::Reverse;
use std::thread::sleep;
use std::time::Duration;

use rustc_hash::{FxHashMap, FxHashSet};

use super::Observer;
use super::judge::{self, Collisions, Touch};
use super::rota::{Burst, Rota, Uses};
use super::suspects::{Case, Finding};
use super::traps::{Design, Span, Traps};
use crate::Result;
use crate::memory::contention::accesses::{Access, Witness, line_start};
use crate::sample::recorder::Recorder;
use crate::sys::sampling::{CpuTime, is_runnable};

/// Traps stay armed for this long, and for this many hits if those take longer. A thread that uses
/// the line all but stands still meanwhile.
const SHORTEST_BURST: Duration = Duration::from_micros(200);
const HITS_IN_A_BURST: u64 = 20;

/// The scheduler keeps a thread that has just worked waiting, and the traps would wait with it.
const REST: Duration = Duration::from_millis(2);

/// Three see every word. The rest are for confirming, and for threads that had no CPU.
const MOST_BURSTS: usize = 10;

/// How many bursts are repeated for a sleeping thread, where samples suggest that threads overlap.
const PATIENCE: usize = 3;

pub(super) struct Examination<'a> {
    design: &'a Design,
    recorder: &'a Recorder<Observer>,
    case: &'a Case,
    threads: Vec<Watched>,
    /// In time order, each with its record.
    hits: Vec<(Touch, Vec<u8>)>,
    /// For how many nanoseconds the traps have held the program up.
    pub delay: u64,
}

struct Watched {
    tid: u32,
    /// Where it has the line: shared memory can be mapped twice.
    start: u64,
    traps: Traps,
    was_sampled_there: bool,
}

/// Whether the threads could collide in a burst.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Chance {
    Had,
    /// No two wanted a CPU.
    Slept,
    /// They wanted one each, and did not get it.
    Missed,
}

/// Some of the watched threads.
#[derive(Default)]
struct Headcount {
    all: usize,
    sampled_there: usize,
}

impl<'a> Examination<'a> {
    pub fn open(
        design: &'a Design,
        recorder: &'a Recorder<Observer>,
        case: &'a Case,
        tids: &[u32],
    ) -> Result<Self> {
        let mut threads = Vec::new();
        for &tid in tids {
            match Watched::open(design, tid, case) {
                Ok(thread) => threads.push(thread),
                // A thread that ends meanwhile fails one step or another, in several ways.
                Err(_) if is_ending(tid) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(Self {
            design,
            recorder,
            case,
            threads,
            hits: Vec::new(),
            delay: 0,
        })
    }

    pub fn run(&mut self) -> Result<Finding> {
        let slots = self.threads.iter().map(|thread| thread.traps.slots()).min();
        let (Some(slots), 2..) = (slots, self.threads.len()) else {
            return Ok(Finding::Starved);
        };
        let mut rota = Rota::new(slots, &self.uses());
        let mut patience = if self.case.had_company() { PATIENCE } else { 0 };
        for _ in 0..MOST_BURSTS {
            let before = self.collisions().bursts;
            let words = rota.words().iter().map(|&word| Span::word(word));
            let chance = self.burst(&Vec::from_iter(words), false)?;
            let collisions = self.collisions();
            let burst = match (collisions.bursts, chance) {
                (1, _) if before == 0 => Burst::FirstCollision,
                (after, _) if after > before => Burst::Seen,
                (_, Chance::Missed) | (1, Chance::Slept) => Burst::Missed,
                (0, Chance::Slept) if patience > 0 => {
                    patience -= 1;
                    Burst::Missed
                }
                _ => Burst::Seen,
            };
            rota.advance(burst, &self.uses());
            // A first conviction leaves the words with no samples to the next examination.
            let is_enough = !self.case.is_guilty
                && collisions.sharing().is_some()
                && (self.case.samples.iter()).all(|touch| rota.has_seen(touch.word()));
            if is_enough || rota.is_complete() {
                break;
            }
        }
        Ok(match self.collisions().sharing() {
            Some(_) if self.place_the_blurred(slots)? => {
                self.add_hits_to_accesses();
                Finding::Guilty(self.collisions())
            }
            None if rota.is_complete() => Finding::Cleared,
            _ => Finding::Starved,
        })
    }

    /// Watches just the bytes that are written, where another thread has a hit that is somewhere
    /// in the same word. Returns whether that is settled.
    fn place_the_blurred(&mut self, slots: usize) -> Result<bool> {
        let blurred = self.touches().filter(|touch| touch.is_blurred());
        let blurred = FxHashSet::from_iter(blurred.map(|touch| (touch.word(), touch.tid)));
        let mut writes = FxHashMap::<Span, usize>::default();
        for write in self.touches().filter(|touch| touch.is_write()) {
            if (blurred.iter()).any(|&(word, tid)| word == write.word() && tid != write.tid) {
                *writes.entry(Span::around(write.access)).or_default() += 1;
            }
        }
        let mut spans = Vec::from_iter(writes.keys().copied());
        spans.sort_by_key(|span| Reverse(writes[span]));
        spans.truncate(slots);
        for _ in 0..MOST_BURSTS {
            if spans.is_empty() || self.burst(&spans, true)? == Chance::Had {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn touches(&self) -> impl Iterator<Item = &Touch> {
        self.hits.iter().map(|(touch, _)| touch)
    }

    fn collisions(&self) -> Collisions {
        let hits = Vec::from_iter(self.touches().copied());
        judge::collisions(&hits, &self.case.samples, self.design.trap_nanos)
    }

    fn uses(&self) -> Uses {
        Uses::of(self.case.samples.iter().chain(self.touches()))
    }

    /// If `spans` are `written` as wholes, a hit on any part of one counts as a hit on all of it.
    fn burst(&mut self, spans: &[Span], written: bool) -> Result<Chance> {
        for thread in &self.threads {
            thread.traps.aim(thread.start, spans)?;
        }
        let length =
            Duration::from_nanos(HITS_IN_A_BURST * self.design.trap_nanos).max(SHORTEST_BURST);
        sleep(REST);
        let before = Vec::from_iter(self.threads.iter().map(Watched::cpu_nanos));
        self.threads.iter().for_each(|thread| thread.traps.arm());
        sleep(length);
        self.threads.iter().for_each(|thread| thread.traps.disarm());

        let (mut ran, mut missed) = (Headcount::default(), Headcount::default());
        let (mut records, mut delay) = (Vec::new(), 0);
        for (thread, before) in self.threads.iter_mut().zip(before) {
            let (now, known) = (thread.cpu_nanos(), records.len());
            let nanos = now.unwrap_or(0).saturating_sub(before.unwrap_or(0));
            thread.traps.drain(&mut records);
            if records.len() > known {
                delay = delay.max(nanos);
            }
            if Duration::from_nanos(nanos) >= length / 2 {
                ran.add(thread);
            } else if now.is_none() || is_runnable(thread.tid) {
                missed.add(thread);
            }
        }
        self.delay += delay;
        // A line's only known user need not run to show that the others leave it alone.
        let is_left_alone = records.is_empty() && ran.sampled_there + missed.sampled_there == 1;
        self.decode(records, if written { spans } else { &[] });
        let lacks_users = missed.sampled_there > 0 && ran.sampled_there < 2 && !is_left_alone;
        Ok(match (ran.all, missed.all) {
            (2.., _) if !lacks_users => Chance::Had,
            (_, 0) => Chance::Slept,
            _ => Chance::Missed,
        })
    }

    fn decode(&mut self, records: Vec<Vec<u8>>, written: &[Span]) {
        self.recorder.visit(|observer, machine| {
            self.hits.extend(records.into_iter().filter_map(|record| {
                let sample = self.design.decode(&record)?;
                let (watched, view) = (sample.address?, machine.view(sample.task.pid));
                let word = watched & !7;
                let mut access = within_line(observer.code.trapped(&sample, view, word), word);
                let span = written.iter().find(|span| span.starts_at(watched));
                if let (None, Some(span)) = (access.size, span) {
                    (access.address, access.size) = (watched, Some(span.length));
                }
                Some((Touch::new(&sample, access), record))
            }));
        });
        self.hits.sort_by_key(|(touch, _)| touch.time);
    }

    fn add_hits_to_accesses(&self) {
        self.recorder.visit(|observer, machine| {
            for (touch, record) in &self.hits {
                if let Some(sample) = self.design.decode(record) {
                    (observer.accesses).add(touch.access, Witness::Watchpoint, &sample, machine);
                }
            }
        });
    }
}

impl Watched {
    fn open(design: &Design, tid: u32, case: &Case) -> Result<Self> {
        let own = case.latest_of(tid);
        let address = (own.or(case.samples.last())).map_or(0, |touch| touch.access.address);
        let stack = case
            .running
            .get(&tid)
            .and_then(|running| running.stack_pointer);
        let is_on_its_stack = stack.is_some_and(|top| top.abs_diff(address) < 16 << 10);
        Ok(Self {
            tid,
            start: line_start(address),
            traps: Traps::open(design, tid, !is_on_its_stack)?,
            was_sampled_there: own.is_some(),
        })
    }

    /// `None` once it has ended.
    fn cpu_nanos(&self) -> Option<u64> {
        CpuTime::exact(Some(self.tid))
    }
}

impl Headcount {
    fn add(&mut self, thread: &Watched) {
        self.all += 1;
        self.sampled_there += usize::from(thread.was_sampled_there);
    }
}

fn is_ending(tid: u32) -> bool {
    // A thread's events go a little before its clock does.
    sleep(REST);
    CpuTime::exact(Some(tid)).is_none()
}

/// `access`, less any part in the line before that of `word`.
fn within_line(access: Access, word: u64) -> Access {
    let outside = line_start(word).saturating_sub(access.address);
    Access {
        address: access.address + outside,
        size: access.size.map(|size| size.saturating_sub(outside as u8)),
        ..access
    }
}
