//! Derived metrics, and the groups that keep their inputs together.

use perfscope::{Events, Machine};

use crate::fixture::{Fixture, refusal};
use crate::names;

/// Evaluates each metric, given the events' counts in order.
fn values(events: &Events, counts: &[f64]) -> Vec<(String, Option<f64>)> {
    let count = |wanted: &_| {
        events
            .iter()
            .position(|event| event == wanted)
            .map(|index| counts[index])
    };
    events
        .metrics()
        .iter()
        .map(|metric| (metric.name().to_owned(), metric.evaluate(count)))
        .collect()
}

fn assert_metrics(machine: &Machine, list: &str, counts: &[f64], expected: &[(&str, f64)]) {
    let expected: Vec<_> = expected
        .iter()
        .map(|&(name, value)| (name.to_owned(), Some(value)))
        .collect();
    assert_eq!(values(&machine.parse(list).unwrap(), counts), expected);
}

fn plan(machine: &Machine, list: &str) -> Vec<String> {
    let explanation = machine.explain(list).unwrap();
    let groups = explanation.groups().iter();
    groups
        .map(|group| format!("{}: {}", group.pmu, names(&group.events).join(" ")))
        .collect()
}

#[test]
fn metrics_come_from_events_counted_in_the_same_circumstances() {
    let fixture = Fixture::intel();
    let machine = fixture.machine();
    assert_metrics(
        &machine,
        "@branch:u",
        &[4000.0, 800.0, 200.0],
        &[("branch miss rate", 0.25), ("branch MPKI", 50.0)],
    );
    assert_metrics(
        &machine,
        "cpu/cpu-cycles/,instructions",
        &[2.0, 5.0],
        &[("IPC", 2.5)],
    );
    assert_metrics(&machine, "cycles:u,instructions:k", &[2.0, 5.0], &[]);
    assert_metrics(
        &machine,
        "@ipc:u,@ipc:k",
        &[2.0, 5.0, 4.0, 2.0],
        &[("IPC (instructions:u)", 2.5), ("IPC (instructions:k)", 0.5)],
    );
    assert_metrics(
        &machine,
        "ratio(per fault,energy-pkg,faults)",
        &[80.0, 10.0],
        &[("per fault", 2.0)],
    );
    assert_eq!(
        values(&machine.parse("@ipc").unwrap(), &[0.0, 5.0]),
        [("IPC".to_owned(), None)]
    );
}

#[test]
fn top_down_shares_add_up_to_one() {
    let shares = [
        ("retiring", 0.5),
        ("bad speculation", 0.125),
        ("frontend bound", 0.125),
        ("backend bound", 0.25),
    ];
    assert_metrics(
        &Fixture::hybrid().machine(),
        "@topdown",
        &[80.0, 40.0, 10.0, 10.0, 20.0],
        &shares,
    );

    let before_ice_lake = Fixture::intel().pmu(
        "cpu",
        4,
        &[
            ("events/topdown-total-slots", "event=0x3c,edge"),
            ("events/topdown-total-slots.scale", "4"),
            ("events/topdown-slots-issued", "event=0xe"),
            ("events/topdown-slots-retired", "event=0xc2"),
            ("events/topdown-fetch-bubbles", "event=0x9c"),
            ("events/topdown-recovery-bubbles", "event=0xd"),
            ("events/topdown-recovery-bubbles.scale", "4"),
        ],
    );
    assert_metrics(
        &before_ice_lake.machine(),
        "@topdown",
        &[20.0, 46.0, 40.0, 10.0, 1.0],
        &shares,
    );
    assert!(refusal(&Fixture::amd().machine(), "@topdown").ends_with("try `@stalls`"));
}

#[test]
fn groups_fit_the_counters_and_keep_each_ratio_together() {
    let fixture = Fixture::amd();
    assert_eq!(
        plan(
            &fixture.machine().with_counters(4),
            "branches,cycles,LLC-loads,dTLB-loads,cs,dTLB-load-misses,LLC-load-misses,branch-misses"
        ),
        [
            "cpu: branches branch-misses cycles",
            "cpu: LLC-loads LLC-load-misses dTLB-loads dTLB-load-misses"
        ]
    );
    assert_eq!(
        plan(&fixture.machine(), "r1,r2,r3,r4,r5,ratio(x,r6,r7),r8"),
        ["cpu: r1 r2 r3 r4 r5", "cpu: r6 r7 r8"]
    );
    assert_eq!(
        plan(&fixture.machine(), "r1,instructions,cycles:D"),
        ["cpu: r1 instructions", "cpu: cycles:D"]
    );
}

#[test]
fn only_a_weak_group_is_split() {
    let fixture = Fixture::intel();
    let fits = |list| {
        Vec::from_iter(
            fixture
                .machine()
                .explain(list)
                .unwrap()
                .groups()
                .iter()
                .map(|group| group.fits),
        )
    };
    assert_eq!(fits("{r1,r2,r3,r4,cycles,instructions,ref-cycles}"), [true]);
    assert_eq!(fits("{r1,r2,r3,r4,r5}"), [false]);
    assert_eq!(fits("{r1,r2,r3,r4,r5}:W"), [true, true]);
}

#[test]
fn slots_leads_top_down_events_on_the_cores_that_have_it() {
    let fixture =
        Fixture::hybrid().pmu("cpu_atom", 10, &[("events/topdown-retiring", "event=0xc2")]);
    assert_eq!(
        plan(&fixture.machine(), "topdown-retiring,cycles"),
        [
            "cpu_core: slots cpu_core/topdown-retiring/",
            "cpu_core: cycles",
            "cpu_atom: cpu_atom/topdown-retiring/",
            "cpu_atom: cycles"
        ]
    );
}

#[test]
fn events_that_need_the_same_counter_take_turns() {
    let event = |name, code, counters| {
        format!(r#"{{"EventName": "{name}", "EventCode": "{code}", "Counter": "{counters}"}}"#)
    };
    let table = [
        event("any", 1, "0,1,2,3"),
        event("one", 2, "0"),
        event("two", 3, "0"),
    ]
    .join(",");
    let fixture = Fixture::intel()
        .file("tables/mapfile.csv", "X,v1,x.json,core")
        .file("tables/x.json", &format!("[{table}]"));
    assert_eq!(
        plan(&fixture.machine().with_cpu("X"), "any,one,two"),
        ["cpu: any one", "cpu: two"]
    );
}

#[test]
fn presets_share_the_events_that_they_have_in_common() {
    let expanded = |list: &str| list.parse::<Events>().unwrap().to_string();
    assert_eq!(
        expanded("@ipc,@branch,@ipc"),
        "cycles,instructions,branches,branch-misses"
    );
    assert_eq!(
        expanded("cycles:u,{instructions,cs},@ipc"),
        "cycles:u,{instructions,context-switches},cycles,instructions"
    );
}

#[test]
fn groups_take_turns_only_if_they_do_not_fit_together() {
    let fixture = Fixture::hybrid();
    let takes_turns = |list| {
        let explanation = fixture.machine().explain(list).unwrap();
        explanation.to_string().contains("take turns")
    };
    assert!(!takes_turns("@topdown,@ipc"));
    assert!(takes_turns("cycles,instructions:e"));
    assert!(takes_turns("r1,r2,r3,r4,r5,r6,r7"));
}
