//! Presets: `@cache` and the like, each the inputs of a few derived metrics.

use super::Machine;
use super::spelling::{same_name, unknown};
use crate::{Error, ErrorKind, Result};

/// Names and their lists. `@topdown` has none here, since it depends on the CPU.
pub(super) const PRESETS: &[(&str, &str)] = &[
    ("ipc", "cycles,instructions"),
    (
        "cache",
        "instructions,cache-references,cache-misses,L1-dcache-loads,L1-dcache-load-misses",
    ),
    ("branch", "instructions,branches,branch-misses"),
    (
        "tlb",
        "instructions,dTLB-loads,dTLB-load-misses,iTLB-load-misses",
    ),
    (
        "stalls",
        "cycles,stalled-cycles-frontend,stalled-cycles-backend",
    ),
    ("faults", "page-faults,minor-faults,major-faults"),
    ("sched", "context-switches,cpu-migrations"),
    ("topdown", ""),
];

/// The sysfs events for top-down level 1: since Ice Lake, on Atom cores, and on earlier CPUs.
const TOPDOWN: &[&[&str]] = &[
    &[
        "slots",
        "topdown-retiring",
        "topdown-bad-spec",
        "topdown-fe-bound",
        "topdown-be-bound",
    ],
    &[
        "topdown-retiring",
        "topdown-bad-spec",
        "topdown-fe-bound",
        "topdown-be-bound",
    ],
    &[
        "topdown-total-slots",
        "topdown-slots-issued",
        "topdown-slots-retired",
        "topdown-fetch-bubbles",
        "topdown-recovery-bubbles",
    ],
];

pub(super) fn expand(machine: &Machine, name: &str) -> Result<String> {
    match PRESETS.iter().find(|(known, _)| same_name(known, name)) {
        Some(("topdown", _)) => topdown(machine),
        Some((_, list)) => Ok((*list).into()),
        None => {
            let names: Vec<_> = PRESETS.iter().map(|(name, _)| format!("@{name}")).collect();
            Err(unknown(
                "preset",
                &format!("@{name}"),
                &names,
                &format!("use one of {}", names.join(", ")),
            ))
        }
    }
}

/// One group for each core PMU that offers it: slots on different kinds of core do not add up.
fn topdown(machine: &Machine) -> Result<String> {
    let groups = machine.cores().iter().filter_map(|pmu| {
        let names = TOPDOWN
            .iter()
            .find(|names| names.iter().all(|name| pmu.alias(name).is_some()))?;
        let events: Vec<_> = names
            .iter()
            .map(|name| format!("{}/{name}/", pmu.name))
            .collect();
        Some(format!("{{{}}}", events.join(",")))
    });
    let list = groups.collect::<Vec<_>>().join(",");
    if list.is_empty() {
        let error = Error::new(
            ErrorKind::Unsupported,
            "this CPU has no top-down events in sysfs",
        );
        return Err(error.with_cure("try `@stalls`"));
    }
    Ok(list)
}
