//! `tracing` spans as regions.

use std::cell::RefCell;

use smallvec::SmallVec;
use tracing_core::span::Id;
use tracing_core::{Metadata, Subscriber};
use tracing_subscriber::layer::{Context, Layer};
use tracing_subscriber::registry::LookupSpan;

use super::site::{Asked, Name, Site};
use super::thread::{self, Call, Ending, Token};
use crate::{Events, config};

/// A [`tracing_subscriber`] layer that makes a region of every span, named `module::span`.
///
/// A span is counted while it is entered, on whatever threads, and is one call when it closes. If
/// it was entered more than once, its entries are its `polls`; `tracing` enters a future's span
/// once more to drop the future.
///
/// It needs `tracing-subscriber` 0.3. A filter that is a layer of its own hides spans from all
/// layers, so put any filter on the layer that it is meant for:
///
/// ```
/// use tracing_subscriber::{filter::LevelFilter, prelude::*};
/// # let logs = tracing_subscriber::layer::Identity::new();
///
/// tracing_subscriber::registry()
///     .with(logs.with_filter(LevelFilter::WARN))
///     .with(perfscope::RegionLayer::new())
///     .init();
/// ```
#[derive(Clone, Debug, Default)]
pub struct RegionLayer {
    events: Option<Events>,
}

/// What a span has counted, kept with the span while it is not entered.
#[derive(Default)]
struct Counted {
    /// More than one where threads were in the span at the same time.
    calls: SmallVec<[Call; 1]>,
    entries: u64,
}

struct Entered {
    span: Id,
    /// None for a span that this thread was in already.
    token: Option<Token>,
    call: Call,
}

thread_local! {
    static ENTERED: RefCell<Vec<Entered>> = const { RefCell::new(Vec::new()) };
}

/// None during the thread's end, or if the allocator has entered a span from inside `work`.
fn with_entered<T>(work: impl FnOnce(&mut Vec<Entered>) -> T) -> Option<T> {
    ENTERED
        .try_with(|entered| Some(work(&mut *entered.try_borrow_mut().ok()?)))
        .ok()?
}

impl RegionLayer {
    /// Counts the default events.
    pub fn new() -> Self {
        Self::default()
    }

    /// Counts `events` instead.
    pub fn with_events(events: &Events) -> Self {
        Self {
            events: Some(events.clone()),
        }
    }

    fn key(&self, span: &'static Metadata<'static>) -> u64 {
        std::ptr::from_ref(span).addr() as u64 ^ Asked::keyed(self.events.as_ref()).1
    }

    fn enter(&self, span: &'static Metadata<'static>) -> Option<Token> {
        let site = Site {
            name: Name::InModule(span.module_path().unwrap_or(span.target()), span.name()),
            events: Asked::keyed(self.events.as_ref()).0,
            has_stretches: true,
        };
        thread::enter(self.key(span), &site)
    }
}

// No span is locked while a region is entered or left: those may log, and a logger may read it.
impl<S: Subscriber + for<'a> LookupSpan<'a>> Layer<S> for RegionLayer {
    fn on_enter(&self, id: &Id, context: Context<'_, S>) {
        let Some(span) = context.span(id).filter(|_| !config::is_known_off()) else {
            return;
        };
        with_entered(|entered| {
            let is_new = entered.iter().all(|open| open.span != *id);
            let earlier = is_new.then(|| span.extensions_mut().get_mut::<Counted>()?.calls.pop());
            entered.push(Entered {
                span: id.clone(),
                token: None,
                call: earlier.flatten().unwrap_or_default(),
            });
            if let Some(last) = entered.last_mut().filter(|_| is_new) {
                last.token = self.enter(span.metadata());
            }
        });
    }

    fn on_exit(&self, id: &Id, context: Context<'_, S>) {
        let left = with_entered(|entered| {
            Some(entered.remove(entered.iter().rposition(|open| open.span == *id)?))
        });
        let Some(Some(Entered {
            token, mut call, ..
        })) = left
        else {
            return;
        };
        call.forget_if_forked();
        token.inspect(|&token| thread::exit_poll(token, &mut call, Ending::Left));
        if let Some(span) = context.span(id).filter(|_| call.has_started()) {
            let mut extensions = span.extensions_mut();
            match extensions.get_mut::<Counted>() {
                Some(counted) => {
                    counted.calls.push(call);
                    counted.entries += 1;
                }
                None => extensions.insert(Counted {
                    calls: SmallVec::from_buf([call]),
                    entries: 1,
                }),
            }
        }
    }

    fn on_close(&self, id: Id, context: Context<'_, S>) {
        let Some(span) = context.span(&id) else {
            return;
        };
        let counted = span.extensions_mut().get_mut().map(std::mem::take);
        let Some(Counted { calls, entries }) = counted else {
            return;
        };
        // One entry is a plain call; more are the polls of a future.
        let mut call = Call::joined(calls, if entries > 1 { entries } else { 0 });
        call.forget_if_forked();
        thread::end_if_quiet(self.key(span.metadata()), &mut call);
        if let Some(token) = call
            .has_started()
            .then(|| self.enter(span.metadata()))
            .flatten()
        {
            thread::exit_poll(token, &mut call, Ending::Dropped);
        }
    }
}
