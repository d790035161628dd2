//! The thread that sets traps on suspect lines, within a budget of the program's time.

use std::cmp::Reverse;
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, RecvTimeoutError};

use super::Observer;
use super::judge::{self, Collisions, Touch};
use super::suspects::{Case, Finding};
use super::traps::{Design, Traps};
use crate::config::debug;
use crate::memory::contention::accesses::{Access, Witness, line_start};
use crate::memory::take_turn_at_slots;
use crate::sample::data_name::LINE_SIZE;
use crate::sample::recorder::Recorder;
use crate::sys::sampling::{CpuTime, is_runnable, prefer_short_turns};
use crate::{Error, Result, sys};

/// How often the samples are looked at.
const INTERVAL: Duration = Duration::from_millis(20);

/// How long traps stay armed. A thread that uses the line all but stands still meanwhile.
const BURST: Duration = Duration::from_micros(200);

/// The scheduler keeps a thread that has just worked waiting, and the traps would wait with it.
const REST: Duration = Duration::from_millis(2);

/// The share of time that examinations may take from the program.
const ALLOWANCE: f64 = 0.02;

/// How many seconds of the allowance can be saved up, and are there at the start.
const MOST_SAVED: f64 = 0.01;

/// How many threads are watched at once.
const MOST_THREADS: usize = 8;

const WORDS: usize = LINE_SIZE as usize / 8;

pub(super) struct Examiner<'a> {
    recorder: &'a Recorder<Observer>,
    /// With the nanoseconds that a hit takes.
    design: Option<(Design, u64)>,
    /// In seconds.
    saved: f64,
    /// How many examinations there have been.
    round: usize,
}

/// A thread under examination.
struct Watched {
    tid: u32,
    /// Where it has the line: shared memory can be mapped twice.
    start: u64,
    traps: Traps,
    was_sampled_there: bool,
}

/// What the bursts on one line have shown.
#[derive(Default)]
struct Examination {
    records: Vec<Vec<u8>>,
    /// For each record, if it is of a hit.
    touches: Vec<Option<Touch>>,
    was_starved: bool,
    /// For how many nanoseconds the traps held the program up.
    delay: u64,
}

impl<'a> Examiner<'a> {
    pub fn new(recorder: &'a Recorder<Observer>) -> Self {
        Self {
            recorder,
            design: None,
            saved: MOST_SAVED,
            round: 0,
        }
    }

    pub fn run_until(mut self, closed: &Receiver<()>) {
        prefer_short_turns();
        let mut last = Instant::now();
        while closed.recv_timeout(INTERVAL) == Err(RecvTimeoutError::Timeout) {
            let elapsed = std::mem::replace(&mut last, Instant::now()).elapsed();
            self.saved = (self.saved + ALLOWANCE * elapsed.as_secs_f64()).min(MOST_SAVED);
            let now = sys::monotonic_nanos();
            (self.recorder).visit(|observer, _| observer.suspects.forget_the_cold(now));
            let next = || {
                self.recorder
                    .visit(|observer, _| observer.suspects.next_case())
            };
            while self.saved > 0.0
                && let Some(case) = next().flatten()
            {
                self.handle(&case);
            }
        }
    }

    fn handle(&mut self, case: &Case) {
        let own_time = || CpuTime::exact(Some(sys::thread_id())).unwrap_or(0);
        let (start, mut examination) = (own_time(), Examination::default());
        let finding = (self.examine(case, &mut examination)).unwrap_or_else(Finding::Failed);
        let cost = Duration::from_nanos(own_time().saturating_sub(start) + examination.delay);
        self.saved -= cost.as_secs_f64();
        self.round += 1;
        let (line, hits) = (case.line.start, examination.records.len());
        debug!("line {line:#x}: {finding:?} by {hits} hits, at a cost of {cost:?}");
        (self.recorder).visit(|observer, _| observer.suspects.close_case(case.line, finding));
    }

    fn examine(&mut self, case: &Case, examination: &mut Examination) -> Result<Finding> {
        let threads = choose_threads(case, self.round)?;
        if threads.len() < 2 {
            return Ok(Finding::Cleared);
        }
        let turn = take_turn_at_slots();
        let (design, trap_nanos) = match &mut self.design {
            Some(known) => known,
            unknown => {
                let design = Design::new()?;
                let trap_nanos = design.calibrate()?;
                debug!("a watchpoint's hit takes {trap_nanos} ns");
                unknown.insert((design, trap_nanos))
            }
        };
        let mut watched = Vec::new();
        for tid in threads {
            match Watched::open(design, tid, case) {
                Ok(thread) => watched.push(thread),
                // A thread that ends meanwhile fails one step or another, in several ways.
                Err(_) if is_ending(tid) => examination.was_starved = true,
                Err(error) => return Err(error),
            }
        }

        // Each burst has the likeliest victim or culprit in it, beside words that are yet to be seen.
        let slots = watched.iter().map(|thread| thread.traps.slots()).min();
        let mut unseen = Vec::from_iter(0..WORDS);
        while let Some(slots) = slots.filter(|_| !unseen.is_empty()) {
            let mut words = ranked_words(case.samples.iter().chain(examination.hits()));
            let likeliest = words[0];
            words.retain(|word| *word == likeliest || unseen.contains(word));
            words.truncate(slots);
            unseen.retain(|word| !words.contains(word));
            examination.burst(&mut watched, &words)?;
            examination.decode_new_records(design, self.recorder);
            // The other words can wait for the line's next examination.
            let is_seen = |touch: &Touch| !unseen.contains(&word_of(touch));
            if !case.is_guilty
                && case.samples.iter().all(is_seen)
                && examination
                    .collisions(case, *trap_nanos)
                    .sharing()
                    .is_some()
            {
                break;
            }
        }
        drop((watched, turn));

        let collisions = examination.collisions(case, *trap_nanos);
        Ok(match collisions.sharing() {
            Some(_) => {
                examination.add_to_accesses(design, self.recorder);
                Finding::Guilty(collisions)
            }
            None if examination.was_starved => Finding::Starved,
            None => Finding::Cleared,
        })
    }
}

/// The threads that were sampled at the line, and then others that are busy: a writer need not
/// show in any sample. If there are too many, each `round` takes different ones.
fn choose_threads(case: &Case, round: usize) -> Result<Vec<u32>> {
    let mut threads = sys::thread_ids()
        .map_err(|error| Error::io("cannot list the threads in /proc/self/task", &error))?;
    threads.retain(|&tid| tid != sys::thread_id());
    // Newborn threads have not been sampled yet.
    threads.reverse();
    let (mut there, mut others): (Vec<_>, Vec<_>) =
        (threads.into_iter()).partition(|&tid| case.samples.iter().any(|touch| touch.tid == tid));
    if others.len() > MOST_THREADS {
        let turn = round * MOST_THREADS / 2 % others.len();
        others.rotate_left(turn);
    }
    others.sort_by_key(|tid| !case.running.contains_key(tid));
    there.truncate(MOST_THREADS - others.len().min(MOST_THREADS / 2));
    let busy = (others.into_iter().take(4 * MOST_THREADS))
        .filter(|&tid| case.running.contains_key(&tid) || is_runnable(tid));
    Ok(there.into_iter().chain(busy).take(MOST_THREADS).collect())
}

fn has_ended(tid: u32) -> bool {
    CpuTime::exact(Some(tid)).is_none()
}

/// A thread's events go a little before the thread does.
fn is_ending(tid: u32) -> bool {
    std::thread::sleep(BURST);
    has_ended(tid)
}

fn word_of(touch: &Touch) -> usize {
    usize::from(touch.access.offset() / 8)
}

/// The indexes of a line's words: the most written first, and then the most read.
fn ranked_words<'a>(touches: impl Iterator<Item = &'a Touch>) -> Vec<usize> {
    let mut uses = [(0, 0); WORDS];
    for touch in touches {
        let (writes, all) = &mut uses[word_of(touch)];
        *writes += usize::from(touch.is_write());
        *all += 1;
    }
    let mut words = Vec::from_iter(0..WORDS);
    words.sort_by_key(|&word| Reverse(uses[word]));
    words
}

impl Watched {
    fn open(design: &Design, tid: u32, case: &Case) -> Result<Self> {
        let own = case.samples.iter().rfind(|touch| touch.tid == tid);
        let address = own
            .or(case.samples.last())
            .map_or(0, |touch| touch.access.address);
        let is_on_its_stack = (case
            .running
            .get(&tid)
            .and_then(|running| running.stack_pointer))
        .is_some_and(|top| top.abs_diff(address) < 16 << 10);
        Ok(Self {
            tid,
            start: line_start(address),
            traps: Traps::open(design, tid, !is_on_its_stack)?,
            was_sampled_there: own.is_some(),
        })
    }

    fn cpu_nanos(&self) -> u64 {
        CpuTime::exact(Some(self.tid)).unwrap_or(0)
    }
}

impl Examination {
    fn hits(&self) -> impl Iterator<Item = &Touch> {
        self.touches.iter().flatten()
    }

    fn collisions(&self, case: &Case, trap_nanos: u64) -> Collisions {
        let mut hits = Vec::from_iter(self.hits().copied());
        hits.sort_by_key(|hit| hit.time);
        judge::collisions(&hits, &case.samples, trap_nanos)
    }

    fn burst(&mut self, threads: &mut [Watched], words: &[usize]) -> Result<()> {
        for thread in &*threads {
            let addresses = words.iter().map(|&word| thread.start + 8 * word as u64);
            thread.traps.aim(&Vec::from_iter(addresses))?;
        }
        std::thread::sleep(REST);
        let before = Vec::from_iter(threads.iter().map(Watched::cpu_nanos));
        threads.iter().for_each(|thread| thread.traps.arm());
        std::thread::sleep(BURST);
        threads.iter().for_each(|thread| thread.traps.disarm());

        let (mut delay, mut ran, mut waited) = (0, Headcount::default(), Headcount::default());
        for (thread, before) in threads.iter_mut().zip(before) {
            let (nanos, known) = (
                thread.cpu_nanos().saturating_sub(before),
                self.records.len(),
            );
            thread.traps.drain(&mut self.records);
            if self.records.len() > known {
                delay = delay.max(nanos);
            }
            if Duration::from_nanos(nanos) >= BURST / 2 {
                ran.add(thread);
            } else if is_runnable(thread.tid) || has_ended(thread.tid) {
                waited.add(thread);
            }
        }
        self.delay += delay;
        self.was_starved |=
            (waited.sampled_there > 0 && ran.sampled_there < 2) || (waited.all > 0 && ran.all < 2);
        Ok(())
    }

    fn decode_new_records(&mut self, design: &Design, recorder: &Recorder<Observer>) {
        recorder.visit(|observer, machine| {
            for record in &self.records[self.touches.len()..] {
                self.touches.push(design.decode(record).and_then(|sample| {
                    let (word, view) = (sample.address? & !7, machine.view(sample.task.pid));
                    let access = observer.code.trapped(&sample, view, word);
                    Some(Touch::new(&sample, within_line(access, word)))
                }));
            }
        });
    }

    fn add_to_accesses(&self, design: &Design, recorder: &Recorder<Observer>) {
        recorder.visit(|observer, machine| {
            for (record, touch) in self.records.iter().zip(&self.touches) {
                if let (Some(sample), Some(touch)) = (design.decode(record), touch) {
                    (observer.accesses).add(touch.access, Witness::Watchpoint, &sample, machine);
                }
            }
        });
    }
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

#[derive(Default)]
struct Headcount {
    all: usize,
    sampled_there: usize,
}

impl Headcount {
    fn add(&mut self, thread: &Watched) {
        self.all += 1;
        self.sampled_there += usize::from(thread.was_sampled_there);
    }
}
