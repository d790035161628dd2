//! From a sample's registers to the memory that its instructions use.
//!
//! Each architecture turns the code around an address into [`Step`]s. The rest is shared.

#[cfg(any(test, target_arch = "aarch64"))]
mod aarch64;
mod window;
#[cfg(any(test, not(target_arch = "aarch64")))]
#[cfg_attr(
    target_arch = "aarch64",
    expect(dead_code, reason = "only its tests run here")
)]
mod x86_64;

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::accesses::{Access, Kind};
use crate::sample::machine::View;
use crate::sample::record::{Cursor, Sample};
use crate::sys::sampling::read_memory;
use crate::{Error, ErrorKind, Result};
#[cfg(target_arch = "aarch64")]
use aarch64 as arch;
pub(super) use arch::REGISTERS;
use window::{State, Window};
#[cfg(not(target_arch = "aarch64"))]
use x86_64 as arch;

/// How many bytes of code are read on each side of a sample's address.
const REACH: u64 = 96;

/// A register's number in the architecture's `asm/perf_regs.h`.
type Register = u8;

/// `base + index * scale + displacement`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
struct Sum {
    base: Option<Register>,
    index: Option<(Register, u64)>,
    displacement: u64,
}

/// The memory that an instruction uses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Operand {
    /// `None` if it takes more than the general registers, as a thread-local does.
    address: Option<Sum>,
    size: u8,
    kind: Kind,
    is_on_stack: bool,
}

/// What an instruction puts in the one register that it changes.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(all(target_arch = "aarch64", not(test)), expect(dead_code))]
enum Value {
    Sum(Sum),
    LoadedFrom(Sum),
}

/// One instruction.
#[derive(Clone, Copy, Debug, Default)]
struct Step {
    address: u64,
    operand: Option<Operand>,
    /// A bit for each register that it may change.
    changes: u64,
    value: Option<Value>,
    /// Whether a later instruction jumps back to it.
    starts_loop: bool,
}

/// Fails where no sample could be decoded.
pub(super) fn check() -> Result<()> {
    if !cfg!(any(target_arch = "x86_64", target_arch = "aarch64")) {
        let cause = "only x86-64 and arm64 instructions can be decoded";
        return Err(Error::new(ErrorKind::Unsupported, cause));
    }
    let known = 0_u8;
    read_memory(std::ptr::from_ref(&known).addr() as u64, &mut [0]).map_err(|error| {
        let cause = format!("the program cannot read its own code: {error}");
        Error::new(ErrorKind::PermissionDenied, cause)
            .with_cure("allow process_vm_readv in the sandbox")
    })
}

pub(super) fn stack_pointer(sample: &Sample<'_>) -> Option<u64> {
    sample.register(arch::STACK_POINTER)
}

/// This process's code, decoded where it has been sampled.
#[derive(Default)]
pub(super) struct Code {
    /// By address, and by that of the mapping.
    windows: FxHashMap<(u64, usize), Window>,
}

impl Code {
    /// The access that a sample of the clock was most likely waiting for.
    pub fn awaited(&mut self, sample: &Sample<'_>, view: View<'_>) -> Option<Access> {
        let access = self.window(sample, view)?.awaited(sample)?;
        // An address that was worked out from memory may be out of date.
        view.mapping(sample.mode, access.address).and(Some(access))
    }

    /// The access that set off a watchpoint on the 8 bytes at `word`.
    pub fn trapped(&mut self, sample: &Sample<'_>, view: View<'_>, word: u64) -> Access {
        let window = self.window(sample, view);
        let decoded = window
            .and_then(|window| window.trapped(sample, word, crate::memory::TRAPS_AFTER_ACCESS));
        // A read is the claim that cannot raise a false alarm.
        decoded.unwrap_or(Access {
            address: word,
            instruction: sample.ip,
            size: None,
            kind: Kind::Load,
        })
    }

    fn window(&mut self, sample: &Sample<'_>, view: View<'_>) -> Option<&Window> {
        const MOST_WINDOWS: usize = 8192;
        if self.windows.len() >= MOST_WINDOWS {
            self.windows.clear();
        }
        let (address, mapping) = (sample.ip, view.mapping(sample.mode, sample.ip)?);
        let decode = || {
            let start = address.saturating_sub(REACH).max(mapping.addresses.start);
            let end = address.saturating_add(REACH).min(mapping.addresses.end);
            let mut code = vec![0; (end - start) as usize];
            let steps = read_memory(start, &mut code).map(|()| arch::decode(&code, start, address));
            Window::new(steps.unwrap_or_default())
        };
        let key = (address, Arc::as_ptr(mapping).addr());
        Some(self.windows.entry(key).or_insert_with(decode))
    }
}

impl State for Sample<'_> {
    fn register(&self, register: Register) -> Option<u64> {
        self.registers?.get(register.into())
    }

    fn word(&self, address: u64) -> Option<u64> {
        let offset = stack_pointer(self).and_then(|top| address.checked_sub(top));
        let copied = offset.and_then(|offset| self.stack?.get(usize::try_from(offset).ok()?..));
        if let Some(word) = copied.and_then(|bytes| Cursor(bytes).u64()) {
            return Some(word);
        }
        // It may have changed since the sample, but a busy loop's pointers seldom do.
        let mut word = [0; 8];
        read_memory(address, &mut word).ok()?;
        Some(u64::from_ne_bytes(word))
    }
}
