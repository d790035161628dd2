//! Reading ELF files. They are read and never mapped, so one that shrinks cannot raise `SIGBUS`.

use std::fs::{self, File, Metadata};
use std::io::{Cursor, Read, Seek};
use std::ops::Range;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use framehop::ExplicitModuleSectionInfo;
use object::read::elf::{ElfFile, FileHeader, ProgramHeader};
use object::{Object, ObjectSection, ReadCache, ReadRef, elf};

use super::elf_symbols::add_symbols;
use super::table::SymbolTable;

/// Names the running program even after it is deleted or replaced.
pub(crate) const OWN_PROGRAM: &str = "/proc/self/exe";

trait Source: Read + Seek {}
impl<T: Read + Seek> Source for T {}

type Parsed<'a> = object::File<'a, &'a ReadCache<Box<dyn Source>>>;

/// Opens `path` unless it is a pipe or a device, which could block.
pub(super) fn open_regular(path: &Path) -> Option<(File, Metadata)> {
    fs::metadata(path).ok().filter(Metadata::is_file)?;
    let file = File::open(path).ok()?;
    let metadata = file.metadata().ok()?;
    Some((file, metadata))
}

/// Changes when a file is replaced or rewritten.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Stamp {
    pub inode: u64,
    size: u64,
    modified: (i64, i64),
}

impl Stamp {
    pub fn of(path: &Path) -> Option<Self> {
        let metadata = fs::metadata(path).ok()?;
        Some(Self {
            inode: metadata.ino(),
            size: metadata.size(),
            modified: (metadata.mtime(), metadata.mtime_nsec()),
        })
    }
}

/// Where an ELF image's bytes are.
#[derive(Clone, Debug)]
pub(super) enum Location {
    File(PathBuf, Stamp),
    Vdso,
}

impl Location {
    pub fn file(path: PathBuf) -> Option<Self> {
        Stamp::of(&path).map(|stamp| Self::File(path, stamp))
    }

    /// A path that still names the same file.
    pub fn path(&self) -> Option<&Path> {
        let Self::File(path, stamp) = self else {
            return None;
        };
        [path, Path::new(OWN_PROGRAM)]
            .into_iter()
            .find(|path| Stamp::of(path) == Some(*stamp))
    }

    fn parse<T>(&self, read: impl FnOnce(&Parsed<'_>) -> Option<T>) -> Option<T> {
        let source: Box<dyn Source> = match self {
            Self::File(..) => Box::new(open_regular(self.path()?)?.0),
            Self::Vdso => Box::new(Cursor::new(crate::sys::sampling::vdso()?)),
        };
        read(&object::File::parse(&ReadCache::new(source)).ok()?)
    }
}

#[derive(Clone, Debug)]
struct Segment {
    addresses: Range<u64>,
    offsets: Range<u64>,
    executable: bool,
}

/// The little that stays in memory of an ELF file. Its addresses are those that the linker gave.
#[derive(Clone, Debug)]
pub(crate) struct Image {
    pub(super) location: Location,
    pub(super) build_id: Option<Vec<u8>>,
    /// The name and checksum of a separate debug file.
    pub(super) debug_link: Option<(Vec<u8>, u32)>,
    /// The name and build id of a file with more of the debug information.
    pub(super) supplement_link: Option<(Vec<u8>, Vec<u8>)>,
    pub(super) has_debug_info: bool,
    segments: Vec<Segment>,
}

impl Image {
    pub(super) fn open(location: Location) -> Option<Self> {
        location.parse(|file| {
            Some(Self {
                location: location.clone(),
                build_id: file.build_id().ok().flatten().map(<[u8]>::to_vec),
                debug_link: file
                    .gnu_debuglink()
                    .ok()
                    .flatten()
                    .map(|(name, sum)| (name.to_vec(), sum)),
                supplement_link: file
                    .gnu_debugaltlink()
                    .ok()
                    .flatten()
                    .map(|(name, id)| (name.to_vec(), id.to_vec())),
                has_debug_info: file.has_debug_symbols(),
                segments: match file {
                    object::File::Elf32(file) => segments(file),
                    object::File::Elf64(file) => segments(file),
                    _ => return None,
                },
            })
        })
    }

    pub fn build_id(&self) -> Option<&[u8]> {
        self.build_id.as_deref()
    }

    /// What to add to a file offset in `mapped`, a mapping of code, to get its address.
    pub fn code_bias(&self, mapped: Range<u64>) -> Option<u64> {
        let overlaps = |segment: &&Segment| {
            segment.offsets.start < mapped.end && mapped.start < segment.offsets.end
        };
        let segment = self
            .segments
            .iter()
            .filter(|segment| segment.executable)
            .find(overlaps)?;
        Some(segment.addresses.start.wrapping_sub(segment.offsets.start))
    }

    /// The file offset at which the code starts.
    pub fn code_offset(&self) -> Option<u64> {
        Some(
            self.segments
                .iter()
                .find(|segment| segment.executable)?
                .offsets
                .start,
        )
    }

    /// Whether `address` is in the loaded image, its zero-filled data included.
    pub fn contains(&self, address: u64) -> bool {
        self.segments
            .iter()
            .any(|segment| segment.addresses.contains(&address))
    }

    pub(super) fn add_symbols(&self, table: &mut SymbolTable) {
        self.location.parse(|file| match file {
            object::File::Elf32(file) => add_symbols(file, table),
            object::File::Elf64(file) => add_symbols(file, table),
            _ => None,
        });
    }

    /// The call frame information, if there is any.
    pub(crate) fn unwind_sections(&self) -> Option<ExplicitModuleSectionInfo<Vec<u8>>> {
        self.location.parse(|file| {
            let data = |name| {
                Some(
                    file.section_by_name(name)?
                        .uncompressed_data()
                        .ok()?
                        .into_owned(),
                )
            };
            let addresses = |name| {
                let section = file.section_by_name(name)?;
                Some(section.address()..section.address().checked_add(section.size())?)
            };
            // A program built with no unwind tables still has a few entries from its C runtime.
            let (eh_frame, debug_frame) = match (data(".eh_frame"), data(".debug_frame")) {
                (None, None) => return None,
                (Some(eh), Some(debug)) if debug.len() > eh.len() => (None, Some(debug)),
                sections => sections,
            };
            Some(ExplicitModuleSectionInfo {
                text_svma: addresses(".text"),
                got_svma: addresses(".got"),
                eh_frame_svma: addresses(".eh_frame"),
                eh_frame_hdr_svma: addresses(".eh_frame_hdr"),
                eh_frame_hdr: data(".eh_frame_hdr"),
                eh_frame,
                debug_frame,
                ..Default::default()
            })
        })
    }
}

pub(super) fn span(start: impl Into<u64>, size: impl Into<u64>) -> Range<u64> {
    let start = start.into();
    start..start.saturating_add(size.into())
}

fn segments<'a, Elf: FileHeader, R: ReadRef<'a>>(file: &ElfFile<'a, Elf, R>) -> Vec<Segment> {
    let endian = file.endian();
    file.elf_program_headers()
        .iter()
        .filter(|header| header.p_type(endian) == elf::PT_LOAD)
        .map(|header| Segment {
            addresses: span(header.p_vaddr(endian), header.p_memsz(endian)),
            offsets: span(header.p_offset(endian), header.p_filesz(endian)),
            executable: header.p_flags(endian).contains(elf::PF_X),
        })
        .collect()
}
