use perfscope::{Counters, ErrorKind, Group, Source, Value, report, require, scope};
use perfscope_tests::*;

use crate::measure_known_work;

#[test]
fn under_seccomp_the_baseline_comes_from_getrusage() {
    let child = Child::of(|| {
        let errno: u32 = std::env::var("ERRNO").unwrap().parse().unwrap();
        filter_perf_event_open(libc::SECCOMP_RET_ERRNO | errno);
        let measurement = measure_known_work();
        let sources = ["page-faults", "context-switches", "task-clock"]
            .map(|name| measurement.reading(name).source());
        assert_eq!(
            sources,
            [Source::Rusage, Source::Rusage, Source::CpuClock].map(Some)
        );
        let refused = Counters::start_with(&events("cpu-clock"))
            .stop()
            .reading("cpu-clock")
            .to_string();
        assert!(
            refused.contains("seccomp") && refused.contains("PERFMON"),
            "{refused}"
        );
        assert!(
            report()
                .notes()
                .iter()
                .any(|note| note.contains("getrusage") && note.contains("seccomp"))
        );

        let process = perfscope::Process::start(&events("page-faults")).unwrap();
        std::thread::spawn(|| touch(1000)).join().unwrap();
        assert!((1000..1100).contains(&process.stop().get("page-faults").unwrap()));
    });
    for errno in [libc::EPERM, libc::ENOSYS] {
        assert_eq!(child.run(&[("ERRNO", &errno.to_string())]).stderr, "");
    }
}

#[test]
fn a_total_from_mixed_sources_says_so() {
    let child = Child::of(|| {
        let work = || {
            warm_up();
            scope!("both ways");
            touch(10);
        };
        work();
        filter_perf_event_open(libc::SECCOMP_RET_ERRNO | libc::EPERM as u32);
        std::thread::spawn(work).join().unwrap();
        let report = report();
        let reading = report.region("both ways").unwrap().reading("page-faults");
        assert_eq!(
            (reading.counted(), reading.source()),
            (Some(20), Some(Source::Mixed))
        );
        assert!(
            report
                .notes()
                .iter()
                .any(|note| note.contains("mix sources")),
            "{report}"
        );
    });
    skip_unless!(has_perf(), "needs perf_event_open");
    child.run(&[]);
}

#[test]
fn an_ordinary_user_counts_user_space_and_true_switches() {
    let child = Child::of(|| {
        become_ordinary_user();
        assert_eq!(
            measure_known_work().reading("page-faults").name(),
            "page-faults:u"
        );
        let measurement = Counters::start_with(&events("cpu-migrations,minor-faults")).stop();
        assert_eq!(measurement.reading("minor-faults").name(), "minor-faults:u");
        let migrations = measurement.reading("cpu-migrations").to_string();
        assert!(
            migrations.contains("unavailable") && migrations.contains("perf_event_paranoid=1"),
            "{migrations}"
        );
        let group = Group::open(&events("context-switches")).unwrap();
        std::thread::sleep(std::time::Duration::from_millis(1));
        assert!(group.read().get("cs") >= Some(1));
    });
    let level = std::fs::read_to_string("/proc/sys/kernel/perf_event_paranoid").unwrap_or_default();
    skip_unless!(
        has_perf() && level.trim() == "2",
        "needs perf_event_paranoid at 2"
    );
    child.run(&[]);
}

#[test]
fn strict_mode_gives_errors_for_fallbacks() {
    let child = Child::of(|| {
        filter_perf_event_open(libc::SECCOMP_RET_ERRNO | libc::EPERM as u32);
        let is_strict = std::env::var_os("PERFSCOPE").is_some();
        let error = require(&events("page-faults")).unwrap_err();
        assert!(
            error.kind() == ErrorKind::PermissionDenied
                && error.cause().starts_with("page-faults: a seccomp")
        );
        assert_eq!(Group::open(&events("page-faults")).is_err(), is_strict);
        let reading = Counters::start().stop().reading("page-faults");
        assert_eq!(
            reading
                .to_string()
                .contains("unavailable (a seccomp filter"),
            is_strict,
            "{reading}"
        );
    });
    child.run(&[("PERFSCOPE", "strict")]);
    child.run(&[]);
    skip_unless!(has_perf(), "needs perf_event_open");
    require(&events("task-clock,page-faults:u")).unwrap();
}

#[test]
fn reading_one_call_in_n_keeps_calls_exact_and_marks_its_estimates() {
    let child = Child::of(|| {
        if std::env::var_os("SANDBOXED").is_some() {
            filter_perf_event_open(libc::SECCOMP_RET_ERRNO | libc::EPERM as u32);
        }
        warm_up();
        let guard = Counters::start();
        for _ in 0..2000 {
            scope!("sometimes read", cpu_clock);
            touch(2);
        }
        touch(100);
        assert_eq!(guard.stop().get("page-faults"), Some(4100));
        let report = report();
        let region = report.region("sometimes read").unwrap();
        assert_eq!(
            (
                region.calls(),
                region.total("page-faults"),
                region.quantile("faults", 0.5)
            ),
            (2000, None, Some(2))
        );
        let reading = region.reading("page-faults");
        assert!(
            matches!(
                reading.value(),
                Value::Scaled {
                    estimate: 4000,
                    coverage: 0.03..0.07
                }
            ),
            "{reading:?}"
        );
        assert_eq!(
            region
                .distribution("wall")
                .iter()
                .map(|bucket| bucket.1)
                .sum::<u64>(),
            2000
        );
        let exclusive = report
            .roots()
            .next()
            .unwrap()
            .exclusive_reading("page-faults");
        assert_eq!(
            (exclusive.estimate(), exclusive.counted()),
            (Some(100), None)
        );
    });
    child.run(&[("PERFSCOPE_ONE_IN", "20"), ("SANDBOXED", "1")]);
    child.run(&[("PERFSCOPE_ONE_IN", " 20 ")]);
}
