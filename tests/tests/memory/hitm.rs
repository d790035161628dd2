//! Reports from the CPU's memory samples.

use std::time::Duration;

use perfscope::{ContentionReport, Evidence, Sharing};

use crate::recording::*;

const A: Task = (7, 7);
const B: Task = (7, 8);
const OTHER_PROCESS: Task = (9, 9);

fn verdicts(report: &ContentionReport) -> Vec<(u64, Sharing)> {
    let lines = report.lines().iter();
    lines.map(|line| (line.address(), line.sharing())).collect()
}

fn example() -> Recording {
    let mut recording = Recording::of(&[7]);
    recording
        .name(B, "work\x1ber")
        .add(3, A, HEAP, LOCAL_HITM | LOCKED)
        .add(1, B, HEAP, NEW_REMOTE_HITM | LOCKED)
        .add(4, A, HEAP + 0x40, LOCAL_HITM)
        .add(2, A, HEAP + 0x40, STORE)
        .add(2, B, HEAP + 0x48, REMOTE_HITM)
        .add(9, A, HEAP + 0x80, L1_LOAD)
        .add(9, B, HEAP + 0x88, STORE);
    recording
}

#[test]
fn lines_are_ranked_by_hitm_and_classed_by_offset() {
    let report = example().report();
    assert_eq!(report.evidence(), Evidence::Hitm);
    assert_eq!(
        verdicts(&report),
        [(HEAP + 0x40, Sharing::False), (HEAP, Sharing::True)]
    );
    assert_eq!(report.falsely_shared().count(), 1);
    assert_eq!(report.truly_shared().count(), 1);
    assert_eq!(report.totals().cpu_time, None::<Duration>);
    let expected = r"Evidence: HITM and peer snoops in the CPU's memory samples
Samples: 30, 19 loads, 11 stores, 10 HITM (7 local, 3 remote)
Contended cache lines: 2, the worst 1 shown

1. Line 0x1000040: false sharing, 60.0% of snoops
6 loads, 2 stores, 6 HITM (4 local, 2 remote)
Cure: give each thread's data a line of its own, with #[repr(align(128))] or padding

Offset  Thread        Tid  Loads  Stores  LclHitm  RmtHitm  Cycles  Location
     0  app             7      4       2        4        0     100  0x400007 [app]
     8  work\u{1b}er    8      2       0        0        2     100  0x400008 [app]
";
    assert_eq!(report.top(1).to_string(), expected);
}

#[test]
fn each_pattern_gets_its_verdict() {
    let verdict = |accesses: &[(Task, u64, u64)]| {
        let mut recording = Recording::of(&[7]);
        for &(task, offset, source) in accesses {
            recording.add(5, task, HEAP + offset, source);
        }
        recording.report().lines()[0].sharing()
    };
    let two_readers_beside_a_writer = [(A, 0, LOCAL_HITM), (B, 0, LOCAL_HITM), ((7, 9), 8, STORE)];
    assert_eq!(verdict(&two_readers_beside_a_writer), Sharing::False);
    assert_eq!(
        verdict(&[(A, 0, LOCAL_PEER), (B, 8, LOCAL_PEER)]),
        Sharing::False
    );
    assert_eq!(verdict(&[(A, 0, LOCAL_HITM), (B, 0, STORE)]), Sharing::True);
    assert_eq!(
        verdict(&[(A, 0, LOCAL_HITM), (A, 8, STORE)]),
        Sharing::Unknown
    );
}

#[test]
fn private_memory_is_told_apart_by_process() {
    let mut recording = Recording::of(&[7, 9]);
    recording
        .add(2, A, HEAP, LOCAL_HITM)
        .add(1, OTHER_PROCESS, HEAP + 8, LOCAL_HITM);
    assert_eq!(verdicts(&recording.report()), [(HEAP, Sharing::Unknown); 2]);
}

#[test]
fn shared_memory_is_known_by_file_generation_and_offset() {
    let lines = |file| {
        let mut recording = Recording::of(&[7, 9]);
        recording
            .share(7, 0x7000_0000, [42, 1, 0])
            .share(9, 0x9000_0000, file)
            .add(2, A, 0x7000_1000, LOCAL_HITM)
            .add(1, OTHER_PROCESS, 0x9000_0008, LOCAL_HITM);
        verdicts(&recording.report())
    };
    assert_eq!(lines([42, 1, 0x1000]), [(0x7000_1000, Sharing::False)]);
    let older_than_the_recording = [42, 0, 0x1000];
    assert_eq!(lines(older_than_the_recording).len(), 1);
    for other in [[43, 1, 0x1000], [42, 2, 0x1000], [42, 1, 0]] {
        assert_eq!(lines(other).len(), 2, "{other:?}");
    }
}

#[test]
fn the_kernels_memory_is_one_for_all_processes() {
    const KERNEL: u64 = 0xffff_8880_0000_0000;
    let mut recording = Recording::of(&[7, 9]);
    recording
        .add(1, A, KERNEL, LOCAL_HITM)
        .add(1, OTHER_PROCESS, KERNEL, STORE);
    assert_eq!(verdicts(&recording.report()), [(KERNEL, Sharing::True)]);
}

#[test]
fn none_found_differs_from_cannot_measure() {
    let report = Recording::of(&[7]).add(5, A, HEAP, L1_LOAD).report();
    assert!(report.obstacle().is_none());
    assert!(report.to_string().contains("none found"), "{report}");

    let report = Recording::of(&[7]).add(5, A, HEAP, 1).report();
    assert!(report.obstacle().is_some());
    assert!(report.to_string().contains("Cannot measure"), "{report}");
    assert!(!report.to_string().contains("HITM ("), "{report}");
}

#[test]
fn a_file_that_is_no_recording_is_an_error() {
    let error = ContentionReport::load(std::env::current_exe().unwrap()).unwrap_err();
    assert!(error.cause().contains("not a perf.data file"), "{error}");
}
