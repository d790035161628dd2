use perfscope::{Diff, ErrorKind, Format, Report, Source, Unit, Value, scope};
use perfscope_tests::touch;
use serde_json::json;

use crate::{made_up, written};

/// Never change this file: it stands for all that users have saved.
const VERSION_1: &str = include_str!("version-1.json");
const FORMATS: [Format; 5] = [
    Format::Json,
    Format::Text,
    Format::Csv,
    Format::Markdown,
    Format::Html,
];

#[test]
fn version_1_still_opens() {
    let report = Report::from_json(VERSION_1).unwrap();
    assert_eq!(
        report.hosts()[0].to_string(),
        "8 × Example CPU, x86_64 linux 6.12.0"
    );
    assert_eq!(report.elapsed().as_nanos(), 50_000);
    assert_eq!(perfscope_tests::shape(&report, "serve"), "serve(parse)");
    let threads = Vec::from_iter(report.threads().map(|t| (t.id(), t.name(), t.has_ended())));
    assert_eq!(threads, [(41, "main", false), (42, "worker", true)]);

    let serve = report.region("serve").unwrap();
    assert_eq!(
        (serve.calls(), serve.polls(), serve.suspended().as_nanos()),
        (3, 5, 700)
    );
    assert_eq!(
        (serve.total("wall"), serve.exclusive("wall")),
        (Some(1300), Some(1100))
    );
    assert_eq!(
        (serve.quantile("wall", 0.5), serve.max("wall")),
        (Some(200), Some(1000))
    );
    let slowest = serve.slowest().next().unwrap();
    assert_eq!(
        (
            slowest.thread(),
            slowest.wall().as_nanos(),
            slowest.get("cycles")
        ),
        (42, 1000, None)
    );

    let cycles = serve.reading("cycles");
    let (estimate, coverage) = (3600, 2.5 / 3.0);
    assert_eq!(
        (cycles.name(), cycles.value()),
        ("cycles:u", &Value::Scaled { estimate, coverage })
    );
    let why = serve.reading("branch-misses").value().clone();
    assert!(matches!(why, Value::Unavailable(why) if why.kind() == ErrorKind::Unsupported));

    let parse = report.region("parse").unwrap();
    assert_eq!((parse.calls(), parse.total("wall")), (3, Some(200)));
    let energy = parse.reading("energy");
    let joules = Unit::Other {
        name: "Joules".into(),
        scale: 0.5,
    };
    assert_eq!(
        (energy.unit(), energy.source()),
        (&joules, Some(Source::Perf))
    );
}

#[test]
fn a_loaded_report_is_the_saved_one_in_every_format() {
    fn descend(depth: usize) {
        scope!("stored descend", "no-such-event");
        touch(depth + 1);
        (0..depth).for_each(descend);
    }
    std::thread::spawn(|| descend(5)).join().unwrap();
    let live = perfscope::report();
    let one_thread = live.threads().next().unwrap().report();
    for saved in [live, one_thread, Report::from_json(VERSION_1).unwrap()] {
        let loaded = Report::from_json(written(&saved, Format::Json)).unwrap();
        for format in FORMATS {
            assert_eq!(written(&loaded, format), written(&saved, format));
        }
    }
}

#[test]
fn scripts_find_each_regions_totals() {
    let report = made_up::report(&[("parse", &[(30, 1), (200, 2)])]);
    let json: serde_json::Value = written(&report, Format::Json).parse().unwrap();
    assert_eq!(json["regions"][0]["calls"], 2);
    assert_eq!(
        json["regions"][0]["totals"],
        json!({"wall": 230, "task-clock": 130, "page-faults": 3})
    );
}

#[test]
fn an_editors_changes_make_no_difference() {
    let edited = format!("\u{feff}\r\n{}\r\n", VERSION_1.replace('\n', "\r\n"));
    let [edited, clean] = [&edited, VERSION_1].map(|json| Report::from_json(json).unwrap());
    assert_eq!(
        written(&edited, Format::Json),
        written(&clean, Format::Json)
    );
}

#[test]
fn what_is_no_report_is_told_apart_from_a_damaged_or_later_one() {
    let changed = |place: &str, value: serde_json::Value| {
        let mut json: serde_json::Value = VERSION_1.parse().unwrap();
        *json.pointer_mut(place).unwrap() = value;
        json.to_string().into_bytes()
    };
    let cases = [
        (Vec::new(), "not a stored report"),
        (b"region,calls\n".to_vec(), "not a stored report"),
        (
            br#"{"format":"other","version":1}"#.to_vec(),
            "not a stored report",
        ),
        (b"\xff\xfe{\0".to_vec(), "not UTF-8"),
        (
            br#"{"format":"perfscope-report","version":2}"#.to_vec(),
            "version 2",
        ),
        (changed("/version", json!(2)), "use a newer perfscope"),
        (VERSION_1.as_bytes()[..900].to_vec(), "damaged: EOF"),
        (
            changed("/tree/1/parent", json!(1)),
            "tree[1]: there is no earlier node 1",
        ),
        (
            changed("/regions/1/name", json!("app::serve")),
            "the same name",
        ),
        (
            changed("/threads/0/tallies/0/counts/0/event", json!(9)),
            "threads[0]: tallies[0]: counts[0]: there is no event 9",
        ),
        (
            changed("/threads/0/tallies/0/calls", json!(u64::MAX)),
            "64 bits",
        ),
    ];
    for (json, expected) in cases {
        let error = Report::from_json(json).unwrap_err().to_string();
        assert!(error.contains(expected), "{error:?} lacks {expected:?}");
    }
}

#[test]
fn no_number_in_a_file_causes_a_panic() {
    let clean = Report::from_json(VERSION_1).unwrap();
    let is_digit = |at: usize| VERSION_1.as_bytes()[at].is_ascii_digit();
    let mut loaded = 0;
    for start in (1..VERSION_1.len()).filter(|&at| is_digit(at) && !is_digit(at - 1)) {
        let end = (start..).find(|&at| !is_digit(at)).unwrap();
        for number in [0, 3, u64::MAX / 16, u64::MAX] {
            let json = format!("{}{number}{}", &VERSION_1[..start], &VERSION_1[end..]);
            let Ok(report) = Report::from_json(json) else {
                continue;
            };
            loaded += 1;
            let merged = Report::merge([&report, &clean, &report]).ok();
            for report in [report.since(&clean), clean.since(&report), report]
                .into_iter()
                .chain(merged)
            {
                FORMATS
                    .into_iter()
                    .for_each(|format| drop(written(&report, format)));
                drop(Diff::new(&clean, &report).to_string());
            }
        }
    }
    assert!(loaded > 200, "only {loaded} files were tried in full");
}
