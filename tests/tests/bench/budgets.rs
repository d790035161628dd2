use std::panic::{UnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use perfscope::assert_budget;
use perfscope_tests::{Child, has_perf, run_instructions, skip_unless, touch, warm_up};

#[track_caller]
fn assert_fails(words: &str, test: impl FnOnce() + UnwindSafe) {
    let message = *catch_unwind(test)
        .unwrap_err()
        .downcast::<String>()
        .unwrap();
    assert!(message.contains(words), "{message}");
}

#[test]
fn each_sign_is_exact() {
    Child::of(|| {
        warm_up();
        assert_eq!(assert_budget!(page_faults == 0; || 42), 42);
        assert_budget!(page_faults == 3, "faults" <= 3, minor_faults < 4; || touch(3));
        assert_fails(
            "counted 3, but must be under 3",
            || assert_budget!(faults < 3; || touch(3)),
        );
        assert_fails("at most 2", || assert_budget!(faults <= 2; || touch(3)));
        assert_fails("at least 4", || assert_budget!(faults == 4; || touch(3)));
    })
    .run(&[]);
}

#[test]
fn a_sleep_breaks_a_budget_of_no_switches() {
    let sleep = || std::thread::sleep(Duration::from_millis(20));
    assert_fails("at most 0", || assert_budget!(context_switches == 0; sleep));
}

#[test]
fn writes_to_a_variable_are_counted() {
    skip_unless!(has_perf(), "perf_event_open is refused");
    static TOTAL: AtomicU64 = AtomicU64::new(0);
    assert_budget!(writes(&TOTAL) == 0; || TOTAL.load(Relaxed));
    assert_fails(
        "counted 1",
        || assert_budget!(writes(&TOTAL) == 0; || TOTAL.store(1, Relaxed)),
    );
}

#[test]
fn an_event_that_is_not_counted_fails_unless_it_is_optional() {
    let child = Child::of(|| {
        assert_fails("cannot count cycles", || assert_budget!(cycles < 9; || ()));
        assert_fails("cycels", || assert_budget!(optional "cycels" < 9; || ()));
        assert_fails("cannot count page-faults", || {
            assert_budget!(optional cycles < 9, page_faults < 9; || ());
        });
    });
    let stderr = child.run(&[("PERFSCOPE", "off")]).stderr;
    assert!(stderr.contains("skipped the budget for cycles"), "{stderr}");
}

mod pmu {
    use super::*;

    #[test]
    #[ignore = "needs a PMU"]
    fn instructions_leave_out_the_counting() {
        assert_budget!("instructions:u" < 2200; || run_instructions(1000));
        assert_fails(
            "under 2000",
            || assert_budget!("instructions:u" < 2000; || run_instructions(1000)),
        );
    }
}
