//! From an attr's fields back to a name that parses to the same fields.

use std::fmt;

use super::format::Format;
use super::pmu::{Alias, Pmu};
use super::selector::{Flags, Selector, kind};
use super::syntax::{Term, is_word_character};
use super::{Event, Machine, Rate, breakpoint, generic, modifiers, parse, terms};

/// The part of a name that gives the encoding: all but modifiers and options.
#[derive(Clone, Debug)]
pub(super) struct Stem {
    head: String,
    terms: Vec<String>,
    /// A PMU's name is followed by slashes even with nothing between them.
    is_pmu: bool,
}

impl Stem {
    pub fn written(head: &str, terms: &[Term<'_>], is_pmu: bool) -> Self {
        let spell = |term: &Term<'_>| match term.value {
            Some(value) => format!("{}={value}", term.name).to_ascii_lowercase(),
            None => term.name.to_ascii_lowercase(),
        };
        Self {
            head: head.into(),
            terms: terms.iter().map(spell).collect(),
            is_pmu,
        }
    }

    /// Turns `alias/terms/` into `pmu/alias,terms/`.
    pub fn within(self, pmu: &str) -> Self {
        Self {
            head: pmu.into(),
            terms: [vec![self.head], self.terms].concat(),
            is_pmu: true,
        }
    }

    fn bare(head: impl Into<String>) -> Self {
        Self {
            head: head.into(),
            terms: Vec::new(),
            is_pmu: false,
        }
    }

    fn on(pmu: &Pmu, terms: Vec<String>) -> Self {
        Self {
            head: pmu.name.clone(),
            terms,
            is_pmu: true,
        }
    }

    /// Adds terms for the fields in which `selector` differs from `base`, which is what `self` means.
    fn amended(mut self, base: &Selector, selector: &Selector) -> Self {
        self.terms.extend(terms::spell_fields(selector, base));
        self
    }

    /// The most readable stem that means `event`.
    pub fn of(event: &Event) -> Self {
        let (machine, selector) = (
            event.machine(),
            event.selector().with_flags(Flags::default()),
        );
        let plain = Selector::new(selector.kind, selector.config());
        let fixed = generic::name(selector.kind, selector.config());
        if let Some(name) = fixed.or_else(|| Some(&event.tracepoint()?.name)) {
            return Self::bare(name).amended(&plain, &selector);
        }
        // Whatever sysfs and the tables hold, a name is used only if it leads back.
        let leads_back = |stem: &Self| stem.means(machine, &selector);
        let named = match selector.kind {
            kind::BREAKPOINT => Some(Self::bare(breakpoint::spell(&selector))).filter(leads_back),
            kind::SOFTWARE | kind::TRACEPOINT => None,
            _ => Self::candidates(machine, selector).find(leads_back),
        };
        named.unwrap_or_else(|| {
            Self::bare(format!("{}:{:#x}", selector.kind, selector.config()))
                .amended(&plain, &selector)
        })
    }

    /// Names from sysfs, then from the vendor, then numbers.
    fn candidates(machine: &Machine, selector: Selector) -> impl Iterator<Item = Self> {
        let plain = Selector::new(selector.kind, selector.config());
        let pmu = machine.pmu_of(&selector);
        let own_pmu = pmu.filter(|pmu| pmu.kind == selector.kind);
        let aliases = move |aliases: for<'m> fn(&'m Machine, &'m Pmu) -> &'m [Alias]| {
            own_pmu.into_iter().flat_map(move |pmu| {
                pmu.matching(aliases(machine, pmu), selector)
                    .flat_map(|alias| {
                        let bare = pmu.is_core.then(|| Self::bare(&alias.name));
                        bare.into_iter()
                            .chain([Self::on(pmu, vec![alias.name.clone()])])
                    })
            })
        };
        let generic = pmu
            .zip(selector.generic_name())
            .into_iter()
            .flat_map(move |(pmu, name)| {
                // `cpu_core/instructions/` is the PMU's own alias, so the generic event needs its number.
                [
                    Self::on(pmu, vec![name.into()]),
                    Self::bare(name).amended(&plain.on_pmu(0), &plain),
                ]
                .map(|stem| stem.amended(&plain, &selector))
            });
        let raw =
            (selector.kind == kind::RAW).then(|| Self::bare(format!("r{:x}", selector.config())));
        generic
            .chain(aliases(|_, pmu| pmu.aliases()))
            .chain(aliases(Machine::vendor_aliases))
            .chain(raw)
            .chain(own_pmu.map(|pmu| Self::from_formats(pmu, &selector)))
    }

    fn from_formats(pmu: &Pmu, selector: &Selector) -> Self {
        // Which of `ldlat` and `offcore_rsp` some bits stand for depends on the event, so neither is used.
        let is_sole = |format: &&Format| {
            pmu.formats()
                .iter()
                .filter(|other| other.overlaps(format))
                .count()
                == 1
        };
        let mut formats: Vec<_> = pmu.formats().iter().filter(is_sole).collect();
        formats.sort_by_key(|format| format.position());
        let (mut spelt, mut terms) = (pmu.blank(), Vec::new());
        for format in formats {
            let value = format.read(selector);
            if value != format.read(&spelt) && format.write(value, &mut spelt).is_ok() {
                terms.push(format!("{}={value:#x}", format.name));
            }
        }
        Self::on(pmu, terms).amended(&spelt, selector)
    }

    fn means(&self, machine: &Machine, selector: &Selector) -> bool {
        parse::event(machine, &self.spell(Vec::new(), ""))
            .is_ok_and(|event| event.selectors() == [*selector])
    }

    fn spell(&self, more_terms: Vec<String>, modifiers: &str) -> String {
        let (head, terms) = (&self.head, [self.terms.clone(), more_terms].concat());
        if self.is_pmu || !terms.is_empty() {
            format!("{head}/{}/{modifiers}", terms.join(","))
        } else if modifiers.is_empty() {
            head.clone()
        } else {
            format!("{head}:{modifiers}")
        }
    }
}

/// Quotes a label unless it is one word.
pub(super) fn quoted(label: &str) -> String {
    if label.chars().all(is_word_character) {
        label.into()
    } else {
        format!("'{label}'")
    }
}

/// The canonical name. The alternate form, `{:#}`, adds the label and the sampling options.
impl fmt::Display for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let options = self.options();
        let (mut letters, exclusions) = modifiers::spell(self.selector().flags);
        let mut terms: Vec<String> = exclusions.into_iter().map(Into::into).collect();
        terms.extend(options.cpus.iter().map(|cpu| format!("cpu={cpu}")));
        if f.alternate() {
            terms.extend(self.label().map(|label| format!("name={}", quoted(label))));
            terms.extend(options.rate.map(|rate| match rate {
                Rate::Period(period) => format!("period={period}"),
                Rate::Frequency(frequency) => format!("freq={frequency}"),
            }));
            if options.names_levels && !letters.contains(['u', 'k', 'h']) {
                letters.insert_str(0, "ukh");
            }
            letters.extend(options.most_precise.then_some('P'));
        }
        f.pad(&self.stem().spell(terms, &letters))
    }
}

impl fmt::Debug for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Event({self:#})")
    }
}
