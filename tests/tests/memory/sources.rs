//! Data sources, their sort keys, and the events that give them.

use std::fs;

use perf_event_open_sys::bindings::*;
use perfscope::{DataSource, ErrorKind, Machine, Profile, Sampler};

use crate::recording::*;

#[test]
fn both_encodings_have_a_short_form() {
    let number = |level: u32| u64::from(level) << PERF_MEM_LVLNUM_SHIFT;
    let forms = [
        (0x4808_0184, "[STORE,L1,MISS,SNP NA]"),
        (0x6810_0242, "[LOAD,LFB,HIT,SNP NONE]"),
        (0x118_6810_0242, "[LOAD,LFB,HIT,SNP NONE]"),
        (0x102_6a10_0142, "[LOAD,L1,HIT,SNP NONE,LOCKED]"),
        (REMOTE_HITM, "[LOAD,REMOTE CACHE,HIT,SNP HITM]"),
        (NEW_REMOTE_HITM, "[LOAD,REMOTE ANY CACHE,HIT,SNP HITM]"),
        (LOCAL_PEER, "[LOAD,L2,HIT,SNP PEER]"),
        (number(PERF_MEM_LVLNUM_CXL) | 2, "[LOAD,CXL,SNP NA]"),
        (number(PERF_MEM_LVLNUM_NA) | 0x508_0021, "[NA,NA,SNP NA]"),
    ];
    for (bits, short) in forms {
        assert_eq!(DataSource::from(bits).to_string(), short, "{bits:#x}");
    }
}

#[test]
fn only_another_node_is_remote() {
    let hops = |hops: u32| NEW_REMOTE_HITM | u64::from(hops) << PERF_MEM_HOPS_SHIFT;
    let own_or_near_cache = LOCAL_HITM | REMOTE_HITM;
    let sources = [
        LOCAL_HITM,
        own_or_near_cache,
        hops(PERF_MEM_HOPS_0),
        hops(PERF_MEM_HOPS_1),
    ];
    let remote = sources.map(|bits| DataSource::from(bits).is_remote());
    assert_eq!(remote, [false, false, false, true]);
}

fn rows(profile: &Profile, keys: &str) -> Vec<(String, Option<f64>)> {
    let table = profile.table(keys).unwrap();
    let rows = table.rows().iter();
    rows.map(|row| (row.cells.join("|"), row.mean_latency))
        .collect()
}

#[test]
fn the_keys_show_the_mean_latency_in_either_layout() {
    for (field, other_latencies) in [
        (PERF_SAMPLE_WEIGHT, 0),
        (PERF_SAMPLE_WEIGHT_STRUCT, 77 << 32),
    ] {
        let mut recording = Recording::of(&[7]);
        recording.weight_field = field;
        for (cycles, address, source) in [
            (30, HEAP + 8, 0x6810_0242),
            (50, HEAP + 9, 0x6810_0242),
            (300, HEAP + 64, LOCAL_HITM | LOCKED),
        ] {
            recording.weight = other_latencies | cycles;
            recording.add(1, (7, 7), address, source);
        }
        let expected = [
            (
                "LFB hit|None|L1 or L2 hit|No|0x0000000001000000".into(),
                Some(40.0),
            ),
            ("L3 hit|HitM|N/A|Yes|0x0000000001000040".into(), Some(300.0)),
        ];
        let profile = recording.profile();
        assert_eq!(rows(&profile, "mem,snoop,tlb,locked,dcacheline"), expected);
        assert_eq!(
            rows(&profile, "Level, snoop, TLB, lock, cache-line"),
            expected
        );
        assert_eq!(
            recording.report().lines()[0].counts().mean_latency,
            Some(300.0)
        );
    }
}

#[test]
fn a_fault_in_a_static_is_named_and_has_no_data_source() {
    use std::sync::atomic::{AtomicU8, Ordering::Relaxed};
    static UNTOUCHED: [AtomicU8; 1 << 18] = [const { AtomicU8::new(0) }; 1 << 18];
    let builder = Sampler::builder().event("page-faults:u").period(1);
    let sampler = match builder.calling_thread().start() {
        Ok(sampler) => sampler,
        Err(why) => return perfscope_tests::say_skipped(why),
    };
    UNTOUCHED[100_008].store(1, Relaxed);
    let rows = rows(&sampler.stop(), "data_symbol,mem");
    let is_it = |(cells, latency): &(String, Option<f64>)| {
        cells.ends_with("::UNTOUCHED+100008|N/A") && latency.is_none()
    };
    assert!(rows.iter().any(is_it), "{rows:?}");
}

/// The type, config, config1 and config2 of each memory event of a machine with these PMU files.
fn planned(files: &[(&str, &str)]) -> perfscope::Result<(String, Vec<[u64; 4]>)> {
    let root = tempfile::tempdir().unwrap();
    let core = [
        ("cpu/type", "4"),
        ("cpu/format/event", "config:0-7"),
        ("cpu/format/umask", "config:8-15"),
        ("cpu/format/ldlat", "config1:0-15"),
    ];
    for (path, text) in core.iter().chain(files) {
        let path = root.path().join("bus/event_source/devices").join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    let events = Machine::host().with_sysfs(root.path()).memory_events()?;
    let attrs = events.iter().map(|event| event.attr());
    let attrs = attrs.map(|attr| [attr.type_.into(), attr.config, attr.config1, attr.config2]);
    Ok((events.to_string(), attrs.collect()))
}

#[test]
fn pebs_gets_its_auxiliary_leader_where_sysfs_has_one() {
    let files = [
        ("cpu/events/mem-loads", "event=0xcd,umask=0x1,ldlat=3"),
        ("cpu/events/mem-stores", "event=0xcd,umask=0x2"),
        ("cpu/events/mem-loads-aux", "event=0x03,umask=0x82"),
    ];
    let (loads, stores) = ([4, 0x1cd, 30, 0], [4, 0x2cd, 0, 0]);
    assert_eq!(planned(&files[..2]).unwrap().1, [loads, stores]);
    let (text, attrs) = planned(&files).unwrap();
    assert_eq!(attrs, [[4, 0x8203, 0, 0], loads, stores]);
    assert!(text.starts_with("{mem-loads-aux,"), "{text}");
}

#[test]
fn ibs_gets_its_filter_where_sysfs_has_one() {
    let files = [("ibs_op/type", "11"), ("ibs_op/format/swfilt", "config2:0")];
    assert_eq!(planned(&files[..1]).unwrap().1, [[11, 0, 0, 0]]);
    assert_eq!(planned(&files).unwrap().1, [[11, 0, 0, 1]]);
}

#[test]
fn a_machine_with_neither_says_so() {
    let error = planned(&[]).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Unsupported);
    if Machine::host().memory_events().is_err() {
        assert_eq!(Sampler::builder().memory().start().unwrap_err(), error);
    }
    let mixed = Sampler::builder().memory().event("cpu-clock").start();
    assert_eq!(mixed.unwrap_err().kind(), ErrorKind::InvalidInput);
}
