//! The `perfscope` command. It is tested here, since only its own package is told where it is.

#![cfg(feature = "cli")]

#[path = "../../tests/tests/exports/made_up.rs"]
mod made_up;

use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use perfscope::Report;

/// A folder with `old.json`, `new.json` and `other.json`.
struct Folder(PathBuf);

impl Folder {
    fn new(name: &str) -> Self {
        let folder = Self(
            Path::new(env!("CARGO_TARGET_TMPDIR"))
                .join("command")
                .join(name),
        );
        fs::create_dir_all(&folder.0).unwrap();
        folder.save("old.json", &made_up::report(&[("a", &[(100, 10)])]));
        folder.save("new.json", &made_up::report(&[("a", &[(100, 12)])]));
        folder.save("other.json", &made_up::report(&[("b", &[(100, 12)])]));
        folder
    }

    fn save(&self, name: &str, report: &Report) {
        report.save(self.0.join(name)).unwrap();
    }

    fn load(&self, name: &str) -> Report {
        Report::load(self.0.join(name)).unwrap()
    }

    fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_perfscope"));
        command
            .args(line.split(' '))
            .current_dir(&self.0)
            .env("COLUMNS", "80");
        command
    }

    /// The exit status, and stdout followed by stderr.
    fn run(&self, line: &str) -> (i32, String) {
        let output = self.command(line).output().unwrap();
        let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        (output.status.code().unwrap(), text)
    }
}

#[test]
fn show_prints_and_converts() {
    let folder = Folder::new("show");
    folder.save(
        "long.json",
        &made_up::report(&[(&"long".repeat(50), &[(1, 1)])]),
    );
    let (status, text) = folder.run("show long.json");
    assert!(status == 0 && text.contains('…'), "{text}");
    assert!(
        text.lines().all(|line| line.chars().count() <= 80),
        "{text}"
    );

    let read = |name| fs::read_to_string(folder.0.join(name)).unwrap();
    folder.save("saved.csv", &folder.load("old.json"));
    assert_eq!(
        folder.run("show old.json --format CSV"),
        (0, read("saved.csv"))
    );
    folder.save("saved.html", &folder.load("old.json"));
    assert_eq!(
        folder.run("show old.json -o shown.html"),
        (0, String::new())
    );
    assert_eq!(read("shown.html"), read("saved.html"));
}

#[test]
fn merge_writes_all_or_nothing() {
    let folder = Folder::new("merge");
    let faults = || {
        folder
            .load("old.json")
            .region("a")
            .unwrap()
            .total("page-faults")
    };
    assert_eq!(folder.run("merge old.json new.json -o old.json").0, 0);
    assert_eq!(faults(), Some(22));

    let (status, text) = folder.run("merge new.json absent.json -o old.json");
    assert!(
        status == 2 && text.contains("cannot read absent.json"),
        "{text}"
    );
    assert_eq!(faults(), Some(22));
}

#[test]
fn diff_fails_past_its_threshold_and_where_it_compared_nothing() {
    let folder = Folder::new("diff");
    let mut unlike = made_up::json(&[("a", &[(100, 900)])]);
    unlike["events"][2]["name"] = "page-faults:u".into();
    folder.save("unlike.json", &made_up::load(&unlike));
    let cases = [
        ("old.json unlike.json -t 5", 2, "could not be compared"),
        ("old.json unlike.json -t 5 -e wall", 0, "none rose"),
        ("old.json new.json", 0, "+20.0%"),
        ("old.json new.json --threshold 20", 0, "none rose"),
        ("old.json new.json --threshold 19.9%", 1, "regressed"),
        (
            "old.json new.json --threshold 5 --markdown",
            1,
            "| `a` | page-faults |",
        ),
        ("new.json old.json --threshold 5", 0, "-16.7%"),
        ("old.json new.json --threshold 5 -e wall", 0, "0 changed"),
        (
            "old.json new.json --threshold 5 -e wall -e cycles",
            2,
            "no region has \"cycles\"",
        ),
        (
            "old.json other.json --threshold 5",
            2,
            "no region and event in common",
        ),
        ("old.json new.json --threshold NaN", 2, "give a percentage"),
    ];
    for (arguments, expected, phrase) in cases {
        let (status, text) = folder.run(&format!("diff {arguments}"));
        assert!(
            status == expected && text.contains(phrase),
            "{arguments}: {status}, {text}"
        );
    }
}

#[test]
fn a_closed_pipe_is_quiet_and_keeps_the_verdict() {
    let folder = Folder::new("pipe");
    let names = Vec::from_iter((0..3000).map(|at| format!("region {at}")));
    for (file, calls) in [("old.json", &[(1, 1)]), ("new.json", &[(2, 2)])] {
        let regions = Vec::from_iter(names.iter().map(|name| (name.as_str(), &calls[..])));
        folder.save(file, &made_up::report(&regions));
    }
    for (line, status) in [
        ("show old.json", 0),
        ("show old.json -f json", 0),
        ("diff old.json new.json -t 5", 1),
    ] {
        let mut command = folder.command(line);
        let mut child = command
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        child.stdout.take().unwrap().read_exact(&mut [0]).unwrap();
        let output = child.wait_with_output().unwrap();
        assert_eq!(
            (output.status.code(), &output.stderr[..]),
            (Some(status), &[][..]),
            "{line}"
        );
    }
}

#[test]
fn the_verbs_about_events_run() {
    let folder = Folder::new("events");
    for (line, phrase) in [
        ("list", "task-clock"),
        ("explain cs", "config=0x3"),
        ("doctor", "page faults"),
    ] {
        let (status, text) = folder.run(line);
        assert!(
            status < 2 && text.contains(phrase),
            "{line}: {status}, {text}"
        );
    }
}
