//! Contention with no memory sampling hardware. It takes two free CPUs to show, so on a busy
//! machine these tests insist that nothing wrong is said, and say what they could not measure.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::Duration;
use std::{panic, thread};

use perfscope::{Contention, ContentionReport, Evidence, Mode, Process, Sharing, Watch};

use crate::corpus::{PROGRAMS, Program};

const BRIEFLY: Duration = Duration::from_millis(200);

fn probe() -> Contention {
    Contention::start_with(Evidence::SampledAddresses).unwrap()
}

fn program(name: &str) -> &'static Program {
    PROGRAMS
        .iter()
        .find(|program| program.name == name)
        .unwrap()
}

/// The first report with a line in it. With none, some attempt must have said that it could not measure.
fn first_finding(
    mut attempt: impl FnMut(Duration) -> ContentionReport,
) -> Option<ContentionReport> {
    let (mut obstacle, mut last) = (None, String::new());
    let mut duration = BRIEFLY;
    for _ in 0..4 {
        let report = attempt(duration);
        if !report.lines().is_empty() {
            return Some(report);
        }
        obstacle = report.obstacle().cloned().or(obstacle);
        last = report.to_string();
        if obstacle.is_none() {
            duration *= 2;
        }
    }
    eprintln!(
        "skipped: {}",
        obstacle.unwrap_or_else(|| panic!("four times over: {last}"))
    );
    None
}

fn assert_found_and_classed(name: &str) {
    let program = program(name);
    first_finding(|duration| {
        let probe = probe();
        let run = (program.run)(duration);
        let report = probe.stop();
        let is_right = report.lines().is_empty() || program.agrees(&run, &report);
        assert!(is_right, "{name}:\n{report}");
        report
    });
}

#[test]
fn guilty_lines_are_found_and_classed() {
    alone!();
    // The others need an optimised build, or longer.
    let names = [
        "plain_increments",
        "adjacent_mutexes",
        "adjacent_bytes",
        "far_ends_of_a_line",
        "halves_of_a_word",
        "half_of_a_word",
        "one_counter",
        "one_mutex",
        "one_long_held_lock",
        "slots_that_change_hands",
    ];
    names.into_iter().for_each(assert_found_and_classed);
}

#[test]
fn pulses_find_a_line_and_estimate_its_time() {
    alone!();
    let (program, mut cpu_time) = (program("between_naps"), None);
    let Some(report) = first_finding(|duration| {
        let process = Process::start(&"task-clock".parse().unwrap()).unwrap();
        let probe = probe();
        (program.run)(duration);
        cpu_time = process.stop().get("task-clock");
        probe.stop()
    }) else {
        return;
    };
    let line = report.falsely_shared().next().unwrap();
    let estimate = line.counts().cpu_time.unwrap().as_nanos() as f64;
    // Unscaled, it would be a fortieth. An unoptimised build spends much of its time elsewhere.
    let share = estimate / cpu_time.unwrap() as f64;
    assert!((0.06..2.0).contains(&share), "{share}:\n{report}");
    assert!((0.06..=1.0).contains(&line.share()), "{report}");
}

#[test]
fn innocent_programs_raise_no_alarm() {
    alone!();
    for program in PROGRAMS.iter().filter(|program| program.sharing.is_none()) {
        let probe = probe();
        assert!((program.run)(BRIEFLY).steps > 0);
        let report = probe.stop();
        assert!(report.lines().is_empty(), "{}:\n{report}", program.name);
    }
}

#[test]
fn a_line_names_its_statics_threads_and_code_and_invents_no_source() {
    alone!();
    let Some(report) = first_finding(|duration| {
        let probe = probe();
        (program("atomics").run)(duration);
        probe.stop()
    }) else {
        return;
    };
    let line = report.falsely_shared().next().unwrap();
    let (first, last) = (&line.accesses()[0], line.accesses().last().unwrap());
    assert_eq!(
        [(first.offset, first.size), (last.offset, last.size)],
        [(0, Some(8)), (8, Some(8))]
    );
    assert_ne!(first.tid, last.tid);
    assert!(
        last.data.as_ref().unwrap().ends_with("::STATS+8"),
        "{report}"
    );
    assert!(
        last.place().starts_with("corpus.rs:") && last.place().ends_with("bump"),
        "{report}"
    );
    assert!(line.counts().stores > 0 && line.counts().cpu_time > Some(Duration::ZERO));
    assert!(line.share() > 0.0 && line.share() <= 1.0);
    assert_eq!(
        (line.counts().snoops, line.counts().mean_latency),
        (None, None)
    );

    let text = report.to_string();
    assert!(
        text.contains("sampled addresses") && text.contains(Sharing::False.cure()),
        "{text}"
    );
    assert!(
        !text.contains("HITM") && !report.dump().to_string().contains("SNP"),
        "{text}"
    );
}

/// Runs `meanwhile` while two threads each count in one of `counters`.
fn while_counting(counters: &[AtomicU64], meanwhile: impl FnOnce()) {
    let stop = Box::new([const { AtomicBool::new(false) }; 256]);
    thread::scope(|scope| {
        for counter in counters {
            scope.spawn(|| {
                while !stop[128].load(Relaxed) {
                    counter.fetch_add(1, Relaxed);
                }
            });
        }
        let outcome = panic::catch_unwind(panic::AssertUnwindSafe(meanwhile));
        stop[128].store(true, Relaxed);
        outcome.unwrap_or_else(|failure| panic::resume_unwind(failure));
    });
}

#[derive(Default)]
#[repr(align(64))]
struct Pair([AtomicU64; 2]);

#[test]
fn heap_values_have_their_labels_and_a_watch_works_alongside() {
    alone!();
    let (pair, watched) = (Box::<Pair>::default(), AtomicU64::new(0));
    let Some(report) = first_finding(|duration| {
        let probe = probe();
        probe.label("both", &*pair);
        probe.label("second", &pair.0[1..]);
        while_counting(&pair.0, || {
            for _ in 0..10 {
                let watch = Watch::writes(&watched).start().unwrap();
                thread::sleep(duration / 10);
                watched.store(1, Relaxed);
                assert_eq!(watch.stop().total(), Some(1));
            }
        });
        probe.stop()
    }) else {
        return;
    };
    let accesses = report.lines()[0].accesses().iter();
    let mut names = Vec::from_iter(accesses.map(|access| access.data.as_deref().unwrap()));
    names.dedup();
    assert_eq!(names, ["both+0", "second+0"]);
}

fn obstacle_of(report: &ContentionReport) -> String {
    assert!(report.to_string().contains("Cannot measure"), "{report}");
    report.obstacle().unwrap().to_string()
}

#[test]
fn one_cpu_cannot_show_contention() {
    alone!();
    perfscope_tests::move_to_cpu(perfscope_tests::allowed_cpus()[0]);
    let probe = probe();
    (program("atomics").run)(2 * BRIEFLY);
    let why = obstacle_of(&probe.stop());
    assert!(why.contains("one CPU") || why.contains("only"), "{why}");
}

#[test]
fn an_idle_or_switched_off_probe_does_not_claim_none_found() {
    alone!();
    assert!(obstacle_of(&probe().stop()).contains("samples"));
    perfscope::set_mode(Mode::Off);
    assert!(obstacle_of(&Contention::start().unwrap().stop()).contains("switched off"));
}

#[test]
fn a_forked_child_gets_nothing_and_leaves_the_parent_alone() {
    alone!();
    let value = AtomicU64::new(0);
    let (probe, watch) = (probe(), Watch::writes(&value).start().unwrap());
    let mut both = Some((probe, watch));
    perfscope_tests::in_fork(|| {
        let (probe, watch) = both.take().unwrap();
        value.store(1, Relaxed);
        assert!(obstacle_of(&probe.stop()).contains("parent process"));
        assert_eq!(watch.stop().total(), None);
    });
    value.store(2, Relaxed);
    assert_eq!(both.unwrap().1.stop().total(), Some(1));
}

#[test]
fn with_every_slot_taken_it_cannot_measure_and_leaks_nothing() {
    alone!();
    let (values, before) = ([0_u64; 16], perfscope_tests::perf_descriptors());
    let watches = values
        .iter()
        .map_while(|value| Watch::writes(value).start().ok());
    let (watches, probe) = (Vec::from_iter(watches), probe());
    (program("atomics").run)(2 * BRIEFLY);
    let why = obstacle_of(&probe.stop());
    let reasons = ["slots", "only", "CPU", "stopped before"];
    assert!(reasons.iter().any(|reason| why.contains(reason)), "{why}");
    drop(watches);
    assert_eq!(perfscope_tests::perf_descriptors(), before);
}
