//! The debug log.

use perfscope::Group;
use perfscope_tests::*;

#[test]
fn each_open_fallback_way_and_close_has_a_line() {
    let child = Child::of(|| {
        let group = Group::open(&events("page-faults:u,cpu-clock,4000000:1")).unwrap();
        eprintln!("{}", std::os::fd::AsRawFd::as_raw_fd(&group.fds()[0]));
        drop(group);
        filter_perf_event_open(libc::SECCOMP_RET_ERRNO | libc::EACCES as u32);
        Group::open(&events("task-clock")).unwrap();
    });
    skip_unless!(has_perf(), "needs perf_event_open");
    let fd = child
        .run(&[])
        .stderr
        .trim()
        .parse::<i32>()
        .expect("nothing else is printed unasked");
    let call = "sys_perf_event_open: pid 0  cpu -1  group_fd -1  flags 0x8";
    let log = child.run(&[("PERFSCOPE_LOG", "Debug ")]).stderr;
    for line in [
        format!("{call} = {fd}  (page-faults:u)"),
        format!("{call}  sys_perf_event_open failed, error -13  (task-clock)"),
        "page-faults:u: reading the head of a ring".to_owned(),
        "cpu-clock: reading with read()".to_owned(),
        "task-clock: falling back to the CPU clock: a seccomp filter refuses perf_event_open"
            .to_owned(),
        format!("close: fd {fd}"),
    ] {
        assert!(
            log.contains(&format!("perfscope: {line}\n")),
            "no {line:?} in\n{log}"
        );
    }
    assert!(!log.contains("Event:"));

    let trace = child.run(&[("PERFSCOPE_LOG", "trace")]).stderr;
    let attr = trace
        .split("Event: page-faults:u (type 1, config 2)\n")
        .nth(1)
        .expect(&trace);
    let fields: Vec<_> = attr
        .split("sys_perf_event_open")
        .next()
        .unwrap()
        .split_whitespace()
        .collect();
    assert!(
        fields.contains(&"exclude_kernel") && !fields.contains(&"exclude_user"),
        "{trace}"
    );
}
