//! What all threads share of one region: its per-call distributions and its slowest calls.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use hdrhistogram::Histogram;
use parking_lot::Mutex;

use super::tally::{ColumnId, RegionId, SlowCall};
use crate::counter::BASELINE_COLUMNS;

/// How many of a region's slowest calls are kept.
pub(crate) const SLOWEST_KEPT: usize = 32;
const SIGNIFICANT_DIGITS: u8 = 2;
/// A histogram of that precision keeps this many of a value's leading bits.
const KEPT_BITS: u32 = 8;

/// The number of the range that a histogram puts `value` in. It fits 16 bits.
#[inline(always)]
pub(crate) fn bucket_of(value: u64) -> u64 {
    if value < 1 << KEPT_BITS {
        return value;
    }
    let dropped = value.ilog2() + 1 - KEPT_BITS;
    (u64::from(dropped) << (KEPT_BITS - 1)) + (value >> dropped)
}

/// The highest value in a bucket.
pub(crate) fn highest_in(bucket: u16) -> u64 {
    let dropped = u32::from(bucket >> (KEPT_BITS - 1)).saturating_sub(1);
    let leading = u128::from(bucket) - (u128::from(dropped) << (KEPT_BITS - 1));
    let next = (leading + 1)
        .checked_shl(dropped.min(64))
        .unwrap_or(u128::MAX);
    u64::try_from(next - 1).unwrap_or(u64::MAX)
}

/// What one histogram holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Series {
    Column(ColumnId),
    /// The wall time of quiet calls, which is their CPU time too; the other two columns are 0.
    Quiet([ColumnId; BASELINE_COLUMNS]),
}

/// A histogram takes kilobytes, so a series gets one only when its calls are in many buckets.
#[derive(Clone)]
enum Store {
    Few(Buckets),
    Many(Box<Histogram<u64>>),
}

impl Store {
    fn add(&mut self, bucket: u16, calls: u64) {
        const FEW: usize = 128;
        match self {
            Self::Many(histogram) => {
                if histogram.record_n(highest_in(bucket), calls).is_err() {
                    histogram.saturating_record_n(highest_in(bucket), calls);
                }
            }
            Self::Few(buckets) => {
                match buckets.binary_search_by_key(&bucket, |known| known.0) {
                    Ok(at) => buckets[at].1 += calls,
                    Err(at) => buckets.insert(at, (bucket, calls)),
                }
                if buckets.len() > FEW
                    && let Ok(histogram) = Histogram::new(SIGNIFICANT_DIGITS)
                {
                    let few =
                        std::mem::replace(self, Self::Many(Box::new(histogram))).into_buckets();
                    few.into_iter()
                        .for_each(|(bucket, calls)| self.add(bucket, calls));
                }
            }
        }
    }

    fn into_buckets(self) -> Buckets {
        match self {
            Self::Few(buckets) => buckets,
            Self::Many(histogram) => {
                let recorded = histogram.iter_recorded();
                recorded
                    .map(|step| {
                        (
                            bucket_of(step.value_iterated_to()) as u16,
                            step.count_at_value(),
                        )
                    })
                    .collect()
            }
        }
    }
}

pub(super) struct SharedRegion {
    pub id: RegionId,
    pub name: Arc<str>,
    /// Whether a limit kept some of its calls from being recorded under it.
    pub is_cut: AtomicBool,
    histograms: Mutex<Vec<(Series, Store)>>,
    /// Slowest first.
    slowest: Mutex<Vec<SlowCall>>,
}

/// How many calls fell in each bucket, in ascending order.
pub(crate) type Buckets = Vec<(u16, u64)>;

/// A copy of what is shared of a region.
#[derive(Clone, Debug, Default)]
pub(crate) struct RegionSnapshot {
    pub name: Arc<str>,
    pub is_cut: bool,
    /// A column may stand more than once.
    pub distributions: Vec<(ColumnId, Buckets)>,
    pub slowest: Vec<SlowCall>,
}

impl SharedRegion {
    pub fn new(id: RegionId, name: Arc<str>) -> Self {
        let (is_cut, histograms, slowest) = Default::default();
        Self {
            id,
            name,
            is_cut,
            histograms,
            slowest,
        }
    }

    /// Adds calls, by series and bucket.
    pub fn record(&self, calls: impl Iterator<Item = (Series, u16, u64)>) {
        let mut locked = None;
        for (series, bucket, calls) in calls.filter(|&(.., calls)| calls > 0) {
            let histograms = locked.get_or_insert_with(|| self.histograms.lock());
            match histograms.iter_mut().find(|(known, _)| *known == series) {
                Some((_, store)) => store.add(bucket, calls),
                None => histograms.push((series, Store::Few(vec![(bucket, calls)]))),
            }
        }
    }

    /// Keeps `call` if it is among the slowest. Gives the wall time that the next one must pass.
    pub fn offer_slow(&self, call: SlowCall) -> u64 {
        let mut slowest = self.slowest.lock();
        let at = slowest.partition_point(|kept| kept.wall >= call.wall);
        if at < SLOWEST_KEPT {
            slowest.truncate(SLOWEST_KEPT - 1);
            slowest.insert(at, call);
        }
        slowest.get(SLOWEST_KEPT - 1).map_or(0, |last| last.wall)
    }

    pub fn clear(&self) {
        self.is_cut.store(false, Relaxed);
        self.histograms.lock().clear();
        self.slowest.lock().clear();
    }

    pub fn snapshot(&self) -> RegionSnapshot {
        // Copying is quicker than reading, and measured threads may be waiting.
        let histograms = self.histograms.lock().clone();
        let mut distributions = Vec::new();
        for (series, store) in histograms {
            let buckets = store.into_buckets();
            match series {
                Series::Column(column) => distributions.push((column, buckets)),
                Series::Quiet([wall, cpu, faults, switches]) => {
                    let zeroes = vec![(0, buckets.iter().map(|bucket| bucket.1).sum())];
                    distributions.extend([(wall, buckets.clone()), (cpu, buckets)]);
                    distributions.extend([(faults, zeroes.clone()), (switches, zeroes)]);
                }
            }
        }
        let (name, slowest) = (Arc::clone(&self.name), self.slowest.lock().clone());
        RegionSnapshot {
            name,
            is_cut: self.is_cut.load(Relaxed),
            distributions,
            slowest,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn buckets_are_those_of_hdrhistogram() {
        let histogram = Histogram::<u64>::new(SIGNIFICANT_DIGITS).unwrap();
        let around_powers = (0..62).flat_map(|bit| [(1 << bit) - 1, 1 << bit, (3 << bit) / 2 + 1]);
        for value in (0..3000).chain(around_powers) {
            assert_eq!(
                highest_in(bucket_of(value) as u16),
                histogram.highest_equivalent(value),
                "{value}"
            );
        }
        assert_eq!(highest_in(bucket_of(u64::MAX) as u16), u64::MAX);
    }
}
