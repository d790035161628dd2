//! Watching one line in a few threads, a few words and a moment at a time.

use std::thread::sleep;
use std::time::{Duration, Instant};

use super::Observer;
use super::judge::{self, Collisions, Touch};
use super::suspects::{Case, Finding};
use super::traps::{Design, Span};
use super::watched::{self, Turn, Watched};
use crate::memory::contention::accesses::{Access, Witness, line_start};
use crate::sample::recorder::Recorder;
use crate::sys::sampling::CpuTime;
use crate::{Result, Sharing};

/// Traps stay armed for this long, and for this many hits if those take longer. A thread that uses
/// the line all but stands still meanwhile.
const SHORTEST_BURST: Duration = Duration::from_micros(200);
const HITS_IN_A_BURST: u64 = 20;

/// The scheduler keeps a thread that has just worked waiting, and the traps would wait with it.
const REST: Duration = Duration::from_millis(2);

/// What came of arming the traps once.
struct Burst<'a> {
    hits: &'a [Touch],
    /// Whether users of the line surely ran at once for much of it. On a busy machine they may
    /// take turns instead, or run only just before and after.
    was_parallel: bool,
}

pub(super) struct Examination<'a> {
    design: &'a Design,
    recorder: &'a Recorder<Observer>,
    case: &'a Case,
    threads: Vec<Watched>,
    /// In time order, and the record of each.
    hits: Vec<Touch>,
    records: Vec<Vec<u8>>,
    /// For how long the traps have held the program up.
    pub delay: Duration,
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
            records: Vec::new(),
            delay: Duration::ZERO,
        })
    }

    pub fn run(&mut self) -> Result<Finding> {
        if self.threads.len() < 2 {
            return Ok(Finding::Starved);
        }
        let is_thorough = self.look_for_collisions()?;
        let collisions = self.collisions();
        let finding = match collisions.sharing() {
            None if is_thorough => return Ok(Finding::Cleared),
            None => return Ok(Finding::Starved),
            Some(Sharing::False) => match self.meet_on_the_same_bytes()? {
                None => return Ok(Finding::Starved),
                Some(true) => Finding::Guilty(collisions.over_data()),
                Some(false) => Finding::Guilty(collisions),
            },
            Some(_) => Finding::Guilty(collisions),
        };
        self.add_hits_to_accesses();
        Ok(finding)
    }

    /// Three see every word. The rest are for confirming, and for threads that had no CPU.
    fn most_bursts(&self) -> usize {
        8 + 2 * self.threads.len()
    }

    /// Returns whether each thread was seen on every word, and writers had their chances.
    fn look_for_collisions(&mut self) -> Result<bool> {
        /// Two bursts in which both hit, or six in which one is away but samples suggest overlaps.
        const ENOUGH: u32 = 6;
        let for_an_absence = if self.case.had_company() { 1 } else { 3 };
        let (mut chances, mut known) = (0, (self.roles(), 0));
        for _ in 0..self.most_bursts() {
            let words = Vec::from_iter(self.threads.iter().map(|thread| thread.rota.words()));
            for (thread, words) in self.threads.iter_mut().zip(&words) {
                let spans = Vec::from_iter(words.iter().map(|&word| Span::word(word)));
                thread.traps.aim(thread.start, &spans)?;
            }
            self.burst();
            let collisions = self.collisions();
            // A first conviction leaves the other words to the next examination.
            if collisions.sharing().is_some() && !self.case.is_guilty {
                break;
            }
            let before = std::mem::replace(&mut known, (self.roles(), collisions.bursts));
            if known != before {
                chances = 0;
            }
            chances += match (watched::shared_turn(&self.threads), collisions.bursts) {
                (_, 1) if before.1 == 0 => 0,
                (Turn::Hit, _) => 3,
                (Turn::Ran | Turn::Slept, 0) => for_an_absence,
                (Turn::Ran, _) => 1,
                _ => 0,
            };
            for (thread, words) in self.threads.iter_mut().zip(&words) {
                if thread.turn != Turn::Waited {
                    thread.rota.tick_off(words);
                }
            }
            if self.is_every_word_seen() && (chances >= ENOUGH || collisions.sharing().is_some()) {
                return Ok(true);
            }
        }
        Ok(self.is_every_word_seen() && 2 * chances >= ENOUGH)
    }

    fn is_every_word_seen(&self) -> bool {
        self.threads.iter().all(|thread| thread.rota.is_complete())
    }

    /// Whether threads that collided over different bytes also meet on the same ones, when only
    /// those are watched. `None` if they had no chance to at one of the likeliest places.
    fn meet_on_the_same_bytes(&mut self) -> Result<Option<bool>> {
        let trap_nanos = self.design.trap_nanos;
        let doubts = judge::doubts(&self.hits, &self.case.samples, trap_nanos);
        // With nothing in common it is almost surely false sharing, which is not to be held up.
        let (wanted, most_bursts) = match doubts.has_common_bytes {
            true => (3, self.most_bursts()),
            false => (doubts.spans.len().min(2), 3),
        };
        let mut chances = 0;
        for _ in 0..most_bursts {
            if chances == wanted {
                break;
            }
            let span = doubts.spans[chances % doubts.spans.len()];
            for thread in &mut self.threads {
                thread.traps.aim(thread.start, &[span])?;
            }
            let burst = self.burst();
            if judge::meet(burst.hits, trap_nanos) {
                return Ok(Some(true));
            }
            chances += usize::from(burst.was_parallel);
        }
        let is_settled = !doubts.has_common_bytes || chances >= wanted.min(doubts.spans.len());
        Ok(is_settled.then_some(false))
    }

    /// How many threads are known to use the line, and how many to write it.
    fn roles(&self) -> (usize, usize) {
        let rotas = self.threads.iter().map(|thread| &thread.rota);
        let users = rotas.clone().filter(|rota| rota.uses_the_line());
        (users.count(), rotas.filter(|rota| rota.writes()).count())
    }

    fn collisions(&self) -> Collisions {
        judge::collisions(&self.hits, self.design.trap_nanos)
    }

    /// Arms the traps for a moment.
    fn burst(&mut self) -> Burst<'_> {
        let length = Duration::from_nanos(HITS_IN_A_BURST * self.design.trap_nanos);
        let length = length.max(SHORTEST_BURST);
        sleep(REST);
        self.threads.iter_mut().for_each(Watched::begin_turn);
        self.threads.iter().for_each(|thread| thread.traps.arm());
        let was_parallel = self.overlap_in_a_sleep(length) >= length / 2;
        self.threads.iter().for_each(|thread| thread.traps.disarm());

        let mut records = Vec::new();
        let delays = (self.threads.iter_mut()).map(|thread| thread.end_turn(length, &mut records));
        self.delay += delays.max().unwrap_or_default();
        let first = self.hits.len();
        for (hit, record) in self.decode(records) {
            let own = (self.threads.iter_mut()).filter(|thread| thread.tid == hit.tid);
            own.for_each(|thread| thread.rota.note(&hit));
            self.hits.push(hit);
            self.records.push(record);
        }
        Burst {
            hits: &self.hits[first..],
            was_parallel,
        }
    }

    /// Sleeps, and returns how much more CPU time the line's users had than one CPU could give.
    fn overlap_in_a_sleep(&self, length: Duration) -> Duration {
        let users = (self.threads.iter()).filter(|thread| thread.rota.uses_the_line());
        let clocks = || Vec::from_iter(users.clone().map(|user| CpuTime::exact(Some(user.tid))));
        let (start, before) = (Instant::now(), clocks());
        sleep(length);
        let times = clocks().into_iter().zip(before);
        let ran = times.filter_map(|(now, then)| now?.checked_sub(then?));
        Duration::from_nanos(ran.sum()).saturating_sub(start.elapsed())
    }

    /// In time order.
    fn decode(&self, records: Vec<Vec<u8>>) -> Vec<(Touch, Vec<u8>)> {
        let hits = self.recorder.visit(|observer, machine| {
            Vec::from_iter(records.into_iter().filter_map(|record| {
                let sample = self.design.decode(&record)?;
                let (word, view) = (sample.address? & !7, machine.view(sample.task.pid));
                let access = within_line(observer.code.trapped(&sample, view, word), word);
                Some((Touch::new(&sample, access), record))
            }))
        });
        let mut hits = hits.unwrap_or_default();
        hits.sort_by_key(|(hit, _)| hit.time);
        hits
    }

    fn add_hits_to_accesses(&self) {
        self.recorder.visit(|observer, machine| {
            for (hit, record) in self.hits.iter().zip(&self.records) {
                if let Some(sample) = self.design.decode(record) {
                    (observer.accesses).add(hit.access, Witness::Watchpoint, &sample, machine);
                }
            }
        });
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
