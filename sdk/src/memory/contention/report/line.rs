//! One contended line and its accesses.

use std::fmt;
use std::time::Duration;

use crate::StackFrame;

/// Why threads fight over a line.
///
/// ```
/// use perfscope::Sharing;
///
/// assert_eq!(Sharing::False.to_string(), "false sharing");
/// println!("{}", Sharing::False.cure());
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Sharing {
    /// They use different data, which happens to lie in one line.
    False,
    /// They use the same data, and at least one writes it.
    True,
    /// The CPU saw the line change hands, but only one of the threads was sampled there.
    Unknown,
}

impl Sharing {
    /// What to do about it, as a lower-case clause.
    pub fn cure(self) -> &'static str {
        match self {
            Self::False => {
                "give each thread's data a line of its own, with #[repr(align(128))] or padding"
            }
            Self::True => {
                "padding will not help; keep a copy for each thread and merge them, or write less often"
            }
            Self::Unknown => "record for longer, and every process that maps this memory",
        }
    }
}

impl fmt::Display for Sharing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::False => "false sharing",
            Self::True => "true sharing",
            Self::Unknown => "shared with a thread that was not sampled",
        })
    }
}

/// 64 bytes that threads fought over.
///
/// ```
/// # let Ok(probe) = perfscope::Contention::start() else { return };
/// for line in probe.stop().lines() {
///     println!("{:#x}: {}, {:.0}%", line.address(), line.sharing(), line.share() * 100.0);
/// }
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct CacheLine {
    pub(super) address: u64,
    pub(super) sharing: Sharing,
    pub(super) share: f64,
    pub(super) counts: AccessCounts,
    pub(super) accesses: Vec<LineAccess>,
}

impl CacheLine {
    /// The address of its first byte. Of shared memory, the lowest that it was seen at.
    pub fn address(&self) -> u64 {
        self.address
    }

    /// The verdict.
    pub fn sharing(&self) -> Sharing {
        self.sharing
    }

    /// What lines are ranked by, from 0 to 1: its share of all HITM and peer snoops or, with
    /// sampled addresses, of the CPU time that was sampled.
    pub fn share(&self) -> f64 {
        self.share
    }

    /// The sum of its accesses.
    pub fn counts(&self) -> &AccessCounts {
        &self.counts
    }

    /// Who used which offset from where, by offset and then by thread.
    pub fn accesses(&self) -> &[LineAccess] {
        &self.accesses
    }
}

/// What one thread did to one offset of a [`CacheLine`] from one line of code.
///
/// ```
/// # let Ok(probe) = perfscope::Contention::start() else { return };
/// for access in probe.stop().lines().iter().flat_map(|line| line.accesses()) {
///     println!("+{} {:?} by {}", access.offset, access.data, access.comm);
/// }
/// ```
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct LineAccess {
    /// In bytes from the start of the line.
    pub offset: u8,
    /// In bytes, where the instruction was decoded.
    pub size: Option<u8>,
    /// The label or static that is there, and the offset in it: `STATS+8`.
    pub data: Option<String>,
    /// The process's id.
    pub pid: i32,
    /// The thread's id.
    pub tid: i32,
    /// The thread's name.
    pub comm: String,
    /// The innermost frame outside Rust's standard library.
    pub location: StackFrame,
    /// How much of it was seen.
    pub counts: AccessCounts,
}

impl LineAccess {
    /// The location as reports show it: `main.rs:12 app::work`, or as much as is known.
    pub fn place(&self) -> String {
        crate::memory::location::describe(&self.location)
    }
}

/// The accesses that were seen, which are a small sample of those that were made. What the
/// [`Evidence`](crate::Evidence) does not tell is `None`.
///
/// ```
/// # let Ok(probe) = perfscope::Contention::start() else { return };
/// let report = probe.stop();
/// println!("{} loads, {} stores", report.totals().loads, report.totals().stores);
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct AccessCounts {
    /// A decoded instruction that does both counts as a load and as a store.
    pub loads: u64,
    /// See `loads`.
    pub stores: u64,
    /// The loads that another core's cache served.
    pub snoops: Option<Snoops>,
    /// In cycles.
    pub mean_latency: Option<f64>,
    /// An estimate, from the clock's samples at these accesses.
    pub cpu_time: Option<Duration>,
}

/// Sampled loads that another core's cache served, on the same NUMA node or on another.
///
/// ```
/// # let Ok(probe) = perfscope::Contention::start() else { return };
/// if let Some(snoops) = probe.stop().totals().snoops {
///     println!("{} of {} crossed nodes", snoops.remote_hitm, snoops.total());
/// }
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Snoops {
    /// The line was modified there.
    pub local_hitm: u64,
    /// The same, on another node.
    pub remote_hitm: u64,
    /// What Arm reports in place of HITM.
    pub local_peer: u64,
    /// The same, on another node.
    pub remote_peer: u64,
}

impl Snoops {
    /// Local and remote HITM.
    pub fn hitm(self) -> u64 {
        self.local_hitm + self.remote_hitm
    }

    /// Local and remote peer snoops.
    pub fn peer(self) -> u64 {
        self.local_peer + self.remote_peer
    }

    /// All four.
    pub fn total(self) -> u64 {
        self.hitm() + self.peer()
    }
}
