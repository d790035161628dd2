//! Telling a forked child from its parent.

use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU32, Ordering::Relaxed};

const LARGEST_PAGE: usize = if cfg!(perf_events) { 64 << 10 } else { 0 };

/// A word with a page to itself, which the kernel zeroes in any child, even one that runs no `fork`
/// handlers. It has margins, since not every loader would honour so large an alignment.
#[repr(C)]
struct Wiped {
    below: [AtomicU8; LARGEST_PAGE],
    word: AtomicU32,
    above: [AtomicU8; LARGEST_PAGE],
}

/// This process's generation, or 0 until that is asked for.
static GENERATION: Wiped = Wiped {
    below: [const { AtomicU8::new(0) }; LARGEST_PAGE],
    word: AtomicU32::new(0),
    above: [const { AtomicU8::new(0) }; LARGEST_PAGE],
};

/// The process that something was made in. A forked child must leave its parent's counters alone,
/// and has none of their mappings.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Generation(u32);

impl Generation {
    pub fn current() -> Self {
        if GENERATION.word.load(Relaxed) == 0 {
            Self::begin();
        }
        Self(GENERATION.word.load(Relaxed))
    }

    /// Threads may race to here, so that none goes on unwatched.
    #[cold]
    fn begin() {
        static LATEST: AtomicU32 = AtomicU32::new(0);
        static IS_WATCHING: AtomicBool = AtomicBool::new(false);
        extern "C" fn end() {
            GENERATION.word.store(0, Relaxed);
        }
        if !IS_WATCHING.load(Relaxed) {
            in_forked_child(end);
            #[cfg(perf_events)]
            if let size @ ..=LARGEST_PAGE = super::page_size() {
                let page = GENERATION.word.as_ptr().map_addr(|word| word / size * size);
                // SAFETY: the page lies within `GENERATION`, for which zeroes are valid.
                unsafe { libc::madvise(page.cast(), size, libc::MADV_WIPEONFORK) };
            }
            IS_WATCHING.store(true, Relaxed);
        }
        super::forget_inherited_descriptors();
        let next = LATEST.fetch_add(1, Relaxed) + 1;
        let _ = GENERATION.word.compare_exchange(0, next, Relaxed, Relaxed);
    }

    #[inline(always)]
    pub fn is_current(self) -> bool {
        self.0 == GENERATION.word.load(Relaxed)
    }
}

/// Has the child of every `fork` call `handler`, which must not lock or allocate.
pub(crate) fn in_forked_child(handler: extern "C" fn()) {
    #[cfg(unix)]
    // SAFETY: `handler` is a safe function that lives as long as this library.
    unsafe {
        libc::pthread_atfork(None, None, Some(handler));
    }
    #[cfg(not(unix))]
    let _ = handler;
}
