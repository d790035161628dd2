//! Small programs whose sharing is known.

use std::collections::VecDeque;
use std::hint::{black_box, spin_loop};
use std::ptr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU32, AtomicU64};
use std::sync::{Arc, Mutex, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use perfscope::{ContentionReport, Sharing};

use crate::racing::{Alone, crowd, race, race_apart};

pub struct Program {
    pub name: &'static str,
    /// `None` for an innocent one.
    pub sharing: Option<Sharing>,
    pub run: fn(Duration) -> Run,
}

pub struct Run {
    /// How much work was done.
    pub steps: u64,
    /// The addresses of the guilty lines.
    pub lines: Vec<u64>,
}

impl Program {
    /// Whether `report` has exactly the guilty lines of `run`, rightly classed.
    pub fn agrees(&self, run: &Run, report: &ContentionReport) -> bool {
        let is_right = |line: &perfscope::CacheLine| {
            run.lines.contains(&line.address()) && Some(line.sharing()) == self.sharing
        };
        report.lines().len() == run.lines.len() && report.lines().iter().all(is_right)
    }
}

macro_rules! programs {
    ($($sharing:expr => [$($name:ident),* $(,)?],)*) => {
        &[$($(Program { name: stringify!($name), sharing: $sharing, run: $name },)*)*]
    };
}

pub const PROGRAMS: &[Program] = programs! {
    Some(Sharing::False) => [
        atomics, plain_increments, vec_elements, adjacent_mutexes, writer_beside_reader,
        far_ends_of_a_line, adjacent_bytes, amid_other_work, four_lines, late_writer, on_a_stack,
        short_lived_threads, only_stores, interleaved_elements, four_threads,
        halves_of_a_word, between_naps, in_lock_step, eight_threads, writer_beside_three_readers,
        slots_that_change_hands,
    ],
    Some(Sharing::True) => [
        one_counter, one_mutex, one_spin_lock, one_long_held_lock, writer_and_reader, half_of_a_word,
    ],
    None => [
        padded, read_only, single_thread, handed_buffer, quickly_handed_buffer, reused_heap,
        rare_writer, rare_locker, four_padded_threads,
    ],
};

fn line_of<T: ?Sized>(value: &T) -> u64 {
    ptr::from_ref(value).addr() as u64 & !63
}

fn guilty<T: ?Sized>(value: &T, steps: u64) -> Run {
    let lines = vec![line_of(value)];
    Run { steps, lines }
}

fn innocent(steps: u64) -> Run {
    let lines = Vec::new();
    Run { steps, lines }
}

fn bump(counter: &AtomicU64) {
    counter.fetch_add(1, Relaxed);
}

fn increment(counter: &mut u64) {
    *black_box(counter) += 1;
}

fn read(value: &AtomicU64) {
    black_box(value.load(Relaxed));
}

/// About a nanosecond of arithmetic for each round.
fn compute(rounds: u32) {
    let mix = |state: u64, _| state.wrapping_mul(state | 1).rotate_left(7);
    black_box((0..rounds).fold(black_box(3), mix));
}

fn atomics(duration: Duration) -> Run {
    static STATS: Alone<[AtomicU64; 2]> = Alone([const { AtomicU64::new(0) }; 2]);
    let steps = race(duration, || bump(&STATS.0[0]), || bump(&STATS.0[1]));
    guilty(&STATS, steps)
}

fn plain_increments(duration: Duration) -> Run {
    let mut pair = Alone((0, 0));
    let (a, b) = &mut pair.0;
    let steps = race(duration, || increment(a), || increment(b));
    guilty(&pair, steps)
}

fn vec_elements(duration: Duration) -> Run {
    let mut sums = vec![0.0_f32; 64];
    let first = sums.as_ptr().align_offset(64) + 16;
    let (a, b) = sums[first..].split_at_mut(1);
    let add = |sums: &mut [f32]| black_box(sums)[0] += 0.5;
    let steps = race(duration, || add(a), || add(b));
    guilty(&sums[first], steps)
}

fn adjacent_mutexes(duration: Duration) -> Run {
    let locks = Alone([Mutex::new(0_u64), Mutex::new(0)]);
    let step = |index: usize| *locks.0[index].lock().unwrap() += 1;
    guilty(&locks, race(duration, || step(0), || step(1)))
}

fn writer_beside_reader(duration: Duration) -> Run {
    let pair = Alone([AtomicU64::new(0), AtomicU64::new(7)]);
    let write = || pair.0[0].store(black_box(1), Relaxed);
    guilty(&pair, race(duration, write, || read(&pair.0[1])))
}

fn far_ends_of_a_line(duration: Duration) -> Run {
    let words = Alone::<[AtomicU64; 8]>::default();
    let write = || words.0[7].store(black_box(1), Relaxed);
    guilty(&words, race(duration, write, || read(&words.0[0])))
}

fn adjacent_bytes(duration: Duration) -> Run {
    let flags = Alone([AtomicU8::new(0), AtomicU8::new(0)]);
    let flip = |index: usize| flags.0[index].store(!flags.0[index].load(Relaxed), Relaxed);
    guilty(&flags, race(duration, || flip(0), || flip(1)))
}

fn amid_other_work(duration: Duration) -> Run {
    let counters = Alone::<[AtomicU64; 2]>::default();
    let step = |index: usize| {
        compute(60);
        bump(&counters.0[index]);
    };
    guilty(&counters, race(duration, || step(0), || step(1)))
}

fn four_lines(duration: Duration) -> Run {
    let shards = <[Alone<[AtomicU64; 2]>; 4]>::default();
    let step = |index: usize| shards.iter().for_each(|shard| bump(&shard.0[index]));
    Run {
        steps: race(duration, || step(0), || step(1)),
        lines: shards.iter().map(line_of).collect(),
    }
}

/// The line is first examined while it is only read.
fn late_writer(duration: Duration) -> Run {
    let pair = Alone::<[AtomicU64; 2]>::default();
    let steps = race(duration / 3, || read(&pair.0[0]), || read(&pair.0[1]))
        + race(duration * 2 / 3, || read(&pair.0[0]), || bump(&pair.0[1]));
    guilty(&pair, steps)
}

/// A thread's local variable, beside one that it has lent to another.
fn on_a_stack(duration: Duration) -> Run {
    let (stop, start) = (Box::<Alone<AtomicBool>>::default(), Instant::now());
    let mut pair = Alone((0, 0));
    let (own, lent) = &mut pair.0;
    thread::scope(|scope| {
        scope.spawn(|| {
            while !stop.0.load(Relaxed) {
                increment(lent);
            }
        });
        while start.elapsed() < duration {
            (0..10_000).for_each(|_| increment(own));
        }
        stop.0.store(true, Relaxed);
    });
    guilty(&pair, pair.0.0 + pair.0.1)
}

fn short_lived_threads(duration: Duration) -> Run {
    let counters = Alone::<[AtomicU64; 2]>::default();
    let round = |_| {
        race(
            duration / 25,
            || bump(&counters.0[0]),
            || bump(&counters.0[1]),
        )
    };
    guilty(&counters, (0..25).map(round).sum())
}

fn only_stores(duration: Duration) -> Run {
    let pair = Alone::<[AtomicU64; 2]>::default();
    let write = |index: usize| pair.0[index].store(black_box(1), Relaxed);
    guilty(&pair, race(duration, || write(0), || write(1)))
}

/// One thread has the even elements, and the other the odd.
fn interleaved_elements(duration: Duration) -> Run {
    let counts = Alone::<[AtomicU64; 32]>::default();
    let pass = |first: usize| counts.0[first..].iter().step_by(2).for_each(bump);
    Run {
        steps: race(duration, || pass(0), || pass(1)),
        lines: counts.0.chunks(8).map(line_of).collect(),
    }
}

/// One thread counts in the upper half of a word, and the other reads half `read`.
fn race_in_a_word(duration: Duration, read: usize) -> Run {
    /// On x86-64 a load through the result overwrites its own address.
    #[inline(never)]
    fn find(half: &AtomicU32) -> &AtomicU32 {
        black_box(half)
    }
    let halves = Alone::<[AtomicU32; 2]>::default();
    let count = || _ = halves.0[1].fetch_add(1, Relaxed);
    let look = || _ = black_box(find(&halves.0[read]).load(Relaxed));
    guilty(&halves, race(duration, count, look))
}

fn halves_of_a_word(duration: Duration) -> Run {
    race_in_a_word(duration, 0)
}

fn half_of_a_word(duration: Duration) -> Run {
    race_in_a_word(duration, 1)
}

/// Two threads count side by side, and leave their CPUs thousands of times a second.
fn between_naps(duration: Duration) -> Run {
    let counters = Alone::<[AtomicU64; 2]>::default();
    let step = |index: usize| {
        (0..5000).for_each(|_| bump(&counters.0[index]));
        thread::sleep(Duration::from_micros(1));
    };
    guilty(&counters, race_apart(duration, || step(0), || step(1)))
}

/// The same, waiting for each other, so that they overlap for only a part of the time.
fn in_lock_step(duration: Duration) -> Run {
    let counters = Alone::<[AtomicU64; 2]>::default();
    let stage = |counter, from: mpsc::Receiver<()>, to: mpsc::Sender<()>| {
        move || {
            (0..10_000).for_each(|_| bump(counter));
            _ = to.send(());
            _ = from.recv_timeout(Duration::from_millis(5));
        }
    };
    let ((to_a, at_a), (to_b, at_b)) = (mpsc::channel(), mpsc::channel());
    let [a, b] = &counters.0;
    let steps = race_apart(duration, stage(a, at_a, to_b), stage(b, at_b, to_a));
    guilty(&counters, steps)
}

fn four_threads(duration: Duration) -> Run {
    let counters = Alone::<[AtomicU64; 4]>::default();
    let step = |index: usize| bump(&counters.0[index]);
    guilty(&counters, crowd(duration, 4, step))
}

fn eight_threads(duration: Duration) -> Run {
    let counters = Alone::<[AtomicU64; 8]>::default();
    let step = |index: usize| bump(&counters.0[index]);
    guilty(&counters, crowd(duration, 8, step))
}

fn writer_beside_three_readers(duration: Duration) -> Run {
    let words = Alone::<[AtomicU64; 4]>::default();
    let step = |index: usize| match index {
        0 => words.0[0].store(black_box(1), Relaxed),
        _ => read(&words.0[index]),
    };
    guilty(&words, crowd(duration, 4, step))
}

/// Each task has a counter of its own, and whichever thread is free takes the next task.
fn slots_that_change_hands(duration: Duration) -> Run {
    let counters = Alone::<[AtomicU64; 8]>::default();
    let free = Alone(Mutex::new(VecDeque::from_iter(&counters.0)));
    let step = || {
        let counter = free.0.lock().unwrap().pop_front().unwrap();
        (0..100_000).for_each(|_| bump(counter));
        free.0.lock().unwrap().push_back(counter);
    };
    guilty(&counters, race(duration, step, step))
}

fn one_counter(duration: Duration) -> Run {
    let total = Arc::new(Alone(AtomicU64::new(0)));
    guilty(
        &*total,
        race(duration, || bump(&total.0), || bump(&total.0)),
    )
}

fn one_mutex(duration: Duration) -> Run {
    let totals = Alone(Mutex::new([0_u64; 4]));
    let step = || totals.0.lock().unwrap().iter_mut().for_each(increment);
    guilty(&totals, race(duration, step, step))
}

/// Two threads make `updates` to a total at a time, under a lock in its line.
fn race_for_a_spin_lock(duration: Duration, updates: u32) -> Run {
    let guarded = Alone((AtomicU32::new(0), AtomicU64::new(0)));
    let (lock, total) = &guarded.0;
    let step = || {
        while lock.swap(1, Acquire) == 1 {
            spin_loop();
        }
        (0..updates).for_each(|_| total.store(total.load(Relaxed) + 1, Relaxed));
        lock.store(0, Release);
    };
    guilty(&guarded, race(duration, step, step))
}

fn one_spin_lock(duration: Duration) -> Run {
    race_for_a_spin_lock(duration, 1)
}

fn one_long_held_lock(duration: Duration) -> Run {
    race_for_a_spin_lock(duration, 100)
}

fn writer_and_reader(duration: Duration) -> Run {
    let latest = Alone(AtomicU64::new(0));
    let write = || latest.0.store(black_box(1), Relaxed);
    guilty(&latest, race(duration, write, || read(&latest.0)))
}

fn padded(duration: Duration) -> Run {
    let counters = <[Alone<AtomicU64>; 2]>::default();
    innocent(race(
        duration,
        || bump(&counters[0].0),
        || bump(&counters[1].0),
    ))
}

fn four_padded_threads(duration: Duration) -> Run {
    let counters = <[Alone<AtomicU64>; 4]>::default();
    innocent(crowd(duration, 4, |index| bump(&counters[index].0)))
}

fn read_only(duration: Duration) -> Run {
    let table = Alone::<[AtomicU64; 32]>::default();
    let step = || table.0.iter().for_each(read);
    innocent(race(duration, step, step))
}

fn single_thread(duration: Duration) -> Run {
    let counters = Alone::<[AtomicU64; 2]>::default();
    let idle = || thread::sleep(Duration::from_millis(5));
    innocent(race(duration, || counters.0.iter().for_each(bump), idle))
}

/// Two buffers go round two threads, each of which makes `passes` over its own half.
fn hand_over(duration: Duration, passes: u32) -> Run {
    type Buffer = Box<Alone<[u64; 8]>>;
    let stage = |half: usize, from: mpsc::Receiver<Buffer>, to: mpsc::Sender<Buffer>| {
        to.send(Buffer::default()).unwrap();
        move || {
            if let Ok(mut buffer) = from.recv_timeout(Duration::from_millis(50)) {
                for _ in 0..passes {
                    buffer.0[4 * half..][..4].iter_mut().for_each(increment);
                }
                drop(to.send(buffer));
            }
        }
    };
    let ((to_a, at_a), (to_b, at_b)) = (mpsc::channel(), mpsc::channel());
    innocent(race_apart(
        duration,
        stage(0, at_a, to_b),
        stage(1, at_b, to_a),
    ))
}

fn handed_buffer(duration: Duration) -> Run {
    hand_over(duration, 200_000)
}

fn quickly_handed_buffer(duration: Duration) -> Run {
    hand_over(duration, 2000)
}

/// Blocks come from one free list, as from an allocator, so each thread gets the other's old ones.
fn reused_heap(duration: Duration) -> Run {
    let free = Alone(Mutex::new(VecDeque::from(
        <[Box<Alone<[u64; 8]>>; 3]>::default(),
    )));
    let step = |word: usize| {
        let mut block = free.0.lock().unwrap().pop_front().unwrap();
        (0..50_000).for_each(|_| increment(&mut block.0[word]));
        free.0.lock().unwrap().push_back(block);
    };
    innocent(race(duration, || step(0), || step(1)))
}

/// Settings that are read all the time, beside a value that changes every 100 µs or so.
fn rare_writer(duration: Duration) -> Run {
    let pair = Alone::<[AtomicU64; 2]>::default();
    let write = || {
        compute(100_000);
        bump(&pair.0[0]);
    };
    innocent(race(duration, write, || read(&pair.0[1])))
}

/// The same, with several writes each time.
fn rare_locker(duration: Duration) -> Run {
    let pair = Alone((Mutex::new(0_u64), AtomicU64::new(0)));
    let write = || {
        compute(100_000);
        *pair.0.0.lock().unwrap() += 1;
    };
    innocent(race(duration, write, || read(&pair.0.1)))
}
