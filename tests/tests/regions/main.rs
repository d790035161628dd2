//! Regions, groups and reports, against work whose cost is known.

#![cfg(target_os = "linux")]

mod counts;
mod environment;
mod futures;
mod groups;
mod guards;
mod log;
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
mod pmu;
mod reports;
#[cfg(feature = "tracing")]
mod spans;
mod tools;
mod tree;

/// Calls, and total and exclusive page faults.
fn faults(region: &str) -> (u64, u64, u64) {
    let report = perfscope::report();
    let region = report
        .region(region)
        .unwrap_or_else(|| panic!("no {region} in {report:?}"));
    (
        region.calls(),
        region.total("page-faults").unwrap(),
        region.exclusive("page-faults").unwrap(),
    )
}
