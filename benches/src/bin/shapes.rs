//! The cost of a region in the shapes that real programs have, beside the floor of each.
//!
//! `cargo run --release -p perfscope-benches --bin shapes [WORD...]`

use std::hint::black_box;
use std::pin::pin;
use std::task::{Context, Poll, Waker};
use std::thread;
use std::time::Instant;

use perfscope::{Counters, Events, Group, Process, ProfileFuture, profile, scope};
use perfscope_benches::{Race, Target, repeat};

const PLAIN: &str = "one function";
const CLOCK: &str = "floor: two Instant::now()";
const READS: &str = "floor: two read()s of a group";
const THREAD: &str = "floor: an empty thread";
const WORK: &str = "floor: 10 µs of work";
const COLD: &str = "floor: 1,000 functions, cold caches";

fn main() {
    let mut race = Race::new().rounds(11).only(std::env::args().skip(1));
    race.add(CLOCK, repeat(|| (Instant::now(), Instant::now())));
    race.add(PLAIN, repeat(function));
    add_trees(&mut race);
    add_events(&mut race);
    add_ways_in(&mut race);
    let timings = race.run();
    println!("{timings}");
    timings.judge("10 µs of work in a region", Target::AtMost(1.01), WORK);
    timings.judge("a future's fourth poll", Target::AtMost(1.5), PLAIN);
}

#[profile]
#[inline(never)]
fn function() {}

#[profile]
#[inline(never)]
fn recurse(levels: u64) {
    if levels > 1 {
        recurse(black_box(levels - 1));
    }
}

fn nest(names: &[String]) {
    if let [outer, inner @ ..] = names {
        scope!(outer);
        nest(inner);
    }
}

/// 1,000 functions with this attribute.
macro_rules! thousand {
    ($(#[$attribute:meta])?) => {{
        macro_rules! ten { ($item:expr) => { [$item, $item, $item, $item, $item, $item, $item, $item, $item, $item] }; }
        let functions = ten!(ten!(ten!({
            $(#[$attribute])?
            #[inline(never)]
            fn one() {
                static OWN: u8 = 0;
                black_box(&OWN);
            }
            one as fn()
        })));
        functions.as_flattened().as_flattened().to_vec()
    }};
}

/// Makes `calls` by calling `batch` with at most `size` at a time.
fn in_batches(size: usize, mut batch: impl FnMut(usize)) -> impl FnMut(u64) {
    move |calls| {
        (0..calls as usize)
            .step_by(size)
            .for_each(|done| batch(size.min(calls as usize - done)))
    }
}

fn add_trees(race: &mut Race) {
    race.add(
        "recursion 1,000 deep",
        in_batches(1000, |levels| recurse(levels as u64)),
    );
    let names: Vec<String> = (0..1000).map(|at| format!("table {at}")).collect();
    let chain = names[..100].to_vec();
    race.add(
        "100 run-time names, nested",
        in_batches(100, move |levels| nest(&chain[..levels])),
    );
    race.add(
        "1,000 run-time names in rotation",
        in_batches(1000, move |calls| names[..calls].chunks(1).for_each(nest)),
    );

    let profiled = thousand!(#[profile]);
    let sites = profiled.clone();
    race.add(
        "1,000 call sites in rotation",
        in_batches(1000, move |calls| {
            sites[..calls].iter().for_each(|call| call())
        }),
    );
    for (name, functions) in [
        (COLD, thousand!()),
        ("1,000 call sites, cold caches", profiled),
    ] {
        // More than a core's own caches hold.
        let mut filler = vec![0_u8; 4 << 20];
        race.add(
            name,
            in_batches(1000, move |calls| {
                filler
                    .iter_mut()
                    .step_by(64)
                    .for_each(|byte| *byte = byte.wrapping_add(1));
                black_box(&filler);
                functions[..calls].iter().for_each(|call| call());
            }),
        );
    }
}

fn add_events(race: &mut Race) {
    let parse = |list: &str| list.parse::<Events>().expect("generic events");
    let rings =
        "minor-faults,major-faults,alignment-faults,emulation-faults,page-faults:u,minor-faults:u";
    for (name, list) in [
        ("six more software events", parse(rings)),
        ("an event that needs read()", parse("cpu-clock")),
    ] {
        race.add(name, repeat(move || drop(Counters::start_with(&list))));
    }
    if let Ok(group) = Group::open(&parse("task-clock")) {
        race.add(READS, repeat(move || (group.read(), group.read())));
    }
    if let Ok(group) = Group::open(&parse("page-faults,context-switches")) {
        race.add(
            "Group::read of two software events",
            repeat(move || group.read()),
        );
    }
    let list = parse("task-clock,page-faults");
    race.add(
        "Process::start and stop",
        repeat(move || Process::start(&list).map(Process::stop)),
    );

    #[cfg(target_os = "linux")]
    {
        race.add(
            "floor: two getrusage",
            repeat(|| (container::usage(), container::usage())),
        );
        for (name, one_in) in [("in a container", 1), ("in a container, one in 100", 100)] {
            race.add(
                name,
                container::worker(move |calls| {
                    perfscope::read_one_in(one_in);
                    repeat(function)(calls);
                    perfscope::read_one_in(1);
                }),
            );
        }
    }
}

fn add_ways_in(race: &mut Race) {
    race.add(
        "a guard with its measurement",
        repeat(|| Counters::start().stop().get("page-faults")),
    );
    race.add(
        "a future's fourth poll",
        in_batches(4, |mut polls| {
            let future = std::future::poll_fn(|_| {
                polls -= 1;
                if polls == 0 {
                    Poll::Ready(())
                } else {
                    Poll::Pending
                }
            });
            let mut future = pin!(future.profile("future"));
            while future
                .as_mut()
                .poll(&mut Context::from_waker(Waker::noop()))
                .is_pending()
            {}
        }),
    );
    race.add(THREAD, repeat(|| thread::spawn(|| ()).join()));
    race.add(
        "a thread with one region",
        repeat(|| thread::spawn(function).join()),
    );

    let start = Instant::now();
    work(1_000_000);
    let steps = (1e6 * 10e-6 / start.elapsed().as_secs_f64()) as u64;
    race.add(WORK, repeat(move || work(steps)));
    race.add(
        "10 µs of work in a region",
        repeat(move || {
            scope!("work");
            work(steps)
        }),
    );

    #[cfg(feature = "spans")]
    {
        use tracing_subscriber::layer::SubscriberExt;
        let layered = tracing_subscriber::registry().with(perfscope::RegionLayer::new());
        for (name, dispatch) in [
            (
                "floor: a tracing span with no layer",
                tracing::Dispatch::new(tracing_subscriber::registry()),
            ),
            ("a tracing span", tracing::Dispatch::new(layered)),
        ] {
            let mut spans = repeat(|| drop(tracing::info_span!("span").entered()));
            race.add(name, move |calls| {
                tracing::dispatcher::with_default(&dispatch, || spans(calls))
            });
        }
    }
}

#[inline(never)]
fn work(steps: u64) -> u64 {
    (0..black_box(steps)).fold(1, |state: u64, step| {
        (state ^ step)
            .wrapping_mul(0x9e37_79b9_7f4a_7c15)
            .rotate_left(9)
    })
}

#[cfg(target_os = "linux")]
mod container {
    use std::sync::mpsc::channel;

    pub fn usage() -> libc::rusage {
        // SAFETY: zeroes are a valid `rusage`, and the call writes one.
        unsafe {
            let mut usage = std::mem::zeroed();
            libc::getrusage(libc::RUSAGE_THREAD, &mut usage);
            usage
        }
    }

    /// Takes turns on a thread that may not call `perf_event_open`.
    pub fn worker(mut turn: impl FnMut(u64) + Send + 'static) -> impl FnMut(u64) {
        let ((ask, asked), (answer, answered)) = (channel(), channel());
        std::thread::spawn(move || {
            perfscope_tests::filter_perf_event_open(libc::SECCOMP_RET_ERRNO | libc::EPERM as u32);
            asked
                .iter()
                .inspect(|&calls| turn(calls))
                .try_for_each(|_| answer.send(()))
        });
        move |calls| {
            ask.send(calls)
                .ok()
                .and_then(|()| answered.recv().ok())
                .expect("the worker lives");
        }
    }
}
