//! `#[profile]` takes any function, and changes nothing about it.

#![cfg(feature = "macros")]

mod async_fns;
mod blocks;
mod returned_futures;
mod signatures;
mod tools;

use std::pin::pin;
use std::task::{Context, Poll, Waker};

/// Asserts how many calls each region has, where 0 means that there is no such region.
#[track_caller]
fn assert_calls(expected: &[(&str, u64)]) {
    let report = perfscope::report();
    for &(name, calls) in expected {
        let recorded = report.region(name).map_or(0, |region| region.calls());
        assert_eq!(recorded, calls, "calls of {name} in\n{report}");
    }
}

fn poll_once<F: Future>(future: F) -> Poll<F::Output> {
    pin!(future).poll(&mut Context::from_waker(Waker::noop()))
}

fn finish<F: Future>(future: F) -> F::Output {
    let mut future = pin!(future);
    loop {
        if let Poll::Ready(output) = poll_once(&mut future) {
            return output;
        }
    }
}

/// A future that is pending once.
fn pause() -> impl Future<Output = ()> {
    let mut paused = false;
    std::future::poll_fn(move |_| match std::mem::replace(&mut paused, true) {
        true => Poll::Ready(()),
        false => Poll::Pending,
    })
}
