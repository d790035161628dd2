//! What stands behind a count: the event asked for, and what became of the request.

use crate::config::{self, Mode};
use crate::{Error, Event, Reading, Source, Unit, Value};

/// The name of wall time, where it stands among events.
pub(crate) const WALL: &str = "wall";

/// One event as one thread counts it. Plain data, so that it means the same on another machine.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Column {
    /// The canonical name of what was asked for.
    pub asked: String,
    /// The name of what was opened.
    pub name: String,
    pub unit: Unit,
    /// An error if it is not counted.
    pub source: Result<Source, Error>,
    /// Why it is counted otherwise than asked.
    pub fallback: Option<Error>,
    /// Whether its gaps come from multiplexing, so that the rest can be estimated.
    pub is_scalable: bool,
}

impl Column {
    pub fn new(asked: &Event, source: Result<Source, Error>) -> Self {
        let unit = match (asked.unit(), asked.scale()) {
            (None, 1.0) => Unit::Count,
            (Some("ns"), 1.0) => Unit::Nanoseconds,
            (name, scale) => Unit::Other {
                name: name.unwrap_or_default().to_owned(),
                scale,
            },
        };
        Self {
            unit,
            ..Self::named(&name_of(asked), source)
        }
    }

    pub fn named(name: &str, source: Result<Source, Error>) -> Self {
        let (asked, name) = (name.to_owned(), name.to_owned());
        Self {
            asked,
            name,
            unit: Unit::Count,
            source,
            fallback: None,
            is_scalable: false,
        }
    }

    pub fn wall() -> Self {
        Self {
            unit: Unit::Nanoseconds,
            ..Self::named(WALL, Ok(Source::WallClock))
        }
    }

    /// Records that `opened` stands in for what was asked, or in strict mode refuses it.
    pub fn fallen_back(self, opened: &Event, why: Error) -> Self {
        match config::mode() {
            Mode::Strict => Self {
                source: Err(why),
                ..self
            },
            _ => Self {
                name: name_of(opened),
                fallback: Some(why),
                ..self
            },
        }
    }

    /// Why it is not counted exactly as asked, if so.
    pub fn shortfall(&self) -> Option<Error> {
        let why = self.source.as_ref().err().or(self.fallback.as_ref())?;
        Some(why.clone().about(&self.asked))
    }

    pub fn reading(&self, value: impl FnOnce() -> Value) -> Reading {
        let value = self
            .source
            .clone()
            .map_or_else(Value::Unavailable, |_| value());
        let source = self.source.as_ref().ok().copied();
        let source = source.filter(|_| !matches!(value, Value::Unavailable(_)));
        Reading {
            name: self.name.clone(),
            value,
            unit: self.unit.clone(),
            source,
        }
    }
}

/// The name that results give an event.
pub(crate) fn name_of(event: &Event) -> String {
    event
        .label()
        .map_or_else(|| event.to_string(), str::to_owned)
}

/// Calls `find` with `name` as it was typed, then with its canonical form.
pub(crate) fn look_up<T>(name: &str, find: impl Fn(&str) -> Option<T>) -> Result<T, Reading> {
    if let Some(found) = find(name.trim()) {
        return Ok(found);
    }
    let event = name
        .parse()
        .map_err(|error| Reading::unavailable(name, error))?;
    let name = name_of(&event);
    find(&name).ok_or_else(|| Reading::not_asked(&name))
}
