//! Generated recordings, judged by `perf c2c`.

use std::collections::BTreeMap;

use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};

use crate::recording::*;
use crate::support::perf;

fn generated(seed: u8, sources: &[u64]) -> Recording {
    let mut random = TestRng::from_seed(RngAlgorithm::ChaCha, &[seed; 32]);
    let mut below = |limit: usize| random.next_u64() % limit as u64;
    let mut recording = Recording::of(&[7]);
    recording
        .add(2, (7, 7), 0, LOCAL_HITM)
        .add(3, (7, 7), 0, STORE);
    for _ in 0..300 {
        let (tid, line) = (7 + below(4) as u32, below(40).min(below(40)));
        let source = sources[below(sources.len()) as usize];
        recording.add(
            1 + below(2),
            (7, tid),
            HEAP + 64 * line + 8 * below(8),
            source,
        );
    }
    recording
}

fn total(report: &str, title: &str) -> u64 {
    let line = report.lines().find(|line| line.trim().starts_with(title));
    line.unwrap().rsplit(' ').next().unwrap().parse().unwrap()
}

/// For each line, in order: its snoops in all, local and remote, and its loads and stores.
fn lines(report: &str) -> Vec<(u64, [u64; 5])> {
    let (_, table) = report.split_once("Shared Data Cache Line Table").unwrap();
    let (table, _) = table.split_once("Distribution Pareto").unwrap();
    let row = |line: &str| {
        let (before, after) = line.split_once('%')?;
        let address = before.split_whitespace().nth(1)?.strip_prefix("0x")?;
        let numbers = after
            .split_whitespace()
            .map(|number| number.parse().unwrap());
        let [all, local, remote, _, loads, stores, ..] = Vec::from_iter(numbers)[..] else {
            panic!("{line}");
        };
        Some((
            u64::from_str_radix(address, 16).ok()?,
            [all, local, remote, loads, stores],
        ))
    };
    table.lines().filter_map(row).collect()
}

#[test]
#[ignore = "needs perf"]
fn lines_and_totals_equal_those_of_perf_c2c() {
    let hitm = [L1_LOAD, STORE, LOCAL_HITM, LOCAL_HITM | LOCKED, REMOTE_HITM];
    let kinds: [(_, &[u64]); 3] = [
        ("tot", &hitm),
        ("tot", &[STORE, LOCAL_HITM, NEW_REMOTE_HITM]),
        ("peer", &[L1_LOAD, STORE, LOCAL_PEER]),
    ];
    for (seed, (display, sources)) in (0..6).zip(kinds.into_iter().cycle()) {
        let recording = generated(seed, sources);
        let theirs = perf(
            &format!("c2c report --stdio --no-source -d {display}"),
            recording.file().path(),
        );
        let ours = recording.report();

        let (totals, snoops) = (ours.totals(), ours.totals().snoops.unwrap());
        for (title, count) in [
            ("Total records", ours.samples()),
            ("Load Operations", totals.loads),
            ("Store Operations", totals.stores),
            ("Load Local HITM", snoops.local_hitm),
            ("Load Remote HITM", snoops.remote_hitm),
            ("Load HIT Local Peer", snoops.local_peer),
            ("Total Shared Cache Lines", ours.lines().len() as u64),
        ] {
            assert_eq!(count, total(&theirs, title), "{title}");
        }

        let our_lines = Vec::from_iter(ours.lines().iter().map(|line| {
            let (counts, snoops) = (line.counts(), line.counts().snoops.unwrap());
            let local = snoops.local_hitm + snoops.local_peer;
            // In a line's loads, perf has each of these once more, as a load from remote RAM.
            let twice = snoops.remote_hitm * u64::from(sources.contains(&NEW_REMOTE_HITM));
            let numbers = [
                snoops.total(),
                local,
                snoops.remote_hitm,
                counts.loads + twice,
                counts.stores,
            ];
            (line.address(), numbers)
        }));
        let their_lines = lines(&theirs);
        let ranks = |lines: &[(u64, [u64; 5])]| Vec::from_iter(lines.iter().map(|line| line.1[0]));
        assert_eq!(ranks(&our_lines), ranks(&their_lines));
        assert_eq!(
            BTreeMap::from_iter(our_lines),
            BTreeMap::from_iter(their_lines)
        );
    }
}
