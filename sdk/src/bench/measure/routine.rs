//! The code that is measured, behind one type.

use std::hint::black_box;
use std::mem;

use super::{Counts, Meter};

/// How many inputs and results are alive at once. They may hold memory or descriptors.
const MOST_HELD: u64 = 256;

/// Makes the given number of calls between one start and stop of the meter.
type Batch<'a> = dyn FnMut(&mut dyn Meter, u64) -> Counts + 'a;

pub(in crate::bench) struct Routine<'a> {
    batch: Box<Batch<'a>>,
    largest_batch: u64,
}

impl<'a> Routine<'a> {
    pub fn new<O>(mut call: impl FnMut() -> O + 'a) -> Self {
        if mem::needs_drop::<O>() {
            return Self::with_inputs(|| (), move |()| call());
        }
        Self {
            batch: Box::new(move |meter, calls| {
                repeat(meter, calls, &mut || _ = black_box(call()))
            }),
            largest_batch: u64::MAX,
        }
    }

    /// Inputs are made before the meter starts, and dropped with the results after it stops.
    pub fn with_inputs<I, O>(
        mut input: impl FnMut() -> I + 'a,
        mut call: impl FnMut(&mut I) -> O + 'a,
    ) -> Self {
        let batch = move |meter: &mut dyn Meter, calls| {
            // `black_box` makes each slot's page take its fault now.
            let slot = |_| black_box((input(), None));
            let mut slots: Vec<(I, Option<O>)> = (0..calls).map(slot).collect();
            let mut slots = slots.iter_mut();
            repeat(meter, calls, &mut || {
                if let Some((input, result)) = slots.next() {
                    // What is forgotten is `None`: this spares the check for something to drop.
                    mem::forget(result.replace(call(input)));
                }
            })
        };
        Self {
            batch: Box::new(batch),
            largest_batch: MOST_HELD,
        }
    }

    /// A routine that does nothing, in the same batches as this one.
    pub fn idle(&self) -> Routine<'static> {
        Routine {
            largest_batch: self.largest_batch,
            ..Routine::new(|| ())
        }
    }

    /// How many of `calls` are made between one start and stop.
    pub fn batch_size(&self, calls: u64) -> u64 {
        calls.min(self.largest_batch)
    }

    /// The total counts of `calls` calls, which must be a power of two.
    pub fn sample(&mut self, meter: &mut dyn Meter, calls: u64) -> Counts {
        let size = self.batch_size(calls);
        let add = |(sum, more): (crate::Result<f64>, crate::Result<f64>)| Ok(sum? + more?);
        (0..calls / size)
            .map(|_| (self.batch)(meter, size))
            .reduce(|sums, counts| sums.into_iter().zip(counts).map(add).collect())
            .unwrap_or_default()
    }
}

/// Every routine runs in this one copy of the loop, so an idle one shows exactly what it costs.
#[inline(never)]
pub(in crate::bench) fn repeat(
    meter: &mut dyn Meter,
    calls: u64,
    call: &mut dyn FnMut(),
) -> Counts {
    let (meter, call) = black_box((meter, call));
    meter.start();
    for _ in 0..calls {
        call();
    }
    meter.stop()
}
