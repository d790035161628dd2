//! Systems with no `perf_event_open`. Nothing here opens, so the types that it would give are empty.

use std::convert::Infallible;
use std::io;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Instant;

use once_cell::race::OnceBox;

use super::Usage;
use super::register::RegisterCount;
use crate::Scope;

#[derive(Debug)]
pub(crate) struct Descriptor(Infallible);

impl Descriptor {
    pub fn enable(&self) -> io::Result<()> {
        match self.0 {}
    }
    pub fn disable(&self) -> io::Result<()> {
        match self.0 {}
    }
    pub fn read(&self, _words: &mut [u64]) -> io::Result<()> {
        match self.0 {}
    }
    pub fn close_in_forked_child(&self) {
        match self.0 {}
    }
}

#[derive(Debug)]
pub(crate) struct Page(Infallible);

impl Page {
    pub fn map(descriptor: &Descriptor, _data_pages: usize) -> io::Result<Self> {
        match descriptor.0 {}
    }
    pub fn sequence(&self) -> u32 {
        match self.0 {}
    }
    pub fn ring_head(&self) -> usize {
        match self.0 {}
    }
    pub fn offers_register(&self) -> bool {
        match self.0 {}
    }
    pub fn read_register(&self) -> Option<RegisterCount> {
        match self.0 {}
    }
}

pub(crate) fn close_inherited_descriptors() {}

pub(crate) fn forget_inherited_descriptors() {}

/// Never possible here, so the caller must do with a thread-local destructor.
pub(crate) fn after_destructors(_handler: extern "C" fn(*mut std::ffi::c_void)) -> bool {
    false
}

pub(crate) fn raw_nanos() -> u64 {
    static START: OnceBox<Instant> = OnceBox::new();
    START
        .get_or_init(|| Box::new(Instant::now()))
        .elapsed()
        .as_nanos() as u64
}

pub(crate) fn is_timer_trusted(is_steady: bool) -> bool {
    is_steady
}

pub(crate) fn usage(_scope: Scope) -> Option<Usage> {
    None
}

pub(crate) fn cpu_nanos(_scope: Scope) -> Option<u64> {
    None
}

/// A number of our own, since `std` gives none.
pub(crate) fn thread_id() -> u32 {
    static NEXT: AtomicU32 = AtomicU32::new(1);
    thread_local!(static ID: std::cell::Cell<u32> = const { std::cell::Cell::new(0) });
    if ID.get() == 0 {
        ID.set(NEXT.fetch_add(1, Relaxed));
    }
    ID.get()
}

/// Empty, since `std::thread::current` must not be called from an allocator.
pub(crate) fn thread_name() -> String {
    String::new()
}

pub(crate) fn thread_ids() -> io::Result<Vec<u32>> {
    Err(io::ErrorKind::Unsupported.into())
}
