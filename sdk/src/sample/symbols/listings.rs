//! Symbols that come as text: the kernel's, and those of generated code.

use std::fs;
use std::os::unix::fs::MetadataExt;

use super::elf::open_regular;
use super::table::{Binding, Extent, SymbolTable};
use crate::sample::record::Cursor;

fn hex(text: &str) -> Option<u64> {
    u64::from_str_radix(text.trim_start_matches("0x"), 16).ok()
}

/// The running kernel's symbols, and the address of the one called `anchor`.
/// There are none for a user from whom the kernel hides its addresses.
pub(super) fn kernel_symbols(anchor: &str) -> (SymbolTable, Option<u64>) {
    /// Keeps the last symbol of the kernel or of a module from covering what lies beyond.
    const MAX_SIZE: u64 = 1 << 20;
    let mut table = SymbolTable::default();
    let mut anchor_address = None;
    for line in fs::read_to_string("/proc/kallsyms")
        .unwrap_or_default()
        .lines()
    {
        let mut fields = line.split_ascii_whitespace();
        let (Some(start @ 1..), Some(kind), Some(name)) =
            (fields.next().and_then(hex), fields.next(), fields.next())
        else {
            continue;
        };
        if name == anchor {
            anchor_address = Some(start);
        }
        let binding = match kind {
            "T" | "D" | "B" => Binding::Global,
            "t" | "d" | "b" | "w" => Binding::Local,
            "W" => Binding::Weak,
            _ => continue,
        };
        table.add(
            name.as_bytes(),
            start,
            Extent::AtMost(start.saturating_add(MAX_SIZE)),
            binding,
        );
    }
    (table.sorted(), anchor_address)
}

pub(crate) fn kernel_build_id() -> Option<Vec<u8>> {
    const NT_GNU_BUILD_ID: u32 = 3;
    let notes = fs::read("/sys/kernel/notes").ok()?;
    let mut notes = Cursor(&notes);
    loop {
        let (name_size, size, kind) = (notes.u32()?, notes.u32()?, notes.u32()?);
        let name = notes.bytes(u64::from(name_size).next_multiple_of(4))?;
        let value = notes.bytes(u64::from(size).next_multiple_of(4))?;
        if kind == NT_GNU_BUILD_ID && name == b"GNU\0" {
            return Some(value[..size as usize].to_vec());
        }
    }
}

pub(crate) fn kernel_release() -> Option<String> {
    Some(
        fs::read_to_string("/proc/sys/kernel/osrelease")
            .ok()?
            .trim()
            .to_owned(),
    )
}

/// The `START SIZE name` lines that a JIT compiler writes for perf.
pub(super) fn generated_symbols(pid: i32) -> Option<SymbolTable> {
    let (file, metadata) = open_regular(format!("/tmp/perf-{pid}.map").as_ref())?;
    // Anyone can write to /tmp.
    if ![0, crate::sys::sampling::user_id()].contains(&metadata.uid()) {
        return None;
    }
    let mut table = SymbolTable::default();
    for line in std::io::read_to_string(file).ok()?.lines() {
        let mut fields = line.trim().splitn(3, ' ');
        if let (Some(start), Some(size), Some(name)) = (
            fields.next().and_then(hex),
            fields.next().and_then(hex),
            fields.next(),
        ) {
            table.add(name.as_bytes(), start, Extent::Size(size), Binding::Global);
        }
    }
    Some(table.sorted())
}
