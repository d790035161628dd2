//! The threads and mappings of what is sampled, kept up to date from the records between samples.

mod host;
mod mapping;
mod own;
mod own_maps;
mod space;

use std::borrow::Cow;
use std::cell::Cell;
use std::sync::{Arc, OnceLock};

use rustc_hash::FxHashMap;

use super::record::{Map, Mode, Record, Task};
use super::symbols::{Binary, Origin};
pub(crate) use host::Provenance;
use mapping::KERNEL;
pub(crate) use mapping::{Backing, Mapping, VDSO};
pub(crate) use space::Space;

/// A thread under one name. Renaming it makes another.
#[derive(Debug)]
pub(crate) struct Thread {
    pub task: Task,
    name: OnceLock<Arc<str>>,
}

impl Thread {
    pub fn new(task: Task, name: Option<Arc<str>>) -> Arc<Self> {
        let name = name.map_or_else(OnceLock::new, OnceLock::from);
        Arc::new(Self { task, name })
    }

    pub fn name(&self) -> Option<&str> {
        self.name.get().map(|name| &**name)
    }

    /// The name, or `:tid` as in perf if it has none.
    pub fn comm(&self) -> Cow<'_, str> {
        self.name()
            .map_or_else(|| format!(":{}", self.task.tid).into(), Cow::Borrowed)
    }
}

/// The state of the sampled machine as of the last record applied.
#[derive(Debug, Default)]
pub(crate) struct Machine {
    /// `None` when it is this process that is sampled.
    pub(super) provenance: Option<Provenance>,
    threads: FxHashMap<i32, Arc<Thread>>,
    ended: Vec<i32>,
    /// A forked process shares its parent's until either maps something.
    spaces: FxHashMap<i32, Arc<Space>>,
    kernel: Space,
    kernel_binary: Option<Arc<Binary>>,
    binaries: FxHashMap<Origin, Arc<Binary>>,
    program_code: Option<std::ops::Range<u64>>,
    copied_mappings: usize,
    /// Counts the changes to any address space.
    changes: u32,
    missed: Cell<bool>,
}

impl Machine {
    /// Knows nothing but the idle thread, until a file's records are applied.
    pub(super) fn recorded() -> Self {
        let idle = Thread::new(Task { pid: 0, tid: 0 }, Some("swapper".into()));
        Self {
            provenance: Some(Provenance::default()),
            threads: FxHashMap::from_iter([(0, idle)]),
            ..Self::default()
        }
    }

    pub fn is_own(&self) -> bool {
        self.provenance.is_none()
    }

    pub(super) fn apply(&mut self, record: &Record<'_>) {
        match *record {
            Record::Map(ref map) => self.map(map),
            Record::Comm { task, name } => self.rename(task, name),
            Record::Fork {
                child,
                parent,
                copies_maps,
            } => self.fork(child, parent, copies_maps),
            // A whole-system recording goes on sampling a thread after its exit record.
            Record::Exit(task) if self.is_own() => drop(self.threads.remove(&task.tid)),
            Record::KernelSymbol {
                start,
                length,
                name,
            } if self.is_free_for_generated_code(start) => {
                let map = Map {
                    start,
                    length,
                    executable: true,
                    path: name,
                    ..Map::default()
                };
                let mapping = self.mapping_for(&map, Backing::KernelFunction);
                self.kernel.insert(mapping);
            }
            _ => {}
        }
    }

    /// The kernel puts a new function where it has freed an old one.
    fn is_free_for_generated_code(&self, address: u64) -> bool {
        let known = self.kernel.find(address);
        known.is_none_or(|known| known.backing == Backing::KernelFunction)
    }

    pub fn thread(&mut self, task: Task) -> &Arc<Thread> {
        let own = self.is_own();
        let thread = self.threads.entry(task.tid).or_insert_with(|| {
            let name =
                own.then(|| std::fs::read(format!("/proc/self/task/{}/comm", task.tid)).ok());
            Thread::new(
                task,
                name.flatten()
                    .map(|name| String::from_utf8_lossy(name.trim_ascii_end()).into()),
            )
        });
        if thread.task.pid != task.pid && task.pid != -1 {
            *thread = Thread::new(task, thread.name.get().cloned());
        }
        thread
    }

    fn rename(&mut self, task: Task, name: &[u8]) {
        // As in perf, a thread's first name also covers the samples that came before it.
        if let Err(name) = self
            .thread(task)
            .name
            .set(String::from_utf8_lossy(name).into())
        {
            self.threads.insert(task.tid, Thread::new(task, Some(name)));
        }
    }

    fn fork(&mut self, child: Task, parent: Task, copies_maps: bool) {
        let name = self.thread(parent).name.get().cloned();
        self.threads.insert(child.tid, Thread::new(child, name));
        if child.pid == child.tid && child.pid != parent.pid {
            let space = self
                .spaces
                .get(&parent.pid)
                .filter(|_| copies_maps)
                .cloned();
            self.changes = self.changes.wrapping_add(1);
            self.spaces.insert(child.pid, space.unwrap_or_default());
        }
    }

    fn map(&mut self, map: &Map<'_>) {
        let backing = match map.mode {
            Mode::Kernel if map.path.starts_with(KERNEL.as_bytes()) => Backing::Kernel,
            Mode::Kernel if matches!(map.path, [b'/' | b'[', ..]) => Backing::KernelModule,
            Mode::Kernel | Mode::GuestKernel => return,
            _ if is_anonymous(map.path) => Backing::Anonymous { pid: map.pid },
            _ => Backing::File,
        };
        let mapping = self.mapping_for(map, backing);
        if map.mode == Mode::Kernel {
            return self.kernel.insert(mapping);
        }
        let space = self.spaces.entry(map.pid).or_default();
        if Arc::get_mut(space).is_none() {
            self.copied_mappings += space.len();
        }
        Arc::make_mut(space).insert(mapping);
        if map.executable && matches!(backing, Backing::Anonymous { .. }) {
            self.restore_program_code(map);
        }
    }

    fn mapping_for(&mut self, map: &Map<'_>, backing: Backing) -> Arc<Mapping> {
        self.changes = self.changes.wrapping_add(1);
        let origin = map
            .executable
            .then(|| host::origin(map, backing, self.provenance.as_ref()));
        let binary = origin.flatten().map(|origin| {
            let known = self.binaries.entry(origin);
            Arc::clone(known.or_insert_with_key(|origin| Arc::new(Binary::new(origin.clone()))))
        });
        let binary = match backing {
            Backing::Kernel => {
                self.kernel_binary.clone_from(&binary);
                binary
            }
            Backing::KernelModule => self.kernel_binary.clone(),
            _ => binary,
        };
        // With its addresses hidden, the kernel is recorded as empty.
        let end = match (backing, map.start, map.length) {
            (Backing::Kernel, 0, 0) => u64::MAX,
            _ => map.start.saturating_add(map.length),
        };
        // Some kernels give the vDSO's address as its offset.
        let is_vdso = map.path == VDSO.as_bytes();
        let recorded = self.provenance.as_ref();
        Arc::new(Mapping {
            addresses: map.start..end,
            offset: if is_vdso { 0 } else { map.offset },
            path: map.path.into(),
            file: map.file,
            executable: map.executable,
            shared: map.shared,
            backing,
            binary,
            kernel_image: recorded
                .filter(|_| backing == Backing::Kernel)
                .map(|recorded| recorded.kernel_image().into()),
            recorded_build_id: recorded.and_then(|recorded| recorded.build_id(map, backing)),
            bias: OnceLock::new(),
        })
    }

    /// How many mappings forks have multiplied.
    pub(super) fn copied_mappings(&self) -> usize {
        self.copied_mappings
    }

    /// Finds the mappings of process `pid` and of the kernel.
    pub fn view(&self, pid: i32) -> View<'_> {
        View {
            machine: self,
            pid,
            user: self.spaces.get(&pid).map(|space| &**space),
        }
    }

    /// Whether an address was in no known mapping since the last call.
    pub(super) fn take_missed(&self) -> bool {
        self.missed.take()
    }
}

fn is_anonymous(path: &[u8]) -> bool {
    const PREFIXES: [&str; 7] = [
        "//anon",
        "/dev/zero",
        "/anon_hugepage",
        "[anon",
        "[stack",
        "[heap]",
        "/SYSV",
    ];
    PREFIXES
        .iter()
        .any(|prefix| path.starts_with(prefix.as_bytes()))
}

/// The addresses that one process can see.
#[derive(Clone, Copy, Debug)]
pub(crate) struct View<'a> {
    machine: &'a Machine,
    pid: i32,
    user: Option<&'a Space>,
}

impl<'a> View<'a> {
    /// Views of one version find the same mappings.
    pub fn version(self) -> u64 {
        u64::from(self.machine.changes) << 32 | u64::from(self.pid.cast_unsigned())
    }

    pub fn mapping(self, mode: Mode, address: u64) -> Option<&'a Arc<Mapping>> {
        match mode {
            Mode::Kernel => self.machine.kernel.find(address),
            Mode::User => {
                let mapping = self.user.and_then(|space| space.find(address));
                if mapping.is_none() {
                    self.machine.missed.set(true);
                }
                mapping
            }
            _ => None,
        }
    }

    /// The code mapping of the program or library whose static data holds `address`.
    /// [`Mapping::locate`] then gives the address to look up.
    pub fn owner_of_data(self, address: u64) -> Option<&'a Arc<Mapping>> {
        /// More than the segments of any one binary.
        const NEIGHBOURS: usize = 8;
        self.user?.around(address, NEIGHBOURS).find(|mapping| {
            let located = mapping.locate(address);
            located.is_some_and(|(binary, address)| {
                binary.image().is_some_and(|image| image.contains(address))
            })
        })
    }
}
