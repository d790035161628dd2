use std::time::Duration;

use perfscope::scope;
use perfscope_tests::{touch, warm_up};

use crate::made_up;

#[test]
fn the_slowest_percent_is_set_beside_the_median() {
    let calls = [vec![(100, 2); 990], vec![(20_000, 80); 10]].concat();
    let report = made_up::report(&[("serve", &calls), ("steady", &[(100, 0); 1000])]);
    let tail = report.region("serve").unwrap().tail().unwrap();
    assert_eq!(
        (tail.calls(), tail.mean("faults"), tail.off_cpu()),
        (10, Some(80.0), Some(0.995))
    );
    assert_eq!(
        tail.to_string(),
        "the slowest 1% took 20.0µs (200x the median), were off the CPU for 99.5% of their time \
         and had 40.0x the page-faults"
    );
    let text = report.to_string();
    assert!(
        text.contains("serve: the slowest 1%") && !text.contains("steady: the"),
        "{text}"
    );
}

#[test]
fn the_sentence_says_how_many_calls_it_is_about() {
    let sentence = |calls: usize| {
        let calls = [vec![(10, 0); calls - 1], vec![(100, 3)]].concat();
        let report = made_up::report(&[("a", &calls)]);
        report
            .region("a")
            .unwrap()
            .tail()
            .map(|tail| tail.to_string())
    };
    assert_eq!(sentence(9), None);
    assert_eq!(
        sentence(10).unwrap(),
        "the slowest of 10 calls took 100ns (10.0x the median) and had 10.0x the CPU time and 3 page-faults (usually none)"
    );
    assert!(
        sentence(5000)
            .unwrap()
            .starts_with("the slowest 32 of 5000 calls")
    );
}

#[test]
fn a_slow_call_keeps_its_own_counters() {
    warm_up();
    for call in 0..500 {
        scope!("one slow call");
        if call == 321 {
            touch(77);
            std::thread::sleep(Duration::from_millis(50));
        }
    }
    let report = perfscope::report();
    let mut slowest = report.region("one slow call").unwrap().slowest();
    let call = slowest
        .find(|call| call.get("page-faults") >= Some(77))
        .unwrap();
    assert!(call.wall() >= Duration::from_millis(50) && call.get("context-switches") >= Some(1));
    assert!(call.get("task-clock").unwrap() < call.wall().as_nanos() as u64 - 40_000_000);
}
