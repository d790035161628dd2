//! What a profile is made of. The parts refer to each other by index.

use std::borrow::Cow;
use std::hash::{Hash, Hasher};
use std::ops::Deref;
use std::sync::Arc;

use crate::sample::machine::{Mapping, Thread};
use crate::sample::symbols::{Binary, Symbol};
use crate::sample::unwind::Pc;

/// Equal only to a clone of itself.
#[derive(Debug)]
pub(crate) struct Same<T>(pub Arc<T>);

impl<T> Clone for Same<T> {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0))
    }
}

impl<T> PartialEq for Same<T> {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl<T> Eq for Same<T> {}

impl<T> Hash for Same<T> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        Arc::as_ptr(&self.0).hash(state);
    }
}

impl<T> Deref for Same<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

/// All that is kept of a sample apart from its stack.
#[derive(Clone, Debug)]
pub(crate) struct Context {
    pub event: usize,
    pub thread: Same<Thread>,
    pub cpu: Option<u32>,
    pub region: Option<Arc<str>>,
    pub code_page_size: Option<u64>,
    pub data_page_size: Option<u64>,
    pub access: Access,
    /// Whether the stack's outer frames are missing.
    pub cut: bool,
}

/// The data that the sampled instruction touched.
#[derive(Clone, Debug)]
pub(crate) struct Access {
    pub address: Option<u64>,
    /// `perf_mem_data_src`, undecoded.
    pub source: Option<u64>,
    /// The code mapping of the binary whose static data it is.
    pub owner: Option<Same<Mapping>>,
}

/// An address in code, with what was mapped there at the time.
#[derive(Clone, Debug)]
pub(crate) struct Frame {
    pub pc: Pc,
    pub mapping: Option<Arc<Mapping>>,
}

impl Frame {
    /// The binary, and the instruction's address in its tables.
    pub fn locate(&self) -> Option<(&Arc<Binary>, u64)> {
        self.mapping.as_ref()?.locate(self.pc.instruction())
    }

    pub fn symbol(&self) -> Option<Symbol<'_>> {
        let (binary, address) = self.locate()?;
        binary.symbol(address)
    }

    /// The same for all frames in one mapping.
    pub fn mapping_id(&self) -> Option<*const Mapping> {
        self.mapping.as_ref().map(Arc::as_ptr)
    }

    pub fn dso(&self) -> Cow<'_, str> {
        self.mapping
            .as_ref()
            .map_or("[unknown]".into(), |mapping| mapping.dso())
    }

    /// The address's offset in its file, or the address itself where there is no file.
    pub fn offset(&self) -> u64 {
        self.mapping.as_ref().map_or(self.pc.address, |mapping| {
            mapping.offset_of(self.pc.address)
        })
    }
}

/// A call stack: a frame, called from another stack.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Node {
    pub parent: u32,
    pub frame: u32,
}

impl Node {
    /// The parent of an outermost frame.
    pub const ROOT: u32 = u32::MAX;
}

/// The totals of the samples with one context and stack.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Entry {
    pub context: u32,
    pub node: u32,
    pub samples: u64,
    pub period: u64,
    pub weight: u64,
}

/// One sample of an entry.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Tick {
    pub time: u64,
    pub period: u64,
    pub entry: u32,
}
