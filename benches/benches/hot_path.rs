//! What a warm region costs. `.ci/gate` holds this against an earlier commit.

use std::hint::black_box;
use std::pin::pin;
use std::process::ExitCode;
use std::task::{Context, Waker};

use perfscope::bench::Suite;
use perfscope::{Counters, profile, scope};

/// Enough for each call of a benchmark to have its share of the batched work.
const REGIONS: usize = 4096;

#[profile]
fn leaf() {}

#[profile]
fn parent() {
    leaf();
}

#[profile]
async fn ready() {}

fn block() {
    scope!("block");
}

fn guard() {
    black_box(Counters::start().stop());
}

fn poll() {
    let _ = black_box(pin!(ready()).poll(&mut Context::from_waker(Waker::noop())));
}

fn main() -> ExitCode {
    let mut suite = Suite::new("hot_path");
    let regions: [(&str, fn()); 5] = [
        ("function", leaf),
        ("nested", parent),
        ("scope", block),
        ("guard", guard),
        ("future", poll),
    ];
    for (name, region) in regions {
        suite.bench(name, move |bencher| {
            bencher
                .elements(REGIONS)
                .run(|| (0..REGIONS).for_each(|_| region()));
        });
    }
    suite.run()
}
