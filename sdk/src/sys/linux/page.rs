//! An event's first page, mapped read-only.

use std::io;
use std::mem::{ManuallyDrop, offset_of};
use std::ptr::NonNull;

use perf_event_open_sys::bindings::perf_event_mmap_page as Header;

use super::Descriptor;
use crate::sys::register::{self, CounterPage, RegisterCount};
use crate::sys::{Generation, arch};

/// The page on which the kernel publishes an event's state.
///
/// It is not `Send`, since registers can be read only on the thread that they count. A forked
/// child has no such page: its owner must check its [`Generation`] first, or be out of reach there.
#[derive(Debug)]
pub(crate) struct Page {
    header: NonNull<Header>,
    bytes: usize,
    unused_bits: u32,
    #[cfg(target_arch = "x86_64")]
    readable: super::rdpmc::Readable,
    generation: Generation,
}

pub(crate) fn page_size() -> usize {
    // SAFETY: takes no pointer.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
}

impl Page {
    /// Maps the page and a ring of `data_pages` that the kernel overwrites, as nobody drains it.
    pub fn map(descriptor: &Descriptor, data_pages: usize) -> io::Result<Self> {
        let bytes = (1 + data_pages) * page_size();
        let mut page = Self {
            header: descriptor.map(bytes, libc::PROT_READ)?.cast(),
            bytes,
            unused_bits: 0,
            #[cfg(target_arch = "x86_64")]
            readable: super::rdpmc::Readable::here(),
            generation: Generation::current(),
        };
        // This also takes the page's fault now, outside any region.
        let width: u16 = page.field::<_, { offset_of!(Header, pmc_width) }>();
        page.unused_bits = 64u32.saturating_sub(width.into());
        Ok(page)
    }

    /// `T` is an integer no wider than the field at `OFFSET`.
    #[inline(always)]
    fn field<T: Copy, const OFFSET: usize>(&self) -> T {
        const { assert!(OFFSET + size_of::<T>() <= size_of::<Header>()) };
        // SAFETY: inside the mapping, which lasts as long as `self`, and aligned as the field is.
        // Volatile, as the kernel writes it between our instructions.
        unsafe { self.header.byte_add(OFFSET).cast::<T>().read_volatile() }
    }

    /// Moves each time that the thread is scheduled in, and when the kernel moves the counter.
    #[inline(always)]
    pub fn sequence(&self) -> u32 {
        self.field::<_, { offset_of!(Header, lock) }>()
    }

    /// The ring's head, which a `write_backward` event moves down. It wraps at the kernel's word
    /// size, and the one 32-bit architecture that gets here has the low half first.
    #[inline(always)]
    pub fn ring_head(&self) -> usize {
        self.field::<_, { offset_of!(Header, data_head) }>()
    }

    #[inline(always)]
    fn published_index(&self) -> u32 {
        self.field::<_, { offset_of!(Header, index) }>()
    }

    /// Whether the kernel lets this thread read the event's register.
    pub fn offers_register(&self) -> bool {
        const CAP_USER_RDPMC: u64 = 1 << 2;
        let capabilities: u64 = self.field::<_, { offset_of!(Header, __bindgen_anon_1) }>();
        cfg!(any(target_arch = "x86_64", target_arch = "aarch64"))
            && capabilities & CAP_USER_RDPMC != 0
            && self.unused_bits < 64
            && self.index() == self.published_index()
            && !super::host::is_under_valgrind()
    }

    /// None if the event is not on the PMU just now, or in a register that we may not read.
    #[inline(always)]
    pub fn read_register(&self) -> Option<RegisterCount> {
        // A copy stays in registers across the fences.
        register::read(&*ManuallyDrop::new(Self { ..*self }))
    }
}

impl CounterPage for Page {
    #[inline(always)]
    fn sequence(&self) -> u32 {
        self.sequence()
    }

    #[inline(always)]
    fn index(&self) -> u32 {
        let index = self.published_index();
        #[cfg(target_arch = "x86_64")]
        if !self.readable.has(index) {
            return 0;
        }
        index
    }

    #[inline(always)]
    fn offset(&self) -> u64 {
        self.field::<_, { offset_of!(Header, offset) }>()
    }

    #[inline(always)]
    fn unused_bits(&self) -> u32 {
        self.unused_bits
    }

    #[inline(always)]
    unsafe fn register(&self, register: u32) -> u64 {
        // SAFETY: the kernel publishes an index only where it allows the read, the caller has just
        // read this one, and `Page` never leaves the thread that opened the event.
        unsafe { arch::counter(register) }
    }
}

impl Drop for Page {
    fn drop(&mut self) {
        // In a forked child, the address may belong to something else by now.
        if self.generation.is_current() {
            // SAFETY: our own mapping, to which no reference remains.
            unsafe { libc::munmap(self.header.as_ptr().cast(), self.bytes) };
        }
    }
}
