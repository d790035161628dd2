use perfscope::Diff;

use crate::made_up;

#[test]
fn costs_are_compared_per_call_and_the_largest_change_comes_first() {
    let old = made_up::report(&[("a", &[(200, 10)]), ("b", &[(400, 0)]), ("gone", &[(1, 0)])]);
    let new = made_up::report(&[
        ("new", &[(1, 0)]),
        ("b", &[(100, 2)]),
        ("a", &[(200, 11); 5]),
    ]);
    let diff = Diff::new(&old, &new).threshold(10.0);

    let changes = diff
        .changes()
        .iter()
        .map(|c| (&*c.region, &*c.event, c.percent()));
    let expected = [
        ("b", "page-faults", f64::INFINITY),
        ("b", "wall", -75.0),
        ("a", "page-faults", 10.0),
    ];
    assert_eq!(Vec::from_iter(changes.take(3)), expected);
    assert_eq!(
        diff.regressions().count(),
        1,
        "exactly 10% does not pass 10%"
    );
    assert_eq!(
        diff.markdown().to_string(),
        "Of 6 costs per call, 3 changed, and 1 rose by more than 10%.

| region | event | old | new | change |  |
|---|---|--:|--:|--:|---|
| `b` | page-faults | 0 | 2 | from 0 | regressed |
| `b` | wall | 400ns | 100ns | -75.0% |  |
| `a` | page-faults | 10 | 11 | +10.0% |  |

Only in the new report: `new`.

Only in the old report: `gone`.
"
    );
    assert_eq!(
        Diff::of_events(&old, &new, &[" faults "]).changes().len(),
        2
    );
}

#[test]
fn what_was_counted_otherwise_is_not_compared() {
    let mut new = made_up::json(&[("a", &[(100, 50)])]);
    new["events"][2]["name"] = "page-faults:u".into();
    new["machines"][0]["cpu"] = "Other".into();
    let diff = Diff::new(
        &made_up::report(&[("a", &[(100, 1)])]),
        &made_up::load(&new),
    );

    assert!(diff.changes().iter().all(|change| change.percent() == 0.0));
    assert_eq!(diff.uncompared(), 1);
    assert!(diff.notes()[0].starts_with("The machines differ"));
    assert_eq!(
        diff.notes()[1..],
        ["Not compared, as page-faults was not counted alike in both reports: a."]
    );
}
