//! What one guard reads.

use std::thread::sleep;
use std::time::{Duration, Instant};

use perfscope::{Counters, ErrorKind, Scope, Source, Unit, Value, scope};
use perfscope_tests::*;

#[test]
fn touching_fresh_pages_reads_as_many_faults() {
    warm_up();
    for pages in [1, 2, 511, 512, 513, 5000] {
        let guard = Counters::start();
        touch(pages);
        assert_eq!(guard.stop().get("page-faults"), Some(pages as u64));
    }
}

#[test]
fn a_sleep_is_wall_time_and_a_switch_but_not_cpu_time() {
    let (clock, cpu_clock) = (Instant::now(), thread_cpu_time());
    let guard = Counters::start();
    spin(Duration::from_millis(20));
    (0..10).for_each(|_| sleep(Duration::from_millis(5)));
    let measurement = guard.stop();
    let cpu = Duration::from_nanos(measurement.get("task-clock").unwrap());
    assert!(
        measurement.wall() >= Duration::from_millis(69) && measurement.wall() <= clock.elapsed()
    );
    assert!(cpu > Duration::from_millis(19), "{cpu:?}");
    assert!(
        measurement.wall() - cpu > Duration::from_millis(45),
        "{cpu:?}"
    );
    // Time that a hypervisor takes is in `task-clock` and not in the CPU clock.
    assert!(cpu < (thread_cpu_time() - cpu_clock) * 2, "{cpu:?}");
    assert!(measurement.get("context-switches").unwrap() >= 10);
    assert_eq!(measurement.scope(), Scope::Thread);
}

#[test]
fn any_alias_finds_an_event() {
    warm_up();
    let guard = Counters::start_with(&events("minor-faults"));
    touch(3);
    let measurement = guard.stop();
    for name in ["faults", "page_faults", " Page-Faults ", "MINOR_FAULTS"] {
        assert_eq!(measurement.get(name), Some(3), "{name}");
    }
    assert_eq!(measurement.get("cs"), measurement.get("context-switches"));
    assert_eq!(measurement.reading("task-clock").unit(), &Unit::Nanoseconds);
}

#[test]
fn what_was_not_counted_is_absent_and_says_why() {
    let measurement =
        Counters::start_with(&events("context-switches:u,4000000:1,minor-faults")).stop();
    let why = |name| match measurement.reading(name).value() {
        Value::Unavailable(why) => (why.kind(), why.to_string()),
        value => panic!("{name} is {value:?}"),
    };
    assert!(why("context-switches:u").1.contains("only in the kernel"));
    assert!(why("major-faults").1.contains("not asked for"));
    assert_eq!(why("no-such-event").0, ErrorKind::InvalidInput);
    assert_eq!(measurement.get("4000000:1"), None);
    assert!(measurement.get("minor-faults").is_some());
}

#[test]
fn modifiers_split_user_faults_from_the_kernels() {
    skip_unless!(may_count_kernel(), "needs the right to count in the kernel");
    use std::io::Read;
    let (mut zeroes, mut buffer) = (std::fs::File::open("/dev/zero").unwrap(), vec![0; 64 << 20]);
    warm_up();
    let guard = Counters::start_with(&events("page-faults:u,page-faults:k"));
    touch(5);
    zeroes.read_exact(&mut buffer[32 << 20..][..1]).unwrap();
    let measurement = guard.stop();
    let counts =
        ["page-faults:u", "page-faults:k", "page-faults"].map(|name| measurement.get(name));
    assert_eq!(counts, [Some(5), Some(1), Some(6)]);
    assert_eq!(
        measurement.reading("page-faults").source(),
        Some(Source::Perf)
    );
}

#[test]
fn an_event_of_one_cpu_is_partial_or_absent_when_the_thread_moves() {
    let cpus = allowed_cpus();
    skip_unless!(
        has_perf() && cpus.len() > 1,
        "needs perf_event_open and two CPUs"
    );
    let name = format!("minor-faults/cpu={}/", cpus[0]);
    let on = |cpus: &[usize]| {
        move_to_cpu(cpus[0]);
        let guard = Counters::start_with(&events(&name));
        for &cpu in cpus {
            move_to_cpu(cpu);
            touch(10);
            spin(Duration::from_millis(5));
        }
        guard.stop().reading(&name)
    };
    warm_up();
    assert_eq!(on(&cpus[..1]).value(), &Value::Counted(10));
    assert!(matches!(on(&cpus[1..2]).value(), Value::Unavailable(_)));
    let both = on(&cpus[..2]);
    assert!(
        matches!(
            both.value(),
            Value::Partial {
                count: 10,
                coverage: 0.1..0.9
            }
        ),
        "{both:?}"
    );
}

#[test]
#[cfg(target_arch = "x86_64")]
fn a_breakpoint_gives_its_slot_back_with_its_last_guard() {
    skip_unless!(has_perf(), "needs perf_event_open");
    use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
    static CELLS: [AtomicU64; 12] = [const { AtomicU64::new(0) }; 12];
    let name = |at: usize| format!("mem:{:p}/8:w:u", &CELLS[at]);
    for (at, cell) in CELLS.iter().enumerate() {
        let outer = Counters::start_with(&events(&name(at)));
        let inner = Counters::start_with(&events(&name(at)));
        cell.store(1, Relaxed);
        assert_eq!(inner.stop().get(&name(at)), Some(1));
        (0..at).for_each(|_| cell.store(2, Relaxed));
        assert_eq!(outer.stop().get(&name(at)), Some(at as u64 + 1));
    }
    let fifth = || {
        Counters::start_with(&events(&name(4)))
            .stop()
            .reading(&name(4))
    };
    let four = Counters::start_with(&events(&(0..4).map(name).collect::<Vec<_>>().join(",")));
    assert!(
        fifth().to_string().contains("slots are taken"),
        "{}",
        fifth()
    );
    drop(four);
    assert_eq!(fifth().counted(), Some(0));
}

#[test]
fn opening_and_folding_are_charged_to_no_region() {
    let names: Vec<_> = (0..2000).map(|site| format!("new site {site}")).collect();
    warm_up();
    {
        scope!("around our own work");
        for name in &names {
            scope!(name, minor_faults);
        }
        for _ in 0..20_000 {
            scope!("folded");
        }
    }
    assert_eq!(crate::faults("around our own work"), (1, 0, 0));
}
