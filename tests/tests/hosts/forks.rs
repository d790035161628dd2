use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;

use perfscope::{Counters, Group, report, scope};
use perfscope_tests::*;

#[test]
fn a_forked_child_measures_afresh_and_leaves_its_parents_counters_alone() {
    let child = Child::of(|| {
        let list = events("minor-faults,cpu-clock");
        let stop = AtomicBool::new(false);
        thread::scope(|threads| {
            threads.spawn(|| {
                for name in (0..).take_while(|_| !stop.load(Relaxed)) {
                    scope!(format!("busy {}", name % 500));
                }
            });
            threads.spawn(|| {
                while !stop.load(Relaxed) {
                    thread::spawn(|| drop((Counters::start(), report())))
                        .join()
                        .unwrap();
                }
            });
            let forking = threads.spawn(|| {
                for _ in 0..100 {
                    let mut open = Some((Counters::start_with(&list), Group::open(&list).unwrap()));
                    in_fork(|| {
                        let (guard, group) = open.take().unwrap();
                        assert_eq!(
                            [guard.stop().get("faults"), group.read().get("minor-faults")],
                            [None; 2]
                        );
                        group.restart();
                        drop(group);
                        // Another thread may have been between opening one and noting it.
                        assert!(perf_descriptors() <= 4);
                        assert_eq!(report().regions().count(), 0);
                        let guard = Counters::start();
                        touch(300);
                        assert!((300..340).contains(&guard.stop().get("faults").unwrap()));
                        assert_eq!(
                            report()
                                .regions()
                                .map(|region| region.calls())
                                .collect::<Vec<_>>(),
                            [1]
                        );
                    });
                    let (guard, group) = open.unwrap();
                    group.restart();
                    touch(100);
                    assert!(group.read().get("minor-faults") >= Some(100));
                    assert!((100..300).contains(&guard.stop().get("minor-faults").unwrap()));
                }
            });
            let outcome = forking.join();
            stop.store(true, Relaxed);
            outcome.unwrap();
        });
    });
    child.run(&[]);
}

#[test]
fn no_descriptor_survives_exec() {
    skip_unless!(has_perf(), "needs perf_event_open");
    let list = events("minor-faults,cpu-clock");
    let _open = (
        Counters::start_with(&list),
        Group::open(&list),
        perfscope::Process::start(&list),
    );
    let listing = std::process::Command::new("ls")
        .args(["-l", "/proc/self/fd"])
        .output()
        .unwrap();
    let listing = String::from_utf8(listing.stdout).unwrap();
    assert!(
        listing.contains("pipe") && !listing.contains("perf_event"),
        "{listing}"
    );
}
