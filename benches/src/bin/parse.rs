//! What it costs to parse an event's name, and to print it again.
//!
//! `cargo run --release -p perfscope-benches --bin parse [WORD...]`
//!
//! Words choose the contenders to run, by a part of their names.

use std::hint::black_box;

use perfscope::{Event, Events};
use perfscope_benches::{Race, Target, repeat};

/// The first and the last of the fixed names, and spellings that are composed.
const GENERIC: [&str; 5] = [
    "cycles",
    "instructions:u",
    "PAGE_FAULTS",
    "node-prefetch-misses",
    "l1d-miss-write:upp",
];
const FLOOR: &str = "nothing";

fn main() -> perfscope::Result<()> {
    let mut race = Race::new().only(std::env::args().skip(1));
    race.add(FLOOR, repeat(|| ()));
    for name in GENERIC {
        name.parse::<Event>()?;
        race.add(name, repeat(move || black_box(name).parse::<Event>()));
    }
    for (title, list) in [
        ("a list of 1", String::from("cycles")),
        (
            "a list of 4",
            "{cycles,instructions}:u,cs,mem:0x1000/8:w".into(),
        ),
        ("a list of 4,096", "cache-misses:u,".repeat(4096)),
        ("two presets", "@cache,@branch".into()),
    ] {
        list.parse::<Events>()?;
        race.add(title, repeat(move || black_box(&list).parse::<Events>()));
    }
    let event: Event = "L1-dcache-load-misses:u".parse()?;
    race.add(
        "printing a name",
        repeat(move || black_box(&event).to_string()),
    );

    let timings = race.run();
    println!("{timings}");
    for name in GENERIC {
        timings.judge(name, Target::Adds(1000.0), FLOOR);
    }
    Ok(())
}
