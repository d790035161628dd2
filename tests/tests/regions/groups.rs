//! `Group` and `Process`, and the ways of reading held against each other.

use std::fs::File;
use std::io::Read;
use std::sync::mpsc::channel;
use std::thread;
use std::time::Duration;

use perfscope::{Counters, Group, Process, Scope};
use perfscope_tests::*;

#[test]
fn a_ring_a_system_call_and_a_region_agree() {
    skip_unless!(has_perf(), "needs perf_event_open");
    let group = Group::open(&events("page-faults,task-clock,context-switches")).unwrap();
    let mut descriptor = File::from(group.fds()[0].try_clone_to_owned().unwrap());
    let mut ask_kernel = || {
        let mut bytes = [0; 24];
        descriptor.read_exact(&mut bytes).unwrap();
        u64::from_ne_bytes(bytes[..8].try_into().unwrap())
    };
    let work = || {
        for _ in 0..20 {
            touch(50);
            spin(Duration::from_millis(1));
            thread::sleep(Duration::from_micros(200));
        }
    };
    warm_up();
    // A switch between two of these reads is in one count only, so some try has none.
    let agrees = (0..20).any(|_| {
        let guard = Counters::start();
        group.restart();
        let before = ask_kernel();
        work();
        let (by_call, by_group, by_region) = (ask_kernel() - before, group.read(), guard.stop());
        assert_eq!(
            [
                Some(by_call),
                by_group.get("faults"),
                by_region.get("faults")
            ],
            [Some(1000); 3]
        );
        let cpu = |of: &perfscope::Measurement| of.get("task-clock").unwrap();
        cpu(&by_group).abs_diff(cpu(&by_region)) < cpu(&by_group) / 200
            && by_group.get("cs") == by_region.get("cs")
    });
    assert!(agrees);
}

#[test]
fn one_unavailable_event_leaves_the_others() {
    let group = Group::open(&events("4000000:1,minor-faults,task-clock")).unwrap();
    warm_up();
    group.restart();
    touch(9);
    let counts: Vec<_> = group
        .read()
        .readings()
        .map(|reading| reading.counted())
        .collect();
    assert!(
        matches!(counts[..], [None, Some(9), Some(1..)]),
        "{counts:?}"
    );

    let error = Group::open(&events("4000000:1")).unwrap_err();
    assert!(
        error.cause().starts_with("4000000:") && error.cure().is_some(),
        "{error}"
    );
}

#[test]
fn descriptors_are_shared_by_regions_and_closed_with_their_owner() {
    let child = Child::of(|| {
        let group = Group::open(&events("page-faults,task-clock,cpu-clock")).unwrap();
        assert_eq!((group.fds().len(), perf_descriptors()), (3, 3));
        drop(group);
        assert_eq!(perf_descriptors(), 0);
        let measuring = thread::spawn(|| {
            for list in [
                "minor-faults",
                "major-faults,minor-faults",
                "faults,cs",
                "major-faults:u,cs",
            ] {
                drop(Counters::start_with(&events(list)));
            }
            // The baseline, both kinds of fault, and `:u` unless that is what they fell back to.
            assert_eq!(perf_descriptors(), if may_count_kernel() { 4 } else { 3 });
        });
        measuring.join().unwrap();
        assert_eq!(perf_descriptors(), 0);
    });
    skip_unless!(has_perf(), "needs perf_event_open");
    child.run(&[]);
}

#[test]
fn a_process_measurement_has_threads_that_exist_start_and_end() {
    let child = Child::of(|| {
        let (go, wait) = channel();
        let existing = thread::spawn(move || wait.recv().map(touch));
        let process = Process::start(&events("page-faults,task-clock")).unwrap();
        go.send(10_000).unwrap();
        existing.join().unwrap().unwrap();
        thread::spawn(|| thread::spawn(|| touch(20_000)).join())
            .join()
            .unwrap()
            .unwrap();
        in_fork(|| touch(5000));
        let measurement = process.stop();
        let faults = measurement.get("page-faults").unwrap();
        assert!((30_000..30_500).contains(&faults), "{faults}");
        assert_eq!(measurement.scope(), Scope::Process);
        assert!(measurement.to_string().contains("the whole process"));
    });
    child.run(&[]);
}

#[test]
#[cfg(feature = "async")]
fn a_process_measurement_has_pools_that_exist() {
    let child = Child::of(|| {
        let pool = rayon::ThreadPoolBuilder::new()
            .num_threads(4)
            .build()
            .unwrap();
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(2)
            .build()
            .unwrap();
        let (process, guard) = (
            Process::start(&events("page-faults")).unwrap(),
            Counters::start(),
        );
        pool.broadcast(|_| touch(5000));
        runtime
            .block_on(runtime.spawn(async { touch(7000) }))
            .unwrap();
        let [own, all] = [guard.stop(), process.stop()].map(|of| of.get("page-faults").unwrap());
        assert!(
            own < 200 && (27_000..27_600).contains(&all),
            "{own} and {all}"
        );
    });
    child.run(&[]);
}
