//! Work whose counts are known.

use std::hint::black_box;
use std::ops::RangeInclusive;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use crate::{Event, Result};

pub(super) struct Experiment {
    pub name: &'static str,
    pub event: fn() -> Result<Event>,
    /// Gives the work to count, having done what must not be counted.
    pub prepare: fn() -> Box<dyn FnMut()>,
    pub work: &'static str,
    pub expected: RangeInclusive<u64>,
}

const ROUNDS: u64 = 100_000;

pub(super) const EXPERIMENTS: &[Experiment] = &[
    Experiment {
        name: "CPU time",
        event: || "task-clock".parse(),
        prepare: || Box::new(spin_then_sleep),
        work: "1 ms of work and 20 ms of sleep",
        // A thread that is preempted while it spins gets less than its millisecond.
        expected: 100_000..=10_000_000,
    },
    Experiment {
        name: "page faults",
        event: || "page-faults".parse(),
        prepare: fresh_pages,
        work: "16 new pages",
        expected: 16..=17,
    },
    Experiment {
        name: "context switches",
        event: || "context-switches".parse(),
        prepare: || Box::new(|| (0..10).for_each(|_| thread::sleep(Duration::from_millis(1)))),
        work: "10 sleeps",
        expected: 10..=20,
    },
    Experiment {
        name: "watchpoints",
        event: || Event::writes(&WATCHED),
        prepare: || {
            Box::new(|| (0..100).for_each(|value| black_box(&WATCHED).store(value, Relaxed)))
        },
        work: "100 writes",
        expected: 100..=100,
    },
    Experiment {
        name: "breakpoints",
        event: || Ok(Event::calls(called as *const ())),
        prepare: || Box::new(|| (0..100).for_each(|_| black_box(called as fn())())),
        work: "100 calls",
        expected: 100..=100,
    },
    #[cfg(unix)]
    Experiment {
        name: "tracepoints",
        event: || "syscalls:sys_enter_getppid".parse(),
        prepare: || Box::new(|| (0..100).for_each(|_| _ = std::os::unix::process::parent_id())),
        work: "100 system calls",
        expected: 100..=100,
    },
    // How long a round is depends on the compiler, so these only rule out counts that are absurd.
    Experiment {
        name: "instructions",
        event: || "instructions:u".parse(),
        prepare: || Box::new(empty_loop),
        work: "100,000 rounds of a loop",
        expected: 2 * ROUNDS..=200 * ROUNDS,
    },
    Experiment {
        name: "cycles",
        event: || "cycles:u".parse(),
        prepare: || Box::new(empty_loop),
        work: "100,000 rounds of a loop",
        expected: ROUNDS / 8..=2000 * ROUNDS,
    },
    Experiment {
        name: "branch misses",
        event: || "branch-misses:u".parse(),
        prepare: || Box::new(random_branches),
        work: "100,000 random branches",
        expected: ROUNDS / 4..=2 * ROUNDS,
    },
];

static WATCHED: AtomicU32 = AtomicU32::new(0);

#[inline(never)]
fn called() {
    // A body of its own keeps the linker from folding it into another function.
    black_box(&WATCHED);
}

fn spin_then_sleep() {
    let start = Instant::now();
    while start.elapsed() < Duration::from_millis(1) {}
    thread::sleep(Duration::from_millis(20));
}

/// So large a block comes straight from the kernel, and bytes so far apart share no huge page.
fn fresh_pages() -> Box<dyn FnMut()> {
    const STRIDE: usize = 2 << 20;
    let mut block = vec![0_u8; 20 * STRIDE];
    Box::new(move || (2..18).for_each(|page| *black_box(&mut block[page * STRIDE]) = 1))
}

pub(super) fn empty_loop() {
    (0..ROUNDS).for_each(|round| _ = black_box(round));
}

fn random_branches() {
    let mut state = black_box(1_u64);
    for _ in 0..ROUNDS {
        state = state
            .wrapping_mul(6_364_136_223_846_793_005)
            .wrapping_add(1);
        if state >> 63 == 1 {
            black_box(());
        }
    }
}
