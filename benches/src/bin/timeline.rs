//! The process CPU time of a region that goes to a timeline on disk, beside a fastrace span that
//! goes nowhere. The file is made in the temporary folder, or the one that is given.

use std::error::Error;
use std::hint::black_box;
use std::path::PathBuf;
use std::{env, fs, process};

use perfscope::{Timeline, profile, scope};
use perfscope_benches::{Race, Target, repeat, spans};

const FLAT: &str = "region, with the timeline on";
const NESTED: &str = "the same, nested three deep";
const MANY: &str = "1,000 run-time names in rotation";

fn main() -> Result<(), Box<dyn Error>> {
    let folder = env::args_os()
        .nth(1)
        .map_or_else(env::temp_dir, PathBuf::from);
    let path = folder.join(format!("perfscope-{}.pftrace", process::id()));
    let timeline = Timeline::start_with_limit(&path, u64::MAX)?;

    let names = Vec::from_iter((0..1000).map(|at| format!("app::module_{at}::function")));
    let mut race = Race::new();
    race.add(FLAT, |calls| {
        repeat(inner)(calls);
        timeline.flush();
    });
    race.add(NESTED, |calls| {
        repeat(outer)(calls / 3);
        repeat(inner)(calls % 3);
        timeline.flush();
    });
    race.add(MANY, |calls| {
        for name in names.iter().cycle().take(calls as usize) {
            scope!(name);
        }
        timeline.flush();
    });
    spans::enter(&mut race);
    let timings = race.run();

    let (calls, size) = (timeline.stop()?, fs::metadata(&path)?.len());
    fs::remove_file(path)?;
    spans::check_recorded(&timings);
    assert_eq!(
        calls.written + calls.dropped,
        timings.calls(FLAT) + timings.calls(NESTED) + timings.calls(MANY)
    );
    println!("{timings}");
    println!(
        "{} calls written, of {} bytes each; {} dropped",
        calls.written,
        size / calls.written,
        calls.dropped
    );
    for subject in [FLAT, NESTED, MANY] {
        timings.judge(subject, Target::AtMost(1.0), spans::FASTRACE);
    }
    Ok(())
}

#[inline(never)]
#[profile]
fn inner() {
    black_box(());
}

#[inline(never)]
#[profile]
fn middle() {
    inner();
}

#[inline(never)]
#[profile]
fn outer() {
    middle();
}
