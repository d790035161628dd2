//! Events that every region counts.

use super::site::Wanted;
use crate::Events;
use crate::append_only::AppendOnly;

pub(super) static ADDED: AppendOnly<Wanted> = AppendOnly::new();

/// Adds `events` to every region, as `PERFSCOPE_EVENTS` does. Call it first: it does not change
/// the call paths that a thread has entered already.
///
/// ```
/// perfscope::add_events(&"minor-faults,branch-misses:u".parse()?);
/// # Ok::<(), perfscope::Error>(())
/// ```
pub fn add_events(events: &Events) {
    ADDED.push(Wanted {
        events: events.clone(),
        rejected: Vec::new(),
    });
}

/// Adds events in perf's syntax. If they do not parse, reports say why.
pub(crate) fn add_typed_events(text: &str) {
    ADDED.push(Wanted::parse(&[text]));
}
