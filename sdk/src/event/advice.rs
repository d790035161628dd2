//! What to tell someone whose name was not found.

use super::generic::{self, GENERIC};
use super::pmu::Pmu;
use super::spelling::{excerpt, raw_term, same_name, strip_name, unknown};
use super::{Machine, terms};
use crate::{Error, ErrorKind};

pub(super) const HOW_TO_NAME_TABLES: &str =
    "set PERFSCOPE_TABLES to a copy of intel/perfmon or the kernel's pmu-events";

pub(super) fn unknown_event(machine: &Machine, name: &str, has_slashes: bool) -> Error {
    if let Some(config) = raw_term(name) {
        return Error::invalid("a raw event has no `0x`").with_cure(format!("try `r{config:x}`"));
    }
    if has_slashes && same_name(name, "cpu") {
        return without_cpu_pmu(machine);
    }
    if let Some(error) = outside_the_cores(machine, name) {
        return error;
    }
    let pmus = machine.pmus().iter();
    let aliases = pmus
        .clone()
        .flat_map(|pmu| pmu.aliases().iter().chain(machine.vendor_aliases(pmu)));
    let known = (GENERIC.iter().flat_map(|event| event.names).copied())
        .chain(pmus.filter(|_| has_slashes).map(|pmu| pmu.name.as_str()))
        .chain(aliases.map(|alias| alias.name.as_str()));
    let thing = if has_slashes { "PMU or event" } else { "event" };
    let cure = missing_tables(machine, name).unwrap_or_else(|| "see `perfscope list`".into());
    unknown(thing, name, known, &cure)
}

pub(super) fn unknown_term(machine: &Machine, pmu: &Pmu, name: &str) -> Error {
    if let Some(generic) = generic::find(name).and_then(|selector| selector.generic_name()) {
        let cause = format!("{} has no event of its own named `{generic}`", pmu.name);
        return Error::invalid(cause).with_cure(format!("write `{generic}` with no PMU before it"));
    }
    let formats: Vec<_> = pmu
        .formats()
        .iter()
        .map(|format| format.name.as_str())
        .collect();
    let aliases = pmu.aliases().iter().chain(machine.vendor_aliases(pmu));
    let known = (formats.iter().chain(terms::COMMON).copied())
        .chain(aliases.map(|alias| alias.name.as_str()));
    let cure = match pmu.is_core.then(|| missing_tables(machine, name)).flatten() {
        Some(cure) => cure,
        None if formats.is_empty() => "use `config`".into(),
        None => format!("use an event's name or the terms {}", formats.join(", ")),
    };
    unknown(&format!("{} term", pmu.name), name, known, &cure)
}

fn without_cpu_pmu(machine: &Machine) -> Error {
    match &machine.core_names()[..] {
        [] => Error::new(
            ErrorKind::Unsupported,
            "this machine shows no core PMU, so it has no `cpu` events",
        ),
        cores => Error::invalid("this CPU has no PMU named `cpu`")
            .with_cure(format!("use {}", cores.join(" or "))),
    }
}

fn outside_the_cores(machine: &Machine, name: &str) -> Option<Error> {
    let listed = machine.tables().ok().flatten();
    let listed = listed.and_then(|tables| tables.uncore_unit(name));
    // Intel keeps these in large tables of their own, which are never read.
    let unit = listed.or(strip_name(name, "unc_").map(|_| "the uncore"))?;
    let cause = format!(
        "`{}` is counted by {} for a whole socket, and cannot follow a thread",
        excerpt(name),
        excerpt(unit)
    );
    Some(Error::new(ErrorKind::Unsupported, cause).with_cure("use `perf stat -a`"))
}

/// What keeps `name` from being looked up in the vendor's tables.
fn missing_tables(machine: &Machine, name: &str) -> Option<String> {
    match machine.tables() {
        Err(error) => Some(error.to_string()),
        Ok(None) if name.contains(['.', '_']) => {
            Some(format!("if it is a vendor's name, {HOW_TO_NAME_TABLES}"))
        }
        Ok(_) => None,
    }
}
