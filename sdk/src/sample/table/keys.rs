//! The one table of sort keys.

use std::borrow::Cow;

use super::data_keys::DATA_KEYS;
use super::frame_keys::{Column, dsos, source_lines, symbols};
use crate::sample::profile::{Context, Profile};
use crate::text::{self, Align};
use crate::{Error, Result};

/// The cell for what the recording does not tell.
pub(super) const ABSENT: &str = "N/A";

/// Where a key's cells come from.
#[derive(Debug)]
pub(super) enum Source {
    /// Something true of the whole sample.
    Sample(fn(&Context) -> Cow<'_, str>),
    /// Something known only of the sampled instruction, so that its callers get no rows.
    Instruction(fn(&Context) -> Cow<'_, str>),
    /// A cell for each of the profile's frames.
    Frames(fn(&Profile) -> Column),
}

#[derive(Debug)]
pub(super) struct SortKey {
    /// The name, then its aliases.
    pub names: &'static [&'static str],
    pub title: &'static str,
    pub align: Align,
    pub source: Source,
    /// Whether a table with this key has a column for the mean latency.
    pub shows_latency: bool,
}

impl SortKey {
    pub const fn text(names: &'static [&'static str], title: &'static str, source: Source) -> Self {
        Self {
            names,
            title,
            align: Align::Left,
            source,
            shows_latency: false,
        }
    }

    const fn number(names: &'static [&'static str], title: &'static str, source: Source) -> Self {
        Self {
            align: Align::Right,
            ..Self::text(names, title, source)
        }
    }
}

static KEYS: &[SortKey] = &[
    SortKey::text(
        &["comm"],
        "Command",
        Source::Sample(|sample| sample.thread.comm()),
    ),
    SortKey::number(
        &["pid"],
        "Pid",
        Source::Sample(|sample| id(sample.thread.task.pid)),
    ),
    SortKey::number(
        &["tid"],
        "Tid",
        Source::Sample(|sample| id(sample.thread.task.tid)),
    ),
    SortKey::number(
        &["cpu"],
        "CPU",
        Source::Sample(|sample| optional(sample.cpu)),
    ),
    SortKey::text(&["dso"], "Shared Object", Source::Frames(dsos)),
    SortKey::text(&["symbol", "sym"], "Symbol", Source::Frames(symbols)),
    SortKey::text(&["srcline"], "Source:Line", Source::Frames(source_lines)),
    SortKey::text(
        &["region"],
        "Region",
        Source::Sample(|sample| sample.region.as_deref().unwrap_or(ABSENT).into()),
    ),
    SortKey::text(
        &["code_page_size"],
        "Code Page Size",
        Source::Instruction(|sample| page_size(sample.code_page_size)),
    ),
];

pub(super) fn all() -> impl Iterator<Item = &'static SortKey> {
    KEYS.iter().chain(DATA_KEYS)
}

/// Reads names between commas or spaces, in any letter case. A repeated key counts once.
pub(super) fn parse(list: &str) -> Result<Vec<&'static SortKey>> {
    let choices = || {
        format!(
            "choose from {}",
            text::list(&all().map(|key| key.names[0]).collect::<Vec<_>>())
        )
    };
    let mut keys: Vec<&SortKey> = Vec::new();
    for typed in list
        .split(|c: char| c == ',' || c == '\u{feff}' || c.is_whitespace())
        .filter(|name| !name.is_empty())
    {
        let name = typed.to_ascii_lowercase().replace('-', "_");
        let key = all()
            .find(|key| key.names.contains(&name.as_str()))
            .ok_or_else(|| {
                Error::invalid(format!("unknown sort key {typed:?}")).with_cure(choices())
            })?;
        if !keys.iter().any(|known| std::ptr::eq(*known, key)) {
            keys.push(key);
        }
    }
    if keys.is_empty() {
        return Err(Error::invalid("no sort key was given").with_cure(choices()));
    }
    Ok(keys)
}

pub(super) fn optional(value: Option<impl ToString>) -> Cow<'static, str> {
    value.map_or(ABSENT.into(), |value| value.to_string().into())
}

fn id(id: i32) -> Cow<'static, str> {
    optional((id >= 0).then_some(id))
}

/// `4K`, `2M`, `1G`.
pub(super) fn page_size(bytes: Option<u64>) -> Cow<'static, str> {
    optional(bytes.map(|bytes| {
        let unit = (bytes.trailing_zeros() / 10).min(3);
        format!(
            "{}{}",
            bytes >> (10 * unit),
            ["B", "K", "M", "G"][unit as usize]
        )
    }))
}
