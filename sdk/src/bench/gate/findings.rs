//! What changed since a baseline, and whether that passes.

use std::f64::consts::SQRT_2;
use std::fmt;

use serde::Serialize;

use super::{Results, Threshold};
use crate::bench::comparison::signed_percent;
use crate::bench::interval::{Interval, margin};
use crate::bench::outcome::{Figure, Outcome};
use crate::bench::{INSTRUCTIONS, Verdict};
use crate::text::{self, Align, Table};
use crate::{Error, ErrorKind, Result, Unit};

#[derive(Debug, Serialize)]
pub(in crate::bench) struct Findings {
    pub passed: bool,
    pub(super) changes: Vec<Finding>,
    /// Benchmarks that the baseline lacks.
    added: Vec<String>,
    /// Benchmarks that only the baseline has.
    removed: Vec<String>,
}

/// One event of one benchmark.
#[derive(Debug, Serialize)]
pub(super) struct Finding {
    benchmark: String,
    event: String,
    #[serde(skip)]
    unit: Unit,
    before: f64,
    after: f64,
    /// A share of `before`. In JSON, a rise from zero is `null`.
    change: f64,
    threshold: Option<f64>,
    /// Only for an event with a threshold.
    pub verdict: Option<Verdict>,
}

/// A threshold on something that was not measured must not pass.
pub(in crate::bench) fn check_measured(results: &Results, thresholds: &[Threshold]) -> Result<()> {
    for outcome in &results.benchmarks {
        let is_measured = |it: &&Threshold| {
            outcome
                .figures
                .iter()
                .any(|figure| it.covers(&figure.event))
        };
        if let Some(threshold) = thresholds.iter().find(|it| !is_measured(it)) {
            let absence = outcome
                .absences
                .iter()
                .find(|it| threshold.covers(&it.event));
            let unknown = || Error::new(ErrorKind::NotCounted, "it was not counted");
            let why = absence.map_or_else(unknown, |absence| absence.why.clone());
            return Err(why.about(format_args!(
                "cannot gate {} on {}",
                outcome.name, threshold.event
            )));
        }
    }
    Ok(())
}

impl Findings {
    pub(super) const HEADER: [&str; 6] =
        ["benchmark", "event", "baseline", "now", "change", "verdict"];

    pub fn new(
        earlier: &Results,
        now: &Results,
        thresholds: &[Threshold],
        is_partial: bool,
    ) -> Result<Self> {
        let only_in = |one: &Results, other: &Results| {
            let names = one.benchmarks.iter().map(|outcome| &outcome.name);
            Vec::from_iter(
                names
                    .filter(|name| other.benchmark(name).is_none())
                    .cloned(),
            )
        };
        let mut changes = Vec::new();
        for after in &now.benchmarks {
            if let Some(before) = earlier.benchmark(&after.name) {
                changes.extend(compare(before, after, thresholds)?);
            }
        }
        if changes.is_empty() {
            return Err(Error::invalid("the baseline has none of these benchmarks"));
        }
        Ok(Self {
            passed: changes
                .iter()
                .all(|it| it.verdict != Some(Verdict::Regressed)),
            changes,
            added: only_in(now, earlier),
            removed: if is_partial {
                Vec::new()
            } else {
                only_in(earlier, now)
            },
        })
    }

    /// Whether something rose by its threshold, even if the noise could explain that.
    pub fn has_risen(&self) -> bool {
        let is_beyond = |it: &Finding| it.threshold.is_some_and(|threshold| it.change >= threshold);
        let may_be_real = |it: &Finding| it.verdict == Some(Verdict::Inconclusive) && is_beyond(it);
        !self.passed || self.changes.iter().any(may_be_real)
    }

    /// The result in a few sentences.
    pub(super) fn summary(&self) -> String {
        let tally = |verdict| {
            let count = self
                .changes
                .iter()
                .filter(|it| it.verdict == Some(verdict))
                .count();
            (count > 0).then(|| format!("{count} {verdict}"))
        };
        let verdicts = [
            Verdict::Regressed,
            Verdict::Inconclusive,
            Verdict::Improved,
            Verdict::Same,
        ];
        let tallies: Vec<String> = verdicts.into_iter().filter_map(tally).collect();
        let word = if self.passed { "passed" } else { "FAILED" };
        let mut summary = format!("The gate {word}: {}.", text::list(&tallies));
        for (title, names) in [
            ("Not in the baseline", &self.added),
            ("Gone", &self.removed),
        ] {
            if !names.is_empty() {
                summary += &format!(" {title}: {}.", text::list(names));
            }
        }
        summary
    }
}

fn compare(before: &Outcome, after: &Outcome, thresholds: &[Threshold]) -> Result<Vec<Finding>> {
    let unlike = |cause: String| {
        Error::invalid(cause)
            .about(&after.name)
            .with_cure("save the baseline again, with these options")
    };
    if before.all_threads != after.all_threads {
        return Err(unlike(
            "only one of the baseline and this run counts all threads".to_owned(),
        ));
    }
    let is_simulated = |threshold: &Threshold| {
        after
            .figures
            .iter()
            .any(|it| it.simulated && threshold.covers(&it.event))
    };
    let mut findings = Vec::new();
    for now in &after.figures {
        let applies = |it: &&Threshold| it.covers(&now.event) && now.simulated == is_simulated(it);
        let threshold = thresholds.iter().find(applies).map(|it| it.share);
        let then = before
            .figure(&now.event, now.simulated)
            .filter(|then| then.name == now.name);
        let then = match (then, threshold) {
            (Some(then), _) => then,
            (None, None) => continue,
            (None, Some(_)) => return Err(unlike(format!("the baseline has no {}", now.label()))),
        };
        let change = change(then, now);
        findings.push(Finding {
            benchmark: after.name.clone(),
            event: now.label(),
            unit: now.unit.clone(),
            before: then.per_call,
            after: now.per_call,
            change: change.estimate,
            threshold,
            verdict: threshold.map(|threshold| Verdict::of(change, threshold)),
        });
    }
    Ok(findings)
}

/// Where both made the same calls, samples are paired, so that only what differs between runs is
/// taken for noise.
fn change(then: &Figure, now: &Figure) -> Interval {
    if is_empty(then) && is_empty(now) {
        return Interval::around(0.0, 0.0);
    }
    let noise = if then.plan() == now.plan() {
        let pairs = now.samples.iter().zip(&then.samples);
        margin(&Vec::from_iter(pairs.map(|(now, then)| now - then)))
    } else {
        margin(&then.samples).hypot(margin(&now.samples))
    };
    // A new cost in a few samples widens their spread. The baseline's shows that it is no noise.
    let noise = match then.unit {
        Unit::Nanoseconds => noise,
        _ => noise.min(SQRT_2 * margin(&then.samples)),
    };
    Interval::around(now.per_call - then.per_call, noise).relative_to(then.per_call)
}

/// Whether it is the instructions of a benchmark that has none. A counter gains a stray one now and
/// then, which would be an endless rise from zero.
fn is_empty(figure: &Figure) -> bool {
    figure.event == INSTRUCTIONS && figure.per_call < 0.1
}

impl Finding {
    pub fn cells(&self) -> [String; 6] {
        [
            self.benchmark.clone(),
            self.event.clone(),
            self.unit.show(self.before),
            self.unit.show(self.after),
            signed_percent(self.change),
            self.verdict
                .map(|verdict| verdict.to_string())
                .unwrap_or_default(),
        ]
    }
}

impl fmt::Display for Findings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        use Align::{Left, Right};
        let mut table = Table::new([Left, Left, Right, Right, Right, Left]);
        table.row(Self::HEADER);
        let gated = self.changes.iter().filter(|it| it.verdict.is_some());
        gated.for_each(|finding| table.row(finding.cells()));
        writeln!(f, "\n{table}")?;
        text::paragraph(f, &self.summary(), text::line_width())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stray_instruction_is_no_rise_from_zero() {
        let from_zero = |event: &str, after: f64| {
            let figure = |per_call| Figure {
                event: event.to_owned(),
                name: event.to_owned(),
                unit: Unit::Count,
                simulated: false,
                per_call,
                calls_per_sample: 1000,
                samples: vec![per_call; 8],
            };
            Verdict::of(change(&figure(0.0), &figure(after)), 0.0025)
        };
        assert_eq!(from_zero(INSTRUCTIONS, 0.0002), Verdict::Same);
        assert_eq!(from_zero(INSTRUCTIONS, 1.0), Verdict::Regressed);
        assert_eq!(from_zero("page-faults", 0.0002), Verdict::Regressed);
    }
}
