//! Two functions, in short turns that share the machine's moods.

use std::hash::{BuildHasher, RandomState};
use std::time::{Duration, Instant};

use super::comparison::{Change, Comparison, Verdict};
use super::interval::{Interval, mean, median};
use super::measure::{Counters, Effort, Overhead, Plan, Routine, Unmetered};
use super::{INSTRUCTIONS, instructions};
use crate::counter::WALL;
use crate::{Error, ErrorKind, Scope, Unit};

/// Most turns this short pass between two interruptions.
const TURN: Effort = Effort {
    sample: Duration::from_micros(50),
    total: Duration::ZERO,
    fewest_samples: 1,
    most_samples: 1,
};

const FEWEST_ROUNDS: usize = 4;

/// Tells whether `second` costs more than `first`, with the defaults of [`Compare`].
///
/// Results are dropped outside the measurement.
///
/// ```
/// use std::hint::black_box;
///
/// let text = "lorem ipsum ".repeat(100);
/// let comparison = perfscope::bench::compare(
///     || black_box(&text).split(' ').count(),
///     || black_box(&text).split_whitespace().count(),
/// );
/// println!("{comparison}");
/// ```
pub fn compare<A, B>(first: impl FnMut() -> A, second: impl FnMut() -> B) -> Comparison {
    Compare::new().run(first, second)
}

/// The settings of a comparison.
///
/// ```
/// use std::time::Duration;
///
/// let comparison = perfscope::bench::Compare::new()
///     .threshold(0.05)
///     .time_limit(Duration::from_millis(200))
///     .run(|| vec![0_u8; 100], || vec![1_u8; 100]);
/// println!("{}", comparison.verdict());
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Compare {
    threshold: f64,
    time_limit: Duration,
    scope: Scope,
    by_time: bool,
}

impl Compare {
    /// Calls a change of 0.5% or more within 2 s, on the calling thread.
    pub fn new() -> Self {
        Self {
            threshold: 0.005,
            time_limit: Duration::from_millis(1800),
            scope: Scope::Thread,
            by_time: false,
        }
    }

    /// The least change that counts as one: 0.01 for 1%.
    ///
    /// # Panics
    ///
    /// If it is negative or not a number.
    #[track_caller]
    pub fn threshold(self, threshold: f64) -> Self {
        assert!(
            threshold >= 0.0,
            "a threshold of {threshold} is not 0 or more"
        );
        Self { threshold, ..self }
    }

    /// When to settle for what is known. Each function is called ten times, however long that takes.
    pub fn time_limit(self, time_limit: Duration) -> Self {
        Self { time_limit, ..self }
    }

    /// Counts the instructions of every thread, for functions that hand work to others.
    pub fn all_threads(self) -> Self {
        Self {
            scope: Scope::Process,
            ..self
        }
    }

    /// Judges by time even where instructions count, as a change to memory or system calls needs.
    pub fn by_time(self) -> Self {
        Self {
            by_time: true,
            ..self
        }
    }

    /// Runs the two in turns, until the verdict is certain or the time is up.
    pub fn run<A, B>(&self, first: impl FnMut() -> A, second: impl FnMut() -> B) -> Comparison {
        self.run_routines([Routine::new(first), Routine::new(second)])
    }

    fn run_routines(&self, routines: [Routine; 2]) -> Comparison {
        let start = Instant::now();
        let mut contest = Contest::new(routines, self.scope);
        // Every look is a chance to be fooled, so they grow further apart.
        let mut next_look = start.elapsed() + contest.least_time(self.by_time);
        loop {
            contest.play_round();
            let elapsed = start.elapsed();
            let is_late = elapsed >= self.time_limit;
            if contest.times.len() < FEWEST_ROUNDS || !is_late && elapsed < next_look {
                continue;
            }
            let comparison = Comparison {
                threshold: self.threshold,
                time: contest.time(self.threshold),
                instructions: contest.instructions(),
                is_judged_by_time: self.by_time,
                rounds: contest.times.len(),
            };
            let change = comparison.judged_by().relative;
            let is_by_time = *comparison.judged_by() == comparison.time;
            let is_settled = match Verdict::if_certain(change, self.threshold) {
                Some(Verdict::Same) if is_by_time => !contest.may_have_rare_cost(self.threshold),
                verdict => verdict.is_some(),
            };
            if is_late || is_settled {
                return comparison;
            }
            next_look = elapsed.mul_f64(1.5);
        }
    }
}

impl Default for Compare {
    fn default() -> Self {
        Self::new()
    }
}

struct Side<'a> {
    routine: Routine<'a>,
    calls: u64,
    overhead: Overhead,
}

/// For each round, what a call of each side cost.
type Rounds = Vec<[f64; 2]>;

struct Contest<'a> {
    sides: [Side<'a>; 2],
    counters: Counters,
    coin: RandomState,
    times: Rounds,
    /// Of the rounds in which they were counted throughout.
    instructions: Rounds,
    why_uncounted: Option<Error>,
}

impl<'a> Contest<'a> {
    fn new(mut routines: [Routine<'a>; 2], scope: Scope) -> Self {
        let calls = routines.each_mut().map(|routine| {
            routine.sample(&mut Unmetered, 1);
            Plan::find(routine, TURN, None).calls
        });
        let mut counters = Counters::open(&instructions(), scope);
        let [first, second] = routines;
        // Like functions get like turns, so that what a turn itself costs cancels out.
        let (fewer, more) = (calls[0].min(calls[1]), calls[0].max(calls[1]));
        let calls = if more / fewer <= 4 { [more; 2] } else { calls };
        let sides = [(first, calls[0]), (second, calls[1])].map(|(routine, calls)| Side {
            overhead: Overhead::measure(&routine, &mut counters, calls),
            routine,
            calls,
        });
        Self {
            sides,
            why_uncounted: counters.probe().into_iter().find_map(Result::err),
            counters,
            coin: RandomState::new(),
            times: Rounds::new(),
            instructions: Rounds::new(),
        }
    }

    /// Long enough to meet a cost that comes only now and then.
    fn least_time(&self, by_time: bool) -> Duration {
        let is_counted = self.why_uncounted.is_none() && !by_time;
        Duration::from_millis(if is_counted { 25 } else { 100 })
    }

    /// A-B-B-A cancels a drift. A coin picks who is A, so that nothing periodic takes a side.
    fn play_round(&mut self) {
        let outer = (self.coin.hash_one(self.times.len()) & 1) as usize;
        let (mut times, mut instructions, mut is_whole) = ([0.0; 2], [0.0; 2], true);
        for at in [outer, 1 - outer, 1 - outer, outer] {
            let side = &mut self.sides[at];
            let sample = side.routine.sample(&mut self.counters, side.calls);
            // The loop overlaps the calls in time, so taking its time out would inflate a change.
            let wall = sample[0].as_ref().map_or(0.0, |&wall| wall).max(1.0);
            times[at] += wall / side.calls as f64 / 2.0;
            match side.overhead.take_from(sample).swap_remove(1) {
                Ok(count) => instructions[at] += count / 2.0,
                Err(why) => (is_whole, self.why_uncounted) = (false, Some(why)),
            }
        }
        self.times.push(times);
        self.instructions.extend(is_whole.then_some(instructions));
    }

    fn instructions(&self) -> Result<Change, Error> {
        if self.instructions.len() < FEWEST_ROUNDS.max(self.times.len() / 2) {
            let unknown = || Error::new(ErrorKind::NotCounted, "it was not counted");
            return Err(self.why_uncounted.clone().unwrap_or_else(unknown));
        }
        Ok(change_of_means(
            INSTRUCTIONS,
            Unit::Count,
            &self.instructions,
        ))
    }

    /// Whether the total times are far apart. A few long turns may be interruptions or a real
    /// cost, and only more rounds can tell.
    fn may_have_rare_cost(&self, threshold: f64) -> bool {
        let means = change_of_means(WALL, Unit::Nanoseconds, &self.times);
        means.relative().abs() > (10.0 * threshold).min(threshold + 0.1)
    }

    /// By the median round, which interruptions do not move. But neither does a cost that one
    /// side has now and then, so the means overrule it when they surely disagree.
    fn time(&self, threshold: f64) -> Change {
        let means = change_of_means(WALL, Unit::Nanoseconds, &self.times);
        let ratios = column(&self.times, |[first, second]| second / first - 1.0);
        let agrees = |median: &Interval| match Verdict::of(*median, threshold) {
            Verdict::Same => matches!(
                Verdict::of(means.relative, threshold),
                Verdict::Same | Verdict::Inconclusive
            ),
            verdict => {
                Verdict::if_certain(means.relative, threshold).is_none_or(|it| it == verdict)
            }
        };
        let Some(relative) = Interval::of_median(&ratios).filter(agrees) else {
            return means;
        };
        Change {
            before: median(&column(&self.times, |round| round[0])),
            after: median(&column(&self.times, |round| round[1])),
            relative,
            ..means
        }
    }
}

fn change_of_means(name: &'static str, unit: Unit, rounds: &Rounds) -> Change {
    let before = mean(&column(rounds, |round| round[0]));
    let difference = Interval::of_mean(&column(rounds, |[first, second]| second - first));
    Change {
        name,
        unit,
        before,
        after: before + difference.estimate,
        relative: difference.relative_to(before),
    }
}

fn column(rounds: &Rounds, value: impl Fn([f64; 2]) -> f64) -> Vec<f64> {
    rounds.iter().copied().map(value).collect()
}
