//! Metrics derived from counts: IPC, miss rates, stall shares, top-down level 1.

use std::collections::HashMap;

use super::Event;

/// A ratio of events that were counted together.
///
/// ```
/// let events: perfscope::Events = "cycles,instructions".parse()?;
/// let ipc = &events.metrics()[0];
/// let counts = |event: &perfscope::Event| Some(if event.to_string() == "cycles" { 100.0 } else { 250.0 });
/// assert_eq!((ipc.name(), ipc.evaluate(counts)), ("IPC", Some(2.5)));
/// assert!(!ipc.is_share());
/// # Ok::<(), perfscope::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Metric {
    name: String,
    is_share: bool,
    numerator: Vec<(Event, f64)>,
    denominator: Vec<(Event, f64)>,
}

impl Metric {
    pub(super) fn ratio(name: &str, numerator: &Event, denominator: &Event) -> Self {
        Self {
            name: name.into(),
            is_share: false,
            numerator: vec![(numerator.clone(), 1.0)],
            denominator: vec![(denominator.clone(), 1.0)],
        }
    }

    /// Its name in reports, such as `IPC` or `branch miss rate`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Whether the value is a fraction of 1, best shown as a percentage.
    pub fn is_share(&self) -> bool {
        self.is_share
    }

    /// Its inputs. One that is both above and below the line comes twice.
    pub fn events(&self) -> impl Iterator<Item = &Event> {
        self.numerator
            .iter()
            .chain(&self.denominator)
            .map(|(event, _)| event)
    }

    /// Whether its inputs all count on the same few CPUs, as on one kind of core.
    pub(crate) fn is_of_some_cpus(&self) -> bool {
        let first = &self.numerator[0].0;
        let is_alike = |event: &Event| event.circumstances() == first.circumstances();
        !first.covers_all_cpus() && self.events().all(is_alike)
    }

    /// Its value, given each event's raw count. `None` if a count is missing or the divisor is 0.
    pub fn evaluate(&self, count: impl Fn(&Event) -> Option<f64>) -> Option<f64> {
        let sum = |terms: &[(Event, f64)]| -> Option<f64> {
            terms
                .iter()
                .map(|(event, weight)| Some(count(event)? * event.scale() * weight))
                .sum()
        };
        let (numerator, denominator) = (sum(&self.numerator)?, sum(&self.denominator)?);
        (denominator > 0.0).then(|| numerator / denominator)
    }
}

/// A weighted sum of events, by [`Event::role`].
type Sum = &'static [(&'static str, f64)];

struct Definition {
    name: &'static str,
    is_share: bool,
    numerator: Sum,
    denominator: Sum,
}

const fn share(name: &'static str, numerator: Sum, denominator: Sum) -> Definition {
    Definition {
        name,
        is_share: true,
        numerator,
        denominator,
    }
}

const fn rate(name: &'static str, numerator: Sum, denominator: Sum) -> Definition {
    Definition {
        name,
        is_share: false,
        numerator,
        denominator,
    }
}

const CYCLES: Sum = &[("cycles", 1.0)];
const THOUSAND_INSTRUCTIONS: Sum = &[("instructions", 0.001)];
const ALL_SLOTS: Sum = &[
    ("topdown-retiring", 1.0),
    ("topdown-bad-spec", 1.0),
    ("topdown-fe-bound", 1.0),
    ("topdown-be-bound", 1.0),
];
const TOTAL_SLOTS: Sum = &[("topdown-total-slots", 1.0)];

/// Where counters are short, the earlier a metric stands, the surer its inputs share a group.
#[rustfmt::skip]
const DEFINITIONS: &[Definition] = &[
    rate("IPC", &[("instructions", 1.0)], CYCLES),

    share("cache miss rate", &[("cache-misses", 1.0)], &[("cache-references", 1.0)]),
    share("branch miss rate", &[("branch-misses", 1.0)], &[("branches", 1.0)]),
    share("L1d miss rate", &[("L1-dcache-load-misses", 1.0)], &[("L1-dcache-loads", 1.0)]),
    share("L1i miss rate", &[("L1-icache-load-misses", 1.0)], &[("L1-icache-loads", 1.0)]),
    share("LLC miss rate", &[("LLC-load-misses", 1.0)], &[("LLC-loads", 1.0)]),
    share("dTLB miss rate", &[("dTLB-load-misses", 1.0)], &[("dTLB-loads", 1.0)]),
    share("iTLB miss rate", &[("iTLB-load-misses", 1.0)], &[("iTLB-loads", 1.0)]),

    share("frontend stalls", &[("stalled-cycles-frontend", 1.0)], CYCLES),
    share("backend stalls", &[("stalled-cycles-backend", 1.0)], CYCLES),

    share("retiring", &[("topdown-retiring", 1.0)], ALL_SLOTS),
    share("bad speculation", &[("topdown-bad-spec", 1.0)], ALL_SLOTS),
    share("frontend bound", &[("topdown-fe-bound", 1.0)], ALL_SLOTS),
    share("backend bound", &[("topdown-be-bound", 1.0)], ALL_SLOTS),

    share("retiring", &[("topdown-slots-retired", 1.0)], TOTAL_SLOTS),
    share("bad speculation", &[("topdown-slots-issued", 1.0), ("topdown-slots-retired", -1.0), ("topdown-recovery-bubbles", 1.0)], TOTAL_SLOTS),
    share("frontend bound", &[("topdown-fetch-bubbles", 1.0)], TOTAL_SLOTS),
    share("backend bound", &[("topdown-total-slots", 1.0), ("topdown-fetch-bubbles", -1.0), ("topdown-slots-issued", -1.0), ("topdown-recovery-bubbles", -1.0)], TOTAL_SLOTS),

    rate("cache MPKI", &[("cache-misses", 1.0)], THOUSAND_INSTRUCTIONS),
    rate("branch MPKI", &[("branch-misses", 1.0)], THOUSAND_INSTRUCTIONS),
    rate("L1d MPKI", &[("L1-dcache-load-misses", 1.0)], THOUSAND_INSTRUCTIONS),
    rate("L1i MPKI", &[("L1-icache-load-misses", 1.0)], THOUSAND_INSTRUCTIONS),
    rate("LLC MPKI", &[("LLC-load-misses", 1.0)], THOUSAND_INSTRUCTIONS),
    rate("dTLB MPKI", &[("dTLB-load-misses", 1.0)], THOUSAND_INSTRUCTIONS),
    rate("iTLB MPKI", &[("iTLB-load-misses", 1.0)], THOUSAND_INSTRUCTIONS),
];

/// The built-in metrics whose inputs are all among `events`, and all count in the same circumstances.
pub(super) fn built_in(events: &[Event]) -> Vec<Metric> {
    let mut circumstances = Vec::new();
    let mut by_role = HashMap::new();
    for (event, role) in events
        .iter()
        .filter_map(|event| Some((event, event.role()?)))
    {
        let own = event.circumstances();
        if !circumstances.contains(&own) {
            circumstances.push(own.clone());
        }
        by_role.entry((role, own)).or_insert(event);
    }

    let mut metrics = Vec::new();
    for definition in DEFINITIONS {
        let found = circumstances.iter().filter_map(|own| {
            let bind = |sum: Sum| -> Option<Vec<_>> {
                sum.iter()
                    .map(|&(role, weight)| {
                        Some(((*by_role.get(&(role, own.clone()))?).clone(), weight))
                    })
                    .collect()
            };
            Some((bind(definition.numerator)?, bind(definition.denominator)?))
        });
        let found: Vec<_> = found.collect();
        let is_ambiguous = found.len() > 1;
        metrics.extend(found.into_iter().map(|(numerator, denominator)| Metric {
            name: if is_ambiguous {
                format!("{} ({})", definition.name, numerator[0].0)
            } else {
                definition.name.into()
            },
            is_share: definition.is_share,
            numerator,
            denominator,
        }));
    }
    metrics
}
