//! What sampling needs of the kernel beyond opening events.

mod cpus;
mod inspect;
mod process;
mod ring;
mod wait;

use std::ptr;

use perf_event_open_sys::bindings::perf_event_attr;

pub(crate) use super::spawn_without_signals;
pub(crate) use cpus::{online_cpus, present_cpus};
pub(crate) use inspect::{
    is_at_work, is_runnable, move_breakpoint, prefer_short_turns, read_memory,
};
pub(crate) use process::{CpuTime, locked_memory_limit, user_id, vdso};
pub(crate) use ring::{Ring, redirect};
pub(crate) use wait::{Bell, Poll};

const ATTR_SIZE: usize = size_of::<perf_event_attr>();

/// Reads an attr of any version: what is missing is zero, and what is newer is dropped.
pub(crate) fn attr_from_bytes(bytes: &[u8]) -> perf_event_attr {
    let mut attr = perf_event_attr::default();
    // SAFETY: the length is within both, and any bytes are valid in a struct of integers.
    unsafe {
        ptr::copy_nonoverlapping(
            bytes.as_ptr(),
            (&raw mut attr).cast(),
            bytes.len().min(ATTR_SIZE),
        )
    };
    attr
}

pub(crate) fn attr_to_bytes(attr: perf_event_attr) -> [u8; ATTR_SIZE] {
    // SAFETY: the kernel's struct has no padding, and each union's members have the same size.
    unsafe { std::mem::transmute(attr) }
}
