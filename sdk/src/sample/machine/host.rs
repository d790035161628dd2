//! Deciding whether what is on this machine now is what was sampled.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rustc_hash::FxHashMap;

use super::mapping::{Backing, KERNEL, VDSO, module_name};
use super::own_maps;
use crate::sample::record::{Map, Mode};
use crate::sample::symbols::{OWN_PROGRAM, Origin, Stamp, kernel_build_id, kernel_release};

/// What a `perf.data` file says of the machine that it was recorded on.
#[derive(Debug, Default)]
pub(crate) struct Provenance {
    build_ids: FxHashMap<Vec<u8>, Vec<u8>>,
    /// The name that the kernel's build id is under: its file's, where perf found one.
    kernel_image: Option<Vec<u8>>,
    pub kernel_release: Option<String>,
}

impl Provenance {
    pub fn add_build_id(&mut self, mode: Mode, path: &[u8], id: &[u8]) {
        let is_module = module_name(path).is_some() || path.starts_with(b"[");
        if mode == Mode::Kernel && (!is_module || path == KERNEL.as_bytes()) {
            self.kernel_image.get_or_insert_with(|| path.to_vec());
        }
        self.build_ids.insert(path.to_vec(), id.to_vec());
    }

    pub(super) fn kernel_image(&self) -> &[u8] {
        self.kernel_image.as_deref().unwrap_or(KERNEL.as_bytes())
    }

    pub(super) fn build_id(&self, map: &Map<'_>, backing: Backing) -> Option<Vec<u8>> {
        let name = if backing == Backing::Kernel {
            self.kernel_image()
        } else {
            map.path
        };
        match map.build_id {
            [] => self.build_ids.get(name).cloned(),
            id => Some(id.to_vec()),
        }
    }

    fn is_running_kernel(&self, build_id: Option<Vec<u8>>) -> bool {
        match build_id.or_else(|| self.build_ids.get(self.kernel_image()).cloned()) {
            Some(recorded) => {
                kernel_build_id().is_some_and(|running| recorded.starts_with(&running))
            }
            None => self.kernel_release.is_some() && self.kernel_release == kernel_release(),
        }
    }
}

/// Where the symbols for `map` are: in a recording with this `provenance`, or in this process.
pub(super) fn origin(
    map: &Map<'_>,
    backing: Backing,
    provenance: Option<&Provenance>,
) -> Option<Origin> {
    let path = Path::new(OsStr::from_bytes(map.path));
    match (backing, provenance) {
        // The kernel lists its modules' symbols with its own.
        (Backing::KernelModule, _) => None,
        (Backing::KernelFunction, _) => Some(Origin::Function {
            name: map.path.to_vec(),
        }),
        (Backing::Anonymous { pid }, _) => Some(Origin::Generated { pid }),
        (Backing::Kernel, _) => {
            let same =
                |recorded: &Provenance| recorded.is_running_kernel(recorded.build_id(map, backing));
            provenance.is_none_or(same).then(|| Origin::Kernel {
                anchor: String::from_utf8_lossy(&map.path[KERNEL.len()..]).into_owned(),
                address: Some(map.offset).filter(|&address| address != 0),
            })
        }
        (Backing::File, None) if path == Path::new(VDSO) => Some(Origin::Vdso { build_id: None }),
        (Backing::File, None) => mapped_file(path, map.file.inode),
        (Backing::File, Some(recorded)) => {
            let build_id = recorded.build_id(map, backing);
            if path == Path::new(VDSO) {
                (build_id.is_some() || recorded.is_running_kernel(None))
                    .then_some(Origin::Vdso { build_id })
            } else {
                path.is_absolute().then(|| Origin::Recorded {
                    path: path.to_owned(),
                    build_id,
                })
            }
        }
    }
}

/// The file that this process mapped from `path`, unless another has taken its place.
fn mapped_file(path: &Path, inode: u64) -> Option<Origin> {
    let stamp = Stamp::of(path).filter(|stamp| {
        // Some layered file systems give a mapping and its file different inode numbers.
        stamp.inode == inode
            || own_maps::parse(&own_maps::read(), 0)
                .any(|map| map.file.inode == inode && map.path == path.as_os_str().as_bytes())
    });
    let deleted_program = || {
        let program = Stamp::of(OWN_PROGRAM.as_ref())?;
        (program.inode == inode || fs::read_link(OWN_PROGRAM).ok()? == path).then_some(program)
    };
    Some(Origin::Mapped(
        PathBuf::from(path),
        stamp.or_else(deleted_program)?,
    ))
}
