//! What is counted instead when the kernel refuses an event.

use super::accounted::Accounted;
use super::attach::{Role, attach};
use super::column::Column;
use super::refusal::Refusal;
use crate::config::debug;
use crate::event::Class;
use crate::{Error, ErrorKind, Event, Scope, Source};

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
