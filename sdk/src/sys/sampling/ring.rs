//! A ring that the kernel writes records to and we drain.

use std::io;
use std::mem::offset_of;
use std::os::fd::{AsFd, AsRawFd};
use std::ptr::NonNull;
use std::sync::atomic::{AtomicUsize, Ordering};

use perf_event_open_sys::bindings::{perf_event_header, perf_event_mmap_page};
use perf_event_open_sys::ioctls;

use crate::sys::{Descriptor, Generation, page_size};

const HEAD: usize = offset_of!(perf_event_mmap_page, data_head);
const TAIL: usize = offset_of!(perf_event_mmap_page, data_tail);

static RINGS: AtomicUsize = AtomicUsize::new(0);

/// Has `event` write to the ring of `owner`, which is for the same CPU or thread.
pub(crate) fn redirect(event: &Descriptor, owner: &Descriptor) -> io::Result<()> {
    // SAFETY: this request takes a descriptor, not a pointer.
    event.control(|fd| unsafe { ioctls::SET_OUTPUT(fd, owner.as_fd().as_raw_fd()) })
}

/// Mapped writable, which tells the kernel never to overwrite what is unread.
/// A forked child has no such mapping, and finds the ring empty.
#[derive(Debug)]
pub(crate) struct Ring {
    page: NonNull<u8>,
    page_size: usize,
    /// Of the data, which follows the page; a power of two.
    size: usize,
    tail: usize,
    /// The record at the tail, if it goes round the end.
    joined: Vec<u8>,
    /// The newest head that has been seen, and the room that was left then.
    newest: (usize, usize),
    generation: Generation,
}

// SAFETY: the mapping belongs to the process, and only `&mut self` moves the tail.
unsafe impl Send for Ring {}

impl Ring {
    /// The kernel refuses a `size` that is not a power of two of pages.
    pub fn map(descriptor: &Descriptor, size: usize) -> io::Result<Self> {
        let page_size = page_size();
        let protection = libc::PROT_READ | libc::PROT_WRITE;
        let page = descriptor.map(page_size + size, protection)?;
        RINGS.fetch_add(1, Ordering::Relaxed);
        Ok(Self {
            page,
            page_size,
            size,
            tail: 0,
            joined: Vec::new(),
            newest: (0, size),
            generation: Generation::current(),
        })
    }

    /// Whether this process has any.
    pub fn exists() -> bool {
        RINGS.load(Ordering::Relaxed) > 0
    }

    /// The head or the tail. They wrap at the word size; on 32 bits the low half comes first.
    fn position(&self, offset: usize) -> Option<&AtomicUsize> {
        // SAFETY: an aligned field of the first page, which this process has mapped while `self`
        // lives, and which the kernel reads and writes whole.
        self.generation
            .is_current()
            .then(|| unsafe { self.page.byte_add(offset).cast().as_ref() })
    }

    /// How many bytes of records wait.
    pub fn unread(&self) -> usize {
        // Acquire pairs with the kernel's barrier between writing a record and moving the head.
        let unread = |head: &AtomicUsize| head.load(Ordering::Acquire).wrapping_sub(self.tail);
        self.position(HEAD).map_or(0, unread).min(self.size)
    }

    /// The unread bytes: those up to the ring's end, and those from its start.
    fn contents(&self) -> (&[u8], &[u8]) {
        let unread = self.unread();
        let start = self.tail & (self.size - 1);
        let first = unread.min(self.size - start);
        // SAFETY: both lie in the data. The kernel wrote them before it moved the head, and leaves
        // them alone until the tail moves, which takes `&mut self`.
        unsafe {
            let data = self.page.add(self.page_size).as_ptr();
            (
                std::slice::from_raw_parts(data.add(start), first),
                std::slice::from_raw_parts(data, unread - first),
            )
        }
    }

    /// The size of the oldest record. Records are aligned, so a header never goes round the end.
    fn first_size(&self) -> Option<usize> {
        let size = self
            .contents()
            .0
            .get(offset_of!(perf_event_header, size)..)?
            .first_chunk()?;
        Some(usize::from(u16::from_ne_bytes(*size)).max(size_of::<perf_event_header>()))
    }

    /// The oldest record.
    pub fn peek(&mut self) -> Option<&[u8]> {
        let size = self.first_size()?;
        let (first, second) = self.contents();
        if first.len() >= size {
            return self.contents().0.get(..size);
        }
        if self.joined.is_empty() {
            self.joined = [first, second.get(..size - first.len())?].concat();
        }
        Some(&self.joined)
    }

    /// About how many bytes were free when the kernel last wrote. If a record then did not fit,
    /// nothing in the ring tells of it.
    pub fn last_room(&self) -> usize {
        self.newest.1
    }

    /// Gives the oldest record's space back to the kernel, and returns its size.
    pub fn pop(&mut self) -> usize {
        let unread = self.unread();
        let head = self.tail.wrapping_add(unread);
        if head != self.newest.0 {
            self.newest = (head, self.size - unread);
        }
        let size = self.first_size().unwrap_or(0).min(unread);
        self.joined.clear();
        self.tail = self.tail.wrapping_add(size);
        if let Some(tail) = self.position(TAIL) {
            // Release keeps our reads of the record before the kernel's next writes there.
            tail.store(self.tail, Ordering::Release);
        }
        size
    }
}

impl Drop for Ring {
    fn drop(&mut self) {
        RINGS.fetch_sub(1, Ordering::Relaxed);
        // In a forked child, the address may belong to something else by now.
        if self.generation.is_current() {
            // SAFETY: our own mapping, to which no reference remains.
            unsafe { libc::munmap(self.page.as_ptr().cast(), self.page_size + self.size) };
        }
    }
}
