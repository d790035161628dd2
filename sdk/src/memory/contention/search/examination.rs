//! Watching one line in a few threads, a few words and a moment at a time.

use std::cmp::Reverse;
use std::thread::sleep;
use std::time::Duration;

use super::Observer;
use super::judge::{self, Collisions, Touch};
use super::suspects::{Case, Finding};
use super::traps::{Design, Traps};
use crate::Result;
use crate::memory::contention::accesses::{Access, Witness, line_start};
use crate::sample::data_name::LINE_SIZE;
use crate::sample::recorder::Recorder;
use crate::sys::sampling::{CpuTime, is_runnable};

/// How long traps stay armed. A thread that uses the line all but stands still meanwhile.
const BURST: Duration = Duration::from_micros(200);

/// The scheduler keeps a thread that has just worked waiting, and the traps would wait with it.
const REST: Duration = Duration::from_millis(2);

/// Three see every word. The rest are for confirming, and for threads that had no CPU.
const MOST_BURSTS: usize = 8;

const WORDS: usize = LINE_SIZE as usize / 8;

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
        let mut unseen = Vec::from_iter(0..WORDS);
        for _ in 0..MOST_BURSTS {
            // Each burst has the likeliest culprit or victim, beside words that are yet to be seen.
            let mut words = self.ranked_words();
            let likeliest = words[0];
            words.retain(|word| *word == likeliest || unseen.contains(word));
            words.truncate(slots);
            let before = self.collisions().bursts;
            let had_chance = self.burst(&words)?;
            let needs_confirming = (before, self.collisions().bursts) == (0, 1);
            if had_chance && !needs_confirming {
                unseen.retain(|word| !words.contains(word));
            }
            if self.ranked_words()[0] != likeliest {
                // A writer has come to light, which the earlier bursts' words have not been seen beside.
                let used = self.case.samples.iter().chain(self.touches()).map(word_of);
                unseen.extend(used.filter(|word| !words.contains(word)));
            }
            // A first conviction leaves the words with no samples to the next examination.
            let is_seen = |touch| !unseen.contains(&word_of(touch));
            if unseen.is_empty()
                || (!self.case.is_guilty
                    && self.case.samples.iter().all(is_seen)
                    && self.collisions().sharing().is_some())
            {
                break;
            }
        }
        let collisions = self.collisions();
        Ok(match collisions.sharing() {
            Some(_) => {
                self.add_hits_to_accesses();
                Finding::Guilty(collisions)
            }
            None if unseen.is_empty() => Finding::Cleared,
            None => Finding::Starved,
        })
    }

    fn touches(&self) -> impl Iterator<Item = &Touch> {
        self.hits.iter().map(|(touch, _)| touch)
    }

    fn collisions(&self) -> Collisions {
        let hits = Vec::from_iter(self.touches().copied());
        judge::collisions(&hits, &self.case.samples, self.design.trap_nanos)
    }

    /// The indexes of the line's words: the most written first, and then the most read.
    fn ranked_words(&self) -> Vec<usize> {
        let mut uses = [(0, 0); WORDS];
        for touch in self.case.samples.iter().chain(self.touches()) {
            let (writes, all) = &mut uses[word_of(touch)];
            *writes += usize::from(touch.is_write());
            *all += 1;
        }
        let mut words = Vec::from_iter(0..WORDS);
        words.sort_by_key(|&word| Reverse(uses[word]));
        words
    }

    /// Returns whether the threads had their chance to collide.
    fn burst(&mut self, words: &[usize]) -> Result<bool> {
        for thread in &self.threads {
            let addresses = words.iter().map(|&word| thread.start + 8 * word as u64);
            thread.traps.aim(&Vec::from_iter(addresses))?;
        }
        sleep(REST);
        let before = Vec::from_iter(self.threads.iter().map(Watched::cpu_nanos));
        self.threads.iter().for_each(|thread| thread.traps.arm());
        sleep(BURST);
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
            if Duration::from_nanos(nanos) >= BURST / 2 {
                ran.add(thread);
            } else if now.is_none() || is_runnable(thread.tid) {
                missed.add(thread);
            }
        }
        self.delay += delay;
        self.decode(records);
        Ok((missed.sampled_there == 0 || ran.sampled_there >= 2)
            && (missed.all == 0 || ran.all >= 2))
    }

    fn decode(&mut self, records: Vec<Vec<u8>>) {
        self.recorder.visit(|observer, machine| {
            self.hits.extend(records.into_iter().filter_map(|record| {
                let sample = self.design.decode(&record)?;
                let (word, view) = (sample.address? & !7, machine.view(sample.task.pid));
                let access = within_line(observer.code.trapped(&sample, view, word), word);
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

fn word_of(touch: &Touch) -> usize {
    usize::from(touch.access.offset() / 8)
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
