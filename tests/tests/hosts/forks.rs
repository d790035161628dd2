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

#[test]
fn a_child_that_ran_no_fork_handlers_measures_afresh() {
    let child = Child::of(|| {
        let (guard, group) = (
            Counters::start(),
            Group::open(&events("page-faults")).unwrap(),
        );
        // SAFETY: like `fork`, in a process whose other thread is asleep.
        let child = unsafe { libc::syscall(libc::SYS_clone, libc::SIGCHLD, 0, 0, 0, 0) } as i32;
        if child == 0 {
            let inherited = [guard.stop().get("faults"), group.read().get("faults")];
            let guard = Counters::start();
            touch(300);
            let is_right = inherited == [None; 2] && guard.stop().get("faults") >= Some(300);
            // SAFETY: ends the child.
            unsafe { libc::_exit((!is_right).into()) };
        }
        let mut status = 0;
        // SAFETY: writes one integer.
        let ended = unsafe { libc::waitpid(child, &mut status, 0) };
        assert_eq!((ended, status), (child, 0));
    });
    child.run(&[]);
}

#[test]
fn a_suspended_future_starts_afresh_in_a_forked_child() {
    use std::task::{Context, Poll, Waker};
    #[perfscope::profile]
    async fn straddles() {
        scope!("held");
        touch(5000);
        let mut polls = [Poll::Pending, Poll::Ready(())].into_iter();
        std::future::poll_fn(|_| polls.next().unwrap()).await;
    }
    let child = Child::of(|| {
        let mut future = Box::pin(straddles());
        let mut poll = || {
            future
                .as_mut()
                .poll(&mut Context::from_waker(Waker::noop()))
        };
        assert!(poll().is_pending());
        in_fork(|| {
            assert!(poll().is_ready());
            assert!(
                report()
                    .region("straddles")
                    .unwrap()
                    .total("faults")
                    .unwrap()
                    < 100
            );
        });
    });
    child.run(&[]);
}
