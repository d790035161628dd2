//! Counting on one thread.

#[cfg(target_os = "linux")]
mod open;
mod refusal;

#[cfg(target_os = "linux")]
pub(crate) use open::{Target, open};
pub(crate) use refusal::{Refusal, explain_mapping, switched_off};
