//! Finds two counters that share a cache line, pads them, and shows the speed-up.
//!
//! `cargo run --release --features sampling --example false_sharing`

#[cfg(target_os = "linux")]
fn main() -> perfscope::Result<()> {
    use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
    use std::time::{Duration, Instant};

    #[repr(align(128))]
    struct OwnLine<T>(T);

    static STATS: OwnLine<[AtomicU64; 2]> = OwnLine([const { AtomicU64::new(0) }; 2]);
    static PADDED: [OwnLine<AtomicU64>; 2] = [const { OwnLine(AtomicU64::new(0)) }; 2];

    /// Gives each counter a thread, and prints the lines that they fight over.
    fn count(counters: [&AtomicU64; 2]) -> perfscope::Result<Duration> {
        let probe = perfscope::Contention::start()?;
        let start = Instant::now();
        std::thread::scope(|scope| {
            for counter in counters {
                scope.spawn(|| {
                    for _ in 0..50_000_000 {
                        counter.fetch_add(1, Relaxed);
                    }
                });
            }
        });
        let elapsed = start.elapsed();
        println!("{}", probe.stop());
        Ok(elapsed)
    }

    println!("Side by side:\n");
    let before = count([&STATS.0[0], &STATS.0[1]])?;
    println!("Padded:\n");
    let after = count([&PADDED[0].0, &PADDED[1].0])?;
    let speed_up = before.div_duration_f64(after);
    println!("{before:.0?} before and {after:.0?} after: {speed_up:.1} times as fast");
    Ok(())
}

#[cfg(not(target_os = "linux"))]
fn main() {
    eprintln!("this example needs Linux");
}
