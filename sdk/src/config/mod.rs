//! Process-wide switches, from the environment or from code.

mod debug_log;

use std::fmt;
use std::sync::atomic::{AtomicU8, AtomicU32, Ordering::Relaxed};

#[cfg(perf_events)]
pub(crate) use debug_log::is_logged;
pub use debug_log::log_to_stderr;
pub(crate) use debug_log::{debug, leave_logger_alone, write_log};

/// Whether perfscope measures, and what it does when an event cannot be counted as asked.
///
/// ```
/// perfscope::set_mode(perfscope::Mode::Off);
/// assert_eq!(perfscope::Counters::start().stop().get("task-clock"), None);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Mode {
    /// Measure, and fall back to user-only counts or `getrusage` where need be. The default.
    On = 1,
    /// Measure nothing, and never call `perf_event_open`. Also `PERFSCOPE=off`.
    Off,
    /// Measure, but make each fallback an error. Also `PERFSCOPE=strict`.
    Strict,
}

const UNREAD: u8 = 0;
static MODE: AtomicU8 = AtomicU8::new(UNREAD);
/// 0 until it is read.
static ONE_IN: AtomicU32 = AtomicU32::new(0);

/// Sets the [`Mode`], over whatever `PERFSCOPE` says. Counters that are open stay as they are.
///
/// ```
/// let is_wanted = std::env::args().any(|word| word == "--profile");
/// perfscope::set_mode(if is_wanted { perfscope::Mode::On } else { perfscope::Mode::Off });
/// ```
pub fn set_mode(mode: Mode) {
    MODE.store(mode as u8, Relaxed);
}

/// Where each read of a region's counters is a system call, as in a container, reads only about one
/// call in `calls`, as `PERFSCOPE_ONE_IN` does. The default is 1.
///
/// Calls and wall time stay exact. Other totals become estimates, marked so, and their quantiles
/// are of the calls that were read. It applies to [`scope!`](crate::scope) and to
/// [`profile`](crate::profile) on plain functions; guards and futures are always read.
///
/// ```
/// perfscope::read_one_in(100);
/// ```
pub fn read_one_in(calls: u32) {
    ONE_IN.store(calls.max(1), Relaxed);
}

#[inline]
pub(crate) fn one_in() -> u32 {
    if ONE_IN.load(Relaxed) == 0 {
        let typed = variable("PERFSCOPE_ONE_IN").map_or(1, |text| {
            text.parse()
                .ok()
                .filter(|&calls| calls > 0)
                .unwrap_or_else(|| {
                    complain(format_args!(
                        "PERFSCOPE_ONE_IN={text:?} is not a whole number above 0; ignored"
                    ));
                    1
                })
        });
        let _ = ONE_IN.compare_exchange(0, typed, Relaxed, Relaxed);
    }
    ONE_IN.load(Relaxed)
}

pub(crate) fn mode() -> Mode {
    let mode = read_once(&MODE, || {
        let typed = variable("PERFSCOPE").map(|text| text.to_lowercase());
        (match typed.as_deref() {
            None | Some("on" | "1" | "true" | "yes") => Mode::On,
            Some("off" | "0" | "false" | "no") => Mode::Off,
            Some("strict") => Mode::Strict,
            Some(other) => {
                complain(format_args!(
                    "PERFSCOPE={other:?} is not on, off or strict; taken as on"
                ));
                Mode::On
            }
        }) as u8
    });
    match mode {
        _ if is_known_off() => Mode::Off,
        _ if mode == Mode::Strict as u8 => Mode::Strict,
        _ => Mode::On,
    }
}

/// The hot path's check. It is false until something has called [`mode`].
#[inline(always)]
pub(crate) fn is_known_off() -> bool {
    cfg!(perfscope_off) || MODE.load(Relaxed) == Mode::Off as u8
}

/// An environment variable, trimmed. None if it is empty, or in a set-uid program.
pub(crate) fn variable(name: &str) -> Option<String> {
    let value = path_variable(name)?;
    Some(value.to_string_lossy().trim().to_owned()).filter(|text| !text.is_empty())
}

/// Like [`variable`], but as it was given: a path need not be text.
pub(crate) fn path_variable(name: &str) -> Option<std::ffi::OsString> {
    std::env::var_os(name).filter(|_| !crate::sys::is_set_uid())
}

/// Tells whoever set a variable that it had no effect. Nothing else is printed unasked.
pub(crate) fn complain(message: fmt::Arguments) {
    crate::sys::write_stderr(&format!("perfscope: {message}\n"));
}

/// Threads may race to `read`, so that none ever waits here, not even in a forked child.
fn read_once(cell: &AtomicU8, read: impl FnOnce() -> u8) -> u8 {
    if cell.load(Relaxed) == UNREAD {
        let _ = cell.compare_exchange(UNREAD, read(), Relaxed, Relaxed);
    }
    cell.load(Relaxed)
}
