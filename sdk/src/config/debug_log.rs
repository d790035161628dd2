//! The debug log, which goes to the host's logger, to stderr, or to both.

use std::cell::Cell;
use std::fmt;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use log::{Level, LevelFilter};

use super::{UNREAD, complain, read_once, variable};

/// One more than the `LevelFilter`.
static STDERR_LOG: AtomicU8 = AtomicU8::new(UNREAD);

/// Prints the debug log to stderr, as `PERFSCOPE_LOG` does, for programs with no [`log`] logger.
///
/// ```
/// perfscope::log_to_stderr(log::LevelFilter::Debug);
/// perfscope::prepare_thread();
/// ```
pub fn log_to_stderr(level: LevelFilter) {
    STDERR_LOG.store(level as u8 + 1, Relaxed);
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
