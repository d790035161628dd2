//! What a warm region does not do.

use std::pin::pin;
use std::task::{Context, Poll, Waker};

use perfscope::{Counters, Events, Group, ProfileFuture, profile, scope};
use perfscope_tests::*;

use crate::reentry::ALLOCATIONS;

/// Each way in, 20 times. That is less than a batch, whose folding may grow a histogram.
fn every_kind_of_region(list: &Events) {
    #[profile(minor_faults)]
    fn function() {
        scope!("nested", major_faults);
    }
    for _ in 0..20 {
        function();
        assert!(
            Counters::start_with(list)
                .stop()
                .get("task-clock")
                .is_some()
        );
        let mut is_ready = true;
        let mut future = pin!(
            std::future::poll_fn(|_| {
                is_ready = !is_ready;
                if is_ready {
                    Poll::Ready(())
                } else {
                    Poll::Pending
                }
            })
            .profile_with("future", list)
        );
        while future
            .as_mut()
            .poll(&mut Context::from_waker(Waker::noop()))
            .is_pending()
        {}
    }
}

#[test]
fn a_warm_region_makes_no_allocation() {
    let list = events("minor-faults");
    // Only a fold may allocate, and only until the histograms have grown.
    let tries = (0..400).map(|_| {
        let before = ALLOCATIONS.get();
        every_kind_of_region(&list);
        ALLOCATIONS.get() - before
    });
    let tries: Vec<u64> = tries.collect();
    assert!(tries[0] > 0 && tries[1] == 0, "{tries:?}");
    assert!(
        tries[200..]
            .iter()
            .filter(|&&allocations| allocations > 0)
            .count()
            < 20,
        "{tries:?}"
    );
}

#[test]
fn a_warm_region_makes_no_system_call() {
    let child = Child::of(|| {
        let list = events("minor-faults");
        let switches = Group::open(&events("context-switches")).unwrap();
        let reads = || {
            let io = std::fs::read_to_string("/proc/thread-self/io").unwrap();
            io.lines()
                .find_map(|line| line.strip_prefix("syscr: "))
                .unwrap()
                .parse::<u64>()
                .unwrap()
        };
        (0..100).for_each(|_| every_kind_of_region(&list));
        let of_asking = reads().abs_diff(reads());
        // Any call but those that this test itself needs, and `read`, which it counts, is fatal.
        use libc::*;
        allow_only(&[
            SYS_read,
            SYS_openat,
            SYS_close,
            SYS_statx,
            SYS_fcntl,
            SYS_lseek,
            SYS_getrusage,
            SYS_write,
            SYS_exit_group,
            SYS_mprotect,
        ]);
        switches.restart();
        let before = reads();
        (0..1000).for_each(|_| every_kind_of_region(&list));
        let (reads, switches) = (
            reads() - before - of_asking,
            switches.read().get("cs").unwrap(),
        );
        assert!(
            reads <= switches + 1,
            "{reads} reads for {switches} switches in 100,000 regions"
        );
        // SAFETY: ends the process, with none of the calls that `exit` makes.
        unsafe { _exit(0) }
    });
    skip_unless!(
        has_perf() && std::fs::exists("/proc/thread-self/io").unwrap(),
        "needs perf_event_open and I/O accounting"
    );
    child.run(&[]);
}
