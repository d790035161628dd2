//! Histograms: adding them up, and reading quantiles from them.

use std::borrow::Cow;

use crate::region::{Buckets, ColumnId, RegionSnapshot, highest_in};

/// How one event's counts differ from call to call.
#[derive(Default)]
pub(crate) struct Spread<'a> {
    pub(super) buckets: Cow<'a, [(u16, u64)]>,
    /// No call counted more, whatever its bucket could hold.
    pub(super) ceiling: u64,
    pub max: Option<u64>,
}

impl Spread<'_> {
    /// For each bucket with calls in it: its highest value, and how many. In ascending order.
    pub fn distribution(&self) -> impl DoubleEndedIterator<Item = (u64, u64)> {
        (self.buckets.iter()).map(|&(bucket, calls)| (self.highest_in(bucket), calls))
    }

    /// For each of the ascending `shares`, the least value that so many calls do not exceed.
    pub fn quantiles<const N: usize>(&self, shares: [f64; N]) -> [Option<u64>; N] {
        let calls: u64 = self.buckets.iter().map(|&(_, calls)| calls).sum();
        let (mut at, mut below) = (0, 0);
        shares.map(|share| {
            (0.0..=1.0).contains(&share).then_some(())?;
            // The allowance is for products such as 0.07 * 100, which come out just above a whole number.
            let rank = (share * calls as f64 - 1e-9).ceil() as u64;
            while below + self.buckets.get(at)?.1 < rank {
                (at, below) = (at + 1, below + self.buckets[at].1);
            }
            Some(self.highest_in(self.buckets[at].0))
        })
    }

    fn highest_in(&self, bucket: u16) -> u64 {
        highest_in(bucket).min(self.ceiling)
    }
}

impl RegionSnapshot {
    /// One histogram for each column that has any.
    pub(crate) fn histograms(&self) -> impl Iterator<Item = (ColumnId, Cow<'_, [(u16, u64)]>)> {
        let mut columns: Vec<_> = self.distributions.iter().map(|&(id, _)| id).collect();
        columns.sort_unstable();
        columns.dedup();
        (columns.into_iter()).map(|id| (id, sum_buckets(&self.distributions, &[id])))
    }
}

/// The histograms of `columns` as one.
pub(super) fn sum_buckets<'a>(
    histograms: &'a [(ColumnId, Buckets)],
    columns: &[ColumnId],
) -> Cow<'a, [(u16, u64)]> {
    let mut parts = histograms.iter().filter(|(id, _)| columns.contains(id));
    let mut sum = Cow::Borrowed(parts.next().map_or(&[][..], |(_, buckets)| buckets));
    parts.for_each(|(_, more)| sum.to_mut().extend(more));
    if let Cow::Owned(several) = &mut sum {
        compact(several);
    }
    sum
}

/// Makes one histogram of several that stand end to end.
pub(crate) fn compact(buckets: &mut Buckets) {
    // This sort finds the ascending runs, and only merges them.
    buckets.sort_by_key(|&(bucket, _)| bucket);
    buckets.dedup_by(|next, kept| {
        let is_same = next.0 == kept.0;
        kept.1 += if is_same { next.1 } else { 0 };
        is_same
    });
}
