//! Choosing how each event is opened.

use std::rc::Rc;

use super::{Bank, CounterId, Slot};
use crate::config::debug;
use crate::counter::attach::{Role, attach};
use crate::counter::fallback::{Opened, with_user_fallback, without_descriptor};
use crate::counter::kernel_group::KernelGroup;
use crate::counter::packing::{Packed, Wanted, pack};
use crate::counter::refusal::explain_mapping;
use crate::counter::way::{Counter, Way};
use crate::event::Class;
use crate::sys::Page;
use crate::{Error, Event, Events};

/// Events can share a group if they are of one kind, and have the same lanes.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Kind {
    is_hardware: bool,
    /// Set for an event that keeps to itself, since its gaps would be its companions' too.
    apart: Option<usize>,
}

impl Bank {
    /// Opens those of `events` that are not open yet, and says what became of each.
    pub fn open(&mut self, events: &Events) -> Vec<Slot> {
        let list: Vec<&Event> = events.iter().collect();
        let mut slots: Vec<Option<Slot>> = list.iter().map(|event| self.recall(event)).collect();
        let first_of = |place: usize| list.iter().position(|event| *event == list[place]);
        let is_shared = self.is_shared;
        let mut kinds: Vec<(Kind, Vec<Vec<Wanted>>)> = Vec::new();
        for bundle in events.bundles() {
            kinds
                .iter_mut()
                .for_each(|(_, bundles)| bundles.push(Vec::new()));
            for &place in &bundle {
                let event = list[place];
                if slots[place].is_some() || is_shared && first_of(place) != Some(place) {
                    continue;
                }
                slots[place] = self.open_ring(event);
                if slots[place].is_none() {
                    let is_hardware = event.class() == Class::Hardware;
                    let apart = match event.class() {
                        Class::Hardware => (!event.covers_all_cpus()).then_some(bundle[0]),
                        Class::Breakpoint | Class::Other => Some(list.len() + place),
                        _ => (!event.covers_all_cpus()).then_some(list.len() + place),
                    };
                    let kind = Kind { is_hardware, apart };
                    match kinds.iter_mut().find(|(known, _)| *known == kind) {
                        Some((_, bundles)) => bundles
                            .last_mut()
                            .into_iter()
                            .for_each(|last| last.push((place, event))),
                        None => kinds.push((kind, vec![vec![(place, event)]])),
                    }
                }
            }
        }
        for (_, bundles) in &kinds {
            self.open_groups(bundles, usize::MAX, &list, &mut slots);
        }
        let slot_of = |place: usize| {
            slots[place]
                .as_ref()
                .or(slots[first_of(place)?].as_ref())
                .cloned()
        };
        let slots: Vec<Slot> = (0..list.len()).filter_map(slot_of).collect();
        list.iter()
            .zip(&slots)
            .for_each(|(event, slot)| self.remember(event, slot));
        slots
    }

    /// None if the event is not one that a ring's head counts exactly, or no ring can be had.
    fn open_ring(&mut self, event: &Event) -> Option<Slot> {
        let is_one_a_record = matches!(
            event.class(),
            Class::Software | Class::Breakpoint | Class::Tracepoint { weighted: false }
        );
        if !is_one_a_record || !event.covers_all_cpus() {
            return None;
        }
        let open = |event: &Event| {
            attach(
                event,
                Role::Ring {
                    with_switches: false,
                },
            )
        };
        let Opened {
            handle,
            event,
            column,
        } = match with_user_fallback(event, open) {
            Ok(opened) => opened,
            Err(why) => return Some(self.refuse(event, why)),
        };
        let descriptors: Rc<[_]> = handle.into();
        let page = Page::map(descriptors.first()?, 1).inspect_err(|error| {
            debug!(
                "{event}: falling back to read(): {}",
                explain_mapping(error).cause()
            );
        });
        let way = Way::Ring {
            page: page.ok()?,
            head: 0,
            count: 0,
            descriptors,
        };
        debug!("{event}: reading the head of a ring");
        Some(Slot {
            counter: Some(self.add(Counter::new(event, way, None))),
            column,
        })
    }

    fn open_groups(
        &mut self,
        bundles: &[Vec<Wanted>],
        limit: usize,
        list: &[&Event],
        slots: &mut [Option<Slot>],
    ) {
        let refuse = |place: usize, why| slots[place] = Some(self.refuse(list[place], why));
        for mut packed in pack(bundles, limit, refuse) {
            packed.group.set_enabled(true);
            let size = packed.members.len();
            if size == 1
                || !packed.members[0].1.column.is_scalable
                || self.can_run(&mut packed.group)
            {
                self.add_group(packed, slots);
                continue;
            }
            // The kernel accepts a group that needs the counter which its NMI watchdog holds.
            debug!("a group of {size} opened but does not run: splitting it");
            let is_member =
                |wanted: &&Wanted| packed.members.iter().any(|member| member.0 == wanted.0);
            let members = |bundle: &Vec<_>| bundle.iter().filter(is_member).copied().collect();
            let bundles: Vec<Vec<Wanted>> = bundles.iter().map(members).collect();
            drop(packed);
            self.open_groups(&bundles, size - 1, list, slots);
        }
    }

    /// Whether `group` gets on the PMU when our other groups keep off it.
    fn can_run(&mut self, group: &mut KernelGroup) -> bool {
        if group.is_running() {
            return true;
        }
        let others: Vec<usize> = self.enabled_hardware_groups().collect();
        others
            .iter()
            .for_each(|&other| self.groups[other].0.set_enabled(false));
        group.enable_only(|_| true);
        let can_run = group.is_running();
        // Those that had the PMU get it back first.
        group.set_enabled(false);
        others
            .iter()
            .for_each(|&other| self.groups[other].0.set_enabled(true));
        group.set_enabled(true);
        can_run
    }

    fn add_group(&mut self, Packed { mut group, members }: Packed, slots: &mut [Option<Slot>]) {
        // A breakpoint's group is left empty when it gives its slot back.
        let index = self
            .groups
            .iter()
            .position(|(_, ids)| ids.is_empty())
            .unwrap_or(self.groups.len());
        self.groups
            .resize_with(self.groups.len().max(index + 1), Default::default);
        let mut counters = Vec::new();
        for (member, (place, Opened { event, column, .. })) in members.into_iter().enumerate() {
            let mut counter = Counter::new(event, Way::Kernel, Some((index, member)));
            match counter.event.class() {
                Class::Hardware => counter.prefer_register(&mut group, member),
                _ => debug!("{}: reading with read()", counter.event),
            }
            counters.push((place, counter, column));
        }
        // A page that is mapped after a `read` can be off by the register's whole range, until the
        // kernel next starts the counter.
        group.enable_only(|_| true);
        self.groups[index].0 = group;
        for (place, counter, column) in counters {
            let id = self.add(counter);
            self.groups[index].1.push(id);
            slots[place] = Some(Slot {
                counter: Some(id),
                column,
            });
        }
        self.fetch(index);
    }

    fn refuse(&mut self, event: &Event, why: Error) -> Slot {
        let (kind, column) = without_descriptor(event, why);
        let counter = |kind| self.add(Counter::new(event.clone(), Way::Accounted(kind), None));
        Slot {
            counter: kind.map(counter),
            column,
        }
    }

    fn add(&mut self, counter: Counter) -> CounterId {
        let was_this = |old: &Counter| matches!(old.way, Way::Closed) && old.event == counter.event;
        let id = self
            .counters
            .iter()
            .position(was_this)
            .unwrap_or(self.counters.len());
        self.counters
            .splice(id..self.counters.len().min(id + 1), [counter]);
        if self.is_shared {
            self.descriptors(id as CounterId)
                .iter()
                .for_each(|fd| fd.close_in_forked_child());
        }
        id as CounterId
    }
}
