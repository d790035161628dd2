//! From text to events: the limits, and what groups, presets and ratios add to single events.

use super::fault::Parsed;
use super::list::{Draft, Tie};
use super::modifiers::Modifiers;
use super::resolve::resolve;
use super::spelling::excerpt;
use super::syntax::{self, Item, Spec};
use super::{Event, Events, Machine, preset};
use crate::{Error, Result};

const MAX_BYTES: usize = 64 << 10;
const MAX_EVENTS: usize = 4096;

pub(super) fn events(machine: &Machine, text: &str) -> Result<Events> {
    draft(machine, text).map(Events::new)
}

pub(super) fn event(machine: &Machine, text: &str) -> Result<Event> {
    match <[Event; 1]>::try_from(draft(machine, text)?.events) {
        Ok([event]) => Ok(event),
        Err(events) => {
            let cause = format!(
                "`{}` names {} events where one is wanted",
                excerpt(text),
                events.len()
            );
            Err(Error::invalid(cause))
        }
    }
}

fn draft(machine: &Machine, text: &str) -> Result<Draft> {
    if text.len() > MAX_BYTES {
        let cause = format!(
            "the event list has {} bytes, and the limit is {MAX_BYTES}",
            text.len()
        );
        return Err(Error::invalid(cause));
    }
    let text = text.trim_start_matches('\u{feff}').trim();
    let mut parser = Parser {
        machine,
        draft: Draft::default(),
    };
    parser.list(text).map_err(|fault| fault.locate(text))?;
    Ok(parser.draft)
}

struct Parser<'m> {
    machine: &'m Machine,
    draft: Draft,
}

impl Parser<'_> {
    fn list<'a>(&mut self, text: &'a str) -> Parsed<'a, ()> {
        for item in syntax::parse(text)? {
            match item {
                Item::Event(spec) => self.event(&spec, Modifiers::default())?,
                Item::Group(members, modifiers) => self.group(&members, modifiers, None)?,
                Item::Ratio(name, members, modifiers) => {
                    self.group(&*members, modifiers, Some(name))?;
                }
                Item::Preset(name, modifiers) => {
                    let list =
                        preset::expand(self.machine, name).map_err(|error| error.at(name))?;
                    self.preset(&list, modifiers)
                        .map_err(|fault| fault.error.at(name))?;
                }
            }
        }
        Ok(())
    }

    /// Presets overlap, and an event that came twice would take two counters.
    fn preset<'a>(&mut self, list: &'a str, modifiers: Modifiers) -> Parsed<'a, ()> {
        for item in syntax::parse(list)? {
            match item {
                Item::Event(spec) => {
                    self.event(&spec, modifiers)?;
                    self.draft.drop_last_if_repeated();
                }
                Item::Group(members, _) => self.group(&members, modifiers, None)?,
                Item::Ratio(..) | Item::Preset(..) => {
                    return Err(Error::invalid("a preset holds only events and groups").at(list));
                }
            }
        }
        Ok(())
    }

    fn group<'a>(
        &mut self,
        members: &[Spec<'a>],
        modifiers: Modifiers,
        ratio: Option<&'a str>,
    ) -> Parsed<'a, ()> {
        let start = self.draft.events.len();
        for (index, member) in members.iter().enumerate() {
            self.event(
                member,
                if index == 0 {
                    modifiers
                } else {
                    modifiers.for_members()
                },
            )?;
        }
        let members = start..self.draft.events.len();
        // A glob in the lead has given the group's `D` and `e` to all its matches.
        if modifiers.has('D') || modifiers.has('e') {
            self.draft.events[start + 1..]
                .iter_mut()
                .for_each(|event| *event = event.as_member());
        }
        let tie = match ratio {
            Some(name) if members.len() != 2 => {
                return Err(Error::invalid("a ratio takes two events, and no glob").at(name));
            }
            Some(name) => Tie::Ratio(name.into()),
            None if modifiers.has('W') => Tie::Weak,
            None => Tie::Group,
        };
        self.draft.ties.push((members, tie));
        Ok(())
    }

    fn event<'a>(&mut self, spec: &Spec<'a>, group: Modifiers) -> Parsed<'a, ()> {
        resolve(self.machine, spec, group, &mut self.draft.events)?;
        if self.draft.events.len() > MAX_EVENTS {
            return Err(Error::invalid(format!(
                "the list passes the limit of {MAX_EVENTS} events"
            ))
            .at(spec.text));
        }
        Ok(())
    }
}
