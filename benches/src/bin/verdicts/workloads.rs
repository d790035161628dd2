//! Unlike kinds of work, each with a cost in proportion to its steps.

use std::cell::Cell;
use std::hint::black_box;

pub const NAMES: [&str; 4] = ["arithmetic", "memory", "branches", "allocation"];

/// Does the given number of steps.
pub type Workload = Box<dyn Fn(u64) -> u64>;

/// Each `COPY` is compiled on its own, and lies at its own address.
pub fn workload<const COPY: u8>(name: &str) -> Workload {
    let position = Cell::new(1);
    let steps = |step: fn(&[u32], u64) -> u64, table: Vec<u32>| -> Workload {
        Box::new(move |steps| {
            position.set((0..steps).fold(position.get(), |at, _| step(&table, at)));
            position.get()
        })
    };
    match name {
        "arithmetic" => steps(
            |_, at| (0..4).fold(mark::<COPY>(at), |at, _| mix(at)),
            Vec::new(),
        ),
        "memory" => steps(
            |next, at| next[mark::<COPY>(at) as usize].into(),
            cycle(1 << 20),
        ),
        "branches" => steps(|_, at| branch(mix(mark::<COPY>(at))), Vec::new()),
        "allocation" => steps(|_, at| black_box(vec![mark::<COPY>(at); 9])[8], Vec::new()),
        _ => panic!("there is no workload {name}; there are {NAMES:?}"),
    }
}

/// Keeps the compiler from merging the copies.
#[inline(always)]
fn mark<const COPY: u8>(value: u64) -> u64 {
    black_box(COPY + 1);
    value
}

#[inline(always)]
fn mix(value: u64) -> u64 {
    (value ^ value >> 29).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

/// Takes a branch that cannot be predicted.
#[inline(always)]
fn branch(value: u64) -> u64 {
    if value >> 63 == 0 {
        black_box(value);
    }
    value
}

/// One cycle through all places, in an order that defeats the prefetcher.
fn cycle(length: u32) -> Vec<u32> {
    let mut next: Vec<u32> = (0..length).collect();
    let mut random = 1;
    for at in (1..next.len()).rev() {
        random = mix(random);
        next.swap(at, (random >> 32) as usize % at);
    }
    next
}
