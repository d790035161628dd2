//! Agreement with what perf 6.1 makes of each name.

use std::collections::HashMap;
use std::path::PathBuf;

use perfscope::{Event, Machine};

use crate::fixture::{Fixture, one};
use crate::{Fields, fields};

type Row = HashMap<String, String>;

fn data(path: &str) -> PathBuf {
    PathBuf::from(std::env::var_os("PERFSCOPE_TEST_DATA").expect("PERFSCOPE_TEST_DATA")).join(path)
}

fn rows(file: &str) -> Vec<Row> {
    let text = std::fs::read_to_string(data("names").join(file)).unwrap();
    let mut lines = text.lines().map(|line| line.split('\t').map(str::to_owned));
    let header = lines.next().unwrap();
    let rows: Vec<Row> = lines
        .map(|cells| header.clone().zip(cells).collect())
        .collect();
    assert!(rows.len() > 30, "{file}");
    rows
}

fn tree(name: &str) -> Machine {
    Machine::host().with_sysfs(data("sysfs").join(name))
}

/// perf sets `exclude_guest` unasked, so it counts only where the text has an `H`.
fn assert_agrees(machine: &Machine, event: &Event, row: &Row, has_h: bool) {
    let hex = |column: &str| u64::from_str_radix(&row[column][2..], 16).unwrap();
    let flags = row.get("flags").map_or("", String::as_str).split(',');
    let flags =
        flags.filter(|&flag| !matches!(flag, "" | "-") && (has_h || flag != "exclude_guest"));
    let expected = Fields {
        kind: row["type"].parse().unwrap(),
        configs: [hex("config"), hex("config1"), hex("config2"), 0],
        bp_type: row.get("bp_type").map_or(0, |text| text.parse().unwrap()),
        flags: flags.map(str::to_owned).collect(),
    };
    assert_eq!(fields(&event.attr()), expected, "{row:?}");
    let name = machine.event(&event.attr()).to_string();
    assert_eq!(
        fields(&one(machine, &name).attr()),
        expected,
        "{name} from {row:?}"
    );
}

fn assert_row(machine: &Machine, row: &Row) {
    let spec = &row["spec"];
    match row["status"].as_str() {
        "ok" => assert_agrees(machine, &one(machine, spec), row, spec.contains('H')),
        _ => assert!(machine.parse(spec).is_err(), "{row:?}"),
    }
}

/// The machine that the rows were made on had no core PMU.
fn plain_machine() -> Fixture {
    let tracepoints = [
        ("switch", 0x169),
        ("waking", 0x166),
        ("wakeup", 0x167),
        ("wakeup_new", 0x168),
        ("wake_idle_without_ipi", 0x17a),
    ];
    tracepoints.into_iter().fold(
        Fixture::empty().pmu("software", 1, &[]),
        |fixture, (name, id)| {
            fixture.file(
                &format!("sys/kernel/tracing/events/sched/sched_{name}/id"),
                &id.to_string(),
            )
        },
    )
}

#[test]
#[ignore = "needs PERFSCOPE_TEST_DATA"]
fn single_events() {
    let fixture = plain_machine();
    rows("events.tsv")
        .iter()
        .for_each(|row| assert_row(&fixture.machine(), row));
}

#[test]
#[ignore = "needs PERFSCOPE_TEST_DATA"]
fn pmu_events() {
    rows("pmu-events.tsv")
        .iter()
        .for_each(|row| assert_row(&tree(&row["tree"]), row));
}

#[test]
#[ignore = "needs PERFSCOPE_TEST_DATA"]
fn groups() {
    let fixture = plain_machine();
    let machine = fixture.machine();
    for list in rows("groups.tsv").chunk_by(|a, b| a["spec"] == b["spec"]) {
        let events = machine.parse(&list[0]["spec"]).unwrap();
        assert_eq!(events.len(), list.len());
        let mut expected = Vec::<Vec<String>>::new();
        for (event, row) in events.iter().zip(list) {
            assert_agrees(&machine, event, row, row["name"].contains('H'));
            assert!(event.label().is_none_or(|label| label == row["name"]));
            match row["role"].as_str() {
                "member" => expected.last_mut().unwrap().push(format!("{event:#}")),
                _ => expected.push(vec![format!("{event:#}")]),
            }
        }
        for group in expected.iter().filter(|group| group.len() > 1) {
            assert!(
                events
                    .to_string()
                    .contains(&format!("{{{}}}", group.join(","))),
                "{events}"
            );
        }
    }
}

/// Intel has corrected three events since the tables that perf 6.1 was built with.
fn revised(mut row: Row) -> Row {
    let (column, value) = match (row["pmu"].as_str(), row["event"].as_str()) {
        ("cpu_core", "arith.idiv_active") => ("config", "0x10008b0"),
        ("cpu_atom", "ocr.demand_data_rd.l3_hit") => ("config1", "0x1f803c0001"),
        ("cpu_atom", "ocr.demand_rfo.l3_hit") => ("config1", "0x1f803c0002"),
        _ => return row,
    };
    row.insert(column.into(), value.into());
    row
}

#[test]
#[ignore = "needs PERFSCOPE_TEST_DATA"]
fn vendor_events() {
    for (file, sysfs, tables, cpu) in [
        (
            "vendor-skylakex.tsv",
            "assembled-intel-server",
            "intel-perfmon",
            "GenuineIntel-6-55-4",
        ),
        (
            "vendor-alderlake.tsv",
            "assembled-alderlake",
            "intel-perfmon",
            "GenuineIntel-6-97-2",
        ),
        (
            "vendor-zen3.tsv",
            "assembled-zen4",
            "linux-pmu-events",
            "AuthenticAMD-25-1-1",
        ),
    ] {
        let machine = tree(sysfs)
            .with_tables(data("vendor").join(tables))
            .with_cpu(cpu);
        for row in rows(file).into_iter().map(revised) {
            let event = one(&machine, &format!("{}/{}/", row["pmu"], row["event"]));
            assert_agrees(&machine, &event, &row, false);
            let on_all_cores = one(&machine, &row["event"].to_uppercase()).attrs();
            assert!(
                on_all_cores
                    .iter()
                    .any(|attr| fields(attr) == fields(&event.attr())),
                "{row:?}"
            );
        }
    }
}

#[test]
#[ignore = "needs PERFSCOPE_TEST_DATA"]
fn every_known_name_of_every_machine_parses_and_is_named_back() {
    for (sysfs, cpu) in [
        ("assembled-intel-server", "GenuineIntel-6-55-4"),
        ("assembled-alderlake", "GenuineIntel-6-97-2"),
        ("assembled-zen4", "AuthenticAMD-25-11-1"),
        ("assembled-neoverse-n1", "0x00000000413fd0c1"),
        ("real-broadwell-ep", "GenuineIntel-6-55-4"),
    ] {
        let machine = tree(sysfs).with_tables(data("vendor")).with_cpu(cpu);
        assert!(
            machine.known_events("vendor").unwrap().len() > 100,
            "{sysfs}"
        );
        // Broadwell's PMU lacks a term that a few of Skylake's events need.
        for known in machine
            .known_events("")
            .unwrap()
            .iter()
            .filter(|known| !(sysfs.starts_with("real") && known.category == "vendor"))
        {
            let events = machine.parse(&known.name).unwrap();
            assert_eq!(
                machine.parse(&events.to_string()).unwrap(),
                events,
                "{}",
                known.name
            );
        }
    }
}
