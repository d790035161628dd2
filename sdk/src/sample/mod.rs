//! Sampling: recording, decoding, unwinding, symbols and sort keys.
//!
//! Records come from the [`recorder`] or from a [`perf_file`], through one decoder. Those about
//! threads and mappings update a [`Machine`], and samples go to a [`Sink`], such as the one that
//! builds a [`Profile`].

mod courier;
pub(crate) mod data_name;
mod data_source;
pub(crate) mod machine;
pub(crate) mod memory_events;
pub(crate) mod perf_file;
pub(crate) mod profile;
pub(crate) mod record;
pub(crate) mod recorder;
mod sampler;
pub(crate) mod summary;
pub(crate) mod symbols;
mod table;
pub(crate) mod unwind;

pub use data_source::DataSource;
use machine::Machine;
pub use profile::{CallStack, Profile, StackFrame};
use record::Sample;
pub use sampler::{Sampler, SamplerBuilder, Unwinding};
pub use summary::SampledEvent;
pub use table::{ProfileRow, ProfileTable};

/// Takes a recording's samples, in time order.
pub(crate) trait Sink {
    /// `machine` has the threads and mappings as they were at the time of `sample`.
    fn sample(&mut self, sample: &Sample<'_>, machine: &mut Machine);
}
