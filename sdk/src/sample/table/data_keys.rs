//! The sort keys for the data that a sampled instruction touched.

use super::keys::{SortKey, Source, page_size};

pub(super) static DATA_KEYS: &[SortKey] = &[SortKey::text(
    &["data_page_size"],
    "Data Page Size",
    Source::Sample(|sample| page_size(sample.data_page_size)),
)];
