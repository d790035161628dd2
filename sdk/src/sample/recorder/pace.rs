//! Keeping a chore cheap.

use std::time::{Duration, Instant};

use crate::{Scope, sys};

/// Spaces a chore out, by how much CPU time it last took.
pub(super) struct Pace {
    last_end: Instant,
    last_cost: Duration,
}

impl Pace {
    pub fn new() -> Self {
        Self {
            last_end: Instant::now(),
            last_cost: Duration::ZERO,
        }
    }

    /// Whether the chore would take no more than one part in `parts` of a CPU, or has waited a second.
    pub fn allows(&self, parts: u32) -> bool {
        self.last_end.elapsed() >= (self.last_cost * parts).min(Duration::from_secs(1))
    }

    pub fn run(&mut self, chore: impl FnOnce()) {
        let cpu_time = || Duration::from_nanos(sys::cpu_nanos(Scope::Thread).unwrap_or(0));
        let start = cpu_time();
        chore();
        (self.last_end, self.last_cost) = (Instant::now(), cpu_time().saturating_sub(start));
    }
}

/// The share of a CPU for a chore that may well find nothing, and for one that has cause.
pub(super) const ROUTINE: u32 = 400;
pub(super) const URGENT: u32 = 40;
