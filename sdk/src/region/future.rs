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
        if !cfg!(perfscope_off)
            && let Some(token) = self.token
        {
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

/// A future that is counted while it is polled. See [`ProfileFuture`].
///
/// ```
/// use std::task::{Context, Poll, Waker};
/// use perfscope::{ProfileFuture, Profiled};
///
/// let future: Profiled<_> = std::future::ready(7).profile("seven");
/// let poll = std::pin::pin!(future).poll(&mut Context::from_waker(Waker::noop()));
/// assert_eq!(poll, Poll::Ready(7));
/// ```
#[must_use = "futures do nothing unless polled"]
pub struct Profiled<F> {
    /// Pinned whenever `Self` is. None only while it is being dropped.
    future: Option<F>,
    meter: Meter,
}

impl<F> Drop for Profiled<F> {
    fn drop(&mut self) {
        if self.meter.call.has_started() {
            // Inside the region, so that the futures in this one end under it.
            let _stretch = self.meter.stretch(Ending::Dropped);
            self.future = None;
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
        // SAFETY: `future` is never moved or lent out unpinned, `drop` drops it in place, and
        // `Self` is `Unpin` only if `F` is.
        let (future, meter) = unsafe {
            let this = self.get_unchecked_mut();
            (Pin::new_unchecked(&mut this.future), &mut this.meter)
        };
        let mut stretch = meter.stretch(Ending::Ready);
        let poll = match future.as_pin_mut() {
            Some(future) => future.poll(context),
            None => Poll::Pending,
        };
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
