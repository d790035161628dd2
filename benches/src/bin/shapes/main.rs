//! The cost of a region in the shapes that real programs have, each beside its floor or the
//! nearest other way to get the same figures.
//!
//! `cargo run --release -p perfscope-benches --features spans --bin shapes [WORD...]`
//!
//! Words choose the shapes to run, by a part of their names.

#[cfg(target_os = "linux")]
mod kernel;
#[cfg(feature = "spans")]
mod spans;
mod trees;
mod ways_in;

use std::time::Instant;

use perfscope::profile;
use perfscope_benches::{Race, Target, repeat};

const FUNCTION: &str = "one function";
const CLOCK: &str = "two Instant::now()";

fn main() {
    let mut shapes = Shapes {
        race: Race::new().rounds(11),
        words: std::env::args().skip(1).collect(),
        pairs: Vec::new(),
        references: Vec::new(),
    };
    shapes.reference(CLOCK, repeat(|| (Instant::now(), Instant::now())));
    shapes.reference(FUNCTION, repeat(function));
    shapes.pairs.push((FUNCTION, CLOCK));
    trees::add(&mut shapes);
    ways_in::add(&mut shapes);
    #[cfg(feature = "spans")]
    spans::add(&mut shapes);
    #[cfg(target_os = "linux")]
    kernel::add(&mut shapes);
    shapes.run();
}

#[profile]
#[inline(never)]
fn function() {}

type Turn = Box<dyn FnMut(u64)>;

struct Shapes {
    race: Race<'static>,
    words: Vec<String>,
    /// Each shape, and what it is held against.
    pairs: Vec<(&'static str, &'static str)>,
    references: Vec<(&'static str, Turn)>,
}

impl Shapes {
    /// Adds a floor or a peer, which runs only if a shape is held against it.
    fn reference(&mut self, name: &'static str, turn: impl FnMut(u64) + 'static) {
        self.references.push((name, Box::new(turn)));
    }

    fn shape(
        &mut self,
        name: &'static str,
        against: &[&'static str],
        turn: impl FnMut(u64) + 'static,
    ) {
        if self.words.is_empty() || self.words.iter().any(|word| name.contains(word)) {
            self.race.add(name, turn);
            self.pairs
                .extend(against.iter().map(|&other| (name, other)));
        }
    }

    fn run(mut self) {
        for (name, turn) in self.references {
            if self
                .pairs
                .iter()
                .any(|&(shape, other)| shape == name || other == name)
            {
                self.race.add(name, turn);
            }
        }
        let timings = self.race.run();
        println!(
            "{:<36} {:>10}  {:<44} {:>10} {:>7}",
            "CPU time per call", "ns", "against", "ns", "ratio"
        );
        for (shape, other) in self.pairs {
            let [own, others] =
                [shape, other].map(|name| timings.nanoseconds(name).unwrap_or(f64::NAN));
            let ratio = timings.ratio(shape, other).unwrap_or(f64::NAN);
            println!("{shape:<36} {own:>10.1}  {other:<44} {others:>10.1} {ratio:>6.2}x");
        }
        println!();
        timings.judge(
            ways_in::WORK_IN_A_REGION,
            Target::AtMost(1.01),
            ways_in::WORK,
        );
        timings.judge(ways_in::POLL, Target::AtMost(1.5), FUNCTION);
    }
}

/// Makes `calls` by calling `batch` with at most `size` at a time.
fn in_batches(size: usize, mut batch: impl FnMut(usize)) -> impl FnMut(u64) {
    move |calls| {
        (0..calls as usize)
            .step_by(size)
            .for_each(|done| batch(size.min(calls as usize - done)))
    }
}
