//! Calling a routine many times under a meter, and taking out the cost of doing that.

mod counters;
mod passes;
mod regions;
mod routine;
mod series;

pub(super) use counters::Counters;
pub(super) use passes::count_in_passes;
pub(super) use regions::break_down;
pub(super) use routine::{Routine, repeat};
pub(super) use series::{Effort, Overhead, Plan, series, time};

use crate::Result;

/// For each of a meter's columns, its count or why there is none.
pub(super) type Counts = Vec<Result<f64>>;

/// Something that counts what happens between two moments.
pub(super) trait Meter {
    fn start(&mut self);

    fn stop(&mut self) -> Counts;
}

/// For calls that only warm up, or that are timed from outside.
pub(super) struct Unmetered;

impl Meter for Unmetered {
    fn start(&mut self) {}

    fn stop(&mut self) -> Counts {
        Counts::new()
    }
}
