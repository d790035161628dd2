//! Each file format.

mod csv;
mod file;
mod json;
mod markdown;
mod page;
#[cfg(feature = "timeline")]
pub(crate) mod perfetto;
#[cfg(all(feature = "sampling", perf_events))]
pub(crate) mod profile;
#[cfg(feature = "prometheus")]
mod prometheus;
mod save;
mod stored;

pub(crate) use file::write_atomically;
pub use page::Page;
#[cfg(feature = "prometheus")]
pub use prometheus::PrometheusCollector;
pub use save::Format;
