//! Events opened on this machine.

use std::hint::black_box;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::thread;

use perfscope::{Counters, ErrorKind, Event, Events, Finding, Value};
use perfscope_tests::{Child, allowed_cpus, move_to_cpu, skip_unless, touch};

use crate::support::{no_other_spawn, open_or_skip};

fn can_watch() -> bool {
    open_or_skip("mem:0x1000:w:u").is_some()
}

#[inline(never)]
fn bump(value: &AtomicU64) {
    value.store(value.load(Relaxed) + 1, Relaxed);
}

#[test]
#[cfg_attr(not(target_arch = "x86_64"), ignore = "needs x86's debug registers")]
fn breakpoints_count_inside_a_region() {
    if !can_watch() {
        return;
    }
    let value = AtomicU64::new(0);
    let events = [
        Event::writes(&value).unwrap(),
        Event::accesses(&value).unwrap(),
        Event::calls(bump as *const ()),
    ];
    let guard = Counters::start_with(&Events::from_iter(events.clone()));
    (0..50).for_each(|_| black_box(bump as fn(&AtomicU64))(&value));
    let measurement = guard.stop();
    assert_eq!(
        events.map(|event| measurement.get(&event.to_string())),
        [Some(50), Some(100), Some(50)]
    );
}

#[test]
#[cfg_attr(not(target_arch = "x86_64"), ignore = "needs x86's debug registers")]
fn a_slot_is_given_back_with_its_last_guard() {
    let _alone = no_other_spawn();
    if !can_watch() {
        return;
    }
    let values = [const { AtomicU64::new(0) }; 12];
    let watch = |value: &AtomicU64| Counters::start_with(&Event::writes(value).unwrap().into());
    let write = |value: &AtomicU64| {
        let guard = watch(value);
        bump(value);
        guard
            .stop()
            .reading(&Event::writes(value).unwrap().to_string())
    };
    for reading in values.iter().map(write) {
        assert_eq!(reading.counted(), Some(1), "{reading}");
    }

    let mut held: Vec<_> = values[..4].iter().map(watch).collect();
    let fifth = write(&values[4]);
    assert!(
        matches!(fifth.value(), Value::Unavailable(why) if why.kind() == ErrorKind::Exhausted),
        "{fifth}"
    );
    held.pop();
    assert_eq!(write(&values[4]).counted(), Some(1));
}

#[test]
#[cfg_attr(not(target_arch = "x86_64"), ignore = "needs x86's debug registers")]
fn each_bad_breakpoint_has_its_own_message() {
    if !can_watch() {
        return;
    }
    for (spec, part) in [
        ("mem:0x1002:w", "not aligned"),
        ("mem:0x1000:r", "reads alone"),
        ("mem:0x1000:rx", "both execution and data"),
        ("mem:0x1000/3:w", "not 3"),
        ("mem:0x1000/4:x", "cannot be 4 bytes"),
    ] {
        let error = perfscope::Group::open(&spec.parse().unwrap()).unwrap_err();
        assert!(error.cause().contains(part), "{error}");
    }
}

/// An event on each of two CPUs is opened and added up just as one on each of two kinds of core.
#[test]
fn the_parts_of_an_event_add_up_unscaled() {
    let cpus = allowed_cpus();
    skip_unless!(cpus.len() >= 2, "needs two CPUs");
    let (first, second) = (cpus[0], cpus[1]);
    let test = move || {
        let list =
            format!("faults/cpu={first},cpu={second},name=both/u,faults/cpu={first},name=one/u");
        let work = |pages: [usize; 2]| {
            for (cpu, pages) in [(second, pages[1]), (first, pages[0])] {
                move_to_cpu(cpu);
                touch(pages);
            }
        };
        let Some(group) = open_or_skip(&list) else {
            return;
        };
        let in_group = || {
            group.restart();
            work([100, 300]);
            group.read()
        };
        let events = list.parse().unwrap();
        let in_region = || {
            let guard = Counters::start_with(&events);
            work([100, 300]);
            guard.stop()
        };
        for measure in [&in_group as &dyn Fn() -> _, &in_region] {
            // The first run also takes the faults of the code and the stack.
            measure();
            let measurement = measure();
            assert_eq!(measurement.get("both"), Some(400), "{measurement}");
            assert!(
                matches!(
                    measurement.reading("one").value(),
                    Value::Partial { count: 100, .. }
                ),
                "{measurement}"
            );
        }
    };
    thread::spawn(test).join().unwrap();
}

/// So is top-down on a hybrid CPU, when the thread also runs on cores that lack it.
#[test]
fn a_ratio_of_events_on_one_cpu_is_an_estimate() {
    let cpus = allowed_cpus();
    skip_unless!(cpus.len() >= 2, "needs two CPUs");
    let (first, second) = (cpus[0], cpus[1]);
    let test = move || {
        let list = format!(
            "ratio(same,minor-faults/cpu={first}/,faults/cpu={first}/):u,\
             ratio(apart,minor-faults/cpu={first}/,faults/cpu={second}/):u"
        );
        let Some(group) = open_or_skip(&list) else {
            return;
        };
        let measure = |_| {
            group.restart();
            for cpu in [first, second] {
                move_to_cpu(cpu);
                touch(4000);
            }
            group.read().metrics(&list.parse().unwrap())
        };
        // A pause between the two reads makes their coverages differ.
        let derived = (0..5).map(measure).find(|derived| !derived.is_empty());
        let [same] = &derived.unwrap()[..] else {
            panic!("`apart` has a value");
        };
        assert_eq!((same.name(), same.is_estimate()), ("same", true));
        assert!((same.value() - 1.0).abs() < 0.02, "{same:?}");
    };
    thread::spawn(test).join().unwrap();
}

#[test]
fn a_users_ratio_is_worked_out_from_real_counts() {
    let list = "ratio(minor share,minor-faults,page-faults):u";
    let Some(group) = open_or_skip(list) else {
        return;
    };
    touch(1000);
    let derived = group.read().metrics(&list.parse().unwrap());
    assert_eq!(derived[0].name(), "minor share");
    assert!((derived[0].value() - 1.0).abs() < 0.02, "{derived:?}");
}

#[test]
fn the_listing_says_what_opens() {
    let listing = perfscope::list_events("cycles").unwrap();
    assert_eq!(listing.events()[0].known.name, "cycles");
    for listed in listing
        .events()
        .iter()
        .filter(|listed| listed.known.category == "hardware")
    {
        let opens = perfscope::Group::open(&listed.known.name.parse().unwrap()).is_ok();
        assert_eq!(
            listed.opened.as_ref().map(Result::is_ok),
            Some(opens),
            "{listing}"
        );
    }
    let empty = perfscope::list_events("no such thing").unwrap().to_string();
    assert!(empty.starts_with("No event matches."), "{empty}");
    if std::env::var_os("PERFSCOPE_TABLES").is_none() {
        assert!(empty.contains("Not listed: vendor events"), "{empty}");
    }
}

#[test]
fn of_many_tracepoints_only_the_first_is_tried() {
    let tried = |filter| -> Vec<_> {
        let listing = perfscope::list_events(filter).unwrap();
        let events = listing.events().iter();
        events.map(|event| event.opened.is_some()).collect()
    };
    let many = tried("syscalls:*");
    skip_unless!(!many.is_empty(), "needs to read tracefs");
    assert!(many[0] && !many[1..].contains(&true));
    assert_eq!(tried("syscalls:*_getppid"), [true, true]);
}

#[test]
fn the_doctor_finds_nothing_wrong_and_has_a_cure_for_what_is_missing() {
    let diagnosis = perfscope::doctor().unwrap();
    assert!(diagnosis.is_sound(), "{diagnosis}");
    for check in diagnosis.checks() {
        match &check.finding {
            Finding::Works { cost, .. } => {
                assert!(*cost != Some(std::time::Duration::ZERO), "{diagnosis}")
            }
            Finding::Unavailable(why) => assert!(why.cure().is_some(), "{diagnosis}"),
            Finding::Wrong { .. } => panic!("{diagnosis}"),
        }
    }
}

#[test]
fn the_doctor_leaves_the_report_as_it_was() {
    let child = Child::of(|| {
        let contents = || {
            let report = perfscope::report();
            let calls = report
                .regions()
                .map(|region| (region.name(), region.calls()));
            let (threads, events) = (report.threads().count(), report.events());
            format!(
                "{:?} {threads} {events:?} {:?}",
                Vec::from_iter(calls),
                report.notes()
            )
        };
        {
            perfscope::scope!("own");
        }
        let before = contents();
        assert!(before.starts_with(r#"[("own", 1)] 1 "#), "{before}");
        perfscope::doctor().unwrap();
        assert_eq!(contents(), before);
    });
    let _alone = no_other_spawn();
    child.run(&[]);
}
