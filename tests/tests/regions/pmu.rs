//! Hardware counters. These bound our own instructions, so they are for release builds.

use std::time::Duration;

use perfscope::{Counters, Group, Value, profile, report, scope};
use perfscope_tests::*;

const EXACT: &str = "instructions:u";

/// On the emulated machine, as its setting says; on a real one, as the log says.
fn reads_registers() -> bool {
    let setting = std::fs::read_to_string("/proc/sys/kernel/perf_user_access");
    setting.is_ok_and(|setting| setting.trim() == "1") && is_disposable()
}

/// `count` distinct events that all count user instructions.
fn copies(prefix: &str, count: usize) -> perfscope::Events {
    let names: Vec<_> = (0..count)
        .map(|at| format!("instructions/name={prefix}{at}/u"))
        .collect();
    events(&names.join(","))
}

#[test]
#[ignore = "needs a PMU"]
fn a_loop_reads_its_own_instructions() {
    #[profile("instructions:u", "cycles:u")]
    #[inline(never)]
    fn two_thousand() {
        run_instructions(1000);
    }
    let list = events(EXACT);
    for _ in 0..100 {
        let guard = Counters::start_with(&list);
        run_instructions(1000);
        let count = guard.stop().get(EXACT).unwrap();
        assert!(count.abs_diff(2000) <= 10, "{count}");
        two_thousand();
    }
    let report = report();
    let region = report.region("two_thousand").unwrap();
    let extremes = [
        region.quantile(EXACT, 0.0).unwrap(),
        region.max(EXACT).unwrap(),
    ];
    eprintln!("a loop of 2000 instructions reads {extremes:?}");
    assert!(extremes.iter().all(|count| count.abs_diff(2000) <= 10));
    assert!(region.total("cycles:u").unwrap() > 0);
    assert!(region.metrics().iter().any(|metric| metric.name() == "IPC"));
}

#[test]
#[ignore = "needs a PMU"]
fn every_number_of_counters_is_exact_even_after_a_sleep() {
    for counters in 1..=5 {
        let list = copies("copy", counters);
        for round in 0..10 {
            if round % 2 == 1 {
                std::thread::sleep(Duration::from_millis(1));
            }
            let guard = Counters::start_with(&list);
            run_instructions(1000);
            let measurement = guard.stop();
            for at in 0..counters {
                let count = measurement.get(&format!("copy{at}"));
                assert!(
                    count.is_some_and(|count| count.abs_diff(2000) <= 10),
                    "{measurement}"
                );
            }
        }
    }
}

#[test]
#[ignore = "needs a PMU"]
fn a_parent_is_not_charged_for_measuring_its_children() {
    #[profile("instructions:u")]
    #[inline(never)]
    fn child() {
        run_instructions(1000);
    }
    #[profile("instructions:u")]
    async fn future() {
        run_instructions(1000);
    }
    let list = events(EXACT);
    let stopped = || {
        let guard = Counters::start_with(&list);
        run_instructions(1000);
        std::hint::black_box(guard.stop());
    };
    let polled = || {
        let call = std::pin::pin!(future());
        _ = call.poll(&mut std::task::Context::from_waker(std::task::Waker::noop()));
    };
    for (name, call) in [
        ("parent of futures", &polled as &dyn Fn()),
        ("parent of functions", &child),
        ("parent of guards", &stopped),
    ] {
        {
            scope!(name, "instructions:u");
            (0..10_000).for_each(|_| call());
        }
        let report = report();
        let parent = report.region(name).unwrap();
        let (total, exclusive) = (
            parent.total(EXACT).unwrap(),
            parent.exclusive(EXACT).unwrap(),
        );
        eprintln!("{name}: {exclusive} of {total} instructions are exclusive");
        assert!(total.abs_diff(20_000_000) < 400_000 && exclusive < total / 50);
    }
}

#[test]
#[ignore = "needs a PMU"]
fn every_child_costs_its_parent_the_same() {
    let list = events(EXACT);
    let names: Vec<_> = (100..300).map(|at| format!("child {at}")).collect();
    let around = |name: &String| {
        let parent = Counters::start_with(&list);
        for _ in 0..100 {
            scope!(name, "instructions:u");
        }
        parent.stop().get(EXACT).unwrap()
    };
    // The least of each, since a call that leaves the CPU costs more.
    let least = |name| (0..5).map(|_| around(name)).min().unwrap();
    let counts: Vec<u64> = names.iter().map(least).collect();
    // A child may have to be looked up anew once in each parent, but never at each call.
    assert!(
        counts.iter().all(|count| count.abs_diff(counts[0]) < 500),
        "{counts:?}"
    );
}

#[test]
#[ignore = "needs a PMU"]
fn a_whole_region_with_two_counters_stays_within_its_instructions() {
    skip_unless!(
        reads_registers(),
        "needs user-space reads on the emulated PMU"
    );
    #[profile("instructions:u", "cycles:u")]
    #[inline(never)]
    fn empty() {}
    (0..10_000).for_each(|_| empty());
    let group = Group::open(&events(EXACT)).unwrap();
    (0..100_000).for_each(|_| empty());
    let each = group.read().get(EXACT).unwrap() / 100_000;
    eprintln!("a whole region with two counters is {each} instructions");
    // A guard against growth. The aim is 300, and docs/performance.md says what stands in its way.
    assert!(each <= if cfg!(feature = "sampling") { 580 } else { 545 });
}

#[test]
#[ignore = "needs a PMU"]
fn a_register_and_a_system_call_agree() {
    use std::io::Read;
    let group = Group::open(&events(EXACT)).unwrap();
    let mut descriptor = std::fs::File::from(group.fds()[0].try_clone_to_owned().unwrap());
    let mut ask_kernel = || {
        let mut bytes = [0; 32];
        descriptor.read_exact(&mut bytes).unwrap();
        u64::from_ne_bytes(bytes[24..].try_into().unwrap())
    };
    let (guard, before) = (Counters::start_with(&events(EXACT)), ask_kernel());
    group.restart();
    // Past 32 bits, which is all that some registers have, and across switches.
    for _ in 0..5 {
        run_instructions(500_000_000);
        std::thread::sleep(Duration::from_millis(1));
    }
    let counts = [
        group.read().get(EXACT).unwrap(),
        ask_kernel() - before,
        guard.stop().get(EXACT).unwrap(),
    ];
    assert!(
        counts
            .iter()
            .all(|count| count.abs_diff(5_000_000_000) < 10_000),
        "{counts:?}"
    );
}

#[test]
#[ignore = "needs a PMU"]
fn multiplexed_counts_are_scaled_marked_and_kept_out_of_quantiles() {
    let list = copies("many", 24);
    {
        let guard = Counters::start_with(&list);
        run_instructions(500_000_000);
        let measurement = guard.stop();
        for name in (0..24).map(|at| format!("many{at}")) {
            let reading = measurement.reading(&name);
            let &Value::Scaled {
                estimate,
                coverage: 0.05..0.95,
            } = reading.value()
            else {
                panic!("{reading:?}")
            };
            assert!(
                estimate.abs_diff(1_000_000_000) < 50_000_000 && measurement.get(&name).is_none(),
                "{reading}"
            );
        }
    }
    let report = report();
    let region = report
        .regions()
        .find(|region| region.reading("many0").estimate().is_some())
        .unwrap();
    assert_eq!(
        [
            region.total("many0"),
            region.quantile("many0", 0.5),
            region.max("many0")
        ],
        [None; 3]
    );
    assert!(report.to_string().contains("~ is an estimate"));

    let short = Counters::start_with(&list).stop();
    let never_ran = short
        .readings()
        .filter(|reading| reading.to_string().contains("never got a turn"));
    assert!((8..24).contains(&never_ran.count()), "{short}");
}

#[test]
#[ignore = "needs a PMU"]
fn short_multiplexed_calls_scale_to_the_truth() {
    use perfscope::ProfileFuture;
    let list = copies("short", 12);
    for _ in 0..5000 {
        let call =
            std::pin::pin!(async { run_instructions(100_000) }.profile_with("short calls", &list));
        assert!(
            call.poll(&mut std::task::Context::from_waker(std::task::Waker::noop()))
                .is_ready()
        );
    }
    let report = report();
    for at in 0..12 {
        let reading = report
            .region("short calls")
            .unwrap()
            .reading(&format!("short{at}"));
        assert!(
            reading.estimate().unwrap().abs_diff(1_000_000_000) < 50_000_000,
            "{reading}"
        );
    }
}

#[test]
#[ignore = "needs a PMU"]
fn idle_counters_give_way_when_the_pmu_is_full() {
    let lists = ["a", "b", "c", "d"].map(|prefix| (prefix, copies(prefix, 3)));
    let outer = Counters::start_with(&copies("outer", 1));
    for (prefix, list) in lists.iter().cycle().take(20) {
        let guard = Counters::start_with(list);
        run_instructions(5_000_000);
        let measurement = guard.stop();
        for at in 0..3 {
            let count = measurement.get(&format!("{prefix}{at}"));
            assert!(
                count.is_some_and(|count| count.abs_diff(10_000_000) < 1000),
                "{measurement}"
            );
        }
    }
    let outer = outer.stop();
    assert!(
        outer
            .get("outer0")
            .is_some_and(|count| count.abs_diff(200_000_000) < 2_000_000),
        "{outer}"
    );
}

#[test]
#[ignore = "needs a PMU"]
fn what_an_ordinary_user_gets_at_each_paranoid_level() {
    let child = Child::of(|| {
        become_ordinary_user();
        warm_up();
        let guard = Counters::start_with(&events(
            "cycles,instructions:u,instructions,cycles:k,cpu-migrations",
        ));
        touch(8);
        std::thread::sleep(Duration::from_millis(1));
        let measurement = guard.stop();
        assert_eq!(measurement.get("page-faults"), Some(8));
        assert!(measurement.get("context-switches").unwrap() >= 1);
        for name in [
            "cycles",
            "instructions",
            "cycles:k",
            "cpu-migrations",
            "page-faults",
        ] {
            let reading = measurement.reading(name);
            match reading.value() {
                Value::Unavailable(why) => eprintln!("{why}"),
                _ => eprintln!("{} from {}", reading.name(), reading.source().unwrap()),
            }
        }
    });
    skip_unless!(
        is_disposable(),
        "changes a setting, so needs the emulated machine"
    );
    let at_level = |level: i32| {
        std::fs::write("/proc/sys/kernel/perf_event_paranoid", level.to_string()).unwrap();
        let lines: Vec<String> = child.run(&[]).stderr.lines().map(str::to_owned).collect();
        std::fs::write("/proc/sys/kernel/perf_event_paranoid", "2").unwrap();
        lines
    };
    let refused = |level, what, cure| {
        let capability = if level > 2 { "SYS_ADMIN" } else { "PERFMON" };
        format!(
            "kernel.perf_event_paranoid is {level}, which forbids {what}; \
             run `sysctl kernel.perf_event_paranoid={cure}`, or grant CAP_{capability}"
        )
    };
    let perf = |name| format!("{name} from perf");
    for level in [-1, 0, 1] {
        assert_eq!(
            at_level(level),
            [
                "cycles",
                "instructions",
                "cycles:k",
                "cpu-migrations",
                "page-faults"
            ]
            .map(perf)
        );
    }
    let kernel = |level| refused(level, "counting in the kernel", 1);
    assert_eq!(
        at_level(2),
        [
            perf("cycles:u"),
            perf("instructions:u"),
            kernel(2),
            kernel(2),
            perf("page-faults:u")
        ]
    );
    let all = refused(3, "all counting", 2);
    assert_eq!(
        at_level(3),
        [
            all.clone(),
            all,
            kernel(3),
            kernel(3),
            "page-faults from getrusage".to_owned()
        ]
    );
}

#[test]
#[ignore = "needs a PMU"]
fn idle_counters_give_way_to_a_group() {
    let list = copies("idle", 4);
    let region = || Counters::start_with(&list).stop().get("idle3");
    assert!(region().is_some());
    let group = Group::open(&copies("grouped", 4)).unwrap();
    run_instructions(5_000_000);
    assert!(group.read().get("grouped3").is_some(), "{}", group.read());
    drop(group);
    assert!(region().is_some());
}
