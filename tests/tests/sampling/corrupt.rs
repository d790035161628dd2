//! Damaged files give an error or a profile, and never a panic or a hang.

use perfscope::{ErrorKind, Profile};
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use crate::support::load;
use crate::synthetic::*;

/// The example as we write it, with the sections that follow the records.
fn saved_example() -> Vec<u8> {
    let file = tempfile::NamedTempFile::with_suffix(".data").unwrap();
    example().profile().save(&file).unwrap();
    std::fs::read(&file).unwrap()
}

#[test]
fn a_file_cut_anywhere_is_an_error() {
    for file in [example().file(), saved_example()] {
        for length in 0..file.len() {
            let error = load(&file[..length]).unwrap_err();
            assert!(
                error.kind() == ErrorKind::InvalidInput && error.cause().contains("cut short"),
                "{length}: {error}"
            );
        }
    }
}

#[test]
fn errors_name_their_cause() {
    let with = |kind, body: &[u8]| example().record(kind, 0, body).file();
    let cases = [
        (
            b"{\"some\": \"other file\"}".to_vec(),
            "not a perf.data file",
        ),
        (b"2ELIFREP and more".to_vec(), "byte order"),
        (Recording::default().file(), "never finished"),
        (with(0, &[]), "corrupt"),
        (with(9, &[1; 24]), "too few"),
        (with(81, &[0; 8]), "corrupt"),
    ];
    for (file, cause) in cases {
        let error = load(&file).unwrap_err();
        assert!(error.cause().contains(cause), "{error}");
    }
    let error = Profile::load("/gone/perf.data").unwrap_err();
    assert!(
        error.kind() == ErrorKind::Io && error.cause().contains("/gone/perf.data"),
        "{error}"
    );
}

#[test]
fn a_mapped_pipe_or_device_is_not_opened() {
    let folder = tempfile::tempdir().unwrap();
    let pipe = folder.path().join("pipe");
    let path = std::ffi::CString::new(pipe.to_str().unwrap()).unwrap();
    // SAFETY: the path is a C string.
    assert_eq!(unsafe { libc::mkfifo(path.as_ptr(), 0o600) }, 0);
    let mut recording = Recording::default();
    recording
        .map(1, USER, 0x1000, 0x1000, pipe.to_str().unwrap())
        .sample(1, USER, 1, &[0x1010]);
    assert_eq!(
        recording.profile().table("sym").unwrap().rows()[0].cells,
        ["[.] 0x0000000000000010"]
    );
}

/// Loads `cases` damaged copies of `files`, and uses each profile in every way.
/// `PROPTEST_CASES` asks for more.
pub fn fuzz(files: &[Vec<u8>], cases: u32) {
    let cases = std::env::var("PROPTEST_CASES").map_or(cases, |cases| cases.parse().unwrap());
    let config = Config {
        cases,
        rng_seed: RngSeed::Fixed(6),
        failure_persistence: None,
        ..Config::default()
    };
    let value = prop_oneof![
        any::<u64>(),
        0..300u64,
        (0..64u32).prop_map(|bit| 1 << bit),
        Just(u64::MAX)
    ];
    // Half of the damage falls on the header and the attrs.
    let damage = (
        any::<Index>(),
        any::<bool>(),
        value,
        prop_oneof![Just(1usize), Just(2), Just(4), Just(8)],
    );
    let keys = perfscope::ProfileTable::known_keys()
        .collect::<Vec<_>>()
        .join(",");
    let folder = tempfile::tempdir().unwrap();
    let outcome = TestRunner::new(config).run(
        &(any::<Index>(), prop::collection::vec(damage, 1..5)),
        |(file, damage)| {
            let mut file = file.get(files).clone();
            for (place, in_header, value, width) in damage {
                let reach = if in_header {
                    file.len().min(512)
                } else {
                    file.len()
                };
                file[place.index(reach / width) * width..][..width]
                    .copy_from_slice(&value.to_le_bytes()[..width]);
            }
            if let Ok(profile) = load(&file) {
                let table = profile.table(&keys).unwrap();
                prop_assert_eq!(
                    table.rows().iter().map(|row| row.samples).sum::<u64>(),
                    profile.samples()
                );
                prop_assert!(profile.to_string().starts_with("Samples: "));
                // A link to the null device spares waiting for the disk.
                for name in ["a.data", "a.pb", "a.folded"] {
                    let path = folder.path().join(name);
                    drop(std::os::unix::fs::symlink("/dev/null", &path));
                    drop(profile.save(path));
                }
            }
            Ok(())
        },
    );
    outcome.unwrap();
}

#[test]
fn random_damage_is_survived() {
    fuzz(
        &[
            example().file(),
            example().pipe(),
            example().compressed().file(),
            saved_example(),
        ],
        1000,
    );
}
