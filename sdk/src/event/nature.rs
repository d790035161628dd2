//! What kind of thing an event is, as counting and reporting need to know.

use std::collections::BTreeSet;

use super::pmu::{Alias, Pmu};
use super::selector::{Flags, Selector, kind};
use super::{Event, Options, breakpoint, generic};
use crate::{Error, ErrorKind};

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

/// A time that no PMU counts, and that is read with no descriptor.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Timer {
    Wall,
    User,
    System,
}

/// When and where an event counts. A ratio of two events means something only if these are equal.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Circumstances<'a> {
    flags: Flags,
    cpus: &'a BTreeSet<u32>,
    kind_of_core: Option<u32>,
}

impl Event {
    pub(crate) fn class(&self) -> Class {
        match self.selector().kind {
            kind::HARDWARE | kind::CACHE | kind::RAW => Class::Hardware,
            kind::SOFTWARE if self.is_one_of(&["cpu-clock", "task-clock"]) => Class::Clock,
            kind::SOFTWARE => Class::Software,
            kind::TRACEPOINT => Class::Tracepoint {
                weighted: self
                    .tracepoint()
                    .is_none_or(|tracepoint| tracepoint.is_weighted()),
            },
            kind::BREAKPOINT => Class::Breakpoint,
            _ if self.pmu().is_some_and(|pmu| pmu.is_core) => Class::Hardware,
            _ => Class::Other,
        }
    }

    pub(crate) fn timer(&self) -> Option<Timer> {
        match (self.selector().kind, self.selector().config()) {
            (kind::TIMER, 1) => Some(Timer::Wall),
            (kind::TIMER, 2) => Some(Timer::User),
            (kind::TIMER, 3) => Some(Timer::System),
            _ => None,
        }
    }

    /// Whether it happens only in the kernel, so that its `:u` form would stay at 0.
    pub(crate) fn is_kernel_only(&self) -> bool {
        match self.selector().kind {
            kind::TRACEPOINT => self
                .tracepoint()
                .is_none_or(|tracepoint| !tracepoint.fires_in_user),
            _ => self.is_one_of(&["context-switches", "cpu-migrations", "cgroup-switches"]),
        }
    }

    pub(crate) fn excludes_kernel(&self) -> bool {
        self.selector().flags.exclude_kernel
    }

    /// The `:u` form to fall back on, unless the user chose the levels or it would count nothing.
    pub(crate) fn user_only(&self) -> Option<Event> {
        let flags = self.selector().flags;
        let is_chosen = self.options().names_levels
            || flags.exclude_user
            || flags.exclude_kernel
            || flags.exclude_hv;
        (!is_chosen && !self.is_kernel_only()).then(|| {
            self.with_flags(Flags {
                exclude_kernel: true,
                exclude_hv: true,
                ..flags
            })
        })
    }

    pub(crate) fn is_user_instructions(&self) -> bool {
        self.excludes_kernel()
            && !self.selector().flags.exclude_user
            && self.role() == Some("instructions")
    }

    /// What a count, times [`scale`](Self::scale), is measured in.
    pub(crate) fn unit(&self) -> Option<&str> {
        match self.class() {
            Class::Clock => Some("ns"),
            _ if self.timer().is_some() => Some("ns"),
            _ => self.alias()?.unit.as_deref(),
        }
    }

    pub(crate) fn scale(&self) -> f64 {
        self.alias().and_then(|alias| alias.scale).unwrap_or(1.0)
    }

    /// Whether some kind of core cannot count it, so that time on those cores must not be scaled up.
    pub(super) fn skips_some_cores(&self) -> bool {
        self.class() == Class::Hardware && self.per_pmu().count() < self.machine().cores().len()
    }

    /// Whether it counts wherever the thread runs.
    pub(crate) fn covers_all_cpus(&self) -> bool {
        self.options().cpus.is_empty() && !self.skips_some_cores()
    }

    /// A reason for the kernel to refuse this event that its error number would not tell.
    pub(crate) fn obstacle(&self) -> Option<Error> {
        match self.class() {
            Class::Breakpoint => breakpoint::obstacle(self.selector()),
            _ if self.timer().is_some() => Some(
                Error::new(
                    ErrorKind::Unsupported,
                    "it is a timer, which can only be read",
                )
                .with_cure("use `cpu-clock`"),
            ),
            Class::Other => self.pmu().filter(|pmu| pmu.is_system_wide()).map(|pmu| {
                let cause = format!(
                    "{} counts for a whole core or socket, and cannot follow a thread",
                    pmu.family()
                );
                Error::new(ErrorKind::Unsupported, cause).with_cure("use `perf stat -a`")
            }),
            _ => None,
        }
    }

    /// The name that metrics know it by: a generic one where that means the same, or else its alias.
    pub(super) fn role(&self) -> Option<&str> {
        self.selector()
            .generic_name()
            .or_else(|| match self.alias()?.name.as_str() {
                _ if self.class() != Class::Hardware => None,
                "inst_retired" => Some("instructions"),
                name => generic::find(name).map_or(Some(name), |generic| generic.generic_name()),
            })
    }

    pub(super) fn circumstances(&self) -> Circumstances<'_> {
        let is_on_one_pmu = self.class() == Class::Hardware
            && self.selectors().len() == 1
            && self.machine().is_hybrid();
        Circumstances {
            flags: Flags {
                pinned: false,
                exclusive: false,
                precise_ip: 0,
                ..self.selector().flags
            },
            cpus: &self.options().cpus,
            kind_of_core: is_on_one_pmu.then(|| Some(self.pmu()?.kind)).flatten(),
        }
    }

    /// The `slots` event that must lead this one, if it is a top-down event of a PMU that has one.
    pub(super) fn slots(&self) -> Option<Event> {
        self.alias().filter(|alias| alias.is_top_down())?;
        let pmu = self.pmu()?;
        let slots = pmu
            .encode(pmu.alias("slots")?)
            .ok()?
            .with_flags(self.as_member().selector().flags);
        let options = Options {
            label: None,
            ..self.options().clone()
        };
        Some(Event::new(self.machine(), [slots].into(), options))
    }

    /// Whether the two differ at most in their labels and in how they are scheduled.
    pub(super) fn counts_same(&self, other: &Event) -> bool {
        let encoding = |selector: &Selector| (selector.kind, selector.configs, selector.bp_type);
        self.selectors()
            .iter()
            .map(encoding)
            .eq(other.selectors().iter().map(encoding))
            && self.circumstances() == other.circumstances()
    }

    /// The kernel accepts `D` and `e` only on a group's leader.
    pub(super) fn must_lead(&self) -> bool {
        self.selector().flags.pinned || self.selector().flags.exclusive
    }

    pub(super) fn as_member(&self) -> Event {
        self.with_flags(Flags {
            pinned: false,
            exclusive: false,
            ..self.selector().flags
        })
    }

    fn is_one_of(&self, names: &[&str]) -> bool {
        self.selector()
            .generic_name()
            .is_some_and(|name| names.contains(&name))
    }

    fn pmu(&self) -> Option<&Pmu> {
        self.machine().pmu_of(self.selector())
    }

    /// The sysfs event with this encoding. Events of the fixed types have none, and read no file.
    fn alias(&self) -> Option<&Alias> {
        let selector = self.selector();
        if selector.kind < kind::RAW || selector.kind == kind::BREAKPOINT {
            return None;
        }
        let pmu = self.pmu()?;
        pmu.matching(pmu.aliases(), *selector).next()
    }
}
