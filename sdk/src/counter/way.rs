//! One counter, and the cheapest true way to read it.

use std::rc::Rc;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use super::accounted::Accounted;
use super::baseline::RECORD_BYTES;
use super::coverage::Times;
use super::kernel_group::KernelGroup;
use crate::config::debug;
use crate::sys::{Clock, Descriptor, Page};
use crate::{Event, Scope};

pub(crate) struct Counter {
    pub(super) way: Way,
    /// The page's sequence when `times` was last right.
    sequence: u32,
    /// Taken from the raw count. It grows by the events that our own work causes.
    pub origin: u64,
    pub times: Times,
    /// For regions: how much of the count finished calls have claimed as their own.
    pub claimed: u64,
    /// Whether `times.missed` has grown since [`take_gap`](Self::take_gap).
    has_gap: bool,
    /// The kernel group, and the place in it.
    pub(super) member: Option<(usize, usize)>,
    pub(super) event: Event,
    /// The group's times when `times` was last right.
    group_times: Times,
    /// Where the event is a sum over kinds of core: the lane that `way` reads, the other lanes'
    /// pages, and their part of the count.
    lane: usize,
    other_pages: Vec<(usize, Page)>,
    other_lanes: u64,
}

pub(super) enum Way {
    /// `rdpmc` or `mrs`, while the event is on the PMU.
    Register(Page),
    /// The same for one lane of several, while the others stand still.
    SummedRegister(Page),
    /// The head of a ring that gets one record for each event.
    Ring {
        page: Page,
        head: usize,
        count: u64,
        descriptors: Rc<[Descriptor]>,
    },
    /// One `read` of the group.
    Kernel,
    Accounted(Accounted),
    /// A breakpoint that has given its slot back.
    Closed,
}

impl Counter {
    pub(super) fn new(event: Event, way: Way, member: Option<(usize, usize)>) -> Self {
        let (times, group_times, other_pages) = Default::default();
        Self {
            way,
            sequence: 0,
            origin: 0,
            times,
            claimed: 0,
            has_gap: false,
            member,
            event,
            group_times,
            lane: 0,
            other_pages,
            other_lanes: 0,
        }
    }

    /// The count, if it is in one register just now. If that makes `stale` non-zero, the count is
    /// right but `times` may not be.
    #[inline(always)]
    pub(super) fn read_register(&self, stale: &mut u32) -> Option<u64> {
        let Way::Register(page) = &self.way else {
            return None;
        };
        let read = page.read_register()?;
        *stale |= read.sequence ^ self.sequence;
        Some(read.count.wrapping_sub(self.origin))
    }

    /// The count, if there is another way to it with no system call.
    #[inline(always)]
    pub(super) fn read_mapped(&mut self) -> Option<u64> {
        let raw = match &mut self.way {
            Way::SummedRegister(page) => {
                page.read_register()
                    .filter(|read| read.sequence == self.sequence)?
                    .count
            }
            Way::Ring {
                page, head, count, ..
            } => {
                let last = std::mem::replace(head, page.ring_head());
                *count += (last.wrapping_sub(*head) / RECORD_BYTES) as u64;
                *count
            }
            _ => return None,
        };
        Some(raw.wrapping_sub(self.origin))
    }

    /// The count of a member of `group`, which has just been fetched.
    pub(super) fn read_fetched(&self, group: &KernelGroup, member: usize) -> u64 {
        group
            .count(member)
            .wrapping_sub(self.other_lanes)
            .wrapping_sub(self.origin)
    }

    /// The count of a counter with no descriptor.
    pub(super) fn read_accounted(&mut self) -> u64 {
        let raw = match self.way {
            Way::Accounted(kind) => kind.read(Scope::Thread),
            _ => None,
        };
        if raw.is_none() {
            (self.times, self.has_gap) = (self.times.plus(Times::LOST), true);
        }
        raw.unwrap_or(0).wrapping_sub(self.origin)
    }

    pub(super) fn take_gap(&mut self) -> bool {
        std::mem::take(&mut self.has_gap)
    }

    pub(super) fn is_stale(&self) -> bool {
        matches!(&self.way, Way::Register(page) if page.sequence() != self.sequence)
    }

    /// Call before the group's fetch, so that whatever happens after it moves the sequence.
    pub(super) fn before_fetch(&mut self) {
        if let Way::Register(page) | Way::SummedRegister(page) = &mut self.way {
            let is_live = |(_, page): &&mut (usize, Page)| page.read_register().is_some();
            if let Some((lane, live)) = self.other_pages.iter_mut().find(is_live) {
                std::mem::swap(page, live);
                std::mem::swap(&mut self.lane, lane);
            }
            self.sequence = page.sequence();
        }
    }

    pub(super) fn after_fetch(&mut self, group: &KernelGroup, member: usize) {
        self.times = self.times.plus(group.times.since(self.group_times));
        self.has_gap |= group.times.missed != self.group_times.missed;
        self.group_times = group.times;
        let other_lanes = group.count(member) - group.lane_count(member, self.lane);
        let grown = other_lanes.wrapping_sub(std::mem::replace(&mut self.other_lanes, other_lanes));
        self.origin = self.origin.wrapping_sub(grown);
    }

    /// Moves a hardware counter of a running `group` to user-space reads, where those work and pay.
    pub(super) fn prefer_register(&mut self, group: &mut KernelGroup, member: usize) {
        let map = |descriptor| Page::map(descriptor, 0).ok().filter(Page::offers_register);
        let pages: Option<Vec<Page>> = group.descriptors(member).iter().map(map).collect();
        let Some(pages) = pages else {
            return debug!(
                "{}: reading with read(): no user-space access to its register",
                self.event
            );
        };
        if !is_register_cheaper(&pages, group) {
            return debug!(
                "{}: reading with read(): its register is slower to read",
                self.event
            );
        }
        self.other_pages = pages.into_iter().enumerate().collect();
        let (_, page) = self.other_pages.remove(0);
        self.way = if self.other_pages.is_empty() {
            Way::Register(page)
        } else {
            Way::SummedRegister(page)
        };
        let instruction = if cfg!(target_arch = "aarch64") {
            "mrs"
        } else {
            "rdpmc"
        };
        debug!("{}: reading with {instruction}", self.event);
    }
}

/// A hypervisor may trap the instruction, so both ways are timed, once for the process.
fn is_register_cheaper(pages: &[Page], group: &mut KernelGroup) -> bool {
    const UNKNOWN: u8 = 2;
    static IS_CHEAPER: AtomicU8 = AtomicU8::new(UNKNOWN);

    let live = pages.iter().find(|page| page.read_register().is_some());
    if let Some(page) = live.filter(|_| IS_CHEAPER.load(Relaxed) == UNKNOWN) {
        let register = least_nanos(|| _ = std::hint::black_box(page.read_register()));
        IS_CHEAPER.store((register <= least_nanos(|| group.fetch())).into(), Relaxed);
    }
    IS_CHEAPER.load(Relaxed) != 0
}

fn least_nanos(mut read: impl FnMut()) -> u64 {
    let clock = Clock::get();
    let time_once = |_| {
        let start = clock.now();
        read();
        clock.now().saturating_sub(start)
    };
    (0..8).map(time_once).min().unwrap_or(0)
}
