//! `perfscope report` beside `perf report --stdio`, on recordings of a million samples.
//!
//! `sampling_report PERFSCOPE [FILE...]`, where `PERFSCOPE` is a release build of the command.
//! With no file it has perf record two, one of them with call chains.

use std::collections::{BTreeMap, HashMap};
use std::hint::black_box;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use perfscope_benches::process_cpu_time;

const HERTZ: &str = "50000";
const RECORDED_TIME: Duration = Duration::from_millis(20_500);
const KEYS: &str = "comm,dso,symbol";

/// Runs through much of the standard library and the allocator, from many stacks.
fn workload() {
    let mut state = 1u64;
    let mut random = move || {
        state ^= state << 13;
        state ^= state >> 7;
        state ^= state << 17;
        state
    };
    while process_cpu_time() < RECORDED_TIME {
        let mut words: Vec<String> = (0..20_000)
            .map(|_| format!("{:x} {:e}", random() % 9999, random() as f64))
            .collect();
        let hashed: HashMap<_, _> = words
            .iter()
            .map(|word| (word.to_uppercase(), word.len()))
            .collect();
        let ordered: BTreeMap<_, _> = words
            .iter()
            .filter_map(|word| Some((word, word.split_once(' ')?.1.parse::<f64>().ok()?)))
            .collect();
        black_box((hashed, ordered));
        words.sort();
    }
}

fn record(name: &str, options: &[&str]) -> PathBuf {
    let program = std::env::current_exe().expect("this program's path");
    let file = program.with_file_name(name);
    let mut perf = Command::new("perf");
    perf.args([
        "record",
        "--no-buildid-cache",
        "-e",
        "cpu-clock",
        "-F",
        HERTZ,
    ])
    .args(options)
    .arg("-o")
    .arg(&file);
    assert!(
        perf.arg(program)
            .arg("--workload")
            .status()
            .expect("perf runs")
            .success()
    );
    file
}

/// The median seconds of three runs, and the peak resident megabytes.
fn measure(command: &mut Command) -> (f64, f64) {
    let mut runs = [(); 3].map(|()| {
        let start = Instant::now();
        #[expect(
            clippy::zombie_processes,
            reason = "only wait4 gives one child's memory"
        )]
        let child = command
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .expect("the command runs");
        let mut status = -1;
        // SAFETY: zeroes are a valid `rusage`, and the call writes one and the status.
        let usage = unsafe {
            let mut usage: libc::rusage = std::mem::zeroed();
            libc::wait4(child.id() as i32, &mut status, 0, &mut usage);
            usage
        };
        assert_eq!(status, 0, "{command:?}");
        (
            start.elapsed().as_secs_f64(),
            usage.ru_maxrss as f64 / 1024.0,
        )
    });
    runs.sort_by(|a, b| a.0.total_cmp(&b.0));
    runs[1]
}

fn compare(perfscope: &Path, file: &Path) {
    let (our_time, our_memory) = measure(
        Command::new(perfscope)
            .args(["report", "--sort", KEYS])
            .arg(file),
    );
    println!(
        "{}\n  {:<42}{our_time:>7.3} s{our_memory:>6.0} MB",
        file.display(),
        "perfscope report"
    );
    // The second leaves perf no work on call chains, though we still add up inclusive shares.
    for options in ["--stdio", "--stdio --no-children -g none"] {
        let (time, memory) = measure(
            Command::new("perf")
                .args(["report", "--sort", KEYS])
                .args(options.split(' '))
                .arg("-i")
                .arg(file),
        );
        let (speed, share) = (time / our_time, our_memory / memory);
        let verdict = match (options, speed >= 2.0 && share < 1.0) {
            ("--stdio", true) => "; 2x in less: met",
            ("--stdio", false) => "; 2x in less: MISSED",
            _ => "",
        };
        print!("  perf report {options:<30}{time:>7.3} s{memory:>6.0} MB");
        println!("  {speed:.1}x as fast in {share:.2} of the memory{verdict}");
    }
}

fn main() {
    let mut arguments = std::env::args_os().skip(1).map(PathBuf::from);
    let perfscope = arguments
        .next()
        .expect("usage: sampling_report PERFSCOPE [FILE...]");
    if perfscope == Path::new("--workload") {
        return workload();
    }
    let mut files: Vec<_> = arguments.collect();
    if files.is_empty() {
        files = vec![record("flat.data", &[]), record("chains.data", &["-g"])];
    }
    files.iter().for_each(|file| compare(&perfscope, file));
}
