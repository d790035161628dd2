//! Which region each thread was in a moment ago, for samples to be sorted by.
//!
//! Taking a sample stops a thread for longer than [`SHORTEST_STAY`], so a shorter stay in a region
//! holds none, and is not written down. That keeps the trail short where regions are.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering::Relaxed};

use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::record::NodeId;
use super::registry::Registry;
use super::unmeasured;
use crate::sys::{self, Generation};

const SHORTEST_STAY: u64 = 250;
/// Samples are read well within this many nanoseconds.
const KEPT_NANOS: u64 = 4_000_000_000;
/// 8 MiB for a thread that fills it.
const MOST_STAYS: usize = 1 << 19;
const NOWHERE: NodeId = NodeId::MAX;

/// Has every thread keep a trail, until it is dropped.
pub(crate) struct Trail(Generation);

/// Every thread's trail.
#[derive(Default)]
pub(super) struct Trails {
    readers: AtomicUsize,
    by_thread: Mutex<FxHashMap<u32, Arc<Track>>>,
    /// Threads that ended while a reader was there, and when.
    ended: Mutex<VecDeque<(u64, Arc<Track>)>>,
}

struct Track {
    thread: u32,
    innermost: AtomicU32,
    history: Mutex<History>,
}

#[derive(Default)]
struct History {
    /// By node.
    names: Vec<Arc<str>>,
    /// When the thread left each node, on `CLOCK_MONOTONIC`.
    stays: VecDeque<(u64, NodeId)>,
    forgotten_until: u64,
}

/// A thread's own end of its trail.
pub(super) struct Walker {
    trails: &'static Trails,
    track: Arc<Track>,
    last_move: u64,
}

impl Trail {
    pub fn start() -> Self {
        unmeasured(|| Registry::get().trails.readers.fetch_add(1, Relaxed));
        Self(Generation::current())
    }

    /// The innermost region that `thread` had open at `time`, in nanoseconds of `CLOCK_MONOTONIC`.
    /// None outside all regions, and for a time more than a few seconds ago.
    pub fn region_at(&self, thread: u32, time: u64) -> Option<Arc<str>> {
        let track = Arc::clone(Registry::get().trails.by_thread.lock().get(&thread)?);
        let history = track.history.lock();
        let stay = history
            .stays
            .get(history.stays.partition_point(|&(left, _)| left < time));
        let node = stay.map_or_else(|| track.innermost.load(Relaxed), |&(_, node)| node);
        history
            .names
            .get(node as usize)
            .filter(|_| time > history.forgotten_until)
            .cloned()
    }
}

impl Drop for Trail {
    fn drop(&mut self) {
        let trails = &Registry::get().trails;
        if self.0.is_current() && trails.readers.fetch_sub(1, Relaxed) == 1 {
            unmeasured(|| {
                trails.forget_ended(u64::MAX);
                trails
                    .by_thread
                    .lock()
                    .values()
                    .for_each(|track| track.history.lock().stays = VecDeque::new());
            });
        }
    }
}

impl Trails {
    fn forget_ended(&self, before: u64) {
        let mut ended = self.ended.lock();
        let old = ended.partition_point(|&(time, _)| time < before);
        for (_, track) in ended.drain(..old) {
            let mut by_thread = self.by_thread.lock();
            if by_thread
                .get(&track.thread)
                .is_some_and(|latest| Arc::ptr_eq(latest, &track))
            {
                by_thread.remove(&track.thread);
            }
        }
    }
}

impl Walker {
    pub fn new() -> Self {
        let (trails, thread) = (&Registry::get().trails, sys::thread_id());
        let history = Mutex::new(History {
            forgotten_until: sys::monotonic_nanos(),
            ..History::default()
        });
        let track = Arc::new(Track {
            thread,
            innermost: NOWHERE.into(),
            history,
        });
        trails.by_thread.lock().insert(thread, Arc::clone(&track));
        Self {
            trails,
            track,
            last_move: 0,
        }
    }

    /// Names the thread's next node.
    pub fn add_node(&self, name: &Arc<str>) {
        self.track.history.lock().names.push(Arc::clone(name));
    }

    /// Makes `node` the innermost as of `now`, and gives the one that was.
    #[inline(always)]
    pub fn move_to(&mut self, node: NodeId, now: u64) -> NodeId {
        let left = self.track.innermost.load(Relaxed);
        if self.trails.readers.load(Relaxed) > 0
            && now.wrapping_sub(std::mem::replace(&mut self.last_move, now)) >= SHORTEST_STAY
        {
            self.track.note_stay(left);
        }
        self.track.innermost.store(node, Relaxed);
        left
    }
}

impl Track {
    #[cold]
    #[inline(never)]
    fn note_stay(&self, node: NodeId) {
        let now = sys::monotonic_nanos();
        let mut history = self.history.lock();
        if let Some(last) = history.stays.back_mut().filter(|last| last.1 == node) {
            last.0 = now;
            return;
        }
        if let Some(&(oldest, _)) = history.stays.front()
            && (history.stays.len() >= MOST_STAYS || now.saturating_sub(oldest) > KEPT_NANOS)
        {
            history.stays.pop_front();
            history.forgotten_until = oldest;
        }
        history.stays.push_back((now, node));
    }
}

impl Drop for Walker {
    fn drop(&mut self) {
        let now = sys::monotonic_nanos();
        self.trails
            .ended
            .lock()
            .push_back((now, Arc::clone(&self.track)));
        let has_readers = self.trails.readers.load(Relaxed) > 0;
        self.trails.forget_ended(if has_readers {
            now.saturating_sub(KEPT_NANOS)
        } else {
            u64::MAX
        });
    }
}
