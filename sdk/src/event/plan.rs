//! Packs bundles into groups that a core PMU can schedule, from its description alone.
//!
//! When events are really opened the kernel is asked instead, since it knows every constraint.

use super::pmu::Pmu;
use super::selector::Selector;
use super::{Event, Events, Machine};

/// Hardware events that one core PMU counts at the same time.
///
/// ```
/// for group in perfscope::Machine::host().explain("@cache,@tlb")?.groups() {
///     println!("{} counts {:?} together", group.pmu, group.events);
/// }
/// # Ok::<(), perfscope::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct PlannedGroup {
    /// The PMU's name in sysfs.
    pub pmu: String,
    /// The events, the leader first.
    pub events: Vec<Event>,
    /// False for a `{}` group or ratio that needs more counters than there are.
    pub fits: bool,
}

/// A set of counters: the general ones from bit 0, the fixed ones from bit 32.
type Counters = u64;

const INSTRUCTIONS: Counters = 1 << 32;
const CYCLES: Counters = 1 << 33;
const REF_CYCLES: Counters = 1 << 34;
const SLOTS: Counters = 1 << 35;

/// What a core PMU has to count with.
pub(super) struct Capacity<'m> {
    machine: &'m Machine,
    pub pmu: &'m Pmu,
    pub general: u32,
    fixed: Counters,
}

impl<'m> Capacity<'m> {
    /// Sysfs does not count the counters, so this goes by the vendor's tables or the PMU's make.
    pub fn of(machine: &'m Machine, pmu: &'m Pmu) -> Self {
        let is_intel = pmu.format("pc").is_some()
            && pmu.format("event").is_some_and(|event| event.width() == 8);
        let is_arm = pmu.name.starts_with("arm");
        let (usual, fixed) = match (is_intel, pmu.alias("slots").is_some()) {
            (true, true) => (8, INSTRUCTIONS | CYCLES | REF_CYCLES | SLOTS),
            (true, false) => (
                if pmu.name == "cpu" { 4 } else { 6 },
                INSTRUCTIONS | CYCLES | REF_CYCLES,
            ),
            (false, _) => (6, if is_arm { CYCLES } else { 0 }),
        };
        let listed = machine
            .vendor_aliases(pmu)
            .iter()
            .filter_map(|alias| alias.counters);
        let general = machine
            .given_counters()
            .or(listed.map(u32::count_ones).max())
            .unwrap_or(usual);
        Self {
            machine,
            pmu,
            general: general.min(32),
            fixed,
        }
    }

    pub fn fixed(&self) -> u32 {
        self.fixed.count_ones()
    }

    /// Fills one group after another in the list's order, as opening does.
    pub fn plan(&self, events: &Events) -> Vec<PlannedGroup> {
        let all = events.iter().as_slice();
        let mut groups: Vec<(PlannedGroup, Vec<Counters>)> = Vec::new();
        for bundle in events.bundles() {
            let parts = bundle
                .iter()
                .filter_map(|&index| Some((&all[index], self.part(&all[index])?)));
            let (members, needs): (Vec<_>, Vec<_>) = parts
                .map(|(event, part)| (event.clone(), self.need(part)))
                .unzip();
            let needs: Vec<_> = needs.into_iter().flatten().collect();
            let Some(leader) = members.first() else {
                continue;
            };
            // An event's gaps on other CPUs would be its companions' too.
            let joins = !leader.must_lead()
                && members
                    .iter()
                    .all(|event| event.covers_all_cpus() && event.slots().is_none());
            let has_room = |(group, taken): &&mut (PlannedGroup, Vec<Counters>)| {
                joins && group.events[0].covers_all_cpus() && fits(&[&taken[..], &needs].concat())
            };
            match groups.last_mut().filter(has_room) {
                Some((group, taken)) => {
                    group.events.extend(members);
                    taken.extend(needs);
                }
                None => groups.push((
                    PlannedGroup {
                        pmu: self.pmu.name.clone(),
                        events: members,
                        fits: fits(&needs),
                    },
                    needs,
                )),
            }
        }
        groups.into_iter().map(|(group, _)| group).collect()
    }

    /// Whether `groups` cannot all be on the PMU at once.
    pub fn must_take_turns(&self, groups: &[PlannedGroup]) -> bool {
        let events = groups.iter().flat_map(|group| &group.events);
        let needs = events
            .clone()
            .filter_map(|event| self.need(self.part(event)?));
        let wants_it_alone = |event: &Event| event.selector().flags.exclusive;
        groups.len() > 1 && (events.clone().any(wants_it_alone) || !fits(&Vec::from_iter(needs)))
    }

    /// What this PMU counts of `event`.
    fn part(&self, event: &Event) -> Option<Selector> {
        event.per_pmu().find(|part| {
            self.machine
                .pmu_of(part)
                .is_some_and(|pmu| pmu.kind == self.pmu.kind)
        })
    }

    /// The counters that could take `part`. `None` for a top-down event, which is read off `slots`.
    fn need(&self, part: Selector) -> Option<Counters> {
        let part = Event::from_selector(self.machine, part);
        if part.slots().is_some() {
            return None;
        }
        let is_intel = self.fixed & REF_CYCLES != 0;
        let fixed = match (part.role(), part.selector().config()) {
            (Some("ref-cycles"), _) | (_, 0x300) if is_intel => return Some(REF_CYCLES),
            (_, 0x400) if is_intel => return Some(SLOTS),
            (Some("instructions"), _) => INSTRUCTIONS,
            (Some("cycles"), _) => CYCLES,
            (None, 0xc0) if is_intel => INSTRUCTIONS,
            (None, 0x3c) if is_intel => CYCLES,
            _ => 0,
        };
        let listed = (!part.selector().is_generic_hardware()).then(|| {
            self.pmu
                .matching(self.machine.vendor_aliases(self.pmu), *part.selector())
                .find_map(|alias| alias.counters)
        });
        let general = (1 << self.general) - 1;
        Some(general & listed.flatten().map_or(general, Counters::from) | fixed & self.fixed)
    }
}

/// Whether every event can have a counter of its own, by augmenting paths.
fn fits(needs: &[Counters]) -> bool {
    fn place(
        event: usize,
        needs: &[Counters],
        holders: &mut [Option<usize>; 64],
        tried: &mut Counters,
    ) -> bool {
        while needs[event] & !*tried != 0 {
            let counter = (needs[event] & !*tried).trailing_zeros() as usize;
            *tried |= 1 << counter;
            if holders[counter].is_none_or(|holder| place(holder, needs, holders, tried)) {
                holders[counter] = Some(event);
                return true;
            }
        }
        false
    }
    let available = needs.iter().fold(0, |all, need| all | need).count_ones();
    let mut holders = [None; 64];
    needs.len() <= available as usize
        && (0..needs.len()).all(|event| place(event, needs, &mut holders, &mut 0))
}
