//! The process's regions, call paths and columns, each of which has one number for all threads.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use once_cell::race::OnceBox;
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::histograms::{RegionSnapshot, SharedRegion};
use super::ledger::ThreadSnapshot;
use super::roster::Roster;
use super::site::{Name, Site, Wanted};
use super::tally::{ColumnId, Path, PathId, PathKind};
use crate::counter::Column;
use crate::sys::{Clock, Generation};
use crate::{Error, ErrorKind};

/// The most pairs of a name and a list of events that a program may make at run time.
const MAX_COMPUTED_SITES: usize = 16_384;
const MAX_PATHS: usize = 131_072;
/// Past this many guards that outlived their region, a thread takes the older half to be leaked.
pub(super) const MOST_OUTLIVED: usize = 1024;
/// The region that gets the calls past either limit.
pub(crate) const OVERFLOW: &str = "(overflow)";

/// Why a call went to the overflow entry, or was not recorded.
pub(crate) fn over_limit() -> Error {
    let depth = super::thread::MAX_DEPTH;
    let cause = format!(
        "some calls were past the limit of {MAX_COMPUTED_SITES} run-time names and event lists, \
         {MAX_PATHS} call paths, {depth} open regions or {MOST_OUTLIVED} guards that outlived the \
         region around them"
    );
    Error::new(ErrorKind::Exhausted, cause).with_cure("use fewer, and keep ids out of names")
}

/// A [`Site`], read.
pub(super) struct Origin {
    pub key: u64,
    pub region: Arc<SharedRegion>,
    pub wanted: Wanted,
    /// Whether its guard can outlive its block.
    pub is_movable: bool,
    /// Whether each call is one stretch whose counts only reports see.
    pub is_plain_block: bool,
}

pub(super) struct Registry {
    generation: Generation,
    /// A forked child starts its own, since it may find these locks held by threads that it lacks.
    child: OnceBox<Registry>,
    pub is_reported: bool,
    /// When measuring began, or was last reset.
    since: AtomicU64,
    tables: Mutex<Tables>,
    pub roster: Roster,
    #[cfg(all(feature = "sampling", perf_events))]
    pub trails: super::trail::Trails,
    pub overflow: Arc<Origin>,
}

#[derive(Default)]
struct Tables {
    origins: FxHashMap<u64, Arc<Origin>>,
    computed_sites: usize,
    regions: Vec<Arc<SharedRegion>>,
    region_ids: FxHashMap<Arc<str>, usize>,
    paths: Vec<Path>,
    path_ids: FxHashMap<Path, PathId>,
    /// For the name of a trait's method, the trait that had it first.
    traits: FxHashMap<String, String>,
    columns: Vec<Column>,
    column_ids: FxHashMap<String, Vec<ColumnId>>,
    event_lists: BTreeSet<String>,
}

/// All that has been recorded.
#[derive(Clone, Debug, Default)]
pub(crate) struct Snapshot {
    /// Nanoseconds since measuring began, or was last reset.
    pub elapsed: u64,
    /// When that was, on the clock.
    pub began: u64,
    pub columns: Vec<Column>,
    /// The lists of events that regions counted together, where they have a metric.
    pub event_lists: BTreeSet<String>,
    pub regions: Vec<RegionSnapshot>,
    pub paths: Vec<Path>,
    pub threads: Vec<Arc<ThreadSnapshot>>,
}

impl Registry {
    /// The path of the overflow entry.
    pub const OVERFLOW_PATH: PathId = 0;

    pub fn get() -> &'static Self {
        static FIRST: OnceBox<Registry> = OnceBox::new();
        Self::current(&FIRST, true)
    }

    /// One that nothing reads, for calls that are only tests.
    pub fn unreported() -> &'static Self {
        static FIRST: OnceBox<Registry> = OnceBox::new();
        Self::current(&FIRST, false)
    }

    fn current(first: &'static OnceBox<Self>, is_reported: bool) -> &'static Self {
        let new = || Self::new(is_reported);
        let mut registry = first.get_or_init(new);
        while !registry.generation.is_current() {
            registry = registry.child.get_or_init(new);
        }
        registry
    }

    fn new(is_reported: bool) -> Box<Self> {
        let mut tables = Tables::default();
        let region = tables.region(OVERFLOW);
        tables.path(Path {
            parent: None,
            region: region.id,
            kind: PathKind::Plain,
        });
        Box::new(Self {
            generation: Generation::current(),
            child: OnceBox::new(),
            is_reported,
            since: Clock::get().now().into(),
            tables: Mutex::new(tables),
            roster: Roster::default(),
            #[cfg(all(feature = "sampling", perf_events))]
            trails: Default::default(),
            overflow: Arc::new(Origin {
                key: 0,
                region,
                wanted: Wanted::default(),
                is_movable: true,
                is_plain_block: false,
            }),
        })
    }

    /// None past the limit.
    pub fn origin(&self, key: u64, site: &Site) -> Option<Arc<Origin>> {
        let is_refused =
            |tables: &Tables| site.is_unbounded() && tables.computed_sites >= MAX_COMPUTED_SITES;
        let tables = self.tables.lock();
        if let Some(origin) = tables.origins.get(&key) {
            return Some(Arc::clone(origin));
        }
        if is_refused(&tables) {
            let known = tables.region_ids.get(&*site.region_name());
            known.inspect(|&&id| tables.regions[id].is_cut.store(true, Relaxed));
            return None;
        }
        drop(tables);
        // Parsing may read files.
        let (name, wanted) = (site.region_name(), site.wanted());
        let mut tables = self.tables.lock();
        if !tables.origins.contains_key(&key) {
            tables.computed_sites += usize::from(site.is_unbounded());
        }
        let is_movable = matches!(site.name, Name::Guard(_));
        let name = tables.tell_apart(name, site.implemented_trait());
        let origin = Arc::new(Origin {
            key,
            region: tables.region(&name),
            wanted,
            is_movable,
            is_plain_block: !is_movable && !site.has_stretches,
        });
        Some(Arc::clone(tables.origins.entry(key).or_insert(origin)))
    }

    /// None past the limit.
    pub fn path(&self, path: Path) -> Option<PathId> {
        self.tables.lock().path(path)
    }

    pub fn column_ids(&self, columns: &[Column]) -> Vec<ColumnId> {
        let tables = &mut *self.tables.lock();
        let id_of = |column: &Column| {
            let ids = tables.column_ids.entry(column.asked.clone()).or_default();
            ids.iter()
                .copied()
                .find(|&id| tables.columns[id as usize] == *column)
                .unwrap_or_else(|| {
                    let id = tables.columns.len() as ColumnId;
                    tables.columns.push(column.clone());
                    ids.push(id);
                    id
                })
        };
        columns.iter().map(id_of).collect()
    }

    pub fn add_event_list(&self, list: String) {
        self.tables.lock().event_lists.insert(list);
    }

    /// The paths from `first` on, each with its region's name.
    #[cfg(feature = "timeline")]
    pub fn paths_from(&self, first: usize) -> Vec<(Path, Arc<str>)> {
        let tables = self.tables.lock();
        let named = |path: &Path| {
            (
                *path,
                Arc::clone(&tables.regions[path.region as usize].name),
            )
        };
        tables.paths.iter().skip(first).map(named).collect()
    }

    /// The columns from `first` on.
    #[cfg(feature = "timeline")]
    pub fn columns_from(&self, first: usize) -> Vec<Column> {
        self.tables
            .lock()
            .columns
            .iter()
            .skip(first)
            .cloned()
            .collect()
    }

    pub fn snapshot(&self) -> Snapshot {
        // The threads come first: they feed the histograms, and name only what the tables have.
        let threads = self.roster.snapshot();
        let tables = self.tables.lock();
        let (regions, paths, columns) = (
            tables.regions.clone(),
            tables.paths.clone(),
            tables.columns.clone(),
        );
        let event_lists = tables.event_lists.clone();
        drop(tables);
        let since = self.since.load(Relaxed);
        let mut regions: Vec<_> = regions.iter().map(|region| region.snapshot()).collect();
        let slowest = regions.iter_mut().flat_map(|region| &mut region.slowest);
        slowest.for_each(|call| call.start = call.start.saturating_sub(since));
        Snapshot {
            elapsed: Clock::get().now().saturating_sub(since),
            began: since,
            columns,
            event_lists,
            regions,
            paths,
            threads,
        }
    }

    pub fn clear(&self) {
        let regions = self.tables.lock().regions.clone();
        // Before, so that no thread keeps an old bar for slow calls; after, for what they fed since.
        regions.iter().for_each(|region| region.clear());
        self.roster.clear();
        regions.iter().for_each(|region| region.clear());
        self.since.store(Clock::get().now(), Relaxed);
    }
}

impl Tables {
    /// Keeps apart the methods of one name that a type has from two traits, such as `fmt`.
    fn tell_apart(&mut self, name: String, implemented: Option<String>) -> String {
        match implemented {
            Some(own)
                if *self
                    .traits
                    .entry(name.clone())
                    .or_insert_with(|| own.clone())
                    != own =>
            {
                format!("{name} (as {own})")
            }
            _ => name,
        }
    }

    fn region(&mut self, name: &str) -> Arc<SharedRegion> {
        let name = Arc::<str>::from(name);
        let id = *self
            .region_ids
            .entry(Arc::clone(&name))
            .or_insert(self.regions.len());
        if id == self.regions.len() {
            self.regions
                .push(Arc::new(SharedRegion::new(id as u32, name)));
        }
        Arc::clone(&self.regions[id])
    }

    fn path(&mut self, path: Path) -> Option<PathId> {
        if self.paths.len() < MAX_PATHS && !self.path_ids.contains_key(&path) {
            self.path_ids.insert(path, self.paths.len() as PathId);
            self.paths.push(path);
        }
        self.path_ids.get(&path).copied()
    }
}
