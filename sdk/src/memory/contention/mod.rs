//! Finding the cache lines that threads fight over.
//!
//! [`accesses`] adds up who touched what. The CPU's memory samples feed it where there are any, and
//! elsewhere a [`search`] does. A [`report`] is made from that.

mod accesses;
mod hardware;
mod instruction;
mod report;
mod search;

use std::fmt;
use std::ops::Range;

use parking_lot::Mutex;

use crate::config::{self, Mode, debug};
use crate::sample::recorder::Plan;
use crate::{Result, Unwinding};
use hardware::Hardware;
pub use report::{
    AccessCounts, CacheLine, ContentionReport, Evidence, LineAccess, Sharing, Snoops,
};
use search::Search;

/// Enough stack to get from an atomic or a lock to its caller, even in a debug build.
const STACK_BYTES: u32 = 512;

/// Looks for cache lines that this process's threads fight over, until it is stopped or dropped.
/// It needs no privilege, no address and no special hardware.
///
/// ```
/// use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
///
/// # if perfscope::Contention::start().is_err() { return Ok(()) }
/// let counters = vec![AtomicU64::new(0), AtomicU64::new(0)];
/// let probe = perfscope::Contention::start()?;
/// probe.label("counters", &counters[..]);
/// std::thread::scope(|scope| {
///     for counter in &counters {
///         scope.spawn(|| (0..3_000_000).for_each(|_| _ = counter.fetch_add(1, Relaxed)));
///     }
/// });
/// let lines = probe.stop();
/// println!("{lines}");
/// for line in lines.falsely_shared() {
///     println!("pad the values at {:#x}", line.address());
/// }
/// # Ok::<(), perfscope::Error>(())
/// ```
#[must_use = "the search ends when the probe is dropped"]
pub struct Contention {
    method: Method,
    labels: Mutex<Vec<Label>>,
}

enum Method {
    Hardware(Hardware),
    Search(Search),
    Off(Evidence),
}

/// The user's name for some memory.
#[derive(Debug)]
struct Label {
    addresses: Range<u64>,
    name: String,
}

impl Contention {
    /// Starts with the best [`Evidence`] that this machine gives. While perfscope is switched off,
    /// the probe records nothing and its report says so.
    ///
    /// # Errors
    ///
    /// If not even the clock can be sampled here.
    pub fn start() -> Result<Self> {
        Self::start_with(Evidence::Hitm).or_else(|why| {
            debug!("contention is looked for by sampled addresses: {why}");
            Self::start_with(Evidence::SampledAddresses)
        })
    }

    /// Starts with one kind of evidence.
    ///
    /// # Errors
    ///
    /// If this machine does not give it.
    pub fn start_with(evidence: Evidence) -> Result<Self> {
        let plan = Plan {
            unwinding: Unwinding::Tables {
                stack_bytes: STACK_BYTES,
            },
            data_mappings: true,
            ..Plan::default()
        };
        let method = match evidence {
            _ if config::mode() == Mode::Off => Method::Off(evidence),
            Evidence::Hitm => Method::Hardware(Hardware::start(plan)?),
            Evidence::SampledAddresses => Method::Search(Search::start(plan)?),
        };
        Ok(Self {
            method,
            labels: Mutex::default(),
        })
    }

    /// Has the report call the memory that `value` is now in `name`. Statics need no label.
    ///
    /// Label what a pointer leads to, as in `&vec[..]` or `&*arc`. Of two labels the later wins.
    pub fn label<T: ?Sized>(&self, name: impl Into<String>, value: &T) {
        let start = std::ptr::from_ref(value).addr() as u64;
        let label = Label {
            addresses: start..start + size_of_val(value) as u64,
            name: name.into(),
        };
        self.labels.lock().push(label);
    }

    /// Stops, and returns the lines that were found.
    pub fn stop(self) -> ContentionReport {
        let (evidence, findings) = match self.method {
            Method::Hardware(hardware) => (Evidence::Hitm, hardware.stop()),
            Method::Search(search) => (Evidence::SampledAddresses, search.stop()),
            Method::Off(evidence) => (evidence, Err(crate::counter::switched_off())),
        };
        let findings = findings.unwrap_or_else(report::Findings::none);
        ContentionReport::new(evidence, findings, &self.labels.into_inner())
    }
}

impl fmt::Debug for Contention {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Contention").finish_non_exhaustive()
    }
}
