//! Kernels that are older, or set up otherwise, than the one that the tests usually meet.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use perfscope::{Sampler, Unwinding, Watch};
use perfscope_tests::{
    Child, become_ordinary_user, become_user, in_fork, is_disposable, is_root, limit, move_to_cpu,
    skip_unless, touch,
};

use crate::support::*;

#[test]
fn a_child_process_adds_nothing_to_a_total() {
    static WATCHED: AtomicU64 = AtomicU64::new(0);
    let child = Child::of(|| {
        let watch = match Watch::writes(&WATCHED).start() {
            Ok(watch) => watch,
            Err(why) => return perfscope_tests::say_skipped(why),
        };
        WATCHED.store(1, Relaxed);
        in_fork(|| WATCHED.store(2, Relaxed));
        assert_eq!(watch.stop().total(), Some(1));
    });
    child.run(&[]);
}

#[test]
fn the_old_limit_on_locked_memory_leaves_a_useful_ring() {
    require_sampling!();
    let child = Child::of(|| {
        limit(1024, 64 << 10);
        become_ordinary_user();
        let _sampler = clock().start().unwrap();
        let maps = std::fs::read_to_string("/proc/self/maps").unwrap();
        let ring = maps.lines().find(|map| map.ends_with("[perf_event]"));
        let mut ends = ring.unwrap().split(['-', ' ']);
        let mut end = || u64::from_str_radix(ends.next().unwrap(), 16).unwrap();
        assert!(end().abs_diff(end()) > 128 << 10, "{maps}");
    });
    skip_unless!(is_disposable(), "needs the user's allowance to itself");
    child.run(&[]);
}

#[test]
fn root_of_a_user_namespace_leaves_locked_memory_for_others() {
    require_sampling!();
    let child = Child::of(|| {
        limit(1024, 64 << 10);
        become_user(65_532);
        // Only a process with one thread may enter a user namespace.
        in_fork(|| {
            // SAFETY: takes no pointer.
            let has_entered = unsafe { libc::unshare(libc::CLONE_NEWUSER) } == 0;
            skip_unless!(has_entered, "needs user namespaces");
            let first = clock().start();
            skip_unless!(first.is_ok(), "needs sampling for an ordinary user");
            let _second = clock().start().unwrap();
        });
    });
    skip_unless!(is_root(), "needs a user with an allowance to itself");
    child.run(&[]);
}

#[test]
fn losses_that_no_record_tells_of_are_counted() {
    let child = Child::of(|| {
        limit(1024, 64 << 10);
        become_ordinary_user();
        require_sampling!();
        let stack_bytes = 63 << 10;
        let faults = Sampler::builder().event("page-faults:u").period(1);
        let faults = faults.unwinding(Unwinding::Tables { stack_bytes });
        // Each ring is full long before its reader wakes.
        let profile = profile_of(faults, || touch(200));
        let seen = profile.samples() + profile.lost();
        assert!((200..300).contains(&seen), "{profile}");
    });
    skip_unless!(is_disposable(), "needs the user's allowance to itself");
    child.run(&[]);
}

#[test]
fn a_cpu_that_comes_online_is_sampled() {
    const SWITCH: &str = "/sys/devices/system/cpu/cpu1/online";
    skip_unless!(
        is_disposable() && std::fs::exists(SWITCH).unwrap(),
        "needs the emulated machine with two CPUs or more"
    );
    std::fs::write(SWITCH, "0").unwrap();
    let sampler = clock().unwinding(Unwinding::None).start();
    std::fs::write(SWITCH, "1").unwrap();
    let late = spawn("late", || {
        move_to_cpu(1);
        spin(100);
    });
    late.join().unwrap();
    let profile = sampler.unwrap().stop();
    assert!(samples_in(&profile, "cpu", "1") > 50, "{profile}");
}
