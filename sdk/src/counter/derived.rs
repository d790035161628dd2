//! Ratios of counts.

use std::fmt;

use super::column::name_of;
use crate::{Metric, Reading, Value, text};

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
    /// None unless its inputs were counted together: throughout, or for the same turns on the PMU.
    pub(crate) fn evaluate(metric: &Metric, reading: impl Fn(&str) -> Reading) -> Option<Self> {
        let mut coverages = metric
            .events()
            .map(|event| match reading(&name_of(event)).value {
                Value::Counted(_) => Some(1.0),
                Value::Scaled { coverage, .. } => Some(coverage),
                _ => None,
            });
        let coverage = coverages.next()??;
        coverages
            .all(|other| other.is_some_and(|other| (other - coverage).abs() < 0.005))
            .then_some(())?;
        let value = metric.evaluate(|event| Some(reading(&name_of(event)).estimate()? as f64))?;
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

    /// Whether its inputs were multiplexed.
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
