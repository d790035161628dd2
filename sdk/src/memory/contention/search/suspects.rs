//! Which lines take enough CPU time to be examined, in what order, and what became of them.

use std::cmp::Reverse;
use std::collections::VecDeque;

use rustc_hash::FxHashMap;

use super::clock::FREQUENCY;
use super::judge::{Collisions, Touch};
use super::parallelism::Parallelism;
use crate::memory::contention::accesses::LineId;
use crate::memory::contention::instruction::stack_pointer;
use crate::sample::record::Sample;
use crate::{Error, ErrorKind, Sharing, sys};

/// A line is hot if it has had this many samples lately: about 3% of one CPU.
const HOT: usize = 4;
/// True sharing is reported from this many: about 13%.
const COSTLY: usize = 16;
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
    /// The most that `recent` has held.
    peak: usize,
    status: Status,
    /// The number of samples at which it is examined again.
    due_at: u64,
    collisions: Collisions,
}

impl Suspect {
    fn verdict(&self) -> Option<Sharing> {
        // Threads that pass work to each other have to share a little: a queue, or its lock.
        (self.collisions.sharing())
            .filter(|&sharing| sharing != Sharing::True || self.peak >= COSTLY)
    }

    fn has_several_threads(&self) -> bool {
        (self.recent.iter()).any(|touch| touch.tid != self.recent[0].tid)
    }
}

/// A line to examine.
pub(super) struct Case {
    pub line: LineId,
    /// Whether it has been found guilty before.
    pub is_guilty: bool,
    /// Its latest samples, oldest first.
    pub samples: Vec<Touch>,
    /// The threads that have run lately.
    pub running: FxHashMap<u32, Running>,
}

impl Case {
    /// Whether threads were sampled at the line in turn, more than when one follows another.
    pub fn had_company(&self) -> bool {
        let is_close =
            |pair: &&[Touch]| pair[1].time.abs_diff(pair[0].time) < 1_000_000_000 / FREQUENCY;
        let turns = self
            .samples
            .windows(2)
            .filter(|pair| pair[0].tid != pair[1].tid);
        2 * turns.filter(is_close).count() >= self.samples.len()
    }

    pub fn latest_of(&self, tid: u32) -> Option<&Touch> {
        self.samples.iter().rfind(|touch| touch.tid == tid)
    }
}

/// A thread's latest sample.
#[derive(Clone, Copy)]
pub(super) struct Running {
    time: u64,
    pub stack_pointer: Option<u64>,
}

/// What an examination showed.
#[derive(Debug)]
pub(super) enum Finding {
    Guilty(Collisions),
    Cleared,
    /// Its threads did not get a CPU each, or ended, while the traps were set.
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
    running: FxHashMap<u32, Running>,
    parallelism: Parallelism,
    /// Of the lines that took real time and are no longer in `lines`.
    unexamined: usize,
    starved: usize,
    /// How many examinations came to a verdict, and how many could not.
    conclusive: usize,
    inconclusive: usize,
    failure: Option<Error>,
}

impl Suspects {
    pub fn note_running(&mut self, sample: &Sample<'_>) {
        self.parallelism.note(sample);
        let running = Running {
            time: sample.time.unwrap_or(0),
            stack_pointer: stack_pointer(sample),
        };
        self.running
            .insert(sample.task.tid.cast_unsigned(), running);
    }

    /// Looks at the threads that have run lately, other than the caller.
    pub fn call_roll(&mut self) {
        let own = sys::thread_id();
        self.parallelism
            .call_roll(self.running.keys().copied().filter(|&tid| tid != own));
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
        suspect.peak = suspect.peak.max(suspect.recent.len());
    }

    /// Drops the samples from before `now` less [`LATELY`], and the lines that are left with none.
    pub fn forget_the_cold(&mut self, now: u64) {
        let since = now.saturating_sub(LATELY);
        self.running.retain(|_, running| running.time >= since);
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
                self.unexamined += usize::from(suspect.status == Status::New);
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
            let writing = if suspect.recent.iter().any(Touch::is_write) {
                2
            } else {
                1
            };
            (waiting * doubt * company * writing, Reverse(suspect.status))
        })?;
        Some(Case {
            line,
            is_guilty: suspect.status == Status::Guilty,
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
        match status {
            Status::Starved => self.inconclusive += 1,
            _ => self.conclusive += 1,
        }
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
        let verdict = |(&line, suspect): (_, &Suspect)| Some((line, suspect.verdict()?));
        let note = (self.unexamined > 0).then(|| {
            let count = self.unexamined;
            format!("there was no time to examine {count} of the busy lines; run for longer")
        });
        Outcome {
            verdicts: self.lines.iter().filter_map(verdict).collect(),
            obstacle: self.obstacle(),
            note,
        }
    }

    fn obstacle(&self) -> Option<Error> {
        let because = |cause: &str, cure: &str| {
            Some(Error::new(ErrorKind::NotCounted, cause).with_cure(cure))
        };
        let samples = self.parallelism.samples();
        if samples < SIGNIFICANT {
            let cause = format!("only {samples} samples fell in the program's own code");
            because(
                &cause,
                "keep it busy outside the kernel for a few tenths of a second",
            )
        } else if let Some(obstacle) = self.parallelism.obstacle() {
            Some(obstacle)
        } else if self.unexamined > 2 * (self.conclusive + self.inconclusive) {
            because(
                "the probe stopped before most busy lines were examined",
                "run for longer",
            )
        } else if self.starved == 0 && self.inconclusive <= 2 * self.conclusive {
            None
        } else if let Some(failure) = &self.failure {
            Some(
                failure
                    .clone()
                    .about("no watchpoint could confirm a suspect line"),
            )
        } else {
            because(
                "a suspect line's threads had ended or had no CPU whenever it was examined",
                "run for longer, or on a machine that is less busy",
            )
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::memory::contention::accesses::{Access, Kind};

    #[test]
    fn true_sharing_is_reported_if_it_turns_out_costly_after_its_conviction() {
        let line = LineId {
            file: Default::default(),
            pid: None,
            start: 0,
        };
        let access = Access {
            address: 0,
            instruction: 0,
            size: Some(8),
            kind: Kind::Update,
        };
        let touch = |time: u64| Touch {
            time,
            tid: time as u32 % 2,
            access,
        };
        let bursts = [0, 10_000_000].map(|start| (0..40).map(move |hit| touch(start + hit * 1001)));
        let hits = Vec::from_iter(bursts.into_iter().flatten());
        let verdict = |later_samples| {
            let mut suspects = Suspects::default();
            suspects.close_case(
                line,
                Finding::Guilty(super::super::judge::collisions(&hits, 2002)),
            );
            (0..later_samples).for_each(|time| suspects.note_touch(line, touch(time)));
            suspects.conclude().verdicts.get(&line).copied()
        };
        assert_eq!([verdict(15), verdict(16)], [None, Some(Sharing::True)]);
    }
}
