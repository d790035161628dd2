//! Recordings and PMU descriptions from real hardware.

use std::path::PathBuf;

use perfscope::{ContentionReport, Machine, Profile};

use crate::support::perf;

fn data(path: &str) -> PathBuf {
    PathBuf::from(std::env::var_os("PERFSCOPE_TEST_DATA").unwrap()).join(path)
}

/// A line of `perf script` as our cells. perf 6.1 names the level once for each encoding.
fn as_cells(line: &str) -> String {
    let [head, _, level, snoop, tlb, lock, tail] = Vec::from_iter(line.split('|'))[..] else {
        panic!("{line}");
    };
    let head = Vec::from_iter(head.split_whitespace());
    let cache_line = u64::from_str_radix(head[1], 16).unwrap() & !63;
    let level = level[4..]
        .rsplit(" or ")
        .next()
        .unwrap()
        .replace("/MAB", "");
    let (snoop, tlb, lock) = (&snoop[4..], &tlb[4..], &lock[4..]);
    let latency = tail.split_whitespace().last().unwrap();
    format!(
        "{}|{cache_line:#018x}|{level}|{snoop}|{tlb}|{lock}|{latency}",
        head[0]
    )
}

#[test]
#[ignore = "needs PERFSCOPE_TEST_DATA and perf"]
fn pebs_samples_decode_as_perf_script_does() {
    let file = data("recordings/skylakex-pebs-loadlat.data");
    let script = perf("script -F tid,addr,data_src,weight", &file);
    let mut expected = Vec::from_iter(script.lines().map(as_cells));
    let table = Profile::load(&file)
        .unwrap()
        .table("tid,dcacheline,mem,snoop,tlb,locked")
        .unwrap();
    let rows = table.rows().iter();
    let mut ours: Vec<_> = rows
        .map(|row| format!("{}|{}", row.cells.join("|"), row.mean_latency.unwrap()))
        .collect();
    expected.sort();
    ours.sort();
    assert_eq!((ours.len(), ours), (14, expected));

    let report = ContentionReport::load(&file).unwrap();
    assert_eq!(
        (
            report.totals().loads,
            report.lines().len(),
            report.obstacle()
        ),
        (14, 0, None)
    );
    let dump = report.dump().to_string();
    for line in script.lines() {
        let words = Vec::from_iter(line.split_whitespace());
        let has = |row: &str| row.contains(words[1]) && row.contains(words[2]);
        assert!(dump.lines().any(has), "{line}\n{dump}");
    }
}

#[test]
#[ignore = "needs PERFSCOPE_TEST_DATA"]
fn a_recording_of_cycles_cannot_show_contention() {
    let report = ContentionReport::load(data("recordings/sandybridge-callchain.data")).unwrap();
    assert!(
        report
            .obstacle()
            .unwrap()
            .cure()
            .unwrap()
            .contains("perf c2c record")
    );
}

#[test]
#[ignore = "needs PERFSCOPE_TEST_DATA"]
fn each_machine_gets_its_own_events() {
    let configs = |tree: &str| {
        let events = Machine::host()
            .with_sysfs(data("sysfs").join(tree))
            .memory_events();
        Some(Vec::from_iter(
            events.ok()?.iter().map(|event| event.attr().config),
        ))
    };
    assert_eq!(configs("real-broadwell-ep"), Some(vec![0x1cd, 0x82d0]));
    assert_eq!(
        configs("assembled-alderlake"),
        Some(vec![0x8203, 0x1cd, 0x2cd])
    );
    assert_eq!(configs("assembled-zen4"), Some(vec![0]));
    assert_eq!(configs("assembled-neoverse-n1"), None);
}
