//! Guards, futures, and a region with work in it.

use std::hint::black_box;
use std::pin::pin;
use std::task::{Context, Poll, Waker};
use std::time::Instant;

use perfscope::{Counters, ProfileFuture, scope};
use perfscope_benches::repeat;

use crate::{CLOCK, FUNCTION, Shapes, in_batches};

pub const POLL: &str = "a future of four polls, each";
pub const WORK: &str = "10 µs of work";
pub const WORK_IN_A_REGION: &str = "10 µs of work in a region";
const IN_ORDER: &str = "100 guards, dropped newest first";

pub fn add(shapes: &mut Shapes) {
    let count = repeat(|| Counters::start().stop().get("page-faults"));
    shapes.shape("a guard, and a count from it", &[CLOCK], count);
    let hold = |guards| (0..guards).map(|_| Counters::start()).collect::<Vec<_>>();
    let newest_first = move |guards| hold(guards).into_iter().rev().for_each(drop);
    shapes.reference(IN_ORDER, in_batches(100, newest_first));
    for (held, name) in [
        (10, "10 guards, dropped oldest first"),
        (100, "100 guards, dropped oldest first"),
    ] {
        shapes.shape(
            name,
            &[IN_ORDER],
            in_batches(held, move |guards| drop(hold(guards))),
        );
    }
    shapes.shape(POLL, &[FUNCTION], in_batches(4, poll_a_future));

    let start = Instant::now();
    work(1_000_000);
    let steps = (1e6 * 10e-6 / start.elapsed().as_secs_f64()) as u64;
    shapes.reference(WORK, repeat(move || work(steps)));
    let measured = repeat(move || {
        scope!("work");
        work(steps)
    });
    shapes.shape(WORK_IN_A_REGION, &[WORK], measured);
}

fn poll_a_future(mut polls: usize) {
    let future = std::future::poll_fn(|_| {
        polls -= 1;
        if polls == 0 {
            Poll::Ready(())
        } else {
            Poll::Pending
        }
    });
    let mut future = pin!(future.profile("future"));
    let mut context = Context::from_waker(Waker::noop());
    while future.as_mut().poll(&mut context).is_pending() {}
}

#[inline(never)]
fn work(steps: u64) -> u64 {
    (0..black_box(steps)).fold(1, |state: u64, step| {
        (state ^ step)
            .wrapping_mul(0x9e37_79b9_7f4a_7c15)
            .rotate_left(9)
    })
}
