//! A list of events.

use std::hash::BuildHasher;
use std::{fmt, slice, str::FromStr};

use super::Event;
use crate::{Error, Result};

/// A list of events, in the syntax of `perf stat -e`.
#[derive(Clone, Debug, Default)]
pub struct Events {
    events: Vec<Event>,
    fingerprint: u64,
}

impl Events {
    /// The events, in the order given.
    pub fn iter(&self) -> slice::Iter<'_, Event> {
        self.events.iter()
    }

    /// How many events there are.
    pub fn len(&self) -> usize {
        self.events.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.events.is_empty()
    }

    /// This list and then `other`, each with its groups.
    pub fn join(&self, other: &Events) -> Events {
        self.iter().chain(other).cloned().collect()
    }

    pub(crate) fn fingerprint(&self) -> u64 {
        self.fingerprint
    }

    pub(crate) fn bundles(&self) -> Vec<Vec<usize>> {
        (0..self.len()).map(|index| vec![index]).collect()
    }
}

impl FromStr for Events {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        text.split(',').map(str::parse::<Event>).collect()
    }
}

impl fmt::Display for Events {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names: Vec<_> = self.iter().map(Event::to_string).collect();
        f.write_str(&names.join(","))
    }
}

impl From<Event> for Events {
    fn from(event: Event) -> Self {
        Self::from_iter([event])
    }
}

impl FromIterator<Event> for Events {
    fn from_iter<I: IntoIterator<Item = Event>>(events: I) -> Self {
        let events = Vec::from_iter(events);
        let fingerprint = rustc_hash::FxBuildHasher.hash_one(&events);
        Self {
            events,
            fingerprint,
        }
    }
}

impl<'a> IntoIterator for &'a Events {
    type Item = &'a Event;
    type IntoIter = slice::Iter<'a, Event>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}
