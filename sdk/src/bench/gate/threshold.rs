//! How far an event may rise.

use std::str::FromStr;

use crate::bench::INSTRUCTIONS;
use crate::counter::{WALL, name_of};
use crate::{Error, Result};

/// Half of the least change that the gate must never miss.
const DEFAULT: f64 = 0.0025;

#[derive(Clone, Debug, PartialEq)]
pub(in crate::bench) struct Threshold {
    /// A canonical name.
    pub event: String,
    /// The rise that fails, as a share of the baseline.
    pub share: f64,
}

impl Threshold {
    /// Those that were typed, the last first, and one for instructions if none was.
    pub fn with_default(typed: &[Self]) -> Vec<Self> {
        let mut all: Vec<Self> = typed.iter().rev().cloned().collect();
        if !all.iter().any(|threshold| threshold.covers(INSTRUCTIONS)) {
            all.push(Self {
                event: INSTRUCTIONS.to_owned(),
                share: DEFAULT,
            });
        }
        all
    }

    /// One for `cycles` is also for `cycles:u`.
    pub fn covers(&self, event: &str) -> bool {
        matches!(event.strip_prefix(&self.event), Some("" | ":u"))
    }
}

impl FromStr for Threshold {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (event, amount) = text.rsplit_once('=').unwrap_or((INSTRUCTIONS, text));
        let percent = amount.trim().strip_suffix('%');
        let number = percent.unwrap_or(amount).trim().parse::<f64>().ok();
        let number = number.filter(|number| number.is_finite() && *number >= 0.0);
        let number = number.ok_or_else(|| Error::invalid("expected a percentage of 0 or more"))?;
        if percent.is_none() && number != 0.0 {
            let why = Error::invalid(format!(
                "{number} could be a count, a share or a percentage"
            ));
            return Err(why.with_cure(format!("write {number}% for a percentage")));
        }
        let is_wall = event.trim().eq_ignore_ascii_case(WALL);
        Ok(Self {
            event: if is_wall {
                WALL.to_owned()
            } else {
                name_of(&event.parse()?)
            },
            share: number / 100.0,
        })
    }
}
