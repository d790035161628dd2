//! What a report sees, and how it reads.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::*};
use std::sync::{Barrier, mpsc};
use std::thread;

use perfscope::{profile, report, reset, scope};
use perfscope_tests::*;

#[test]
fn quantiles_are_per_call() {
    warm_up();
    for pages in (1..=100).chain([1000]) {
        scope!("spread");
        touch(pages);
    }
    for _ in 0..99 {
        scope!("spread");
    }
    let report = report();
    let spread = report.region("spread").unwrap();
    let quantiles =
        [0.0, 0.495, 0.5, 0.75, 0.99, 1.0].map(|share| spread.quantile("faults", share).unwrap());
    assert_eq!(quantiles, [0, 0, 1, 51, 99, 1000]);
    assert_eq!(
        (spread.max("faults"), spread.quantile("faults", 1.5)),
        (Some(1000), None)
    );
    assert_eq!(
        spread
            .distribution("wall")
            .iter()
            .map(|bucket| bucket.1)
            .sum::<u64>(),
        200
    );
}

#[test]
fn every_finished_call_of_a_busy_thread_is_seen() {
    let (finished, stop) = (AtomicU64::new(0), AtomicBool::new(false));
    let calls = || report().region("busy").map_or(0, |region| region.calls());
    thread::scope(|threads| {
        for _ in 0..2 {
            threads.spawn(|| {
                while !stop.load(Relaxed) {
                    {
                        scope!("busy");
                    }
                    finished.fetch_add(1, Release);
                }
            });
        }
        let counts: Vec<_> = (0..20)
            .map(|_| [finished.load(Acquire), calls(), finished.load(Acquire) + 2])
            .collect();
        stop.store(true, Relaxed);
        assert!(counts.iter().all(|counts| counts.is_sorted()), "{counts:?}");
    });
    let report = report();
    let busy = report.region("busy").unwrap();
    assert_eq!(busy.calls(), finished.into_inner());
    assert_eq!(
        busy.distribution("task-clock")
            .iter()
            .map(|bucket| bucket.1)
            .sum::<u64>(),
        busy.calls()
    );
}

#[test]
fn idle_and_ended_threads_are_seen_together_and_apart() {
    let barrier = Barrier::new(2);
    let work = |pages| {
        warm_up();
        scope!("on two threads");
        touch(pages);
    };
    let report = thread::scope(|threads| {
        let named = |name: &str| thread::Builder::new().name(name.to_owned());
        named("has ended")
            .spawn_scoped(threads, || work(3))
            .unwrap()
            .join()
            .unwrap();
        named("is idle")
            .spawn_scoped(threads, || (work(4), barrier.wait(), barrier.wait()))
            .unwrap();
        barrier.wait();
        (report(), barrier.wait()).0
    });
    assert_eq!(
        report.region("on two threads").unwrap().total("faults"),
        Some(7)
    );
    for (name, has_ended, faults) in [("has ended", true, 3), ("is idle", false, 4)] {
        let thread = report
            .threads()
            .find(|thread| thread.name() == name)
            .unwrap();
        let own = thread.report();
        assert_eq!(
            (
                thread.has_ended(),
                own.region("on two threads").unwrap().total("faults")
            ),
            (has_ended, Some(faults))
        );
    }
}

#[test]
fn reset_forgets_finished_calls_on_all_threads() {
    let child = Child::of(|| {
        let work = |pages| {
            warm_up();
            scope!("work");
            touch(pages);
        };
        let ((ask, asked), (answer, answered)) = (mpsc::channel(), mpsc::channel());
        thread::spawn(move || asked.iter().map(work).try_for_each(|()| answer.send(())));
        let on_live_thread = |pages| (ask.send(pages), answered.recv());
        thread::spawn(move || work(50)).join().unwrap();
        _ = on_live_thread(60);
        {
            scope!("open across the reset");
            reset();
            assert_eq!(report().regions().count(), 0);
        }
        _ = on_live_thread(2);
        let report = report();
        let work = report.region("work").unwrap();
        assert_eq!(
            (
                work.calls(),
                work.max("faults"),
                work.distribution("faults")
            ),
            (1, Some(2), vec![(2, 1)])
        );
        assert_eq!(report.region("open across the reset").unwrap().calls(), 1);
    });
    child.run(&[]);
}

#[test]
fn a_region_is_found_by_a_unique_end_of_its_name() {
    struct Left;
    struct Right<T>(T);
    #[profile]
    impl Left {
        fn twin(&self) {}
    }
    #[profile]
    impl<T> Right<T> {
        fn twin(&self) {}
    }
    Left.twin();
    Right(1).twin();
    Right("generic instances are one region").twin();
    let report = report();
    let calls = |name| report.region(name).map(|region| region.calls());
    assert_eq!(
        ["Left::twin", "Right::twin", "twin", "ight::twin"].map(calls),
        [Some(1), Some(2), None, None]
    );
    assert!(
        report
            .region("Left::twin")
            .unwrap()
            .name()
            .starts_with("regions::reports::")
    );
}

#[test]
fn the_text_fits_the_terminal_and_tells_each_cause_once() {
    let child = Child::of(|| {
        for name in ["a\u{1b}[2J\nb", &"long ".repeat(60)] {
            scope!(name, "4000000:1", "4000000:2");
            scope!("inner", "4000000:1");
        }
        eprint!("{}", report());
    });
    for width in [80, 120] {
        let text = child.run(&[("COLUMNS", &width.to_string())]).stderr;
        assert!(
            text.lines().all(|line| line.chars().count() <= width),
            "{text}"
        );
        assert!(
            text.contains(r"a\u{1b}") && !text.contains('\u{1b}'),
            "{text}"
        );
        let words = text.split_whitespace().collect::<Vec<_>>().join(" ");
        assert!(
            words.contains("region calls total excl p50 p99 max on-CPU off-CPU"),
            "{text}"
        );
        assert_eq!(words.matches("are unavailable").count(), 1, "{text}");
        assert!(words.contains("Measuring adds about"), "{text}");
    }
}

#[test]
fn methods_of_one_name_from_two_traits_are_two_regions() {
    use std::fmt::{Debug, Display, Formatter, Result};
    struct Shown;
    #[profile]
    impl Display for Shown {
        fn fmt(&self, f: &mut Formatter) -> Result {
            f.write_str("a")
        }
    }
    #[profile]
    impl Debug for Shown {
        fn fmt(&self, f: &mut Formatter) -> Result {
            f.write_str("b")
        }
    }
    assert_eq!(format!("{Shown}{Shown:?}{Shown:?}"), "abb");
    let report = report();
    let calls =
        ["Shown::fmt", "Shown::fmt (as Debug)"].map(|name| report.region(name).unwrap().calls());
    assert_eq!(calls, [1, 2]);
}

#[test]
fn the_stated_overhead_is_never_nothing() {
    let child = Child::of(|| {
        drop(perfscope::Counters::start());
        let notes = report().notes().concat();
        assert!(
            notes.contains("Measuring adds about") && !notes.contains("about 0"),
            "{notes}"
        );
    });
    (0..10).for_each(|_| _ = child.run(&[]));
}
