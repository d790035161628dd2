//! The result of comparing two functions.

use std::fmt;

use serde::Serialize;

use super::interval::Interval;
use crate::text::{self, Align, Table};
use crate::{Error, Unit};

/// How the second of two things stands to the first.
///
/// ```
/// use perfscope::bench::{Verdict, compare};
///
/// let sum = |last: u64| (0..last).map(std::hint::black_box).sum::<u64>();
/// assert_eq!(compare(|| sum(1000), || sum(5000)).verdict(), Verdict::Regressed);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    /// It surely costs more, and by the threshold or more at the best estimate.
    Regressed,
    /// It surely costs less, and by the threshold or more at the best estimate.
    Improved,
    /// They surely differ by less than the threshold.
    Same,
    /// The noise was too great to tell.
    Inconclusive,
}

impl Verdict {
    pub(super) fn of(change: Interval, threshold: f64) -> Self {
        // Rounding neither makes a change, nor keeps one from reaching the threshold.
        const ROUNDING: f64 = 1e-12;
        let reaches = |change: f64| change > ROUNDING && change >= threshold - ROUNDING;
        if change.low > 0.0 && reaches(change.estimate) {
            Self::Regressed
        } else if change.high < 0.0 && reaches(-change.estimate) {
            Self::Improved
        } else if reaches(change.high) || reaches(-change.low) {
            Self::Inconclusive
        } else {
            Self::Same
        }
    }

    /// The verdict, if it holds wherever in the interval the truth lies.
    pub(super) fn if_certain(change: Interval, threshold: f64) -> Option<Self> {
        let at = |change| Self::of(Interval::around(change, 0.0), threshold);
        Some(at(change.low)).filter(|&verdict| verdict == at(change.high))
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Regressed => "regressed",
            Self::Improved => "improved",
            Self::Same => "same",
            Self::Inconclusive => "inconclusive",
        })
    }
}

/// How one measure differs between two functions.
///
/// ```
/// let comparison = perfscope::bench::compare(|| "7".parse::<u8>(), || "7".parse::<f64>());
/// let time = comparison.time();
/// let (low, high) = time.interval();
/// println!("{:.1} ns to {:.1} ns: {low:+.3} to {high:+.3}", time.before(), time.after());
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Change {
    pub(super) name: &'static str,
    pub(super) unit: Unit,
    pub(super) before: f64,
    pub(super) after: f64,
    pub(super) relative: Interval,
}

impl Change {
    /// `instructions:u` or `wall`.
    pub fn name(&self) -> &str {
        self.name
    }

    /// What a call of the first function costs. Times are in nanoseconds.
    pub fn before(&self) -> f64 {
        self.before
    }

    /// What a call of the second function costs.
    pub fn after(&self) -> f64 {
        self.after
    }

    /// The change as a share of the first's cost: 0.01 if the second costs 1% more.
    pub fn relative(&self) -> f64 {
        self.relative.estimate
    }

    /// The 99.9% confidence interval of [`relative`](Self::relative).
    pub fn interval(&self) -> (f64, f64) {
        (self.relative.low, self.relative.high)
    }
}

/// What [`compare`](super::compare) found. It prints as a verdict and a table.
///
/// ```
/// let comparison = perfscope::bench::compare(|| 7.to_string(), || format!("{}", 7));
/// println!("{} by {}", comparison.verdict(), comparison.judged_by().name());
/// if let Some(instructions) = comparison.instructions() {
///     println!("{:+.1}% instructions", 100.0 * instructions.relative());
/// }
/// println!("{comparison}");
/// ```
#[derive(Clone, Debug)]
pub struct Comparison {
    pub(super) threshold: f64,
    pub(super) time: Change,
    pub(super) instructions: Result<Change, Error>,
    pub(super) is_judged_by_time: bool,
    pub(super) rounds: usize,
}

impl Comparison {
    /// How the second function stands to the first.
    pub fn verdict(&self) -> Verdict {
        Verdict::of(self.judged_by().relative, self.threshold)
    }

    /// The change that the verdict rests on: instructions where they were counted, or else time.
    pub fn judged_by(&self) -> &Change {
        let instructions = self.instructions().filter(|_| !self.is_judged_by_time);
        instructions.unwrap_or(&self.time)
    }

    /// The change in wall time.
    pub fn time(&self) -> &Change {
        &self.time
    }

    /// The change in `instructions:u`, if they were counted.
    pub fn instructions(&self) -> Option<&Change> {
        self.instructions.as_ref().ok()
    }
}

impl fmt::Display for Comparison {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (verdict, judge) = (self.verdict(), self.judged_by());
        let (threshold, rounds) = (text::percent(self.threshold), self.rounds);
        writeln!(
            f,
            "{verdict}, by {} (threshold {threshold}, {rounds} rounds)",
            judge.name
        )?;
        let mut table = Table::new([Align::Left].into_iter().chain([Align::Right; 4]));
        table.row(["", "first", "second", "change", "99.9% interval"]);
        for change in self.instructions().into_iter().chain([&self.time]) {
            let Interval {
                low,
                estimate,
                high,
            } = change.relative;
            table.row([
                change.name.to_owned(),
                change.unit.show(change.before),
                change.unit.show(change.after),
                signed_percent(estimate),
                format!("{} to {}", signed_percent(low), signed_percent(high)),
            ]);
        }
        write!(f, "{table}")?;
        let width = text::line_width();
        if *judge == self.time {
            let caveat = "A verdict on time includes code layout: two copies of one function can \
                          differ by several percent.";
            text::paragraph(f, caveat, width)?;
        }
        self.instructions.as_ref().err().map_or(Ok(()), |why| {
            text::paragraph(
                f,
                &text::unavailable(&[super::INSTRUCTIONS.to_owned()], why),
                width,
            )
        })
    }
}

pub(super) fn signed_percent(share: f64) -> String {
    match share {
        f64::INFINITY => "+∞".to_owned(),
        _ => format!("{:+.2}%", share * 100.0),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_verdict_needs_both_size_and_certainty() {
        let verdict =
            |change, margin, threshold| Verdict::of(Interval::around(change, margin), threshold);
        assert_eq!(verdict(1.005 - 1.0, 0.0, 0.005), Verdict::Regressed);
        assert_eq!(verdict(-0.01, 0.009, 0.005), Verdict::Improved);
        assert_eq!(verdict(0.01, 0.011, 0.005), Verdict::Inconclusive);
        assert_eq!(verdict(0.003, 0.001, 0.005), Verdict::Same);
        assert_eq!(verdict(f64::EPSILON, 0.0, 0.0), Verdict::Same);
    }
}
