//! What the tests that open events share.

use std::sync::{Mutex, MutexGuard, PoisonError};

use perfscope::{Events, Group};

/// Until it calls `exec`, a new process shares our descriptors, and so keeps the slot of a
/// breakpoint that we close. Tests that start one, and tests that need slots back, hold this.
pub fn no_other_spawn() -> MutexGuard<'static, ()> {
    static SPAWNING: Mutex<()> = Mutex::new(());
    SPAWNING.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Opens `list`, or says why the test is skipped.
#[track_caller]
pub fn open_or_skip(list: &str) -> Option<Group> {
    let group = list
        .parse::<Events>()
        .and_then(|events| Group::open(&events));
    if let Err(why) = &group {
        perfscope_tests::say_skipped(why);
    }
    group.ok()
}
