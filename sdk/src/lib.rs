#![doc = include_str!("../README.md")]
//!
//! # Where to start
//!
//! | To learn | Use |
//! |---|---|
//! | what a function or block costs | [`profile`], [`scope!`], [`Counters`], then [`report`] |
//! | the same for a future | [`profile`] on an `async fn`, or [`ProfileFuture`] |
//! | the counts of this thread, or of all, with no report | [`Group`], [`Process`] |
//! | why an event cannot be counted here | [`Reading`], [`require`], [`doctor()`] |
//! | whether a change made it worse | [`Diff`]; `bench` and `criterion`, with those features |
//! | where inside a function, or on which memory | `Sampler`, `Watch`, `Contention`, with feature `sampling` |
//!
//! # Three rules
//!
//! - **A number is true or it is absent.** An event that was not counted is `None`, never 0. An
//!   estimate says that it is one. The name shown is that of the event that was really opened.
//! - **The host program comes first.** Measuring never panics, raises a signal, prints unasked or
//!   changes a setting, and takes at most a quarter of the descriptors.
//! - **Cheap enough to leave on.** A warm region takes no lock, makes no allocation, and makes no
//!   system call where the kernel allows that.
//!
//! # Environment
//!
//! A set-uid program ignores these.
//!
//! | Variable | Effect | In code |
//! |---|---|---|
//! | `PERFSCOPE=off` or `strict` | measure nothing, or refuse to fall back | [`set_mode`] |
//! | `PERFSCOPE_OUT=stderr` or a path | write the report at exit | [`report_at_exit`] |
//! | `PERFSCOPE_EVENTS=list` | add events to every region | [`add_events`] |
//! | `PERFSCOPE_ONE_IN=n` | read one call in n, where reads are system calls | [`read_one_in`] |
//! | `PERFSCOPE_LOG=debug` or `trace` | print the debug log to stderr | [`log_to_stderr`] |
//! | `PERFSCOPE_TABLES=folder` | look vendors' event names up there | [`set_event_tables`] |
//!
//! `RUSTFLAGS="--cfg perfscope_off"` compiles every region out.

mod append_only;
#[cfg(feature = "bench")]
pub mod bench;
mod config;
mod counter;
#[cfg(feature = "criterion")]
pub mod criterion;
mod doctor;
mod error;
mod event;
mod export;
#[cfg(all(feature = "sampling", perf_events))]
mod memory;
mod reading;
mod region;
mod report;
mod runtime;
#[cfg(all(feature = "sampling", perf_events))]
mod sample;
mod sys;
#[cfg(any(feature = "bench", feature = "criterion"))]
mod target_directory;
mod text;

pub use config::{Mode, log_to_stderr, read_one_in, set_mode};
pub use counter::{Derived, Group, Measurement, Process};
pub use doctor::{Check, Diagnosis, Finding, ListedEvent, Listing, doctor, list_events};
pub use error::{Error, ErrorKind, Result};
pub use event::*;
pub use export::*;
#[cfg(all(feature = "sampling", perf_events))]
pub use memory::*;
pub use reading::{Reading, Scope, Source, Unit, Value};
#[cfg(feature = "tracing")]
pub use region::RegionLayer;
pub use region::{Counters, ProfileFuture, Profiled, add_events, prepare_thread, require, reset};
pub use report::*;
pub use runtime::*;
#[cfg(all(feature = "sampling", perf_events))]
pub use sample::*;

// The example is here because the macro's own crate cannot run one. Its documentation follows.
/// Makes a region of a function.
///
/// ```
/// #[perfscope::profile(cycles, "instructions:u")]
/// fn checksum(bytes: &[u8]) -> u8 {
///     bytes.iter().fold(0, |sum, byte| sum ^ byte)
/// }
///
/// checksum(b"abc");
/// # #[cfg(not(perfscope_off))]
/// assert_eq!(perfscope::report().region("checksum").unwrap().calls(), 1);
/// ```
///
pub use perfscope_macros::profile;

/// What the macros expand to.
#[doc(hidden)]
pub mod __private {
    pub use crate::event::identifiers as events;
    pub use crate::region::{Guard, Site, enter, profiled};
}
