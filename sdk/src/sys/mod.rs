//! The kernel and the CPU. Other systems get the same names, with no counters behind them.

mod arch;
mod clock;
mod fork;
#[cfg(perf_events)]
mod linux;
#[cfg(not(perf_events))]
mod other;
#[cfg(feature = "bench")]
pub(crate) mod paging;
pub(crate) mod pattern;
mod process;
mod register;
#[cfg(all(feature = "sampling", perf_events))]
pub(crate) mod sampling;
#[cfg(any(feature = "timeline", all(feature = "sampling", perf_events)))]
mod spawn;
#[cfg(feature = "timeline")]
mod uncached;
#[cfg(feature = "bench")]
pub(crate) mod valgrind;

pub(crate) use clock::Clock;
pub(crate) use fork::{Generation, in_forked_child};
#[cfg(perf_events)]
pub(crate) use linux::*;
#[cfg(not(perf_events))]
pub(crate) use other::*;
pub(crate) use process::*;
#[cfg(any(feature = "timeline", all(feature = "sampling", perf_events)))]
pub(crate) use spawn::spawn_without_signals;
#[cfg(feature = "timeline")]
pub(crate) use uncached::{open_past_cache, try_lock};

/// What `getrusage` counts.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Usage {
    pub minor_faults: u64,
    pub major_faults: u64,
    pub switches: u64,
    pub user_nanos: u64,
    pub system_nanos: u64,
}

impl Usage {
    pub fn faults(&self) -> u64 {
        self.minor_faults + self.major_faults
    }
}
