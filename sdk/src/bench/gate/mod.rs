//! Holding results against a baseline.

mod baseline;
mod findings;
mod markdown;
mod results;
mod threshold;

pub(super) use baseline::Baseline;
pub(super) use findings::{Findings, check_measured};
pub(super) use markdown::markdown;
pub(super) use results::{Method, Results};
pub(super) use threshold::Threshold;
