//! Guards that do not end in the order that they began.

use std::mem::forget;

use perfscope::{Counters, profile, report, scope};
use perfscope_tests::*;

use crate::faults;

/// Starts a guard, and gives the name of its region.
macro_rules! start {
    () => {
        (Counters::start(), concat!("guards.rs:", line!()))
    };
}

#[test]
fn guards_dropped_out_of_order_each_count_their_own_span() {
    warm_up();
    {
        scope!("around overlapping guards");
        let (first, first_name) = start!();
        touch(1);
        let (second, second_name) = start!();
        touch(10);
        assert_eq!(first.stop().get("page-faults"), Some(11));
        touch(100);
        {
            scope!("inside the second");
            touch(1000);
        }
        assert_eq!(second.stop().get("page-faults"), Some(1110));
        assert_eq!(
            [faults(first_name), faults(second_name)],
            [(1, 11, 1), (1, 1110, 110)]
        );
    }
    let shape = shape(&report(), "around overlapping guards");
    assert_eq!(
        shape,
        "around overlapping guards(guard guard(inside the second))"
    );
}

#[test]
fn a_guard_replaced_in_a_loop_overlaps_its_successor() {
    warm_up();
    let (mut guard, mut name) = (None, "");
    for _ in 0..50 {
        let next = start!();
        (guard, name) = (Some(next.0), next.1);
        touch(2);
    }
    drop(guard);
    assert_eq!(faults(name), (50, 100, 100));
}

#[test]
fn a_leaked_guard_records_nothing_and_adopts_nothing() {
    #[profile]
    fn leaks() {
        touch(1);
        forget(Counters::start());
        touch(2);
    }
    #[profile]
    fn after_the_leak() {
        touch(4);
    }
    warm_up();
    for _ in 0..1000 {
        leaks();
    }
    after_the_leak();
    assert_eq!(faults("leaks"), (1000, 3000, 3000));
    assert_eq!(faults("after_the_leak"), (1, 4, 4));
    let report = report();
    assert_eq!(
        [shape(&report, "leaks"), shape(&report, "after_the_leak")],
        ["leaks", "after_the_leak"]
    );
}

#[test]
fn a_site_that_leaked_once_counts_its_later_calls() {
    let work = |leaks| {
        let (guard, name) = start!();
        touch(5);
        if leaks {
            forget(guard);
        }
        name
    };
    warm_up();
    let name = work(true);
    (0..10).for_each(|_| _ = work(false));
    assert_eq!(faults(name), (10, 50, 50));
}

#[test]
fn recursion_through_a_guard_counts_once() {
    fn descend(levels: u64) -> &'static str {
        let (guard, name) = start!();
        touch(3);
        if levels > 1 {
            descend(levels - 1);
        }
        assert_eq!(guard.stop().get("page-faults"), Some(3 * levels));
        name
    }
    warm_up();
    assert_eq!(faults(descend(8)), (8, 24, 24));
}

#[test]
fn guards_dropped_oldest_first_are_all_recorded_up_to_a_noted_limit() {
    let child = Child::of(|| {
        let hold = |guards| drop((0..guards).map(|_| Counters::start()).collect::<Vec<_>>());
        hold(200);
        assert_eq!(
            report().regions().map(|region| region.calls()).sum::<u64>(),
            200
        );
        hold(1100);
        assert!(
            report()
                .notes()
                .concat()
                .contains("1024 guards that outlived")
        );
    });
    child.run(&[]);
}
