//! `perfscope report`. It is tested here, since only its own package is told where the command is.

#![cfg(all(feature = "cli", perf_events))]

#[expect(dead_code, reason = "the sampler's tests use the rest")]
#[path = "../../tests/tests/sampling/synthetic.rs"]
mod synthetic;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

/// A folder whose `perf.data` holds `contents`.
fn folder(name: &str, contents: &[u8]) -> PathBuf {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR"))
        .join("report")
        .join(name);
    fs::create_dir_all(&folder).unwrap();
    fs::write(folder.join("perf.data"), contents).unwrap();
    folder
}

/// What the command prints if it succeeds, or else its complaint.
fn report(folder: &Path, arguments: &str) -> Result<String, String> {
    let mut command = Command::new(env!("CARGO_BIN_EXE_perfscope"));
    command.arg("report").args(arguments.split_whitespace());
    let output = command.current_dir(folder).output().unwrap();
    if output.status.success() {
        return Ok(String::from_utf8(output.stdout).unwrap());
    }
    assert!(output.stdout.is_empty());
    Err(String::from_utf8(output.stderr).unwrap())
}

#[test]
fn it_prints_a_table_or_csv() {
    let folder = folder("prints", &synthetic::example().file());
    let table = "\
Samples: 4
Event: cycles:u (type 0, config 0)
Event count: 100
Lost samples: 3, throttled: 1

Overhead  Command  Code Page Size
  50.00%  app      4K
  30.00%  child    2M
";
    assert_eq!(
        report(&folder, "--sort comm,code_page_size --top 2").unwrap(),
        table
    );
    let csv = "\
event,overhead,inclusive,samples,count,lost,throttled,threads_left_out,unsampled,pid
cycles:u,65.0000,,2,65,3,1,,,7
cycles:u,35.0000,,2,35,3,1,,,8
";
    assert_eq!(report(&folder, "perf.data -s pid --csv").unwrap(), csv);
}

#[test]
fn a_converted_file_gives_the_same_report() {
    let folder = folder("converts", &synthetic::example().pipe());
    assert_eq!(report(&folder, "--output copy.data").unwrap(), "");
    assert_eq!(
        report(&folder, "copy.data").unwrap(),
        report(&folder, "").unwrap()
    );
}

#[test]
fn a_mistake_is_named() {
    let whole = synthetic::example().file();
    let folder = folder("mistakes", &whole[..whole.len() - 1]);
    for (arguments, cause) in [
        ("", "cut short"),
        ("gone.data", "gone.data"),
        ("gone.data --sort symbl", "unknown sort key \"symbl\""),
    ] {
        let complaint = report(&folder, arguments).unwrap_err();
        assert!(complaint.contains(cause), "{complaint}");
    }
}
