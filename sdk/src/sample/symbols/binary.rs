//! One program, library or kernel. Each part is read when it is first needed.

use std::path::PathBuf;
use std::sync::{Once, OnceLock};

use super::elf::{Image, Location, OWN_PROGRAM, Stamp};
use super::table::{Binding, Extent, Symbol, SymbolTable};
use super::{SourceFrame, debug_file, lines, listings};
use crate::sample::unwind::UnwindTable;

/// Where a binary's symbols come from.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Origin {
    /// A file that this process has mapped.
    Mapped(PathBuf, Stamp),
    /// A file that a recording names. One with another build id is not used.
    Recorded {
        path: PathBuf,
        build_id: Option<Vec<u8>>,
    },
    /// The running kernel's vDSO, unless that has another build id.
    Vdso { build_id: Option<Vec<u8>> },
    /// The running kernel. A recording from another boot says where the symbol `anchor` was then.
    Kernel {
        anchor: String,
        address: Option<u64>,
    },
    /// Code that a process generated.
    Generated { pid: i32 },
    /// One function that the kernel generated.
    Function { name: Vec<u8> },
}

#[derive(Debug, Default)]
struct Symbols {
    table: SymbolTable,
    /// What to add to a sampled address to look it up.
    shift: u64,
    /// Where the kernel's anchor is now.
    anchor: Option<u64>,
}

pub(crate) struct Binary {
    origin: Origin,
    image: OnceLock<Option<Image>>,
    debug_image: OnceLock<Option<Image>>,
    symbols: OnceLock<Symbols>,
    unwind_table: OnceLock<Option<UnwindTable>>,
    preserved: Once,
}

impl Binary {
    pub fn new(origin: Origin) -> Self {
        Self {
            origin,
            image: OnceLock::new(),
            debug_image: OnceLock::new(),
            symbols: OnceLock::new(),
            unwind_table: OnceLock::new(),
            preserved: Once::new(),
        }
    }

    /// The ELF file, if there is one and it is the one that was sampled.
    pub fn image(&self) -> Option<&Image> {
        let open = |location: Option<Location>, wanted: &Option<Vec<u8>>| {
            let image = Image::open(location?)?;
            wanted
                .as_ref()
                .is_none_or(|wanted| same_build(wanted, &image))
                .then_some(image)
        };
        let find = || match &self.origin {
            Origin::Mapped(path, stamp) => Image::open(Location::File(path.clone(), *stamp)),
            Origin::Recorded { path, build_id } => open(Location::file(path.clone()), build_id)
                .or_else(|| {
                    open(
                        Location::file(debug_file::perf_cache_path(build_id.as_ref()?)?),
                        build_id,
                    )
                }),
            Origin::Vdso { build_id } => open(Some(Location::Vdso), build_id),
            Origin::Kernel { .. } | Origin::Generated { .. } | Origin::Function { .. } => None,
        };
        self.image.get_or_init(find).as_ref()
    }

    pub fn build_id(&self) -> Option<Vec<u8>> {
        match &self.origin {
            Origin::Kernel { .. } => listings::kernel_build_id(),
            _ => self.image()?.build_id.clone(),
        }
    }

    fn debug_image(&self) -> Option<&Image> {
        let find = || debug_file::find(self.image().filter(|image| !image.has_debug_info)?);
        self.debug_image.get_or_init(find).as_ref()
    }

    fn symbols(&self) -> &Symbols {
        self.symbols.get_or_init(|| {
            let mut table = SymbolTable::default();
            match &self.origin {
                Origin::Kernel { anchor, address } => {
                    let (table, now) = listings::kernel_symbols(anchor);
                    let shift = now
                        .zip(*address)
                        .map_or(0, |(now, then)| now.wrapping_sub(then));
                    return Symbols {
                        table,
                        shift,
                        anchor: now,
                    };
                }
                Origin::Generated { pid } => {
                    table = listings::generated_symbols(*pid).unwrap_or_default()
                }
                Origin::Function { name } => {
                    table.add(name, 0, Extent::Size(u64::MAX), Binding::Global)
                }
                Origin::Mapped(..) | Origin::Recorded { .. } | Origin::Vdso { .. } => {
                    for image in [self.debug_image(), self.image()].into_iter().flatten() {
                        image.add_symbols(&mut table);
                    }
                }
            }
            Symbols {
                table: table.sorted(),
                ..Symbols::default()
            }
        })
    }

    /// Reads now what could not be read once a mapped library is unloaded and deleted.
    pub fn preserve(&self) {
        self.preserved.call_once(|| {
            if let Origin::Mapped(_, stamp) = &self.origin
                && self.image().is_some()
                && Stamp::of(OWN_PROGRAM.as_ref()) != Some(*stamp)
            {
                self.symbols();
            }
        });
    }

    /// The address of the symbol that a kernel's mapping is named after.
    pub fn kernel_anchor(&self) -> Option<u64> {
        self.symbols().anchor
    }

    /// Whether this is a kernel that was at another address when it was recorded.
    pub fn has_moved(&self) -> bool {
        self.symbols().shift != 0
    }

    pub fn symbol(&self, address: u64) -> Option<Symbol<'_>> {
        let Symbols { table, shift, .. } = self.symbols();
        let mut symbol = table.find(address.wrapping_add(*shift))?;
        symbol.start = symbol.start.wrapping_sub(*shift);
        Some(symbol)
    }

    /// The source frames at each of `addresses`, innermost first, or `None` with no debug information.
    pub fn source_frames(&self, addresses: &[u64]) -> Option<Vec<Vec<SourceFrame>>> {
        let image = self
            .debug_image()
            .or(self.image())
            .filter(|image| image.has_debug_info)?;
        let supplement = debug_file::supplement(image);
        let supplement = supplement.as_ref().and_then(|image| image.location.path());
        lines::resolve(image.location.path()?, supplement, addresses)
    }

    pub fn unwind_table(&self) -> Option<&UnwindTable> {
        let read = || Some(UnwindTable::new(self.image()?.unwind_sections()?));
        self.unwind_table.get_or_init(read).as_ref()
    }
}

/// Old versions of perf pad a build id with zeros to 20 bytes, and none keeps more.
fn same_build(recorded: &[u8], image: &Image) -> bool {
    let padded = |id: &[u8]| -> [u8; 20] {
        std::array::from_fn(|index| id.get(index).copied().unwrap_or(0))
    };
    image
        .build_id()
        .is_some_and(|id| padded(id) == padded(recorded))
}

impl std::fmt::Debug for Binary {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.origin.fmt(f)
    }
}
