//! One mapping of a file or of anonymous memory.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use crate::sample::record::{FileId, Map};
use crate::sample::symbols::Binary;

pub(crate) const KERNEL: &str = "[kernel.kallsyms]";
pub(crate) const VDSO: &str = "[vdso]";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Backing {
    File,
    Anonymous {
        pid: i32,
    },
    Kernel,
    KernelModule,
    /// One function that the kernel generated.
    KernelFunction,
}

/// A mapping as it was made. A later one may since cover part of it.
#[derive(Debug)]
pub(crate) struct Mapping {
    pub addresses: Range<u64>,
    pub offset: u64,
    pub path: Box<[u8]>,
    pub file: FileId,
    pub executable: bool,
    pub shared: bool,
    pub backing: Backing,
    /// Only a mapping of code has one.
    pub binary: Option<Arc<Binary>>,
    /// Only the kernel's mapping in a file has one: its `path` does not name a file.
    pub(super) kernel_image: Option<Box<[u8]>>,
    pub(super) recorded_build_id: Option<Vec<u8>>,
    pub(super) bias: OnceLock<Option<u64>>,
}

impl Mapping {
    /// The file offset of `address`, or itself with no file: what perf shows for an unknown symbol.
    pub fn offset_of(&self, address: u64) -> u64 {
        match self.backing {
            Backing::Anonymous { .. } | Backing::Kernel => address,
            _ => address
                .wrapping_sub(self.addresses.start)
                .wrapping_add(self.offset),
        }
    }

    /// Whether `map` is this mapping, or a part of it.
    pub(super) fn includes(&self, map: &Map<'_>) -> bool {
        (self.file.inode, self.executable) == (map.file.inode, map.executable)
            && map.start + map.length <= self.addresses.end
            && (self.file.inode == 0 || self.offset_of(map.start) == map.offset)
    }

    /// The binary that is mapped, and the address that `address` has in its tables.
    pub fn locate(&self, address: u64) -> Option<(&Arc<Binary>, u64)> {
        let binary = self.binary.as_ref()?;
        let bias = match self.backing {
            Backing::File => {
                (*self.bias.get_or_init(|| {
                    binary
                        .image()?
                        .code_bias(self.offset..self.offset_of(self.addresses.end))
                }))?
            }
            // Another boot puts modules where the kernel's own move does not tell.
            Backing::KernelModule => return (!binary.has_moved()).then_some((binary, address)),
            _ => 0,
        };
        Some((binary, self.offset_of(address).wrapping_add(bias)))
    }

    /// The build id of what was sampled, whether or not this machine has it.
    pub fn build_id(&self) -> Option<Vec<u8>> {
        // A module shares the kernel's symbols, but not its build id.
        let own = self
            .binary
            .as_ref()
            .filter(|_| self.backing != Backing::KernelModule);
        self.recorded_build_id.clone().or_else(|| own?.build_id())
    }

    /// The name that a file keeps the build id under.
    pub fn image_path(&self) -> &[u8] {
        match self.backing {
            Backing::Kernel => self.kernel_image.as_deref().unwrap_or(KERNEL.as_bytes()),
            _ => &self.path,
        }
    }

    /// The short name that perf gives the shared object.
    pub fn dso(&self) -> Cow<'_, str> {
        let path = self.image_path();
        match self.backing {
            Backing::Anonymous { pid } if self.executable => format!("[JIT] tid {pid}").into(),
            Backing::Kernel if String::from_utf8_lossy(path).contains("vmlinux") => {
                "[kernel.vmlinux]".into()
            }
            Backing::KernelModule => module_name(path).map_or_else(|| file_name(path), Cow::Owned),
            _ => file_name(path),
        }
    }
}

fn file_name(path: &[u8]) -> Cow<'_, str> {
    String::from_utf8_lossy(path.rsplit(|&byte| byte == b'/').next().unwrap_or_default())
}

/// `[a_b]`, if `path` is that of a kernel module such as `a-b.ko.xz`.
pub(super) fn module_name(path: &[u8]) -> Option<String> {
    let file_name = file_name(path);
    let (module, _) = file_name.rsplit_once(".ko")?;
    Some(format!("[{}]", module.replace('-', "_")))
}
