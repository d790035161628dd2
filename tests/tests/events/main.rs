//! Event names, there and back, and what they count.
#![cfg(target_os = "linux")]

mod data;
mod fixture;
mod grammar;
mod live;
mod machines;
mod metrics;
mod pmu;
mod round_trip;
mod support;
mod timers;
mod tools;

use perf_event_open_sys::bindings::perf_event_attr;

/// The fields of an attr that select an event.
#[derive(Debug, PartialEq)]
struct Fields {
    kind: u32,
    configs: [u64; 4],
    bp_type: u32,
    flags: Vec<String>,
}

fn fields(attr: &perf_event_attr) -> Fields {
    let bits = [
        ("exclude_user", attr.exclude_user()),
        ("exclude_kernel", attr.exclude_kernel()),
        ("exclude_hv", attr.exclude_hv()),
        ("exclude_idle", attr.exclude_idle()),
        ("exclude_host", attr.exclude_host()),
        ("exclude_guest", attr.exclude_guest()),
        ("pinned", attr.pinned()),
        ("exclusive", attr.exclusive()),
    ];
    let set = bits
        .iter()
        .filter(|(_, bit)| *bit != 0)
        .map(|(name, _)| name.to_string());
    let precise = (attr.precise_ip() != 0).then(|| format!("precise_ip={}", attr.precise_ip()));
    Fields {
        kind: attr.type_,
        configs: [attr.config, attr.config1, attr.config2, attr.config3],
        bp_type: attr.bp_type,
        flags: set.chain(precise).collect(),
    }
}

fn names<'a>(events: impl IntoIterator<Item = &'a perfscope::Event>) -> Vec<String> {
    events.into_iter().map(ToString::to_string).collect()
}
