//! The variables, and their calls in code.

use std::fs;

use perfscope::{Counters, Group, Mode, report, scope};
use perfscope_tests::*;

#[test]
fn off_measures_nothing_and_opens_nothing() {
    let child = Child::of(|| {
        filter_perf_event_open(libc::SECCOMP_RET_KILL_PROCESS);
        if std::env::var_os("PERFSCOPE").is_none() {
            perfscope::set_mode(Mode::Off);
        }
        perfscope::prepare_thread();
        let measurement = Counters::start().stop();
        assert_eq!(measurement.get("task-clock"), None);
        assert!(
            measurement
                .reading("task-clock")
                .to_string()
                .contains("switched off")
        );
        assert!(
            Group::open(&events("page-faults"))
                .unwrap_err()
                .cause()
                .contains("switched off")
        );
        assert!(perfscope::Process::start(&events("page-faults")).is_err());
        assert_eq!(report().regions().count(), 0);
    });
    for variables in [
        &[("PERFSCOPE", "off")][..],
        &[("PERFSCOPE", " OFF\r")],
        &[("PERFSCOPE", "0")],
        &[],
    ] {
        assert_eq!(child.run(variables).stderr, "");
    }
}

#[test]
fn the_report_is_written_at_exit() {
    let child = Child::of(|| {
        scope!("open at exit");
        std::env::set_current_dir("/").unwrap();
        std::process::exit(0);
    });
    assert!(
        child
            .run(&[("PERFSCOPE_OUT", "stderr")])
            .stderr
            .contains("open at exit")
    );

    let folder = tempfile::tempdir().unwrap();
    let finished = child.run(&[(
        "PERFSCOPE_OUT",
        folder.path().join("report-%p.txt").to_str().unwrap(),
    )]);
    let text =
        fs::read_to_string(folder.path().join(format!("report-{}.txt", finished.id))).unwrap();
    assert!(text.contains("open at exit") && finished.stderr.is_empty());

    let complaint = child
        .run(&[("PERFSCOPE_OUT", "/no/such/folder/report.txt")])
        .stderr;
    assert!(
        complaint.contains("cannot write /no/such/folder/report.txt"),
        "{complaint}"
    );
}

#[test]
fn events_are_added_to_every_region() {
    let child = Child::of(|| {
        warm_up();
        {
            scope!("region", major_faults);
            touch(6);
        }
        let report = report();
        eprint!(
            "{:?} {report}",
            report.region("region").unwrap().total("minor-faults")
        );
    });
    let with = |list| child.run(&[("PERFSCOPE_EVENTS", list)]).stderr;
    assert!(with("").starts_with("None"));
    assert!(with(" cpu-clock , Minor_Faults, ").starts_with("Some(6)"));
    let misspelt = with("minor-faults,cylces");
    assert!(
        misspelt.starts_with("Some(6)") && misspelt.contains("cylces is unavailable"),
        "{misspelt}"
    );
}

#[test]
fn a_prepared_thread_keeps_its_counters_inside_a_sandbox() {
    let child = Child::of(|| {
        perfscope::prepare_thread();
        filter_perf_event_open(libc::SECCOMP_RET_KILL_PROCESS);
        warm_up();
        scope!("first", task_clock);
        let guard = Counters::start();
        touch(4);
        let reading = guard.stop().reading("page-faults");
        assert_eq!(
            (reading.counted(), reading.source()),
            (Some(4), Some(perfscope::Source::Perf))
        );
    });
    skip_unless!(has_perf(), "needs perf_event_open");
    child.run(&[]);
}
