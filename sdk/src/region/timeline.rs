//! Each finished call, on its way to a timeline.

use super::ledger::Span;

/// Whether [`offer`] wants to be called.
pub(super) fn is_on() -> bool {
    false
}

/// Takes a batch of one thread's calls, in the order that they ended. The thread's ledger is
/// locked, and the caller may be that thread or one that makes a report.
pub(super) fn offer<'a>(_thread: u32, _thread_name: &str, _calls: impl Iterator<Item = Span<'a>>) {}
