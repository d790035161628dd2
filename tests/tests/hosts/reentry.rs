//! Regions entered from code that perfscope itself calls, or that runs as a thread or process ends.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::thread;

use perfscope::{Counters, report, scope};
use perfscope_tests::*;

static PROFILES_ALLOCATIONS: AtomicBool = AtomicBool::new(false);
thread_local!(pub static ALLOCATIONS: Cell<u64> = const { Cell::new(0) });

struct Watched;

#[global_allocator]
static ALLOCATOR: Watched = Watched;

// SAFETY: every request goes to the system's allocator unchanged.
unsafe impl GlobalAlloc for Watched {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        let _guard = PROFILES_ALLOCATIONS.load(Relaxed).then(Counters::start);
        // SAFETY: the caller's promises are the same.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        let _guard = PROFILES_ALLOCATIONS.load(Relaxed).then(Counters::start);
        // SAFETY: the caller's promises are the same.
        unsafe { System.dealloc(pointer, layout) }
    }
}

fn calls(region: &str) -> u64 {
    report().region(region).map_or(0, |region| region.calls())
}

#[test]
fn from_the_allocator() {
    let child = Child::of(|| {
        PROFILES_ALLOCATIONS.store(true, Relaxed);
        let allocate = || {
            scope!("allocates", minor_faults);
            (0..5000).for_each(|size| drop(std::hint::black_box(Box::new(size))));
        };
        thread::scope(|threads| {
            (0..4).for_each(|_| _ = threads.spawn(|| (allocate(), report().to_string())))
        });
        let report = report();
        let parent = report
            .roots()
            .find(|node| node.name() == "allocates")
            .unwrap();
        assert_eq!(
            parent.children().map(|child| child.calls()).sum::<u64>(),
            4 * 2 * 5000
        );
        perfscope::reset();
    });
    child.run(&[("PERFSCOPE_OUT", "stderr"), ("PERFSCOPE_LOG", "trace")]);
}

#[test]
fn from_the_logger() {
    struct Logger(AtomicU64);
    impl log::Log for Logger {
        fn enabled(&self, _: &log::Metadata) -> bool {
            true
        }
        fn log(&self, record: &log::Record) {
            scope!("logging", minor_faults);
            self.0
                .fetch_add((record.target() == "perfscope").into(), Relaxed);
        }
        fn flush(&self) {}
    }
    let child = Child::of(|| {
        static LOGGER: Logger = Logger(AtomicU64::new(0));
        log::set_logger(&LOGGER).unwrap();
        log::set_max_level(log::LevelFilter::Trace);
        thread::spawn(|| (0..3).for_each(|_| log::info!("from the host")))
            .join()
            .unwrap();
        assert_eq!(calls("logging"), 3);
        assert!(LOGGER.0.load(Relaxed) > 0);
        drop(perfscope::Group::open(&events("page-faults")));
        crate::measure_known_work();
    });
    child.run(&[]);
}

/// Enters a region when it is dropped.
struct OnDrop(&'static str);

impl Drop for OnDrop {
    fn drop(&mut self) {
        scope!(self.0);
        touch(6);
    }
}

#[test]
fn from_destructors_before_and_after_our_own() {
    let child = Child::of(|| {
        thread_local! {
            static EARLY: OnDrop = const { OnDrop("destructor") };
            static LATE: OnDrop = const { OnDrop("destructor") };
        }
        let register = || {
            (
                warm_up(),
                EARLY.with(|_| ()),
                drop(Counters::start()),
                LATE.with(|_| ()),
            )
        };
        (0..10).for_each(|_| _ = thread::spawn(register).join().unwrap());
        assert_eq!(
            report().region("destructor").unwrap().total("faults"),
            Some(120)
        );
        assert_eq!((calls("destructor"), perf_descriptors()), (20, 0));
    });
    child.run(&[]);
}

#[test]
fn from_an_unwind() {
    let unwind = || {
        scope!("unwinding");
        let _cleanup = OnDrop("cleanup");
        std::panic::resume_unwind(Box::new(()))
    };
    thread::spawn(unwind).join().unwrap_err();
    assert_eq!(shape(&report(), "unwinding"), "unwinding(cleanup)");
}

#[test]
fn from_atexit() {
    extern "C" fn handler() {
        drop(OnDrop("in atexit"));
    }
    let child = Child::of(|| {
        perfscope::prepare_thread();
        // SAFETY: a safe function that lives as long as the program.
        unsafe { libc::atexit(handler) };
    });
    assert!(
        child
            .run(&[("PERFSCOPE_OUT", "stderr")])
            .stderr
            .contains("in atexit")
    );
}

#[test]
fn a_logger_is_left_alone_once_its_thread_locals_may_be_gone() {
    struct Buffered;
    impl log::Log for Buffered {
        fn enabled(&self, _: &log::Metadata) -> bool {
            true
        }
        fn log(&self, record: &log::Record) {
            thread_local!(static LINE: Cell<String> = const { Cell::new(String::new()) });
            LINE.set(record.args().to_string());
        }
        fn flush(&self) {}
    }
    let child = Child::of(|| {
        thread_local!(static GROUP: Cell<Option<perfscope::Group>> = const { Cell::new(None) });
        log::set_logger(&Buffered).unwrap();
        log::set_max_level(log::LevelFilter::Debug);
        thread::spawn(|| drop(OnDrop("logged"))).join().unwrap();
        thread::spawn(|| {
            GROUP.with(|group| group.set(perfscope::Group::open(&events("faults")).ok()))
        })
        .join()
        .unwrap();
        assert_eq!((calls("logged"), perf_descriptors()), (1, 0));
    });
    child.run(&[]);
}

#[test]
fn first_from_a_c_librarys_destructor() {
    extern "C" fn destructor(_: *mut libc::c_void) {
        drop(OnDrop("in a key's destructor"));
    }
    let child = Child::of(|| {
        let mut key = 0;
        // SAFETY: writes one key, whose destructor is a safe function.
        unsafe { libc::pthread_key_create(&mut key, Some(destructor)) };
        // SAFETY: that key, with a value that is never read through.
        let set = move || unsafe { libc::pthread_setspecific(key, std::ptr::dangling()) };
        (0..20).for_each(|_| assert_eq!(thread::spawn(set).join().unwrap(), 0));
        assert_eq!(
            (calls("in a key's destructor"), perf_descriptors()),
            (20, 0)
        );
        assert!(report().threads().all(|thread| thread.has_ended()));
    });
    child.run(&[]);
}

#[test]
fn between_a_failed_call_and_the_read_of_errno() {
    let read = || {
        std::fs::read_dir("/dev/null").unwrap_err();
        for _ in 0..2000 {
            scope!("keeps errno", "4000000:1");
        }
        std::io::Error::last_os_error().raw_os_error()
    };
    assert_eq!(thread::spawn(read).join().unwrap(), Some(libc::ENOTDIR));
}
