//! Why an event did not open, and what would cure it.

use crate::{Error, ErrorKind, Event};

/// A failed open. It is cheap; [`explain`](Self::explain) looks into the cause.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Refusal {
    #[cfg(perf_events)]
    Off,
    #[cfg(perf_events)]
    OverBudget,
    #[cfg(perf_events)]
    Errno(i32),
    /// The kernel lacks a flag that came with this release.
    #[cfg(perf_events)]
    OlderThan(crate::sys::host::Release),
    #[cfg(not(perf_events))]
    NotLinux,
}

impl Refusal {
    /// Whether the same event might open for user space alone.
    pub fn is_permission(self) -> bool {
        #[cfg(perf_events)]
        return matches!(self, Self::Errno(libc::EACCES | libc::EPERM));
        #[cfg(not(perf_events))]
        false
    }

    /// Whether the same event might open in a smaller group.
    pub fn may_be_full_group(self) -> bool {
        #[cfg(perf_events)]
        return matches!(self, Self::Errno(libc::EINVAL | libc::ENOSPC | libc::E2BIG));
        #[cfg(not(perf_events))]
        false
    }

    /// Whether the thread to be counted has ended.
    pub fn is_ended_thread(self) -> bool {
        #[cfg(perf_events)]
        return self == Self::Errno(libc::ESRCH);
        #[cfg(not(perf_events))]
        false
    }

    /// The cause and its cure. It does not name the event, so that equal causes compare equal.
    #[cfg_attr(not(perf_events), expect(unused_variables))]
    pub fn explain(self, event: &Event) -> Error {
        match self {
            #[cfg(perf_events)]
            Self::Off => switched_off(),
            #[cfg(perf_events)]
            _ if event.class() == crate::event::Class::Hardware
                && crate::sys::host::lacks_pmu() =>
            {
                Error::new(
                    ErrorKind::Unsupported,
                    "this machine has no PMU (virtual machines often hide it)",
                )
                .with_cure("run on bare metal, or on a VM type that exposes performance counters")
            }
            #[cfg(perf_events)]
            Self::OverBudget => Error::new(
                ErrorKind::Exhausted,
                "perfscope holds its share of descriptors, a quarter of the limit",
            )
            .with_cure("raise the limit with `ulimit -n`"),
            #[cfg(perf_events)]
            Self::OlderThan(release) => linux::too_old(release),
            #[cfg(perf_events)]
            Self::Errno(errno) => {
                let obstacle = event
                    .obstacle()
                    .filter(|_| matches!(errno, libc::EINVAL | libc::EOPNOTSUPP));
                obstacle.unwrap_or_else(|| linux::explain(errno, event))
            }
            #[cfg(not(perf_events))]
            Self::NotLinux => Error::new(
                ErrorKind::Unsupported,
                "counters need Linux, on a 64-bit CPU or x86",
            ),
        }
    }
}

pub(crate) fn switched_off() -> Error {
    let error = Error::new(ErrorKind::NotCounted, "perfscope is switched off");
    error.with_cure(match cfg!(perfscope_off) {
        true => "build without `--cfg perfscope_off`",
        false => "unset PERFSCOPE, or call `set_mode(Mode::On)`",
    })
}

#[cfg(perf_events)]
pub(crate) use linux::explain_mapping;

#[cfg(not(perf_events))]
pub(crate) fn explain_mapping(error: &std::io::Error) -> Error {
    Error::io("cannot map the event", error)
}

#[cfg(perf_events)]
mod linux {
    use std::io;

    use super::*;
    use crate::event::Class;
    use crate::sys::host;

    pub(super) fn explain(errno: i32, event: &Event) -> Error {
        use ErrorKind::{Exhausted, Unsupported};
        /// Before it, AMD's IBS could only follow a CPU.
        const IBS_FOR_THREADS: host::Release = (6, 2);
        let is_breakpoint = event.class() == Class::Breakpoint;
        match errno {
            libc::EPERM | libc::ENOSYS if host::is_filtered() => filtered(),
            libc::EACCES | libc::EPERM => forbidden(event),
            libc::ENOSYS => Error::new(Unsupported, "this kernel has no perf_event_open")
                .with_cure("run on a kernel built with CONFIG_PERF_EVENTS"),
            libc::EMFILE | libc::ENFILE => Error::new(Exhausted, "no descriptor is free")
                .with_cure("raise the limit with `ulimit -n`"),
            libc::ENOSPC if is_breakpoint => {
                Error::new(Exhausted, "all of the CPU's breakpoint slots are taken")
                    .with_cure("watch fewer addresses at a time (x86 has four slots)")
            }
            libc::EINVAL if is_breakpoint => {
                Error::invalid("this CPU cannot watch that address with that length and access")
                    .with_cure("watch 1, 2, 4 or 8 bytes of this process, or `x` with no length")
            }
            libc::EINVAL
                if event.to_string().starts_with("ibs_")
                    && host::is_older_than(IBS_FOR_THREADS) =>
            {
                too_old(IBS_FOR_THREADS)
            }
            libc::EINVAL if event.class() == Class::Other && event.excludes_kernel() => {
                Error::new(Unsupported, "its PMU refuses it for user space alone").with_cure(
                    "ask with no modifier, as root or after `sysctl kernel.perf_event_paranoid=1`",
                )
            }
            libc::EBUSY => Error::new(Exhausted, "another program holds the PMU for itself")
                .with_cure("stop that profiler"),
            libc::ENOENT | libc::ENODEV | libc::EOPNOTSUPP => {
                Error::new(Unsupported, "this CPU or kernel has no such event")
                    .with_cure("choose one that `perfscope list` shows")
            }
            _ => {
                let error = io::Error::from_raw_os_error(errno);
                Error::new(
                    Unsupported,
                    format!("the kernel refuses it for a thread: {error}"),
                )
                .with_cure("see the request with PERFSCOPE_LOG=trace")
            }
        }
    }

    pub(super) fn too_old((major, minor): host::Release) -> Error {
        let cause = "this kernel is too old to count it in that way";
        Error::new(ErrorKind::Unsupported, cause)
            .with_cure(format!("run on Linux {major}.{minor} or later"))
    }

    fn filtered() -> Error {
        Error::new(
            ErrorKind::PermissionDenied,
            "a seccomp filter refuses perf_event_open",
        )
        .with_cure("allow that call in the sandbox (in Docker, `--cap-add PERFMON`)")
    }

    fn forbidden(event: &Event) -> Error {
        let counts_user_only = event.excludes_kernel() || event.class() == Class::Clock;
        let (allowed, what) = match counts_user_only {
            true => (2, "all counting"),
            false => (1, "counting in the kernel"),
        };
        match host::sysctl("perf_event_paranoid") {
            Some(level) if level > allowed => {
                // CAP_PERFMON came with Linux 5.8, and does not lift the level that Debian adds.
                let capability = match level > 2 || host::is_older_than((5, 8)) {
                    true => "CAP_SYS_ADMIN",
                    false => "CAP_PERFMON",
                };
                let cause = format!("kernel.perf_event_paranoid is {level}, which forbids {what}");
                Error::new(ErrorKind::PermissionDenied, cause).with_cure(format!(
                    "run `sysctl kernel.perf_event_paranoid={allowed}`, or grant {capability}"
                ))
            }
            _ if host::is_filtered() => filtered(),
            _ => Error::new(
                ErrorKind::PermissionDenied,
                "the system's security policy forbids it",
            )
            .with_cure("grant CAP_PERFMON, or allow perf_event in SELinux or AppArmor"),
        }
    }

    /// Why an event's page or ring could not be mapped.
    pub(crate) fn explain_mapping(error: &io::Error) -> Error {
        if error.raw_os_error() != Some(libc::EPERM) {
            return Error::io("cannot map the event", error);
        }
        Error::new(ErrorKind::Exhausted, "this user's locked memory is used up")
            .with_cure("raise `ulimit -l` or kernel.perf_event_mlock_kb")
    }
}
