//! Events of a core PMU.

use std::hint::black_box;

use perfscope::{Counters, Event, Events, Group, Value};

fn work(rounds: u64) {
    (0..rounds).for_each(|round| _ = black_box(round));
}

fn count(list: &str, rounds: u64) -> perfscope::Measurement {
    let group = Group::open(&list.parse().unwrap()).unwrap();
    work(rounds);
    group.read()
}

#[test]
#[ignore = "needs a PMU"]
fn twelve_events_that_take_turns_each_come_within_five_percent() {
    const ROUNDS: u64 = if cfg!(debug_assertions) {
        10_000_000
    } else {
        300_000_000
    };
    let truth = count("instructions:u", ROUNDS)
        .get("instructions:u")
        .unwrap() as f64;
    let names: Vec<_> = (0..12).map(|index| format!("i{index}")).collect();
    let list: String = names
        .iter()
        .map(|name| format!("instructions/name={name}/u,"))
        .collect();

    let in_group = count(&list, ROUNDS);
    let guard = Counters::start_with(&list.parse::<Events>().unwrap());
    work(ROUNDS);
    let in_region = guard.stop();
    for measurement in [in_group, in_region] {
        for name in &names {
            let reading = measurement.reading(name);
            let Value::Scaled { estimate, .. } = *reading.value() else {
                panic!("{measurement}")
            };
            assert!(
                (estimate as f64 / truth - 1.0).abs() < 0.05,
                "{truth} against\n{measurement}"
            );
        }
        println!("{truth} against\n{measurement}");
    }
}

#[test]
#[ignore = "needs a PMU"]
fn the_pmus_own_name_counts_what_the_generic_one_does() {
    let own = if cfg!(target_arch = "aarch64") {
        "inst_retired:u"
    } else {
        "rc0:u"
    };
    let event: Event = own.parse().unwrap();
    assert_eq!(event.to_string().parse::<Event>().unwrap(), event);
    let measurement = count(&format!("{{instructions:u,{own}}}"), 100_000);
    let (generic, own) = (
        measurement.get("instructions:u").unwrap(),
        measurement.get(own).unwrap(),
    );
    assert!(
        generic > 200_000 && generic.abs_diff(own) < generic / 100,
        "{measurement}"
    );
}

#[test]
#[ignore = "needs a PMU"]
fn presets_and_ratios_show_in_a_report() {
    {
        perfscope::scope!(
            "derived",
            "@ipc:u,@stalls:u,@cache:u,ratio(CPI,cycles,instructions):u"
        );
        work(100_000);
    }
    let report = perfscope::report();
    let region = report.region("derived").unwrap();
    let (metrics, text) = (region.metrics(), report.to_string());
    let value = |name| {
        let metric = metrics.iter().find(|metric| metric.name() == name);
        metric.map(|metric| metric.value())
    };
    let product = value("IPC").expect(&text) * value("CPI").expect(&text);
    assert!((product - 1.0).abs() < 0.01, "{text}");
    assert!(text.contains("IPC") && text.contains("CPI"), "{text}");
    for (metric, input) in [
        ("frontend stalls", "stalled-cycles-frontend:u"),
        ("cache miss rate", "cache-misses:u"),
    ] {
        // An event that this PMU lacks leaves its metric out, and the others in.
        let is_counted = region.reading(input).estimate().is_some();
        assert_eq!(value(metric).is_some(), is_counted, "{metric} in {text}");
    }
    println!("{text}");
}
