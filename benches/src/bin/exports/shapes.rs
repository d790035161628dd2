//! Reports of unlike shapes.

use std::hint::black_box;
use std::thread;

use perfscope::{Report, scope};

pub const NAMES: [&str; 6] = ["wide", "deep", "callers", "threads", "events", "names"];

/// Enough to fill each region's slowest calls, and to spread its histograms.
const CALLS: u64 = 100;
const GROUP: usize = 10;
const DEPTH: usize = 1000;
const THREADS: usize = 100;
const SOFTWARE_EVENTS: [&str; 7] = [
    "minor-faults",
    "major-faults",
    "alignment-faults",
    "emulation-faults",
    "cpu-migrations",
    "cgroup-switches",
    "dummy",
];

/// Makes calls in the given shape, which grow in step with `size`, and reports all so far.
///
/// | Shape | Has |
/// |---|---|
/// | `wide` | `size` regions in groups of ten |
/// | `deep` | `size` regions in chains of 1,000 |
/// | `callers` | `size` call paths, through 100 regions that many others call |
/// | `threads` | a tenth as many regions, each on 100 threads |
/// | `events` | a fifth as many regions, with 21 more events |
/// | `names` | as `wide`, with names of 500 characters |
pub fn enter(shape: &str, size: usize) -> Report {
    match shape {
        "wide" => groups(&names(size, 1), CALLS),
        "deep" => {
            for chain in names(size, 1).chunks(DEPTH) {
                (0..CALLS).for_each(|call| descend(chain, call));
            }
        }
        "callers" => {
            let names = names(100 + size / 100, 1);
            let (called, callers) = names.split_at(100);
            (callers.iter()).for_each(|caller| group(caller, called, CALLS));
        }
        "threads" => {
            let names = names(size / 10, 1);
            for _ in 0..THREADS {
                thread::scope(|scope| drop(scope.spawn(|| groups(&names, 4))));
            }
        }
        "events" => {
            let kinds = SOFTWARE_EVENTS.map(|event| format!("{event},{event}:u,{event}:k"));
            perfscope::add_events(&kinds.join(",").parse().expect("generic names"));
            groups(&names(size / 5, 1), CALLS);
        }
        "names" => groups(&names(size, 40), CALLS),
        _ => panic!("there is no shape {shape}; there are {NAMES:?}"),
    }
    perfscope::report()
}

fn names(count: usize, modules: usize) -> Vec<String> {
    let name = |at: usize| {
        let (group, step) = (at / GROUP, at % GROUP);
        let path = format!("module_{group}::").repeat(modules);
        format!("app::{path}step_{step}_of_{group}")
    };
    (0..count).map(name).collect()
}

fn groups(names: &[String], calls: u64) {
    (names.chunks(GROUP)).for_each(|names| group(&names[0], &names[1..], calls));
}

fn group(caller: &str, called: &[String], calls: u64) {
    for call in 0..calls {
        scope!(caller);
        for name in called {
            scope!(name);
            work(call);
        }
    }
}

fn descend(chain: &[String], call: u64) {
    if let Some((name, rest)) = chain.split_first() {
        scope!(name);
        work(call);
        descend(rest, call);
    }
}

/// Calls differ in length.
fn work(call: u64) {
    (0..call * 37 % 500).for_each(|step| _ = black_box(step));
}
