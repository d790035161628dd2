//! The thread that writes a timeline.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{fmt, io, mem};

use crossbeam_channel::{Receiver, Sender, bounded, select_biased};

use crate::export::perfetto::{Output, Trace};
use crate::region::timeline::Queue;
use crate::region::{settle_all, unmeasured};
use crate::{Error, ErrorKind, Result, sys};

const DEFAULT_LIMIT: u64 = 1 << 30;
/// The file is never much further behind than this, even for threads that have gone idle.
const CATCH_UP: Duration = Duration::from_millis(500);
/// How long stopping waits for a writer whose disk or reader has stalled.
const PATIENCE: Duration = Duration::from_secs(30);

/// Writes every call, with its counters, to a file that [Perfetto](https://ui.perfetto.dev) opens.
///
/// A thread of its own does the writing, and measured threads never wait for it. If it falls a
/// million calls behind, further calls are dropped and counted. Reports still have them.
///
/// ```
/// # let path = std::env::temp_dir().join(format!("perfscope-{}.pftrace", std::process::id()));
/// let timeline = perfscope::Timeline::start(&path)?;
/// { perfscope::scope!("work"); }
/// let calls = timeline.stop()?;
/// println!("{} calls written, {} dropped", calls.written, calls.dropped);
/// # std::fs::remove_file(path).unwrap();
/// # Ok::<(), perfscope::Error>(())
/// ```
#[must_use = "it records only until it is dropped"]
pub struct Timeline {
    path: PathBuf,
    queue: &'static Queue,
    /// None once it has stopped.
    writer: Option<Handle>,
}

/// What became of the calls that finished during a [`Timeline`].
///
/// ```
/// # let path = std::env::temp_dir().join(format!("perfscope-calls-{}.pftrace", std::process::id()));
/// let calls = perfscope::Timeline::start(&path)?.stop()?;
/// assert_eq!((calls.written, calls.dropped), (0, 0));
/// # std::fs::remove_file(path).unwrap();
/// # Ok::<(), perfscope::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct TimelineCalls {
    /// Those in the file.
    pub written: u64,
    /// Those left out, as the writer was behind or the file was at its limit.
    pub dropped: u64,
}

struct Handle {
    /// Each is a request to flush, and is answered by dropping it. The writer stops with the channel.
    flushes: Sender<Sender<()>>,
    outcome: Receiver<io::Result<TimelineCalls>>,
    thread: std::thread::JoinHandle<()>,
}

impl Timeline {
    /// Starts writing to `path`, until the file has 1 GiB: about 18 million calls.
    ///
    /// # Errors
    ///
    /// If the file or the thread cannot be made, or another timeline is running.
    pub fn start(path: impl AsRef<Path>) -> Result<Self> {
        Self::start_with_limit(path, DEFAULT_LIMIT)
    }

    /// The same, until the file has about `bytes`.
    ///
    /// # Errors
    ///
    /// As for [`start`](Self::start).
    pub fn start_with_limit(path: impl AsRef<Path>, bytes: u64) -> Result<Self> {
        let queue = Queue::open().ok_or_else(|| {
            Error::new(ErrorKind::Exhausted, "a timeline is running already")
                .with_cure("stop it first")
        })?;
        let mut timeline = Self {
            path: path.as_ref().to_owned(),
            queue,
            writer: None,
        };
        let writer = Handle::spawn(&timeline.path, queue, bytes).inspect_err(|_| queue.release());
        timeline.writer = Some(writer.map_err(|error| timeline.failure(&error))?);
        Ok(timeline)
    }

    /// Waits until each call that has finished is in the file, or has been dropped.
    pub fn flush(&self) {
        if let Some(writer) = self.writer.as_ref().filter(|_| self.queue.is_own()) {
            let (request, answer) = bounded(0);
            let _ = writer.flushes.send(request).map(|()| answer.recv());
        }
    }

    /// Writes the calls that have finished, and closes the file. So does dropping it.
    ///
    /// # Errors
    ///
    /// If a write failed, as on a full disk, or is not done in 30 s. The file has the calls before that.
    pub fn stop(mut self) -> Result<TimelineCalls> {
        self.finish().map_err(|error| self.failure(&error))
    }

    fn finish(&mut self) -> io::Result<TimelineCalls> {
        match self.writer.take() {
            Some(writer) if self.queue.is_own() => {
                drop(writer.flushes);
                let outcome = writer.outcome.recv_timeout(PATIENCE);
                if outcome.as_ref().is_err_and(|error| error.is_timeout()) {
                    // The writer lets go of the queue if it ever ends.
                    self.queue.close();
                    return Err(io::ErrorKind::TimedOut.into());
                }
                let _ = writer.thread.join();
                outcome.map_err(io::Error::other)?
            }
            // A forked child has no such thread, and the file is its parent's.
            inherited => {
                mem::forget(inherited);
                Ok(TimelineCalls::default())
            }
        }
    }

    fn failure(&self, error: &io::Error) -> Error {
        Error::io(format_args!("cannot write {}", self.path.display()), error)
    }
}

impl Drop for Timeline {
    fn drop(&mut self) {
        let _ = self.finish();
    }
}

impl fmt::Debug for Timeline {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Timeline").field(&self.path).finish()
    }
}

impl Handle {
    fn spawn(path: &Path, queue: &'static Queue, limit: u64) -> io::Result<Self> {
        let mut writer = Writer {
            trace: Trace::begin(Output::create(path)?)?,
            queue,
            limit,
            calls: TimelineCalls::default(),
        };
        let ((flushes, requests), (tell, outcome)) = (bounded(0), bounded(1));
        let thread = sys::spawn_without_signals("perfscope-trace", move || {
            let result = unmeasured(|| writer.run(&requests));
            // After a failure, the queue is this timeline's until it is stopped.
            queue.close();
            requests.iter().for_each(drop);
            queue.release();
            let _ = tell.send(result.map(|()| writer.calls));
        })?;
        Ok(Self {
            flushes,
            outcome,
            thread,
        })
    }
}

struct Writer {
    trace: Trace,
    queue: &'static Queue,
    limit: u64,
    calls: TimelineCalls,
}

impl Writer {
    fn run(&mut self, requests: &Receiver<Sender<()>>) -> io::Result<()> {
        let mut due = Instant::now() + CATCH_UP;
        loop {
            select_biased! {
                recv(requests) -> request => {
                    self.catch_up()?;
                    if request.is_err() {
                        return Ok(());
                    }
                }
                recv(self.queue.bell()) -> _ => self.drain()?,
                default(due.saturating_duration_since(Instant::now())) => {}
            }
            if Instant::now() >= due {
                self.catch_up()?;
                due = Instant::now() + CATCH_UP;
            }
        }
    }

    fn catch_up(&mut self) -> io::Result<()> {
        // First, to make room for what the threads still hold.
        self.drain()?;
        settle_all();
        self.drain()?;
        let dropped = self.queue.dropped();
        if dropped > mem::replace(&mut self.calls.dropped, dropped) {
            self.trace
                .mark(&format!("{dropped} calls dropped so far"))?;
        }
        self.trace.flush()
    }

    fn drain(&mut self) -> io::Result<()> {
        self.queue.drain(|batch| {
            if self.trace.size() >= self.limit {
                self.queue.count_dropped(batch.calls.len());
                return Ok(());
            }
            self.calls.written += batch.calls.len() as u64;
            self.trace.add(batch)
        })
    }
}
