//! How much of a stretch a counter saw, and what its count is then worth.

use crate::{Error, ErrorKind, Value};

/// A counter's running totals, in nanoseconds of its thread's CPU time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Times {
    /// While it counted, up to the last system call that read it.
    pub running: u64,
    /// While it should have counted, and did not.
    pub missed: u64,
}

/// How far the kernel's two times for one descriptor moved between two reads.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Step {
    pub enabled: u64,
    pub running: u64,
}

impl Times {
    /// A gap longer than any stretch, for a counter that could not be read.
    pub const LOST: Self = Self {
        running: 0,
        missed: 1 << 48,
    };

    /// What `steps` add to an event that is the sum of one descriptor for each kind of core.
    pub fn of(steps: &[Step]) -> Self {
        /// The descriptors are read one after another, so their times are this far from adding up.
        const SKEW: u64 = 20_000;
        let running = steps.iter().map(|step| step.running).sum();
        let enabled = steps.iter().map(|step| step.enabled).min().unwrap_or(0);
        let missed = enabled.saturating_sub(running);
        let is_skew = steps.len() > 1 && running > 0 && missed <= SKEW;
        Self {
            running,
            missed: if is_skew { 0 } else { missed },
        }
    }

    pub fn plus(self, more: Self) -> Self {
        Self {
            running: self.running.wrapping_add(more.running),
            missed: self.missed.wrapping_add(more.missed),
        }
    }

    pub fn since(self, earlier: Self) -> Self {
        Self {
            running: self.running.wrapping_sub(earlier.running),
            missed: self.missed.wrapping_sub(earlier.missed),
        }
    }

    /// The coverage of a stretch with these times, which was `enabled` long.
    pub fn coverage(self, enabled: u64, is_scalable: bool) -> Coverage {
        if self.missed == 0 {
            return Coverage::Whole;
        }
        let share = match enabled.checked_sub(self.missed) {
            Some(seen) if self.running > 0 => (seen as f64 / enabled as f64) as f32,
            _ => 0.0,
        };
        if is_scalable {
            Coverage::Scaled(share)
        } else {
            Coverage::Partial(share)
        }
    }
}

/// The share of one stretch that an event was counted for. A share of 0 is no count at all.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Coverage {
    Whole,
    /// The rest went to other events, by turns, and can be estimated.
    Scaled(f32),
    /// The rest cannot be estimated.
    Partial(f32),
}

impl Coverage {
    /// The best figure for a raw `count`.
    pub fn adjust(self, count: u64) -> u64 {
        match self {
            Self::Scaled(0.0) | Self::Partial(0.0) => 0,
            Self::Scaled(share) => (count as f64 / f64::from(share)).round() as u64,
            Self::Whole | Self::Partial(_) => count,
        }
    }

    /// What a count from [`adjust`](Self::adjust) stands for.
    pub fn value(self, count: u64) -> Value {
        match self {
            Self::Whole => Value::Counted(count),
            Self::Scaled(0.0) => Value::Unavailable(
                Error::new(
                    ErrorKind::NotCounted,
                    "it never got a turn on a hardware counter",
                )
                .with_cure("ask for fewer events at a time, or measure for longer"),
            ),
            Self::Partial(0.0) => Value::Unavailable(
                Error::new(
                    ErrorKind::NotCounted,
                    "it was not counting where the thread ran",
                )
                .with_cure("keep the thread on the event's CPUs, and pin fewer events"),
            ),
            Self::Scaled(share) => Value::Scaled {
                estimate: count,
                coverage: share.into(),
            },
            Self::Partial(share) => Value::Partial {
                count,
                coverage: share.into(),
            },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn times(steps: &[(u64, u64)]) -> Times {
        let steps = steps
            .iter()
            .map(|&(enabled, running)| Step { enabled, running });
        Times::of(&steps.collect::<Vec<_>>())
    }

    #[test]
    fn a_multiplexed_count_is_scaled_by_the_changes_in_both_times() {
        let coverage = times(&[(4000, 1000)]).coverage(4000, true);
        assert_eq!(
            coverage.value(coverage.adjust(30)),
            Value::Scaled {
                estimate: 120,
                coverage: 0.25
            }
        );
    }

    #[test]
    fn a_count_from_one_cpu_is_not_scaled() {
        let coverage = times(&[(4000, 1000)]).coverage(4000, false);
        assert_eq!(
            coverage.value(coverage.adjust(30)),
            Value::Partial {
                count: 30,
                coverage: 0.25
            }
        );
    }

    #[test]
    fn a_counter_that_never_ran_has_no_value() {
        for times in [
            times(&[(900, 0)]),
            times(&[(900, 0), (910, 0)]),
            Times::LOST,
        ] {
            assert!(matches!(
                times.coverage(1000, true).value(0),
                Value::Unavailable(_)
            ));
        }
    }

    #[test]
    fn running_longer_than_enabled_is_whole() {
        assert_eq!(times(&[(1000, 1003)]).coverage(1000, true), Coverage::Whole);
    }

    #[test]
    fn two_kinds_of_core_cover_a_stretch_together() {
        assert_eq!(
            times(&[(9_000_000, 6_000_000), (9_001_000, 2_999_000)]).missed,
            0
        );
        assert_eq!(
            times(&[(9_000_000, 3_000_000), (9_001_000, 1_500_000)]).missed,
            4_500_000
        );
    }
}
