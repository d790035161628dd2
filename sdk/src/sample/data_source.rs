//! The word in which the CPU says where a sampled access found its data.

use std::fmt;

use perf_event_open_sys::bindings::*;

/// What a memory sample says of its access: the kernel's `perf_mem_data_src`.
///
/// It displays in a short form. Each field is `None` where the CPU does not tell.
///
/// ```
/// let source = perfscope::DataSource::from(0x68100242);
/// assert_eq!(source.to_string(), "[LOAD,LFB,HIT,SNP NONE]");
/// assert_eq!(source.tlb().as_deref(), Some("L1 or L2 hit"));
/// assert_eq!(source.is_locked(), Some(false));
/// assert!(source.is_load() && !source.is_hitm());
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct DataSource(u64);

type Names = [(u32, &'static str)];

const OPERATIONS: &Names = &[
    (PERF_MEM_OP_LOAD, "LOAD"),
    (PERF_MEM_OP_STORE, "STORE"),
    (PERF_MEM_OP_PFETCH, "PREFETCH"),
    (PERF_MEM_OP_EXEC, "EXEC"),
];

const REMOTE_CACHE: u32 = PERF_MEM_LVL_REM_CCE1 | PERF_MEM_LVL_REM_CCE2;
const REMOTE_RAM: u32 = PERF_MEM_LVL_REM_RAM1 | PERF_MEM_LVL_REM_RAM2;

/// The old encoding, with a bit for each level.
const LEVEL_BITS: &Names = &[
    (PERF_MEM_LVL_L1, "L1"),
    (PERF_MEM_LVL_LFB, "LFB"),
    (PERF_MEM_LVL_L2, "L2"),
    (PERF_MEM_LVL_L3, "L3"),
    (PERF_MEM_LVL_LOC_RAM, "RAM"),
    (REMOTE_RAM, "Remote RAM"),
    (REMOTE_CACHE, "Remote cache"),
    (PERF_MEM_LVL_IO, "I/O"),
    (PERF_MEM_LVL_UNC, "Uncached"),
];

/// The new encoding, with a number for the level and its distance in other fields.
const LEVEL_NUMBERS: &Names = &[
    (PERF_MEM_LVLNUM_L0, "L0"),
    (PERF_MEM_LVLNUM_L1, "L1"),
    (PERF_MEM_LVLNUM_LFB, "LFB"),
    (PERF_MEM_LVLNUM_L2, "L2"),
    (PERF_MEM_LVLNUM_L2_MHB, "L2 MHB"),
    (PERF_MEM_LVLNUM_L3, "L3"),
    (PERF_MEM_LVLNUM_L4, "L4"),
    (PERF_MEM_LVLNUM_MSC, "Memory-side cache"),
    (PERF_MEM_LVLNUM_ANY_CACHE, "Any cache"),
    (PERF_MEM_LVLNUM_RAM, "RAM"),
    (PERF_MEM_LVLNUM_PMEM, "PMEM"),
    (PERF_MEM_LVLNUM_CXL, "CXL"),
    (PERF_MEM_LVLNUM_IO, "I/O"),
    (PERF_MEM_LVLNUM_UNC, "Uncached"),
];

const LEVEL_OUTCOMES: &Names = &[(PERF_MEM_LVL_HIT, "hit"), (PERF_MEM_LVL_MISS, "miss")];

const SNOOPS: &Names = &[
    (PERF_MEM_SNOOP_NONE, "None"),
    (PERF_MEM_SNOOP_HIT, "Hit"),
    (PERF_MEM_SNOOP_MISS, "Miss"),
    (PERF_MEM_SNOOP_HITM, "HitM"),
];

const MORE_SNOOPS: &Names = &[(PERF_MEM_SNOOPX_FWD, "Fwd"), (PERF_MEM_SNOOPX_PEER, "Peer")];

const TLBS: &Names = &[
    (PERF_MEM_TLB_L1, "L1"),
    (PERF_MEM_TLB_L2, "L2"),
    (PERF_MEM_TLB_WK, "Walker"),
    (PERF_MEM_TLB_OS, "Fault"),
];

const TLB_OUTCOMES: &Names = &[(PERF_MEM_TLB_HIT, "hit"), (PERF_MEM_TLB_MISS, "miss")];

fn names(bits: u32, table: &'static Names) -> impl Iterator<Item = &'static str> {
    let set = table.iter().filter(move |(mask, _)| bits & mask != 0);
    set.map(|&(_, name)| name)
}

/// `L1 or L2`.
fn either(names: impl Iterator<Item = &'static str>) -> Option<String> {
    Some(Vec::from_iter(names).join(" or ")).filter(|text| !text.is_empty())
}

fn phrase(place: Option<String>, outcome: Option<String>) -> Option<String> {
    let words = place.into_iter().chain(outcome);
    words.reduce(|place, outcome| format!("{place} {outcome}"))
}

impl DataSource {
    /// Whether the access read memory.
    pub fn is_load(self) -> bool {
        self.operations() & PERF_MEM_OP_LOAD != 0
    }

    /// Whether it wrote memory.
    pub fn is_store(self) -> bool {
        self.operations() & PERF_MEM_OP_STORE != 0
    }

    /// Where the data was looked for, and whether it was there: `L1 miss`, `Remote RAM hit`.
    pub fn level(self) -> Option<String> {
        phrase(self.place(), self.outcome())
    }

    /// What the other cores' caches answered: `None`, `Hit`, `Miss`, `HitM`, `Fwd` or `Peer`.
    pub fn snoop(self) -> Option<String> {
        either(names(self.snoops(), SNOOPS).chain(names(self.more_snoops(), MORE_SNOOPS)))
    }

    /// Where the address's translation was looked for, and whether it was there: `L2 miss`.
    pub fn tlb(self) -> Option<String> {
        let bits = self.field(PERF_MEM_TLB_SHIFT, 7);
        phrase(either(names(bits, TLBS)), either(names(bits, TLB_OUTCOMES)))
    }

    /// Whether the access was part of an atomic instruction.
    pub fn is_locked(self) -> Option<bool> {
        let bits = self.field(PERF_MEM_LOCK_SHIFT, 2);
        (bits & PERF_MEM_LOCK_NA == 0).then_some(bits & PERF_MEM_LOCK_LOCKED != 0)
    }

    /// Whether it was a load that found the line modified in another core's cache.
    pub fn is_hitm(self) -> bool {
        self.is_load() && self.snoops() & PERF_MEM_SNOOP_HITM != 0
    }

    /// Whether it was a load that another core's cache served, on a CPU that does not report HITM.
    pub fn is_peer(self) -> bool {
        self.is_load() && self.more_snoops() & PERF_MEM_SNOOPX_PEER != 0
    }

    /// Whether the data came from another NUMA node.
    pub fn is_remote(self) -> bool {
        const REMOTE: u32 = REMOTE_CACHE | REMOTE_RAM;
        match self.field(PERF_MEM_REMOTE_SHIFT, 1) {
            // AMD sets both bits where it cannot tell its own L3 from a neighbour's on the node.
            0 => self.levels() & REMOTE != 0 && self.levels() & PERF_MEM_LVL_L3 == 0,
            // POWER calls another core of the same node remote.
            _ => self.field(PERF_MEM_HOPS_SHIFT, 3) != PERF_MEM_HOPS_0,
        }
    }

    fn place(self) -> Option<String> {
        let number = match self.levels() & REMOTE_RAM {
            0 => self.field(PERF_MEM_LVLNUM_SHIFT, 4),
            // Before Skylake, Intel's driver gives shared lines from there the number of L3.
            _ => PERF_MEM_LVLNUM_RAM,
        };
        match LEVEL_NUMBERS.iter().find(|&&(known, _)| known == number) {
            Some((_, name)) if self.is_remote() => Some(format!("Remote {name}")),
            Some((_, name)) => Some((*name).to_owned()),
            None => either(names(self.levels(), LEVEL_BITS)),
        }
    }

    fn outcome(self) -> Option<String> {
        either(names(self.levels(), LEVEL_OUTCOMES))
    }

    fn operations(self) -> u32 {
        self.field(PERF_MEM_OP_SHIFT, 5)
    }

    fn levels(self) -> u32 {
        self.field(PERF_MEM_LVL_SHIFT, 14)
    }

    fn snoops(self) -> u32 {
        self.field(PERF_MEM_SNOOP_SHIFT, 5)
    }

    fn more_snoops(self) -> u32 {
        self.field(PERF_MEM_SNOOPX_SHIFT, 2)
    }

    fn field(self, shift: u32, width: u32) -> u32 {
        (self.0 >> shift) as u32 & ((1 << width) - 1)
    }
}

impl From<u64> for DataSource {
    fn from(bits: u64) -> Self {
        Self(bits)
    }
}

impl From<DataSource> for u64 {
    fn from(source: DataSource) -> Self {
        source.0
    }
}

impl fmt::Display for DataSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let known = |field: Option<String>| field.unwrap_or_else(|| "NA".into());
        let fields = [
            Some(known(either(names(self.operations(), OPERATIONS)))),
            Some(known(self.place())),
            self.outcome(),
            Some(format!("SNP {}", known(self.snoop()))),
            (self.is_locked() == Some(true)).then(|| "LOCKED".into()),
        ];
        let fields = Vec::from_iter(fields.into_iter().flatten());
        f.pad(&format!("[{}]", fields.join(",").to_uppercase()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn remote_memory_is_not_taken_for_the_cache_that_it_missed() {
        let bits = u64::from(PERF_MEM_LVL_REM_RAM1 | PERF_MEM_LVL_HIT) << PERF_MEM_LVL_SHIFT
            | u64::from(PERF_MEM_LVLNUM_L3) << PERF_MEM_LVLNUM_SHIFT
            | 1 << PERF_MEM_REMOTE_SHIFT;
        assert_eq!(DataSource(bits).level().unwrap(), "Remote RAM hit");
    }
}
