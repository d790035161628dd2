//! A profile's samples as records, each after the names and mappings that it needs.

use std::io::{self, Write};
use std::sync::Arc;

use perf_event_open_sys::bindings::*;
use rustc_hash::FxHashMap;

use super::{Bytes, event_id};
use crate::Profile;
use crate::sample::machine::{Backing, Mapping, Space};
use crate::sample::perf_file::format::record::FINISHED_ROUND;
use crate::sample::profile::{Context, Entry, Frame};
use crate::sample::record::{Mode, Task};

/// How many bytes go between the marks that let a reader sort and release what it holds.
const ROUND_SIZE: usize = 1 << 18;

/// The pid of the kernel's mappings.
const KERNEL_PID: i32 = -1;

pub(super) struct Records<'a> {
    profile: &'a Profile,
    fields: perf_event_sample_format,
}

/// One sample's own values.
#[derive(Clone, Copy, Default)]
struct Values {
    time: u64,
    period: u64,
    weight: u64,
}

/// What the reader knows so far.
#[derive(Default)]
struct Told<'a> {
    names: FxHashMap<i32, (i32, &'a str)>,
    spaces: FxHashMap<i32, Space>,
}

impl<'a> Records<'a> {
    pub fn new(profile: &'a Profile) -> Self {
        let any = |has: fn(&Context) -> bool| profile.contexts.iter().any(has);
        let optional = [
            (PERF_SAMPLE_TIME, !profile.has_lost_times),
            (PERF_SAMPLE_CALLCHAIN, profile.has_stacks),
            (PERF_SAMPLE_CPU, any(|context| context.cpu.is_some())),
            (
                PERF_SAMPLE_ADDR,
                any(|context| context.access.address.is_some()),
            ),
            (
                PERF_SAMPLE_WEIGHT,
                profile.entries.iter().any(|entry| entry.weight > 0),
            ),
            (
                PERF_SAMPLE_DATA_SRC,
                any(|context| context.access.source.is_some()),
            ),
            (
                PERF_SAMPLE_DATA_PAGE_SIZE,
                any(|context| context.data_page_size.is_some()),
            ),
            (
                PERF_SAMPLE_CODE_PAGE_SIZE,
                any(|context| context.code_page_size.is_some()),
            ),
        ];
        let always = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_PERIOD;
        let fields = optional
            .into_iter()
            .filter(|&(_, has)| has)
            .fold(always, |fields, (field, _)| fields | field);
        Self { profile, fields }
    }

    pub fn fields(&self) -> perf_event_sample_format {
        self.fields
    }

    /// Each sample: as it was taken, or with no time and an even share of its entry's totals.
    fn samples(&self) -> impl Iterator<Item = (&'a Entry, Values)> {
        let Profile {
            ticks,
            entries,
            has_lost_times,
            ..
        } = self.profile;
        let timed = ticks.iter().map(|tick| {
            let entry = &entries[tick.entry as usize];
            (
                entry,
                Values {
                    time: tick.time,
                    period: tick.period,
                    weight: entry.weight / entry.samples,
                },
            )
        });
        let untimed = entries
            .iter()
            .filter(|_| *has_lost_times)
            .flat_map(|entry| {
                (0..entry.samples).map(move |index| {
                    let share = |total: u64| {
                        total / entry.samples + u64::from(index < total % entry.samples)
                    };
                    (
                        entry,
                        Values {
                            time: 0,
                            period: share(entry.period),
                            weight: share(entry.weight),
                        },
                    )
                })
            });
        timed.chain(untimed)
    }

    /// Returns how many bytes it wrote.
    pub fn write(&self, out: &mut impl Write) -> io::Result<u64> {
        let (mut bytes, mut told, mut written) = (Bytes::default(), Told::default(), 0);
        let mut end_round = |bytes: &mut Bytes| {
            bytes.record(FINISHED_ROUND, 0, |_| ())?;
            written += bytes.0.len() as u64;
            out.write_all(&bytes.0).map(|()| bytes.0.clear())
        };
        let mut frames = Vec::new();
        for (entry, values) in self.samples() {
            let context = self.profile.context(entry);
            frames.clear();
            frames.extend(
                self.profile
                    .frame_ids(entry.node)
                    .map(|frame| &self.profile.frames[frame]),
            );
            self.introduce(&mut bytes, &mut told, context, &frames, values.time)?;
            self.sample(&mut bytes, context, &frames, values)?;
            if bytes.0.len() > ROUND_SIZE {
                end_round(&mut bytes)?;
            }
        }
        for (index, event) in self.profile.events().iter().enumerate() {
            let trailer = |body: &mut Bytes| self.trailer(body, index, Task::UNKNOWN, 0);
            if event.lost() > 0 {
                bytes.record(PERF_RECORD_LOST_SAMPLES, 0, |body| {
                    trailer(body.u64(event.lost()))
                })?;
            }
            for _ in 0..event.throttled() {
                let id = event_id(index);
                bytes.record(PERF_RECORD_THROTTLE, 0, |body| {
                    trailer(body.u64(0).u64(id).u64(id))
                })?;
                if bytes.0.len() > ROUND_SIZE {
                    end_round(&mut bytes)?;
                }
            }
        }
        end_round(&mut bytes)?;
        Ok(written)
    }

    fn field(&self, body: &mut Bytes, field: perf_event_sample_format, value: u64) {
        if self.fields & field != 0 {
            body.u64(value);
        }
    }

    fn cpu(&self, body: &mut Bytes, cpu: Option<u32>) {
        if self.fields & PERF_SAMPLE_CPU != 0 {
            body.u32(cpu.unwrap_or(u32::MAX)).u32(0);
        }
    }

    /// The end of each record that is not a sample.
    fn trailer(&self, body: &mut Bytes, event: usize, task: Task, time: u64) {
        self.field(add_task(body, task), PERF_SAMPLE_TIME, time);
        self.cpu(body, Some(0));
        body.u64(event_id(event));
    }

    fn introduce(
        &self,
        bytes: &mut Bytes,
        told: &mut Told<'a>,
        context: &'a Context,
        frames: &[&Frame],
        time: u64,
    ) -> io::Result<()> {
        let task = context.thread.task;
        let trailer = |body: &mut Bytes| self.trailer(body, context.event, task, time);
        if let Some(name) = context.thread.name()
            && told.names.insert(task.tid, (task.pid, name)) != Some((task.pid, name))
        {
            bytes.record(PERF_RECORD_COMM, 0, |body| {
                trailer(add_task(body, task).padded(name.as_bytes()))
            })?;
        }
        for frame in frames {
            let Some(mapping) = &frame.mapping else {
                continue;
            };
            let pid = if frame.pc.mode == Mode::Kernel {
                KERNEL_PID
            } else {
                task.pid
            };
            let space = told.spaces.entry(pid).or_default();
            if !space
                .find(frame.pc.instruction())
                .is_some_and(|known| Arc::ptr_eq(known, mapping))
            {
                space.insert(Arc::clone(mapping));
                add_mapping(bytes, mapping, task, trailer)?;
            }
        }
        Ok(())
    }

    fn sample(
        &self,
        bytes: &mut Bytes,
        context: &Context,
        frames: &[&Frame],
        values: Values,
    ) -> io::Result<()> {
        let sampled = frames[0].pc;
        bytes.record(PERF_RECORD_SAMPLE, sampled.mode as u16, |body| {
            add_task(
                body.u64(event_id(context.event)).u64(sampled.address),
                context.thread.task,
            );
            self.field(body, PERF_SAMPLE_TIME, values.time);
            self.field(body, PERF_SAMPLE_ADDR, context.access.address.unwrap_or(0));
            self.cpu(body, context.cpu);
            body.u64(values.period);
            if self.fields & PERF_SAMPLE_CALLCHAIN != 0 {
                let chain = callchain(frames, context.cut);
                chain
                    .iter()
                    .fold(body.u64(chain.len() as u64), |body, &word| body.u64(word));
            }
            self.field(body, PERF_SAMPLE_WEIGHT, values.weight);
            self.field(
                body,
                PERF_SAMPLE_DATA_SRC,
                context.access.source.unwrap_or(0),
            );
            self.field(
                body,
                PERF_SAMPLE_DATA_PAGE_SIZE,
                context.data_page_size.unwrap_or(0),
            );
            self.field(
                body,
                PERF_SAMPLE_CODE_PAGE_SIZE,
                context.code_page_size.unwrap_or(0),
            );
        })
    }
}

fn add_task(body: &mut Bytes, task: Task) -> &mut Bytes {
    body.u32(task.pid.cast_unsigned())
        .u32(task.tid.cast_unsigned())
}

/// A cut stack ends in a marker with no frame after it, which perf passes over.
fn callchain(frames: &[&Frame], cut: bool) -> Vec<u64> {
    let mut chain = Vec::with_capacity(frames.len() + 3);
    for run in frames.chunk_by(|inner, outer| inner.pc.mode == outer.pc.mode) {
        chain.push(match run[0].pc.mode {
            Mode::Kernel => PERF_CONTEXT_KERNEL,
            Mode::User => PERF_CONTEXT_USER,
            Mode::Hypervisor | Mode::Unknown => PERF_CONTEXT_HV,
            Mode::GuestKernel => PERF_CONTEXT_GUEST_KERNEL,
            Mode::GuestUser => PERF_CONTEXT_GUEST_USER,
        });
        chain.extend(run.iter().map(|frame| frame.pc.address));
    }
    chain.extend(cut.then_some(PERF_CONTEXT_USER));
    chain
}

fn add_mapping(
    bytes: &mut Bytes,
    mapping: &Mapping,
    task: Task,
    trailer: impl Fn(&mut Bytes),
) -> io::Result<()> {
    let (mut start, end, mut offset) = (
        mapping.addresses.start,
        mapping.addresses.end,
        mapping.offset,
    );
    match mapping.backing {
        // perf keeps the function that it has at an address until it is told that that was freed.
        Backing::KernelFunction => [PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER as u16, 0]
            .into_iter()
            .try_for_each(|flags| {
                bytes.record(PERF_RECORD_KSYMBOL, 0, |body| {
                    let kind = (PERF_RECORD_KSYMBOL_TYPE_BPF as u16).to_ne_bytes();
                    trailer(
                        body.u64(start)
                            .u32((end - start) as u32)
                            .raw(&kind)
                            .raw(&flags.to_ne_bytes())
                            .padded(&mapping.path),
                    );
                })
            }),
        Backing::Kernel | Backing::KernelModule => {
            // The anchor's address lets a reader correct for where a later boot has put the kernel.
            if let (Backing::Kernel, 0, Some(anchor)) = (
                mapping.backing,
                offset,
                mapping
                    .binary
                    .as_ref()
                    .and_then(|kernel| kernel.kernel_anchor()),
            ) {
                (start, offset) = (anchor.min(end), anchor);
            }
            bytes.record(PERF_RECORD_MMAP, Mode::Kernel as u16, |body| {
                add_task(
                    body,
                    Task {
                        pid: KERNEL_PID,
                        tid: 0,
                    },
                );
                trailer(
                    body.u64(start)
                        .u64(end - start)
                        .u64(offset)
                        .padded(&mapping.path),
                );
            })
        }
        Backing::File | Backing::Anonymous { .. } => {
            let (misc, protection) = match mapping.executable {
                true => (0, libc::PROT_READ | libc::PROT_EXEC),
                false => (PERF_RECORD_MISC_MMAP_DATA as u16, libc::PROT_READ),
            };
            let flags = if mapping.shared {
                libc::MAP_SHARED
            } else {
                libc::MAP_PRIVATE
            };
            bytes.record(PERF_RECORD_MMAP2, Mode::User as u16 | misc, |body| {
                let file = mapping.file;
                add_task(body, task).u64(start).u64(end - start).u64(offset);
                body.u32(file.major)
                    .u32(file.minor)
                    .u64(file.inode)
                    .u64(file.generation);
                trailer(
                    body.u32(protection as u32)
                        .u32(flags as u32)
                        .padded(&mapping.path),
                );
            })
        }
    }
}
