//! The files that the verbs read.

use std::collections::{BTreeMap, HashMap};
use std::hint::black_box;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;
use std::{env, fs, thread};

use perfscope_benches::process_cpu_time;

use crate::shapes;

fn place(name: &str) -> PathBuf {
    let folder = env::current_exe().unwrap().with_file_name("command-inputs");
    fs::create_dir_all(&folder).unwrap();
    folder.join(name)
}

/// Where the file is. Another process makes it, since a child's peak memory starts at its parent's.
pub fn path(name: &str) -> PathBuf {
    if !name.starts_with("out.") && !place(name).exists() {
        let mut maker = Command::new(env::current_exe().unwrap());
        assert!(maker.args(["--make", name]).status().unwrap().success());
    }
    place(name)
}

pub fn make(name: &str) {
    let report = |size| shapes::enter("wide", size).save(place(name)).unwrap();
    match name {
        "small.json" | "small-again.json" => report(100),
        "large.json" | "large-again.json" => report(10_000),
        "small.data" => record(name, "-F 4000", own_work("short")),
        "flat.data" => record(name, "-F 50000", own_work("long")),
        "chains.data" => record(name, "-F 50000 -g", own_work("long")),
        "threads.data" => record(name, "-F 20000", own_work("threads")),
        "compiler.data" => record(name, "-F 20000", compiling()),
        "unwinding.data" => record(name, "-F 2000 --call-graph dwarf,32768", compiling()),
        "small.c2c" => record_contention(name, "short"),
        "large.c2c" => record_contention(name, "long"),
        _ => panic!("there is no input {name}"),
    }
}

fn own_work(kind: &str) -> Vec<PathBuf> {
    vec![env::current_exe().unwrap(), "--work".into(), kind.into()]
}

/// The Rust compiler is 350 MB of Rust and C++ with deep stacks.
fn compiling() -> Vec<PathBuf> {
    let function = |at| {
        format!(
            "#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)] pub struct S{at}([u8; {at}], String);
             pub fn f{at}(all: &[S{at}]) -> String {{
                 format!(\"{{:?}}\", all.iter().cloned().collect::<std::collections::BTreeSet<_>>())
             }}\n"
        )
    };
    fs::write(place("out.rs"), String::from_iter((0..20).map(function))).unwrap();
    let options = ["rustc", "-O", "--crate-type=lib", "-o"].map(PathBuf::from);
    [&options[..], &[place("out.rlib"), place("out.rs")]].concat()
}

fn record(name: &str, options: &str, program: Vec<PathBuf>) {
    let mut perf = Command::new("perf");
    perf.args(["record", "--quiet", "--no-buildid-cache", "-e", "cpu-clock"]);
    perf.args(options.split(' ')).arg("-o").arg(place(name));
    assert!(perf.args(program).status().expect("perf runs").success());
}

/// Clock samples, changed into loads and stores on 10,000 lines.
fn record_contention(name: &str, work: &str) {
    const SAMPLE: u64 = 9;
    const HEAP: u64 = 1 << 32;
    /// A load that hit L1, a store, and a load that took a modified line from another core.
    const SOURCES: [u64; 3] = [0x10_0142, 0x8_0184, 0x80_0842];
    record(name, "-c 20000 -d -W --sample-cpu", own_work(work));
    let mut file = fs::read(place(name)).unwrap();
    let word = |file: &[u8], at: usize| u64::from_ne_bytes(file[at..][..8].try_into().unwrap());
    let mut at = word(&file, 40) as usize;
    let (end, mut random) = (at + word(&file, 48) as usize, random());
    while at < end {
        let (kind, size) = (word(&file, at) & 0xffff_ffff, word(&file, at) >> 48);
        if kind == SAMPLE {
            // The header, the instruction, the task, the time and the address come first.
            let address = HEAP + random() % (10_000 * 8) * 8;
            file[at + 32..][..8].copy_from_slice(&address.to_ne_bytes());
            // The weight and the data source come last.
            let last = [random() % 300, SOURCES[random() as usize % 3]].map(u64::to_ne_bytes);
            file[at + size as usize - 16..][..16].copy_from_slice(last.as_flattened());
        }
        at += size as usize;
    }
    fs::write(place(name), file).unwrap();
}

fn random() -> impl FnMut() -> u64 {
    let mut state = 1u64;
    move || {
        state ^= state << 13;
        state ^= state >> 7;
        state ^= state << 17;
        state
    }
}

/// What perf records. A `long` run gives a million samples at 50 kHz.
pub fn work(kind: &str) {
    let until = |milliseconds| {
        let mut random = random();
        while process_cpu_time() < Duration::from_millis(milliseconds) {
            shuffle_words(20_000, &mut random);
        }
    };
    match kind {
        "short" => until(100),
        "long" => until(20_500),
        _ => (0..5000).for_each(|_| {
            let worker = thread::spawn(|| shuffle_words(1000, &mut random()));
            worker.join().unwrap();
        }),
    }
}

/// Runs through much of the standard library and the allocator, from many stacks.
fn shuffle_words(count: usize, random: &mut impl FnMut() -> u64) {
    let mut words: Vec<String> = (0..count)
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
