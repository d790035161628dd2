//! Which counters a node reads: its own events, and those of the regions around it, without which
//! their exclusive counts would include it.

use std::hash::BuildHasher;
use std::ops::Range;
use std::sync::Arc;

use rustc_hash::{FxBuildHasher, FxHashMap};

use super::pause::{Pause, counters};
use super::{Probe, Thread};
use crate::counter::{BASELINE_COLUMNS, Column, CounterId, Slot};
use crate::event::Class;
use crate::region::added::ADDED;
use crate::region::record::{MAX_COUNTERS, NodeId};
use crate::region::site::Wanted;
use crate::region::tally::ColumnId;
use crate::{Error, ErrorKind, Events};

pub(super) type PlanId = usize;

pub(super) struct Plan {
    /// What a region inside must count too.
    events: Events,
    pub probes: Range<usize>,
    /// The baseline's, then one for each probe, then those that are not counted.
    pub columns: Arc<[ColumnId]>,
    pub layout: Arc<[Column]>,
    /// Stands for the counted columns, on every thread. Never 0.
    pub signature: u64,
    /// Breakpoints are opened anew each time, and may then find no slot.
    pub has_breakpoints: bool,
    /// Whether it counts `instructions:u`, from which our own are subtracted.
    pub is_exact: bool,
    pub is_calibrated: bool,
}

pub(super) struct Plans {
    pub all: Vec<Plan>,
    baseline: [Column; BASELINE_COLUMNS],
    /// By the outer plan, the region's own events, and how many lists all regions add.
    by_request: FxHashMap<(Option<PlanId>, u64, usize), PlanId>,
    by_outcome: FxHashMap<(Vec<ColumnId>, Vec<CounterId>), PlanId>,
    /// The plan that the PMU was last arranged for.
    arranged: Option<PlanId>,
    widest: usize,
    /// Whether any of them [`is_exact`](Plan::is_exact).
    pub has_exact: bool,
}

impl Plans {
    pub fn new(baseline: [Column; BASELINE_COLUMNS]) -> Self {
        let (all, by_request, by_outcome) = Default::default();
        Self {
            all,
            baseline,
            by_request,
            by_outcome,
            arranged: None,
            widest: 0,
            has_exact: false,
        }
    }
}

impl Thread {
    pub(super) fn plan_of(&self, node: NodeId) -> &Plan {
        &self.plans.all[self.nodes[node as usize].plan]
    }

    pub(super) fn open_plan(&self) -> Option<PlanId> {
        self.frames[..self.depth]
            .last()
            .map(|frame| self.nodes[frame.header.node() as usize].plan)
    }

    fn open_counters(&self) -> Vec<CounterId> {
        counters(&self.probes[self.open_probes()]).collect()
    }

    /// The plan of a region that wants `own` inside the open ones. It opens what that needs.
    pub(super) fn plan_for(&mut self, own: &Wanted) -> PlanId {
        let outer = self.open_plan();
        let request = (outer, own.events.fingerprint(), ADDED.iter().count());
        if let Some(&plan) = self
            .plans
            .by_request
            .get(&request)
            .filter(|_| own.rejected.is_empty())
        {
            return plan;
        }
        let mut events = outer
            .map(|outer| self.plans.all[outer].events.clone())
            .unwrap_or_default();
        let mut rejected = Vec::new();
        for wanted in std::iter::once(own).chain(ADDED.iter()) {
            if wanted
                .events
                .iter()
                .any(|event| events.iter().all(|known| known != event))
            {
                events = events.join(&wanted.events);
            }
            rejected.extend(
                wanted
                    .rejected
                    .iter()
                    .map(|(text, why)| Column::named(text, Err(why.clone()))),
            );
        }
        let (ids, mut columns) = lay_out(&self.plans.baseline, self.bank.open(&events));
        columns.extend(rejected);
        let outcome = (self.registry.column_ids(&columns), ids);
        let known = self.plans.by_outcome.get(&outcome).copied();
        let plan = known.unwrap_or_else(|| self.add_plan(events, columns, outcome));
        if !self.plans.all[plan].has_breakpoints && own.rejected.is_empty() {
            self.plans.by_request.insert(request, plan);
        }
        plan
    }

    fn add_plan(
        &mut self,
        events: Events,
        columns: Vec<Column>,
        outcome: (Vec<ColumnId>, Vec<CounterId>),
    ) -> PlanId {
        let (column_ids, ids) = &outcome;
        if !events.metrics().is_empty() {
            self.registry.add_event_list(events.to_string());
        }
        let probes = self.probes.len()..self.probes.len() + ids.len();
        self.probes.extend(ids.iter().map(|&counter| Probe {
            counter,
            ..Probe::default()
        }));
        self.plans.widest = self.plans.widest.max(ids.len());
        self.plans.all.push(Plan {
            signature: FxBuildHasher.hash_one(&column_ids[..BASELINE_COLUMNS + ids.len()]) | 1,
            has_breakpoints: events
                .iter()
                .any(|event| event.class() == Class::Breakpoint),
            is_exact: ids
                .iter()
                .any(|&id| self.bank.event(id).is_user_instructions()),
            is_calibrated: false,
            columns: column_ids[..].into(),
            layout: columns.into(),
            events,
            probes,
        });
        let plan = self.plans.all.len() - 1;
        self.plans.has_exact |= self.plans.all[plan].is_exact;
        self.plans.by_outcome.insert(outcome, plan);
        self.grow_marks();
        self.arrange(plan);
        plan
    }

    /// Keeps a mark for each counter of as many regions as there are frames.
    pub(super) fn grow_marks(&mut self) {
        self.marks
            .make_room_for(self.frames.len() * self.plans.widest);
    }

    pub(super) fn needs_arranging(&self, plan: PlanId) -> bool {
        let needed = counters(&self.probes[self.plans.all[plan].probes.clone()]);
        self.plans.arranged != Some(plan) && self.bank.needs_room(needed)
    }

    /// Puts a plan's counters on the PMU, in place of idle ones if need be.
    pub(super) fn arrange(&mut self, plan: PlanId) {
        let needed: Vec<_> = counters(&self.probes[self.plans.all[plan].probes.clone()]).collect();
        if needed.is_empty() {
            return;
        }
        self.plans.arranged = Some(plan);
        if self.bank.make_room(&needed) || self.bank.is_crowded() {
            self.cache.clear();
        }
    }

    /// Disables the hardware counters that no open region reads, until one needs them again.
    pub(crate) fn free_idle_counters(&mut self) {
        let pause = self.pause();
        let needed = self.open_counters();
        if self.bank.disable_idle(&needed) {
            self.plans.arranged = None;
            self.cache.clear();
        }
        self.resume(pause);
    }

    /// After a region has ended: frees its breakpoints, and the PMU for the regions around it.
    pub(super) fn give_back_counters(&mut self, had_breakpoints: bool, pause: &mut Pause) {
        if had_breakpoints {
            let needed = self.open_counters();
            self.bank.release_breakpoints(&needed);
            self.cache.clear();
        }
        if let Some(outer) = self
            .open_plan()
            .filter(|&outer| self.needs_arranging(outer))
        {
            self.arrange(outer);
        }
        pause.narrow_to(&self.probes, self.open_probes());
    }
}

/// The distinct counters of `slots`, and the columns of a plan that reads them.
fn lay_out(baseline: &[Column], slots: Vec<Slot>) -> (Vec<CounterId>, Vec<Column>) {
    let mut counted: Vec<(CounterId, Column)> = Vec::new();
    let mut absent: Vec<Column> = Vec::new();
    for Slot {
        counter,
        mut column,
    } in slots
    {
        let is_known = |known: &Column| known.asked == column.asked;
        if baseline.iter().chain(&absent).any(is_known) {
            continue;
        }
        let Some(id) = counter else {
            absent.push(column);
            continue;
        };
        if let Some((_, known)) = counted.iter_mut().find(|(known, _)| *known == id) {
            // `cycles` that fell back answers to `cycles:u` as well.
            if column.asked != column.name {
                *known = column;
            }
        } else if counted.len() < MAX_COUNTERS {
            counted.push((id, column));
        } else {
            let cause =
                format!("a region counts at most {MAX_COUNTERS} events, with those around it");
            column.source = Err(Error::new(ErrorKind::Exhausted, cause).with_cure("ask for fewer"));
            absent.push(column);
        }
    }
    // That puts the members of a group side by side.
    counted.sort_by_key(|(id, _)| *id);
    let (ids, counted): (Vec<_>, Vec<_>) = counted.into_iter().unzip();
    (
        ids,
        baseline
            .iter()
            .cloned()
            .chain(counted)
            .chain(absent)
            .collect(),
    )
}
