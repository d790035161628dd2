//! What is known about the code and data at an address: symbols, source lines, unwind tables.

mod binary;
mod debug_file;
mod elf;
mod elf_symbols;
mod lines;
mod listings;
mod table;

pub(crate) use binary::{Binary, Origin};
pub(crate) use elf::{OWN_PROGRAM, Stamp};
pub(crate) use lines::SourceFrame;
pub(crate) use listings::{kernel_build_id, kernel_release};
pub(crate) use table::Symbol;
