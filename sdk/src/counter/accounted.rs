//! The events that the kernel keeps count of for every thread, asked or not.

use once_cell::race::OnceBox;

use crate::event::Timer;
use crate::{Event, Scope, sys};

/// An event that the kernel also counts with no descriptor.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Accounted {
    TaskClock,
    PageFaults,
    ContextSwitches,
    MinorFaults,
    MajorFaults,
    Wall,
    UserTime,
    SystemTime,
}

impl Accounted {
    const ALL: [(Self, &str); 8] = [
        (Self::TaskClock, "task-clock"),
        (Self::PageFaults, "page-faults"),
        (Self::ContextSwitches, "context-switches"),
        (Self::MinorFaults, "minor-faults"),
        (Self::MajorFaults, "major-faults"),
        (Self::Wall, "duration_time"),
        (Self::UserTime, "user_time"),
        (Self::SystemTime, "system_time"),
    ];

    pub fn event(self) -> &'static Event {
        static EVENTS: OnceBox<[Event; 8]> = OnceBox::new();
        let parse = |(_, name): (Self, &str)| name.parse().expect("a generic name");
        &EVENTS.get_or_init(|| Box::new(Self::ALL.map(parse)))[self as usize]
    }

    pub fn of(event: &Event) -> Option<Self> {
        match event.timer() {
            Some(Timer::Wall) => Some(Self::Wall),
            Some(Timer::User) => Some(Self::UserTime),
            Some(Timer::System) => Some(Self::SystemTime),
            None => (Self::ALL.iter().map(|&(kind, _)| kind)).find(|kind| kind.event() == event),
        }
    }

    pub fn read(self, scope: Scope) -> Option<u64> {
        let usage = || sys::usage(scope);
        match self {
            Self::TaskClock => sys::cpu_nanos(scope),
            Self::PageFaults => Some(usage()?.faults()),
            Self::ContextSwitches => Some(usage()?.switches),
            Self::MinorFaults => Some(usage()?.minor_faults),
            Self::MajorFaults => Some(usage()?.major_faults),
            Self::Wall => Some(sys::Clock::get().now()),
            Self::UserTime => Some(usage()?.user_nanos),
            Self::SystemTime => Some(usage()?.system_nanos),
        }
    }
}
