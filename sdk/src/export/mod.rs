//! Each file format.

mod file;

pub(crate) use file::write_atomically;
