//! The settings and hardware that decide what can be counted here.

use std::fs;

use once_cell::race::OnceBool;

/// The number in `/proc/sys/kernel/<name>`.
pub(crate) fn sysctl(name: &str) -> Option<i64> {
    fs::read_to_string(format!("/proc/sys/kernel/{name}"))
        .ok()?
        .trim()
        .parse()
        .ok()
}

/// A release of Linux, such as `(5, 13)`.
pub(crate) type Release = (u32, u32);

/// Only to explain a refusal: distributions add features to old releases.
pub(crate) fn is_older_than(release: Release) -> bool {
    let text = fs::read_to_string("/proc/sys/kernel/osrelease").unwrap_or_default();
    let mut numbers = (text.split(|c: char| !c.is_ascii_digit())).map_while(|n| n.parse().ok());
    (numbers.next().zip(numbers.next())).is_some_and(|running| running < release)
}

/// Whether a seccomp filter judges this thread's system calls.
pub(crate) fn is_filtered() -> bool {
    thread_status("Seccomp:").is_some_and(|mode| mode == "2")
}

/// What follows `label` in this thread's `status` file.
pub(crate) fn thread_status(label: &str) -> Option<String> {
    let status = fs::read("/proc/thread-self/status").ok()?;
    let status = String::from_utf8_lossy(&status);
    let value = status.lines().find_map(|line| line.strip_prefix(label))?;
    Some(value.trim().to_owned())
}

/// Whether Valgrind runs this process. It would raise `SIGILL` at a read of a counter's register.
pub(crate) fn is_under_valgrind() -> bool {
    static IS_UNDER: OnceBool = OnceBool::new();
    IS_UNDER.get_or_init(|| {
        fs::read_to_string("/proc/self/maps")
            .is_ok_and(|maps| maps.contains("/vgpreload_") || maps.contains("/valgrind/"))
    })
}

/// Whether sysfs shows that the CPU has no counters. False where sysfs cannot be read.
pub(crate) fn lacks_pmu() -> bool {
    static LACKS: OnceBool = OnceBool::new();
    LACKS.get_or_init(|| {
        fs::read_dir("/sys/bus/event_source/devices").is_ok_and(|pmus| {
            !pmus.flatten().any(|pmu| {
                matches!(pmu.file_name().to_str(), Some("cpu" | "cpum_cf"))
                    || pmu.path().join("cpus").exists()
            })
        })
    })
}

/// Whether the CPU's timer is one clock for all CPUs. The kernel tests that where it can, and
/// stops offering a TSC that fails.
pub(crate) fn is_timer_trusted(is_steady: bool) -> bool {
    let read = |name| {
        fs::read_to_string(format!(
            "/sys/devices/system/clocksource/clocksource0/{name}"
        ))
        .ok()
    };
    let has_tsc = |sources: String| sources.split_whitespace().any(|source| source == "tsc");
    if !cfg!(target_arch = "x86_64") {
        return is_steady;
    }
    read("current_clocksource").is_some_and(has_tsc)
        || is_steady && read("available_clocksource").is_none_or(has_tsc)
}
