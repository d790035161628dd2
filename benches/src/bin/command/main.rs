//! Each verb of the `perfscope` command, beside its nearest peer or its floor.
//!
//! `command PERFSCOPE [WORD...]`, where `PERFSCOPE` is a release build of the command, runs the
//! cases whose name has one of the words. Inputs are made beside this program when first needed,
//! which takes perf and about a minute. Build it with no features: fastrace spends 20 ms before
//! `main`, which would raise the floors.

mod inputs;
#[path = "../exports/shapes.rs"]
mod shapes;

use std::env;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

/// A name, our arguments, and the others' command lines. `@name` is an input, and `self` this program.
type Case = (&'static str, &'static str, &'static [&'static str]);

#[rustfmt::skip]
const CASES: &[Case] = &[
    ("start", "--version", &["true", "perf --version"]),
    ("list", "list", &["perf list"]),
    ("list tracepoints", "list tracepoint", &["perf list tracepoint"]),
    ("explain", "explain page-faults:u,task-clock", &["perf stat -vv -e page-faults:u,task-clock true"]),
    ("doctor", "doctor", &[]),
    ("report small", "report @small.data", &["perf report --stdio -i @small.data"]),
    ("report flat", "report @flat.data", &["perf report --stdio -i @flat.data", "cat @flat.data"]),
    ("report chains", "report @chains.data",
        &["perf report --stdio -i @chains.data", "perf report --stdio --no-children -g none -i @chains.data"]),
    ("report threads", "report --sort tid,symbol @threads.data", &["perf report --stdio --sort pid,symbol -i @threads.data"]),
    ("report compiler", "report @compiler.data", &["perf report --stdio -i @compiler.data"]),
    ("report unwinding", "report @unwinding.data", &["perf report --stdio --no-inline -g none -i @unwinding.data"]),
    ("folded chains", "report @chains.data -o @out.folded", &["perf script -F comm,ip,sym -i @chains.data"]),
    ("folded unwinding", "report @unwinding.data -o @out.folded", &["perf script --no-inline -F comm,ip,sym -i @unwinding.data"]),
    ("pprof chains", "report @chains.data -o @out.pb.gz", &[]),
    ("pprof unwinding", "report @unwinding.data -o @out.pb.gz", &[]),
    ("perf.data chains", "report @chains.data -o @out.data", &["perf inject -i @chains.data -o @out.data"]),
    ("page unwinding", "show @small.json --profile @unwinding.data -o @out.html", &[]),
    ("c2c small", "c2c @small.c2c", &["perf c2c report --stdio --no-source -i @small.c2c"]),
    ("c2c large", "c2c @large.c2c", &["perf c2c report --stdio --no-source -i @large.c2c", "cat @large.c2c"]),
    ("show small", "show @small.json", &["self --parse @small.json"]),
    ("show large", "show @large.json", &["self --parse @large.json"]),
    ("page large", "show @large.json -o @out.html", &["self --parse @large.json"]),
    ("diff small", "diff @small.json @small-again.json", &["self --parse @small.json @small-again.json"]),
    ("diff large", "diff @large.json @large-again.json", &["self --parse @large.json @large-again.json"]),
    ("merge many", "merge @small.json*1000 -o @out.json", &["self --parse @small.json*1000"]),
    ("merge large", "merge @large.json*10 -o @out.json", &["self --parse @large.json*10"]),
];

/// A command is run again until this has passed, and at least once, as its files may be cold.
const PATIENCE: Duration = Duration::from_millis(700);

fn main() {
    let arguments: Vec<String> = env::args().skip(1).collect();
    match &Vec::from_iter(arguments.iter().map(String::as_str))[..] {
        ["--make", name] => inputs::make(name),
        ["--work", kind] => inputs::work(kind),
        ["--parse", files @ ..] => files.iter().for_each(|file| {
            let json = std::fs::read_to_string(file).unwrap();
            json.parse::<serde_json::Value>().unwrap();
        }),
        [perfscope, words @ ..] => {
            let is_wanted =
                |name: &str| words.is_empty() || words.iter().any(|it| name.contains(it));
            let cases = CASES.iter().filter(|(name, ..)| is_wanted(name));
            cases.for_each(|case| compare(perfscope.as_ref(), case));
        }
        [] => panic!("usage: command PERFSCOPE [WORD...]"),
    }
}

fn compare(perfscope: &Path, (name, ours, others): &Case) {
    let (our_time, memory) = measure(perfscope, ours);
    println!("{name:<64}{our_time:>9.1} ms{memory:>6.0} MB");
    for other in *others {
        let (time, memory) = match other.split_once(' ').unwrap_or((other, "")) {
            ("self", arguments) => measure(&env::current_exe().unwrap(), arguments),
            (program, arguments) => measure(program.as_ref(), arguments),
        };
        let (other, ratio) = (
            other.split(" @").next().unwrap().trim_end_matches(" -i"),
            our_time / time,
        );
        println!("  {other:<62}{time:>9.1} ms{memory:>6.0} MB   ours takes {ratio:.2}x");
    }
}

/// The median run's milliseconds and peak resident megabytes.
fn measure(program: &Path, arguments: &str) -> (f64, f64) {
    let mut command = Command::new(program);
    for word in arguments.split_whitespace() {
        let (word, times) = word.split_once('*').unwrap_or((word, "1"));
        let word = word.strip_prefix('@').map_or(word.into(), inputs::path);
        command.args(vec![word; times.parse().unwrap()]);
    }
    command.stdout(Stdio::null()).stderr(Stdio::null());
    let (start, mut runs) = (Instant::now(), Vec::new());
    while runs.len() < 2 || start.elapsed() < PATIENCE {
        runs.push(run(&mut command));
    }
    runs.sort_by(|a, b| a.0.total_cmp(&b.0));
    runs[(runs.len() - 1) / 2]
}

fn run(command: &mut Command) -> (f64, f64) {
    let start = Instant::now();
    #[expect(
        clippy::zombie_processes,
        reason = "only wait4 gives one child's memory"
    )]
    let child = command.spawn().expect("the command runs");
    let mut status = -1;
    // SAFETY: zeroes are a valid `rusage`, and the call writes one and the status.
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::wait4(child.id() as i32, &mut status, 0, &mut usage);
        usage
    };
    assert_eq!(status, 0, "{command:?}");
    (
        start.elapsed().as_secs_f64() * 1e3,
        usage.ru_maxrss as f64 / 1024.0,
    )
}
