//! Regions that count a future only while it is polled.

use std::borrow::Cow;
use std::fmt;
use std::mem::ManuallyDrop;
use std::pin::Pin;
use std::task::{Context, Poll};

use super::site::{Asked, Name, Site};
use super::thread::{self, Call, Ending, Token};
use crate::{Events, config};

/// Profiles any future, as [`profile`](crate::profile) does an `async fn`.
///
/// ```
/// use perfscope::ProfileFuture;
///
/// async fn serve(requests: Vec<impl Future<Output = ()>>) {
///     for request in requests {
///         request.profile("request").await;
///     }
/// }
/// ```
pub trait ProfileFuture: Future + Sized {
    /// Counts the default events while this is polled, on whatever thread, and records one call of
    /// the region `name` when it ends or is dropped. One that was never polled records nothing.
    fn profile(self, name: impl Into<Cow<'static, str>>) -> Profiled<Self> {
        Profiled::new(Place::computed(name.into(), None), self)
    }

    /// The same, counting `events`.
    fn profile_with(self, name: impl Into<Cow<'static, str>>, events: &Events) -> Profiled<Self> {
        Profiled::new(Place::computed(name.into(), Some(events.clone())), self)
    }
}

impl<F: Future> ProfileFuture for F {}

/// A site that a value owns.
pub(super) enum Place {
    Static(&'static Site<'static>),
    Computed {
        key: u64,
        name: Cow<'static, str>,
        events: Option<Events>,
    },
}

// It is never changed.
impl std::panic::UnwindSafe for Place {}
impl std::panic::RefUnwindSafe for Place {}

impl Place {
    #[inline]
    pub fn computed(name: Cow<'static, str>, events: Option<Events>) -> Self {
        let (asked, events_key) = Asked::keyed(events.as_ref());
        let (key, _) = Site::computed(&name, asked, events_key);
        Self::Computed { key, name, events }
    }

    /// Starts a stretch of `call`. Not inlined, as every profiled `async fn` would compile it twice.
    #[cfg_attr(perfscope_off, inline(always))]
    #[cfg_attr(not(perfscope_off), inline(never))]
    fn enter(&self, call: &mut Call) -> Option<Token> {
        let token = if config::is_known_off() {
            None
        } else {
            self.enter_measured(call)
        };
        if token.is_none() && call.has_started() {
            call.lose_stretch();
        }
        token
    }

    #[inline(always)]
    fn enter_measured(&self, call: &mut Call) -> Option<Token> {
        let (key, name, events) = match self {
            Self::Static(site) => (site.address(), site.name, site.events),
            Self::Computed { key, name, events } => {
                (*key, Name::Computed(name), Asked::keyed(events.as_ref()).0)
            }
        };
        let token = thread::enter(
            key,
            &Site {
                name,
                events,
                has_stretches: true,
            },
        )?;
        call.forget_if_forked();
        call.resume_inner();
        Some(token)
    }
}

/// One stretch of a call, which ends even if the future panics.
struct Stretch<'a> {
    token: Option<Token>,
    call: &'a mut Call,
    ending: Ending,
}

impl Drop for Stretch<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        if let Some(token) = self.token.filter(|_| !cfg!(perfscope_off)) {
            thread::exit_poll(token, self.call, self.ending);
        }
    }
}

/// The part of [`Profiled`] that is compiled once, and not again for each future.
struct Meter {
    // By hand, or each future would hold the code that drops them, several times over.
    place: ManuallyDrop<Place>,
    call: ManuallyDrop<Call>,
}

impl Meter {
    /// Starts a stretch, which ends as `ending` unless that is changed.
    #[inline(always)]
    fn stretch(&mut self, ending: Ending) -> Stretch<'_> {
        Stretch {
            token: self.place.enter(&mut self.call),
            call: &mut self.call,
            ending,
        }
    }
}

impl Drop for Meter {
    #[cfg_attr(perfscope_off, inline(always))]
    #[cfg_attr(not(perfscope_off), inline(never))]
    fn drop(&mut self) {
        static NOWHERE: Site<'static> = Site::named("", &[]);
        *self.place = Place::Static(&NOWHERE);
        *self.call = Call::default();
    }
}

pin_project_lite::pin_project! {
    /// A future that is counted while it is polled. See [`ProfileFuture`].
    #[must_use = "futures do nothing unless polled"]
    pub struct Profiled<F> {
        // None only while it is being dropped.
        #[pin]
        future: Option<F>,
        meter: Meter,
    }

    impl<F> PinnedDrop for Profiled<F> {
        fn drop(this: Pin<&mut Self>) {
            let mut this = this.project();
            if this.meter.call.has_started() {
                // Inside the region, so that the futures in this one end under it.
                let _stretch = this.meter.stretch(Ending::Dropped);
                this.future.set(None);
            }
        }
    }
}

impl<F> Profiled<F> {
    #[inline(always)]
    pub(super) fn new(place: Place, future: F) -> Self {
        Self {
            future: Some(future),
            meter: Meter {
                place: ManuallyDrop::new(place),
                call: ManuallyDrop::default(),
            },
        }
    }
}

impl<F: Future> Future for Profiled<F> {
    type Output = F::Output;

    #[inline]
    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<F::Output> {
        let this = self.project();
        let mut stretch = this.meter.stretch(Ending::Ready);
        let poll = this
            .future
            .as_pin_mut()
            .map_or(Poll::Pending, |future| future.poll(context));
        if poll.is_pending() {
            stretch.ending = Ending::Pending;
        }
        poll
    }
}

impl<F> fmt::Debug for Profiled<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Profiled").finish_non_exhaustive()
    }
}
