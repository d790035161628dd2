//! How long each export takes, how that grows with the regions, and how long merging takes.

use std::error::Error;
use std::hint::black_box;
use std::time::{Duration, Instant};
use std::{env, fs, process};

use perfscope::{Diff, Format, Report, scope};

const REGIONS: usize = 10_000;
/// Enough to fill each region's slowest calls, and to spread its histograms.
const CALLS: u64 = 100;
const MERGED: usize = 1000;
const MERGED_REGIONS: usize = 100;
const ENDINGS: [&str; 5] = ["json", "html", "csv", "md", "txt"];

fn main() -> Result<(), Box<dyn Error>> {
    let folder = env::temp_dir().join(format!("perfscope-exports-{}", process::id()));
    fs::create_dir(&folder)?;
    let (small, large) = (measure(REGIONS / 10, CALLS), measure(REGIONS, CALLS));

    println!("{REGIONS} regions, and that against a tenth of them (targets: 200 ms, 12x)");
    let growth = |name: &str, export: &dyn Fn(&Report)| {
        let [small, large] = [&small, &large].map(|report| median(|| export(report)));
        let times = large.div_duration_f64(small);
        let verdict = verdict(large < Duration::from_millis(200) && times <= 12.0);
        println!("{name:<24} {large:>8.1?} {times:>6.1}x  {verdict}");
    };
    for ending in ENDINGS {
        let path = folder.join("report").with_extension(ending);
        growth(&format!("save .{ending}"), &|report| {
            report.save(&path).unwrap()
        });
    }
    let diff = |report: &Report| Diff::new(report, report).to_string();
    growth("diff", &|report| drop(black_box(diff(report))));
    println!(
        "{:<24} {:>8.1?}",
        "report()",
        median(|| drop(perfscope::report()))
    );
    #[cfg(feature = "prometheus")]
    scrape();

    let paths: Vec<_> = (0..MERGED)
        .map(|at| folder.join(format!("{at}.json")))
        .collect();
    for path in &paths {
        let mut json = Vec::new();
        measure(MERGED_REGIONS, CALLS).write(Format::Json, &mut json)?;
        fs::write(path, json)?;
    }
    let took = median(|| {
        let merged = Report::merge(paths.iter().map(|path| Report::load(path).unwrap())).unwrap();
        let calls: u64 = merged.regions().map(|region| region.calls()).sum();
        assert!(calls >= (MERGED * MERGED_REGIONS) as u64 * CALLS);
    });
    let (size, verdict) = (
        fs::metadata(&paths[0])?.len() / 1000,
        verdict(took.as_secs() < 2),
    );
    println!(
        "load and merge {MERGED} files of {MERGED_REGIONS} regions ({size} kB): {took:.2?} (target: 2 s)  {verdict}"
    );
    Ok(fs::remove_dir_all(folder)?)
}

/// A report of `regions` in groups of ten, whose calls differ in length.
fn measure(regions: usize, calls: u64) -> Report {
    perfscope::reset();
    for group in 0..regions / 10 {
        let names: Vec<_> = (0..10)
            .map(|at| format!("app::part_{group}::step_{at}_of_{group}"))
            .collect();
        for call in 0..calls {
            scope!(&names[0]);
            for name in &names[1..] {
                scope!(name);
                (0..call * 37 % 500).for_each(|step| _ = black_box(step));
            }
        }
    }
    let report = perfscope::report();
    assert_eq!(report.regions().count(), regions);
    report
}

#[cfg(feature = "prometheus")]
fn scrape() {
    for (name, series) in [("scrape", 10_000), ("scrape with no cap", usize::MAX)] {
        let mut registry = prometheus_client::registry::Registry::default();
        let collector = perfscope::PrometheusCollector::new().max_series(series);
        registry.register_collector(Box::new(collector));
        let mut body = String::new();
        let took = median(|| {
            body.clear();
            prometheus_client::encoding::text::encode(&mut body, &registry).unwrap();
        });
        println!(
            "{name:<24} {took:>8.1?} with its report(), for {} lines",
            body.lines().count()
        );
    }
}

fn median(mut work: impl FnMut()) -> Duration {
    let mut times = [(); 9].map(|()| {
        let start = Instant::now();
        work();
        start.elapsed()
    });
    times.sort();
    times[4]
}

fn verdict(is_met: bool) -> &'static str {
    if is_met { "met" } else { "MISSED" }
}
