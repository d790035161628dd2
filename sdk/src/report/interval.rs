//! What happened between two reports.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::spread::sum_buckets;
use super::{Report, Runs};
use crate::region::{
    Count, Path, PathId, RegionSnapshot, SlowCall, Snapshot, Tally, ThreadSnapshot, highest_in,
};

impl Report {
    /// The calls that finished after `earlier` was made. Unlike [`reset`](crate::reset), this takes
    /// nothing from whoever else reads reports.
    ///
    /// Calls, totals and quantiles are as exact as ever. A maximum may be 0.8% high, like a
    /// quantile. Of the slowest calls it has those that are among the slowest so far.
    ///
    /// If `earlier` has none of this report's calls, as after a reset or from another process,
    /// the result is this whole report.
    ///
    /// ```
    /// let tick = || { perfscope::scope!("tick"); };
    /// tick();
    /// let earlier = perfscope::report();
    /// tick();
    /// # #[cfg(not(perfscope_off))]
    /// assert_eq!(perfscope::report().since(&earlier).region("tick").unwrap().calls(), 1);
    /// ```
    #[must_use]
    pub fn since(&self, earlier: &Self) -> Self {
        let run = |report: &Self| report.runs.whole_of.map(|id| (id, report.snapshot.began));
        if run(self).is_none() || run(self) != run(earlier) {
            return self.clone();
        }
        let runs = Runs {
            whole_of: None,
            is_interval: true,
            ..Runs::clone(&self.runs)
        };
        let earlier = std::cmp::min_by_key(self, earlier, |report| report.elapsed());
        let snapshot = subtract(&self.snapshot, &earlier.snapshot).pruned();
        Self::new(Arc::new(snapshot), Arc::new(runs), self.thread)
    }
}

/// A process only ever adds columns, so their indexes mean the same in both.
fn subtract(later: &Snapshot, earlier: &Snapshot) -> Snapshot {
    let mut rest = later.clone();
    rest.elapsed = later.elapsed.saturating_sub(earlier.elapsed);
    let (regions, paths) = places_in(later, earlier);
    for (id, earlier) in regions.into_iter().zip(&earlier.regions) {
        id.inspect(|&id| subtract_region(&mut rest.regions[id as usize], earlier));
    }
    for call in rest
        .regions
        .iter_mut()
        .flat_map(|region| &mut region.slowest)
    {
        call.start = call.start.saturating_sub(earlier.elapsed);
    }

    let threads = later.threads.iter().map(|new| Remainder::new(new, Some));
    let mut threads: Vec<_> = threads.collect();
    for old in &earlier.threads {
        let old = Remainder::new(old, |path| paths[path as usize]);
        // The kernel reuses ids, and a thread that ended long ago is now part of thread 0.
        let same = threads.iter().position(|new| new.continues(&old));
        if let Some(at) = same.or_else(|| threads.iter().position(|new| new.thread.id == 0)) {
            threads[at].subtract(&old);
        }
    }
    rest.threads = threads.into_iter().map(|t| t.finish(&rest)).collect();
    rest
}

/// The index in `later` of each region and each path of `earlier`.
fn places_in(later: &Snapshot, earlier: &Snapshot) -> (Vec<Option<u32>>, Vec<Option<PathId>>) {
    let names = later.regions.iter().map(|region| &region.name);
    let by_name: FxHashMap<_, _> = names.zip(0..).collect();
    let region = |region: &RegionSnapshot| by_name.get(&region.name).copied();
    let regions: Vec<_> = earlier.regions.iter().map(region).collect();

    let path_ids: FxHashMap<_, _> = later.paths.iter().zip(0..).collect();
    let mut paths: Vec<Option<PathId>> = Vec::with_capacity(earlier.paths.len());
    for path in &earlier.paths {
        let moved = || {
            let parent = match path.parent {
                Some(parent) => Some(paths[parent as usize]?),
                None => None,
            };
            let region = regions[path.region as usize]?;
            path_ids
                .get(&Path {
                    parent,
                    region,
                    ..*path
                })
                .copied()
        };
        paths.push(moved());
    }
    (regions, paths)
}

fn subtract_region(region: &mut RegionSnapshot, earlier: &RegionSnapshot) {
    let rest = region.histograms().map(|(column, buckets)| {
        let mut buckets = buckets.into_owned();
        let old = sum_buckets(&earlier.distributions, &[column]);
        buckets.retain_mut(|(bucket, calls)| {
            let found = old.binary_search_by_key(bucket, |&(bucket, _)| bucket);
            *calls = calls.saturating_sub(found.map_or(0, |at| old[at].1));
            *calls > 0
        });
        (column, buckets)
    });
    region.distributions = rest.collect();
    let is_same = |a: &SlowCall, b: &SlowCall| (a.start, a.thread) == (b.start, b.thread);
    (region.slowest).retain(|call| !earlier.slowest.iter().any(|old| is_same(old, call)));
}

/// A thread's tallies, one for each path, less what has been subtracted.
struct Remainder<'a> {
    thread: &'a ThreadSnapshot,
    tallies: FxHashMap<PathId, Tally>,
}

impl<'a> Remainder<'a> {
    fn new(thread: &'a ThreadSnapshot, place: impl Fn(PathId) -> Option<PathId>) -> Self {
        let mut tallies = FxHashMap::<PathId, Tally>::default();
        for (path, tally) in &thread.tallies {
            place(*path).inspect(|&path| tallies.entry(path).or_default().merge(tally));
        }
        Self { thread, tallies }
    }

    fn continues(&self, old: &Self) -> bool {
        let has_calls = |(path, old): (_, &Tally)| {
            (self.tallies.get(path)).is_some_and(|new| new.calls >= old.calls)
        };
        self.thread.id == old.thread.id && old.tallies.iter().all(has_calls)
    }

    fn subtract(&mut self, old: &Self) {
        for (path, old) in &old.tallies {
            let Some(tally) = self.tallies.get_mut(path) else {
                continue;
            };
            take(&mut tally.calls, old.calls);
            take(&mut tally.polls, old.polls);
            take(&mut tally.suspended, old.suspended);
            for count in &mut tally.counts {
                let same = old.counts.iter().find(|old| old.column == count.column);
                same.inspect(|old| subtract_count(count, old));
            }
            tally.counts.retain(|count| count.calls > 0);
        }
    }

    fn finish(self, interval: &Snapshot) -> Arc<ThreadSnapshot> {
        let called = self.tallies.into_iter().filter(|(_, t)| t.calls > 0);
        let mut tallies: Vec<_> = called.collect();
        tallies.sort_unstable_by_key(|&(path, _)| path);
        // A maximum cannot be subtracted, but none is above the interval's highest bucket.
        for (path, tally) in &mut tallies {
            let region = &interval.regions[interval.paths[*path as usize].region as usize];
            for count in &mut tally.counts {
                let own = region.distributions.iter().filter(|d| d.0 == count.column);
                let highest = own.filter_map(|(_, buckets)| buckets.last()).max();
                count.max = highest.map_or(count.max, |top| count.max.min(highest_in(top.0)));
            }
        }
        Arc::new(ThreadSnapshot {
            name: self.thread.name.clone(),
            tallies,
            overheads: self.thread.overheads.clone(),
            ..*self.thread
        })
    }
}

fn subtract_count(count: &mut Count, old: &Count) {
    take(&mut count.calls, old.calls);
    take(&mut count.total, old.total);
    take(&mut count.exclusive, old.exclusive);
    if let (Some(gaps), Some(old)) = (&mut count.gaps, &old.gaps) {
        take(&mut gaps.scaled, old.scaled);
        take(&mut gaps.scaled_total, old.scaled_total);
        take(&mut gaps.unscheduled, old.unscheduled);
        take(&mut gaps.partial, old.partial);
        take(&mut gaps.covered, old.covered);
        take(&mut gaps.mixed, old.mixed);
        take(&mut gaps.guessed_exclusive, old.guessed_exclusive);
    }
    count.gaps.take_if(|gaps| **gaps == Default::default());
}

fn take(from: &mut u64, amount: u64) {
    *from = from.saturating_sub(amount);
}
