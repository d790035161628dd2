//! What a benchmark's closure is handed.

use std::fmt;

use crate::bench::measure::Routine;
use crate::bench::outcome::Work;
use crate::{Events, Scope};

/// What one benchmark asks for.
#[derive(Clone, Debug)]
pub(in crate::bench) struct Wishes {
    pub work: Option<Work>,
    pub scope: Scope,
    pub events: Events,
}

/// Measures one function. What the benchmark does before [`run`](Self::run) is not measured.
///
/// ```
/// let mut suite = perfscope::bench::Suite::new("text");
/// suite.bench("count spaces", |bencher| {
///     let text = "lorem ipsum ".repeat(1000);
///     bencher.bytes(text.len()).run(|| std::hint::black_box(&text).matches(' ').count());
/// });
/// ```
#[must_use = "nothing is measured until `run` or `run_with`"]
pub struct Bencher<'a> {
    wishes: Wishes,
    measure: &'a mut dyn FnMut(Routine, Wishes),
}

impl<'a> Bencher<'a> {
    pub(super) fn new(measure: &'a mut dyn FnMut(Routine, Wishes)) -> Self {
        let wishes = Wishes {
            work: None,
            scope: Scope::Thread,
            events: Events::default(),
        };
        Self { wishes, measure }
    }

    /// Also shows each count for one of the `elements` that a call handles.
    pub fn elements(mut self, elements: usize) -> Self {
        self.wishes.work = Some(Work::Elements(elements as u64));
        self
    }

    /// Also shows each count for one of the `bytes` that a call handles.
    pub fn bytes(mut self, bytes: usize) -> Self {
        self.wishes.work = Some(Work::Bytes(bytes as u64));
        self
    }

    /// Counts every thread of the process, for a function that hands work to others.
    pub fn all_threads(mut self) -> Self {
        self.wishes.scope = Scope::Process;
        self
    }

    /// Counts `events` beside the suite's, such as [writes](crate::Event::writes) to a value.
    pub fn count(mut self, events: impl Into<Events>) -> Self {
        self.wishes.events = self.wishes.events.join(&events.into());
        self
    }

    /// Measures `function`. Up to 256 results are kept, and dropped outside the measurement.
    pub fn run<O>(self, function: impl FnMut() -> O) {
        (self.measure)(Routine::new(function), self.wishes);
    }

    /// Measures `function` on a fresh input each time. Making and dropping it is left out.
    pub fn run_with<I, O>(self, input: impl FnMut() -> I, function: impl FnMut(&mut I) -> O) {
        (self.measure)(Routine::with_inputs(input, function), self.wishes);
    }
}

impl fmt::Debug for Bencher<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Bencher").field(&self.wishes).finish()
    }
}
