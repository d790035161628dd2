//! Encodes `pmu/terms/` with the PMU's own formats and names.

use super::fault::Parsed;
use super::pmu::{Alias, Pmu};
use super::selector::Selector;
use super::spelling::{number, raw_number, same_name, unknown};
use super::syntax::Term;
use super::{Machine, generic, terms};
use crate::Error;

/// A term that names a whole event.
#[derive(Clone, Copy)]
enum Base<'m> {
    Alias(&'m Alias),
    Encoded(Selector),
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
                fields.push(term);
                continue;
            }
            (Some(value), None) if number(value) != Some(1) => {
                return Err(not_found(machine, pmu, term.name).at(term.name));
            }
            _ => term.name,
        };
        let found =
            find_base(machine, pmu, name).ok_or_else(|| not_found(machine, pmu, name).at(name))?;
        if base.replace(found).is_some() {
            let error = Error::invalid("one pair of slashes names two events");
            return Err(error.with_cure("list them apart").at(name));
        }
    }

    let mut selector = match base {
        None => Selector::new(pmu.kind, 0),
        Some(Base::Encoded(selector)) => selector,
        Some(Base::Alias(alias)) => require_parameters(alias, terms)
            .and_then(|()| pmu.encode(alias))
            .map_err(|error| error.at(text))?,
    };
    for term in fields {
        terms::apply_field(term, &mut selector)?;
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
    let generic = || {
        let selector = generic::find(name)?;
        match selector.is_generic_hardware() {
            true if !pmu.is_core => None,
            true if machine.is_hybrid() => Some(selector.on_pmu(pmu.kind)),
            true => Some(selector),
            false => (selector.kind == pmu.kind).then_some(selector),
        }
    };
    let raw = || Some(Selector::new(pmu.kind, raw_number(name)?));
    (pmu.alias(name).map(Base::Alias))
        .or_else(|| generic().or_else(raw).map(Base::Encoded))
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

fn not_found(machine: &Machine, pmu: &Pmu, name: &str) -> Error {
    let formats: Vec<_> = pmu
        .formats()
        .iter()
        .map(|format| format.name.as_str())
        .collect();
    let aliases = pmu.aliases().iter().chain(machine.vendor_aliases(pmu));
    let known = (formats.iter().chain(terms::COMMON).copied())
        .chain(aliases.map(|alias| alias.name.as_str()));
    let cure = match machine.tables() {
        Err(error) if pmu.is_core => error.to_string(),
        _ if formats.is_empty() => "use `config`".into(),
        _ => format!("use an event's name or the terms {}", formats.join(", ")),
    };
    unknown(&format!("{} term", pmu.name), name, known, &cure)
}
