//! `tracing` spans as regions.

use std::pin::pin;
use std::task::{Context, Poll, Waker};

use perfscope::{RegionLayer, report};
use perfscope_tests::*;
use tracing::{Dispatch, Instrument, dispatcher::with_default, info_span, instrument};
use tracing_subscriber::layer::SubscriberExt;

use crate::faults;

fn layered() -> Dispatch {
    tracing_subscriber::registry()
        .with(RegionLayer::new())
        .into()
}

/// The registry allocates as spans come and go, which can fault.
fn assert_near(region: &str, calls: u64, total: u64) {
    let found = faults(region);
    assert!(
        found.0 == calls && (total..total + 10).contains(&found.1),
        "{region}: {found:?}"
    );
}

#[test]
fn instrumented_functions_become_a_tree() {
    #[instrument]
    fn traced_outer() {
        touch(100);
        (0..3).for_each(|_| traced_inner());
    }
    #[instrument]
    fn traced_inner() {
        touch(1000);
    }
    warm_up();
    with_default(&layered(), traced_outer);
    assert_near("spans::traced_outer", 1, 3100);
    assert_eq!(faults("traced_inner"), (3, 3000, 3000));
    assert_eq!(
        shape(&report(), "traced_outer"),
        "traced_outer(traced_inner)"
    );
}

#[test]
fn an_instrumented_future_counts_only_its_polls() {
    warm_up();
    with_default(&layered(), || {
        let mut polls = 0;
        let future = std::future::poll_fn(|_| {
            touch(100);
            polls += 1;
            if polls < 3 {
                Poll::Pending
            } else {
                Poll::Ready(())
            }
        });
        let mut future = pin!(future.instrument(info_span!("traced future")));
        while future
            .as_mut()
            .poll(&mut Context::from_waker(Waker::noop()))
            .is_pending()
        {
            touch(1000);
        }
    });
    assert_near("traced future", 1, 300);
}

#[test]
fn spans_may_be_shared_entered_twice_and_left_out_of_order() {
    warm_up();
    with_default(&layered(), || {
        let shared = info_span!("shared span");
        std::thread::scope(|threads| {
            for _ in 0..3 {
                threads.spawn(|| {
                    (
                        warm_up(),
                        shared.in_scope(|| shared.in_scope(|| touch(100))),
                    )
                });
            }
        });
        let first = info_span!("left first").entered();
        let second = info_span!("left second").entered();
        touch(100);
        drop(first);
        touch(1000);
        drop(second);
    });
    assert_near("shared span", 1, 300);
    assert_near("left first", 1, 100);
    assert_near("left second", 1, 1100);
}

#[test]
fn a_span_is_one_call_where_it_ran_wherever_it_closes() {
    let (dispatch, new) = (layered(), || info_span!("closed elsewhere"));
    with_default(&dispatch.clone(), || {
        let spans = info_span!("around the closed").in_scope(|| {
            let spans: Vec<_> = (0..300).map(|_| new()).collect();
            for span in spans.iter().chain(&spans) {
                span.in_scope(|| ());
            }
            spans
        });
        let mut spans = spans.into_iter();
        spans.by_ref().take(100).for_each(drop);
        info_span!("closing").in_scope(|| spans.by_ref().take(100).for_each(drop));
        let close = move || info_span!("closing").in_scope(|| drop(spans));
        let closer = std::thread::spawn(move || with_default(&dispatch, close));
        closer.join().unwrap();
    });
    let report = report();
    let region = report.region("closed elsewhere").unwrap();
    assert_eq!((region.calls(), region.polls()), (300, 600));
    assert_eq!(
        shape(&report, "around the closed"),
        "around the closed(closed elsewhere)"
    );
    assert_eq!(shape(&report, "closing"), "closing");
}

#[test]
fn a_layer_counts_the_events_that_it_is_given() {
    warm_up();
    let layer = RegionLayer::with_events(&events("minor-faults"));
    with_default(&tracing_subscriber::registry().with(layer).into(), || {
        info_span!("with events").in_scope(|| touch(100));
    });
    let report = report();
    assert_eq!(
        report.region("with events").unwrap().total("minor-faults"),
        Some(100)
    );
}
