//! Other libraries measuring an empty function, each with the proof that it recorded every call.

use std::error::Error;
use std::hint::black_box;
use std::path::PathBuf;
use std::time::Duration;
use std::{env, fs, io, process, thread};

use hotpath::{Format, HotpathGuard, HotpathGuardBuilder};
use perf_event::events::Software;
use perf_event::{Builder, Group};
use perfscope_benches::{Race, Timings, repeat, spans};

pub const PERF_EVENT: &str = "perf-event2, two group reads";
pub const HOTPATH: &str = "hotpath (wall time only)";
pub use spans::FASTRACE;

/// Long enough for hotpath's collector, which wakes every 50 ms, to take all of a turn's calls.
const HOTPATH_DRAIN: Duration = Duration::from_millis(120);

pub struct Peers {
    hotpath: HotpathGuard,
    hotpath_report: PathBuf,
}

/// Starts the peers and adds them to the race. No other thread may be running yet.
pub fn enter(race: &mut Race) -> Peers {
    // SAFETY: this is still the only thread.
    unsafe { env::set_var("HOTPATH_METRICS_SERVER_OFF", "1") };
    let hotpath_report = env::temp_dir().join(format!("hotpath-{}.json", process::id()));
    let hotpath = HotpathGuardBuilder::new("overhead")
        .format(Format::Json)
        .report("functions-timing")
        .output_path(&hotpath_report)
        .build();
    race.add(HOTPATH, |calls| {
        repeat(in_hotpath)(calls);
        thread::sleep(HOTPATH_DRAIN);
    });

    spans::enter(race);

    match perf_event_turn() {
        Ok(turn) => race.add(PERF_EVENT, turn),
        Err(error) => println!("No row for perf-event2: {error}"),
    }
    Peers {
        hotpath,
        hotpath_report,
    }
}

impl Peers {
    pub fn check_recorded(self, timings: &Timings) -> Result<(), Box<dyn Error>> {
        spans::check_recorded(timings);

        drop(self.hotpath);
        let report = fs::read_to_string(&self.hotpath_report)?;
        fs::remove_file(&self.hotpath_report)?;
        let calls = timings.calls(HOTPATH);
        let all_timed = format!(r#""calls":{calls},"sampled_calls":{calls},"#);
        assert!(
            calls == 0 || report.contains(&all_timed),
            "hotpath lost some of {calls} calls: {report}"
        );
        Ok(())
    }
}

#[inline(never)]
#[hotpath::measure]
fn in_hotpath() {
    black_box(());
}

fn perf_event_turn() -> io::Result<impl FnMut(u64)> {
    let mut group = Group::new()?;
    let clock = group.add(&Builder::new(Software::TASK_CLOCK))?;
    let faults = group.add(&Builder::new(Software::PAGE_FAULTS))?;
    let switches = group.add(&Builder::new(Software::CONTEXT_SWITCHES))?;
    Ok(move |calls| {
        let mut totals = [0; 3];
        // The group runs only in its turn, so that it slows no other contender.
        group.enable().expect("an open group starts");
        for _ in 0..calls {
            let before = group.read().expect("an open group reads");
            black_box(());
            let after = group.read().expect("an open group reads");
            for (total, counter) in totals.iter_mut().zip([&clock, &faults, &switches]) {
                *total += after[counter] - before[counter];
            }
        }
        group.disable().expect("an open group stops");
        assert!(black_box(totals)[0] > 0, "perf-event2 counted no time");
    })
}
