//! Profile a program from inside with Linux's performance counters.

mod error;
mod event;
#[cfg(all(feature = "sampling", target_os = "linux"))]
mod sample;

pub use error::{Error, ErrorKind, Result};
pub use event::*;
#[cfg(all(feature = "sampling", target_os = "linux"))]
pub use sample::*;
