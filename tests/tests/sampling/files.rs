//! What `save` writes.

use perfscope::{ErrorKind, Profile};

use crate::support::*;
use crate::synthetic::{USER, example};

fn reloaded(profile: &Profile) -> Profile {
    let folder = tempfile::tempdir().unwrap();
    profile.save(folder.path().join("perf.data")).unwrap();
    Profile::load(folder.path().join("perf.data")).unwrap()
}

fn saved(profile: &Profile, name: &str) -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    profile.save(folder.path().join(name)).unwrap();
    std::fs::read(folder.path().join(name)).unwrap()
}

#[test]
fn a_live_profile_survives_perf_data() {
    require_sampling!();
    let profile = profile_of(clock().event("page-faults"), || {
        recurse(3, &|| spin(30));
        recurse(2000, &|| spin(30));
    });
    let loaded = reloaded(&profile);
    for keys in [
        "comm,pid,tid,cpu,code_page_size,data_page_size",
        "dso,sym,srcline",
    ] {
        assert_eq!(
            loaded.table(keys).unwrap().to_string(),
            profile.table(keys).unwrap().to_string()
        );
    }
    assert!(profile.stacks().any(|stack| stack.cut));
    assert!(loaded.stacks().eq(profile.stacks()));
}

#[test]
fn a_loaded_profile_survives_perf_data() {
    let mut recording = example();
    recording
        .map(7, USER, 0x5000, 0x1000, "/gone/other.so")
        .comm(7, "renamed");
    recording
        .sample(7, USER, 3, &[0x5010])
        .sample(7, USER, 4, &[0x5010]);
    let profile = recording.profile();
    assert_eq!(reloaded(&profile).to_string(), profile.to_string());
    assert_eq!(reloaded(&Profile::default()).samples(), 0);
}

#[test]
fn folded_stacks_are_weighted_by_period_where_it_varies() {
    let expected = "\
app;[app];[libz.so];[app];[libz.so] 50
app;[unknown] 15
child;[app] 30
child;[kernel.kallsyms] 5
[cycles:u: Lost samples: 3, throttled: 1] 0
";
    assert_eq!(saved(&example().profile(), "a.FOLDED"), expected.as_bytes());
}

#[test]
fn folded_stacks_of_a_clock_count_samples_and_mark_cuts() {
    require_sampling!();
    let profile = profile_of(clock(), || recurse(2000, &|| spin(30)));
    let folded = String::from_utf8(saved(&profile, "a.folded")).unwrap();
    let total: u64 = folded
        .lines()
        .map(|line| line.rsplit_once(' ').unwrap().1.parse::<u64>().unwrap())
        .sum();
    assert_eq!(total, profile.samples());
    assert!(
        folded.contains(";[cut];sampling::support::recurse;"),
        "{folded}"
    );
}

#[test]
fn folded_stacks_and_csv_say_what_was_missed() {
    require_sampling!();
    let profile = profile_of(clock(), || spin(30));
    let text = |name| String::from_utf8(saved(&profile, name)).unwrap();
    let (folded, csv) = (text("a.folded"), text("a.csv"));
    let unsampled = profile.unsampled().unwrap() * 100.0;
    let lines = format!("[Threads left out: 0] 0\n[CPU time not sampled: {unsampled:.1}%] 0\n");
    assert!(folded.contains(&lines), "{folded}");
    let (lost, throttled) = (profile.lost(), profile.events()[0].throttled());
    assert!(
        csv.contains(&format!(",{lost},{throttled},0,{unsampled:.4},")),
        "{csv}"
    );
}

#[test]
fn the_ending_picks_the_format() {
    let profile = example().profile();
    assert!(saved(&profile, "perf.data.12").starts_with(b"PERFILE2"));
    assert!(saved(&profile, "cpu.pb.gz").starts_with(&[0x1f, 0x8b]));
    assert!(saved(&profile, "rows.csv").starts_with(b"event,overhead,"));
    assert_eq!(saved(&profile, "table.txt"), profile.to_string().as_bytes());
    let error = profile.save("/gone/profile.xyz").unwrap_err();
    assert!(
        error.kind() == ErrorKind::InvalidInput && error.cure().unwrap().contains(".folded"),
        "{error}"
    );
    assert_eq!(
        profile.save("/gone/perf.data").unwrap_err().kind(),
        ErrorKind::Io
    );
}
