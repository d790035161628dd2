//! The sort keys for the data that a sampled instruction touched.

use std::borrow::Cow;

use super::keys::{SortKey, Source, optional, page_size};
use crate::DataSource;
use crate::sample::data_name::{LINE_SIZE, static_name};
use crate::sample::profile::Context;

/// The names are perf's, and the aliases say what they mean.
pub(super) static DATA_KEYS: &[SortKey] = &[
    SortKey::text(
        &["data_page_size"],
        "Data Page Size",
        Source::Sample(|sample| page_size(sample.data_page_size)),
    ),
    with_latency(
        &["mem", "level", "memory_level"],
        "Memory Level",
        |sample| optional(source(sample).and_then(DataSource::level)),
    ),
    with_latency(&["snoop"], "Snoop", |sample| {
        optional(source(sample).and_then(DataSource::snoop))
    }),
    with_latency(&["tlb"], "TLB", |sample| {
        optional(source(sample).and_then(DataSource::tlb))
    }),
    with_latency(&["locked", "lock"], "Locked", |sample| {
        let is_locked = source(sample).and_then(DataSource::is_locked);
        optional(is_locked.map(|is_locked| if is_locked { "Yes" } else { "No" }))
    }),
    with_latency(&["symbol_daddr", "data_symbol"], "Data Symbol", data_symbol),
    with_latency(&["dcacheline", "cache_line"], "Cache Line", |sample| {
        let line = |address: u64| format!("{:#018x}", address & !(LINE_SIZE - 1));
        optional(sample.access.address.map(line))
    }),
];

const fn with_latency(
    names: &'static [&'static str],
    title: &'static str,
    cell: fn(&Context) -> Cow<'_, str>,
) -> SortKey {
    SortKey {
        shows_latency: true,
        ..SortKey::text(names, title, Source::Sample(cell))
    }
}

fn source(sample: &Context) -> Option<DataSource> {
    sample.access.source.map(DataSource::from)
}

fn data_symbol(sample: &Context) -> Cow<'_, str> {
    optional(sample.access.address.map(|address| {
        let owner = sample.access.owner.as_deref();
        let name = owner.and_then(|owner| static_name(owner, address));
        name.unwrap_or_else(|| format!("{address:#018x}"))
    }))
}
