//! A place in the host's code that starts a region.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::panic::Location;

use rustc_hash::FxBuildHasher;

use super::type_name;
use crate::{Error, Events};

/// What a region counts, beyond the baseline, when it asks for nothing.
const DEFAULT_EVENTS: &[&str] = &["cycles", "instructions", "cache-misses", "branch-misses"];

/// A region's name and events. It is read only the first time that a thread meets its key.
#[doc(hidden)]
#[derive(Clone, Copy, Debug)]
pub struct Site<'a> {
    pub(super) name: Name<'a>,
    pub(super) events: Asked<'a>,
    /// Whether it is a future's or a span's.
    pub(super) has_stretches: bool,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Name<'a> {
    /// The type name of an item inside the function.
    Function(fn() -> &'static str),
    Fixed(&'a str),
    #[cfg(feature = "tracing")]
    InModule(&'a str, &'a str),
    /// Made at run time, so that there may be any number of them.
    Computed(&'a str),
    /// Of a guard that the caller holds, and so may keep, move or leak.
    Guard(&'a Location<'a>),
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Asked<'a> {
    /// In perf's syntax. None means the defaults.
    Typed(&'a [&'a str]),
    Parsed(&'a Events),
}

/// Events, and the texts that were meant to be some.
#[derive(Clone, Debug, Default)]
pub(super) struct Wanted {
    pub events: Events,
    pub rejected: Vec<(String, Error)>,
}

impl<'a> Site<'a> {
    pub const fn function(type_name: fn() -> &'static str, events: &'a [&'a str]) -> Self {
        Self {
            name: Name::Function(type_name),
            events: Asked::Typed(events),
            has_stretches: false,
        }
    }

    pub const fn named(name: &'a str, events: &'a [&'a str]) -> Self {
        Self {
            name: Name::Fixed(name),
            events: Asked::Typed(events),
            has_stretches: false,
        }
    }

    /// The key of a site in a `static`.
    #[inline(always)]
    pub(super) fn address(&'static self) -> u64 {
        std::ptr::from_ref(self).addr() as u64
    }

    /// A site with a run-time name, and its key. `events_key` stands for `events`.
    #[inline]
    pub(super) fn computed(name: &'a str, events: Asked<'a>, events_key: u64) -> (u64, Self) {
        // The fast hash is only as wide as a pointer.
        let hash = match usize::BITS {
            64 => FxBuildHasher.hash_one(name),
            _ => BuildHasherDefault::<DefaultHasher>::default().hash_one(name),
        };
        (
            hash ^ events_key,
            Self {
                name: Name::Computed(name),
                events,
                has_stretches: false,
            },
        )
    }

    /// Whether a program can make any number of sites like this one.
    pub(super) fn is_unbounded(&self) -> bool {
        matches!(self.name, Name::Computed(_)) || matches!(self.events, Asked::Parsed(_))
    }

    pub(super) fn region_name(&self) -> String {
        const LONGEST: usize = 1024;
        let mut name = match self.name {
            Name::Function(item) => type_name::function_name(item()),
            Name::Fixed(name) | Name::Computed(name) => name.to_owned(),
            #[cfg(feature = "tracing")]
            Name::InModule(module, name) => format!("{module}::{name}"),
            Name::Guard(at) => format!("{}:{}:{}", at.file(), at.line(), at.column()),
        };
        if let Some((end, _)) = name.char_indices().nth(LONGEST) {
            name.replace_range(end.., "…");
        }
        name
    }

    /// The trait whose method this is.
    pub(super) fn implemented_trait(&self) -> Option<String> {
        let Name::Function(item) = self.name else {
            return None;
        };
        type_name::implemented_trait(item())
    }

    pub(super) fn wanted(&self) -> Wanted {
        match self.events {
            Asked::Typed([]) => Wanted::parse(DEFAULT_EVENTS),
            Asked::Typed(texts) => Wanted::parse(texts),
            Asked::Parsed(events) => Wanted {
                events: events.clone(),
                rejected: Vec::new(),
            },
        }
    }
}

impl<'a> Asked<'a> {
    /// `events` or else the defaults, and their part of a site's key.
    #[inline(always)]
    pub fn keyed(events: Option<&'a Events>) -> (Self, u64) {
        // No address has the top bit, so the key of a site with events is never that of one without.
        events.map_or((Self::Typed(&[]), 0), |events| {
            (Self::Parsed(events), events.fingerprint() | 1 << 63)
        })
    }
}

impl Wanted {
    pub fn parse(texts: &[&str]) -> Self {
        let mut wanted = Self::default();
        for text in texts {
            match text.parse() {
                Ok(events) => wanted.events = wanted.events.join(&events),
                // Where every comma parts two events, one bad name leaves the others.
                Err(_) if text.contains(',') && !text.contains(['{', '(', '/']) => {
                    let pieces: Vec<&str> = text
                        .split(',')
                        .filter(|piece| !piece.trim().is_empty())
                        .collect();
                    let each = Self::parse(&pieces);
                    wanted.events = wanted.events.join(&each.events);
                    wanted.rejected.extend(each.rejected);
                }
                Err(error) => wanted.rejected.push((text.trim().to_owned(), error)),
            }
        }
        wanted
    }
}
