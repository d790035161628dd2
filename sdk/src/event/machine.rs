//! The machine whose PMUs, tracepoints and vendor tables give names their meaning.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::files::read_trimmed;
use super::once::Once;
use super::pmu::{Alias, Pmu};
use super::selector::{Selector, kind};
use super::spelling::same_name;
use super::tracepoint::{Tracefs, Tracepoint};
use super::vendor::Tables;
use super::{Events, advice, parse};
use crate::{Error, ErrorKind, Result};

/// Where event names are looked up: this machine, or the description of another.
///
/// `str::parse` uses [`Machine::host`]. Nothing is read until a name needs it.
///
/// ```
/// let elsewhere = perfscope::Machine::host()
///     .with_sysfs("copies/alderlake/sys")
///     .with_tables("perfmon")
///     .with_cpu("GenuineIntel-6-97-2");
/// assert_eq!(elsewhere.parse("{cycles,instructions}:u")?.len(), 2);
/// # Ok::<(), perfscope::Error>(())
/// ```
#[derive(Clone)]
pub struct Machine(Arc<Description>);

#[derive(Clone, Debug, Default)]
struct Settings {
    sysfs: Option<PathBuf>,
    cpu: Option<String>,
    tables: Once<PathBuf>,
    counters: Option<u32>,
}

#[derive(Default)]
struct Description {
    settings: Settings,
    pmus: Once<Vec<Pmu>>,
    tables: Once<Result<Tables>>,
    tracepoints: Once<Vec<Tracepoint>>,
}

/// Names the folder of vendor event tables for this process, in place of `PERFSCOPE_TABLES`.
///
/// The folder is a copy of intel/perfmon or of the kernel's `tools/perf/pmu-events`.
///
/// # Errors
///
/// If another folder is in use already.
///
/// ```
/// perfscope::set_event_tables("/opt/perfmon")?;
/// # Ok::<(), perfscope::Error>(())
/// ```
pub fn set_event_tables(folder: impl AsRef<Path>) -> Result<()> {
    let folder = folder.as_ref();
    let host = Machine::host();
    let in_use = host.0.settings.tables.get_or_init(|| folder.into());
    if in_use == folder {
        return Ok(());
    }
    Err(Error::invalid(format!(
        "the event tables in {} are in use already",
        in_use.display()
    ))
    .with_cure("name one folder, before any event is parsed"))
}

impl Machine {
    fn new(settings: Settings) -> Self {
        Self(Arc::new(Description {
            settings,
            ..Description::default()
        }))
    }

    /// The machine that this program runs on.
    pub fn host() -> Self {
        static HOST: Once<Machine> = Once::new();
        HOST.get_or_init(|| Self::new(Settings::default())).clone()
    }

    fn with(&self, change: impl FnOnce(&mut Settings)) -> Self {
        let mut settings = self.0.settings.clone();
        change(&mut settings);
        Self::new(settings)
    }

    /// Reads PMUs and tracepoints under `root` in place of `/sys`.
    #[must_use]
    pub fn with_sysfs(&self, root: impl Into<PathBuf>) -> Self {
        self.with(|settings| settings.sysfs = Some(root.into()))
    }

    /// Reads vendor names from a copy of intel/perfmon or of the kernel's `pmu-events`.
    #[must_use]
    pub fn with_tables(&self, folder: impl Into<PathBuf>) -> Self {
        self.with(|settings| settings.tables = folder.into().into())
    }

    /// Picks vendor tables by this id: `GenuineIntel-6-55-4`, or an Arm MIDR such as `0x410fd0c0`.
    #[must_use]
    pub fn with_cpu(&self, id: &str) -> Self {
        self.with(|settings| settings.cpu = Some(id.trim().into()))
    }

    /// Has [`explain`](Self::explain) plan for this many general counters, which sysfs does not tell.
    #[must_use]
    pub fn with_counters(&self, count: u32) -> Self {
        self.with(|settings| settings.counters = Some(count))
    }

    /// Parses an event list as that machine would.
    ///
    /// # Errors
    ///
    /// If the list is malformed, or names something that the machine lacks.
    pub fn parse(&self, list: &str) -> Result<Events> {
        parse::events(self, list)
    }

    /// Fails if a folder that the user named is not what it should be.
    pub(super) fn check(&self) -> Result<()> {
        if !self.is_host() && self.pmus().is_empty() {
            let cause = format!(
                "there are no PMUs in {}/bus/event_source/devices",
                self.sysfs().display()
            );
            return Err(Error::invalid(cause).with_cure("name a copy of /sys"));
        }
        if self.cores().is_empty() {
            Ok(())
        } else {
            self.tables().map(drop)
        }
    }

    /// Whether its PMUs are the ones that `perf_event_open` reaches.
    pub(super) fn is_host(&self) -> bool {
        self.0.settings.sysfs.is_none()
    }

    pub(super) fn sysfs(&self) -> &Path {
        self.0
            .settings
            .sysfs
            .as_deref()
            .unwrap_or(Path::new("/sys"))
    }

    pub(super) fn given_cpu(&self) -> Option<&str> {
        self.0.settings.cpu.as_deref()
    }

    pub(super) fn given_counters(&self) -> Option<u32> {
        self.0.settings.counters
    }

    pub(super) fn pmus(&self) -> &[Pmu] {
        self.0
            .pmus
            .get_or_try_init(|| Pmu::read_all(self.sysfs()))
            .map_or(&[], Vec::as_slice)
    }

    pub(super) fn cores(&self) -> &[Pmu] {
        let pmus = self.pmus();
        &pmus[..pmus.partition_point(|pmu| pmu.is_core)]
    }

    pub(super) fn is_hybrid(&self) -> bool {
        self.cores().len() > 1
    }

    /// The PMU of that name, or else the whole family, whose `uncore_` may be left out.
    pub(super) fn pmus_named(&self, name: &str) -> Vec<&Pmu> {
        let pmus = self.pmus().iter();
        if let Some(pmu) = pmus.clone().find(|pmu| same_name(&pmu.name, name)) {
            return vec![pmu];
        }
        let short = |full: &str| {
            full.strip_prefix("uncore_")
                .is_some_and(|short| same_name(short, name))
        };
        pmus.filter(|pmu| same_name(pmu.family(), name) || short(pmu.family()) || short(&pmu.name))
            .collect()
    }

    /// The one PMU that counts `selector`. A generic event on a hybrid CPU has none.
    pub(super) fn pmu_of(&self, selector: &Selector) -> Option<&Pmu> {
        let of_kind = |kind| self.pmus().iter().find(|pmu| pmu.kind == kind);
        let only_core = || self.cores().first().filter(|_| !self.is_hybrid());
        match selector.kind {
            kind::HARDWARE | kind::CACHE => selector.generic_pmu().map_or_else(only_core, of_kind),
            kind::RAW => of_kind(kind::RAW).or_else(only_core),
            kind::TIMER => None,
            kind => of_kind(kind),
        }
    }

    /// What to open for `selector`: on a hybrid CPU, a generic event once on each core PMU.
    pub(super) fn spread(&self, selector: Selector) -> Vec<Selector> {
        if !selector.is_generic_hardware() || selector.generic_pmu().is_some() || !self.is_hybrid()
        {
            return vec![selector];
        }
        let by_alias = self.is_host() && lacks_generic_events_per_pmu();
        let on = |pmu: &Pmu| {
            let architected = by_alias.then(|| pmu.architected(&selector)).flatten();
            architected.unwrap_or_else(|| selector.on_pmu(pmu.kind))
        };
        self.cores().iter().map(on).collect()
    }

    /// The vendor's tables, loaded at the first call, if a folder has been named.
    pub(super) fn tables(&self) -> Result<Option<&Tables>> {
        let named = &self.0.settings.tables;
        let from_environment = || {
            let folder = crate::config::variable("PERFSCOPE_TABLES")?;
            Some(named.get_or_init(|| folder.into()))
        };
        let Some(folder) = named.get().or_else(from_environment) else {
            return Ok(None);
        };
        let tables = self.0.tables.get_or_init(|| Tables::load(folder, self));
        tables.as_ref().map(Some).map_err(Error::clone)
    }

    /// The vendor's events for `pmu`; none where the tables are missing or broken.
    pub(super) fn vendor_aliases(&self, pmu: &Pmu) -> &[Alias] {
        let tables = pmu.is_core.then(|| self.tables().ok()).flatten().flatten();
        tables.map_or(&[], |tables| tables.aliases(pmu))
    }

    /// Fails, with the cure, where tracepoints cannot be named.
    pub(crate) fn check_tracefs(&self) -> Result<()> {
        Tracefs::open(self.sysfs()).map(drop)
    }

    /// Fails, with the cure, where vendor names cannot be looked up.
    pub(crate) fn check_tables(&self) -> Result<()> {
        self.tables()?.map(drop).ok_or_else(|| {
            Error::new(
                ErrorKind::Unsupported,
                "vendor events need the vendor's tables",
            )
            .with_cure(advice::HOW_TO_NAME_TABLES)
        })
    }

    pub(crate) fn core_names(&self) -> Vec<String> {
        self.cores().iter().map(|pmu| pmu.name.clone()).collect()
    }

    /// Every tracepoint; none where tracefs cannot be read.
    pub(super) fn tracepoints(&self) -> &[Tracepoint] {
        let read = || Tracefs::open(self.sysfs())?.find("*", "*");
        self.0
            .tracepoints
            .get_or_init(|| read().unwrap_or_default())
    }
}

/// Arm's PMU driver takes a PMU's type in a generic event's config only since Linux 6.6.
fn lacks_generic_events_per_pmu() -> bool {
    let release = || read_trimmed(Path::new("/proc/sys/kernel/osrelease"));
    cfg!(target_arch = "aarch64")
        && release().is_some_and(|release| {
            release
                .split(['.', '-'])
                .map_while(|part| part.parse::<u32>().ok())
                .lt([6, 6])
        })
}

impl std::fmt::Debug for Machine {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Machine").field(&self.0.settings).finish()
    }
}
