//! The environment, the timeline's writer, and what is written when the program ends.

mod exit;
#[cfg(feature = "timeline")]
mod timeline;

use std::sync::atomic::{AtomicU32, Ordering::Acquire, Ordering::Release};

pub use exit::report_at_exit;
#[cfg(feature = "timeline")]
pub use timeline::{Timeline, TimelineCalls};

use crate::{config, region};

/// The hook by which the first region of the process starts all this.
pub(crate) fn start() {
    const UNSTARTED: u32 = 0;
    const STARTED: u32 = u32::MAX;
    /// While it starts, the id of the process that does that. A forked child does not wait for it.
    static STATE: AtomicU32 = AtomicU32::new(UNSTARTED);

    let process = std::process::id();
    if STATE
        .compare_exchange(UNSTARTED, process, Acquire, Acquire)
        .is_err()
    {
        while STATE.load(Acquire) == process {
            std::thread::yield_now();
        }
        return;
    }
    if let Some(events) = config::variable("PERFSCOPE_EVENTS") {
        region::add_typed_events(&events);
    }
    STATE.store(STARTED, Release);
    if let Some(destination) = config::path_variable("PERFSCOPE_OUT") {
        report_at_exit(destination);
    }
}
