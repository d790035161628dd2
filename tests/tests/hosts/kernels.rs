//! Kernels that are older, or set up otherwise, than the one that the tests usually meet.

use perfscope::{Group, Process, Source};
use perfscope_tests::*;

#[test]
fn a_process_is_counted_by_perf_or_names_the_kernel_that_it_needs() {
    skip_unless!(has_perf(), "needs perf_event_open");
    match Process::start(&events("cpu-clock")) {
        Ok(process) => assert!(process.stop().get("cpu-clock").is_some()),
        Err(why) => assert!(
            !is_linux_at_least(5, 13) && why.to_string().contains("Linux 5.13"),
            "{why}"
        ),
    }
}

#[test]
fn the_proc_of_another_pid_namespace_gives_no_false_zero() {
    let child = Child::of(|| {
        // SAFETY: takes no pointer.
        let is_apart = unsafe { libc::unshare(libc::CLONE_NEWPID) } == 0;
        skip_unless!(is_apart, "needs the right to make a PID namespace");
        in_fork(|| {
            let process = Process::start(&events("page-faults")).unwrap();
            touch(100);
            let reading = process.stop().reading("page-faults");
            assert!(reading.counted() >= Some(100), "{reading}");
            assert_eq!(reading.source(), Some(Source::Rusage));
        });
    });
    child.run(&[]);
}

#[test]
fn a_pmu_that_cannot_leave_the_kernel_out_says_so() {
    let Ok(timer) = "msr/tsc/u".parse() else {
        return say_skipped("needs the msr PMU");
    };
    skip_unless!(has_perf(), "needs perf_event_open");
    let why = Group::open(&timer).unwrap_err();
    assert!(why.cause().contains("user space alone"), "{why}");
}
