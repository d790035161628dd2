//! What to record, and the nearest to it that the kernel accepts.

use perf_event_open_sys::bindings::*;

use crate::counter::{self, Refusal, Target};
use crate::event::{Class, Rate};
use crate::sample::unwind;
use crate::sys::{Descriptor, host};
use crate::{Event, Result, Unwinding};

#[derive(Clone, Debug)]
pub(crate) struct Request {
    pub event: Event,
    /// With a period of 0 the event only counts, or leads a group.
    pub rate: Rate,
    /// Whether it is in the group of the request before it.
    pub joins_previous: bool,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Plan {
    /// A sample's `event` indexes these.
    pub requests: Vec<Request>,
    /// The indexes of those that start paused. The rings have room for them only in short runs.
    pub paused: Vec<usize>,
    pub calling_thread_only: bool,
    pub unwinding: Unwinding,
    /// `PERF_SAMPLE_*` bits beyond the id, both addresses, the thread, time, CPU and page sizes.
    pub extra_fields: perf_event_sample_format,
    /// User registers to sample, beyond those that unwinding needs.
    pub registers: u64,
    /// Whether to follow mappings of data as well as of code.
    pub data_mappings: bool,
}

/// What kernels have learnt, oldest first. An older one refuses an attr that asks for more.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Abilities {
    Basic,
    /// Linux 5.11.
    PageSizes,
    /// Linux 5.13.
    InheritThread,
    /// Linux 6.0.
    LostCount,
}

/// One attr to open for each thread, or for each thread and CPU.
#[derive(Clone, Debug)]
pub(super) struct Part {
    pub event: usize,
    pub attr: perf_event_attr,
    pub cpu: Option<u32>,
    /// The index of the part that leads its group.
    pub leader: Option<usize>,
}

/// A plan that is known to open.
#[derive(Debug, Default)]
pub(super) struct Setup {
    pub events: Vec<Event>,
    pub parts: Vec<Part>,
    /// The indexes of the events that are paused now.
    pub paused: Vec<usize>,
    pub data_mappings: bool,
    pub notes: Vec<String>,
    /// The most that one busy thread writes in a second, where that is known.
    pub bytes_per_second: Option<u64>,
    pub record_size: usize,
}

impl Plan {
    /// Tries each event on the calling thread, giving up what the kernel refuses.
    pub(super) fn negotiate(&self) -> Result<Setup> {
        /// More than a sample's fixed fields, registers and kernel frames usually take.
        const FIELDS_SIZE: usize = 256;
        let record_size = FIELDS_SIZE + self.unwinding.stack_bytes() as usize;
        let mut setup = Setup {
            paused: self.paused.clone(),
            data_mappings: self.data_mappings,
            bytes_per_second: Some(0),
            record_size,
            ..Setup::default()
        };
        let mut probes = Vec::new();
        let mut leaders = 0..0;
        for (index, request) in self.requests.iter().enumerate() {
            let rate = clamp(
                request,
                host::sysctl("perf_event_max_sample_rate"),
                &mut setup.notes,
            );
            let first_part = setup.parts.len();
            if !request.joins_previous {
                leaders = 0..0;
            }
            let mut add =
                |event: &Event| self.add(event, rate, leaders.clone(), &mut setup, &mut probes);
            match (add(&request.event), request.event.user_only()) {
                (Err(refusal), Some(user_only)) if refusal.is_permission() => {
                    add(&user_only).map_err(|refusal| refusal.explain(&user_only).about(&user_only))
                }
                (added, _) => {
                    added.map_err(|refusal| refusal.explain(&request.event).about(&request.event))
                }
            }?;
            if leaders.is_empty() {
                leaders = first_part..setup.parts.len();
            }
            let frequency = match rate {
                _ if self.paused.contains(&index) => Some(0),
                Rate::Frequency(frequency) => Some(frequency),
                Rate::Period(0) => Some(0),
                Rate::Period(period) => {
                    (request.event.class() == Class::Clock).then(|| SECOND / period)
                }
            };
            setup.bytes_per_second =
                setup
                    .bytes_per_second
                    .zip(frequency)
                    .map(|(sum, frequency)| {
                        sum.saturating_add(frequency.saturating_mul(record_size as u64))
                    });
        }
        Ok(setup)
    }

    /// Adds all of `event`'s parts to `setup`, or none.
    fn add(
        &self,
        event: &Event,
        rate: Rate,
        leaders: std::ops::Range<usize>,
        setup: &mut Setup,
        probes: &mut Vec<Descriptor>,
    ) -> Result<(), Refusal> {
        let mut opened = Vec::new();
        for (index, (attr, cpu)) in event.parts().into_iter().enumerate() {
            // On a hybrid CPU each part joins the leader on its own kind of core.
            let leader = leaders.clone().nth(index).or(leaders.clone().next());
            let target = Target {
                thread: 0,
                cpu,
                leader: leader.map(|leader| &probes[leader]),
            };
            let (attr, probe) = self.probe(event, attr, rate, target)?;
            opened.push((
                Part {
                    event: setup.events.len(),
                    attr,
                    cpu,
                    leader,
                },
                probe,
            ));
        }
        let (mut asked, precision) = (
            event.attr(),
            opened.iter().map(|(part, _)| part.attr.precise_ip()).min(),
        );
        let mut event = event.clone();
        if let Some(precision) = precision.filter(|&precision| precision < asked.precise_ip()) {
            setup.notes.push(format!(
                "{event}: precision was lowered from {} to {precision}, the most that opens",
                asked.precise_ip()
            ));
            asked.set_precise_ip(precision);
            event = Event::from_attr(&asked);
        }
        setup.events.push(event);
        for (part, probe) in opened {
            setup.parts.push(part);
            probes.push(probe);
        }
        Ok(())
    }

    fn probe(
        &self,
        event: &Event,
        asked: perf_event_attr,
        rate: Rate,
        target: Target<'_>,
    ) -> Result<(perf_event_attr, Descriptor), Refusal> {
        use Abilities::*;
        let mut last = Refusal::Errno(libc::EINVAL);
        let highest = if event.wants_most_precise() {
            3
        } else {
            asked.precise_ip()
        };
        // With none, PEBS would open and give samples with no address.
        let lowest = highest.min((self.extra_fields & PERF_SAMPLE_DATA_SRC != 0).into());
        for precision in (lowest..=highest).rev() {
            for abilities in [LostCount, InheritThread, PageSizes, Basic] {
                let mut attr = self.attr(asked, rate, abilities);
                attr.set_precise_ip(precision);
                attr.set_disabled(target.leader.is_none().into());
                match counter::open(event, &attr, target) {
                    Ok(probe) => return Ok((attr, probe)),
                    Err(refusal @ Refusal::Errno(libc::EINVAL)) => last = refusal,
                    Err(
                        refusal @ Refusal::Errno(libc::EOPNOTSUPP | libc::ENOENT | libc::ENXIO),
                    ) => {
                        last = refusal;
                        break;
                    }
                    Err(refusal) => return Err(refusal),
                }
            }
        }
        Err(last)
    }

    fn attr(&self, mut attr: perf_event_attr, rate: Rate, abilities: Abilities) -> perf_event_attr {
        let mut fields = self.extra_fields
            | PERF_SAMPLE_IDENTIFIER
            | PERF_SAMPLE_IP
            | PERF_SAMPLE_TID
            | PERF_SAMPLE_TIME
            | PERF_SAMPLE_ADDR
            | PERF_SAMPLE_CPU;
        // Asked for its period, a software event with a fixed one would sample every time.
        let (Rate::Frequency(value) | Rate::Period(value)) = rate;
        attr.sample_period = value;
        attr.set_freq(matches!(rate, Rate::Frequency(_)).into());
        if attr.freq() != 0 {
            fields |= PERF_SAMPLE_PERIOD;
        }

        attr.sample_regs_user = self.registers;
        attr.sample_stack_user = self.unwinding.stack_bytes();
        if attr.sample_stack_user != 0 {
            fields |= PERF_SAMPLE_STACK_USER;
            attr.sample_regs_user |= unwind::REGISTERS;
        }
        if attr.sample_regs_user != 0 {
            fields |= PERF_SAMPLE_REGS_USER;
        }
        let walks_user_stack = self.unwinding.walks_frame_pointers();
        if walks_user_stack || (self.unwinding != Unwinding::None && attr.exclude_kernel() == 0) {
            fields |= PERF_SAMPLE_CALLCHAIN;
            attr.set_exclude_callchain_user((!walks_user_stack).into());
        }

        attr.read_format = (PERF_FORMAT_TOTAL_TIME_RUNNING | PERF_FORMAT_ID).into();
        if abilities >= Abilities::PageSizes {
            fields |= PERF_SAMPLE_CODE_PAGE_SIZE | PERF_SAMPLE_DATA_PAGE_SIZE;
        }
        if abilities >= Abilities::LostCount {
            attr.read_format |= u64::from(PERF_FORMAT_LOST);
        }
        attr.set_inherit(1);
        attr.set_inherit_thread((abilities >= Abilities::InheritThread).into());
        attr.set_sample_id_all(1);
        attr.sample_type = fields.into();
        use_monotonic_clock(&mut attr);
        attr
    }
}

/// All that write to one ring must agree on their clock.
pub(super) fn use_monotonic_clock(attr: &mut perf_event_attr) {
    attr.set_use_clockid(1);
    attr.clockid = libc::CLOCK_MONOTONIC;
}

const SECOND: u64 = 1_000_000_000;

/// The request's rate, within the kernel's `limit` of samples a second.
fn clamp(request: &Request, limit: Option<i64>, notes: &mut Vec<String>) -> Rate {
    /// The kernel runs a clock no faster, yet gives its samples the period that was asked for.
    const FASTEST_CLOCK: u64 = 100_000;
    let event = &request.event;
    let is_clock = event.class() == Class::Clock;
    let limit = limit
        .and_then(|limit| u64::try_from(limit).ok())
        .unwrap_or(FASTEST_CLOCK)
        .max(1);
    let limit = if is_clock {
        limit.min(FASTEST_CLOCK)
    } else {
        limit
    };
    let shortest = SECOND.div_ceil(limit);
    match request.rate {
        Rate::Frequency(asked) if asked > limit => {
            notes.push(format!("{event}: the frequency was clamped from {asked} Hz to the kernel's limit of {limit} Hz"));
            Rate::Frequency(limit)
        }
        Rate::Period(asked @ 1..) if is_clock && asked < shortest => {
            notes.push(format!("{event}: the period was clamped from {asked} ns to the kernel's limit of {shortest} ns"));
            Rate::Period(shortest)
        }
        rate => rate,
    }
}
