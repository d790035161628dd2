//! Keeping a chore cheap.

use std::time::{Duration, Instant};

use crate::{Scope, sys};

/// Spaces a chore out, by how much CPU time it takes. One dear run alone does not put off the next.
pub(super) struct Pace {
    last_end: Instant,
    last_costs: [Duration; 2],
}

impl Pace {
    pub fn new() -> Self {
        Self {
            last_end: Instant::now(),
            last_costs: [Duration::ZERO; 2],
        }
    }

    /// Whether the chore would take no more than one part in `parts` of a CPU, or has waited a second.
    pub fn allows(&self, parts: u32) -> bool {
        let cost = self.last_costs[0].min(self.last_costs[1]);
        self.last_end.elapsed() >= (cost * parts).min(Duration::from_secs(1))
    }

    pub fn run(&mut self, chore: impl FnOnce()) {
        let cpu_time = || Duration::from_nanos(sys::cpu_nanos(Scope::Thread).unwrap_or(0));
        let start = cpu_time();
        chore();
        self.last_costs = [self.last_costs[1], cpu_time().saturating_sub(start)];
        self.last_end = Instant::now();
    }
}

/// The share of a CPU for a chore that may well find nothing, and for one that has cause.
pub(super) const ROUTINE: u32 = 400;
pub(super) const URGENT: u32 = 40;
