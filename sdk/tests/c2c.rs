//! The `perfscope c2c` command.

#![cfg(all(feature = "cli", perf_events))]

#[expect(dead_code, reason = "the library's tests use the rest")]
#[path = "../../tests/tests/memory/recording.rs"]
mod recording;

use std::path::{Path, PathBuf};
use std::process::Command;

use perfscope::ContentionReport;
use recording::{HEAP, LOCAL_HITM, Recording};

/// A new folder whose `perf.data` is `recording`.
fn folder(name: &str, recording: &Recording) -> PathBuf {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
    std::fs::create_dir_all(&folder).unwrap();
    std::fs::write(folder.join("perf.data"), recording.bytes()).unwrap();
    folder
}

/// The exit status, and stdout followed by stderr.
fn c2c(folder: &Path, words: &[&str]) -> (i32, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_perfscope"));
    let output = command.arg("c2c").args(words).current_dir(folder).output();
    let output = output.unwrap();
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    (output.status.code().unwrap(), text)
}

#[test]
fn it_prints_the_report_its_top_or_its_dump() {
    let mut recording = Recording::of(&[7]);
    recording
        .add(4, (7, 7), HEAP, LOCAL_HITM)
        .add(4, (7, 8), HEAP + 8, LOCAL_HITM)
        .add(1, (7, 7), HEAP + 64, LOCAL_HITM)
        .add(1, (7, 8), HEAP + 64, LOCAL_HITM);
    let folder = folder("c2c-lines", &recording);
    let report = ContentionReport::load(folder.join("perf.data")).unwrap();

    let (status, text) = c2c(&folder, &[]);
    assert_eq!((status, &text), (0, &report.to_string()));
    assert!(text.contains("1. Line 0x1000000: false sharing, 80.0%"));
    assert!(text.contains("2. Line 0x1000040: true sharing, 20.0%"));

    let dump = report.dump().to_string();
    assert_eq!(c2c(&folder, &["--dump"]), (0, dump));
    let top = report.top(1).to_string();
    assert_eq!(c2c(&folder, &["perf.data", "--top", "1"]), (0, top));
}

#[test]
fn lines_with_next_to_no_snoops_are_shown_only_on_request() {
    let mut recording = Recording::of(&[7]);
    for line in 0..50 {
        let snoops = if line < 30 { 100 } else { 1 };
        recording.add(snoops, (7, 7), HEAP + 64 * line, LOCAL_HITM);
    }
    let folder = folder("c2c-many", &recording);
    let lines = |words| c2c(&folder, words).1.matches(". Line 0x").count();
    assert_eq!([lines(&[]), lines(&["--top", "99"])], [30, 50]);
    assert!(c2c(&folder, &[]).1.contains("50, the worst 30 shown"));
}

#[test]
fn a_file_that_cannot_show_contention_is_an_error() {
    let folder = folder("c2c-empty", &Recording::of(&[7]));
    for (file, cause) in [("perf.data", "cannot measure"), ("absent", "absent")] {
        let (status, text) = c2c(&folder, &[file]);
        assert!(status == 2 && text.contains(cause), "{text}");
    }
}
