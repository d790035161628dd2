//! A row for each region and event, as a pivot table wants it.

use std::fmt;
use std::io::{self, Write};

use crate::{Reading, Report, Unit, Value, text};

pub(super) fn write(report: &Report, mut out: impl Write) -> io::Result<()> {
    writeln!(
        out,
        "region,event,unit,state,calls,total,exclusive,exclusive_state,mean,p50,p90,p99,max"
    )?;
    let events = report.asked_events();
    for region in report.regions() {
        let (name, calls) = (text::csv(region.name()), region.calls());
        for event in &events {
            let Some((total, exclusive)) = region.totals_of(event) else {
                continue;
            };
            let (unit, scale) = match total.unit() {
                Unit::Count => ("count", None),
                Unit::Nanoseconds => ("ns", None),
                Unit::Other { name, scale } => (name.as_str(), Some(*scale)),
            };
            let (event_name, unit) = (text::csv(total.name()), text::csv(unit));
            write!(out, "{name},{event_name},{unit},{},{calls}", state(&total))?;

            let [sum, own] = [&total, &exclusive].map(|r| Number(amount(r), scale));
            write!(out, ",{sum},{own},{},", state(&exclusive))?;
            if let Some(sum) = total.estimate() {
                write!(out, "{}", sum as f64 * scale.unwrap_or(1.0) / calls as f64)?;
            }
            let spread = region.spread_of(event);
            let [p50, p90, p99] = spread
                .quantiles([0.5, 0.9, 0.99])
                .map(|it| Number(it, scale));
            writeln!(out, ",{p50},{p90},{p99},{}", Number(spread.max, scale))?;
        }
    }
    Ok(())
}

/// How far a reading can be trusted, in a word.
pub(super) fn state(reading: &Reading) -> &'static str {
    match reading.value() {
        Value::Counted(_) => "counted",
        Value::Scaled { .. } => "scaled",
        Value::Partial { .. } => "partial",
        Value::Unavailable(_) => "unavailable",
    }
}

/// The count, estimate or part. It means nothing without the [`state`].
pub(super) fn amount(reading: &Reading) -> Option<u64> {
    match *reading.value() {
        Value::Partial { count, .. } => Some(count),
        _ => reading.estimate(),
    }
}

/// A count and its scale. One with no scale keeps all its digits.
struct Number(Option<u64>, Option<f64>);

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self(None, _) => Ok(()),
            Self(Some(count), None) => count.fmt(f),
            Self(Some(count), Some(scale)) => (count as f64 * scale).fmt(f),
        }
    }
}
