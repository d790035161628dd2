//! What can be counted on this machine, found by trying.

mod checks;
mod diagnosis;
mod listing;
#[cfg(all(feature = "sampling", perf_events))]
mod sampling;
mod settings;

pub use diagnosis::{Check, Diagnosis, Finding, doctor};
pub use listing::{ListedEvent, Listing, list_events};

/// Takes the event's name off the front of an error, so that equal causes share a paragraph.
fn without_subject(error: &crate::Error) -> crate::Error {
    match error.cause().split_once(": ") {
        Some((subject, cause)) if !subject.contains(' ') => error.with_cause(cause),
        _ => error.clone(),
    }
}
