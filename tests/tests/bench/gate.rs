use std::fs;

use crate::program::{PAGES, Program, ROUNDS};

const FILE: &str = "kept/main/fixture.json";

#[test]
fn with_no_source_of_instructions_it_does_not_pass() {
    let variables = [("PERFSCOPE", "off"), ("PATH", "/nonexistent")];
    let run = Program::new().measure("loop --save-baseline main", &variables);
    run.expect(2, "can neither count instructions:u");
}

/// `how` is the option that picks the source of instructions.
fn finds_half_a_percent(how: &str, label: &str) {
    let program = Program::new();
    let gate = |options: &str, rounds| {
        program.measure(
            &format!("loop nothing {how} {options}"),
            &[(ROUNDS, rounds)],
        )
    };
    gate("--baseline main", "50000").expect(2, "--save-baseline");
    let saved = gate("--save-baseline main", "50000").expect(0, label);
    saved.assert_near("loop", "instructions:u", 100_000.0, 50.0);
    let kept = program.read(FILE);
    gate("--baseline main", "50000").expect(0, "passed: 2 same");
    gate("--baseline main", "49750").expect(0, "1 improved");
    gate("--baseline main --threshold 1%", "50250").expect(0, "passed");

    let failed = gate(
        "--baseline main --save-baseline main --markdown out.md",
        "50250",
    );
    assert_eq!(failed.expect(1, "+0.50%").json["gate"]["passed"], false);
    assert_eq!(program.read(FILE), kept);
    let markdown = program.read("out.md");
    let row = format!("| `loop` | `{label}` | 100k | 101k | +0.50% | regressed |");
    assert!(
        markdown.contains(&row) && markdown.contains("`nothing \\| <b>`"),
        "{markdown}"
    );

    let rewrite = |text: String| fs::write(program.0.path().join(FILE), text).unwrap();
    rewrite(kept.replace("\"architecture\":\"", "\"architecture\":\"other-"));
    gate("--baseline main --markdown out.md", "50000").expect(2, "not like");
    assert_eq!(program.read("out.md"), "");
    rewrite(kept.replace("\"version\":1", "\"version\":2"));
    gate("--baseline main", "50000").expect(2, "version 2");
    rewrite(kept[..kept.len() / 2].to_owned());
    gate("--baseline main", "50000").expect(2, "not a baseline");
}

fn holds_each_event_to_its_threshold(how: &str) {
    let program = Program::new();
    let gate = |options: &str, pages| {
        let thresholds = "--threshold Faults=10% --threshold instructions=1000%";
        program.measure(&format!("{how} {thresholds} {options}"), &[(PAGES, pages)])
    };
    gate("varied --save-baseline main", "0").expect(0, "Saved");
    gate("loop --baseline main", "0").expect(2, "none of these");
    gate("loop --save-baseline main", "0").expect(0, "Saved");
    gate("varied --baseline main", "1").expect(1, "1 regressed");
    gate("rare --save-baseline main", "0").expect(0, "Saved");
    gate("rare --baseline main", "1").expect(1, "1 regressed");
    gate("panics loop --baseline main", "0").expect(101, "panics FAILED");
}

mod tools {
    use super::*;

    #[test]
    #[ignore = "needs valgrind"]
    fn the_gate_finds_half_a_percent_under_callgrind() {
        finds_half_a_percent("--simulate", "instructions:u (simulated)");
    }

    #[test]
    #[ignore = "needs valgrind"]
    fn real_events_are_gated_beside_simulated_ones() {
        holds_each_event_to_its_threshold("--simulate");
    }

    #[test]
    #[ignore = "needs valgrind"]
    fn a_benchmarks_own_events_are_counted_beside_simulated_ones() {
        let run = Program::new().measure("--simulate watched", &[]);
        assert_eq!(run.text.matches("(simulated)").count(), 6);
        assert_eq!(run.text.matches("mem:0x").count(), 9, "{}", run.text);
    }

    #[test]
    #[ignore = "needs valgrind"]
    fn callgrind_counts_other_threads_only_when_asked() {
        let run = Program::new().measure("--simulate threads", &[]);
        run.assert_near("threads/own", "instructions:u", 0.0, 100_000.0);
        run.assert_near("threads/all", "instructions:u", 2_000_000.0, 100_000.0);
    }
}

mod pmu {
    use super::*;

    #[test]
    #[ignore = "needs a PMU"]
    fn the_gate_finds_half_a_percent() {
        finds_half_a_percent("", "instructions:u");
    }

    #[test]
    #[ignore = "needs a PMU"]
    fn each_event_has_its_threshold() {
        holds_each_event_to_its_threshold("");
    }

    #[test]
    #[ignore = "needs a PMU"]
    fn unchanged_code_passes_and_simulated_counts_are_refused() {
        let program = Program::new();
        program
            .measure("loop --save-baseline main", &[])
            .expect(0, "Saved");
        for _ in 0..20 {
            program
                .measure("loop --baseline main", &[])
                .expect(0, "passed: 1 same");
        }
        let simulated = program
            .read(FILE)
            .replace("\"counted\"", "\"simulated\",\"valgrind\":\"3\"");
        fs::write(program.0.path().join(FILE), simulated).unwrap();
        program
            .measure("loop --baseline main", &[])
            .expect(2, "add --simulate");
    }
}
