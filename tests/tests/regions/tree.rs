//! Total and exclusive counts in a call tree.

use std::panic::catch_unwind;

use perfscope::{profile, report, scope};
use perfscope_tests::*;

use crate::faults;

#[test]
fn exclusive_is_the_total_less_the_regions_inside() {
    #[profile]
    fn trunk() {
        touch(1);
        branch();
        branch();
        leaf();
    }
    #[profile]
    fn branch() {
        touch(10);
        leaf();
    }
    #[profile]
    fn leaf() {
        touch(100);
    }
    warm_up();
    trunk();
    assert_eq!(
        [faults("trunk"), faults("branch"), faults("leaf")],
        [(1, 321, 1), (2, 220, 20), (3, 300, 300)]
    );
    let report = report();
    assert_eq!(shape(&report, "trunk"), "trunk(branch(leaf) leaf)");
    let trunk = report
        .roots()
        .find(|node| node.name().ends_with("trunk"))
        .unwrap();
    let children: u64 = trunk
        .children()
        .map(|child| child.total("wall").unwrap())
        .sum();
    assert_eq!(
        trunk.total("wall"),
        Some(children + trunk.exclusive("wall").unwrap())
    );
}

#[test]
fn recursion_counts_once() {
    #[profile]
    fn countdown(n: u32) {
        touch(2);
        if n > 0 {
            countdown(n - 1);
        }
    }
    #[profile]
    fn even(n: u32) {
        touch(1);
        if n > 0 { odd(n - 1) } else { bottom() }
    }
    #[profile]
    fn odd(n: u32) {
        touch(10);
        even(n - 1);
    }
    #[profile]
    fn bottom() {
        touch(100);
    }
    warm_up();
    countdown(9);
    even(6);
    assert_eq!(faults("countdown"), (10, 20, 20));
    assert_eq!(
        [faults("even"), faults("odd"), faults("bottom")],
        [(4, 134, 4), (3, 133, 30), (1, 100, 100)]
    );
    let report = report();
    assert_eq!(shape(&report, "countdown"), "countdown");
    assert_eq!(shape(&report, "even"), "even(odd(bottom even))");
}

#[test]
fn early_returns_and_panics_end_their_regions() {
    #[profile]
    fn returns_early() -> Option<()> {
        touch(3);
        None?;
        unreachable!()
    }
    #[profile]
    fn unwinds() {
        scope!("unwound scope");
        touch(4);
        std::panic::resume_unwind(Box::new(()));
    }
    #[profile]
    fn survivor() {
        returns_early();
        catch_unwind(unwinds).unwrap_err();
        returns_early();
    }
    warm_up();
    catch_unwind(|| std::panic::resume_unwind(Box::new(()))).unwrap_err();
    survivor();
    assert_eq!(
        [faults("returns_early"), faults("unwound scope")],
        [(2, 6, 6), (1, 4, 4)]
    );
    assert_eq!(
        shape(&report(), "survivor"),
        "survivor(returns_early unwinds(unwound scope))"
    );
}

#[test]
fn a_region_that_asks_for_other_events_is_still_left_out_of_its_parents_exclusive() {
    #[profile(minor_faults)]
    fn asks_minor() {
        touch(5);
        asks_major();
    }
    #[profile(major_faults)]
    fn asks_major() {
        touch(7);
    }
    warm_up();
    asks_minor();
    asks_major();
    let report = report();
    let (outer, inner) = (
        report.region("asks_minor").unwrap(),
        report.region("asks_major").unwrap(),
    );
    assert_eq!(
        (outer.total("minor-faults"), outer.exclusive("minor-faults")),
        (Some(12), Some(5))
    );
    assert_eq!(
        (outer.total("major-faults"), inner.total("major-faults")),
        (None, Some(0))
    );
    let half = perfscope::Value::Partial {
        count: 7,
        coverage: 0.5,
    };
    assert_eq!(
        (
            inner.total("minor-faults"),
            inner.reading("minor-faults").value()
        ),
        (None, &half)
    );
}

#[test]
fn an_open_region_holds_its_finished_children() {
    scope!("still open");
    {
        scope!("finished inside");
    }
    let report = report();
    assert!(report.region("still open").is_none());
    assert_eq!(shape(&report, "still open"), "still open(finished inside)");
}

#[test]
fn random_trees_add_up() {
    const NAMES: usize = 5;
    /// Gives the call's faults, and adds to each name's calls, total and exclusive.
    fn call(
        seed: &mut u64,
        open: &mut Vec<usize>,
        names: &[String],
        truth: &mut [(u64, u64, u64)],
    ) -> u64 {
        *seed = seed
            .wrapping_mul(6_364_136_223_846_793_005)
            .wrapping_add(1_442_695_040_888_963_407);
        let (name, own, children) = (
            (*seed >> 33) as usize % NAMES,
            (*seed >> 43) % 3,
            (*seed >> 53) % 4,
        );
        scope!(names[name]);
        if own > 0 {
            touch(own as usize);
        }
        open.push(name);
        let children = if open.len() < 7 { children } else { 0 };
        let total = own
            + (0..children)
                .map(|_| call(seed, open, names, truth))
                .sum::<u64>();
        open.pop();
        let (calls, sum, exclusive) = truth[name];
        truth[name] = (
            calls + 1,
            sum + if open.contains(&name) { 0 } else { total },
            exclusive + own,
        );
        total
    }
    let names: Vec<_> = (0..NAMES).map(|name| format!("random {name}")).collect();
    let (mut seed, mut open, mut truth) = (1, Vec::with_capacity(8), [(0, 0, 0); NAMES]);
    warm_up();
    (0..100).for_each(|_| _ = call(&mut seed, &mut open, &names, &mut truth));
    assert_eq!(
        names.iter().map(|name| faults(name)).collect::<Vec<_>>(),
        truth
    );
}

#[test]
fn a_region_inside_its_namesake_may_ask_for_more() {
    let inner = || {
        scope!("below namesakes", task_clock);
        touch(10);
    };
    warm_up();
    {
        scope!("namesake", task_clock);
        inner();
        scope!("namesake", minor_faults);
        touch(1);
        inner();
    }
    let exclusive = report()
        .region("namesake")
        .unwrap()
        .exclusive_reading("minor-faults");
    assert!(
        matches!(
            exclusive.value(),
            perfscope::Value::Partial { count: 1, .. }
        ),
        "{exclusive:?}"
    );
}
