//! A call that is made of several stretches: a future's polls, or a guard before and after the
//! region around it ended.

use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::Arc;

use smallvec::SmallVec;

use super::Thread;
use super::plan::Plan;
use super::tree::Home;
use crate::counter::{BASELINE_COLUMNS, Times};
use crate::region::record::{Finished, NodeId};
use crate::region::registry::Origin;
use crate::region::tally::{ColumnId, Sample};
use crate::sys::Generation;

/// A call that is not open on any thread just now. It is empty until its first stretch ends.
#[derive(Default)]
pub(crate) struct Call(pub(super) Option<Box<Carry>>);

/// What a call's stretches add up to so far.
#[derive(Default)]
pub(super) struct Carry {
    /// Of the plan that `parts` follow, or 0 before the first stretch.
    signature: u64,
    /// On the clock, with nothing left out.
    pub start: u64,
    /// None until its first stretch.
    generation: Option<Generation>,
    /// Where its last stretch was.
    pub home: Home,
    /// Where its first stretch was, if that was quiet. On another thread it is any node, or none.
    pub node: NodeId,
    pub polls: u64,
    /// Whether some stretch was not quiet.
    pub is_disturbed: bool,
    pub is_outlived: bool,
    /// Whether it has had an unread region inside it.
    pub is_guessed: bool,
    /// The baseline's columns, with time off the CPU for time on it, then the counters.
    pub parts: SmallVec<[Part; 8]>,
    /// Regions that were open inside a future when it last suspended, outermost first.
    pub inner: Vec<Suspended>,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Part {
    column: ColumnId,
    pub total: u64,
    pub exclusive: u64,
    /// How much of `total` recursive calls inside this one have recorded already.
    pub repeated: u64,
    pub times: Times,
    /// Whether a stretch lacked this column.
    is_partial: bool,
    is_mixed: bool,
}

/// A region that is to be opened again.
pub(super) struct Suspended {
    pub token: u64,
    pub origin: Arc<Origin>,
    pub carry: Box<Carry>,
}

// A panic ends the stretch that it is in, and leaves the totals whole.
impl UnwindSafe for Call {}
impl RefUnwindSafe for Call {}

impl Call {
    /// Forgets what was counted in a parent process.
    #[inline]
    pub fn forget_if_forked(&mut self) {
        self.0.take_if(|carry| {
            carry
                .generation
                .is_some_and(|generation| !generation.is_current())
        });
    }

    /// Notes that a stretch went unmeasured, so that the call's counts are not known.
    #[cold]
    pub fn lose_stretch(&mut self) {
        if let Some(carry) = &mut self.0 {
            carry.is_disturbed = true;
            carry
                .parts
                .iter_mut()
                .for_each(|part| (part.times, part.is_partial) = (Times::LOST, true));
        }
    }

    pub fn has_started(&self) -> bool {
        self.0.is_some()
    }

    /// One call of `polls`, from several that ran side by side.
    #[cfg(feature = "tracing")]
    pub fn joined(calls: impl IntoIterator<Item = Self>, polls: u64) -> Self {
        let mut carries = calls.into_iter().filter_map(|call| call.0);
        Self(carries.next().map(|mut first| {
            carries.for_each(|other| first.absorb(&other));
            first.polls = polls;
            first
        }))
    }

    /// Opens again what was open inside the call, which has just been entered.
    #[inline]
    pub fn resume_inner(&mut self) {
        if let Some(carry) = self.0.as_mut().filter(|carry| !carry.inner.is_empty()) {
            super::outliving::reopen(std::mem::take(&mut carry.inner));
        }
    }

    /// Whether a quiet stretch in `node` leaves the call quiet.
    #[inline(always)]
    pub(super) fn is_quiet_in(&self, thread: &Thread, node: NodeId) -> bool {
        self.0.as_ref().is_none_or(|carry| {
            let node = &thread.nodes[node as usize];
            !carry.is_disturbed && carry.signature == node.signature && carry.home == node.home
        })
    }
}

impl Carry {
    /// Makes `parts` those of `plan`, for a stretch from `start`.
    pub fn follow(&mut self, plan: &Plan, start: u64) {
        if self.signature == plan.signature {
            return;
        }
        let columns = &plan.columns[..BASELINE_COLUMNS + plan.probes.len()];
        if std::mem::replace(&mut self.signature, plan.signature) == 0 {
            (self.start, self.generation) = (start, Some(Generation::current()));
            self.parts.extend(columns.iter().map(|&column| Part {
                column,
                ..Part::default()
            }));
            return;
        }
        let unseen = Times {
            running: 1,
            missed: self.on_cpu().0.max(1),
        };
        let old = std::mem::take(&mut self.parts);
        self.parts
            .extend(columns.iter().enumerate().map(|(at, &column)| {
                let same = old.iter().find(|part| part.column == column).copied();
                same.unwrap_or_else(|| match at < BASELINE_COLUMNS {
                    true => Part {
                        column,
                        is_mixed: true,
                        ..old[at]
                    },
                    false => Part {
                        column,
                        times: unseen,
                        is_partial: true,
                        ..Part::default()
                    },
                })
            }));
        self.is_disturbed = true;
    }

    /// Adds other stretches of the same call.
    pub fn absorb(&mut self, later: &Self) {
        self.is_disturbed = true;
        self.start = self.start.min(later.start);
        self.with_same_column(later, |part, later| {
            part.add(later.total, later.exclusive);
            part.repeated += later.repeated;
            part.times = part.times.plus(later.times);
        });
    }

    pub fn note_repeat(&mut self, inner: &Self) {
        self.with_same_column(inner, |part, inner| part.repeated += inner.total);
    }

    fn with_same_column(&mut self, other: &Self, update: impl Fn(&mut Part, &Part)) {
        for part in &mut self.parts {
            other
                .parts
                .iter()
                .find(|other| other.column == part.column)
                .inspect(|other| update(part, other));
        }
    }

    /// In total and exclusive.
    fn on_cpu(&self) -> (u64, u64) {
        let (wall, off) = (&self.parts[0], &self.parts[1]);
        (
            wall.total.saturating_sub(off.total),
            wall.exclusive.saturating_sub(off.exclusive),
        )
    }

    pub fn suspended(&self, end: u64) -> u64 {
        match self.polls {
            0 => 0,
            _ => end
                .saturating_sub(self.start)
                .saturating_sub(self.parts[0].total),
        }
    }

    /// The whole call, which ends in `node` at `end`.
    pub fn finished(&self, node: NodeId, plan: &Plan, end: u64) -> Finished {
        let on_cpu = self.on_cpu();
        let samples =
            self.parts
                .iter()
                .zip(&*plan.layout)
                .enumerate()
                .map(|(at, (part, column))| {
                    let ((total, exclusive), repeated) = match at {
                        1 => (on_cpu, self.parts[0].repeated.saturating_sub(part.repeated)),
                        _ => ((part.total, part.exclusive), part.repeated),
                    };
                    let coverage = part
                        .times
                        .coverage(on_cpu.0, column.is_scalable && !part.is_partial);
                    let [value, exclusive, fresh] =
                        [total, exclusive.min(total), total.saturating_sub(repeated)]
                            .map(|n| coverage.adjust(n));
                    Sample {
                        value,
                        exclusive,
                        fresh,
                        coverage,
                        is_mixed: part.is_mixed,
                        is_guessed: self.is_guessed && at > 0,
                    }
                });
        let (start, polls) = (self.start, self.polls);
        Finished {
            node,
            start,
            polls,
            suspended: self.suspended(end),
            samples: samples.collect(),
        }
    }
}

impl Part {
    #[inline(always)]
    pub fn add(&mut self, total: u64, exclusive: u64) {
        self.total = self.total.wrapping_add(total);
        self.exclusive = self.exclusive.wrapping_add(exclusive);
    }
}

impl Thread {
    pub(super) fn new_carry(&mut self) -> Box<Carry> {
        self.spare_carries.pop().unwrap_or_default()
    }

    pub(super) fn recycle(&mut self, mut carry: Box<Carry>) {
        const MOST_SPARE: usize = 1024;
        if self.spare_carries.len() < MOST_SPARE {
            carry.parts.clear();
            (carry.signature, carry.polls) = (0, 0);
            (carry.is_disturbed, carry.is_outlived, carry.is_guessed) = (false, false, false);
            self.spare_carries.push(carry);
        }
    }
}
