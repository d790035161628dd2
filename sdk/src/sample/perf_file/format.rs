//! The numbers of the `perf.data` format that the kernel's headers do not have.

use serde::{Deserialize, Serialize};

use crate::sample::summary::Coverage;

pub(crate) const MAGIC: u64 = u64::from_le_bytes(*b"PERFILE2");

/// The size of the header of a file, and of one that perf wrote to a pipe.
pub(crate) const FILE_HEADER_SIZE: u64 = 104;
pub(crate) const PIPE_HEADER_SIZE: u64 = 16;

/// An offset and a size.
pub(crate) const SECTION_SIZE: u64 = 16;

/// In a build id's record, says that the id's length follows it.
pub(crate) const MISC_BUILD_ID_SIZE: u16 = 1 << 15;

/// The types of the records that perf itself writes.
pub(crate) mod record {
    pub const FIRST: u32 = 64;
    pub const ATTR: u32 = 64;
    pub const TRACING_DATA: u32 = 66;
    pub const BUILD_ID: u32 = 67;
    pub const FINISHED_ROUND: u32 = 68;
    pub const AUXTRACE: u32 = 71;
    pub const FEATURE: u32 = 80;
    pub const COMPRESSED: u32 = 81;
    pub const COMPRESSED2: u32 = 83;
}

/// The optional sections after the records.
pub(crate) mod feature {
    pub const TRACING_DATA: u64 = 1;
    pub const BUILD_ID: u64 = 2;
    pub const OS_RELEASE: u64 = 4;
    pub const ARCH: u64 = 6;
    pub const EVENT_DESC: u64 = 12;
    /// Ours, holding a [`super::StoredCoverage`]. perf skips the sections that it does not know.
    pub const COVERAGE: u64 = 255;
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "perfscope")]
pub(crate) enum StoredCoverage {
    #[serde(rename = "1")]
    V1(Coverage),
}
