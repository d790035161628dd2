//! Handing a profile over at each interval.

use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::Duration;

use crossbeam_channel::{RecvTimeoutError, Sender};

use super::profile::Collector;
use super::recorder::Recorder;
use crate::sys::{Generation, spawn_without_signals};
use crate::{Error, ErrorKind, Profile, Result};

pub(super) type Handler = Box<dyn FnMut(Profile) + Send>;

/// The thread that hands profiles to the user, so that a slow handler does not hold up the rings.
pub(super) struct Courier {
    running: Option<(Sender<()>, JoinHandle<()>)>,
    generation: Generation,
}

impl Courier {
    pub fn start(
        recorder: Arc<Recorder<Collector>>,
        interval: Duration,
        mut handler: Handler,
    ) -> Result<Self> {
        let (keep_going, closed) = crossbeam_channel::bounded(0);
        let deliver = move || {
            while closed.recv_timeout(interval) == Err(RecvTimeoutError::Timeout)
                && let Some(profile) = recorder.take(Collector::take)
            {
                handler(profile);
            }
        };
        let thread = spawn_without_signals("perfscope-every", deliver).map_err(|error| {
            Error::new(
                ErrorKind::Exhausted,
                format!("cannot start the handler's thread: {error}"),
            )
        })?;
        Ok(Self {
            running: Some((keep_going, thread)),
            generation: Generation::current(),
        })
    }
}

impl Drop for Courier {
    fn drop(&mut self) {
        let Some((keep_going, thread)) = self.running.take() else {
            return;
        };
        if !self.generation.is_current() {
            return std::mem::forget((keep_going, thread));
        }
        drop(keep_going);
        // The handler itself may be stopping the sampler. If it has panicked, that was printed.
        if thread.thread().id() != std::thread::current().id() {
            drop(thread.join());
        }
    }
}
