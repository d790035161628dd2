//! The sampled program comes first: its descriptors, signals, forks and threads.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Barrier};
use std::time::Duration;

use perfscope::{ErrorKind, Mode, Sampler, Unwinding};
use perfscope_tests::{Child, filter_perf_event_open, in_fork, limit, resident_bytes};

use crate::support::*;

fn entries(folder: &str) -> usize {
    std::fs::read_dir(folder).unwrap().count()
}

fn rings() -> usize {
    std::fs::read_to_string("/proc/self/maps")
        .unwrap()
        .matches("[perf_event]")
        .count()
}

#[test]
fn past_the_descriptor_budget_busy_threads_are_still_sampled() {
    require_sampling!();
    let child = Child::of(|| {
        limit(128, 8 << 20);
        let end = Arc::new(Barrier::new(101));
        for end in std::iter::repeat_n(end.clone(), 100) {
            spawn("idle", move || end.wait());
        }

        let before = entries("/proc/self/fd");
        let sampler = clock().start().unwrap();
        spawn("late", || spin(1000)).join().unwrap();
        assert!(entries("/proc/self/fd") - before <= 128 / 4);
        let profile = sampler.stop();
        end.wait();

        let late = samples_in(&profile, "comm", "late");
        assert!(late + profile.lost() > 400, "{profile}");
        assert!(profile.threads_left_out().unwrap() >= 70, "{profile}");
        assert!(
            profile.unsampled().unwrap() > 0.95 - late as f64 / 1000.0,
            "{profile}"
        );
    });
    child.run(&[]);
}

#[test]
fn threads_born_during_the_start_are_sampled_once() {
    require_sampling!();
    let child = Child::of(|| {
        static WATCHED: AtomicU64 = AtomicU64::new(0);
        const THREADS: usize = 24;
        fn relay(left: usize, go: Arc<Barrier>) {
            let next = (left > 1).then(|| {
                spawn("relay", {
                    let go = go.clone();
                    move || relay(left - 1, go)
                })
            });
            go.wait();
            WATCHED.store(1, Relaxed);
            next.into_iter().for_each(|next| next.join().unwrap());
        }
        let event = format!("mem:{:#x}/8:w:u", WATCHED.as_ptr().addr());
        let builder = || {
            Sampler::builder()
                .event(&event)
                .period(1)
                .unwinding(Unwinding::None)
        };
        if let Err(error) = builder().start() {
            return perfscope_tests::say_skipped(error);
        }
        for delay in 0..20 {
            let go = Arc::new(Barrier::new(THREADS + 1));
            let first = spawn("relay", {
                let go = go.clone();
                move || {
                    std::thread::sleep(Duration::from_micros(100 * delay));
                    relay(THREADS, go);
                }
            });
            let sampler = builder().start().unwrap();
            go.wait();
            first.join().unwrap();
            let profile = sampler.stop();
            assert_eq!(
                profile.samples() + profile.threads_left_out().unwrap(),
                THREADS as u64,
                "{profile}"
            );
        }
    });
    child.run(&[]);
}

#[test]
fn a_thousand_starts_disturb_nothing() {
    require_sampling!();
    let child = Child::of(|| {
        static DONE: AtomicBool = AtomicBool::new(false);
        std::panic::set_hook(Box::new(|info| {
            if info.payload().downcast_ref::<u8>().is_none() {
                eprintln!("{info}");
            }
        }));
        let chores: [fn(); 3] = [
            || drop(std::hint::black_box(vec![1u8; 200_000])),
            || drop(std::panic::catch_unwind(|| std::panic::panic_any(0u8))),
            // SAFETY: this library of the C runtime runs no code of note as it is loaded.
            || unsafe {
                let library = libc::dlopen(c"libresolv.so.2".as_ptr(), libc::RTLD_NOW);
                assert!(library.is_null() || libc::dlclose(library) == 0);
            },
        ];
        let (descriptors, threads) = (entries("/proc/self/fd"), entries("/proc/self/task"));
        let workers = chores.map(|chore| {
            spawn("worker", move || {
                while !DONE.load(Relaxed) {
                    chore();
                    // SAFETY: with no descriptors, this only sleeps.
                    let status = unsafe { libc::poll(std::ptr::null_mut(), 0, 1) };
                    assert_eq!(status, 0, "interrupted");
                }
            })
        });
        let cycle = |round: u32| {
            let sampler = clock().frequency(3000).start().unwrap();
            // Most are stopped at once, which may be before any sample.
            if round.is_multiple_of(100) {
                perfscope_tests::spin(Duration::from_millis(5));
            }
            sampler.stop().samples()
        };
        let mut samples: u64 = (0..200).map(cycle).sum();
        let warm = resident_bytes();
        samples += (200..1000).map(cycle).sum::<u64>();
        assert!(resident_bytes() < warm + (16 << 20));
        DONE.store(true, Relaxed);
        workers
            .into_iter()
            .for_each(|worker| worker.join().unwrap());

        assert!(samples > 0);
        assert_eq!((entries("/proc/self/fd"), rings()), (descriptors, 0));
        // A joined thread stays in the list for a moment.
        assert!((0..500).any(|_| {
            std::thread::sleep(Duration::from_millis(10));
            entries("/proc/self/task") == threads
        }));
    });
    child.run(&[]);
}

#[test]
fn a_forked_child_leaves_the_parents_sampler_alone() {
    require_sampling!();
    let child = Child::of(|| {
        let sampler = clock()
            .every(Duration::from_secs(3600), drop)
            .start()
            .unwrap();
        let mut sampler = Some(sampler);
        in_fork(|| {
            spin(100);
            let profile = sampler.take().unwrap().stop();
            assert!(
                profile.samples() == 0 && profile.notes()[0].contains("parent"),
                "{profile}"
            );
            assert!(profile_of(clock(), || spin(20)).samples() > 0);
        });
        spin(50);
        let profile = sampler.unwrap().stop();
        assert!((35..=70).contains(&profile.samples()), "{profile}");
    });
    child.run(&[]);
}

#[test]
fn the_background_thread_takes_none_of_the_hosts_signals() {
    require_sampling!();
    let child = Child::of(|| {
        let _sampler = clock().start().unwrap();
        let statuses = std::fs::read_dir("/proc/self/task").unwrap();
        let mut statuses = statuses
            .filter_map(|task| std::fs::read_to_string(task.unwrap().path().join("status")).ok());
        let status = statuses
            .find(|status| status.contains("perfscope-rings"))
            .unwrap();
        let blocked = status
            .lines()
            .find_map(|line| line.strip_prefix("SigBlk:"))
            .unwrap();
        let blocked = u64::from_str_radix(blocked.trim(), 16).unwrap();
        for signal in [libc::SIGINT, libc::SIGTERM, libc::SIGALRM, libc::SIGCHLD] {
            assert_ne!(blocked & 1 << (signal - 1), 0);
        }
    });
    child.run(&[]);
}

#[test]
fn switched_off_it_opens_nothing_and_says_so() {
    let child = Child::of(|| {
        perfscope::set_mode(Mode::Off);
        filter_perf_event_open(libc::SECCOMP_RET_KILL_PROCESS);
        let profile = Sampler::start().unwrap().stop();
        assert!(
            profile.samples() == 0 && profile.to_string().contains("switched off"),
            "{profile}"
        );
    });
    child.run(&[]);
}

#[test]
fn a_refusal_names_its_cause_and_leaves_nothing_behind() {
    let child = Child::of(|| {
        filter_perf_event_open(libc::SECCOMP_RET_ERRNO | libc::EPERM as u32);
        let before = (entries("/proc/self/fd"), entries("/proc/self/task"));
        let error = Sampler::start().unwrap_err();
        assert!(
            error.kind() == ErrorKind::PermissionDenied && error.cause().contains("seccomp"),
            "{error}"
        );
        assert_eq!(
            (entries("/proc/self/fd"), entries("/proc/self/task")),
            before
        );
    });
    child.run(&[]);
}
