//! Process-wide switches, and the debug log that one of them turns on.

use std::cell::Cell;
use std::fmt;
use std::sync::atomic::{AtomicU8, AtomicU32, Ordering::Relaxed};

use log::{Level, LevelFilter};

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
/// One more than the `LevelFilter`.
static STDERR_LOG: AtomicU8 = AtomicU8::new(UNREAD);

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

/// Prints the debug log to stderr, as `PERFSCOPE_LOG` does, for programs with no [`log`] logger.
///
/// ```
/// perfscope::log_to_stderr(log::LevelFilter::Debug);
/// perfscope::prepare_thread();
/// ```
pub fn log_to_stderr(level: LevelFilter) {
    STDERR_LOG.store(level as u8 + 1, Relaxed);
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

fn logs_to_stderr(level: Level) -> bool {
    let limit = read_once(&STDERR_LOG, || {
        let filter = variable("PERFSCOPE_LOG").map_or(LevelFilter::Off, |text| {
            text.parse().unwrap_or_else(|_| {
                complain(format_args!(
                    "PERFSCOPE_LOG={text:?} is not debug or trace; ignored"
                ));
                LevelFilter::Off
            })
        });
        filter as u8 + 1
    });
    (level as u8) < limit
}

thread_local! {
    static IS_ENDING: Cell<bool> = const { Cell::new(false) };
    /// Made after the logger's own thread-locals, and so destroyed before them.
    static AFTER_LOGGER: AfterLogger = const { AfterLogger };
}

struct AfterLogger;

impl Drop for AfterLogger {
    fn drop(&mut self) {
        leave_logger_alone();
    }
}

/// Keeps this thread, which is ending, away from the host's logger. That may panic once its
/// thread-locals are gone, and a panic in a destructor aborts the process.
pub(crate) fn leave_logger_alone() {
    IS_ENDING.set(true);
}

fn has_logger(level: Level) -> bool {
    level <= log::max_level() && !IS_ENDING.get()
}

#[cfg(perf_events)]
pub(crate) fn is_logged(level: Level) -> bool {
    logs_to_stderr(level) || has_logger(level)
}

pub(crate) fn write_log(level: Level, message: fmt::Arguments) {
    if has_logger(level) {
        log::log!(target: "perfscope", level, "{message}");
        let _ = AFTER_LOGGER.try_with(|_| ());
    }
    if logs_to_stderr(level) {
        complain(message);
    }
}

/// Writes a line of the debug log. Never call it under a lock: the logger is the host's code.
macro_rules! debug {
    ($($message:tt)*) => {
        $crate::config::write_log(::log::Level::Debug, format_args!($($message)*))
    };
}
pub(crate) use debug;
