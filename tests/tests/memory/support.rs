//! Running tests apart, and reading recordings with the library and with perf.

use std::io::Write;
use std::process::Command;
use std::sync::Mutex;

use perfscope::{ContentionReport, Profile};
use tempfile::NamedTempFile;

use crate::recording::Recording;

/// Runs the rest of the test as an ordinary user in a process of its own, one such at a time: a
/// watch takes every thread's slots, and a probe sees every thread's lines. It is skipped, visibly,
/// where there are no watchpoints.
macro_rules! alone {
    () => {
        if !$crate::support::is_alone() {
            return;
        }
    };
}

pub fn is_alone() -> bool {
    const MARK: &str = "MEMORY_TEST_IS_ALONE";
    static TURN: Mutex<()> = Mutex::new(());
    if std::env::var_os(MARK).is_some() {
        perfscope_tests::become_ordinary_user();
        let refusal = perfscope::Watch::writes(&0_u8).start().err();
        return refusal.inspect(|why| eprintln!("skipped: {why}")).is_none();
    }
    let _turn = TURN.lock();
    let thread = std::thread::current();
    let output = Command::new(std::env::current_exe().unwrap())
        .args([
            thread.name().unwrap(),
            "--exact",
            "--include-ignored",
            "--nocapture",
        ])
        .env(MARK, "1")
        .output()
        .unwrap();
    let stdout = String::from_utf8_lossy(&output.stdout);
    // Past the harness's capture, so that a skip is seen.
    std::io::stderr().write_all(&output.stderr).unwrap();
    assert!(stdout.contains(" 1 passed"), "{stdout}");
    false
}

impl Recording {
    pub fn file(&self) -> NamedTempFile {
        let file = NamedTempFile::new().unwrap();
        std::fs::write(&file, self.bytes()).unwrap();
        file
    }

    pub fn report(&self) -> ContentionReport {
        ContentionReport::load(self.file()).unwrap()
    }

    pub fn profile(&self) -> Profile {
        Profile::load(self.file()).unwrap()
    }
}

/// What `perf` prints.
pub fn perf(arguments: &str, file: &std::path::Path) -> String {
    let mut command = Command::new("perf");
    let output = (command
        .args(arguments.split(' '))
        .arg("-i")
        .arg(file)
        .output())
    .unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}
