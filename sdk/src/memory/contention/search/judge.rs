//! Deciding from watchpoints' hits whether threads fight over a line, and why.
//!
//! A hit holds its thread up for a known time. If one thread passed the line to another, through a
//! channel, a lock or the allocator, then their hits are at least that far apart. Two hits that are
//! closer were made at once, on two CPUs, with nothing to order them.

use std::cmp::Reverse;

use rustc_hash::{FxHashMap, FxHashSet};

use super::traps::Span;
use crate::Sharing;
use crate::memory::contention::accesses::{Access, Kind};
use crate::sample::record::Sample;

/// Fewer collisions in a burst could be chance.
const LEAST_COLLISIONS: u64 = 5;

/// Traps can stretch a rare clump of writes over one whole burst.
const LEAST_BURSTS: u64 = 2;

/// Hits that are this many nanoseconds apart belong to different bursts.
const BETWEEN_BURSTS: u64 = 1_000_000;

/// Moving a line costs about 100 ns, so a thread that leaves more nanoseconds than this between
/// its accesses loses under 1% by it.
const LONGEST_PAUSE: u64 = 10_000;

/// One thread's access at one time.
#[derive(Clone, Copy, Debug)]
pub(super) struct Touch {
    pub time: u64,
    pub tid: u32,
    pub access: Access,
}

impl Touch {
    pub fn new(sample: &Sample<'_>, access: Access) -> Self {
        Self {
            time: sample.time.unwrap_or(0),
            tid: sample.task.tid.cast_unsigned(),
            access,
        }
    }

    pub fn is_write(&self) -> bool {
        self.access.kind != Kind::Load
    }

    /// The index of its 8-byte word in the line.
    pub fn word(&self) -> usize {
        usize::from(self.access.offset() / 8)
    }

    /// A bit for each byte that it surely touches, and for each that it may: with no size, it is
    /// known only to be somewhere in its word.
    fn bytes(&self) -> (u64, u64) {
        match self.access.size {
            Some(_) => (self.access.bytes(), self.access.bytes()),
            None => (0, 0xff << (8 * self.word())),
        }
    }
}

/// The writes that coincided with another thread's access.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Collisions {
    /// Between threads that have no data in common.
    over_the_line: u64,
    over_data: u64,
    /// How many bursts they were in.
    pub bursts: u64,
}

impl Collisions {
    pub fn sharing(self) -> Option<Sharing> {
        match self.bursts {
            ..LEAST_BURSTS => None,
            _ if self.over_the_line > self.over_data => Some(Sharing::False),
            _ => Some(Sharing::True),
        }
    }

    /// The same, with the threads known to share data.
    pub fn over_data(self) -> Self {
        Self {
            over_the_line: 0,
            over_data: self.over_data + self.over_the_line,
            ..self
        }
    }

    pub fn add(&mut self, other: Self) {
        self.over_the_line += other.over_the_line;
        self.over_data += other.over_data;
        self.bursts += other.bursts;
    }
}

/// The collisions of two threads in one burst.
#[derive(Default)]
struct Pair {
    all: u64,
    on_the_same_bytes: u64,
}

impl Pair {
    /// A lock takes only some of the collisions, and what it guards takes the rest.
    fn shares_data(&self) -> bool {
        8 * self.on_the_same_bytes >= self.all
    }
}

/// Finds the collisions in `hits`, which are in time order and each took `trap_nanos`.
pub(super) fn collisions(hits: &[Touch], trap_nanos: u64) -> Collisions {
    let mut collisions = Collisions::default();
    for pairs in colliding_bursts(hits, trap_nanos) {
        collisions.bursts += 1;
        for pair in pairs.into_values() {
            match pair.shares_data() {
                true => collisions.over_data += pair.all,
                false => collisions.over_the_line += pair.all,
            }
        }
    }
    collisions
}

/// Where threads that collided over different bytes may yet share data. Any place that one of them
/// hit may be a lock, whose holder the traps kept at its data.
pub(super) struct Doubts {
    /// The busiest first.
    pub spans: Vec<Span>,
    /// Whether one wrote what the other used at some time, as with a lock or a slot that changes hands.
    pub has_common_bytes: bool,
}

/// The doubts that `hits` and the clock's `samples` leave.
pub(super) fn doubts(hits: &[Touch], samples: &[Touch], trap_nanos: u64) -> Doubts {
    let pairs = colliding_bursts(hits, trap_nanos).flatten();
    let pairs = pairs.filter_map(|(threads, pair)| (!pair.shares_data()).then_some(threads));
    let threads = by_thread(hits.iter().chain(samples));
    let (mut spans, mut has_common_bytes) = (FxHashSet::default(), false);
    for (a, b) in FxHashSet::from_iter(pairs.flat_map(|(a, b)| [(a, b), (b, a)])) {
        let used = (threads[&b].iter()).fold(0, |used, touch| used | touch.bytes().1);
        let writes = threads[&a].iter().filter(|touch| touch.is_write());
        for write in writes.filter(|write| write.bytes().1 & used != 0) {
            has_common_bytes = true;
            spans.insert(Span::around(write.access));
        }
        let own = hits.iter().filter(|hit| hit.tid == a);
        spans.extend(own.filter_map(|hit| Span::exactly(hit.access)));
    }
    let mut spans = Vec::from_iter(spans);
    let sampled = |span: Span| {
        let there = |touch: &&Touch| Span::around(touch.access) == span;
        samples.iter().filter(there).count()
    };
    spans.sort_by_key(|&span| (Reverse(sampled(span)), span));
    Doubts {
        spans,
        has_common_bytes,
    }
}

/// Whether threads use the one place that `hits` are on at once.
pub(super) fn meet(hits: &[Touch], trap_nanos: u64) -> bool {
    const LEAST_MEETINGS: usize = 3;
    coincidences(hits, trap_nanos).count() >= LEAST_MEETINGS
}

/// Each write, with each of another thread's hits that nothing can have ordered it with.
fn coincidences(hits: &[Touch], trap_nanos: u64) -> impl Iterator<Item = (&Touch, &Touch)> {
    // Threads that trap without a pause are never more than half a trap apart.
    let window = trap_nanos * 6 / 10;
    let writes = hits.iter().filter(|hit| hit.is_write());
    writes.flat_map(move |write| {
        hits[hits.partition_point(|hit| hit.time + window < write.time)..]
            .iter()
            .take_while(move |hit| hit.time <= write.time + window)
            .filter(move |hit| hit.tid != write.tid)
            .map(move |hit| (write, hit))
    })
}

/// For each burst with enough collisions, those of each two threads.
fn colliding_bursts(
    hits: &[Touch],
    trap_nanos: u64,
) -> impl Iterator<Item = FxHashMap<(u32, u32), Pair>> {
    hits.chunk_by(|earlier, later| later.time.abs_diff(earlier.time) < BETWEEN_BURSTS)
        .map(move |burst| colliding_pairs(burst, trap_nanos))
        .filter(|pairs| pairs.values().map(|pair| pair.all).sum::<u64>() >= LEAST_COLLISIONS)
}

/// How often busy writers collided with busy threads in one burst.
fn colliding_pairs(hits: &[Touch], trap_nanos: u64) -> FxHashMap<(u32, u32), Pair> {
    let threads = by_thread(hits);
    let length = hits[hits.len() - 1].time - hits[0].time;
    let busy = |wanted: fn(&Touch) -> bool, least: u64| -> Vec<u32> {
        let busy = threads
            .iter()
            .filter(|(_, hits)| busy_nanos(hits, wanted, trap_nanos) > least);
        busy.map(|(&tid, _)| tid).collect()
    };
    // A thread whose CPU also arms the traps misses up to half of a burst, and one that waits for
    // a lock soon goes to sleep.
    let (writers, users) = (
        busy(Touch::is_write, length / 3),
        busy(|_| true, length / 4),
    );
    let mut pairs = FxHashMap::<_, Pair>::default();
    for (write, other) in coincidences(hits, trap_nanos) {
        if writers.contains(&write.tid) && users.contains(&other.tid) {
            let threads = (write.tid.min(other.tid), write.tid.max(other.tid));
            let pair = pairs.entry(threads).or_default();
            pair.all += 1;
            pair.on_the_same_bytes += u64::from(write.bytes().0 & other.bytes().0 != 0);
        }
    }
    pairs
}

fn by_thread<'a>(touches: impl IntoIterator<Item = &'a Touch>) -> FxHashMap<u32, Vec<Touch>> {
    let mut threads = FxHashMap::<_, Vec<_>>::default();
    for touch in touches {
        threads.entry(touch.tid).or_default().push(*touch);
    }
    threads
}

/// The time between those of one thread's `wanted` hits that would be close together with no traps.
fn busy_nanos(hits: &[Touch], wanted: fn(&Touch) -> bool, trap_nanos: u64) -> u64 {
    let chosen = Vec::from_iter(hits.iter().zip(0_u64..).filter(|(hit, _)| wanted(hit)));
    let close = chosen.windows(2).filter_map(|pair| {
        let ((earlier, first), (later, last)) = (pair[0], pair[1]);
        let gap = later.time - earlier.time;
        // The calibration gives the fastest trap, and they are slower in a crowd.
        (gap <= LONGEST_PAUSE + (last - first) * 2 * trap_nanos).then_some(gap)
    });
    close.sum()
}

#[cfg(test)]
mod tests {
    use super::*;
    use Kind::{Load, Store, Update};

    const TRAP: u64 = 3000;

    /// 60 hits on 4 bytes, `gap` apart.
    fn thread(tid: u32, offset: u64, kind: Kind, start: u64, gap: u64) -> Vec<Touch> {
        let access = Access {
            address: 0x1000 + offset,
            instruction: 0,
            size: Some(4),
            kind,
        };
        let times = (0..60).map(|hit| start + hit * gap);
        times.map(|time| Touch { time, tid, access }).collect()
    }

    /// Bursts of these threads, in time order.
    fn bursts(bursts: [[Vec<Touch>; 2]; 2]) -> Vec<Touch> {
        let later = |hit: Touch| Touch {
            time: hit.time + 10 * BETWEEN_BURSTS,
            ..hit
        };
        let mut hits = bursts[0].concat();
        hits.extend(bursts[1].concat().into_iter().map(later));
        hits.sort_by_key(|hit| hit.time);
        hits
    }

    /// Of two bursts that are alike.
    fn verdict(threads: [Vec<Touch>; 2]) -> Option<Sharing> {
        collisions(&bursts([threads.clone(), threads]), TRAP).sharing()
    }

    #[test]
    fn threads_at_once_are_judged_by_their_bytes() {
        let beside = |first, offset, second| {
            let other = thread(2, offset, second, TRAP / 2, TRAP);
            verdict([thread(1, 0, first, 0, TRAP), other])
        };
        assert_eq!(beside(Update, 4, Update), Some(Sharing::False));
        assert_eq!(beside(Store, 60, Load), Some(Sharing::False));
        assert_eq!(beside(Store, 2, Load), Some(Sharing::True));
        assert_eq!(beside(Update, 0, Update), Some(Sharing::True));
        assert_eq!(beside(Load, 0, Load), None);
    }

    #[test]
    fn the_fastest_hand_over_is_no_collision() {
        let turns = [0, 1].map(|turn| thread(turn as u32, 4 * turn, Store, turn * TRAP, 2 * TRAP));
        assert_eq!(verdict(turns), None);
    }

    #[test]
    fn a_rare_writer_or_reader_does_no_harm() {
        for (busy, rare) in [(Load, Store), (Store, Load)] {
            let all_along = (0..10).flat_map(|part| thread(1, 0, busy, part * 60 * TRAP, TRAP));
            let seldom = thread(2, 8, rare, 0, 10 * TRAP);
            assert_eq!(verdict([all_along.collect(), seldom]), None);
        }
    }

    #[test]
    fn a_writer_may_miss_half_of_each_burst() {
        let (reader, writer) = (thread(1, 0, Load, 0, TRAP), thread(2, 56, Store, 9, TRAP));
        assert_eq!(
            verdict([reader, writer[20..48].to_vec()]),
            Some(Sharing::False)
        );
    }

    #[test]
    fn a_rare_clump_of_writes_does_no_harm() {
        let (reader, writer) = (thread(1, 0, Load, 0, TRAP), thread(2, 8, Store, 9, TRAP));
        assert_eq!(verdict([reader.clone(), writer[..16].to_vec()]), None);
        let mut one_burst = [reader, writer].concat();
        one_burst.sort_by_key(|hit| hit.time);
        assert_eq!(collisions(&one_burst, TRAP).sharing(), None);
    }

    #[test]
    fn slots_that_change_hands_are_falsely_shared_but_in_doubt() {
        let owners = |a, b| [thread(a, 0, Update, 0, TRAP), thread(b, 8, Update, 9, TRAP)];
        let (swapped, kept) = ([owners(1, 2), owners(2, 1)], [owners(1, 2), owners(1, 2)]);
        let swapped = bursts(swapped);
        assert_eq!(collisions(&swapped, TRAP).sharing(), Some(Sharing::False));
        assert!(doubts(&swapped, &[], TRAP).has_common_bytes);
        assert!(!doubts(&bursts(kept), &[], TRAP).has_common_bytes);
    }

    #[test]
    fn a_waiter_beside_a_holder_puts_the_lock_in_doubt() {
        let hits = [thread(1, 8, Store, 0, TRAP), thread(2, 0, Load, 9, TRAP)];
        let hits = bursts([hits.clone(), hits]);
        // Whether or not the holder has ever been seen at the lock.
        for sampled in [&[2][..], &[1, 2]] {
            let samples = sampled.iter().flat_map(|&tid| thread(tid, 0, Update, 0, 1));
            let samples = Vec::from_iter(samples);
            assert!(doubts(&hits, &samples, TRAP).spans[0] == Span::around(samples[0].access));
        }
    }
}
