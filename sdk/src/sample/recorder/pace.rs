//! Keeping a chore cheap.

use std::time::{Duration, Instant};

use crate::{Scope, sys};

/// Spaces a chore out so that it takes no more than a four-hundredth of a CPU.
pub(super) struct Pace {
    shortest: Duration,
    next: Instant,
}

impl Pace {
    pub fn at_most_every(shortest: Duration) -> Self {
        Self {
            shortest,
            next: Instant::now(),
        }
    }

    pub fn time_left(&self) -> Duration {
        self.next.saturating_duration_since(Instant::now())
    }

    pub fn is_due(&self) -> bool {
        self.time_left().is_zero()
    }

    pub fn run(&mut self, chore: impl FnOnce()) {
        const REST_FACTOR: u32 = 400;
        const LONGEST: Duration = Duration::from_secs(1);
        let cpu_time = || Duration::from_nanos(sys::cpu_nanos(Scope::Thread).unwrap_or(0));
        let start = cpu_time();
        chore();
        let rest = cpu_time().saturating_sub(start) * REST_FACTOR;
        self.next = Instant::now() + rest.min(LONGEST).max(self.shortest);
    }
}
