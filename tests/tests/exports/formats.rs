use perfscope::{Diff, Format, Report};

use crate::{HOSTILE, hostile_report, made_up, written};

#[test]
fn csv_has_a_row_for_each_region_and_event_and_no_number_for_what_was_not_counted() {
    let report = Report::from_json(include_str!("version-1.json")).unwrap();
    assert_eq!(
        written(&report, Format::Csv),
        "region,event,unit,state,calls,total,exclusive,exclusive_state,mean,p50,p90,p99,max
app::serve,wall,ns,counted,3,1300,1100,counted,433.3333333333333,200,1000,1000,1000
app::serve,cycles:u,count,scaled,3,3600,3600,scaled,1200,200,400,400,400
app::serve,branch-misses,count,unavailable,3,,,unavailable,,,,,
app::parse,wall,ns,counted,3,200,200,counted,66.66666666666667,80,120,120,120
app::parse,energy,Joules,counted,3,4,4,counted,1.3333333333333333,1.5,2.5,2.5,2.5
"
    );
}

#[test]
fn markdown_has_the_tree_and_marks_estimates() {
    let report = Report::from_json(include_str!("version-1.json")).unwrap();
    let markdown = written(&report, Format::Markdown);
    for line in [
        "### cycles:u",
        "| `serve` | \\~3600 | \\~3600 | 200 | 400 | 400 |",
        "| &emsp;`parse` | 3 | 200ns |",
    ] {
        assert!(markdown.contains(line), "no {line:?} in {markdown}");
    }
}

#[test]
fn names_cannot_reach_a_terminal() {
    let (report, other) = (
        hostile_report(),
        made_up::report(&[(HOSTILE[4], &[(5, 5)])]),
    );
    let diff = Diff::new(&other, &report);
    let texts =
        [Format::Text, Format::Csv, Format::Markdown].map(|format| written(&report, format));
    for text in texts
        .into_iter()
        .chain([diff.to_string(), diff.markdown().to_string()])
    {
        assert!(
            !text.contains(['\u{1b}', '\u{7}', '\r', '\u{202e}']),
            "{text:?}"
        );
        assert!(!text.contains("line\nbreak"));
    }
}

#[test]
fn names_stay_text_in_a_spreadsheet() {
    let csv = written(&hostile_report(), Format::Csv);
    assert_eq!(csv.lines().count(), 1 + 3 * HOSTILE.len());
    assert!(csv.contains("\n'=1+1,wall,") && csv.contains("\n\"say \"\"a,b\"\"; c\",wall,"));
}

#[test]
fn names_stay_text_in_markdown() {
    let markdown = written(&hostile_report(), Format::Markdown);
    assert!(
        markdown.contains("\n| `` a\\|b `c` *d* [e](f) @g `` | 1 |"),
        "{markdown}"
    );
    assert!(markdown.contains(&format!("\n| `{}` |", HOSTILE[0])));

    let empty = made_up::report(&[]);
    let notes = Diff::new(&empty, &hostile_report()).markdown().to_string();
    assert!(notes.contains("`` a|b `c` *d* [e](f) @g ``"), "{notes}");
}

#[test]
fn names_are_stored_as_they_are() {
    let loaded = Report::from_json(written(&hostile_report(), Format::Json)).unwrap();
    assert_eq!(
        Vec::from_iter(loaded.regions().map(|region| region.name())),
        HOSTILE
    );
}

#[test]
fn a_recursion_whose_outer_call_is_open_has_no_total() {
    perfscope::scope!("open recursion");
    {
        perfscope::scope!("open recursion");
        perfscope::scope!("under an open recursion");
        perfscope_tests::touch(100);
    }
    let csv = written(&perfscope::report(), Format::Csv);
    let mut rows = csv
        .lines()
        .filter(|row| row.starts_with("open recursion,page-faults"));
    assert!(
        rows.next().unwrap().contains(",count,unavailable,1,,"),
        "{csv}"
    );
}
