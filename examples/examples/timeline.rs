//! Writes every call of two threads to a file that <https://ui.perfetto.dev> opens.
//!
//! `cargo run --example timeline --features timeline`

use std::sync::mpsc;
use std::thread;

use perfscope::{Timeline, profile, scope};

#[profile]
fn produce(size: usize) -> Vec<usize> {
    (0..size).map(|at| at * 7919 % 10_007).collect()
}

#[profile]
fn consume(mut batch: Vec<usize>) -> usize {
    {
        scope!("sort");
        batch.sort_unstable();
    }
    batch.iter().sum()
}

fn main() -> perfscope::Result<()> {
    let timeline = Timeline::start("calls.pftrace")?;
    let (sender, batches) = mpsc::sync_channel(2);
    let consumer = thread::spawn(|| batches.into_iter().map(consume).max());
    for size in 1..=100 {
        let batch = produce(size * 1000);
        scope!("wait for room");
        sender.send(batch).expect("the consumer is running");
    }
    drop(sender);
    consumer.join().expect("the consumer ends");

    let calls = timeline.stop()?;
    println!(
        "Wrote {} calls to calls.pftrace, and dropped {}.",
        calls.written, calls.dropped
    );
    Ok(())
}
