//! One PMU as sysfs describes it: its type, the bits of its terms, and its named events.

use std::path::{Path, PathBuf};
use std::{fs, io};

use super::files::{entries, read_trimmed};
use super::format::Format;
use super::once::Once;
use super::selector::Selector;
use super::spelling::{number, range, same_name};
use super::terms::config_index;
use crate::{Error, ErrorKind, Result};

/// Generic events, and the names that Arm's architecture gives them.
pub(super) const ARCHITECTED: &[(&str, &str)] = &[
    ("cycles", "cpu_cycles"),
    ("instructions", "inst_retired"),
    ("cache-references", "l1d_cache"),
    ("cache-misses", "l1d_cache_refill"),
    ("branches", "br_retired"),
    ("branch-misses", "br_mis_pred"),
    ("bus-cycles", "bus_cycles"),
    ("stalled-cycles-frontend", "stall_frontend"),
    ("stalled-cycles-backend", "stall_backend"),
    ("L1-dcache-loads", "l1d_cache"),
    ("L1-dcache-load-misses", "l1d_cache_refill"),
    ("L1-icache-loads", "l1i_cache"),
    ("L1-icache-load-misses", "l1i_cache_refill"),
    ("LLC-loads", "ll_cache_rd"),
    ("LLC-load-misses", "ll_cache_miss_rd"),
    ("dTLB-loads", "l1d_tlb"),
    ("dTLB-load-misses", "l1d_tlb_refill"),
    ("iTLB-loads", "l1i_tlb"),
    ("iTLB-load-misses", "l1i_tlb_refill"),
    ("branch-loads", "br_pred"),
    ("branch-load-misses", "br_mis_pred"),
];

#[derive(Debug)]
pub(super) struct Pmu {
    pub name: String,
    pub kind: u32,
    /// Whether it is the PMU of a CPU core, which counts `cycles` and the like.
    pub is_core: bool,
    /// The CPUs of a core PMU, as ranges; empty means all.
    pub cpus: Vec<(u32, u32)>,
    folder: PathBuf,
    formats: Once<Vec<Format>>,
    aliases: Once<Vec<Alias>>,
}

/// An event with a name, from sysfs or a vendor's table.
#[derive(Clone, Debug, Default)]
pub(super) struct Alias {
    pub name: String,
    /// A value of `None` is for the user to give.
    pub terms: Vec<(String, Option<u64>)>,
    pub unit: Option<String>,
    pub scale: Option<f64>,
    pub description: Option<String>,
    /// The general counters that can count it, one bit each, where the vendor says.
    pub counters: Option<u32>,
}

impl Pmu {
    /// Every PMU under a sysfs root, core PMUs first. `None` if they may be readable later, as when
    /// no descriptor is free: taking a hybrid CPU for a plain one would lose counts for good.
    pub fn read_all(sysfs: &Path) -> Option<Vec<Self>> {
        let devices = sysfs.join("bus/event_source/devices");
        let is_lasting = |error: io::Error| {
            matches!(
                error.kind(),
                io::ErrorKind::NotFound | io::ErrorKind::PermissionDenied
            )
        };
        if !fs::read_dir(&devices).err().is_none_or(is_lasting) {
            return None;
        }
        let mut pmus: Vec<_> = entries(&devices)
            .into_iter()
            .filter_map(Self::read)
            .collect();
        pmus.sort_by_key(|pmu| (!pmu.is_core, pmu.kind));
        Some(pmus)
    }

    fn read((name, folder): (String, PathBuf)) -> Option<Self> {
        let cpus = read_trimmed(&folder.join("cpus"));
        Some(Self {
            kind: read_trimmed(&folder.join("type"))?.parse().ok()?,
            is_core: cpus.is_some() || name == "cpu" || name == "cpum_cf",
            cpus: cpus
                .unwrap_or_default()
                .split(',')
                .filter_map(range)
                .collect(),
            name,
            folder,
            formats: Once::new(),
            aliases: Once::new(),
        })
    }

    /// The name that its siblings share: `uncore_imc` for `uncore_imc_3`.
    pub fn family(&self) -> &str {
        match self.name.rsplit_once('_') {
            Some((family, index)) if index.parse::<u32>().is_ok() => family,
            _ => &self.name,
        }
    }

    #[cfg(perf_events)]
    pub fn covers(&self, cpu: u32) -> bool {
        self.cpus.is_empty()
            || self
                .cpus
                .iter()
                .any(|&(first, last)| (first..=last).contains(&cpu))
    }

    /// Whether it counts for a socket or a core, whatever runs there, and so cannot follow a thread.
    pub fn is_system_wide(&self) -> bool {
        !self.is_core && self.folder.join("cpumask").exists()
    }

    pub fn formats(&self) -> &[Format] {
        self.formats.get_or_init(|| {
            let files = entries(&self.folder.join("format")).into_iter();
            files
                .filter_map(|(name, path)| Format::parse(name, &read_trimmed(&path)?))
                .collect()
        })
    }

    pub fn format(&self, name: &str) -> Option<&Format> {
        self.formats()
            .iter()
            .find(|format| same_name(&format.name, name))
    }

    pub fn aliases(&self) -> &[Alias] {
        self.aliases.get_or_init(|| {
            let folder = self.folder.join("events");
            let names = entries(&folder).into_iter().map(|(name, _)| name);
            names
                .filter_map(|name| Alias::read(&folder, name))
                .collect()
        })
    }

    pub fn alias(&self, name: &str) -> Option<&Alias> {
        Alias::find(self.aliases(), name)
    }

    /// What the PMU's name means with no terms. Intel's tracer starts with perf's defaults.
    pub fn blank(&self) -> Selector {
        let mut selector = Selector::new(self.kind, 0);
        if self.name == "intel_pt" {
            let defaults = ["tsc", "pt", "branch"].map(|term| self.format(term));
            for format in defaults.into_iter().flatten() {
                _ = format.write(1, &mut selector);
            }
        }
        selector
    }

    /// The selector of one of this PMU's events, with 0 for what the user has to give.
    pub fn encode(&self, alias: &Alias) -> Result<Selector> {
        let mut selector = Selector::new(self.kind, 0);
        for (name, value) in &alias.terms {
            let value = value.unwrap_or(0);
            if let Some(index) = config_index(name) {
                selector.configs[index] = value;
            } else if let Some(format) = self.format(name) {
                format.write(value, &mut selector)?;
            } else {
                let cause = format!(
                    "`{}` needs the term `{name}`, which {} lacks",
                    alias.name, self.name
                );
                return Err(Error::new(ErrorKind::Unsupported, cause));
            }
        }
        Ok(selector)
    }

    /// The Arm event that the kernel would count for a generic one.
    pub fn architected(&self, generic: &Selector) -> Option<Selector> {
        let name = generic.generic_name()?;
        let (_, alias) = ARCHITECTED.iter().find(|(known, _)| *known == name)?;
        let mut selector = self.encode(self.alias(alias)?).ok()?;
        selector.configs[1..].copy_from_slice(&generic.configs[1..]);
        Some(selector.with_flags(generic.flags))
    }

    /// Those of `aliases` that encode to the event of `selector`.
    pub fn matching<'a>(
        &'a self,
        aliases: &'a [Alias],
        selector: Selector,
    ) -> impl Iterator<Item = &'a Alias> {
        aliases.iter().filter(move |alias| {
            self.encode(alias)
                .is_ok_and(|known| known.configs == selector.configs)
        })
    }
}

impl Alias {
    pub fn find<'a>(aliases: &'a [Self], name: &str) -> Option<&'a Self> {
        aliases.iter().find(|alias| same_name(&alias.name, name))
    }

    pub fn is_top_down(&self) -> bool {
        self.name.starts_with("topdown-")
    }

    fn read(folder: &Path, name: String) -> Option<Self> {
        if [".scale", ".unit", ".per-pkg", ".snapshot"]
            .iter()
            .any(|ending| name.ends_with(ending))
        {
            return None;
        }
        let file = |ending| read_trimmed(&folder.join(format!("{name}{ending}")));
        let term = |term: &str| match term.trim().split_once('=') {
            Some((name, value)) => (name.to_owned(), number(value)),
            None => (term.trim().to_owned(), Some(1)),
        };
        Some(Self {
            terms: file("")?
                .split(',')
                .map(term)
                .filter(|(name, _)| name != "period")
                .collect(),
            unit: file(".unit"),
            scale: file(".scale").and_then(|scale| scale.parse().ok()),
            name,
            ..Self::default()
        })
    }
}
