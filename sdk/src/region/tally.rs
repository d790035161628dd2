//! What finished calls add up to: plain data that merges exactly.

use smallvec::SmallVec;

use crate::counter::Coverage;

/// An index into the process's list of [`Column`](crate::counter::Column)s.
pub(crate) type ColumnId = u32;
/// An index into the process's list of [`Path`]s.
pub(crate) type PathId = u32;
/// An index into the process's list of regions.
pub(crate) type RegionId = u32;

/// A region, and the chain of regions that it was entered in. A parent comes before its children.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Path {
    pub parent: Option<PathId>,
    pub region: RegionId,
    pub kind: PathKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum PathKind {
    Plain,
    /// The region is open further up. What it enters goes under its parent, which bounds the tree.
    Recursive,
    /// Its guard was still held when the region around it ended. It may have been leaked.
    Outlived,
}

/// The totals of some calls.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Tally {
    pub calls: u64,
    pub polls: u64,
    /// Nanoseconds between the polls of futures.
    pub suspended: u64,
    pub counts: Vec<Count>,
}

/// The totals of one column, over the calls that had it.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Count {
    pub column: ColumnId,
    pub calls: u64,
    /// With recursion counted once.
    pub total: u64,
    pub exclusive: u64,
    /// Of the calls that were counted throughout.
    pub max: u64,
    pub gaps: Option<Box<Gaps>>,
}

/// The calls of a [`Count`] that were not counted throughout, or not from one source.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Gaps {
    /// Multiplexed, and scaled up.
    pub scaled: u64,
    /// Their part of the total.
    pub scaled_total: u64,
    /// Multiplexed and never on a counter, or left unread to save system calls.
    pub unscheduled: u64,
    /// Counted in part or not at all, in a way that cannot be estimated.
    pub partial: u64,
    /// The sum of the coverage of those three kinds, in millionths.
    pub covered: u64,
    /// Counted from more than one source, by moving between threads.
    pub mixed: u64,
    /// Those whose exclusive count had an estimate subtracted, for an unread region inside.
    pub guessed_exclusive: u64,
}

/// One column of one finished call.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Sample {
    pub value: u64,
    pub exclusive: u64,
    /// The part of `value` that no recursive call inside it has added to the total already.
    pub fresh: u64,
    pub coverage: Coverage,
    pub is_mixed: bool,
    /// Whether `exclusive` is an estimate.
    pub is_guessed: bool,
}

/// One of a region's slowest calls.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct SlowCall {
    pub wall: u64,
    pub thread: u32,
    /// Nanoseconds from the start of measuring, or the last reset.
    pub start: u64,
    /// The columns that were counted throughout, wall time included.
    pub counts: SmallVec<[(ColumnId, u64); 8]>,
}

/// What measuring adds to a column, with each call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Overhead {
    pub column: ColumnId,
    /// To the call itself.
    pub own: u64,
    /// To the region around it, `own` included.
    pub caller: u64,
    pub is_subtracted: bool,
}

impl Sample {
    #[inline(always)]
    pub fn count(self) -> (u64, Coverage) {
        (self.value, self.coverage)
    }

    #[inline(always)]
    pub fn whole(value: u64, exclusive: u64) -> Self {
        Self {
            value,
            exclusive,
            fresh: value,
            coverage: Coverage::Whole,
            is_mixed: false,
            is_guessed: false,
        }
    }
}

impl Tally {
    pub fn merge(&mut self, other: &Self) {
        self.calls += other.calls;
        self.polls += other.polls;
        self.suspended += other.suspended;
        for (at, count) in other.counts.iter().enumerate() {
            self.count_mut(count.column, at).merge(count);
        }
    }

    /// The count of `column`, made if need be. It is most often at `likely`.
    pub fn count_mut(&mut self, column: ColumnId, likely: usize) -> &mut Count {
        let at = match self.counts.get(likely) {
            Some(count) if count.column == column => Some(likely),
            _ => self.counts.iter().position(|count| count.column == column),
        };
        let at = at.unwrap_or_else(|| {
            self.counts.push(Count {
                column,
                ..Count::default()
            });
            self.counts.len() - 1
        });
        &mut self.counts[at]
    }
}

impl Count {
    pub(super) fn add(&mut self, sample: &Sample) {
        self.total = self.total.saturating_add(sample.fresh);
        self.exclusive = self.exclusive.saturating_add(sample.exclusive);
        if sample.is_guessed {
            self.gaps.get_or_insert_default().guessed_exclusive += 1;
        }
        if sample.is_mixed {
            self.gaps.get_or_insert_default().mixed += 1;
        }
        let (Coverage::Scaled(share) | Coverage::Partial(share)) = sample.coverage else {
            self.max = self.max.max(sample.value);
            return;
        };
        let gaps = self.gaps.get_or_insert_default();
        gaps.covered += (share * 1e6).ceil() as u64;
        match sample.coverage {
            Coverage::Scaled(0.0) => gaps.unscheduled += 1,
            Coverage::Scaled(_) => {
                gaps.scaled += 1;
                gaps.scaled_total = gaps.scaled_total.saturating_add(sample.fresh);
            }
            _ => gaps.partial += 1,
        }
    }

    pub fn merge(&mut self, other: &Self) {
        self.calls += other.calls;
        self.total = self.total.saturating_add(other.total);
        self.exclusive = self.exclusive.saturating_add(other.exclusive);
        self.max = self.max.max(other.max);
        if let Some(more) = &other.gaps {
            let gaps = self.gaps.get_or_insert_default();
            gaps.scaled += more.scaled;
            gaps.scaled_total = gaps.scaled_total.saturating_add(more.scaled_total);
            gaps.unscheduled += more.unscheduled;
            gaps.partial += more.partial;
            gaps.covered += more.covered;
            gaps.mixed += more.mixed;
            gaps.guessed_exclusive += more.guessed_exclusive;
        }
    }
}
