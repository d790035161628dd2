//! Opening a [`Group`] on a thread whose regions may be holding the PMU.

use super::thread::{Thread, with_thread};
use crate::event::Class;
use crate::{Events, Group, Result};

impl Group {
    /// Opens `events` and starts them. One that is unavailable leaves the others counting.
    ///
    /// # Errors
    ///
    /// If none can be counted, or in [`Mode::Strict`](crate::Mode::Strict) if any cannot be counted
    /// as asked.
    pub fn open(events: &Events) -> Result<Self> {
        // First, since a group that cannot get on the PMU would be split.
        if events.iter().any(|event| event.class() == Class::Hardware) {
            with_thread(Thread::free_idle_counters);
        }
        Self::open_now(events)
    }
}
