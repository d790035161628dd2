//! What a file has said so far: its events, its machine and its totals.

use perf_event_open_sys::bindings as abi;
use rustc_hash::FxHashMap;

use super::corrupt;
use super::format::{MISC_BUILD_ID_SIZE, StoredCoverage, feature};
use crate::sample::Sink;
use crate::sample::machine::Machine;
use crate::sample::record::{Cursor, Decoder, Header, Mode, Record, Sample, Words};
use crate::sample::summary::{SampledEvent, Summary};
use crate::{Error, ErrorKind, Event, Result, sys};

/// The features that [`Session::feature`] reads.
pub(super) const FEATURES: [u64; 5] = [
    feature::BUILD_ID,
    feature::OS_RELEASE,
    feature::ARCH,
    feature::EVENT_DESC,
    feature::COVERAGE,
];

const MAX_EVENTS: usize = 1 << 14;

/// Each fork can copy every mapping, so a small file could otherwise fill memory.
const MAX_COPIED_MAPPINGS: usize = 1 << 24;

pub(super) struct Session<'a, S> {
    sink: &'a mut S,
    decoder: Decoder,
    machine: Machine,
    summary: Summary,
    /// The rings' losses by event, where perf has counted them again at the end, more exactly.
    recounted_losses: FxHashMap<usize, u64>,
    /// By id, and by thread where the event is inherited: its samples then hold that thread's count.
    last_counts: FxHashMap<(u64, Option<i32>), u64>,
    foreign_architecture: bool,
}

impl<'a, S: Sink> Session<'a, S> {
    pub fn new(sink: &'a mut S) -> Self {
        Self {
            sink,
            decoder: Decoder::default(),
            machine: Machine::recorded(),
            summary: Summary::default(),
            recounted_losses: FxHashMap::default(),
            last_counts: FxHashMap::default(),
            foreign_architecture: false,
        }
    }

    pub fn add_event(&mut self, attr: &[u8], ids: &[u8]) -> Result<()> {
        if attr.len() < abi::PERF_ATTR_SIZE_VER0 as usize {
            return Err(corrupt(format_args!("an event has {} bytes", attr.len())));
        }
        if self.summary.events.len() == MAX_EVENTS {
            return Err(Error::new(
                ErrorKind::Exhausted,
                format!("it has more than {MAX_EVENTS} events"),
            ));
        }
        let attr = sys::sampling::attr_from_bytes(attr);
        let event = self.decoder.add_event(&attr);
        Words::new(ids)
            .iter()
            .for_each(|id| self.decoder.add_id(id, event));
        self.summary
            .events
            .push(SampledEvent::new(String::new(), attr));
        Ok(())
    }

    pub fn feature(&mut self, feature: u64, bytes: &[u8]) -> Result<()> {
        self.read_feature(feature, Cursor(bytes)).ok_or_else(|| {
            corrupt(format_args!(
                "section {feature} of its header makes no sense"
            ))
        })
    }

    fn read_feature(&mut self, feature: u64, mut bytes: Cursor<'_>) -> Option<()> {
        let provenance = self.machine.provenance.as_mut()?;
        match feature {
            feature::BUILD_ID => {
                while !bytes.0.is_empty() {
                    let header = Header::read(&mut bytes)?;
                    let mut body =
                        Cursor(bytes.bytes(header.size.checked_sub(Header::SIZE)? as u64)?);
                    let (_pid, id) = (body.i32()?, body.bytes(24)?);
                    let length = if header.misc & MISC_BUILD_ID_SIZE == 0 {
                        20
                    } else {
                        id[20]
                    };
                    let (mode, id) = (Mode::from_misc(header.misc), id.get(..length.into())?);
                    provenance.add_build_id(mode, body.text(), id);
                }
            }
            feature::OS_RELEASE => provenance.kernel_release = Some(string(&mut bytes)?),
            feature::ARCH => {
                self.foreign_architecture = string(&mut bytes)? != std::env::consts::ARCH
            }
            feature::EVENT_DESC => {
                let (count, attr_size) = (bytes.u32()?, bytes.u32()?);
                for event in self.summary.events.iter_mut().take(count as usize) {
                    bytes.bytes(attr_size.into())?;
                    let ids = bytes.u32()?;
                    event.recorded_as = Some(string(&mut bytes)?);
                    bytes.words(ids.into())?;
                }
            }
            feature::COVERAGE => {
                let StoredCoverage::V1(coverage) = serde_json::from_slice(bytes.0).ok()?;
                self.summary.coverage = coverage;
            }
            _ => {}
        }
        Some(())
    }

    pub fn time(&self, record: &[u8]) -> Option<u64> {
        self.decoder.time(record)
    }

    pub fn deliver(&mut self, bytes: &[u8]) -> Result<()> {
        let add = |total: &mut u64, count| *total = total.saturating_add(count);
        match self.decoder.decode(bytes).map_err(corrupt)? {
            Record::Sample(sample) => self.sample(sample),
            Record::Lost { event, count } => add(&mut self.summary.events[event].lost, count),
            Record::LostSamples { event, count } => match self.decoder.time(bytes) {
                Some(_) => add(&mut self.summary.events[event].dropped_by_hardware, count),
                None => add(self.recounted_losses.entry(event).or_default(), count),
            },
            Record::Throttle { event } => self.summary.events[event].throttled += 1,
            record => self.machine.apply(&record),
        }
        if self.machine.copied_mappings() > MAX_COPIED_MAPPINGS {
            let cause = format!("its processes have more than {MAX_COPIED_MAPPINGS} mappings");
            return Err(Error::new(ErrorKind::Exhausted, cause));
        }
        Ok(())
    }

    fn sample(&mut self, mut sample: Sample<'_>) {
        if self.foreign_architecture {
            sample.registers = None;
        }
        let is_inherited = self.summary.events[sample.event].attr.inherit() != 0;
        let thread = is_inherited.then_some(sample.task.tid);
        let mut emit = |sample: &Sample<'_>| {
            self.summary.events[sample.event].add_sample(sample.period);
            self.sink.sample(sample, &mut self.machine);
        };
        let mut counts = sample.counts.iter().peekable();
        if counts.peek().is_none() {
            return emit(&sample);
        }
        // A leader's sample that reads its group is a sample of each member that has advanced.
        for (id, count) in counts {
            let Some(event) = self.decoder.event_with_id(id) else {
                continue;
            };
            let last = self.last_counts.insert((id, thread), count).unwrap_or(0);
            if count > last {
                (sample.event, sample.period) = (event, count - last);
                emit(&sample);
            }
        }
    }

    pub fn finish(mut self) -> Summary {
        for (index, event) in self.summary.events.iter_mut().enumerate() {
            if !self.recounted_losses.is_empty() {
                event.lost = self.recounted_losses.get(&index).copied().unwrap_or(0);
            }
            name(event);
        }
        self.summary
    }
}

fn string(bytes: &mut Cursor<'_>) -> Option<String> {
    let length = bytes.u32()?;
    Some(String::from_utf8_lossy(Cursor(bytes.bytes(length.into())?).text()).into_owned())
}

/// Names an event from its attr, unless that holds numbers that only the recording machine knows.
fn name(event: &mut SampledEvent) {
    let mut attr = event.attr;
    let is_portable = match attr.type_ {
        abi::PERF_TYPE_HARDWARE | abi::PERF_TYPE_HW_CACHE => attr.config >> 32 == 0,
        kind => [
            abi::PERF_TYPE_SOFTWARE,
            abi::PERF_TYPE_BREAKPOINT,
            abi::PERF_TYPE_RAW,
        ]
        .contains(&kind),
    };
    let recorded = event.recorded_as.take();
    // perf leaves out virtual machines' guests unasked.
    let modifiers = recorded.as_ref().and_then(|name| name.rsplit_once(':'));
    if attr.exclude_host() == 0 && !modifiers.is_some_and(|(_, modifiers)| modifiers.contains('H'))
    {
        attr.set_exclude_guest(0);
    }
    event.name = match &recorded {
        Some(recorded) if !is_portable => recorded.clone(),
        _ => Event::from_attr(&attr).to_string(),
    };
    event.recorded_as = recorded.filter(|recorded| *recorded != event.name);
}
