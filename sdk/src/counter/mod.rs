//! Counting on one thread: planning groups, opening and logging them, and choosing the cheapest
//! true way to read.

mod accounted;
mod attach;
mod bank;
mod baseline;
mod column;
mod coverage;
mod derived;
mod fallback;
mod group;
mod kernel_group;
mod measurement;
#[cfg(perf_events)]
mod open;
mod packing;
mod process;
mod refusal;
mod way;

pub(crate) use bank::{Bank, CounterId, Held, Slot};
pub(crate) use baseline::{BASELINE_COLUMNS, Baseline, Disturbances};
pub(crate) use column::{Column, WALL, look_up, name_of};
pub(crate) use coverage::{Coverage, Times};
pub use derived::Derived;
pub use group::Group;
pub use measurement::Measurement;
#[cfg(all(feature = "sampling", perf_events))]
pub(crate) use open::{Target, open};
pub use process::Process;
pub(crate) use refusal::switched_off;
#[cfg(all(feature = "sampling", perf_events))]
pub(crate) use refusal::{Refusal, explain_mapping};
pub(crate) use way::Counter;
