//! Every name that a machine knows.

use std::collections::HashSet;

use super::Machine;
use super::generic::GENERIC;
use super::pattern::Pattern;
use super::preset::{self, PRESETS};
use super::selector::kind;
use super::spelling::fold;
use crate::Result;

/// A name that can stand in an event list.
///
/// ```
/// let presets = perfscope::Machine::host().known_events("@ipc")?;
/// assert_eq!(presets[0].category, "preset");
/// assert_eq!(presets[0].description, "cycles,instructions");
/// # Ok::<(), perfscope::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct KnownEvent {
    /// What to write.
    pub name: String,
    /// `hardware`, `software`, `cache`, `preset`, `pmu`, `vendor` or `tracepoint`.
    pub category: &'static str,
    /// Its other names, its expansion, or the vendor's words. It may be empty.
    pub description: String,
}

impl Machine {
    /// The known events whose name or description holds `filter`, whose name matches it as a
    /// glob, or whose category it is. The empty filter gives all.
    ///
    /// # Errors
    ///
    /// If vendor tables were named and cannot be used. Globs need Linux or macOS.
    ///
    /// ```
    /// let known = perfscope::Machine::host().known_events("dtlb_load_miss")?;
    /// assert_eq!(known[0].name, "dTLB-load-misses");
    /// # Ok::<(), perfscope::Error>(())
    /// ```
    pub fn known_events(&self, filter: &str) -> Result<Vec<KnownEvent>> {
        self.check()?;
        let (pattern, part) = (Pattern::new(filter.trim())?, fold(filter.trim()));
        let mut seen = HashSet::new();
        let wanted = |known: &KnownEvent| {
            let holds = |text| fold(text).contains(&part);
            let matches = known.category == part
                || pattern.matches(&known.name)
                || holds(&known.name)
                || holds(&known.description);
            matches && seen.insert(known.name.clone())
        };
        Ok(self.catalog().filter(wanted).collect())
    }

    fn catalog(&self) -> impl Iterator<Item = KnownEvent> {
        let known = |category, name, description| KnownEvent {
            name,
            category,
            description,
        };
        let generic = GENERIC.iter().map(move |event| {
            let category = match event.kind {
                kind::HARDWARE => "hardware",
                kind::SOFTWARE | kind::TIMER => "software",
                _ => "cache",
            };
            let others = event.names[1..].iter().map(|name| format!("also {name}"));
            known(category, event.names[0].into(), others.collect())
        });
        let presets = PRESETS.iter().filter_map(move |(name, _)| {
            Some(known(
                "preset",
                format!("@{name}"),
                preset::expand(self, name).ok()?,
            ))
        });
        let sysfs = self.pmus().iter().flat_map(move |pmu| {
            let prefix = if pmu.is_core { &pmu.name } else { pmu.family() };
            pmu.aliases().iter().map(move |alias| {
                let unit = alias.unit.iter().map(|unit| format!("in {unit}"));
                known("pmu", format!("{prefix}/{}/", alias.name), unit.collect())
            })
        });
        let vendor = self.cores().iter().flat_map(|pmu| self.vendor_aliases(pmu));
        let vendor = vendor.map(move |alias| {
            known(
                "vendor",
                alias.name.clone(),
                alias.description.clone().unwrap_or_default(),
            )
        });
        let mut tracepoints: Vec<_> = self
            .tracepoints()
            .iter()
            .map(|tracepoint| tracepoint.name.clone())
            .collect();
        tracepoints.sort();
        let tracepoints = tracepoints
            .into_iter()
            .map(move |name| known("tracepoint", name, String::new()));
        generic
            .chain(presets)
            .chain(sysfs)
            .chain(vendor)
            .chain(tracepoints)
    }
}
