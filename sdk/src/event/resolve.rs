//! From one event as it was written to what the kernel is asked for.

use super::fault::Parsed;
use super::generic;
use super::modifiers::Modifiers;
use super::name::Stem;
use super::pmu::{Alias, Pmu};
use super::selector::{Selector, kind};
use super::spelling::{excerpt, number, raw_event, unknown};
use super::syntax::{Head, Spec, Term};
use super::tracepoint::{Tracefs, Tracepoint};
use super::{Event, Machine, Options, Selectors, advice, breakpoint, pmu_terms, terms};
use crate::{Error, ErrorKind};

/// What the part before the terms stands for.
enum Target<'m> {
    /// A generic event, `type:config` or a breakpoint.
    Fixed(Selector),
    Raw(u64),
    Aliases(Vec<(&'m Pmu, &'m Alias)>),
    Pmus(Vec<&'m Pmu>),
    Tracepoints(Vec<Tracepoint>),
}

/// Adds the event of `spec` to `events`, or several for a glob. `group` holds its group's modifiers.
pub(super) fn resolve<'a>(
    machine: &Machine,
    spec: &Spec<'a>,
    group: Modifiers,
    events: &mut Vec<Event>,
) -> Parsed<'a, ()> {
    let (target, own) = target(machine, spec)?;
    let has_suffix = spec.terms.is_some() || !spec.modifiers.is_empty() || spec.text.ends_with(':');
    if !own.is_empty() && has_suffix {
        let error = Error::invalid("modifiers come last, and once");
        return Err(error
            .with_cure("write them as in `cycles:up` or `cycles/name=a/up`")
            .at(spec.text));
    }
    let modifiers = own
        .and(spec.modifiers)
        .and_then(|own| own.and(group))
        .map_err(|error| error.at(spec.text))?;
    let mut flags = modifiers.flags();
    let mut options = Options {
        names_levels: modifiers.names_levels(),
        most_precise: modifiers.has('P'),
        ..Options::default()
    };
    let terms = terms::apply_options(
        spec.terms.as_deref().unwrap_or_default(),
        &mut options,
        &mut flags,
    )?;

    let event = |mut selectors: Selectors| {
        selectors
            .iter_mut()
            .for_each(|selector| selector.flags = flags);
        Event::new(machine, selectors, options.clone())
    };
    // An event on several PMUs has no one attr to be named after.
    let spread = |selectors: Selectors, stem| match selectors.len() {
        1 => event(selectors),
        _ => event(selectors).named(stem),
    };
    match target {
        Target::Fixed(selector) if selector.kind == kind::TIMER && !options.cpus.is_empty() => {
            return Err(Error::invalid("a timer cannot be bound to CPUs").at(spec.text));
        }
        Target::Fixed(selector) => events.push(event([with_fields(selector, &terms)?].into())),
        Target::Raw(config) => {
            let kinds = if machine.is_hybrid() {
                machine.cores().iter().map(|pmu| pmu.kind).collect()
            } else {
                vec![kind::RAW]
            };
            let selectors = kinds
                .into_iter()
                .map(|kind| with_fields(Selector::new(kind, config), &terms));
            events.push(spread(
                selectors.collect::<Result<_, _>>()?,
                Stem::written(&format!("r{config:x}"), &terms, false),
            ));
        }
        Target::Aliases(aliases) => {
            for family in aliases.chunk_by(add_up) {
                let selectors = family.iter().map(|(pmu, alias)| {
                    pmu_terms::encode(machine, pmu, Some(alias), &terms, spec.text)
                });
                let (pmu, alias) = family[0];
                let stem = Stem::written(&alias.name, &terms, false);
                let stem = if pmu.is_core {
                    stem
                } else {
                    stem.within(pmu.family())
                };
                events.push(spread(selectors.collect::<Result<_, _>>()?, stem));
            }
        }
        Target::Pmus(pmus) => {
            let selectors = pmus
                .iter()
                .map(|pmu| pmu_terms::encode(machine, pmu, None, &terms, spec.text));
            events.push(spread(
                selectors.collect::<Result<_, _>>()?,
                Stem::written(pmus[0].family(), &terms, true),
            ));
        }
        Target::Tracepoints(tracepoints) => {
            for tracepoint in tracepoints {
                let selector = with_fields(Selector::new(kind::TRACEPOINT, tracepoint.id), &terms)?;
                events.push(event([selector].into()).traced(tracepoint));
            }
        }
    }
    Ok(())
}

/// Counts add up over the cores, or over the units of one family. Slots of different cores do not.
fn add_up((pmu, alias): &(&Pmu, &Alias), (other, _): &(&Pmu, &Alias)) -> bool {
    if pmu.is_core {
        !alias.is_top_down()
    } else {
        pmu.family() == other.family()
    }
}

fn with_fields<'a>(mut selector: Selector, terms: &[Term<'a>]) -> Parsed<'a, Selector> {
    for &term in terms {
        if !terms::apply_field(term, &mut selector)? {
            let cure = "put a PMU's own terms after its name, as in `cpu/event=0x3c/`";
            return Err(unknown("term", term.name, terms::COMMON, cure).at(term.name));
        }
    }
    Ok(selector)
}

/// Also gives the modifiers that turn out to be the second half of a pair.
fn target<'a, 'm>(machine: &'m Machine, spec: &Spec<'a>) -> Parsed<'a, (Target<'m>, Modifiers)> {
    let target = match spec.head {
        Head::Breakpoint {
            address,
            length,
            access,
        } => Target::Fixed(breakpoint::parse(address, length, access)?),
        Head::Name(name) => {
            named(machine, name, spec.terms.is_some()).map_err(|error| error.at(name))?
        }
        Head::Pair(first, second) => match (number(first), number(second)) {
            (Some(kind), Some(config)) => {
                let kind = kind
                    .try_into()
                    .map_err(|_| Error::invalid("an event's type has 32 bits").at(first))?;
                Target::Fixed(Selector::new(kind, config))
            }
            _ => return pair(machine, first, second, spec.text),
        },
    };
    Ok((target, Modifiers::default()))
}

/// Tells `cycles:u` from `sched:sched_switch`.
fn pair<'a, 'm>(
    machine: &'m Machine,
    first: &'a str,
    second: &'a str,
    text: &'a str,
) -> Parsed<'a, (Target<'m>, Modifiers)> {
    let tracepoints = || {
        let found = Tracefs::open(machine.sysfs())?.find(first, second)?;
        Ok::<_, Error>((Target::Tracepoints(found), Modifiers::default()))
    };
    match Modifiers::parse(second) {
        Ok(modifiers) => match named(machine, first, false) {
            Ok(target) => Ok((target, modifiers)),
            Err(error) => tracepoints().map_err(|_| error.at(first)),
        },
        Err(fault) if generic::find(first).is_some() => Err(fault),
        Err(fault) => tracepoints().map_err(|error| match named(machine, first, false) {
            Ok(_) => fault,
            Err(_) if error.kind() == ErrorKind::InvalidInput => error.at(text),
            Err(_) => error.about(excerpt(text)).at(text),
        }),
    }
}

fn named<'m>(machine: &'m Machine, name: &str, has_slashes: bool) -> crate::Result<Target<'m>> {
    if let Some(selector) = generic::find(name) {
        return Ok(Target::Fixed(selector));
    }
    if has_slashes {
        let pmus = machine.pmus_named(name);
        if !pmus.is_empty() {
            return Ok(Target::Pmus(pmus));
        }
    }
    if let Some(config) = raw_event(name) {
        return Ok(Target::Raw(config));
    }
    match aliases(machine, name) {
        aliases if aliases.is_empty() => Err(advice::unknown_event(machine, name, has_slashes)),
        aliases => Ok(Target::Aliases(aliases)),
    }
}

/// Looks on the core PMUs, then on the others, and only then loads the vendor's tables.
fn aliases<'m>(machine: &'m Machine, name: &str) -> Vec<(&'m Pmu, &'m Alias)> {
    let in_sysfs = |pmus: &'m [Pmu]| -> Vec<_> {
        pmus.iter()
            .filter_map(|pmu| Some((pmu, pmu.alias(name)?)))
            .collect()
    };
    for pmus in [machine.cores(), machine.pmus()] {
        let mut found = in_sysfs(pmus);
        found.sort_by_key(|(pmu, _)| (!pmu.is_core).then(|| pmu.family()));
        if !found.is_empty() {
            return found;
        }
    }
    let in_tables = |pmu| Some((pmu, Alias::find(machine.vendor_aliases(pmu), name)?));
    machine.cores().iter().filter_map(in_tables).collect()
}
