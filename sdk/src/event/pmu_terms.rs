//! Encodes `pmu/terms/` with the PMU's own formats and names.

use super::fault::Parsed;
use super::pmu::{Alias, Pmu};
use super::selector::Selector;
use super::spelling::{number, raw_term, same_name};
use super::syntax::Term;
use super::{Machine, advice, generic, terms};
use crate::Error;

/// A term that names a whole event.
#[derive(Clone, Copy)]
enum Base<'m> {
    Alias(&'m Alias),
    Generic(Selector),
}

/// A term that sets a whole field of the attr.
enum Field<'a> {
    Named(Term<'a>),
    /// `r1a8`, which is short for `config=0x1a8`.
    Raw(u64),
}

/// A named event is laid down first, then whole fields, then the PMU's terms: the narrower wins.
pub(super) fn encode<'a>(
    machine: &Machine,
    pmu: &Pmu,
    alias: Option<&Alias>,
    terms: &[Term<'a>],
    text: &'a str,
) -> Parsed<'a, Selector> {
    let mut base = alias.map(Base::Alias);
    let (mut fields, mut formats) = (Vec::new(), Vec::new());
    for &term in terms {
        let name = match (term.value, pmu.format(term.name)) {
            (Some(value), _)
                if same_name(term.name, "event")
                    && !value.starts_with(|c: char| c.is_ascii_digit()) =>
            {
                value
            }
            (_, Some(format)) => {
                formats.push((term, format));
                continue;
            }
            _ if terms::apply_field(term, &mut Selector::default())? => {
                fields.push(Field::Named(term));
                continue;
            }
            (Some(value), None) if number(value) != Some(1) => {
                return Err(advice::unknown_term(machine, pmu, term.name).at(term.name));
            }
            _ => term.name,
        };
        if let Some(config) = raw_term(name).filter(|_| pmu.alias(name).is_none()) {
            fields.push(Field::Raw(config));
            continue;
        }
        let found = find_base(machine, pmu, name)
            .ok_or_else(|| advice::unknown_term(machine, pmu, name).at(name))?;
        if base.replace(found).is_some() {
            let error = Error::invalid("one pair of slashes names two events");
            return Err(error.with_cure("list them apart").at(name));
        }
    }

    let mut selector = match base {
        None => pmu.blank(),
        Some(Base::Generic(selector)) => selector,
        Some(Base::Alias(alias)) => require_parameters(alias, terms)
            .and_then(|()| pmu.encode(alias))
            .map_err(|error| error.at(text))?,
    };
    for field in fields {
        match field {
            Field::Named(term) => _ = terms::apply_field(term, &mut selector)?,
            Field::Raw(config) => selector.configs[0] = config,
        }
    }
    for (term, format) in formats {
        if selector.is_generic_hardware() && format.is_in_config() {
            let cause = format!(
                "`{}` cannot change a generic event, whose encoding the kernel picks",
                format.name
            );
            return Err(Error::invalid(cause)
                .with_cure("start from `event=`")
                .at(term.name));
        }
        format
            .write(term.number()?, &mut selector)
            .map_err(|error| error.at(term.name))?;
    }
    Ok(selector)
}

fn find_base<'m>(machine: &'m Machine, pmu: &'m Pmu, name: &str) -> Option<Base<'m>> {
    // Only where there are several core PMUs is there a point in tying a generic event to one.
    let generic = || {
        let selector = generic::find(name).filter(Selector::is_generic_hardware)?;
        (pmu.is_core && machine.is_hybrid()).then(|| selector.on_pmu(pmu.kind))
    };
    (pmu.alias(name).map(Base::Alias))
        .or_else(|| generic().map(Base::Generic))
        .or_else(|| Alias::find(machine.vendor_aliases(pmu), name).map(Base::Alias))
}

/// Sysfs writes `core=?` for a term that the user has to give.
fn require_parameters(alias: &Alias, terms: &[Term<'_>]) -> crate::Result<()> {
    let is_given = |name| terms.iter().any(|term| same_name(term.name, name));
    match alias
        .terms
        .iter()
        .find(|(name, value)| value.is_none() && !is_given(name))
    {
        Some((name, _)) => Err(Error::invalid(format!(
            "`{}` needs a value for `{name}`",
            alias.name
        ))),
        None => Ok(()),
    }
}
