//! Each file format.

mod file;
#[cfg(all(feature = "sampling", target_os = "linux"))]
pub(crate) mod profile;

pub(crate) use file::write_atomically;
