//! Which lines take enough CPU time to be examined, in what order, and what became of them.

use std::cmp::Reverse;
use std::collections::VecDeque;

use rustc_hash::FxHashMap;

use super::FREQUENCY;
use super::judge::{Collisions, Touch};
use crate::memory::contention::accesses::LineId;
use crate::sample::record::Sample;
use crate::{Error, ErrorKind, Sharing};

/// A line is hot if it has had this many samples lately: about 2.5% of one CPU.
const HOT: usize = 3;
/// In nanoseconds.
const LATELY: u64 = 250_000_000;

/// How many of a line's samples are remembered.
const MOST_RECENT: usize = 48;

/// Fewer samples, of the process or of a line, are too few to say anything of.
const SIGNIFICANT: u64 = 16;

/// The most urgent first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Status {
    #[default]
    New,
    Starved,
    Cleared,
    Guilty,
}

#[derive(Default)]
struct Suspect {
    recent: VecDeque<Touch>,
    samples: u64,
    status: Status,
    /// The number of samples at which it is examined again.
    due_at: u64,
    collisions: Collisions,
}

impl Suspect {
    fn has_several_threads(&self) -> bool {
        (self.recent.iter()).any(|touch| touch.tid != self.recent[0].tid)
    }
}

/// A line to examine.
pub(super) struct Case {
    pub line: LineId,
    /// Its latest samples, oldest first.
    pub samples: Vec<Touch>,
    /// When each thread that has run lately was last sampled.
    pub running: FxHashMap<u32, u64>,
}

/// What an examination showed.
#[derive(Debug)]
pub(super) enum Finding {
    Guilty(Collisions),
    Cleared,
    /// Its threads wanted to run at once, but did not get a CPU each.
    Starved,
    Failed(Error),
}

pub(super) struct Outcome {
    pub verdicts: FxHashMap<LineId, Sharing>,
    pub obstacle: Option<Error>,
    pub note: Option<String>,
}

#[derive(Default)]
pub(super) struct Suspects {
    lines: FxHashMap<LineId, Suspect>,
    running: FxHashMap<u32, u64>,
    samples: u64,
    /// The first sample's CPU, and whether any was on another.
    cpus: Option<(Option<u32>, bool)>,
    /// Of the lines that took real time and are no longer in `lines`.
    unexamined: usize,
    starved: usize,
    has_examined: bool,
    failure: Option<Error>,
}

impl Suspects {
    pub fn note_running(&mut self, sample: &Sample<'_>) {
        self.samples += 1;
        (self.running).insert(sample.task.tid.cast_unsigned(), sample.time.unwrap_or(0));
        let (first, has_others) = self.cpus.get_or_insert((sample.cpu, false));
        *has_others |= *first != sample.cpu;
    }

    pub fn note_touch(&mut self, line: LineId, touch: Touch) {
        let suspect = self.lines.entry(line).or_default();
        let is_newcomer = suspect.recent.iter().all(|known| known.tid != touch.tid);
        if is_newcomer && suspect.status == Status::Cleared {
            suspect.due_at = suspect.due_at.min(suspect.samples + SIGNIFICANT);
        }
        if suspect.recent.len() == MOST_RECENT {
            suspect.recent.pop_front();
        }
        suspect.recent.push_back(touch);
        suspect.samples += 1;
    }

    /// Drops the samples from before `now` less [`LATELY`], and the lines that are left with none.
    pub fn forget_the_cold(&mut self, now: u64) {
        let since = now.saturating_sub(LATELY);
        self.running.retain(|_, time| *time >= since);
        self.lines.retain(|_, suspect| {
            if suspect
                .recent
                .back()
                .is_some_and(|touch| touch.time >= since)
            {
                suspect.recent.retain(|touch| touch.time >= since);
                return true;
            }
            if suspect.samples >= SIGNIFICANT {
                let is_shared = suspect.has_several_threads();
                self.unexamined += usize::from(suspect.status == Status::New && is_shared);
                self.starved += usize::from(suspect.status == Status::Starved);
            }
            suspect.recent = VecDeque::new();
            suspect.status == Status::Guilty
        });
    }

    /// The most urgent of the lines that are due.
    pub fn next_case(&self) -> Option<Case> {
        let due = (self.lines.iter()).filter(|(_, suspect)| {
            suspect.recent.len() >= HOT && suspect.samples >= suspect.due_at
        });
        let (&line, suspect) = due.max_by_key(|(_, suspect)| {
            // Each sample since it was due adds to a line's claim, so none waits for ever.
            let waiting = suspect.samples - suspect.due_at;
            let doubt = match suspect.status {
                Status::New => 8,
                Status::Starved => 4,
                Status::Cleared | Status::Guilty => 1,
            };
            let company = if suspect.has_several_threads() { 4 } else { 1 };
            (waiting * doubt * company, Reverse(suspect.status))
        })?;
        Some(Case {
            line,
            samples: suspect.recent.iter().copied().collect(),
            running: self.running.clone(),
        })
    }

    pub fn close_case(&mut self, line: LineId, finding: Finding) {
        let suspect = self.lines.entry(line).or_default();
        let status = match finding {
            Finding::Guilty(collisions) => {
                suspect.collisions.add(collisions);
                Status::Guilty
            }
            Finding::Cleared => Status::Cleared,
            Finding::Starved => Status::Starved,
            Finding::Failed(error) => {
                self.failure = Some(error);
                Status::Starved
            }
        };
        self.has_examined = true;
        suspect.status = suspect.status.max(status);
        // A writer may join a hot reader at any time, so a cleared line is never left for long.
        let longest = match (status, suspect.status) {
            (_, Status::Guilty) => 10 * FREQUENCY,
            (Status::Starved, _) => HOT as u64,
            _ => FREQUENCY / 2,
        };
        suspect.due_at = suspect.samples + (4 * suspect.samples).min(longest);
    }

    pub fn conclude(mut self) -> Outcome {
        self.forget_the_cold(u64::MAX);
        let verdict = |(&line, suspect): (_, &Suspect)| Some((line, suspect.collisions.sharing()?));
        let note = (self.unexamined > 0).then(|| {
            let count = self.unexamined;
            format!("{count} lines that several threads use were not examined; run for longer")
        });
        Outcome {
            verdicts: self.lines.iter().filter_map(verdict).collect(),
            obstacle: self.obstacle(),
            note,
        }
    }

    fn obstacle(&self) -> Option<Error> {
        let because =
            |cause: String, cure| Some(Error::new(ErrorKind::NotCounted, cause).with_cure(cure));
        let has_one_cpu = || {
            self.cpus.is_some_and(|(_, has_others)| !has_others)
                && std::thread::available_parallelism().is_ok_and(|cpus| cpus.get() == 1)
        };
        if self.samples < SIGNIFICANT || (self.unexamined > 0 && !self.has_examined) {
            let cause = format!("the program ran for only {} samples", self.samples);
            because(cause, "keep it busy for a few tenths of a second")
        } else if has_one_cpu() {
            let cause = "the program has one CPU, so its threads never ran at once";
            because(cause.into(), "give it at least two")
        } else if self.starved == 0 {
            None
        } else if let Some(failure) = &self.failure {
            Some(
                failure
                    .clone()
                    .about("no watchpoint could confirm a suspect line"),
            )
        } else {
            let cause =
                "the threads at a suspect line were waiting for a CPU whenever it was examined";
            because(
                cause.into(),
                "run for longer, or on a machine that is less busy",
            )
        }
    }
}
