//! The `tracing` layer.

use std::hint::black_box;
use std::time::{Duration, Instant};

use perfscope::RegionLayer;
use perfscope_benches::repeat;
use tracing::span::{Attributes, Id};
use tracing::{Dispatch, Subscriber};
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};
use tracing_subscriber::registry;
use tracing_subscriber::registry::LookupSpan;

use crate::Shapes;

pub fn add(shapes: &mut Shapes) {
    const BARE: &str = "a span with no layer";
    const TIMED: &str = "a span with a layer that only times it";
    shapes.reference(BARE, spans(registry().into()));
    shapes.reference(TIMED, spans(registry().with(Stopwatch).into()));
    let layered = registry().with(RegionLayer::new());
    shapes.shape("a tracing span", &[TIMED, BARE], spans(layered.into()));
}

fn spans(dispatch: Dispatch) -> impl FnMut(u64) {
    let mut spans = repeat(|| drop(tracing::info_span!("span").entered()));
    move |calls| tracing::dispatcher::with_default(&dispatch, || spans(calls))
}

/// The least that a layer can do to know how long each span was entered.
struct Stopwatch;

#[derive(Default)]
struct Busy {
    since: Option<Instant>,
    total: Duration,
}

impl<S: Subscriber + for<'a> LookupSpan<'a>> Layer<S> for Stopwatch {
    fn on_new_span(&self, _: &Attributes<'_>, id: &Id, context: Context<'_, S>) {
        let span = context.span(id).expect("an open span");
        span.extensions_mut().insert(Busy::default());
    }

    fn on_enter(&self, id: &Id, context: Context<'_, S>) {
        with_busy(id, context, |busy| busy.since = Some(Instant::now()));
    }

    fn on_exit(&self, id: &Id, context: Context<'_, S>) {
        with_busy(id, context, |busy| {
            busy.total += busy.since.expect("an entered span").elapsed();
        });
    }

    fn on_close(&self, id: Id, context: Context<'_, S>) {
        with_busy(&id, context, |busy| _ = black_box(busy.total));
    }
}

fn with_busy<S>(id: &Id, context: Context<'_, S>, update: impl FnOnce(&mut Busy))
where
    S: Subscriber + for<'a> LookupSpan<'a>,
{
    let span = context.span(id).expect("an open span");
    update(span.extensions_mut().get_mut().expect("set with the span"));
}
