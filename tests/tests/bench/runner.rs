use perfscope_tests::{has_perf, skip_unless};

use crate::program::Program;

#[test]
fn it_lists_and_filters_as_test_runners_expect() {
    let names = |arguments| {
        let text = Program::new().run(arguments, &[]).expect(0, "").text;
        let names = text
            .lines()
            .filter_map(|line| line.strip_suffix(": benchmark"));
        names.collect::<Vec<_>>().join(" ")
    };
    assert_eq!(
        names("--list --format terse faults --skip var"),
        "faults/0 faults/4"
    );
    assert_eq!(names("--list --exact loop faults"), "loop");
    assert_eq!(names("--list --format terse --ignored"), "");
}

#[test]
fn as_a_test_it_calls_each_once_and_goes_on_after_a_panic() {
    let program = Program::new();
    let arguments = "loop --exact --nocapture -q --test-threads 1 --color never";
    program.run(arguments, &[]).expect(0, "test loop ... ok");
    let run = program.run("", &[]).expect(101, "test panics ... FAILED");
    assert_eq!(run.text.matches("... ok").count(), 12);
}

#[test]
fn zero_is_a_count_and_set_up_and_drop_are_left_out() {
    let run = Program::new()
        .measure("faults inputs results", &[])
        .expect(0, "per element");
    for (benchmark, faults) in [
        ("faults/0", 0.0),
        ("faults/4", 4.0),
        ("inputs", 1.0),
        ("results", 0.0),
    ] {
        run.assert_near(benchmark, "page-faults", faults, 0.1);
    }
}

#[test]
fn other_threads_count_only_when_asked() {
    let run = Program::new()
        .measure("threads -e page-faults", &[])
        .expect(0, "(all threads)");
    run.assert_near("threads/own", "page-faults", 0.0, 20.0);
    run.assert_near("threads/all", "page-faults", 100.0, 20.0);
}

#[test]
fn regions_break_a_call_down() {
    let run = Program::new()
        .measure("regions", &[])
        .expect(0, "regions, per call");
    let part = |part: &serde_json::Value| {
        let mut counts = part["counts"].as_array().unwrap().iter();
        let faults = counts.find(|it| it["name"].as_str().unwrap().starts_with("page-faults"));
        let faults = faults.unwrap()["per_call"].as_f64().unwrap().round();
        format!(
            "{} {} {faults}",
            part["region"].as_str().unwrap(),
            part["entries"]
        )
    };
    let parts: Vec<_> = run.list("regions", "regions").iter().map(part).collect();
    assert_eq!(
        parts,
        ["bench::program::outer 1.0 5", "bench::program::inner 2.0 4"]
    );
}

#[test]
fn more_watchpoints_than_registers_take_more_passes() {
    skip_unless!(has_perf(), "perf_event_open is refused");
    let run = Program::new().measure("watched -e page-faults", &[]);
    let writes = run.list("watched", "figures")[2..].iter();
    let writes: Vec<_> = writes.map(|it| it["per_call"].as_f64().unwrap()).collect();
    assert_eq!(
        writes,
        [0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0],
        "{}",
        run.text
    );
}

#[test]
fn what_is_not_counted_is_absent_with_its_reason() {
    let run = Program::new()
        .measure("loop", &[("PERFSCOPE", "off")])
        .expect(0, "unavailable");
    assert_eq!(run.list("loop", "figures").len(), 1);
    assert!(run.per_call("loop", "wall") > 0.0);
}

#[test]
fn a_log_that_stdout_goes_to_is_added_to() {
    let program = Program::new();
    let log = program.0.path().join("log");
    std::fs::write(&log, "an earlier step\n").unwrap();
    let log = std::fs::File::options().append(true).open(log).unwrap();
    let mut command = program.command("loop --time 0 --markdown /dev/stdout");
    assert!(command.stdout(log).status().unwrap().success());
    let log = program.read("log");
    assert!(
        log.starts_with("an earlier step\n") && log.contains("### Benchmarks"),
        "{log}"
    );
}

#[test]
fn bad_options_are_refused_with_the_cause() {
    let program = Program::new();
    program.run("--events cycels", &[]).expect(2, "cycles");
    program.run("--threshold 0.5", &[]).expect(2, "write 0.5%");
    program.run("--threshold=nan%", &[]).expect(2, "percentage");
    program
        .run("--threshold 1%", &[])
        .expect(2, "needs --baseline");
    program.run("--time soon", &[]).expect(2, "seconds");
    program
        .run("--baseline main no-such", &[])
        .expect(2, "no benchmark");
}

mod pmu {
    use super::*;

    #[test]
    #[ignore = "needs a PMU"]
    fn instructions_are_those_of_the_function_alone() {
        let run = Program::new().measure("loop nothing", &[]).expect(0, "IPC");
        run.assert_near("loop", "instructions:u", 100_000.0, 50.0);
        run.assert_near("nothing | <b>", "instructions:u", 0.0, 0.1);
    }

    #[test]
    #[ignore = "needs a PMU"]
    fn more_events_than_counters_are_never_estimated() {
        let names = (0..20).map(|at| format!("instructions/name=i{at}/u"));
        let names = names.collect::<Vec<_>>().join(",");
        let run = Program::new().measure(&format!("loop -e {names}"), &[]);
        (0..20).for_each(|at| run.assert_near("loop", &format!("i{at}"), 100_000.0, 50.0));
    }
}
