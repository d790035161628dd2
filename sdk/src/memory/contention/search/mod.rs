//! Finding contention with no memory sampling hardware.
//!
//! Samples of the [`clock`], with their registers, show which lines take CPU time: the [`suspects`].
//! That is no proof, since a line that is only read, or that threads take turns at, looks the same.
//! So an [`examiner`] sets [`traps`] on each for a moment, and the [`judge`] looks in their hits for
//! a write that coincides with another thread's access.

mod clock;
mod examination;
mod examiner;
mod judge;
mod parallelism;
mod rota;
mod suspects;
mod traps;
mod watched;

use std::sync::Arc;
use std::thread::JoinHandle;

use crossbeam_channel::Sender;

use super::accesses::{Accesses, Witness};
use super::instruction::{self, Code};
use super::report::Findings;
use crate::memory::forked;
use crate::sample::Sink;
use crate::sample::machine::Machine;
use crate::sample::record::Sample;
use crate::sample::recorder::{Plan, Recorder};
use crate::sys::Generation;
use crate::sys::sampling::spawn_without_signals;
use crate::{Error, ErrorKind, Result};
use examiner::Examiner;
use judge::Touch;
use suspects::Suspects;

pub(super) struct Search {
    recorder: Arc<Recorder<Observer>>,
    /// The examiner's thread ends when the channel closes.
    examiner: Option<(Sender<()>, JoinHandle<()>)>,
    generation: Generation,
}

/// All that is known so far.
#[derive(Default)]
struct Observer {
    code: Code,
    accesses: Accesses,
    suspects: Suspects,
}

impl Search {
    pub fn start(plan: Plan) -> Result<Self> {
        instruction::check()?;
        let plan = clock::plan(Plan {
            registers: instruction::REGISTERS,
            ..plan
        })?;
        let observer = Observer {
            accesses: Accesses::bounded(),
            ..Observer::default()
        };
        let recorder = Arc::new(Recorder::start(&plan, observer)?);
        let (keep_going, closed) = crossbeam_channel::bounded(0);
        let shared = Arc::clone(&recorder);
        let examine = move || Examiner::new(&shared).run_until(&closed);
        let thread = spawn_without_signals("perfscope-lines", examine).map_err(|error| {
            let cause = format!("cannot start the thread that examines lines: {error}");
            Error::new(ErrorKind::Exhausted, cause)
        })?;
        Ok(Self {
            recorder,
            examiner: Some((keep_going, thread)),
            generation: Generation::current(),
        })
    }

    pub fn stop(mut self) -> Result<Findings> {
        self.dismiss_examiner();
        let take = |observer: &mut Observer, summary| (std::mem::take(observer), summary);
        let (observer, mut summary) = self.recorder.finish(take).ok_or_else(forked)?;
        let outcome = observer.suspects.conclude();
        for (index, event) in summary.events.iter_mut().enumerate() {
            event.period = clock::cpu_nanos(index, event.period);
        }
        summary.coverage.notes.extend(outcome.note);
        Ok(Findings {
            accesses: observer.accesses.into_sorted(),
            verdicts: outcome.verdicts,
            summary,
            obstacle: outcome.obstacle,
            ..Findings::default()
        })
    }

    fn dismiss_examiner(&mut self) {
        match self.examiner.take() {
            Some((keep_going, thread)) if self.generation.is_current() => {
                drop(keep_going);
                drop(thread.join());
            }
            // The thread does not exist in a forked child.
            examiner => std::mem::forget(examiner),
        }
    }
}

impl Drop for Search {
    fn drop(&mut self) {
        self.dismiss_examiner();
    }
}

impl Sink for Observer {
    fn sample(&mut self, sample: &Sample<'_>, machine: &mut Machine) {
        self.suspects.note_running(sample);
        if let Some(access) = self.code.awaited(sample, machine.view(sample.task.pid)) {
            let sample = &Sample {
                period: clock::cpu_nanos(sample.event, sample.period),
                ..sample.clone()
            };
            let line = self.accesses.add(access, Witness::Clock, sample, machine);
            self.suspects.note_touch(line, Touch::new(sample, access));
        }
    }
}
