//! The plain layer: counters that the caller owns.

use std::cell::RefCell;
use std::fmt;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use smallvec::SmallVec;

use super::bank::{Bank, CounterId};
use super::column::Column;
use super::coverage::{Coverage, Times};
use super::measurement::Measurement;
use crate::config::{self, Mode};
use crate::sys::{Clock, Descriptor, Generation};
use crate::{Error, ErrorKind, Events, Result, Scope};

/// Counters of the calling thread, which count from [`open`](Self::open) until the drop.
///
/// Each event is a `perf_event_open` of its own, and hardware events are packed into as few
/// kernel groups as fit the PMU. Nothing is recorded in the [`report`](crate::report), and
/// nothing is subtracted.
///
/// ```
/// # if !cfg!(target_os = "linux") { return Ok(()); }
/// let group = perfscope::Group::open(&"task-clock,page-faults,cycles".parse()?)?;
/// std::hint::black_box(vec![1_u8; 1 << 20]);
/// println!("{}", group.read());
/// # Ok::<(), perfscope::Error>(())
/// ```
pub struct Group {
    layout: Arc<[Column]>,
    /// In the order of reading, each with its column.
    counters: Vec<(CounterId, usize)>,
    #[cfg_attr(not(perf_events), expect(dead_code))]
    descriptors: Vec<Rc<[Descriptor]>>,
    state: RefCell<State>,
    generation: Generation,
}

struct State {
    bank: Bank,
    clock: Clock,
    start: Moment,
    /// For each counter, how long the kernel last said that it had been enabled, and when.
    enabled: Vec<(u64, u64)>,
}

#[derive(Default)]
struct Moment {
    wall: u64,
    /// Each counter's count, times and time enabled.
    counts: SmallVec<[(u64, Times, u64); 8]>,
}

impl Group {
    /// [`open`](Self::open), on the PMU as it is.
    pub(crate) fn open_now(events: &Events) -> Result<Self> {
        check_size(events)?;
        let mut bank = Bank::default();
        let slots = bank.open(events);
        let mut counters: Vec<_> = slots
            .iter()
            .enumerate()
            .filter_map(|(at, slot)| Some((slot.counter?, at)))
            .collect();
        let descriptors = counters
            .iter()
            .map(|&(id, _)| bank.descriptors(id))
            .collect();
        counters.sort_unstable();
        let columns: Vec<Column> = slots.into_iter().map(|slot| slot.column).collect();
        check_usable(&columns)?;
        let enabled = vec![(u64::MAX, 0); counters.len()];
        let group = Self {
            layout: columns.into(),
            state: RefCell::new(State {
                bank,
                clock: Clock::get(),
                start: Moment::default(),
                enabled,
            }),
            counters,
            descriptors,
            generation: Generation::current(),
        };
        // The first read takes the faults of our own code.
        group.restart();
        group.read();
        group.restart();
        Ok(group)
    }

    /// What has been counted since the group was opened or [restarted](Self::restart).
    pub fn read(&self) -> Measurement {
        let mut state = self.state.borrow_mut();
        if !self.generation.is_current() {
            return Measurement::absent(Scope::Thread, Duration::ZERO, forked);
        }
        let now = state.moment(&self.counters);
        let mut counts = SmallVec::from_elem((0, Coverage::Partial(0.0)), self.layout.len());
        let stretches = now.counts.iter().zip(&state.start.counts);
        for (&(_, at), (end, start)) in self.counters.iter().zip(stretches) {
            let is_scalable = self.layout[at].is_scalable;
            let coverage = end
                .1
                .since(start.1)
                .coverage(end.2.saturating_sub(start.2), is_scalable);
            counts[at] = (coverage.adjust(end.0.saturating_sub(start.0)), coverage);
        }
        let wall = Duration::from_nanos(now.wall.saturating_sub(state.start.wall));
        let mut measurement = Measurement::new(Scope::Thread, wall, Arc::clone(&self.layout));
        measurement.counts = counts;
        measurement
    }

    /// Makes later reads count from now. It costs one read, and leaves the kernel's counts alone.
    pub fn restart(&self) {
        if self.generation.is_current() {
            let mut state = self.state.borrow_mut();
            state.start = state.moment(&self.counters);
        }
    }

    /// The descriptors, in the order of the events: none for one that perf does not count, and on
    /// a hybrid CPU one for each kind of core.
    #[cfg(perf_events)]
    pub fn fds(&self) -> Vec<std::os::fd::BorrowedFd<'_>> {
        self.descriptors
            .iter()
            .flat_map(|fds| fds.iter())
            .map(std::os::fd::AsFd::as_fd)
            .collect()
    }
}

impl State {
    fn moment(&mut self, counters: &[(CounterId, usize)]) -> Moment {
        let held = self.bank.hold(counters.iter().map(|&(id, _)| id));
        let wall = self.clock.now();
        let counts =
            held.counts()
                .zip(counters)
                .zip(&mut self.enabled)
                .map(|((held, &(id, _)), last)| {
                    // A register is read with no system call only while the thread has stayed on the CPU.
                    let enabled = self.bank.enabled_nanos(id);
                    if enabled != last.0 {
                        *last = (enabled, wall);
                    }
                    (held.0, held.1, enabled + wall.saturating_sub(last.1))
                });
        Moment {
            counts: counts.collect(),
            wall,
        }
    }
}

impl fmt::Debug for Group {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names: Vec<_> = self.layout.iter().map(|column| &column.name).collect();
        f.debug_struct("Group")
            .field("events", &names)
            .finish_non_exhaustive()
    }
}

pub(super) fn forked() -> Error {
    Error::new(
        ErrorKind::NotCounted,
        "its counters belong to the parent process",
    )
    .with_cure("start a new measurement after the fork")
}

pub(super) fn check_size(events: &Events) -> Result<()> {
    const LIMIT: usize = 1024;
    match events.len() {
        0 => Err(Error::invalid("there are no events to count")),
        1..=LIMIT => Ok(()),
        asked => Err(Error::new(
            ErrorKind::Exhausted,
            format!("{asked} events are more than the limit of {LIMIT}"),
        )),
    }
}

pub(super) fn check_usable(columns: &[Column]) -> Result<()> {
    let is_refused =
        config::mode() == Mode::Strict || columns.iter().all(|column| column.source.is_err());
    columns
        .iter()
        .find_map(Column::shortfall)
        .filter(|_| is_refused)
        .map_or(Ok(()), Err)
}
