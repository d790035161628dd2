//! The thread that examines suspect lines, within a budget of the program's time.

use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, RecvTimeoutError};

use super::Observer;
use super::clock::Clock;
use super::examination::Examination;
use super::suspects::{Case, Finding};
use super::traps::Design;
use crate::config::debug;
use crate::memory::take_turn_at_slots;
use crate::sample::recorder::Recorder;
use crate::sys::sampling::{is_runnable, prefer_short_turns};
use crate::{Error, Result, Scope, sys};

/// How often the samples are looked at.
const INTERVAL: Duration = Duration::from_millis(20);

/// The share of time that examinations may take from the program, and while pulses take some too.
const ALLOWANCE: f64 = 0.02;
const ALLOWANCE_BESIDE_PULSES: f64 = 0.01;

/// How many seconds of the allowance can be saved up, and are there at the start.
const MOST_SAVED: f64 = 0.005;

/// How many threads are watched at once.
const MOST_THREADS: usize = 8;

pub(super) struct Examiner<'a> {
    recorder: &'a Recorder<Observer>,
    design: Option<Design>,
    /// In seconds.
    saved: f64,
    /// How many examinations there have been.
    round: usize,
}

impl<'a> Examiner<'a> {
    pub fn new(recorder: &'a Recorder<Observer>) -> Self {
        Self {
            recorder,
            design: None,
            saved: MOST_SAVED,
            round: 0,
        }
    }

    pub fn run_until(mut self, closed: &Receiver<()>) {
        prefer_short_turns();
        let (mut last, mut wait) = (Instant::now(), INTERVAL);
        let mut clock = Clock::new(self.recorder);
        while closed.recv_timeout(wait) == Err(RecvTimeoutError::Timeout) {
            clock.beat();
            let elapsed = std::mem::replace(&mut last, Instant::now()).elapsed();
            let allowance = match clock.is_pulsing() {
                true => ALLOWANCE_BESIDE_PULSES,
                false => ALLOWANCE,
            };
            self.saved = (self.saved + allowance * elapsed.as_secs_f64()).min(MOST_SAVED);
            let can_afford = self.saved > 0.0;
            let case = self.recorder.visit(|observer, _| {
                observer.suspects.forget_the_cold(sys::monotonic_nanos());
                observer.suspects.call_roll();
                can_afford.then(|| observer.suspects.next_case()).flatten()
            });
            wait = match case.flatten() {
                Some(case) => {
                    self.handle(&case);
                    Duration::ZERO
                }
                None => INTERVAL,
            };
        }
    }

    fn handle(&mut self, case: &Case) {
        let own_nanos = || sys::cpu_nanos(Scope::Thread).unwrap_or(0);
        let (start, mut delay) = (own_nanos(), Duration::ZERO);
        let finding = (self.examine(case, &mut delay)).unwrap_or_else(Finding::Failed);
        let cost = Duration::from_nanos(own_nanos().saturating_sub(start)) + delay;
        self.saved -= cost.as_secs_f64();
        self.round += 1;
        debug!(
            "line {:#x}: {finding:?}, at a cost of {cost:?}",
            case.line.start
        );
        (self.recorder).visit(|observer, _| observer.suspects.close_case(case.line, finding));
    }

    /// `delay` gets the time for which traps held the program up.
    fn examine(&mut self, case: &Case, delay: &mut Duration) -> Result<Finding> {
        let threads = choose_threads(case, self.round)?;
        if threads.len() < 2 {
            return Ok(match case.had_company() {
                true => Finding::Starved,
                false => Finding::Cleared,
            });
        }
        let _turn = take_turn_at_slots();
        let design = match &mut self.design {
            Some(design) => design,
            unknown => unknown.insert(Design::calibrated()?),
        };
        let mut examination = Examination::open(design, self.recorder, case, &threads)?;
        let finding = examination.run();
        *delay = examination.delay;
        finding
    }
}

/// The threads that were sampled at the line, and then others that are busy: a writer need not
/// show in any sample. If there are too many, each `round` takes different ones.
fn choose_threads(case: &Case, round: usize) -> Result<Vec<u32>> {
    let mut threads = sys::thread_ids()
        .map_err(|error| Error::io("cannot list the threads in /proc/self/task", &error))?;
    let own = sys::thread_id();
    threads.retain(|&tid| tid != own);
    // The newest come first, since they may not have been sampled yet.
    threads.reverse();
    let (mut there, mut others): (Vec<_>, Vec<_>) =
        (threads.into_iter()).partition(|&tid| case.latest_of(tid).is_some());
    for threads in [&mut there, &mut others] {
        if threads.len() >= MOST_THREADS {
            let turn = round * MOST_THREADS / 2 % threads.len();
            threads.rotate_left(turn);
        }
    }
    others.sort_by_key(|tid| !case.running.contains_key(tid));
    there.truncate(MOST_THREADS - others.len().min(MOST_THREADS / 2));
    let busy = (others.into_iter().take(4 * MOST_THREADS))
        .filter(|&tid| case.running.contains_key(&tid) || is_runnable(tid));
    Ok(there.into_iter().chain(busy).take(MOST_THREADS).collect())
}
