//! The kernel's settings that bear on counting.

use std::fs;

use crate::{Machine, text};

/// The name and value of each that this system has, with a cure where one gets in the way.
pub(super) fn settings() -> Vec<(&'static str, String)> {
    const NO_USER_ACCESS: &str =
        "0: reads need a system call; `sysctl kernel.perf_user_access=1` spares it";
    const WATCHDOG: &str = "1: it holds a counter; `sysctl kernel.nmi_watchdog=0` frees it";

    let cores = Machine::host().core_names();
    let pmus = match &cores[..] {
        [] => "none".into(),
        cores => text::list(cores),
    };
    let user_access =
        sysctl("perf_user_access").map(|on| if on == "0" { NO_USER_ACCESS.into() } else { on });
    let watchdog = sysctl("nmi_watchdog").filter(|on| on == "1" && !cores.is_empty());
    [
        ("kernel", sysctl("osrelease")),
        ("core PMU", Some(pmus)),
        ("perf_event_paranoid", sysctl("perf_event_paranoid")),
        ("perf_user_access", user_access),
        ("nmi_watchdog", watchdog.map(|_| WATCHDOG.into())),
    ]
    .into_iter()
    .filter_map(|(name, value)| Some((name, value?)))
    .collect()
}

fn sysctl(name: &str) -> Option<String> {
    let text = fs::read_to_string(format!("/proc/sys/kernel/{name}")).ok()?;
    Some(text.trim().to_owned())
}
