use std::time::Duration;

use perfscope::criterion::measurement::Measurement;
use perfscope::criterion::{Criterion, Throughput, counting, criterion_group};
use perfscope_tests::{Child, touch, warm_up};
use serde_json::Value;

fn quick<M: Measurement>(criterion: Criterion<M>) -> Criterion<M> {
    let brief = Duration::from_millis(10);
    criterion
        .sample_size(10)
        .nresamples(1001)
        .warm_up_time(brief)
        .measurement_time(brief)
}

fn faults(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("touch");
    group.throughput(Throughput::Bytes(12));
    group.bench_function("three", |bencher| bencher.iter(|| touch(3)));
    group.bench_function("none", |bencher| bencher.iter(|| ()));
}

// Both forms of the original's macro must compile as they stand.
criterion_group!(_plain, faults);
criterion_group! { name = _configured; config = Criterion::default().sample_size(10); targets = faults }

#[test]
fn each_event_keeps_its_own_unaltered_baseline() {
    let child = Child::of(|| {
        warm_up();
        faults(&mut quick(counting("faults")));
        faults(&mut quick(counting("cycles:u")));
    });
    let home = tempfile::tempdir().unwrap();
    let stderr = child
        .run(&[("CRITERION_HOME", home.path().to_str().unwrap())])
        .stderr;
    assert!(
        stderr.contains("counted zero") && stderr.contains("bench::Suite"),
        "{stderr}"
    );

    let folders = std::fs::read_dir(home.path().join("perfscope/criterion")).unwrap();
    let mut folders: Vec<_> = folders.map(|folder| folder.unwrap().path()).collect();
    folders.sort_by_key(|folder| !folder.to_string_lossy().contains("page-faults"));
    let [faults, other] = &folders[..] else {
        panic!("{folders:?}")
    };
    let estimates = std::fs::read(faults.join("touch/three/base/estimates.json")).unwrap();
    let estimates: Value = serde_json::from_slice(&estimates).unwrap();
    assert_eq!(estimates["median"]["point_estimate"], 3.0);
    assert!(!faults.join("touch/none/base").exists());
    let has_fallen_back = stderr.contains("Measuring CPU time (task-clock)");
    assert!(other.ends_with(if has_fallen_back {
        "task-clock"
    } else {
        "cycles%3Au"
    }));
}
