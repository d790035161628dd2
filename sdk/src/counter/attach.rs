//! Opening an event for counting.

use super::refusal::Refusal;
use crate::Event;
use crate::sys::Descriptor;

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
    use crate::event::Class;
    use crate::sys::host;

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
            Refusal::Errno(libc::EINVAL) if host::is_older_than(needs) => Refusal::OlderThan(needs),
            _ => refusal,
        })
    };
    parts.into_iter().enumerate().map(open_part).collect()
}

#[cfg(not(perf_events))]
pub(super) fn attach(_event: &Event, _role: Role) -> Result<Vec<Descriptor>, Refusal> {
    Err(Refusal::NotLinux)
}
