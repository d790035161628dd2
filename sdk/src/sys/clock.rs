//! Wall time at the cost of one read of the CPU's timer.

use once_cell::race::OnceBox;

use super::{arch, is_timer_trusted, raw_nanos};

/// Nanoseconds since an arbitrary moment, the same for all threads.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Clock {
    /// Nanoseconds a tick, with 32 bits of fraction; 0 where we ask the system instead.
    tick: u64,
}

impl Clock {
    /// The first call takes about half a millisecond.
    pub fn get() -> Self {
        static CLOCK: OnceBox<Clock> = OnceBox::new();
        *CLOCK.get_or_init(|| Box::new(Self::calibrate()))
    }

    #[inline]
    pub fn now(self) -> u64 {
        if self.is_timer() {
            self.timer_nanos()
        } else {
            raw_nanos()
        }
    }

    /// Whether [`timer_nanos`](Self::timer_nanos) means anything.
    pub fn is_timer(self) -> bool {
        self.tick != 0
    }

    #[inline(always)]
    pub fn timer_nanos(self) -> u64 {
        ((arch::timer() as u128 * self.tick as u128) >> 32) as u64
    }

    /// The time from `start` to `end`, which may have wrapped. It is 0 if the timer has gone back, as
    /// some do when the machine has slept.
    #[inline(always)]
    pub fn between(start: u64, end: u64) -> u64 {
        match end.wrapping_sub(start) as i64 {
            ..0 => 0,
            nanos => nanos as u64,
        }
    }

    fn calibrate() -> Self {
        if !is_timer_trusted(arch::has_steady_timer()) {
            return Self { tick: 0 };
        }
        let (nanos, ticks) = match arch::timer_frequency() {
            Some(hertz) => (1_000_000_000, hertz),
            None => time_the_timer(),
        };
        let tick = (u128::from(nanos) << 32).checked_div(ticks.into());
        Self {
            tick: tick.unwrap_or(0) as u64,
        }
    }
}

/// Nanoseconds and ticks over one stretch. Each end is good to about 10 ns: 40 parts in a million.
fn time_the_timer() -> (u64, u64) {
    const STRETCH_NANOS: u64 = 500_000;
    let start = read_both();
    while raw_nanos() - start.0 < STRETCH_NANOS {
        std::hint::spin_loop();
    }
    let end = read_both();
    (end.0 - start.0, end.1.saturating_sub(start.1))
}

/// The system's clock and the timer at one moment: the least disturbed of several tries.
fn read_both() -> (u64, u64) {
    let tries = (0..16).map(|_| {
        let (before, nanos, after) = (arch::timer(), raw_nanos(), arch::timer());
        (after.wrapping_sub(before), (nanos, before.midpoint(after)))
    });
    tries.min().unwrap_or_default().1
}

#[cfg(test)]
mod tests {
    use super::Clock;

    #[test]
    fn a_timer_that_restarts_gives_no_centuries() {
        // Less the time paused, a timer that has just restarted is below zero.
        let restarted = 1000_u64.wrapping_sub(5000);
        assert_eq!(Clock::between(9_000_000, restarted), 0);
        assert_eq!(Clock::between(restarted, 2000), 6000);
    }
}
