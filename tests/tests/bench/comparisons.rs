use std::time::{Duration, Instant};

use perfscope::bench::{Compare, Verdict, compare};
use perfscope_tests::run_instructions;

#[inline(never)]
fn work(rounds: u64) {
    run_instructions(rounds);
}

#[test]
fn time_tells_a_large_change_either_way_and_says_what_it_includes() {
    let by_time = Compare::new().by_time().threshold(0.2);
    let slower = by_time.run(|| work(10_000), || work(30_000));
    assert_eq!(slower.verdict(), Verdict::Regressed, "{slower}");
    assert!(slower.to_string().contains("layout"));
    assert_eq!(
        by_time.run(|| work(30_000), || work(10_000)).verdict(),
        Verdict::Improved
    );
    assert_eq!(
        by_time.run(|| work(10_000), || work(10_000)).verdict(),
        Verdict::Same
    );
}

#[test]
fn a_large_cost_that_comes_seldom_is_not_the_same() {
    let mut last = Instant::now();
    let with_pauses = || {
        work(10_000);
        if last.elapsed() > Duration::from_millis(10) {
            std::thread::sleep(Duration::from_millis(30));
            last = Instant::now();
        }
    };
    let comparison = Compare::new()
        .by_time()
        .threshold(0.05)
        .run(|| work(10_000), with_pauses);
    assert_eq!(comparison.verdict(), Verdict::Regressed, "{comparison}");
}

#[test]
fn too_little_evidence_is_inconclusive() {
    let mut calls = 0;
    let erratic = || {
        calls += 1;
        std::thread::sleep(Duration::from_millis(if calls % 4 == 0 { 40 } else { 2 }));
    };
    let steady = || std::thread::sleep(Duration::from_millis(10));
    let comparison = Compare::new()
        .by_time()
        .time_limit(Duration::ZERO)
        .run(steady, erratic);
    assert_eq!(comparison.verdict(), Verdict::Inconclusive, "{comparison}");
}

mod pmu {
    use super::*;

    #[test]
    #[ignore = "needs a PMU"]
    fn instructions_tell_half_a_percent_between_separate_copies() {
        let same = compare(|| run_instructions(10_000), || run_instructions(10_000));
        assert_eq!(same.verdict(), Verdict::Same, "{same}");
        let slower = compare(|| run_instructions(10_000), || run_instructions(10_051));
        assert_eq!(slower.verdict(), Verdict::Regressed, "{slower}");
        assert_eq!(slower.judged_by().name(), "instructions:u");
        assert!(
            (slower.judged_by().relative() - 0.0051).abs() < 0.0001,
            "{slower}"
        );
        assert!(!slower.to_string().contains("layout"));
    }
}
