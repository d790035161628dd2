//! Limits on what a closure may count, for ordinary tests.

use std::io::{self, Write};
use std::ops::{Bound, RangeBounds};

use super::measure::{Counters, Overhead, Routine, repeat};
use crate::{Error, ErrorKind, Event, Events, Result, Scope};

/// Runs a closure once, asserts that its counts keep within limits, and gives its result.
///
/// Each limit is an event, then `==`, `<=` or `<`, then a number. The event is one of:
///
/// - an identifier or a string, as in [`#[profile]`](crate::profile);
/// - `writes(&VALUE)`, `accesses(&VALUE)` or `calls(function as *const ())`, as on [`Event`];
/// - any expression for an [`Event`], in parentheses.
///
/// An event that cannot be counted fails with the reason, unless `optional` stands before it.
/// The program's code is paged in first, so that faults are the closure's own.
/// [`Budget`] is the same without a macro.
///
/// ```
/// # if !cfg!(target_os = "linux") || cfg!(perfscope_off) { return; }
/// let mut buffer = vec![1_u8; 1 << 16];
/// let clear = || buffer.fill(0);
/// perfscope::assert_budget!(page_faults == 0, optional "instructions:u" < 2_000_000; clear);
/// ```
#[macro_export]
macro_rules! assert_budget {
    (@add $budget:expr, $method:ident; ; $work:expr $(,)?) => {
        $budget.assert($work)
    };
    (@add $budget:expr, $method:ident; , $($rest:tt)+) => {
        $crate::assert_budget!(@add $budget, limit; $($rest)+)
    };
    (@add $budget:expr, $method:ident; optional $($rest:tt)+) => {
        $crate::assert_budget!(@add $budget, optional_limit; $($rest)+)
    };
    (@add $budget:expr, $method:ident; $kind:ident($place:expr) $($rest:tt)+) => {
        $crate::assert_budget!(@add $budget, $method; ($crate::Event::$kind($place)) $($rest)+)
    };
    (@add $budget:expr, $method:ident; $event:ident $($rest:tt)+) => {
        $crate::assert_budget!(@add $budget, $method; ($crate::__private::events::$event) $($rest)+)
    };
    (@add $budget:expr, $method:ident; $event:tt $sign:tt $limit:expr, $($rest:tt)+) => {
        $crate::assert_budget!(@add $crate::assert_budget!(@limit $budget, $method, $event $sign $limit), limit; $($rest)+)
    };
    (@add $budget:expr, $method:ident; $event:tt $sign:tt $limit:expr; $($rest:tt)+) => {
        $crate::assert_budget!(@add $budget, $method; $event $sign $limit, ; $($rest)+)
    };
    (@limit $budget:expr, $method:ident, ($event:expr) $($rest:tt)+) => {
        $budget.$method($event, $crate::assert_budget!(@range $($rest)+))
    };
    (@limit $budget:expr, $method:ident, $event:literal $($rest:tt)+) => {
        $budget.$method($event, $crate::assert_budget!(@range $($rest)+))
    };
    (@range == $limit:expr) => {{ let limit = $limit; limit..=limit }};
    (@range <= $limit:expr) => { ..=$limit };
    (@range < $limit:expr) => { ..$limit };
    (@$($unknown:tt)*) => {
        ::core::compile_error!("expected limits and a closure: `page_faults == 0, cycles < 900; || work()`")
    };
    ($($limits_and_work:tt)+) => {
        $crate::assert_budget!(@add $crate::bench::Budget::new(), limit; $($limits_and_work)+)
    };
}

/// An event, its name, or the result of making one: what a [`Budget`] can limit.
///
/// ```
/// use perfscope::{Event, bench::IntoEvent};
///
/// assert_eq!("faults".into_event()?, "page-faults".parse::<Event>().into_event()?);
/// # Ok::<(), perfscope::Error>(())
/// ```
pub trait IntoEvent {
    /// The event.
    ///
    /// # Errors
    ///
    /// If there is no such event.
    fn into_event(self) -> Result<Event>;
}

impl IntoEvent for &str {
    fn into_event(self) -> Result<Event> {
        self.parse()
    }
}

impl IntoEvent for Event {
    fn into_event(self) -> Result<Event> {
        Ok(self)
    }
}

impl IntoEvent for Result<Event> {
    fn into_event(self) -> Result<Event> {
        self
    }
}

/// Limits on what one call of a closure counts, less the cost of counting.
///
/// ```
/// let budget = perfscope::bench::Budget::new().optional_limit("major-faults", ..100);
/// assert_eq!(budget.assert(|| 6 * 7), 42);
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Budget {
    limits: Vec<Limit>,
    all_threads: bool,
}

#[derive(Clone, Debug)]
struct Limit {
    event: Result<Event>,
    allowed: (Bound<u64>, Bound<u64>),
    is_optional: bool,
}

impl Budget {
    /// With no limits yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Requires that `event` can be counted, and that its count is in the range.
    pub fn limit(self, event: impl IntoEvent, allowed: impl RangeBounds<u64>) -> Self {
        self.with(event.into_event(), &allowed, false)
    }

    /// The same, but where the event cannot be counted, that is only noted on stderr.
    pub fn optional_limit(self, event: impl IntoEvent, allowed: impl RangeBounds<u64>) -> Self {
        self.with(event.into_event(), &allowed, true)
    }

    /// Counts every thread of the process, and so also the tests that run beside this one.
    pub fn all_threads(mut self) -> Self {
        self.all_threads = true;
        self
    }

    fn with(
        mut self,
        event: Result<Event>,
        allowed: &impl RangeBounds<u64>,
        is_optional: bool,
    ) -> Self {
        self.limits.push(Limit {
            event,
            allowed: (allowed.start_bound().cloned(), allowed.end_bound().cloned()),
            is_optional,
        });
        self
    }

    /// Calls `work` once, and gives its result.
    ///
    /// # Panics
    ///
    /// With each count that is out of its range, and the reason for each that could not be had.
    #[track_caller]
    pub fn assert<T>(&self, work: impl FnOnce() -> T) -> T {
        let (mut work, mut result) = (Some(work), None);
        let breaches = self.breaches(&mut || result = work.take().map(|work| work()));
        assert!(
            breaches.is_empty(),
            "the budget is not met:\n  {}",
            breaches.join("\n  ")
        );
        result.expect("it was called")
    }

    fn breaches(&self, work: &mut dyn FnMut()) -> Vec<String> {
        let events: Events = self
            .limits
            .iter()
            .flat_map(|limit| limit.event.clone())
            .collect();
        let scope = if self.all_threads {
            Scope::Process
        } else {
            Scope::Thread
        };
        let mut counters = Counters::open(&events, scope);
        let overhead = Overhead::measure(&Routine::new(|| ()), &mut counters, 1);
        crate::sys::paging::page_in_code_and_stack();
        let counts = overhead.take_from(repeat(&mut counters, 1, work));
        let mut counts = counters.columns.iter().zip(counts).skip(1);
        let breach = |limit: &Limit| {
            let counted = limit.event.clone().and_then(|_| {
                let ((name, _), count) = counts.next().expect("each event has a column");
                Ok((name, count.map_err(|why| why.about(name))? as u64))
            });
            match counted {
                Ok((_, count)) if limit.allowed.contains(&count) => None,
                Ok((name, count)) => Some(format!("{name} counted {count}, {}", limit.rule(count))),
                Err(why) => limit.excuse(&why),
            }
        };
        self.limits.iter().filter_map(breach).collect()
    }
}

impl Limit {
    /// The bound that `count` is on the wrong side of.
    fn rule(&self, count: u64) -> String {
        match self.allowed {
            (_, Bound::Included(most)) if count > most => format!("but may be at most {most}"),
            (_, Bound::Excluded(end)) if count >= end => format!("but must be under {end}"),
            (Bound::Included(least), _) => format!("but must be at least {least}"),
            (Bound::Excluded(start), _) => format!("but must be over {start}"),
            (Bound::Unbounded, _) => unreachable!("{count} is allowed"),
        }
    }

    /// The breach of a limit that could not be checked. A mistake in the test is never skipped.
    fn excuse(&self, why: &Error) -> Option<String> {
        if why.kind() == ErrorKind::InvalidInput {
            return Some(why.to_string());
        }
        if !self.is_optional {
            return Some(format!(
                "cannot count {why} (a limit marked `optional` is skipped)"
            ));
        }
        // Past the test harness's capture, so that a skip shows in a test that passes.
        let _ = writeln!(io::stderr(), "perfscope: skipped the budget for {why}");
        None
    }
}
