//! Regions under other programs' eyes.

use std::fs;
use std::process::{Command, Stdio};
use std::time::Duration;

use perfscope::{Counters, scope};
use perfscope_tests::*;

fn status(file: &str, field: &str) -> u64 {
    let text = fs::read_to_string(format!("/proc/thread-self/{file}")).unwrap();
    let value = text.lines().find_map(|line| line.strip_prefix(field));
    value.unwrap().trim().parse().unwrap()
}

#[test]
#[ignore = "needs strace"]
fn a_tracer_that_stops_each_system_call_causes_no_flood_of_them() {
    let child = Child::of(|| {
        // SAFETY: takes no pointer. Without it, Yama lets only an ancestor attach.
        unsafe { libc::prctl(libc::PR_SET_PTRACER, libc::PR_SET_PTRACER_ANY) };
        let mut strace = Command::new("strace")
            .args(["-f", "-p", &std::process::id().to_string()])
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        while status("status", "TracerPid:") == 0 {
            assert!(
                strace.try_wait().unwrap().is_none(),
                "strace did not attach"
            );
            std::thread::sleep(Duration::from_millis(10));
        }
        warm_up();
        let before = status("io", "syscr:");
        for _ in 0..10_000 {
            scope!("traced");
        }
        let reads = status("io", "syscr:") - before;

        let guard = Counters::start();
        touch(5);
        std::thread::sleep(Duration::from_millis(50));
        let measurement = guard.stop();
        strace.kill().unwrap();
        strace.wait().unwrap();
        assert!(reads < 1000, "{reads} reads");
        assert_eq!(measurement.get("page-faults"), Some(5));
        assert!(
            measurement.get("task-clock").unwrap() < 25_000_000,
            "{measurement}"
        );
    });
    child.run(&[]);
}
