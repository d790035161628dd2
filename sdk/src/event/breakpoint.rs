//! Hardware breakpoints as events.

use std::ffi::c_long;

use super::fault::Parsed;
use super::selector::{Selector, kind};
use super::{Event, Machine};
use crate::{Error, ErrorKind, Result};

const READ: u32 = 1;
const WRITE: u32 = 2;
const EXECUTE: u32 = 4;
const LETTERS: [(char, u32); 3] = [('r', READ), ('w', WRITE), ('x', EXECUTE)];

const IS_X86: bool = cfg!(any(target_arch = "x86", target_arch = "x86_64"));

impl Event {
    /// Counts the writes to a value of 1, 2, 4 or 8 bytes. The pointer is never dereferenced.
    ///
    /// # Errors
    ///
    /// If the value has another size, or is not aligned to its size.
    ///
    /// ```
    /// use std::sync::atomic::AtomicU64;
    ///
    /// static TOTAL: AtomicU64 = AtomicU64::new(0);
    /// let event = perfscope::Event::writes(&TOTAL)?;
    /// assert_eq!(event.to_string(), format!("mem:{:p}/8:w", &TOTAL));
    /// # Ok::<(), perfscope::Error>(())
    /// ```
    pub fn writes<T>(value: *const T) -> Result<Self> {
        Self::watching(value, WRITE)
    }

    /// Counts both reads and writes of a value.
    ///
    /// # Errors
    ///
    /// As for [`Event::writes`].
    pub fn accesses<T>(value: *const T) -> Result<Self> {
        Self::watching(value, READ | WRITE)
    }

    /// Counts how often a function is entered. Calls that were inlined do not enter it.
    ///
    /// ```
    /// #[inline(never)]
    /// fn rehash() {}
    ///
    /// let event = perfscope::Event::calls(rehash as *const ());
    /// assert!(event.to_string().ends_with(":x"));
    /// ```
    pub fn calls(function: *const ()) -> Self {
        let selector = selector(function.addr() as u64, default_length(EXECUTE), EXECUTE);
        Self::from_selector(&Machine::host(), selector)
    }

    fn watching<T>(value: *const T, access: u32) -> Result<Self> {
        let selector = selector(value.addr() as u64, size_of::<T>() as u64, access);
        match obstacle(&selector) {
            Some(error) => Err(error),
            None => Ok(Self::from_selector(&Machine::host(), selector)),
        }
    }
}

fn selector(address: u64, length: u64, access: u32) -> Selector {
    Selector {
        kind: kind::BREAKPOINT,
        configs: [0, address, length, 0, 0],
        bp_type: access,
        ..Selector::default()
    }
}

fn default_length(access: u32) -> u64 {
    // x86 wants the size of a `long` for an instruction; other architectures ignore or accept it.
    if access == EXECUTE {
        size_of::<c_long>() as u64
    } else {
        4
    }
}

/// The selector for `mem:address/length:letters`.
pub(super) fn parse(address: u64, length: Option<u64>, letters: &str) -> Parsed<'_, Selector> {
    let mut access = 0;
    for (letter, bit) in LETTERS {
        match letters.matches(letter).count() {
            0 => {}
            1 => access |= bit,
            _ => return Err(Error::invalid(format!("access `{letter}` is repeated")).at(letters)),
        }
    }
    let access = if access == 0 { READ | WRITE } else { access };
    let length = length
        .filter(|&length| length != 0)
        .unwrap_or(default_length(access));
    Ok(selector(address, length, access))
}

/// The `mem:` name of a breakpoint's address, length and access.
pub(super) fn spell(selector: &Selector) -> String {
    let [_, address, length, ..] = selector.configs;
    let letters = LETTERS
        .iter()
        .filter(|(_, bit)| selector.bp_type & bit != 0);
    let letters: String = letters.map(|(letter, _)| letter).collect();
    if length == default_length(selector.bp_type) {
        format!("mem:{address:#x}:{letters}")
    } else {
        format!("mem:{address:#x}/{length}:{letters}")
    }
}

/// Why debug registers would refuse this breakpoint. The kernel says only `EINVAL`.
pub(super) fn obstacle(selector: &Selector) -> Option<Error> {
    let [_, address, length, ..] = selector.configs;
    let invalid = |cause: String, cure: &str| Some(Error::invalid(cause).with_cure(cure));
    match selector.bp_type {
        EXECUTE if IS_X86 && length != default_length(EXECUTE) => invalid(
            format!("an execution breakpoint cannot be {length} bytes long"),
            "leave the length out",
        ),
        EXECUTE => None,
        access if access & EXECUTE != 0 => invalid(
            "one breakpoint cannot watch both execution and data".into(),
            "use one event with `:x` and another with `:rw`",
        ),
        READ if IS_X86 => Some(
            Error::new(ErrorKind::Unsupported, "x86 cannot watch reads alone")
                .with_cure("count `:rw` and `:w`, and take the difference"),
        ),
        _ if !matches!(length, 1 | 2 | 4 | 8) => invalid(
            format!("a breakpoint covers 1, 2, 4 or 8 bytes, not {length}"),
            "watch one field or element",
        ),
        _ if address % length != 0 => invalid(
            format!("address {address:#x} is not aligned to the breakpoint's {length} bytes"),
            "watch fewer bytes, or align the value",
        ),
        _ => None,
    }
}
