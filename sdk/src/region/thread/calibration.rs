//! Measuring what a region costs, by running empty ones through the code that real ones use.

use std::future::pending;
use std::hint::black_box;
use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Waker};

use smallvec::SmallVec;

use super::hot::{enter, exit};
use super::life::with_thread;
use super::pause::Claims;
use super::plan::PlanId;
use super::{MAX_DEPTH, Thread};
use crate::counter::{BASELINE_COLUMNS, Coverage};
use crate::region::guard::Guard;
use crate::region::profiled;
use crate::region::record::{Header, MAX_COUNTERS, sample};
use crate::region::site::Site;
use crate::region::tally::Overhead;

static SITE: Site = Site::named("(calibration)", &[]);
/// The least of this many tries is one that nothing disturbed.
const TRIES: usize = 6;
/// A timer may move in steps that are longer than an empty region. So its time is a mean, of tries
/// that add up to this many nanoseconds, or of [`MOST_TRIES`].
const ENOUGH_NANOS: u64 = 400;
const MOST_TRIES: usize = 64;
/// A try that took this much longer than the least was disturbed. No timer's step is as long.
const OUTLIER_NANOS: u64 = 110;

/// For each counted column, the least that an empty region read, but for its times, which are means.
/// It is no `Vec`, since the host's allocator may enter regions of its own.
type Least = [Option<u64>; BASELINE_COLUMNS + MAX_COUNTERS];
const UNKNOWN: Least = [None; BASELINE_COLUMNS + MAX_COUNTERS];

/// Calibrates `plan` unless that has been done. The thread must be paused.
pub(super) fn calibrate(plan: PlanId) {
    let Some(Some(claims)) = with_thread(|thread| thread.begin_calibration(plan)) else {
        return;
    };
    let own = least_around(|| ());
    let nested = least_around(|| drop(Guard::enter(&SITE)));
    let stop = || drop(black_box(Guard::enter(&SITE).stop()));
    let [mut paused, mut stopped, mut polled] = [UNKNOWN; 3];
    if with_thread(|thread| thread.plans.all[plan].is_exact) == Some(true) {
        paused = least_around(|| _ = with_thread(Thread::pause_and_resume));
        stopped = least_around(stop);
        let mut future = pin!(profiled(&SITE, pending::<()>()));
        polled = least_around(|| {
            _ = future
                .as_mut()
                .poll(&mut Context::from_waker(Waker::noop()))
        });
    } else {
        // Its code is then paged in before a region can be charged for that.
        stop();
    }
    with_thread(|thread| {
        thread.end_calibration(plan, claims, [&own, &nested, &paused, &stopped, &polled])
    });
}

#[inline(always)]
fn least_around(mut body: impl FnMut()) -> Least {
    let (mut least, mut walls) = (UNKNOWN, SmallVec::<[u64; MOST_TRIES]>::new());
    for tries in 1..=MOST_TRIES {
        let token = enter(SITE.address(), &SITE);
        body();
        if let Some(at) = token.and_then(exit) {
            walls.extend(with_thread(|thread| {
                thread.keep_least(&mut least, at.place())
            }));
        }
        // The first tries are cold, and say nothing of the timer's step.
        if tries >= TRIES && walls.iter().skip(2).sum::<u64>() >= ENOUGH_NANOS {
            break;
        }
    }
    // Wall time, and CPU time.
    least[..2].fill(mean_time(&walls));
    least
}

fn least_disturbed(walls: &[u64]) -> impl Iterator<Item = u64> {
    let limit = walls.iter().min().map_or(0, |least| least + OUTLIER_NANOS);
    walls.iter().copied().filter(move |&wall| wall <= limit)
}

fn mean_time(walls: &[u64]) -> Option<u64> {
    let tries = least_disturbed(walls).count() as u64;
    (tries > 0).then(|| least_disturbed(walls).sum::<u64>().div_ceil(tries))
}

impl Thread {
    /// Gives the record's wall time.
    fn keep_least(&self, least: &mut Least, record: usize) -> u64 {
        let words = self.journal.words_at(record);
        let header = Header(words[0].get());
        for (at, least) in least[..BASELINE_COLUMNS + header.counters()]
            .iter_mut()
            .enumerate()
        {
            if let (value, Coverage::Whole) = sample(header, words, at).count() {
                *least = Some(least.map_or(value, |least| least.min(value)));
            }
        }
        sample(header, words, 0).value
    }

    fn pause_and_resume(&mut self) {
        let pause = self.pause();
        self.resume(pause);
    }

    fn begin_calibration(&mut self, plan: PlanId) -> Option<Claims> {
        if self.is_calibrating
            || self.depth + 2 > MAX_DEPTH
            || std::mem::replace(&mut self.plans.all[plan].is_calibrated, true)
        {
            return None;
        }
        self.is_calibrating = true;
        self.make_room_for_frame();
        let node = self.add_node(Arc::clone(&self.registry.overflow), plan, true, None);
        self.children.insert((self.context, SITE.address()), node);
        let edge = super::Edge {
            key: SITE.address(),
            ..*self.edge(node)
        };
        self.cache.insert(edge, self.plans.has_exact);
        Some(self.claims(self.plans.all[plan].probes.clone()))
    }

    fn end_calibration(&mut self, plan: PlanId, claims: Claims, readings: [&Least; 5]) {
        self.children.remove(&(self.context, SITE.address()));
        self.is_calibrating = false;
        self.restore_claims(claims);
        let plan = &mut self.plans.all[plan];
        let probes = &mut self.probes[plan.probes.clone()];
        let mut overheads = Vec::new();
        for (at, &column) in plan.columns[..BASELINE_COLUMNS + probes.len()]
            .iter()
            .enumerate()
        {
            let [own, nested, paused, stopped, polled] = readings.map(|least| least[at]);
            let beyond = |more: Option<u64>, less: Option<u64>| Some(more?.saturating_sub(less?));
            let mut is_subtracted = false;
            if let Some(counter) = at.checked_sub(BASELINE_COLUMNS) {
                let probe = &mut probes[counter];

                is_subtracted = self.bank.event(probe.counter).is_user_instructions();
                if is_subtracted {
                    [probe.own, probe.caller, probe.pause, probe.stop, probe.poll] = [
                        own,
                        beyond(nested, own),
                        beyond(paused, own),
                        beyond(stopped, nested),
                        beyond(polled, nested),
                    ]
                    .map(|count| count.unwrap_or(0) as u32);
                }
            }
            let both = own.zip(beyond(nested, own));
            overheads.extend(both.map(|(own, caller)| Overhead {
                column,
                own,
                caller,
                is_subtracted,
            }));
        }
        self.journal.books().overheads.extend(overheads);
    }
}

#[cfg(test)]
mod tests {
    use super::mean_time;

    #[test]
    fn a_time_below_the_timers_step_is_resolved() {
        assert_eq!(
            mean_time(&[900, 10, 0, 10, 10, 0, 10, 5000, 10, 10]),
            Some(8)
        );
        assert_eq!(mean_time(&[0, 0, 40, 0, 0]), Some(8));
        assert_eq!(mean_time(&[]), None);
    }
}
