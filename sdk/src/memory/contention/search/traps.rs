//! Watchpoints on one thread that can be moved about a line, and switched on for a moment.

use std::hint::black_box;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use perf_event_open_sys::bindings::*;

use crate::counter::{self, Refusal, Target, explain_mapping};
use crate::memory::contention::accesses::Access;
use crate::memory::contention::{STACK_BYTES, instruction};
use crate::sample::record::{Decoder, Record, Sample};
use crate::sys::sampling::{Ring, move_breakpoint, redirect};
use crate::sys::{self, Descriptor};
use crate::{Error, ErrorKind, Event, Result};

/// How many 8-byte words are watched at once, if all of the CPU's slots are free.
const SLOTS: usize = 4;

/// What one trap watches in a line: 1, 2, 4 or 8 aligned bytes.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Span {
    offset: u8,
    length: u8,
}

impl Span {
    pub fn word(index: usize) -> Self {
        Self {
            offset: 8 * index as u8,
            length: 8,
        }
    }

    /// The bytes of `access`, if a trap can have just those.
    pub fn exactly(access: Access) -> Option<Self> {
        let (offset, length) = (access.offset(), access.size?);
        (matches!(length, 1 | 2 | 4 | 8) && offset % length == 0).then_some(Self { offset, length })
    }

    /// The bytes of `access`, or else its first word.
    pub fn around(access: Access) -> Self {
        Self::exactly(access).unwrap_or(Self::word(usize::from(access.offset() / 8)))
    }
}

/// What is the same for every thread's traps.
pub(super) struct Design {
    event: Event,
    attr: perf_event_attr,
    decoder: Decoder,
    /// For how long a hit holds a thread up, at the least.
    pub trap_nanos: u64,
}

/// Where traps wait until they are aimed.
static NOWHERE: AtomicU64 = AtomicU64::new(0);

impl Design {
    pub fn calibrated() -> Result<Self> {
        let event: Event = format!("mem:{:p}/8:rw:u", &NOWHERE).parse()?;
        let mut attr = event.attr();
        let fields = PERF_SAMPLE_IP
            | PERF_SAMPLE_TID
            | PERF_SAMPLE_TIME
            | PERF_SAMPLE_ADDR
            | PERF_SAMPLE_REGS_USER
            | PERF_SAMPLE_STACK_USER;
        attr.sample_type = fields.into();
        attr.sample_period = 1;
        attr.sample_regs_user = instruction::REGISTERS;

        // The one clock that is sure to agree between CPUs.
        attr.set_use_clockid(1);
        attr.clockid = libc::CLOCK_MONOTONIC;
        let mut decoder = Decoder::default();
        decoder.add_event(&attr);
        let mut design = Self {
            event,
            attr,
            decoder,
            trap_nanos: 0,
        };
        design.trap_nanos = design.time_a_hit()?;
        Ok(design)
    }

    pub fn decode<'a>(&self, record: &'a [u8]) -> Option<Sample<'a>> {
        match self.decoder.decode(record) {
            Ok(Record::Sample(sample)) => Some(sample),
            _ => None,
        }
    }

    fn time_a_hit(&self) -> Result<u64> {
        let word = AtomicU64::new(0);
        let mut records = Vec::new();
        let mut traps = Traps::open(self, sys::thread_id(), false)?;
        traps.aim(word.as_ptr().addr() as u64, &[Span::word(0)])?;
        traps.arm();
        (0..8).for_each(|count| black_box(&word).store(count, Relaxed));
        traps.disarm();
        traps.drain(&mut records);
        let times = records
            .iter()
            .filter_map(|record| self.decode(record)?.time);
        let times = Vec::from_iter(times);
        let gaps = times.windows(2).map(|pair| pair[1].saturating_sub(pair[0]));
        gaps.min().filter(|&nanos| nanos > 0).ok_or_else(|| {
            let cause = "watchpoints open here, but do not fire or cannot be timed";
            Error::new(ErrorKind::Unsupported, cause)
        })
    }
}

/// The first slot leads the group, and switches them all.
fn for_slot(mut attr: perf_event_attr, slot: usize) -> perf_event_attr {
    attr.set_disabled((slot == 0).into());
    attr
}

pub(super) struct Traps {
    attr: perf_event_attr,
    slots: Vec<Descriptor>,
    /// What each slot watches, in the line that it was first aimed at.
    spans: [Option<Span>; SLOTS],
    ring: Ring,
}

impl Traps {
    /// Takes as many of the thread's slots as are free.
    ///
    /// Copying a stack that has a watched word in it traps again for each byte of the word.
    pub fn open(design: &Design, tid: u32, copies_stack: bool) -> Result<Self> {
        let mut attr = design.attr;
        attr.sample_stack_user = if copies_stack { STACK_BYTES } else { 0 };
        let mut slots = Vec::new();
        while slots.len() < SLOTS {
            let target = Target {
                thread: tid,
                cpu: None,
                leader: slots.first(),
            };
            match counter::open(&design.event, &for_slot(attr, slots.len()), target) {
                Ok(slot) => {
                    // A child's copy would keep the slot taken.
                    slot.close_in_forked_child();
                    slots.push(slot);
                }

                // Two words at once are the fewest that can show false sharing.
                Err(Refusal::Errno(libc::ENOSPC)) if slots.len() >= 2 => break,
                Err(refusal) => return Err(refusal.explain(&design.event)),
            }
        }
        // The first holds about 85 hits. The locked-memory limit may allow only the second.
        let ring = Ring::map(&slots[0], 64 << 10)
            .or_else(|_| Ring::map(&slots[0], sys::page_size().max(16 << 10)))
            .map_err(|error| explain_mapping(&error))?;
        for slot in &slots[1..] {
            redirect(slot, &slots[0])
                .map_err(|error| Error::io("watchpoints cannot share a ring", &error))?;
        }
        Ok(Self {
            attr,
            slots,
            spans: [None; SLOTS],
            ring,
        })
    }

    pub fn slots(&self) -> usize {
        self.slots.len()
    }

    /// Points the traps at `spans` of the line at `start`.
    pub fn aim(&mut self, start: u64, spans: &[Span]) -> Result<()> {
        for (index, slot) in self.slots.iter().enumerate() {
            let span = spans.get(index).copied();
            if std::mem::replace(&mut self.spans[index], span) == span {
                continue;
            }
            let mut attr = for_slot(self.attr, index);
            if let Some(span) = span {
                (attr.config1, attr.config2) = (start + u64::from(span.offset), span.length.into());
            }
            match move_breakpoint(slot, &attr) {
                // Newer kernels say so once the thread has ended.
                Err(error) if error.raw_os_error() == Some(libc::ENODEV) => {}
                moved => moved.map_err(|error| Error::io("cannot move a watchpoint", &error))?,
            }
        }
        Ok(())
    }

    pub fn arm(&self) {
        // Traps that stay off have no hits, which convict nobody.
        let _ = self.slots[0].enable();
    }

    pub fn disarm(&self) {
        // This fails only in a forked child, which does not get here.
        let _ = self.slots[0].disable();
    }

    /// Moves the records of the hits to `records`.
    pub fn drain(&mut self, records: &mut Vec<Vec<u8>>) {
        while let Some(record) = self.ring.peek() {
            records.push(record.to_vec());
            self.ring.pop();
        }
    }
}
