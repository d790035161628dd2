//! What to count: names to `perf_event_attr` and back.

mod generic;
mod list;
mod selector;
mod spelling;

use std::{fmt, str::FromStr, sync::Arc};

#[cfg(target_os = "linux")]
use perf_event_open_sys::bindings::perf_event_attr;

use crate::{Error, Result};
#[doc(hidden)]
pub use generic::identifiers;
pub use list::Events;
use selector::{Selector, kind};

/// Something to count, in the syntax of `perf stat -e`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Event {
    selector: Selector,
    label: Option<Arc<str>>,
}

/// What counts an event, which decides how it can be grouped and read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Class {
    /// Any event of a core PMU.
    Hardware,
    /// `task-clock` or `cpu-clock`.
    Clock,
    Software,
    Tracepoint {
        /// A hit may add more than 1, or that is unknown.
        weighted: bool,
    },
    Breakpoint,
    /// An event of any other PMU, such as `msr` or an uncore one.
    Other,
}

impl Event {
    /// The `name=` term.
    pub fn label(&self) -> Option<&str> {
        self.label.as_deref()
    }

    pub(crate) fn user_only(&self) -> Option<Event> {
        let mut event = self.clone();
        let flags = &mut event.selector.flags;
        if flags.exclude_user || flags.exclude_kernel || flags.exclude_hv || self.is_kernel_only() {
            return None;
        }
        (flags.exclude_kernel, flags.exclude_hv) = (true, true);
        Some(event)
    }

    pub(crate) fn is_kernel_only(&self) -> bool {
        matches!(
            (self.selector.kind, self.selector.config()),
            (kind::SOFTWARE, 3 | 4 | 11)
        )
    }

    pub(crate) fn excludes_kernel(&self) -> bool {
        self.selector.flags.exclude_kernel
    }

    pub(crate) fn class(&self) -> Class {
        match (self.selector.kind, self.selector.config()) {
            (kind::HARDWARE | kind::CACHE | kind::RAW, _) => Class::Hardware,
            (kind::SOFTWARE, 0 | 1) => Class::Clock,
            (kind::SOFTWARE, _) => Class::Software,
            (kind::TRACEPOINT, _) => Class::Tracepoint { weighted: true },
            (kind::BREAKPOINT, _) => Class::Breakpoint,
            _ => Class::Other,
        }
    }

    pub(crate) fn is_user_instructions(&self) -> bool {
        (self.selector.kind, self.selector.config()) == (kind::HARDWARE, 1)
            && self.excludes_kernel()
    }

    pub(crate) fn unit(&self) -> Option<&str> {
        (self.class() == Class::Clock).then_some("ns")
    }

    pub(crate) fn scale(&self) -> f64 {
        1.0
    }

    pub(crate) fn cpu(&self) -> Option<u32> {
        None
    }
}

#[cfg(target_os = "linux")]
impl Event {
    /// The attr that selects this event.
    pub fn attr(&self) -> perf_event_attr {
        self.selector.into()
    }

    /// One attr for each PMU that counts this event.
    pub fn attrs(&self) -> Vec<perf_event_attr> {
        vec![self.attr()]
    }

    /// The event that an attr selects.
    pub fn from_attr(attr: &perf_event_attr) -> Self {
        Self {
            selector: attr.into(),
            label: None,
        }
    }

    pub(crate) fn parts(&self) -> Vec<(perf_event_attr, Option<u32>)> {
        vec![(self.attr(), self.cpu())]
    }
}

impl FromStr for Event {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (name, levels) = text.trim().split_once(':').unwrap_or((text.trim(), "ukh"));
        let unknown = || Error::invalid(format!("unknown event {text:?}"));
        let mut selector = generic::find(name).ok_or_else(unknown)?;
        selector.flags.exclude_user = !levels.contains('u');
        selector.flags.exclude_kernel = !levels.contains('k');
        selector.flags.exclude_hv = !levels.contains('h');
        Ok(Self {
            selector,
            label: None,
        })
    }
}

impl fmt::Display for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (kind, config) = (self.selector.kind, self.selector.config());
        match generic::name(kind, config) {
            Some(name) => f.write_str(name)?,
            None => write!(f, "{kind}:{config:#x}")?,
        }
        match (self.selector.flags.exclude_user, self.excludes_kernel()) {
            (false, true) => f.write_str(":u"),
            (true, false) => f.write_str(":k"),
            _ => Ok(()),
        }
    }
}
