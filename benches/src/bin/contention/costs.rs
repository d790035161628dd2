//! What a watch and a probe cost, beside breakpoints that only count.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use perfscope::{Contention, Events, Group, Process, Result, Unwinding, Watch};
use perfscope_benches::{Race, repeat};

static WATCHED: AtomicU64 = AtomicU64::new(0);

pub fn print(idle_threads: usize) -> Result<()> {
    let events: Events = format!("mem:{:p}/8:w:u", &WATCHED).parse()?;
    let write = |times| (0..times).for_each(|value| WATCHED.store(value, Relaxed));
    // Enough for the start and the stop not to matter.
    const HITS: u64 = 10_000;
    let watch = |unwinding| {
        repeat(move || {
            let watch = Watch::writes(&WATCHED).unwinding(unwinding).start();
            write(HITS);
            let hits = watch.unwrap().stop();
            assert_eq!(hits.total(), Some(HITS));
            hits.to_string()
        })
    };
    let mut race = Race::new().rounds(7);
    race.add(
        "10,000 hits, only counted",
        repeat(|| Group::open(&events).inspect(|_| write(HITS)).unwrap()),
    );
    race.add("10,000 hits, no stacks", watch(Unwinding::None));
    race.add(
        "10,000 hits",
        watch(Unwinding::Tables { stack_bytes: 1536 }),
    );
    println!("{}", race.run());

    for idle in [0, idle_threads] {
        let mut race = Race::new().rounds(7);
        let count = || Process::start(&events).unwrap().stop();
        race.add("start and stop a count", repeat(count));
        let watch = || Watch::writes(&WATCHED).start().unwrap().stop();
        race.add("start and stop a watch", repeat(watch));
        let probe = || Contention::start().unwrap().stop();
        race.add("start and stop a probe", repeat(probe));
        perfscope_benches::beside_idle(idle, || {
            println!("With {idle} idle threads:\n{}", race.run());
        });
    }
    Ok(())
}
