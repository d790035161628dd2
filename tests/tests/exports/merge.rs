use perfscope::{ErrorKind, Format, Report, Value};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::{made_up, written};

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn merging_parts_gives_the_report_of_all_their_calls(
        parts in prop::collection::vec(prop::collection::vec((1..1_u64 << 34, 0..500_u64), 1..60), 1..8),
    ) {
        // Every other part has the regions in the other order.
        let reports = parts.iter().enumerate().map(|(at, calls)| {
            let mut regions = [("a", &calls[..]), ("b", &calls[..1])];
            regions.rotate_left(at % 2);
            made_up::report(&regions)
        });
        let merged = Report::merge(reports).unwrap();
        let firsts = Vec::from_iter(parts.iter().map(|calls| calls[0]));
        let whole = made_up::report(&[("a", &parts.concat()), ("b", &firsts)]);

        prop_assert_eq!(written(&merged, Format::Csv), written(&whole, Format::Csv));
        let [merged, whole] = [&merged, &whole].map(|report| {
            let region = report.region("a").unwrap();
            let slowest = region.slowest().map(|call| (call.wall(), call.get("page-faults")));
            (region.distribution("wall"), Vec::from_iter(slowest))
        });
        prop_assert_eq!(merged, whole);
    }
}

#[test]
fn an_event_that_one_side_lacks_is_partial() {
    let mut other = made_up::json(&[("a", &[(10, 5); 3])]);
    for key in ["asked", "name"] {
        other["events"][2][key] = "cycles".into();
    }
    other["machines"][0]["cpus"] = 64.into();
    let merged =
        Report::merge([made_up::report(&[("a", &[(10, 2)])]), made_up::load(&other)]).unwrap();

    let region = merged.region("a").unwrap();
    assert_eq!(region.total("wall"), Some(40));
    let partial = |count, coverage| Value::Partial { count, coverage };
    assert_eq!(region.reading("page-faults").value(), &partial(2, 0.25));
    assert_eq!(region.reading("cycles").value(), &partial(15, 0.75));
    assert_eq!((merged.hosts().len(), merged.threads().count()), (2, 1));
}

#[test]
fn the_tree_and_the_threads_survive() {
    let one = Report::from_json(include_str!("version-1.json")).unwrap();
    assert_eq!(
        written(&Report::merge([&one]).unwrap(), Format::Text),
        one.to_string()
    );

    let merged =
        Report::merge([&made_up::report(&[("app::parse", &[(9, 0)])]), &one, &one]).unwrap();
    let nodes = Vec::from_iter(
        merged
            .nodes()
            .map(|node| (node.name(), node.depth(), node.calls())),
    );
    assert_eq!(
        nodes,
        [
            ("app::serve", 0, 6),
            ("app::parse", 1, 6),
            ("app::parse", 0, 1)
        ]
    );
    let threads = Vec::from_iter(merged.threads().map(|thread| (thread.name(), thread.id())));
    assert_eq!(threads, [("main", 0), ("worker", 42)]);
    assert!(
        merged
            .to_string()
            .starts_with("3 reports over 1.10ms in all.")
    );
}

#[test]
fn a_sum_that_does_not_fit_is_refused() {
    let huge = made_up::report(&[("a", &[(u64::MAX / 2 + 1, 0)])]);
    assert_eq!(
        Report::merge([&huge, &huge]).unwrap_err().kind(),
        ErrorKind::Exhausted
    );
}

#[test]
fn estimates_add_up() {
    let mut seldom_read = made_up::json(&[("a", &[(10, 100); 10])]);
    let tally = &mut seldom_read["threads"][0]["tallies"][0];
    tally["calls"] = 1000.into();
    tally["counts"][2]["gaps"] = serde_json::json!({
        "scaled_calls": 0, "scaled_total": 0, "unscheduled_calls": 990, "partial_calls": 0,
        "mixed_calls": 0, "guessed_exclusive_calls": 0, "coverage_millionths": 0,
    });
    let all_read = made_up::report(&[("a", &[(10, 1); 1000])]);
    let merged = Report::merge([all_read, made_up::load(&seldom_read)]).unwrap();
    let (estimate, coverage) = (101_000, 0.505);
    assert_eq!(
        merged.region("a").unwrap().reading("page-faults").value(),
        &Value::Scaled { estimate, coverage }
    );
}

#[test]
fn unlike_events_of_one_name_are_not_added() {
    let other_unit = serde_json::json!({"other": {"name": "pages", "scale": 0.5}});
    for (key, value) in [("name", "page-faults:u".into()), ("unit", other_unit)] {
        let mut other = made_up::json(&[("a", &[(10, 5)])]);
        other["events"][2][key] = value;
        let merged = Report::merge([
            made_up::report(&[("a", &[(10, 2); 3])]),
            made_up::load(&other),
        ])
        .unwrap();
        let (count, coverage) = (6, 0.75);
        assert_eq!(
            merged.region("a").unwrap().reading("page-faults").value(),
            &Value::Partial { count, coverage }
        );
    }
}
