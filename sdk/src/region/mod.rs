//! Regions: guards, call sites, futures, each thread's call tree and the histograms.
//!
//! A thread writes each finished call to its journal. Batches of those are folded into its
//! ledger of totals for each call path, and into the histograms that all threads share.

mod added;
mod batch;
mod future;
mod group;
mod guard;
mod histograms;
mod journal;
mod ledger;
mod record;
mod registry;
mod roster;
mod site;
#[cfg(feature = "tracing")]
mod spans;
mod tally;
mod thread;
#[cfg(feature = "timeline")]
pub(crate) mod timeline;
#[cfg_attr(not(all(feature = "sampling", perf_events)), path = "no_trail.rs")]
mod trail;
mod type_name;

pub use added::add_events;
pub(crate) use added::add_typed_events;
pub use future::{ProfileFuture, Profiled};
pub use guard::{Counters, Guard};
pub(crate) use histograms::{Buckets, RegionSnapshot, SLOWEST_KEPT, bucket_of, highest_in};
pub(crate) use ledger::ThreadSnapshot;
pub(crate) use registry::{OVERFLOW, Snapshot, over_limit};
pub use site::Site;
#[cfg(feature = "tracing")]
pub use spans::RegionLayer;
pub(crate) use tally::{ColumnId, Count, Gaps, Overhead, Path, PathId, PathKind, SlowCall, Tally};
pub(crate) use thread::unmeasured;
#[cfg(all(feature = "sampling", perf_events))]
pub(crate) use trail::Trail;

use self::registry::Registry;
use self::site::Wanted;
use crate::counter::{Column, switched_off};
use crate::{Events, Result};

#[doc(hidden)]
#[inline(always)]
pub fn enter(site: &'static Site<'static>) -> Guard {
    Guard::enter(site)
}

#[doc(hidden)]
#[inline(always)]
pub fn profiled<F: Future>(site: &'static Site<'static>, future: F) -> Profiled<F> {
    Profiled::new(future::Place::Static(site), future)
}

/// Opens the calling thread's counters for the default events now, not at its first region: before
/// a sandbox forbids that, or before a first request would wait for it.
///
/// ```
/// let worker = std::thread::spawn(|| {
///     perfscope::prepare_thread();
///     perfscope::scope!("request");
/// });
/// worker.join().unwrap();
/// ```
pub fn prepare_thread() {
    thread::prepare(&Site::named("", &[]).wanted());
}

/// Opens the calling thread's counters for `events` now, and checks that its regions can count
/// each just as asked. It is for programs that would rather not start than fall back.
///
/// # Errors
///
/// The first event that is unavailable, would count user space only, or would come from
/// `getrusage`, with the cause and the cure.
///
/// ```
/// if let Err(why) = perfscope::require(&"cycles,page-faults".parse()?) {
///     eprintln!("not measuring as planned: {why}");
/// }
/// # Ok::<(), perfscope::Error>(())
/// ```
pub fn require(events: &Events) -> Result<()> {
    let layout = thread::prepare(&Wanted {
        events: events.clone(),
        rejected: Vec::new(),
    });
    let layout = layout
        .filter(|_| !crate::config::is_known_off())
        .ok_or_else(switched_off)?;
    let is_asked = |column: &&Column| {
        events
            .iter()
            .any(|event| crate::counter::name_of(event) == column.asked)
    };
    layout
        .iter()
        .filter(is_asked)
        .find_map(Column::shortfall)
        .map_or(Ok(()), Err)
}

/// Keeps the calls of this thread, which has had no region yet, out of every report and timeline.
/// Its guards still give their measurements.
pub(crate) fn keep_thread_unrecorded() {
    thread::start_in(Registry::unreported);
}

/// Forgets every call that has finished, on all threads. Regions that are open are recorded whole
/// when they end.
///
/// ```
/// {
///     perfscope::scope!("warming up");
/// }
/// perfscope::reset();
/// assert!(perfscope::report().region("warming up").is_none());
/// ```
pub fn reset() {
    unmeasured(|| Registry::get().clear());
}

/// Folds the calls that live threads have finished since their last batch.
#[cfg(feature = "timeline")]
pub(crate) fn settle_all() {
    unmeasured(|| {
        Registry::get()
            .roster
            .live()
            .iter()
            .for_each(|journal| drop(journal.settle()))
    });
}

pub(crate) fn snapshot() -> Snapshot {
    unmeasured(|| Registry::get().snapshot())
}
