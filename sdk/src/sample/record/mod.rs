//! The kernel's records, decoded from their bytes. Rings and `perf.data` files share this code.

mod cursor;
mod decoder;
mod layout;

use perf_event_open_sys::bindings as abi;

pub(crate) use cursor::{Cursor, Words};
pub(crate) use decoder::Decoder;

/// The eight bytes in front of every record.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Header {
    pub kind: u32,
    pub misc: u16,
    /// Of the whole record, header included.
    pub size: usize,
}

impl Header {
    pub const SIZE: usize = 8;

    #[inline]
    pub fn read(cursor: &mut Cursor<'_>) -> Option<Self> {
        Some(Self {
            kind: cursor.u32()?,
            misc: cursor.u16()?,
            size: cursor.u16()?.into(),
        })
    }

    fn has(self, flag: u32) -> bool {
        u32::from(self.misc) & flag != 0
    }
}

/// Whose code the CPU was running: perf's `cpumode`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Mode {
    #[default]
    Unknown = 0,
    Kernel = 1,
    User = 2,
    Hypervisor = 3,
    GuestKernel = 4,
    GuestUser = 5,
}

impl Mode {
    pub fn from_misc(misc: u16) -> Self {
        match u32::from(misc) & abi::PERF_RECORD_MISC_CPUMODE_MASK {
            abi::PERF_RECORD_MISC_KERNEL => Self::Kernel,
            abi::PERF_RECORD_MISC_USER => Self::User,
            abi::PERF_RECORD_MISC_HYPERVISOR => Self::Hypervisor,
            abi::PERF_RECORD_MISC_GUEST_KERNEL => Self::GuestKernel,
            abi::PERF_RECORD_MISC_GUEST_USER => Self::GuestUser,
            _ => Self::Unknown,
        }
    }

    /// The letter that perf prints in brackets before a symbol.
    pub fn letter(self) -> char {
        match self {
            Self::Kernel => 'k',
            Self::User => '.',
            Self::Hypervisor | Self::Unknown => 'H',
            Self::GuestKernel => 'g',
            Self::GuestUser => 'u',
        }
    }
}

/// One decoded record. `event` fields index the recording's events.
#[derive(Debug)]
pub(crate) enum Record<'a> {
    Sample(Sample<'a>),
    Map(Map<'a>),
    Comm {
        task: Task,
        name: &'a [u8],
    },
    Fork {
        child: Task,
        parent: Task,
        /// False for a process that perf found already running.
        copies_maps: bool,
    },
    Exit(Task),
    /// Code that the kernel generated, such as a BPF program.
    KernelSymbol {
        start: u64,
        length: u64,
        name: &'a [u8],
    },
    /// Records that did not fit in the ring.
    Lost {
        event: usize,
        count: u64,
    },
    /// Samples that the hardware dropped or, with no time, the total that perf read at the end.
    LostSamples {
        event: usize,
        count: u64,
    },
    Throttle {
        event: usize,
    },
    Other,
}

impl Record<'_> {
    /// The process that the record is about.
    pub fn pid(&self) -> Option<i32> {
        match self {
            Self::Sample(Sample { task, .. })
            | Self::Comm { task, .. }
            | Self::Fork { child: task, .. }
            | Self::Exit(task) => Some(task.pid),
            Self::Map(map) => Some(map.pid),
            _ => None,
        }
    }
}

/// A thread's ids; -1 where the record does not say.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Task {
    pub pid: i32,
    pub tid: i32,
}

impl Task {
    pub const UNKNOWN: Self = Self { pid: -1, tid: -1 };
}

/// One sample. What its event did not ask for is `None` or empty.
#[derive(Clone, Debug, Default)]
pub(crate) struct Sample<'a> {
    pub event: usize,
    /// The kernel's id of the descriptor that was opened; inherited copies share it.
    pub id: Option<u64>,
    pub mode: Mode,
    pub ip: u64,
    pub task: Task,
    pub time: Option<u64>,
    pub cpu: Option<u32>,
    /// How many events this sample stands for.
    pub period: u64,
    /// The data address.
    pub address: Option<u64>,
    /// `perf_mem_data_src`, undecoded.
    pub data_source: Option<u64>,
    /// The access's latency, from either layout of the weight.
    pub weight: Option<u64>,
    pub code_page_size: Option<u64>,
    pub data_page_size: Option<u64>,
    pub counts: Counts<'a>,
    /// Addresses, innermost first, with the kernel's context markers between them.
    pub callchain: Words<'a>,
    pub registers: Option<Registers<'a>>,
    /// The user stack, from the stack pointer up.
    pub stack: Option<&'a [u8]>,
}

/// The counter values that `PERF_SAMPLE_READ` puts in a sample.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Counts<'a> {
    words: Words<'a>,
    stride: usize,
    id_index: usize,
}

impl Counts<'_> {
    /// Each counter's id and value.
    pub fn iter(self) -> impl Iterator<Item = (u64, u64)> {
        (0..).map_while(move |counter| {
            let first = counter * self.stride;
            Some((
                self.words.get(first + self.id_index)?,
                self.words.get(first)?,
            ))
        })
    }
}

/// The registers of a 64-bit thread's user-space code.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Registers<'a> {
    mask: u64,
    values: Words<'a>,
}

impl Registers<'_> {
    /// `number` is as in the architecture's `asm/perf_regs.h`.
    pub fn get(self, number: u32) -> Option<u64> {
        let bit = 1u64
            .checked_shl(number)
            .filter(|bit| self.mask & bit != 0)?;
        self.values
            .get((self.mask & (bit - 1)).count_ones() as usize)
    }
}

/// A new mapping in a process or the kernel.
#[derive(Clone, Debug, Default)]
pub(crate) struct Map<'a> {
    pub pid: i32,
    pub mode: Mode,
    pub start: u64,
    pub length: u64,
    pub offset: u64,
    pub file: FileId,
    /// Empty unless the kernel sent it in place of `file`.
    pub build_id: &'a [u8],
    pub executable: bool,
    pub shared: bool,
    pub path: &'a [u8],
}

/// Which file is mapped; all zero for anonymous memory and where the record does not say.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct FileId {
    pub major: u32,
    pub minor: u32,
    pub inode: u64,
    pub generation: u64,
}
