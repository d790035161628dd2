//! Deciding from watchpoints' hits whether threads fight over a line, and why.
//!
//! A hit holds its thread up for a known time. If one thread passed the line to another, through a
//! channel, a lock or the allocator, then their hits are at least that far apart. Two hits that are
//! closer were made at once, on two CPUs, with nothing to order them.

use rustc_hash::FxHashMap;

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

    /// Whether it is known only to be somewhere in that word.
    pub fn is_blurred(&self) -> bool {
        self.access.size.is_none()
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

    pub fn add(&mut self, other: Self) {
        self.over_the_line += other.over_the_line;
        self.over_data += other.over_data;
        self.bursts += other.bursts;
    }
}

/// Finds the collisions in `hits`, which are in time order and each took `trap_nanos`.
///
/// The traps may see only a lock's holder at its data and a waiter at the lock. The clock's
/// `samples` of the line then show that both use the lock.
pub(super) fn collisions(hits: &[Touch], samples: &[Touch], trap_nanos: u64) -> Collisions {
    let placed = hits.iter().filter(|hit| !hit.is_blurred());
    let (trapped, sampled) = (by_thread(placed), by_thread(samples));
    let mut collisions = Collisions::default();
    for burst in hits.chunk_by(|earlier, later| later.time - earlier.time < BETWEEN_BURSTS) {
        let pairs = colliding_pairs(burst, trap_nanos);
        if pairs.values().sum::<u64>() < LEAST_COLLISIONS {
            continue;
        }
        collisions.bursts += 1;
        for ((a, b), count) in pairs {
            let says_shared = |threads: &&FxHashMap<u32, Vec<Touch>>| {
                let pair = threads.get(&a).zip(threads.get(&b));
                pair.is_some_and(|(a, b)| depends_on(a, b) && depends_on(b, a))
            };
            match [&trapped, &sampled].iter().any(says_shared) {
                true => collisions.over_data += count,
                false => collisions.over_the_line += count,
            }
        }
    }
    collisions
}

/// How often each busy writer collided with each busy thread in one burst.
fn colliding_pairs(hits: &[Touch], trap_nanos: u64) -> FxHashMap<(u32, u32), u64> {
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

    // Threads that trap without a pause are never more than half a trap apart.
    let window = trap_nanos * 6 / 10;
    let mut pairs = FxHashMap::default();
    for write in (hits.iter()).filter(|hit| hit.is_write() && writers.contains(&hit.tid)) {
        let near = hits[hits.partition_point(|hit| hit.time + window < write.time)..]
            .iter()
            .take_while(|hit| hit.time <= write.time + window);
        for other in near.filter(|hit| hit.tid != write.tid && users.contains(&hit.tid)) {
            *pairs.entry((write.tid, other.tid)).or_default() += 1;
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

/// Whether more than a stray few of `own` write what `other` uses, or use what it writes.
fn depends_on(own: &[Touch], other: &[Touch]) -> bool {
    let bytes = |wanted: fn(&&Touch) -> bool| {
        let touches = other.iter().filter(wanted);
        touches.fold(0, |bytes, touch| bytes | touch.access.bytes())
    };
    let (used, written) = (bytes(|_| true), bytes(|touch| touch.is_write()));
    let shared = (own.iter())
        .filter(|touch| touch.access.bytes() & if touch.is_write() { used } else { written } != 0);
    16 * shared.count() >= own.len()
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

    /// Of two bursts that are alike.
    fn verdict(threads: [Vec<Touch>; 2], samples: &[Touch]) -> Option<Sharing> {
        let again = |hit: Touch| Touch {
            time: hit.time + 10 * BETWEEN_BURSTS,
            ..hit
        };
        let mut hits = threads.concat();
        hits.extend(threads.concat().into_iter().map(again));
        hits.sort_by_key(|hit| hit.time);
        collisions(&hits, samples, TRAP).sharing()
    }

    #[test]
    fn threads_at_once_are_judged_by_their_bytes() {
        let beside = |first, offset, second| {
            let other = thread(2, offset, second, TRAP / 2, TRAP);
            verdict([thread(1, 0, first, 0, TRAP), other], &[])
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
        assert_eq!(verdict(turns, &[]), None);
    }

    #[test]
    fn a_rare_writer_or_reader_does_no_harm() {
        for (busy, rare) in [(Load, Store), (Store, Load)] {
            let all_along = (0..10).flat_map(|part| thread(1, 0, busy, part * 60 * TRAP, TRAP));
            let seldom = thread(2, 8, rare, 0, 10 * TRAP);
            assert_eq!(verdict([all_along.collect(), seldom], &[]), None);
        }
    }

    #[test]
    fn a_writer_may_miss_half_of_each_burst() {
        let (reader, writer) = (thread(1, 0, Load, 0, TRAP), thread(2, 56, Store, 9, TRAP));
        assert_eq!(
            verdict([reader, writer[20..48].to_vec()], &[]),
            Some(Sharing::False)
        );
    }

    #[test]
    fn a_rare_clump_of_writes_does_no_harm() {
        let (reader, writer) = (thread(1, 0, Load, 0, TRAP), thread(2, 8, Store, 9, TRAP));
        assert_eq!(verdict([reader.clone(), writer[..16].to_vec()], &[]), None);
        let mut one_burst = [reader, writer].concat();
        one_burst.sort_by_key(|hit| hit.time);
        assert_eq!(collisions(&one_burst, &[], TRAP).sharing(), None);
    }

    #[test]
    fn a_waiter_beside_a_holder_shares_the_lock() {
        let hits = [thread(1, 8, Store, 0, TRAP), thread(2, 0, Load, 9, TRAP)];
        let samples = [1, 2].map(|tid| thread(tid, 0, Update, 0, 1)).concat();
        assert_eq!(verdict(hits, &samples), Some(Sharing::True));
    }
}
