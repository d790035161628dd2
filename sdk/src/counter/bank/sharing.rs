//! Sharing counters among a thread's regions, and making idle ones give way.

use super::{Bank, CounterId, Slot};
use crate::Event;
use crate::config::debug;
use crate::counter::accounted::Accounted;
use crate::counter::way::Way;
use crate::event::Class;

impl Bank {
    /// What became of `event` before, or of another that comes to the same counter.
    pub(super) fn recall(&self, event: &Event) -> Option<Slot> {
        if let Some((_, slot)) = self.known.iter().find(|(known, _)| known == event) {
            return Some(slot.clone());
        }
        let opened_as = |wanted: &Event| {
            let mut slots = self.known.iter().map(|(_, slot)| slot);
            slots
                .find(|slot| slot.counter.is_some_and(|id| self.event(id) == wanted))
                .cloned()
        };
        if let Some(mut slot) = opened_as(event) {
            // `cycles` fell back to the `cycles:u` that is now asked for.
            let name = crate::counter::name_of(event);
            (slot.column.asked, slot.column.name) = (name.clone(), name);
            (slot.column.fallback, slot.column.source) = (None, Ok(crate::Source::Perf));
            return Some(slot);
        }
        // Or the other way round, where we have seen that the kernel's side is forbidden.
        let user_only = event
            .user_only()
            .filter(|_| Accounted::of(event).is_none())?;
        let mut slot = opened_as(&user_only)?;
        let why = crate::counter::fallback::kernel_side_refusal(event)?;
        slot.column.asked = crate::counter::name_of(event);
        slot.column.name = slot.column.asked.clone();
        slot.column = slot.column.fallen_back(&user_only, why);
        Some(slot)
    }

    pub(super) fn remember(&mut self, event: &Event, slot: &Slot) {
        // A breakpoint that found no free slot may find one next time.
        let is_settled = slot.counter.is_some() || event.class() != Class::Breakpoint;
        if self.is_shared && is_settled && self.known.iter().all(|(known, _)| known != event) {
            self.known.push((event.clone(), slot.clone()));
        }
    }

    pub(super) fn enabled_hardware_groups(&self) -> impl Iterator<Item = usize> {
        (0..self.groups.len()).filter(|&index| {
            let (group, ids) = &self.groups[index];
            group.is_enabled() && self.event(ids[0]).class() == Class::Hardware
        })
    }

    /// Whether the counters in use do not all fit on the PMU.
    pub fn is_crowded(&self) -> bool {
        self.is_crowded
    }

    /// Whether some of `needed` must be enabled, or others disabled, before they are used.
    pub fn needs_room(&self, mut needed: impl Iterator<Item = CounterId>) -> bool {
        let is_disabled = |id: CounterId| {
            let member = self.counters[id as usize].member;
            member.is_some_and(|(group, member)| !self.groups[group].0.is_member_enabled(member))
        };
        needed.any(|id| self.is_crowded || is_disabled(id))
    }

    /// Enables `needed`, and if the PMU is then full, disables the other hardware counters.
    /// Returns whether any were disabled.
    pub fn make_room(&mut self, needed: &[CounterId]) -> bool {
        for (group, ids) in &mut self.groups {
            let was_enabled: Vec<bool> = (0..ids.len())
                .map(|at| group.is_member_enabled(at))
                .collect();
            if ids
                .iter()
                .zip(&was_enabled)
                .any(|(id, was)| !was && needed.contains(id))
            {
                group.enable_only(|at| was_enabled[at] || needed.contains(&ids[at]));
            }
        }
        self.is_crowded = self.check_crowded();
        self.is_crowded && self.disable_idle(needed)
    }

    /// Disables the hardware counters that are not `needed`. Returns whether there were any.
    pub fn disable_idle(&mut self, needed: &[CounterId]) -> bool {
        let mut has_disabled = false;
        for index in self.enabled_hardware_groups().collect::<Vec<_>>() {
            let (group, ids) = &mut self.groups[index];
            let is_needed = |at: usize| needed.contains(&ids[at]);
            let is_idle = |at: usize| group.is_member_enabled(at) && !is_needed(at);
            if (1..ids.len()).any(is_idle) || !(0..ids.len()).any(is_needed) {
                group.enable_only(is_needed);
                has_disabled = true;
            }
        }
        if has_disabled {
            debug!("idle counters give way, to make room on the PMU");
            self.reschedule();
        }
        has_disabled
    }

    /// Takes counters that have come free, which the kernel would hand out only at its next rotation.
    fn reschedule(&mut self) {
        for index in self.enabled_hardware_groups().collect::<Vec<_>>() {
            self.groups[index].0.set_enabled(false);
            self.groups[index].0.set_enabled(true);
        }
        self.is_crowded = self.check_crowded();
    }

    /// Watches all groups over one stretch, since the kernel may rotate them at any moment.
    fn check_crowded(&mut self) -> bool {
        let is_everywhere = |&index: &usize| self.event(self.groups[index].1[0]).covers_all_cpus();
        let groups: Vec<usize> = self
            .enabled_hardware_groups()
            .filter(is_everywhere)
            .collect();
        let mut missed = || {
            groups.iter().for_each(|&index| self.fetch(index));
            groups
                .iter()
                .map(|&index| self.groups[index].0.times.missed)
                .collect::<Vec<_>>()
        };
        missed() != missed()
    }

    /// Closes the breakpoints that are not `needed`.
    pub fn release_breakpoints(&mut self, needed: &[CounterId]) {
        let mut released = Vec::new();
        for (id, counter) in (0..).zip(&mut self.counters) {
            let is_open = !matches!(counter.way, Way::Closed);
            if is_open && counter.event.class() == Class::Breakpoint && !needed.contains(&id) {
                counter.way = Way::Closed;
                if let Some((group, _)) = counter.member.take() {
                    self.groups[group] = Default::default();
                }
                released.push(id);
            }
        }
        self.known
            .retain(|(_, slot)| slot.counter.is_none_or(|id| !released.contains(&id)));
    }
}
