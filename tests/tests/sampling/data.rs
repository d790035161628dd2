//! Recordings from real hardware.

use std::path::PathBuf;

use perfscope::Profile;

fn recording(name: &str) -> PathBuf {
    let folder = PathBuf::from(std::env::var_os("PERFSCOPE_TEST_DATA").unwrap());
    folder.join(format!("recordings/{name}.data"))
}

const READ_BY_PERF: [&str; 5] = [
    "haswell-lost-samples",
    "raptorlake-hybrid",
    "sandybridge-callchain",
    "skylake-group",
    "skylakex-pebs-loadlat",
];

#[test]
#[ignore = "needs PERFSCOPE_TEST_DATA"]
fn events_have_their_names_and_totals() {
    let totals = |name| {
        let profile = Profile::load(recording(name)).unwrap();
        let sampled = profile.events().iter().filter(|event| event.samples() > 0);
        sampled
            .map(|event| format!("{} {} {}", event.name(), event.samples(), event.lost()))
            .collect::<Vec<_>>()
    };
    assert_eq!(
        totals("haswell-lost-samples"),
        ["cycles:pp 97 1", "instructions:pp 80 0", "branches:pp 14 1"]
    );
    assert_eq!(totals("raptorlake-hybrid"), ["cpu_core/cycles:ppp/ 7 0"]);
    assert_eq!(
        totals("skylake-group"),
        ["cache-references 7 0", "branch-misses 6 0"]
    );
    assert_eq!(totals("newer-attr"), ["cycles:uppp 7 0"]);
}

#[test]
#[ignore = "needs PERFSCOPE_TEST_DATA and perf"]
fn rows_equal_perfs() {
    for name in READ_BY_PERF {
        crate::tools::assert_perf_agrees(
            &recording(name),
            &Profile::load(recording(name)).unwrap(),
        );
    }
}

#[test]
#[ignore = "needs PERFSCOPE_TEST_DATA and perf"]
fn a_saved_copy_borrows_no_symbols_from_this_machine() {
    let folder = tempfile::tempdir().unwrap();
    let copy = folder.path().join("perf.data");
    for name in READ_BY_PERF {
        let profile = Profile::load(recording(name)).unwrap();
        profile.save(&copy).unwrap();
        crate::tools::assert_perf_agrees(&copy, &profile);
        assert_eq!(
            Profile::load(&copy)
                .unwrap()
                .table("comm,dso,sym")
                .unwrap()
                .rows(),
            profile.table("comm,dso,sym").unwrap().rows()
        );
    }
}

#[test]
#[ignore = "needs PERFSCOPE_TEST_DATA"]
fn random_damage_is_survived() {
    let small = [
        "haswell-lost-samples",
        "newer-attr",
        "raptorlake-hybrid",
        "skylake-group",
    ];
    crate::corrupt::fuzz(
        &small.map(|name| std::fs::read(recording(name)).unwrap()),
        500,
    );
}
