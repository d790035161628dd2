//! What an event list asks of the kernel, in words.

use std::fmt;

use super::plan::{Capacity, PlannedGroup};
use super::selector::{CONFIG_NAMES, Selector, kind};
use super::{Class, Event, Events, Machine, Timer};
use crate::text::{self, escape};
use crate::{Result, Source};

/// The attrs, groups and metrics of an event list. It prints as `perfscope explain` does.
///
/// ```
/// let explanation = perfscope::Machine::host().explain("faults:u")?;
/// assert!(explanation.to_string().contains("type=1 config=0x2 exclude_kernel"));
/// # Ok::<(), perfscope::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Explanation {
    machine: Machine,
    events: Events,
    groups: Vec<PlannedGroup>,
}

impl Machine {
    /// Explains an event list without opening anything.
    ///
    /// # Errors
    ///
    /// As for [`parse`](Self::parse).
    ///
    /// ```
    /// let explanation = perfscope::Machine::host().explain("@branch,faults")?;
    /// assert!(explanation.to_string().contains("branch miss rate"));
    /// # Ok::<(), perfscope::Error>(())
    /// ```
    pub fn explain(&self, list: &str) -> Result<Explanation> {
        self.check()?;
        let events = self.parse(list)?;
        let groups = self
            .cores()
            .iter()
            .flat_map(|pmu| Capacity::of(self, pmu).plan(&events))
            .collect();
        Ok(Explanation {
            machine: self.clone(),
            events,
            groups,
        })
    }
}

impl Explanation {
    /// The list as it was understood.
    pub fn events(&self) -> &Events {
        &self.events
    }

    /// The hardware events' groups. Those that do not fit one PMU together take turns on it.
    pub fn groups(&self) -> &[PlannedGroup] {
        &self.groups
    }

    fn write_event(&self, f: &mut fmt::Formatter<'_>, event: &Event) -> fmt::Result {
        writeln!(f, "{}", escape(&format!("{event:#}")))?;
        if let Some(timer) = event.timer() {
            let source = match timer {
                Timer::Wall => Source::WallClock,
                Timer::User | Timer::System => Source::Rusage,
            };
            return writeln!(f, "  nanoseconds from {source}, with no attr");
        }
        for part in event.per_pmu() {
            let pmu = self
                .machine
                .pmu_of(&part)
                .map_or(String::new(), |pmu| format!("{}: ", pmu.name));
            writeln!(f, "  {}{}", escape(&pmu), fields(&part).join(" "))?;
        }
        if event.unit().is_some() || event.scale() != 1.0 {
            let size = format!("{} {}", event.scale(), event.unit().unwrap_or("events"));
            writeln!(f, "  each count is {}", escape(&size))?;
        }
        if event.skips_some_cores() {
            writeln!(
                f,
                "  not counted while the thread is on another kind of core"
            )?;
        }
        if event.is_kernel_only() && event.excludes_kernel() {
            writeln!(
                f,
                "  never counts: it happens only in the kernel, which is excluded"
            )?;
        }
        event.obstacle().map_or(Ok(()), |why| {
            writeln!(f, "  will not open: {}", escape(&why.to_string()))
        })
    }

    fn write_plan(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.machine.cores().is_empty()
            && self
                .events
                .iter()
                .any(|event| event.class() == Class::Hardware)
        {
            writeln!(
                f,
                "\nThere is no core PMU, so hardware events cannot be counted."
            )?;
        }
        for groups in self.groups.chunk_by(|a, b| a.pmu == b.pmu) {
            let Some(pmu) = self
                .machine
                .cores()
                .iter()
                .find(|pmu| pmu.name == groups[0].pmu)
            else {
                continue;
            };
            let capacity = Capacity::of(&self.machine, pmu);
            let (name, general, fixed) = (escape(&pmu.name), capacity.general, capacity.fixed());
            writeln!(
                f,
                "\nGroups on {name}, assuming {general} general counters and {fixed} fixed:"
            )?;
            for (number, group) in (1..).zip(groups) {
                let names: Vec<_> = group.events.iter().map(Event::to_string).collect();
                let remark = if group.fits {
                    ""
                } else {
                    "  (too large: it will be split)"
                };
                writeln!(f, "  {number}. {}{remark}", escape(&names.join(", ")))?;
            }
            if capacity.must_take_turns(groups) {
                writeln!(f, "  They take turns, so their counts are estimates.")?;
            }
        }
        Ok(())
    }
}

impl fmt::Display for Explanation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.events
            .iter()
            .try_for_each(|event| self.write_event(f, event))?;
        self.write_plan(f)?;
        let metrics: Vec<_> = self
            .events
            .metrics()
            .iter()
            .map(|metric| metric.name())
            .collect();
        if !metrics.is_empty() {
            writeln!(f)?;
            text::paragraph(
                f,
                &format!("Derived: {}.", text::list(&metrics)),
                text::line_width(),
            )?;
        }
        Ok(())
    }
}

/// The attr's type and config, and whichever other fields are set, under the kernel's names.
fn fields(selector: &Selector) -> Vec<String> {
    let mut names = CONFIG_NAMES;
    if selector.kind == kind::BREAKPOINT {
        (names[1], names[2]) = ("bp_addr", "bp_len");
    }
    let configs = names
        .into_iter()
        .zip(selector.configs)
        .chain([("bp_type", selector.bp_type.into())]);
    let configs = configs.filter(|&(name, value)| name == "config" || value != 0);
    let flags = selector.flags;
    let bits = [
        ("exclude_user", flags.exclude_user),
        ("exclude_kernel", flags.exclude_kernel),
        ("exclude_hv", flags.exclude_hv),
        ("exclude_idle", flags.exclude_idle),
        ("exclude_host", flags.exclude_host),
        ("exclude_guest", flags.exclude_guest),
        ("pinned", flags.pinned),
        ("exclusive", flags.exclusive),
    ];
    [format!("type={}", selector.kind)]
        .into_iter()
        .chain(configs.map(|(name, value)| format!("{name}={value:#x}")))
        .chain(
            bits.into_iter()
                .filter(|(_, set)| *set)
                .map(|(name, _)| name.into()),
        )
        .chain((flags.precise_ip != 0).then(|| format!("precise_ip={}", flags.precise_ip)))
        .collect()
}
