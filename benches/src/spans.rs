//! fastrace measuring an empty function, with the proof that it recorded every call.

use std::hint::black_box;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use fastrace::collector::{Config, Reporter, SpanContext, SpanRecord};

use crate::{Race, Timings, repeat};

/// Its name in a race.
pub const FASTRACE: &str = "fastrace (wall time only)";
/// Well below the 10,240 spans past which fastrace drops those of one trace.
const SPANS_PER_TRACE: u64 = 1000;

static SPANS: AtomicU64 = AtomicU64::new(0);

/// Starts fastrace, and adds it to the race.
pub fn enter(race: &mut Race) {
    fastrace::set_reporter(CountSpans, Config::default());
    race.add(FASTRACE, |calls| {
        for done in (0..calls).step_by(SPANS_PER_TRACE as usize) {
            let root = fastrace::Span::root("root", SpanContext::random());
            let _parent = root.set_local_parent();
            repeat(in_fastrace)(SPANS_PER_TRACE.min(calls - done));
        }
        fastrace::flush();
    });
}

/// Panics if it lost a span.
pub fn check_recorded(timings: &Timings) {
    assert_eq!(
        SPANS.load(Relaxed),
        timings.calls(FASTRACE),
        "fastrace lost spans"
    );
}

#[inline(never)]
#[fastrace::trace(name = "empty")]
fn in_fastrace() {
    black_box(());
}

/// The cheapest reporter there can be.
struct CountSpans;

impl Reporter for CountSpans {
    fn report(&mut self, spans: Vec<SpanRecord>) {
        let count = spans.iter().filter(|span| span.name == "empty").count();
        SPANS.fetch_add(count as u64, Relaxed);
    }
}
