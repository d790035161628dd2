//! Regions that last as long as a value.

use std::fmt;
use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::panic::Location;
use std::time::Duration;

use super::site::{Asked, Name, Site};
use super::thread::{self, Token};
use crate::config::{self, Mode};
use crate::counter::switched_off;
use crate::{Error, ErrorKind, Events, Measurement, Scope};

/// An open region, which ends when this is dropped.
#[doc(hidden)]
pub struct Guard {
    token: Option<Token>,
    not_send: PhantomData<*const ()>,
}

impl Guard {
    const OFF: Self = Self {
        token: None,
        not_send: PhantomData,
    };

    #[inline(always)]
    pub fn enter(site: &'static Site<'static>) -> Self {
        match config::is_known_off() {
            true => Self::OFF,
            false => Self::enter_as(site.address(), site),
        }
    }

    /// Enters a region with the events of `site`, and a name made at run time.
    #[inline(always)]
    pub fn enter_named(site: &'static Site<'static>, name: &str) -> Self {
        if config::is_known_off() {
            return Self::OFF;
        }
        let (key, site) = Site::computed(name, site.events, site.address());
        Self::enter_as(key, &site)
    }

    #[inline(always)]
    fn enter_as(key: u64, site: &Site) -> Self {
        Self {
            token: thread::enter(key, site),
            not_send: PhantomData,
        }
    }

    #[inline(always)]
    pub(super) fn stop(self) -> Measurement {
        match ManuallyDrop::new(self).token.and_then(thread::exit) {
            Some(at) => thread::measurement(at, unmeasured),
            None => unmeasured(),
        }
    }
}

impl Drop for Guard {
    #[inline(always)]
    fn drop(&mut self) {
        if !cfg!(perfscope_off)
            && let Some(token) = self.token
        {
            thread::exit(token);
        }
    }
}

#[inline]
fn unmeasured() -> Measurement {
    Measurement::absent(Scope::Thread, Duration::ZERO, || match config::mode() {
        Mode::Off => switched_off(),
        _ => Error::new(
            ErrorKind::NotCounted,
            "the guard began before a fork or inside perfscope's own work, outlived its thread's \
             counters, or was past the limit of open regions",
        ),
    })
}

/// Counts the calling thread from [`start`](Self::start) until [`stop`](Self::stop) or the drop,
/// and records that as a call of a region named after the place of `start`: `src/main.rs:12:17`.
///
/// Guards may be dropped in any order. One that is leaked records nothing.
///
/// ```
/// let guard = perfscope::Counters::start();
/// let squares: Vec<u64> = (0..100_000).map(|n| n * n).collect();
/// let measurement = guard.stop();
/// println!("{:?} faults in {:?}", measurement.get("page-faults"), measurement.wall());
/// ```
#[must_use = "it counts only until it is dropped"]
pub struct Counters(Guard);

impl Counters {
    /// Starts counting the default events. It never fails: what cannot be counted is absent.
    #[inline(always)]
    #[track_caller]
    pub fn start() -> Self {
        Self::start_at(Location::caller(), None)
    }

    /// Starts counting `events`, beside the wall time, CPU time, faults and switches of every region.
    #[inline(always)]
    #[track_caller]
    pub fn start_with(events: &Events) -> Self {
        Self::start_at(Location::caller(), Some(events))
    }

    #[inline(always)]
    fn start_at(place: &'static Location<'static>, events: Option<&Events>) -> Self {
        if config::is_known_off() {
            return Self(Guard::OFF);
        }
        let (events, events_key) = Asked::keyed(events);
        let key = std::ptr::from_ref(place).addr() as u64 ^ events_key;
        let site = Site {
            name: Name::Guard(place),
            events,
            has_stretches: false,
        };
        Self(Guard::enter_as(key, &site))
    }

    /// Ends the region, and gives what this call of it counted.
    #[inline(always)]
    pub fn stop(self) -> Measurement {
        self.0.stop()
    }
}

impl fmt::Debug for Counters {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Counters").finish_non_exhaustive()
    }
}

/// Measures the rest of the block as a named region.
///
/// The name is a literal, or any expression that gives text at run time. Events follow as in
/// [`profile`](crate::profile): identifiers that the compiler checks, or strings in perf's syntax.
///
/// ```
/// for table in ["users", "orders"] {
///     perfscope::scope!("load", page_faults, "instructions:u");
///     perfscope::scope!(format!("load {table}"));
/// }
/// # #[cfg(not(perfscope_off))]
/// assert_eq!(perfscope::report().region("load").unwrap().calls(), 2);
/// ```
#[macro_export]
macro_rules! scope {
    (@event $event:ident) => { $crate::__private::events::$event };
    (@event $event:literal) => { $event };
    (@site $name:literal $(, $event:tt)*) => {{
        static SITE: $crate::__private::Site<'static> =
            $crate::__private::Site::named($name, &[$($crate::scope!(@event $event)),*]);
        &SITE
    }};
    ($name:literal $(, $event:tt)* $(,)?) => {
        let _guard = $crate::__private::enter($crate::scope!(@site $name $(, $event)*));
    };
    ($name:expr $(, $event:tt)* $(,)?) => {
        let _guard = $crate::__private::Guard::enter_named(
            $crate::scope!(@site "" $(, $event)*),
            ::core::convert::AsRef::<str>::as_ref(&$name),
        );
    };
}
