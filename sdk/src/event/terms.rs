//! The terms between slashes that mean the same for every PMU.

use std::collections::BTreeSet;

use super::fault::Parsed;
use super::selector::{CONFIG_NAMES, Flags, Selector};
use super::spelling::{excerpt, fold, number, range, same_name};
use super::syntax::Term;
use super::{Options, Rate};
use crate::Error;

const MAX_CPUS: usize = 256;

/// These steer `perf record` and `perf stat` themselves, and select nothing.
const WITHOUT_EFFECT: &[&str] = &[
    "aux-action",
    "aux-output",
    "aux-sample-size",
    "branch-type",
    "call-graph",
    "inherit",
    "max-stack",
    "metric-id",
    "no-inherit",
    "no-overwrite",
    "nr",
    "overwrite",
    "percore",
    "stack-size",
    "time",
];

/// The terms worth suggesting to someone who has misspelt one.
pub(super) const COMMON: &[&str] = &[
    "name", "period", "freq", "cpu", "config", "config1", "config2", "config3",
];

impl<'a> Term<'a> {
    /// A term with no value means 1.
    pub fn number(self) -> Parsed<'a, u64> {
        let Some(value) = self.value else {
            return Ok(1);
        };
        number(value).ok_or_else(|| {
            Error::invalid(format!(
                "`{}` takes a 64-bit number, not `{}`",
                excerpt(self.name),
                excerpt(value)
            ))
            .at(value)
        })
    }

    /// 0 leaves the choice to the sampler.
    fn rate(self) -> Parsed<'a, Option<u64>> {
        Ok(Some(self.number()?).filter(|&rate| rate != 0))
    }

    fn text(self) -> Parsed<'a, &'a str> {
        let missing = || Error::invalid(format!("`{}` needs a value", self.name)).at(self.name);
        self.value.ok_or_else(missing)
    }
}

/// Applies the terms that leave the encoding alone, and hands back the others.
pub(super) fn apply_options<'a>(
    terms: &[Term<'a>],
    options: &mut Options,
    flags: &mut Flags,
) -> Parsed<'a, Vec<Term<'a>>> {
    let mut others = Vec::new();
    for &term in terms {
        match fold(term.name).as_str() {
            "name" => options.label = Some(term.text()?.into()),
            "period" => options.rate = term.rate()?.map(Rate::Period),
            "freq" => options.rate = term.rate()?.map(Rate::Frequency),
            "cpu" => add_cpus(term.text()?, &mut options.cpus)?,
            "exclude-user" => flags.exclude_user = term.number()? != 0,
            "exclude-kernel" => flags.exclude_kernel = term.number()? != 0,
            "exclude-hv" => flags.exclude_hv = term.number()? != 0,
            "exclude-host" => flags.exclude_host = term.number()? != 0,
            "exclude-guest" => flags.exclude_guest = term.number()? != 0,
            name if WITHOUT_EFFECT.contains(&name) => {}
            _ => others.push(term),
        }
    }
    Ok(others)
}

fn add_cpus<'a>(text: &'a str, cpus: &mut BTreeSet<u32>) -> Parsed<'a, ()> {
    let (first, last) = range(text)
        .filter(|&(_, last)| i32::try_from(last).is_ok())
        .ok_or_else(|| Error::invalid("`cpu` takes a number or a range such as `0-3`").at(text))?;
    cpus.extend((first..=last).take(MAX_CPUS + 1));
    if cpus.len() > MAX_CPUS {
        return Err(
            Error::invalid(format!("one event can be bound to at most {MAX_CPUS} CPUs")).at(text),
        );
    }
    Ok(())
}

/// Which of an attr's config fields `name` is.
pub(super) fn config_index(name: &str) -> Option<usize> {
    CONFIG_NAMES
        .iter()
        .position(|config| same_name(config, name))
}

/// Applies a term that names a whole field of the attr, and says whether it was one.
pub(super) fn apply_field<'a>(term: Term<'a>, selector: &mut Selector) -> Parsed<'a, bool> {
    if let Some(index) = config_index(term.name) {
        selector.configs[index] = term.number()?;
    } else if same_name(term.name, "bp_type") {
        let too_big = |_| Error::invalid("`bp_type` has 32 bits").at(term.name);
        selector.bp_type = term.number()?.try_into().map_err(too_big)?;
    } else {
        return Ok(false);
    }
    Ok(true)
}

/// The terms for the fields of `selector` that differ from those of `base`.
pub(super) fn spell_fields(selector: &Selector, base: &Selector) -> Vec<String> {
    let fields = |selector: &Selector| {
        selector
            .configs
            .into_iter()
            .chain([selector.bp_type.into()])
    };
    let names = CONFIG_NAMES.into_iter().chain(["bp_type"]);
    names
        .zip(fields(selector).zip(fields(base)))
        .filter(|(_, (value, base))| value != base)
        .map(|(name, (value, _))| format!("{name}={value:#x}"))
        .collect()
}
