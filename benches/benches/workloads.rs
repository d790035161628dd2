//! A suite of 20, to try the gate on. Built with `EXTRA_PER_MILLE=5`, it does 0.5% more work.

#[path = "../src/bin/verdicts/workloads.rs"]
mod workloads;

use std::hint::black_box;
use std::process::ExitCode;

use perfscope::bench::Suite;

fn main() -> ExitCode {
    let extra: u64 = option_env!("EXTRA_PER_MILLE").map_or(0, |extra| extra.parse().unwrap());
    let mut suite = Suite::new("workloads");
    for name in workloads::NAMES {
        let sizes = [1000, 3000, 10_000, 30_000, 100_000];
        suite.bench_each(name, sizes, move |bencher, &size| {
            let (work, steps) = (workloads::workload::<0>(name), size + size * extra / 1000);
            bencher
                .elements(steps as usize)
                .run(|| work(black_box(steps)));
        });
    }
    suite.run()
}
