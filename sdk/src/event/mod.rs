//! What to count: names to `perf_event_attr` and back.
//!
//! Text goes through `syntax`, then `resolve`, which looks names up in a [`Machine`], and ends as
//! one `Selector` for each PMU. `name` is the way back.

mod advice;
#[cfg(perf_events)]
mod attr;
mod breakpoint;
mod bundle;
mod catalog;
mod explain;
mod fault;
mod files;
mod format;
mod generic;
mod list;
mod machine;
mod metric;
mod modifiers;
mod name;
mod nature;
mod once;
mod parse;
mod pattern;
mod plan;
mod pmu;
mod pmu_terms;
mod preset;
mod resolve;
mod selector;
mod spelling;
mod syntax;
mod terms;
mod tracepoint;
mod vendor;

use std::collections::BTreeSet;
use std::hash::{Hash, Hasher};
use std::str::FromStr;
use std::sync::Arc;

use smallvec::SmallVec;

use crate::{Error, Result};
pub use catalog::KnownEvent;
pub use explain::Explanation;
#[doc(hidden)]
pub use generic::identifiers;
pub use list::Events;
pub use machine::{Machine, set_event_tables};
pub use metric::Metric;
use name::Stem;
pub(crate) use nature::{Class, Timer};
use once::Once;
pub use plan::PlannedGroup;
use selector::{Flags, Selector, kind};
use tracepoint::Tracepoint;

/// Something to count, in the syntax of `perf stat -e`.
///
/// Two events are equal if they select the same thing under the same label, whichever alias
/// named them. An event prints as its canonical name, and is cheap to clone.
///
/// ```
/// use perfscope::Event;
///
/// let event: Event = "CPU_CYCLES:u".parse()?;
/// assert_eq!(event, "0:0:u".parse()?);
/// assert_eq!(event.to_string(), "cycles:u");
/// # Ok::<(), perfscope::Error>(())
/// ```
#[derive(Clone)]
pub struct Event(Arc<Definition>);

/// One for each PMU that a name was found on, and never none.
type Selectors = SmallVec<[Selector; 1]>;

#[derive(Clone)]
struct Definition {
    machine: Machine,
    selectors: Selectors,
    options: Options,
    stem: Once<Stem>,
    tracepoint: Once<Option<Tracepoint>>,
}

/// What an event's text says beyond the attr.
#[derive(Clone, Default)]
struct Options {
    label: Option<Box<str>>,
    cpus: BTreeSet<u32>,
    rate: Option<Rate>,
    most_precise: bool,
    /// The user wrote `u`, `k` or `h`.
    names_levels: bool,
}

/// How often to sample: the `period=` or `freq=` term.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Rate {
    Period(u64),
    Frequency(u64),
}

impl Event {
    /// The `name=` term.
    pub fn label(&self) -> Option<&str> {
        self.options().label.as_deref()
    }

    #[cfg(all(feature = "sampling", perf_events))]
    pub(crate) fn rate(&self) -> Option<Rate> {
        self.options().rate
    }

    /// The `P` modifier: sample with the highest `precise_ip` that opens.
    #[cfg(all(feature = "sampling", perf_events))]
    pub(crate) fn wants_most_precise(&self) -> bool {
        self.options().most_precise
    }

    fn new(machine: &Machine, selectors: Selectors, options: Options) -> Self {
        Self(Arc::new(Definition {
            machine: machine.clone(),
            selectors,
            options,
            stem: Once::new(),
            tracepoint: Once::new(),
        }))
    }

    fn from_selector(machine: &Machine, selector: Selector) -> Self {
        Self::new(machine, [selector].into(), Options::default())
    }

    fn named(self, stem: Stem) -> Self {
        self.0.stem.get_or_init(|| stem);
        self
    }

    /// Spares the search of all tracefs for this event's id.
    fn traced(self, tracepoint: Tracepoint) -> Self {
        if tracepoint.id == self.selector().config() {
            self.0.tracepoint.get_or_init(|| Some(tracepoint));
        }
        self
    }

    fn with_flags(&self, flags: Flags) -> Self {
        let mut definition = Definition::clone(&self.0);
        definition
            .selectors
            .iter_mut()
            .for_each(|selector| selector.flags = flags);
        Self(Arc::new(definition))
    }

    fn machine(&self) -> &Machine {
        &self.0.machine
    }

    fn selectors(&self) -> &[Selector] {
        &self.0.selectors
    }

    fn selector(&self) -> &Selector {
        &self.0.selectors[0]
    }

    /// The selectors, with a generic event of a hybrid CPU spread over its core PMUs.
    fn per_pmu(&self) -> impl Iterator<Item = Selector> {
        self.selectors()
            .iter()
            .flat_map(|&selector| self.machine().spread(selector))
    }

    fn options(&self) -> &Options {
        &self.0.options
    }

    fn stem(&self) -> &Stem {
        self.0.stem.get_or_init(|| Stem::of(self))
    }

    fn tracepoint(&self) -> Option<&Tracepoint> {
        let Selector {
            kind: kind::TRACEPOINT,
            configs: [id, ..],
            ..
        } = *self.selector()
        else {
            return None;
        };
        let search = || {
            self.machine()
                .tracepoints()
                .iter()
                .find(|tracepoint| tracepoint.id == id)
                .cloned()
        };
        self.0.tracepoint.get_or_init(search).as_ref()
    }

    fn identity(&self) -> impl Eq + Hash {
        (self.selectors(), self.label(), &self.options().cpus)
    }
}

impl PartialEq for Event {
    fn eq(&self, other: &Self) -> bool {
        self.identity() == other.identity()
    }
}

impl Eq for Event {}

impl Hash for Event {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.identity().hash(state);
    }
}

impl FromStr for Event {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        parse::event(&Machine::host(), text)
    }
}
