//! Profile a program from inside with Linux's performance counters.

mod config;
mod counter;
mod error;
mod event;
mod export;
mod reading;
#[cfg(all(feature = "sampling", target_os = "linux"))]
mod sample;
mod sys;
mod text;

pub use config::{Mode, log_to_stderr, set_mode};
pub use counter::{Group, Measurement, Process};
pub use error::{Error, ErrorKind, Result};
pub use event::*;
pub use reading::{Reading, Scope, Source, Unit, Value};
#[cfg(all(feature = "sampling", target_os = "linux"))]
pub use sample::*;
