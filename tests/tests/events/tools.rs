//! The same work, counted by `perf stat` and by a region at once.

use std::io::{Read, Write};
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use perfscope::{Counters, Events};
use perfscope_tests::touch;

use crate::support::{no_other_spawn, open_or_skip};

fn assert_same_as_perf(spec: &str, work: impl Fn(), expected: u64) {
    let _alone = no_other_spawn();
    if open_or_skip(spec).is_none() {
        return;
    }
    let events: Events = spec.parse().unwrap();
    let measure = || {
        let guard = Counters::start_with(&events);
        work();
        guard.stop()
    };
    // SAFETY: it takes no arguments and cannot fail.
    let thread = unsafe { libc::gettid() }.to_string();
    let mut perf = Command::new("perf")
        .args([
            "stat",
            "-x,",
            "--delay=-1",
            "--control=fd:0,1",
            "-e",
            spec,
            "-t",
            &thread,
        ])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let mut tell = |command: &[u8]| {
        perf.stdin.as_mut().unwrap().write_all(command).unwrap();
        perf.stdout
            .as_mut()
            .unwrap()
            .read_exact(&mut [0; b"ack\n\0".len()])
            .unwrap();
    };

    // A first round takes the faults of the code around the work.
    let mut round = |before: &[u8], after: &[u8]| {
        tell(before);
        let measurement = measure();
        tell(after);
        measurement
    };
    round(b"ping\n", b"ping\n");
    let ours = round(b"enable\n", b"disable\n").get(spec);

    // SAFETY: the process is our child, and has not been waited for.
    unsafe { libc::kill(perf.id() as i32, libc::SIGINT) };
    let report = String::from_utf8(perf.wait_with_output().unwrap().stderr).unwrap();
    let theirs = report
        .lines()
        .find_map(|line| line.split(',').next()?.parse().ok());
    assert_eq!((ours, theirs), (Some(expected), Some(expected)), "{report}");
}

#[test]
#[ignore = "needs perf"]
fn faults() {
    assert_same_as_perf("page-faults:u", || touch(500), 500);
}

#[test]
#[ignore = "needs perf"]
fn a_breakpoint() {
    static WATCHED: AtomicU32 = AtomicU32::new(0);
    let work = || (0..700).for_each(|value| std::hint::black_box(&WATCHED).store(value, Relaxed));
    assert_same_as_perf(&format!("mem:{:p}:w:u", &WATCHED), work, 700);
}

#[test]
#[ignore = "needs perf"]
fn a_tracepoint() {
    let work = || (0..900).for_each(|_| _ = std::os::unix::process::parent_id());
    assert_same_as_perf("syscalls:sys_enter_getppid", work, 900);
}
