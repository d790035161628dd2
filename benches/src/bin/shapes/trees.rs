//! Deep and wide call trees.

use std::collections::HashMap;
use std::hint::black_box;
use std::time::{Duration, Instant};

use perfscope::{profile, scope};

use crate::{FUNCTION, Shapes, in_batches};

pub fn add(shapes: &mut Shapes) {
    let descend = in_batches(1000, |levels| recurse(levels as u64));
    shapes.shape("recursion 1,000 deep", &[FUNCTION], descend);
    add_names(shapes);
    add_sites(shapes);
}

#[profile]
#[inline(never)]
fn recurse(levels: u64) {
    if levels > 1 {
        recurse(black_box(levels - 1));
    }
}

fn add_names(shapes: &mut Shapes) {
    let names = |count| -> Vec<String> { (0..count).map(|at| format!("table {at}")).collect() };
    let chain = names(100);
    let descend = in_batches(100, move |levels| nest(&chain[..levels]));
    shapes.shape("100 run-time names, nested", &[FUNCTION], descend);

    for (count, name, by_hand) in [
        (
            1000,
            "1,000 run-time names in rotation",
            "1,000 totals of Instants in a HashMap",
        ),
        (
            10_000,
            "10,000 run-time names in rotation",
            "10,000 totals of Instants in a HashMap",
        ),
    ] {
        let (ours, theirs) = (names(count), names(count));
        let rotate = warmed(count, move |calls| ours[..calls].chunks(1).for_each(nest));
        shapes.shape(name, &[by_hand], rotate);
        let mut totals: HashMap<_, _> = theirs
            .iter()
            .map(|name| (name.clone(), Duration::ZERO))
            .collect();
        let time_each = move |calls| {
            for name in &theirs[..calls] {
                let took = Instant::now().elapsed();
                *totals.get_mut(name).expect("a known name") += took;
            }
        };
        shapes.reference(by_hand, in_batches(count, time_each));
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

fn add_sites(shapes: &mut Shapes) {
    const COLD: &str = "1,000 plain functions, cold caches";
    /// More than a core's own caches hold.
    const FILLER: usize = 4 << 20;
    let profiled = thousand!(#[profile]);
    shapes.shape(
        "1,000 call sites in rotation",
        &[FUNCTION],
        rotate(profiled.clone(), 0),
    );
    shapes.shape(
        "1,000 call sites, cold caches",
        &[COLD],
        rotate(profiled, FILLER),
    );
    shapes.reference(COLD, rotate(thousand!(), FILLER));
}

/// Calls each function in turn, and touches `filler` bytes between rounds.
fn rotate(functions: Vec<fn()>, filler: usize) -> impl FnMut(u64) {
    let mut filler = vec![0_u8; filler];
    warmed(functions.len(), move |calls| {
        filler
            .iter_mut()
            .step_by(64)
            .for_each(|byte| *byte = byte.wrapping_add(1));
        black_box(&filler);
        functions[..calls].iter().for_each(|call| call());
    })
}

/// [`in_batches`], with many more in its first turn, which is not timed: a region's first calls are
/// all among its slowest, and so are kept.
fn warmed(size: usize, batch: impl FnMut(usize)) -> impl FnMut(u64) {
    let (mut turn, mut extra) = (in_batches(size, batch), 300 * size as u64);
    move |calls| turn(std::mem::take(&mut extra) + calls)
}
