use std::sync::Barrier;
use std::thread;

use perfscope::{Counters, Source, profile, report, scope};
use perfscope_tests::*;

/// Keeps 1,000 measuring threads alive at once, and gives how many descriptors they then hold.
fn crowd() -> usize {
    let barrier = Barrier::new(1001);
    warm_up();
    let descriptors = thread::scope(|threads| {
        for _ in 0..1000 {
            let work = || {
                warm_up();
                {
                    scope!("crowd", minor_faults);
                    touch(3);
                }
                barrier.wait();
                barrier.wait();
            };
            thread::Builder::new()
                .stack_size(512 << 10)
                .spawn_scoped(threads, work)
                .unwrap();
        }
        barrier.wait();
        (perf_descriptors(), barrier.wait()).0
    });
    let report = report();
    let crowd = report.region("crowd").unwrap();
    assert_eq!(
        (
            crowd.calls(),
            crowd.total("faults"),
            crowd.total("minor-faults")
        ),
        (1000, Some(3000), Some(3000))
    );
    descriptors
}

#[test]
fn a_thousand_threads_take_a_quarter_of_the_descriptors() {
    let child = Child::of(|| {
        limit(1024, 8 << 20);
        assert!((200..=256).contains(&crowd()));
        let report = report();
        assert_eq!(
            report.region("crowd").unwrap().reading("faults").source(),
            Some(Source::Mixed)
        );
        assert!(
            report.notes().iter().any(|note| note.contains("ulimit -n")),
            "{report}"
        );
    });
    skip_unless!(has_perf(), "needs perf_event_open");
    child.run(&[]);
}

#[test]
fn threads_past_the_locked_memory_still_count() {
    let child = Child::of(|| {
        limit(1024, 0);
        // A user of its own, since the allowance is shared with that user's other processes.
        become_user(65_533);
        assert!(crowd() <= 256);
        let notes = report().notes().concat();
        assert!(
            notes.contains("ulimit -l") || notes.contains("ulimit -n"),
            "{notes}"
        );
    });
    skip_unless!(
        has_perf() && is_root(),
        "needs perf_event_open, and root to become another user"
    );
    child.run(&[]);
}

#[test]
fn short_threads_leave_descriptors_and_memory_flat() {
    let child = Child::of(|| {
        let churn = |threads| {
            (0..threads).for_each(|_| thread::spawn(|| drop(Counters::start())).join().unwrap());
            resident_bytes()
        };
        let threads: u64 =
            std::env::var("PERFSCOPE_TEST_THREADS").map_or(5000, |count| count.parse().unwrap());
        let (before, after) = (churn(1000), churn(threads));
        assert!(after < before + (1 << 20), "{before} grew to {after}");
        assert_eq!(perf_descriptors(), 0);
        assert_eq!(
            report().regions().map(|region| region.calls()).sum::<u64>(),
            1000 + threads
        );
    });
    child.run(&[]);
}

#[test]
fn recursion_100_000_deep_is_one_node() {
    #[profile]
    fn deep(levels: u32) {
        if levels > 1 {
            deep(std::hint::black_box(levels - 1));
        }
    }
    let descend = |levels| {
        thread::Builder::new()
            .stack_size(1 << 28)
            .spawn(move || deep(levels))
            .unwrap()
            .join()
    };
    descend(100_000).unwrap();
    let whole = report();
    let region = whole.region("deep").unwrap();
    assert_eq!(
        (region.calls(), shape(&whole, "deep")),
        (100_000, "deep".to_owned())
    );
    assert_eq!(region.total("wall"), region.max("wall"));
    assert_eq!(region.total("faults"), region.exclusive("faults"));

    descend(300_000).unwrap();
    assert!(
        report()
            .region("deep")
            .unwrap()
            .reading("wall")
            .to_string()
            .contains("262144 open regions")
    );
}

#[test]
fn a_million_names_end_in_one_overflow_entry() {
    let child = Child::of(|| {
        let enter = |names: std::ops::Range<u32>| {
            for name in names {
                scope!(format!("user {name}"), task_clock);
            }
            resident_bytes()
        };
        let (at_the_cap, at_the_end) = (enter(0..100_000), enter(100_000..1_000_000));
        assert!(
            at_the_end < at_the_cap + (4 << 20),
            "{at_the_cap} grew to {at_the_end}"
        );
        {
            scope!("a literal is never refused");
        }
        let report = report();
        assert_eq!(report.regions().count(), 16_384 + 2);
        assert_eq!(
            report.region("(overflow)").unwrap().calls(),
            1_000_000 - 16_384
        );
        assert!(
            report
                .notes()
                .iter()
                .any(|note| note.contains("16384 run-time names"))
        );
    });
    child.run(&[]);
}

#[test]
fn guards_past_their_limits_are_noted_and_leave_other_regions_whole() {
    let child = Child::of(|| {
        for _ in 0..300_000 {
            std::mem::forget(Counters::start());
            scope!("beside the leaks");
        }
        let report = report();
        let region = report.region("beside the leaks").unwrap();
        assert!(region.calls() == 300_000 && region.total("wall").is_some());
        assert!(
            report
                .notes()
                .iter()
                .any(|note| note.contains("open regions"))
        );
    });
    child.run(&[]);
}

#[test]
fn a_first_region_fits_a_small_stack() {
    let small = thread::Builder::new().stack_size(48 << 10);
    let measurement = small
        .spawn(|| Counters::start().stop())
        .unwrap()
        .join()
        .unwrap();
    assert!(measurement.get("task-clock").is_some());
}
