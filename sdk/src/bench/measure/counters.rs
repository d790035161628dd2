//! The meter of the real machine.

use super::{Counts, Meter};
use crate::counter::{WALL, name_of};
use crate::sys::Clock;
use crate::{Error, ErrorKind, Events, Group, Measurement, Process, Reading, Result, Scope};
use crate::{Unit, Value, text};

/// Counts wall time, and after it each event of a list.
pub(in crate::bench) struct Counters {
    open: Result<Open>,
    /// For each column, the name of what was opened, and its unit.
    pub columns: Vec<(String, Unit)>,
    clock: Clock,
    started: u64,
}

enum Open {
    Thread(Box<Group>),
    /// With its counts at the start.
    Process(Process, Box<Measurement>),
}

impl Counters {
    /// Whatever cannot be opened has an error in place of each count.
    pub fn open(events: &Events, scope: Scope) -> Self {
        let mut counters = Self::open_as_asked(events, scope);
        // The thread's regions may hold the whole PMU. A pinned event goes before theirs.
        if events.len() == 1
            && counters.is_crowded()
            && let Ok(pinned) = format!("{{{events}}}:D").parse()
            && let mut pinned = Self::open_as_asked(&pinned, scope)
            && pinned.probe().iter().all(Result::is_ok)
        {
            counters.open = pinned.open;
        }
        counters
    }

    fn open_as_asked(events: &Events, scope: Scope) -> Self {
        let open = match scope {
            Scope::Thread => Group::open(events).map(|group| Open::Thread(group.into())),
            Scope::Process => Process::start(events).map(|process| {
                let start = process.read().into();
                Open::Process(process, start)
            }),
        };
        let mut columns = vec![(WALL.to_owned(), Unit::Nanoseconds)];
        match &open {
            Ok(open) => columns.extend(open.read().readings().map(|it| (it.name, it.unit))),
            Err(_) => columns.extend(events.iter().map(|event| (name_of(event), Unit::Count))),
        }
        // The error names the first event, and those who report it name each.
        let open = open.map_err(|why| {
            let subject = format!("{}: ", columns.get(1).map_or("", |column| &column.0));
            let cause = why.cause().strip_prefix(&subject).unwrap_or(why.cause());
            let bare = Error::new(why.kind(), cause);
            why.cure().into_iter().fold(bare, Error::with_cure)
        });
        Self {
            open,
            columns,
            clock: Clock::get(),
            started: 0,
        }
    }

    /// The counts of no work, which show what can be counted.
    pub fn probe(&mut self) -> Counts {
        self.start();
        self.stop()
    }

    pub fn is_crowded(&mut self) -> bool {
        self.probe().iter().any(Self::lacked_room)
    }

    /// Whether an event might be counted if it had fewer companions.
    pub fn lacked_room<T>(count: &Result<T>) -> bool {
        let kind = count.as_ref().err().map(Error::kind);
        matches!(kind, Some(ErrorKind::NotCounted | ErrorKind::Exhausted))
    }
}

impl Open {
    fn read(&self) -> Measurement {
        match self {
            Self::Thread(group) => group.read(),
            Self::Process(process, _) => process.read(),
        }
    }
}

impl Meter for Counters {
    fn start(&mut self) {
        match &mut self.open {
            Ok(Open::Thread(group)) => group.restart(),
            Ok(Open::Process(process, start)) => **start = process.read(),
            Err(_) => {}
        }
        self.started = self.clock.now();
    }

    fn stop(&mut self) -> Counts {
        let wall = self.clock.now().saturating_sub(self.started);
        let end = self.open.as_ref().map(|open| (open, open.read()));
        let mut counts = vec![Ok(wall as f64)];
        match end {
            Ok((Open::Thread(_), end)) => counts.extend(end.readings().map(whole)),
            Ok((Open::Process(_, start), end)) => {
                let ends = start.readings().zip(end.readings());
                counts.extend(ends.map(|(start, end)| Ok(whole(end)? - whole(start)?)));
            }
            Err(why) => counts.resize(self.columns.len(), Err(why.clone())),
        }
        counts
    }
}

/// A benchmark never shows an estimate.
fn whole(reading: Reading) -> Result<f64> {
    match reading.value {
        Value::Counted(count) => Ok(count as f64),
        Value::Unavailable(why) => Err(why),
        Value::Scaled { coverage, .. } | Value::Partial { coverage, .. } => {
            let share = text::percent(coverage);
            let cause = format!("it was counted for only {share} of the time");
            Err(Error::new(ErrorKind::NotCounted, cause))
        }
    }
}
