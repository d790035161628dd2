//! When a thread's state is made, lent out and retired.

use std::cell::Cell;
use std::mem::ManuallyDrop;
use std::sync::Arc;
use std::sync::atomic::{
    AtomicBool, AtomicU64, Ordering::Relaxed, Ordering::SeqCst, compiler_fence,
};

use super::edges::EdgeCache;
use super::plan::Plans;
use super::{Thread, tree};
use crate::config::{self, Mode};
use crate::counter::{Bank, Baseline};
use crate::region::journal::Journal;
use crate::region::ledger::Ledger;
use crate::region::registry::Registry;
use crate::region::trail::Walker;
use crate::sys::{self, Generation};

/// The state, out of its cell. While it is, a region that our own work enters, through the
/// allocator, the logger or a signal handler, finds the cell empty and is not measured.
pub(super) type Taken = ManuallyDrop<Box<Thread>>;

thread_local! {
    // Only the last has a destructor, so that the others can be used at any time and cost one load.
    static CURRENT: Cell<Option<Taken>> = const { Cell::new(None) };
    /// Whether an empty `CURRENT` means that we are busy, not that there is no state.
    static IS_CLAIMED: Cell<bool> = const { Cell::new(false) };
    static STAGE: Cell<Stage> = const { Cell::new(Stage::Running) };
    static REAPER: Reaper = const { Reaper };
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    Running,
    /// Its state will be retired after the thread-local destructors, which may enter regions.
    Watched,
    Ended,
}

/// A state from before a fork is left out for good, and leaked: its pages are gone.
#[inline(always)]
pub(super) fn take() -> Option<Taken> {
    let taken = CURRENT.with(|current| current.replace(None))?;
    compiler_fence(SeqCst);
    if !taken.generation.is_current() {
        IS_CLAIMED.replace(false);
        return None;
    }
    Some(taken)
}

#[inline(always)]
pub(super) fn put_back(taken: Taken) {
    compiler_fence(SeqCst);
    // `LocalKey::set` would bring a call that initialises it, and registers saved for that.
    CURRENT.with(|current| current.replace(Some(taken)));
}

/// None if this thread has no state, or we are already at work on it.
#[inline(always)]
pub(crate) fn with_thread<T>(work: impl FnOnce(&mut Thread) -> T) -> Option<T> {
    let mut taken = take()?;
    let result = work(&mut taken);
    put_back(taken);
    Some(result)
}

/// Runs `work` with no region measured, as anything that holds our locks must.
pub(crate) fn unmeasured<T>(work: impl FnOnce() -> T) -> T {
    struct Restore(Option<Taken>, bool);
    impl Drop for Restore {
        fn drop(&mut self) {
            IS_CLAIMED.set(self.1);
            CURRENT.set(self.0.take());
        }
    }
    let _restore = Restore(take(), IS_CLAIMED.replace(true));
    work()
}

/// Makes this thread's state, if it has none and should.
pub(super) fn start() {
    start_in(Registry::get);
}

/// The same, with the registry that it records in.
pub(in crate::region) fn start_in(registry: fn() -> &'static Registry) {
    with_thread(|_| ());
    if IS_CLAIMED.replace(true) {
        return;
    }
    if config::mode() == Mode::Off {
        return IS_CLAIMED.set(false);
    }
    static HAS_STARTED: AtomicBool = AtomicBool::new(false);
    if !HAS_STARTED.load(Relaxed) {
        // Threads may race to here. The handler is harmless twice, and the hook sees to itself.
        sys::in_forked_child(forget_parent);
        crate::runtime::start();
        HAS_STARTED.store(true, Relaxed);
    }
    if STAGE.get() == Stage::Running && sys::after_destructors(reap) {
        STAGE.set(Stage::Watched);
    }
    let is_late = STAGE.get() == Stage::Ended;
    if !is_late {
        let _ = REAPER.try_with(|_| ());
    }
    put_back(ManuallyDrop::new(Thread::new(registry(), is_late)));
}

/// Hands the thread's totals to the registry, and closes its counters.
pub(super) fn retire(thread: Taken) {
    let thread = ManuallyDrop::into_inner(thread);
    // A thread is often named only after its first allocation.
    thread.journal.books().name = sys::thread_name();
    thread.registry.roster.leave(&thread.journal);
    drop(thread);
    IS_CLAIMED.set(false);
}

/// Dropped among the thread-local destructors, and by `exit`, which runs no others.
struct Reaper;

impl Drop for Reaper {
    fn drop(&mut self) {
        config::leave_logger_alone();
        with_thread(Thread::end_open_blocks);
        if STAGE.get() != Stage::Watched {
            reap(std::ptr::null_mut());
        }
    }
}

extern "C" fn reap(_: *mut std::ffi::c_void) {
    config::leave_logger_alone();
    STAGE.set(Stage::Ended);
    if let Some(thread) = take() {
        retire(thread);
    }
}

/// Runs in a forked child, whose one thread has its parent's state but not its mappings.
extern "C" fn forget_parent() {
    CURRENT.set(None);
    IS_CLAIMED.set(false);
    sys::close_inherited_descriptors();
}

impl Thread {
    fn new(registry: &'static Registry, is_late: bool) -> Box<Self> {
        /// Each state numbers its regions from a start of its own, so that no guard from another
        /// thread or an earlier state can match one.
        static NEXT_START: AtomicU64 = AtomicU64::new(1);
        let last_token = NEXT_START.fetch_add(1, Relaxed).reverse_bits() >> 1;

        let (baseline, columns, fault_event) = Baseline::open();
        let ledger = Ledger::new(sys::thread_id(), sys::thread_name(), registry.is_reported);
        let journal = Arc::new(Journal::new(ledger));
        registry.roster.join(&journal);
        Box::new(Self {
            generation: Generation::current(),
            baseline,
            context: tree::ROOT,
            frames: Vec::new(),
            depth: 0,
            last_token,
            claimed_wall: 0,
            cache: EdgeCache::with_room_for(0),
            journal,
            trail: Walker::new(),
            registry,
            bank: Bank::beside_baseline(&columns, &fault_event),
            probes: Vec::new(),
            marks: Default::default(),
            claimed: Default::default(),
            notes: Vec::new(),
            nodes: Vec::new(),
            children: Default::default(),
            variants: Default::default(),
            plans: Plans::new(columns),
            spare_carries: Vec::new(),
            outlived: 0,
            is_late,
            is_calibrating: false,
        })
    }
}
