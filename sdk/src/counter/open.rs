//! The one call of `perf_event_open`, and its log.

use std::os::fd::{AsFd, AsRawFd};

use log::Level;
use perf_event_open_sys::bindings::perf_event_attr;

use super::refusal::Refusal;
use crate::config::{self, Mode, debug};
use crate::sys::{Descriptor, OPEN_FLAGS, OpenFailure};

/// Whom an event counts, and where.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Target<'a> {
    /// A thread's id, or 0 for the calling thread.
    pub thread: u32,
    pub cpu: Option<u32>,
    pub leader: Option<&'a Descriptor>,
}

/// Opens `attr`, which is one of the parts of `event` with the caller's own settings added.
pub(crate) fn open(
    event: &crate::Event,
    attr: &perf_event_attr,
    target: Target,
) -> Result<Descriptor, Refusal> {
    if config::mode() == Mode::Off {
        return Err(Refusal::Off);
    }
    if event.timer().is_some() {
        return Err(Refusal::Errno(libc::EOPNOTSUPP));
    }
    if config::is_logged(Level::Trace) {
        trace_attr(event, attr);
    }
    let pid = target.thread as i32;
    let cpu = target.cpu.map_or(-1, |cpu| cpu as i32);
    let group_fd = target
        .leader
        .map_or(-1, |leader| leader.as_fd().as_raw_fd());
    let opened = Descriptor::open(attr, pid, cpu, group_fd);
    let log_call = |outcome: std::fmt::Arguments| {
        debug!(
            "sys_perf_event_open: pid {pid}  cpu {cpu}  group_fd {group_fd}  flags {OPEN_FLAGS:#x} \
             {outcome}  ({event})"
        );
    };
    match opened {
        Ok(descriptor) => {
            log_call(format_args!("= {}", descriptor.as_fd().as_raw_fd()));
            Ok(descriptor)
        }
        Err(OpenFailure::Errno(errno)) => {
            log_call(format_args!(" sys_perf_event_open failed, error -{errno}"));
            Err(Refusal::Errno(errno))
        }
        Err(OpenFailure::OverBudget) => Err(Refusal::OverBudget),
    }
}

fn trace_attr(event: &crate::Event, attr: &perf_event_attr) {
    let trace = |line: std::fmt::Arguments| config::write_log(Level::Trace, line);
    let in_short = |n: u64| {
        if n < 10 {
            n.to_string()
        } else {
            format!("{n:#x}")
        }
    };
    trace(format_args!(
        "Event: {event} (type {}, config {})",
        attr.type_,
        in_short(attr.config)
    ));
    macro_rules! non_zero {
        ($($field:ident $(($($none:tt)*))?),* $(,)?) => {$(
            let value = attr.$field $(($($none)*))? as u64;
            if value != 0 {
                let name = stringify!($field).trim_end_matches('_');
                trace(format_args!("  {name:<20} {}", in_short(value)));
            }
        )*};
    }
    non_zero! {
        type_, size, config, sample_period, sample_type, read_format, disabled(), inherit(),
        pinned(), exclusive(), exclude_user(), exclude_kernel(), exclude_hv(), exclude_idle(),
        mmap(), comm(), freq(), enable_on_exec(), task(), watermark(), precise_ip(), mmap_data(),
        sample_id_all(), exclude_host(), exclude_guest(), exclude_callchain_kernel(),
        exclude_callchain_user(), mmap2(), comm_exec(), use_clockid(), context_switch(),
        write_backward(), build_id(), inherit_thread(), remove_on_exec(), wakeup_watermark, bp_type,
        config1, config2, branch_sample_type, sample_regs_user, sample_stack_user, clockid,
        sample_regs_intr, sample_max_stack, config3,
    }
}
