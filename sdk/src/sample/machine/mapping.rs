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

    /// The short name that perf gives the shared object.
    pub fn dso(&self) -> Cow<'_, str> {
        let file_name = self
            .path
            .rsplit(|&byte| byte == b'/')
            .next()
            .unwrap_or_default();
        let file_name = String::from_utf8_lossy(file_name);
        match self.backing {
            Backing::Anonymous { pid } if self.executable => format!("[JIT] tid {pid}").into(),
            Backing::Kernel => KERNEL.into(),
            Backing::KernelModule => match file_name.rsplit_once(".ko") {
                Some((module, _)) => format!("[{}]", module.replace('-', "_")).into(),
                None => file_name,
            },
            _ => file_name,
        }
    }
}
