//! Turning the kernel's running counts into the totals of an interval.

use std::time::{Instant, SystemTime};

use super::streams::{Counts, counts_losses};
use crate::Event;
use crate::event::Class;
use crate::sample::summary::{Coverage, SampledEvent};
use crate::sys::sampling::CpuTime;

/// The state of the counts at one moment.
pub(super) struct Ledger {
    instant: Instant,
    date: SystemTime,
    cpu_time: Option<CpuTime>,
    counts: Vec<Counts>,
}

impl Ledger {
    /// `thread` is the only one that is sampled.
    pub fn now(thread: Option<u32>, counts: Vec<Counts>) -> Self {
        Self {
            instant: Instant::now(),
            date: SystemTime::now(),
            cpu_time: CpuTime::of(thread),
            counts,
        }
    }

    /// Completes `totals`, which hold what was drained since `start`.
    pub fn since(
        &self,
        start: &Self,
        events: &[Event],
        totals: &mut [SampledEvent],
        ended_full: bool,
    ) -> Coverage {
        let cpu_time = self
            .cpu_time
            .zip(start.cpu_time)
            .map(|(now, then)| CpuTime {
                exact: now.exact.saturating_sub(then.exact),
                user: now.user.saturating_sub(then.user),
                user_and_kernel: now.user_and_kernel.saturating_sub(then.user_and_kernel),
            });
        let (mut sampled, mut notes) = (None::<f64>, Vec::new());
        for ((event, total), (now, then)) in events
            .iter()
            .zip(totals)
            .zip(self.counts.iter().zip(&start.counts))
        {
            total.counted = Some(now.value.saturating_sub(then.value));
            // The ring reports a loss only once it has room again, and under any event's id.
            if counts_losses(&total.attr) {
                total.lost = now.lost.saturating_sub(then.lost);
            } else if ended_full {
                notes.extend(estimate_last_losses(event, total));
            }
            let running = now.nanos_running.saturating_sub(then.nanos_running);
            if let Some(share) =
                cpu_time.and_then(|cpu_time| sampled_share(event, total, running, cpu_time))
            {
                sampled = Some(sampled.map_or(share, |least| least.min(share)));
            }
        }
        Coverage {
            unsampled: sampled.map(|share| 1.0 - share.min(1.0)),
            notes,
            started: Some(start.date),
            duration: Some(self.instant - start.instant),
            ..Coverage::default()
        }
    }
}

/// Before Linux 6.0 only the next record in a ring tells of a loss, so the last are worked out from
/// the events that no sample stands for. Gives a note if there were any, or if that cannot be told.
fn estimate_last_losses(event: &Event, total: &mut SampledEvent) -> Option<String> {
    let note = |what| format!("{event}: {what}, as Linux before 6.0 does not count them all");
    // A clock also counts the time in which it is told to take no sample.
    let is_filtered = total.attr.exclude_kernel() != 0 || total.attr.exclude_user() != 0;
    if is_filtered && event.class() == Class::Clock {
        return Some(note("more samples may have been lost"));
    }
    let counted = total.counted?;
    let mean_period = total.period.checked_div(total.samples)?;
    let lost = counted
        .checked_sub(total.period)?
        .checked_div(mean_period)?;
    (lost > total.lost).then(|| {
        total.lost = lost;
        note("lost samples are estimated")
    })
}

/// The share of `cpu_time` in which the event would have left a sample.
fn sampled_share(
    event: &Event,
    total: &SampledEvent,
    nanos_running: u64,
    cpu_time: CpuTime,
) -> Option<f64> {
    let ratio = |part: u64, whole: u64| (whole > 0).then(|| part as f64 / whole as f64);
    if event.class() == Class::Clock {
        return ratio(total.period, cpu_time.exact);
    }
    let in_user = ratio(cpu_time.user, cpu_time.user_and_kernel).unwrap_or(1.0);
    let in_levels = match (total.attr.exclude_user(), total.attr.exclude_kernel()) {
        (0, 0) => 1.0,
        (0, _) => in_user,
        _ => 1.0 - in_user,
    };
    let kept = ratio(total.samples, total.samples + total.lost()).unwrap_or(1.0);
    Some(ratio(nanos_running, cpu_time.exact)?.min(1.0) * in_levels * kept)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_events_that_could_have_been_sampled_count_as_lost() {
        let lost = |name: &str| {
            let event: Event = name.parse().unwrap();
            let mut total = SampledEvent::new(name.into(), event.attr());
            total.add_sample(1000);
            total.counted = Some(5000);
            assert!(estimate_last_losses(&event, &mut total).is_some());
            total.lost
        };
        let names = ["page-faults:u", "cpu-clock", "cpu-clock:u"];
        assert_eq!(names.map(lost), [4, 4, 0]);
    }
}
