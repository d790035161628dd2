//! The reports of many processes as one.

use std::borrow::Borrow;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::spread::compact;
use super::{Report, Runs};
use crate::counter::Column;
use crate::region::{
    ColumnId, Overhead, Path, PathId, RegionSnapshot, SLOWEST_KEPT, Snapshot, Tally, ThreadSnapshot,
};
use crate::{Error, ErrorKind, Result};

impl Report {
    /// Adds reports up, with the calls, totals and quantiles that one process would have had if it
    /// had made all their calls. Regions and threads are matched by name. An event that only some
    /// of them counted becomes [partial](crate::Value::Partial).
    ///
    /// It holds one report at a time, so an iterator may load them as it goes.
    ///
    /// # Errors
    ///
    /// If a sum would not fit in 64 bits.
    ///
    /// ```
    /// { perfscope::scope!("work"); }
    /// let report = perfscope::report();
    /// let twice = perfscope::Report::merge([&report, &report])?;
    /// # #[cfg(not(perfscope_off))]
    /// assert_eq!(twice.region("work").unwrap().calls(), 2);
    /// # Ok::<(), perfscope::Error>(())
    /// ```
    pub fn merge(reports: impl IntoIterator<Item = impl Borrow<Self>>) -> Result<Self> {
        let mut merger = Merger::default();
        for report in reports {
            merger.add(report.borrow())?;
        }
        Ok(merger.finish())
    }
}

#[derive(Default)]
struct Merger {
    /// All but the threads.
    sum: Snapshot,
    runs: Runs,
    bounds: Bounds,
    column_ids: FxHashMap<String, Vec<ColumnId>>,
    region_ids: FxHashMap<Arc<str>, u32>,
    path_ids: FxHashMap<Path, PathId>,
    threads: Vec<MergedThread>,
    /// By name: one process's first thread of that name meets the others' first, and so on.
    thread_ids: FxHashMap<String, Vec<usize>>,
}

struct MergedThread {
    thread: ThreadSnapshot,
    places: FxHashMap<PathId, usize>,
}

impl Merger {
    fn add(&mut self, report: &Report) -> Result<()> {
        let report = report.detached();
        let more = &report.snapshot;
        let columns: Vec<_> = more.columns.iter().map(|c| self.column_id(c)).collect();
        let regions: Vec<_> = more.regions.iter().map(|r| self.region_id(r)).collect();
        self.bounds.admit(more, |id| regions[id] as usize)?;

        for (region, &id) in more.regions.iter().zip(&regions) {
            add_region(&mut self.sum.regions[id as usize], region, &columns);
        }
        let mut paths = Vec::with_capacity(more.paths.len());
        for path in &more.paths {
            paths.push(self.path_id(Path {
                parent: path.parent.map(|parent| paths[parent as usize]),
                region: regions[path.region as usize],
                kind: path.kind,
            }));
        }
        let mut namesakes = FxHashMap::<&str, usize>::default();
        for thread in more.threads.iter().filter(|t| !t.tallies.is_empty()) {
            let before = namesakes.entry(&thread.name).or_default();
            self.thread(thread, *before).add(thread, &paths, &columns);
            *before += 1;
        }

        self.sum.elapsed = self.sum.elapsed.saturating_add(more.elapsed);
        self.sum.event_lists.extend(more.event_lists.clone());
        self.runs.processes = self.runs.processes.saturating_add(report.runs.processes);
        self.runs.is_interval |= report.runs.is_interval;
        for host in report.hosts() {
            if !self.runs.hosts.contains(host) {
                self.runs.hosts.push(host.clone());
            }
        }
        Ok(())
    }

    fn column_id(&mut self, column: &Column) -> ColumnId {
        let columns = &mut self.sum.columns;
        let ids = self.column_ids.entry(column.asked.clone()).or_default();
        let known = ids.iter().find(|&&id| columns[id as usize] == *column);
        known.copied().unwrap_or_else(|| {
            let id = columns.len() as ColumnId;
            columns.push(column.clone());
            ids.push(id);
            id
        })
    }

    fn region_id(&mut self, region: &RegionSnapshot) -> u32 {
        let known = self.region_ids.entry(Arc::clone(&region.name));
        *known.or_insert_with(|| {
            self.sum.regions.push(RegionSnapshot {
                name: Arc::clone(&region.name),
                ..RegionSnapshot::default()
            });
            self.sum.regions.len() as u32 - 1
        })
    }

    fn path_id(&mut self, path: Path) -> PathId {
        *self.path_ids.entry(path).or_insert_with(|| {
            self.sum.paths.push(path);
            self.sum.paths.len() as PathId - 1
        })
    }

    fn thread(&mut self, like: &ThreadSnapshot, namesakes_before: usize) -> &mut MergedThread {
        let ids = self.thread_ids.entry(like.name.clone()).or_default();
        if ids.len() == namesakes_before {
            ids.push(self.threads.len());
            let thread = ThreadSnapshot {
                name: like.name.clone(),
                tallies: Vec::new(),
                overheads: Vec::new(),
                ..*like
            };
            let places = FxHashMap::default();
            self.threads.push(MergedThread { thread, places });
        }
        &mut self.threads[ids[namesakes_before]]
    }

    fn finish(mut self) -> Report {
        let histograms = self
            .sum
            .regions
            .iter_mut()
            .flat_map(|r| &mut r.distributions);
        histograms.for_each(|(_, buckets)| compact(buckets));
        let threads = self.threads.into_iter().map(|t| Arc::new(t.thread));
        self.sum.threads = threads.collect();
        Report::new(Arc::new(self.sum), Arc::new(self.runs), None)
    }
}

fn add_region(sum: &mut RegionSnapshot, more: &RegionSnapshot, columns: &[ColumnId]) {
    sum.is_cut |= more.is_cut;
    for (column, more) in &more.distributions {
        let column = columns[*column as usize];
        let Some((_, buckets)) = sum.distributions.iter_mut().find(|(id, _)| *id == column) else {
            sum.distributions.push((column, more.clone()));
            continue;
        };
        // Sorting only when the room has run out keeps the cost in step with what is added.
        if buckets.capacity() - buckets.len() < more.len() {
            compact(buckets);
            buckets.reserve_exact(more.len().max(buckets.len() / 2));
        }
        buckets.extend(more);
    }

    sum.slowest
        .reserve_exact(more.slowest.len().min(SLOWEST_KEPT - sum.slowest.len()));
    for call in &more.slowest {
        let place = sum.slowest.partition_point(|kept| kept.wall >= call.wall);
        if place == SLOWEST_KEPT {
            break;
        }
        let mut call = call.clone();
        (call.counts.iter_mut()).for_each(|(id, _)| *id = columns[*id as usize]);
        sum.slowest.truncate(SLOWEST_KEPT - 1);
        sum.slowest.insert(place, call);
    }
}

impl MergedThread {
    fn add(&mut self, more: &ThreadSnapshot, paths: &[PathId], columns: &[ColumnId]) {
        let thread = &mut self.thread;
        if thread.id != more.id {
            thread.id = 0;
        }
        thread.has_ended &= more.has_ended;
        for (path, tally) in &more.tallies {
            let path = paths[*path as usize];
            let at = *self.places.entry(path).or_insert_with(|| {
                thread.tallies.push((path, Tally::default()));
                thread.tallies.len() - 1
            });
            let mut tally = tally.extrapolated().into_owned();
            for count in &mut tally.counts {
                count.column = columns[count.column as usize];
            }
            thread.tallies[at].1.merge(&tally);
        }
        for overhead in &more.overheads {
            let column = columns[overhead.column as usize];
            let overhead = Overhead {
                column,
                ..*overhead
            };
            match thread.overheads.iter_mut().find(|own| own.column == column) {
                Some(own) if own.caller < overhead.caller => *own = overhead,
                Some(_) => {}
                None => thread.overheads.push(overhead),
            }
        }
    }
}

/// Upper bounds on the sums that a report makes of some snapshots.
#[derive(Default)]
pub(crate) struct Bounds {
    /// Of every number of calls or polls.
    calls: u128,
    /// Of each region's totals.
    amounts: Vec<u128>,
}

impl Bounds {
    /// Adds `snapshot`, whose regions stand at `place_of` their index, unless a sum could overflow.
    pub fn admit(&mut self, snapshot: &Snapshot, place_of: impl Fn(usize) -> usize) -> Result<()> {
        let mut add_calls = |calls: u64| self.calls += u128::from(calls);
        let histograms = snapshot.regions.iter().flat_map(|r| &r.distributions);
        for (_, buckets) in histograms {
            buckets.iter().for_each(|&(_, calls)| add_calls(calls));
        }
        let mut highest = 0;
        for (path, tally) in snapshot.threads.iter().flat_map(|thread| &thread.tallies) {
            let mut amount = tally.suspended;
            add_calls(tally.calls.max(tally.polls));
            for count in &tally.counts {
                add_calls(count.calls);
                amount = amount.max(count.total).max(count.exclusive);
                if let Some(gaps) = &count.gaps {
                    let kinds = [gaps.scaled, gaps.unscheduled, gaps.partial, gaps.mixed];
                    kinds
                        .into_iter()
                        .chain([gaps.guessed_exclusive])
                        .for_each(&mut add_calls);
                    amount = amount.max(gaps.covered);
                }
            }
            let at = place_of(snapshot.paths[*path as usize].region as usize);
            self.amounts.resize(self.amounts.len().max(at + 1), 0);
            self.amounts[at] += u128::from(amount);
            highest = self.amounts[at].max(highest);
        }
        if highest.max(self.calls) > u64::MAX.into() {
            let cause = "the counts add up to more than 64 bits can hold";
            return Err(Error::new(ErrorKind::Exhausted, cause));
        }
        Ok(())
    }
}
