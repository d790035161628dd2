//! The open events and their rings.

use std::collections::BTreeMap;
use std::os::fd::AsFd;

use perf_event_open_sys::bindings::{
    PERF_COUNT_SW_DUMMY, PERF_FORMAT_LOST, PERF_TYPE_SOFTWARE, perf_event_attr,
};

use super::budget::RingSizes;
use super::plan::{Part, Setup, use_monotonic_clock};
use crate::counter::{self, Refusal, Target, explain_mapping};
use crate::sample::record::Decoder;
use crate::sys::Descriptor;
use crate::sys::sampling::{Poll, Ring, redirect};
use crate::{Error, Event, Result};

/// What the kernel has counted for one event.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Counts {
    pub value: u64,
    pub nanos_running: u64,
    pub lost: u64,
}

/// Why a thread could not be attached.
#[derive(Debug)]
pub(super) enum Failure {
    Ended,
    /// The thread's breakpoint slots are taken.
    NoSlot(Error),
    NoRing(Error),
    Other(Error),
}

impl Failure {
    fn refused(refusal: Refusal, event: &Event) -> Self {
        match refusal {
            _ if refusal.is_ended_thread() => Self::Ended,
            Refusal::Errno(libc::ENOSPC) => Self::NoSlot(refusal.explain(event).about(event)),
            _ => Self::Other(refusal.explain(event).about(event)),
        }
    }

    pub fn into_error(self) -> Option<Error> {
        match self {
            Self::Ended => None,
            Self::NoSlot(error) | Self::NoRing(error) | Self::Other(error) => Some(error),
        }
    }
}

struct Stream {
    part: usize,
    descriptor: Descriptor,
    id: u64,
}

#[derive(Default)]
struct Attached {
    streams: Vec<Stream>,
    /// That of the first stream, where each thread has its own.
    ring: Option<Ring>,
}

struct CpuRing {
    cpu: u32,
    owner: Descriptor,
    ring: Ring,
}

pub(super) struct Streams {
    pub setup: Setup,
    /// With none, events are not inherited and each thread has a ring.
    cpus: Vec<CpuRing>,
    threads: BTreeMap<u32, Attached>,
    /// For each event, the counts of the streams that are closed.
    closed: Vec<Counts>,
    /// The least [`Ring::last_room`] of the rings that are closed.
    closed_room: usize,
    /// The threads attached since this was last emptied.
    pub newcomers: Vec<u32>,
}

impl Streams {
    pub fn new(setup: Setup) -> Self {
        let closed = vec![Counts::default(); setup.events.len()];
        Self {
            setup,
            cpus: Vec::new(),
            threads: BTreeMap::new(),
            closed,
            closed_room: usize::MAX,
            newcomers: Vec::new(),
        }
    }

    /// Gives each CPU a ring, so that the threads attached from now on pass their events on to
    /// their children. The rings belong to `owner`, a thread that outlives them, because
    /// a descriptor whose thread has ended cannot be waited on.
    pub fn share_rings(
        &mut self,
        cpus: &[u32],
        owner: u32,
        sizes: RingSizes,
    ) -> Result<(), Failure> {
        let mut attr = perf_event_attr {
            type_: PERF_TYPE_SOFTWARE,
            config: PERF_COUNT_SW_DUMMY.into(),
            ..Default::default()
        };
        attr.set_exclude_kernel(1);
        attr.set_exclude_hv(1);
        let event = Event::from_attr(&attr);
        attr.set_disabled(1);
        use_monotonic_clock(&mut attr);
        self.cpus = sizes.try_each(|size| {
            wake_early(&mut attr, size);
            let open = |&cpu| {
                let target = Target {
                    thread: owner,
                    cpu: Some(cpu),
                    leader: None,
                };
                let owner = counter::open(&event, &attr, target)
                    .map_err(|refusal| Failure::refused(refusal, &event))?;
                Ok(CpuRing {
                    cpu,
                    ring: map(&owner, size)?,
                    owner,
                })
            };
            cpus.iter().map(open).collect()
        })?;
        Ok(())
    }

    /// Starts sampling thread `tid`, or changes nothing.
    pub fn attach(
        &mut self,
        tid: u32,
        sizes: RingSizes,
        decoder: &mut Decoder,
    ) -> Result<(), Failure> {
        let mut attached = Attached::default();
        if self.cpus.is_empty() {
            attached = sizes.try_each(|size| {
                let streams = self.open(tid, None, size)?;
                let ring = streams
                    .first()
                    .map(|first| map(&first.descriptor, size))
                    .transpose()?;
                streams
                    .iter()
                    .skip(1)
                    .try_for_each(|stream| share(stream, &streams[0].descriptor))?;
                Ok(Attached { streams, ring })
            })?;
        }
        for CpuRing { cpu, owner, .. } in &self.cpus {
            let streams = self.open(tid, Some(*cpu), 0)?;
            streams.iter().try_for_each(|stream| share(stream, owner))?;
            attached.streams.extend(streams);
        }
        for stream in &attached.streams {
            let part = &self.setup.parts[stream.part];
            decoder.add_id(stream.id, part.event);
            if part.leader.is_none() && !self.setup.paused.contains(&part.event) {
                // This fails only in a forked child, which does not get here.
                let _ = stream.descriptor.enable();
            }
        }
        self.threads.insert(tid, attached);
        self.newcomers.push(tid);
        Ok(())
    }

    /// Opens every part for `tid`: inherited and on `cpu`, or for a ring of its own of `ring_size`.
    fn open(&self, tid: u32, cpu: Option<u32>, ring_size: usize) -> Result<Vec<Stream>, Failure> {
        let mut streams: Vec<Stream> = Vec::new();
        for (index, part) in self.setup.parts.iter().enumerate() {
            let leader = streams
                .iter()
                .find(|stream| Some(stream.part) == part.leader);
            let is_elsewhere = cpu.zip(part.cpu).is_some_and(|(cpu, wanted)| cpu != wanted);
            if is_elsewhere || leader.is_some() != part.leader.is_some() {
                continue;
            }
            let mut attr = part.attr;
            if cpu.is_none() {
                attr.set_inherit(0);
                attr.set_inherit_thread(0);
                wake_early(&mut attr, ring_size);
            }
            if streams.is_empty() {
                report_threads_and_mappings(&mut attr, self.setup.data_mappings);
            }
            let event = &self.setup.events[part.event];
            let target = Target {
                thread: tid,
                cpu: cpu.or(part.cpu),
                leader: leader.map(|leader| &leader.descriptor),
            };
            let descriptor = match counter::open(event, &attr, target) {
                Ok(descriptor) => descriptor,
                // It opened for any CPU, so this is a core of another kind.
                Err(Refusal::Errno(libc::ENOENT)) if cpu.is_some() => continue,
                Err(refusal) => return Err(Failure::refused(refusal, event)),
            };
            let (id, _) = read(&descriptor, part)
                .map_err(|error| Failure::Other(Error::io("cannot read the event", &error)))?;
            streams.push(Stream {
                part: index,
                descriptor,
                id,
            });
        }
        Ok(streams)
    }

    /// Closes a thread's events. What is still in its own ring is counted as lost by nobody, so
    /// drain that first.
    pub fn detach(&mut self, tid: u32, decoder: &mut Decoder) {
        let Attached { streams, ring } = self.threads.remove(&tid).unwrap_or_default();
        if let Some(ring) = ring {
            self.closed_room = self.closed_room.min(ring.last_room());
        }
        for stream in streams {
            add_counts(&stream, &self.setup, &mut self.closed);
            decoder.remove_id(stream.id);
        }
    }

    /// Stops one thread's events, or all.
    pub fn disable(&self, tid: Option<u32>) {
        for (_, attached) in self
            .threads
            .range(tid.unwrap_or(0)..=tid.unwrap_or(u32::MAX))
        {
            for stream in &attached.streams {
                // This fails only in a forked child, which does not get here.
                let _ = stream.descriptor.disable();
            }
        }
    }

    /// Pauses or resumes one event, in every thread.
    pub fn set_paused(&mut self, event: usize, is_paused: bool) {
        self.setup.paused.retain(|&paused| paused != event);
        self.setup.paused.extend(is_paused.then_some(event));
        let streams = self.threads.values().flat_map(|attached| &attached.streams);
        for stream in streams.filter(|stream| self.setup.parts[stream.part].event == event) {
            // These fail only in a forked child, which does not get here.
            let _ = match is_paused {
                true => stream.descriptor.disable(),
                false => stream.descriptor.enable(),
            };
        }
    }

    pub fn is_inherited(&self) -> bool {
        !self.cpus.is_empty()
    }

    pub fn is_attached(&self, tid: u32) -> bool {
        self.threads.contains_key(&tid)
    }

    pub fn attached(&self) -> impl ExactSizeIterator<Item = u32> {
        self.threads.keys().copied()
    }

    pub fn rings(&mut self) -> Vec<&mut Ring> {
        let own = self
            .threads
            .values_mut()
            .filter_map(|attached| attached.ring.as_mut());
        self.cpus
            .iter_mut()
            .map(|cpu| &mut cpu.ring)
            .chain(own)
            .collect()
    }

    /// Whether a ring, now drained, may have been full when the kernel last tried to write to it.
    pub fn ended_full(&mut self) -> bool {
        let closed = self.closed_room;
        let rooms = self.rings().into_iter().map(|ring| ring.last_room());
        // One record may have been drained before we looked.
        rooms.fold(closed, usize::min) < 2 * self.setup.record_size + (2 << 10)
    }

    /// Adds each ring's descriptor, tagged with its thread if it has one.
    pub fn add_to(&self, poll: &mut Poll) {
        self.cpus
            .iter()
            .for_each(|cpu| poll.add(cpu.owner.as_fd(), None));
        for (&tid, attached) in self
            .threads
            .iter()
            .filter(|(_, attached)| attached.ring.is_some())
        {
            poll.add(attached.streams[0].descriptor.as_fd(), Some(tid));
        }
    }

    /// Each event's counts since the start.
    pub fn counts(&self) -> Vec<Counts> {
        let mut counts = self.closed.clone();
        for stream in self.threads.values().flat_map(|attached| &attached.streams) {
            add_counts(stream, &self.setup, &mut counts);
        }
        counts
    }
}

fn map(owner: &Descriptor, size: usize) -> Result<Ring, Failure> {
    Ring::map(owner, size).map_err(|error| Failure::NoRing(explain_mapping(&error)))
}

fn share(stream: &Stream, owner: &Descriptor) -> Result<(), Failure> {
    redirect(&stream.descriptor, owner)
        .map_err(|error| Failure::Other(Error::io("these events cannot share a ring", &error)))
}

/// Wakes the reader at a quarter full, which leaves it time to get a CPU.
fn wake_early(attr: &mut perf_event_attr, ring_size: usize) {
    attr.set_watermark(1);
    attr.wakeup_watermark = (ring_size / 4) as u32;
}

fn report_threads_and_mappings(attr: &mut perf_event_attr, with_data: bool) {
    attr.set_comm(1);
    attr.set_task(1);
    attr.set_mmap(1);
    attr.set_mmap2(1);
    attr.set_mmap_data(with_data.into());
}

/// Whether a `read` gives the number of records that did not fit.
pub(super) fn counts_losses(attr: &perf_event_attr) -> bool {
    attr.read_format & u64::from(PERF_FORMAT_LOST) != 0
}

/// The stream's id, and its counts with those of its inherited copies.
fn read(descriptor: &Descriptor, part: &Part) -> std::io::Result<(u64, Counts)> {
    let mut words = [0; 4];
    descriptor.read(&mut words[..3 + usize::from(counts_losses(&part.attr))])?;
    let [value, nanos_running, id, lost] = words;
    Ok((
        id,
        Counts {
            value,
            nanos_running,
            lost,
        },
    ))
}

fn add_counts(stream: &Stream, setup: &Setup, totals: &mut [Counts]) {
    let part = &setup.parts[stream.part];
    // A pinned event that has lost its counter reads as nothing, and shows as time not sampled.
    let (_, counts) = read(&stream.descriptor, part).unwrap_or_default();
    let total = &mut totals[part.event];
    total.value += counts.value;
    total.nanos_running += counts.nanos_running;
    total.lost += counts.lost;
}
