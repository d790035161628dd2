//! The events that have the same number on every machine.

use super::selector::{Selector, kind};
use super::spelling::{same_name, strip_name};

/// A fixed event and its names, the canonical one first.
pub(super) struct Generic {
    pub kind: u32,
    pub config: u64,
    pub names: &'static [&'static str],
}

macro_rules! generic_events {
    ($($kind:ident $config:literal: $($identifier:ident = $name:literal),+;)+) => {
        pub(super) const GENERIC: &[Generic] =
            &[$(Generic { kind: kind::$kind, config: $config, names: &[$($name),+] }),+];

        /// What an identifier in `#[profile(..)]` resolves to.
        #[doc(hidden)]
        #[expect(non_upper_case_globals, reason = "users write these as event names")]
        pub mod identifiers {
            $($(pub const $identifier: &str = $name;)+)+
        }
    };
}

generic_events! {
    HARDWARE 0: cycles = "cycles", cpu_cycles = "cpu-cycles";
    HARDWARE 1: instructions = "instructions";
    HARDWARE 2: cache_references = "cache-references";
    HARDWARE 3: cache_misses = "cache-misses";
    HARDWARE 4: branches = "branches", branch_instructions = "branch-instructions";
    HARDWARE 5: branch_misses = "branch-misses";
    HARDWARE 6: bus_cycles = "bus-cycles";
    HARDWARE 7: stalled_cycles_frontend = "stalled-cycles-frontend", idle_cycles_frontend = "idle-cycles-frontend";
    HARDWARE 8: stalled_cycles_backend = "stalled-cycles-backend", idle_cycles_backend = "idle-cycles-backend";
    HARDWARE 9: ref_cycles = "ref-cycles";

    SOFTWARE 0: cpu_clock = "cpu-clock";
    SOFTWARE 1: task_clock = "task-clock";
    SOFTWARE 2: page_faults = "page-faults", faults = "faults";
    SOFTWARE 3: context_switches = "context-switches", cs = "cs";
    SOFTWARE 4: cpu_migrations = "cpu-migrations", migrations = "migrations";
    SOFTWARE 5: minor_faults = "minor-faults";
    SOFTWARE 6: major_faults = "major-faults";
    SOFTWARE 7: alignment_faults = "alignment-faults";
    SOFTWARE 8: emulation_faults = "emulation-faults";
    SOFTWARE 9: dummy = "dummy";
    SOFTWARE 10: bpf_output = "bpf-output";
    SOFTWARE 11: cgroup_switches = "cgroup-switches";

    TIMER 1: duration_time = "duration_time";
    TIMER 2: user_time = "user_time";
    TIMER 3: system_time = "system_time";

    CACHE 0x00000: l1_dcache_loads = "L1-dcache-loads";
    CACHE 0x10000: l1_dcache_load_misses = "L1-dcache-load-misses";
    CACHE 0x00100: l1_dcache_stores = "L1-dcache-stores";
    CACHE 0x10100: l1_dcache_store_misses = "L1-dcache-store-misses";
    CACHE 0x00200: l1_dcache_prefetches = "L1-dcache-prefetches";
    CACHE 0x10200: l1_dcache_prefetch_misses = "L1-dcache-prefetch-misses";
    CACHE 0x00001: l1_icache_loads = "L1-icache-loads";
    CACHE 0x10001: l1_icache_load_misses = "L1-icache-load-misses";
    CACHE 0x00201: l1_icache_prefetches = "L1-icache-prefetches";
    CACHE 0x10201: l1_icache_prefetch_misses = "L1-icache-prefetch-misses";
    CACHE 0x00002: llc_loads = "LLC-loads";
    CACHE 0x10002: llc_load_misses = "LLC-load-misses";
    CACHE 0x00102: llc_stores = "LLC-stores";
    CACHE 0x10102: llc_store_misses = "LLC-store-misses";
    CACHE 0x00202: llc_prefetches = "LLC-prefetches";
    CACHE 0x10202: llc_prefetch_misses = "LLC-prefetch-misses";
    CACHE 0x00003: dtlb_loads = "dTLB-loads";
    CACHE 0x10003: dtlb_load_misses = "dTLB-load-misses";
    CACHE 0x00103: dtlb_stores = "dTLB-stores";
    CACHE 0x10103: dtlb_store_misses = "dTLB-store-misses";
    CACHE 0x00203: dtlb_prefetches = "dTLB-prefetches";
    CACHE 0x10203: dtlb_prefetch_misses = "dTLB-prefetch-misses";
    CACHE 0x00004: itlb_loads = "iTLB-loads";
    CACHE 0x10004: itlb_load_misses = "iTLB-load-misses";
    CACHE 0x00005: branch_loads = "branch-loads";
    CACHE 0x10005: branch_load_misses = "branch-load-misses";
    CACHE 0x00006: node_loads = "node-loads";
    CACHE 0x10006: node_load_misses = "node-load-misses";
    CACHE 0x00106: node_stores = "node-stores";
    CACHE 0x10106: node_store_misses = "node-store-misses";
    CACHE 0x00206: node_prefetches = "node-prefetches";
    CACHE 0x10206: node_prefetch_misses = "node-prefetch-misses";
}

// Other spellings of a cache event's three parts, each at the index that the kernel gives it.
const CACHES: &[&[&str]] = &[
    &["l1-dcache", "l1-d", "l1d", "l1-data"],
    &["l1-icache", "l1-i", "l1i", "l1-instruction"],
    &["llc", "l2"],
    &["dtlb", "d-tlb", "data-tlb"],
    &["itlb", "i-tlb", "instruction-tlb"],
    &["branch", "bpu", "btb", "bpc"],
    &["node"],
];
const OPERATIONS: &[&[&str]] = &[
    &["load", "loads", "read"],
    &["store", "stores", "write"],
    &[
        "prefetch",
        "prefetches",
        "speculative-read",
        "speculative-load",
    ],
];
const RESULTS: &[&[&str]] = &[&["refs", "reference", "ops", "access"], &["misses", "miss"]];

/// The event of that name, however it is spelt.
pub(super) fn find(name: &str) -> Option<Selector> {
    GENERIC
        .iter()
        .find(|event| event.names.iter().any(|known| same_name(known, name)))
        .map(|event| Selector::new(event.kind, event.config))
        .or_else(|| compose_cache(name))
}

/// The canonical name of a fixed event.
pub(super) fn name(kind: u32, config: u64) -> Option<&'static str> {
    let mut events = GENERIC.iter();
    let event = events.find(|event| (event.kind, event.config) == (kind, config))?;
    Some(event.names[0])
}

/// Reads a cache, then up to two operations or results. Of two of a kind, perf takes the first.
fn compose_cache(text: &str) -> Option<Selector> {
    let mut rest = text;
    let cache = take_word(&mut rest, CACHES)?;
    let (mut operation, mut result) = (None, None);
    for _ in 0..2 {
        match take_word(&mut rest, OPERATIONS) {
            None => result = result.or(take_word(&mut rest, RESULTS)),
            word => operation = operation.or(word),
        }
    }
    let config = cache | operation.unwrap_or(0) << 8 | result.unwrap_or(0) << 16;
    let exists = rest.is_empty() && name(kind::CACHE, config).is_some();
    exists.then(|| Selector::new(kind::CACHE, config))
}

/// Takes one of `words` and its dash off the front of `text`, and gives its index.
fn take_word(text: &mut &str, words: &[&[&str]]) -> Option<u64> {
    let (index, rest) = (0..).zip(words).find_map(|(index, spellings)| {
        let rest = spellings
            .iter()
            .find_map(|word| match strip_name(text, word)? {
                "" => Some(""),
                rest => strip_name(rest, "-").filter(|rest| !rest.is_empty()),
            })?;
        Some((index, rest))
    })?;
    *text = rest;
    Some(index)
}
