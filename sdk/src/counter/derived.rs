//! Ratios of counts.

use std::fmt;

use super::column::name_of;
use crate::{Event, Metric, Reading, Value, text};

/// The value of a [`Metric`], such as IPC or a miss rate.
///
/// ```
/// let events = "cycles,instructions".parse()?;
/// let measurement = perfscope::Counters::start_with(&events).stop();
/// for metric in measurement.metrics(&events) {
///     println!("{}: {metric}", metric.name());
/// }
/// # Ok::<(), perfscope::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Derived {
    pub(crate) name: String,
    pub(crate) value: f64,
    pub(crate) is_share: bool,
    pub(crate) is_estimate: bool,
}

impl Derived {
    /// None unless its inputs were counted together: throughout, for the same turns on the PMU, or
    /// on the same CPUs.
    pub(crate) fn evaluate(metric: &Metric, reading: impl Fn(&str) -> Reading) -> Option<Self> {
        let count_and_coverage = |event: &Event| match reading(&name_of(event)).value {
            Value::Counted(count) => Some((count as f64, 1.0)),
            Value::Scaled { estimate, coverage } => Some((estimate as f64, coverage)),
            // Scaled like the others, so that a small difference in coverage cancels out.
            Value::Partial { count, coverage } if metric.is_of_some_cpus() && coverage > 0.0 => {
                Some((count as f64 / coverage, coverage))
            }
            _ => None,
        };
        let mut coverages = metric
            .events()
            .map(|event| Some(count_and_coverage(event)?.1));
        let coverage = coverages.next()??;
        coverages
            .all(|other| other.is_some_and(|other| (other - coverage).abs() < 0.005))
            .then_some(())?;
        let value = metric.evaluate(|event| Some(count_and_coverage(event)?.0))?;
        let name = metric.name().to_owned();
        Some(Self {
            name,
            value,
            is_share: metric.is_share(),
            is_estimate: coverage < 1.0,
        })
    }

    /// Such as `IPC`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// A share, such as a miss rate, is a fraction of 1.
    pub fn value(&self) -> f64 {
        self.value
    }

    /// Whether its inputs were multiplexed, or missed the time on other CPUs.
    pub fn is_estimate(&self) -> bool {
        self.is_estimate
    }
}

/// The value alone, with `~` before an estimate.
impl fmt::Display for Derived {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let value = if self.is_share {
            text::percent(self.value)
        } else {
            text::ratio(self.value)
        };
        write!(f, "{}{value}", if self.is_estimate { "~" } else { "" })
    }
}
