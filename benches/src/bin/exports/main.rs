//! The CPU time of each export of a report, how it grows, and how far it is from its floor.
//!
//! `exports [SHAPE [EXPORT...]]`. The floor of an export is printing the same bytes from finished numbers,
//! and that of loading is parsing the same JSON into a `serde_json::Value`.

mod shapes;

use std::io::Write;
use std::process::Command;
use std::{env, iter};

use perfscope::{Diff, Format, Report};
use perfscope_benches::{Race, repeat};

const SIZE: usize = 10_000;
const MOST_MILLISECONDS: f64 = 200.0;
const MOST_GROWTH: f64 = 12.0;
const FORMATS: [Format; 5] = [
    Format::Text,
    Format::Markdown,
    Format::Csv,
    Format::Json,
    Format::Html,
];

/// A report, and an earlier one of the same run.
struct Input {
    report: Report,
    earlier: Report,
    json: Vec<u8>,
}

fn main() {
    if let Some(shape) = env::args().nth(1) {
        return measure(&shape);
    }
    // A process never forgets a name or an event, so each shape has its own.
    for shape in shapes::NAMES {
        let mut child = Command::new(env::current_exe().unwrap());
        assert!(child.arg(shape).status().unwrap().success());
    }
}

fn is_wanted(export: &str) -> bool {
    env::args().len() <= 2 || env::args().any(|word| word.eq_ignore_ascii_case(export))
}

fn measure(shape: &str) {
    let inputs = [SIZE / 10, SIZE].map(|size| Input::new(shape, size));
    let Input { report, json, .. } = &inputs[1];
    println!(
        "\n{shape}: {} regions, {} nodes, {} threads, {} events",
        report.regions().count(),
        report.nodes().count(),
        report.threads().count(),
        report.events().len()
    );
    println!(
        "{:<22}{:>8}{:>9}{:>10}{:>7}   targets: {MOST_MILLISECONDS} ms, {MOST_GROWTH}x",
        "", "ms", "growth", "floor ms", "ratio"
    );
    let printed = |name: &str, print: &dyn Fn(&Input, &mut Vec<u8>)| {
        if !is_wanted(name) {
            return;
        }
        let (mut out, mut copy) = (Vec::new(), Vec::new());
        print(&inputs[1], &mut out);
        let pieces = pieces(&out);
        let outs = [(); 2].map(|()| Vec::with_capacity(out.len()));
        let turns = iter::zip(&inputs, outs).map(|(input, mut out)| {
            move || {
                out.clear();
                print(input, &mut out);
            }
        });
        row(name, turns, Some(&mut || reprint(&pieces, &mut copy)));
    };
    for format in FORMATS {
        printed(&format!("{format:?}"), &|input, out| {
            input.report.write(format, out).unwrap()
        });
    }
    printed("diff", &|input, out| {
        write!(out, "{}", Diff::new(&input.earlier, &input.report)).unwrap()
    });

    let built = |name, build: fn(&Input) -> Report, floor: Option<&mut dyn FnMut()>| {
        let turns = inputs.iter().map(|input| move || drop(build(input)));
        row(name, turns, floor);
    };
    let mut parse = || drop(serde_json::from_slice::<serde_json::Value>(json));
    let load = |input: &Input| Report::from_json(&input.json).unwrap();
    built("load", load, Some(&mut parse));
    let merge = |input: &Input| Report::merge([&input.earlier, &input.report]).unwrap();
    built("merge", merge, None);
    built("since", |input| input.report.since(&input.earlier), None);
    row("report()", [|| drop(perfscope::report())], None);
    #[cfg(feature = "prometheus")]
    scrape();
}

impl Input {
    fn new(shape: &str, size: usize) -> Self {
        perfscope::reset();
        let earlier = shapes::enter(shape, size);
        let (report, mut json) = (shapes::enter(shape, size), Vec::new());
        report.write(Format::Json, &mut json).unwrap();
        Self {
            report,
            earlier,
            json,
        }
    }
}

/// Each includes a `report()`.
#[cfg(feature = "prometheus")]
fn scrape() {
    for (name, series) in [("scrape", 10_000), ("scrape with no cap", usize::MAX)] {
        let mut registry = prometheus_client::registry::Registry::default();
        let collector = perfscope::PrometheusCollector::new().max_series(series);
        registry.register_collector(Box::new(collector));
        let (mut body, mut copy) = (String::new(), Vec::new());
        let scrape = |body: &mut String| {
            body.clear();
            prometheus_client::encoding::text::encode(body, &registry).unwrap();
        };
        scrape(&mut body);
        let first = body.clone();
        let pieces = pieces(first.as_bytes());
        let mut floor = || {
            drop(perfscope::report());
            reprint(&pieces, &mut copy);
        };
        row(name, [|| scrape(&mut body)], Some(&mut floor));
    }
}

/// Times `turns`, of which the last is on the large input and any before it on the small one.
fn row(name: &str, turns: impl IntoIterator<Item = impl FnMut()>, floor: Option<&mut dyn FnMut()>) {
    if !is_wanted(name) {
        return;
    }
    let mut race = Race::new().rounds(7);
    for (size, turn) in iter::zip(["large", "small"], Vec::from_iter(turns).into_iter().rev()) {
        race.add(size, repeat(turn));
    }
    floor
        .into_iter()
        .for_each(|floor| race.add("floor", repeat(floor)));
    let timings = race.run();

    let milliseconds = |name| timings.nanoseconds(name).map(|time| time / 1e6);
    let (time, growth) = (milliseconds("large"), timings.ratio("large", "small"));
    let is_met = time <= Some(MOST_MILLISECONDS) && growth <= Some(MOST_GROWTH);
    let cell =
        |value: Option<f64>, unit| value.map_or(String::new(), |it| format!("{it:.1}{unit}"));
    println!(
        "{name:<22}{:>8}{:>9}{:>10}{:>7}   {}",
        cell(time, ""),
        cell(growth, "x"),
        cell(milliseconds("floor"), ""),
        cell(timings.ratio("large", "floor"), "x"),
        if is_met { "met" } else { "MISSED" }
    );
}

/// Each number of `text`, after what comes before it.
fn pieces(text: &[u8]) -> Vec<(&[u8], Option<u64>)> {
    let runs = text.chunk_by(|a, b| !a.is_ascii_digit() || b.is_ascii_digit());
    runs.map(|run| {
        let (words, digits) = run.split_at(run.partition_point(|byte| !byte.is_ascii_digit()));
        let number = str::from_utf8(digits).unwrap().parse().ok();
        (if number.is_some() { words } else { run }, number)
    })
    .collect()
}

fn reprint(pieces: &[(&[u8], Option<u64>)], out: &mut Vec<u8>) {
    out.clear();
    for &(words, number) in pieces {
        out.extend_from_slice(words);
        number.inspect(|number| write!(out, "{number}").unwrap());
    }
}
