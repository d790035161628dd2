//! Opening an event for counting, and what to do when the kernel refuses.

use once_cell::race::OnceBox;

use super::column::Column;
use super::refusal::Refusal;
use crate::config::debug;
use crate::event::{Class, Timer};
use crate::sys::{self, Descriptor};
use crate::{Error, ErrorKind, Event, Scope, Source};

/// How an event is to be read.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(not(perf_events), expect(dead_code))]
pub(super) enum Role<'a> {
    /// By its ring's head, which moves 8 bytes for each event, and for each switch in or out.
    Ring { with_switches: bool },
    /// As a group's first, which starts disabled: a member that joins a running leader can read 0.
    Leader,
    /// With the leader that has these descriptors.
    Member(&'a [Descriptor]),
    /// On another thread, and those that it starts. It starts disabled.
    Inherited { thread: u32 },
}

/// Opens each part of `event`. Their counts add up.
#[cfg(perf_events)]
pub(super) fn attach(event: &Event, role: Role) -> Result<Vec<Descriptor>, Refusal> {
    use perf_event_open_sys::bindings::*;

    use super::open::{Target, open};

    const TIMES: u32 = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
    let parts = event.parts();
    let is_summed = parts.len() > 1;
    let open_part = |(lane, (mut attr, cpu)): (usize, (perf_event_attr, _))| {
        let mut target = Target {
            cpu,
            ..Target::default()
        };
        attr.read_format = TIMES.into();
        attr.sample_period = 0;
        attr.set_freq(0);
        attr.set_precise_ip(0);
        if event.class() == Class::Clock {
            // A clock counts the same either way, and this needs no privilege.
            attr.set_exclude_kernel(1);
        }
        match role {
            Role::Ring { with_switches } => {
                attr.sample_period = 1;
                attr.set_write_backward(1);
                attr.set_watermark(1);
                attr.wakeup_watermark = u32::MAX;
                attr.set_context_switch(with_switches.into());
            }
            Role::Leader => {
                attr.set_disabled(1);
                // Without this, arm64 leaves a disabled leader out when it checks that a group fits.
                attr.set_enable_on_exec(1);
            }
            Role::Member(leaders) => {
                target.leader = Some(leaders.get(lane).ok_or(Refusal::Errno(libc::EINVAL))?);
            }
            Role::Inherited { thread } => {
                target.thread = thread;
                attr.set_disabled(1);
                attr.set_inherit(1);
                attr.set_inherit_thread(1);
            }
        }
        if matches!(role, Role::Leader | Role::Member(_)) {
            attr.read_format |= u64::from(PERF_FORMAT_GROUP);
            // On big.LITTLE, a read that races a move to the other kind of core would trap.
            if cfg!(target_arch = "aarch64")
                && event.class() == Class::Hardware
                && attr.config1 == 0
                && !is_summed
                && event.covers_all_cpus()
            {
                const ASK_FOR_USER_ACCESS: u64 = 1 << 1;
                attr.config1 = ASK_FOR_USER_ACCESS;
            }
        }
        let needs = match role {
            Role::Ring { .. } => (4, 7),
            Role::Inherited { .. } => (5, 13),
            _ => (0, 0),
        };
        open(event, &attr, target).map_err(|refusal| match refusal {
            Refusal::Errno(libc::EINVAL) if sys::host::is_older_than(needs) => {
                Refusal::OlderThan(needs)
            }
            _ => refusal,
        })
    };
    parts.into_iter().enumerate().map(open_part).collect()
}

#[cfg(not(perf_events))]
pub(super) fn attach(_event: &Event, _role: Role) -> Result<Vec<Descriptor>, Refusal> {
    Err(Refusal::NotLinux)
}

/// An event that opened, perhaps as its user-only form.
pub(super) struct Opened<T> {
    pub handle: T,
    pub event: Event,
    pub column: Column,
}

/// Opens `asked`, or where the kernel's side is forbidden and can be left out, its `:u` form.
pub(super) fn with_user_fallback<T>(
    asked: &Event,
    mut open: impl FnMut(&Event) -> Result<T, Refusal>,
) -> Result<Opened<T>, Error> {
    if asked.is_kernel_only() && asked.excludes_kernel() {
        let why = Error::invalid("it happens only in the kernel, so `:u` would always read 0");
        return Err(why.with_cure("leave out the modifier"));
    }
    let column = || Column {
        is_scalable: asked.class() == Class::Hardware && asked.covers_all_cpus(),
        ..Column::new(asked, Ok(Source::Perf))
    };
    let refusal = match open(asked) {
        Ok(handle) => {
            return Ok(Opened {
                handle,
                event: asked.clone(),
                column: column(),
            });
        }
        Err(refusal) => refusal,
    };
    let user_only = asked
        .user_only()
        .filter(|_| refusal.is_permission() && asked.class() != Class::Clock);
    let Some(event) = user_only else {
        return Err(refusal.explain(asked));
    };
    let handle = open(&event).map_err(|refusal| refusal.explain(&event))?;
    let why = refusal.explain(asked);
    debug!("{asked}: falling back to {event}: {}", why.cause());
    Ok(Opened {
        handle,
        column: column().fallen_back(&event, why),
        event,
    })
}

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

/// The column of an event that perf refused: counted with no descriptor, if that can be done.
pub(super) fn without_descriptor(event: &Event, why: Error) -> (Option<Accounted>, Column) {
    let is_wanted = why.kind() != ErrorKind::NotCounted;
    let Some(kind) =
        Accounted::of(event).filter(|kind| is_wanted && kind.read(Scope::Thread).is_some())
    else {
        debug!("{event}: unavailable: {}", why.cause());
        return (None, Column::new(event, Err(why)));
    };
    let source = match kind {
        Accounted::TaskClock => Source::CpuClock,
        Accounted::Wall => Source::WallClock,
        _ => Source::Rusage,
    };
    if event.timer().is_some() {
        return (Some(kind), Column::new(event, Ok(source)));
    }
    debug!("{event}: falling back to {source}: {}", why.cause());
    (
        Some(kind),
        Column::new(event, Ok(source)).fallen_back(event, why),
    )
}

/// Why `event` may not count the kernel's side, if that is so.
pub(super) fn kernel_side_refusal(event: &Event) -> Option<Error> {
    let refusal = attach(event, Role::Leader)
        .err()
        .filter(|refusal| refusal.is_permission())?;
    Some(refusal.explain(event))
}
