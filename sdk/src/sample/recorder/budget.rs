//! How many descriptors and how much locked memory a recording may take.

use super::plan::Setup;
use super::streams::Failure;
use crate::sys::{self, host};

const LARGEST_RING: usize = 8 << 20;

#[derive(Clone, Copy, Debug)]
pub(super) struct Budget {
    pub descriptors: usize,
    locked_bytes: usize,
    smallest_ring: usize,
    wanted_ring: usize,
}

impl Budget {
    /// Leaves some of each to regions and other samplers, and half of the memory limit to the host.
    pub fn new(setup: &Setup) -> Self {
        const MOST_FROM_LIMIT: usize = 128 << 20;
        const LEAST_LEFT: usize = 512 << 10;
        let per_cpu = host::sysctl("perf_event_mlock_kb")
            .and_then(|size| usize::try_from(size).ok())
            .unwrap_or(0);
        let cpus = sys::sampling::online_cpus().map_or(1, |cpus| cpus.len());
        let limit = sys::sampling::locked_memory_limit().min(MOST_FROM_LIMIT);
        let allowed = per_cpu.saturating_mul(cpus << 10).saturating_add(limit);
        // One CPU's allowance is little more than `LEAST_LEFT`, and the limit is often 64 KiB, so a
        // recording that is alone may take half.
        let left = match sys::sampling::Ring::exists() {
            true => LEAST_LEFT,
            false => LEAST_LEFT.min(allowed / 2),
        };
        let smallest_ring = (3 * setup.record_size)
            .max(16 << 10)
            .max(sys::page_size())
            .next_power_of_two();
        // A quarter of a second outlasts a busy scheduler, and the first reading of a large library.
        let wanted = setup.bytes_per_second.map_or(u64::MAX, |bytes| bytes / 4);
        Self {
            descriptors: (sys::descriptors_left() * 3).div_ceil(4),
            locked_bytes: allowed.saturating_sub(left.max(limit / 2)),
            smallest_ring,
            wanted_ring: wanted.clamp(128 << 10, LARGEST_RING as u64) as usize,
        }
    }

    /// The sizes to try for each of `count` rings.
    pub fn ring_sizes(&self, count: usize) -> RingSizes {
        let share = (self.locked_bytes / count.max(1)).saturating_sub(sys::page_size());
        let largest = 1 << share.min(self.wanted_ring).max(self.smallest_ring).ilog2();
        RingSizes {
            largest,
            smallest: self.smallest_ring,
        }
    }

    /// How many rings of up to `sizes` fit.
    pub fn rings(&self, sizes: RingSizes) -> usize {
        (self.locked_bytes / (sizes.largest + sys::page_size())).max(1)
    }
}

/// Powers of two.
#[derive(Clone, Copy, Debug)]
pub(super) struct RingSizes {
    largest: usize,
    smallest: usize,
}

impl RingSizes {
    /// Halves the size until the rings fit: the user's other processes share the allowance.
    pub fn try_each<T>(
        self,
        mut open: impl FnMut(usize) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        let mut size = self.largest;
        loop {
            match open(size) {
                Err(Failure::NoRing(_)) if size > self.smallest => size /= 2,
                opened => return opened,
            }
        }
    }
}
