//! The dump of sorted entries.

use std::collections::BTreeSet;
use std::sync::Mutex;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::recording::*;

const SHARED: u64 = 0x7000_0000;

fn squeezed(text: &str) -> Vec<String> {
    let squeeze = |line: &str| Vec::from_iter(line.split_whitespace()).join(" ");
    text.lines().map(squeeze).collect()
}

#[test]
fn it_has_a_summary_and_a_row_for_each_entry() {
    let mut recording = Recording::of(&[7]);
    recording
        .share(7, SHARED, [42, 3, 0])
        .add(1, (7, 7), SHARED + 8, REMOTE_HITM)
        .add(2, (7, 8), HEAP + 8, LOCAL_HITM)
        .add(1, (7, 7), HEAP, 0x4808_0184);
    let expected = "Total entries: 4
        Local HITMs: 2
        Remote HITMs: 1
        Total HITMs: 3

        Idx Hit Maj Min Ino InoGen Pid Daddr Iaddr Data Src (decoded) cpumode
        0   0 0 0 0 7 0x0000000001000000 0x0000000000400007 0x48080184 [STORE,L1,MISS,SNP NA] 2
        1 * 0 0 0 0 7 0x0000000001000008 0x0000000000400008 0x800842 [LOAD,L3,HIT,SNP HITM] 2
        2 * 0 0 0 0 7 0x0000000001000008 0x0000000000400008 0x800842 [LOAD,L3,HIT,SNP HITM] 2

        3 * 0 23 42 3 7 0x0000000070000008 0x0000000000400007 0x808042 [LOAD,REMOTE CACHE,HIT,SNP HITM] 2";
    assert_eq!(
        squeezed(&recording.report().dump().to_string()),
        squeezed(expected)
    );
}

#[test]
fn the_log_has_it_at_trace_level() {
    struct Lines(Mutex<Vec<String>>);
    impl log::Log for Lines {
        fn enabled(&self, _: &log::Metadata) -> bool {
            true
        }
        fn log(&self, record: &log::Record) {
            self.0.lock().unwrap().push(record.args().to_string());
        }
        fn flush(&self) {}
    }
    static LINES: Lines = Lines(Mutex::new(Vec::new()));

    alone!();
    log::set_logger(&LINES).unwrap();
    let logged_at = |level| {
        log::set_max_level(level);
        let report = Recording::of(&[7]).add(1, (7, 7), HEAP, STORE).report();
        let dump = report.dump().to_string();
        LINES.0.lock().unwrap().join("\n").contains(dump.trim_end())
    };
    assert!(!logged_at(log::LevelFilter::Debug));
    assert!(logged_at(log::LevelFilter::Trace));
}

type Access = (Task, u64, u64);

/// Few enough values that many accesses agree in all fields but one.
fn access() -> impl Strategy<Value = Access> {
    use proptest::sample::select;
    let tasks = select(&[(7, 7), (7, 8), (9, 9)][..]);
    let starts = select(&[HEAP, SHARED, 2 * SHARED, 0xffff_8880_0000_0000][..]);
    let sources = select(&[L1_LOAD, LOCAL_HITM, STORE][..]);
    (tasks, starts, 0..4_u64, sources)
        .prop_map(|(task, start, step, source)| (task, start + 32 * step, source))
}

fn dump_of(accesses: &[Access]) -> String {
    let mut recording = Recording::of(&[7, 9]);
    recording
        .share(7, SHARED, [42, 1, 0])
        .share(9, 2 * SHARED, [42, 1, 0]);
    recording
        .share(7, 2 * SHARED, [42, 2, 0])
        .share(9, SHARED, [43, 1, 0]);
    for &(task, address, source) in accesses {
        recording.add(1, task, address, source);
    }
    recording.report().dump().to_string()
}

/// The line that an access is to, given the mappings of [`dump_of`].
fn line(&((pid, _), address, _): &Access) -> (&'static str, u32, u64) {
    let (memory, owner) = match (pid, address & !0xfff) {
        (7, SHARED) | (9, 0xe000_0000) => ("first file", 0),
        (_, SHARED | 0xe000_0000) => ("another file", pid),
        (_, HEAP) => ("heap", pid),
        _ => ("kernel", 0),
    };
    (memory, owner, address & 0xfc0)
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 64,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    /// If two different entries tied, their order would show their order of arrival.
    #[test]
    fn the_order_is_total_and_independent_of_arrival(
        (accesses, shuffled) in prop::collection::vec(access(), 1..80)
            .prop_flat_map(|accesses| (Just(accesses.clone()), Just(accesses).prop_shuffle()))
    ) {
        let dump = dump_of(&accesses);
        prop_assert_eq!(&dump, &dump_of(&shuffled));
        let lines = BTreeSet::from_iter(accesses.iter().map(line));
        prop_assert_eq!(dump.split("\n\n").count(), 1 + lines.len());
        prop_assert_eq!(dump.lines().filter(|row| row.contains("0x")).count(), accesses.len());
    }
}
