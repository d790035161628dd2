//! `perf.data`: a header, the events, the records, and the sections that describe the machine.

mod records;
mod tracepoints;

use std::collections::BTreeMap;
use std::io::{self, Write};

use perf_event_open_sys::bindings::*;

use crate::sample::machine::{Backing, Mapping, VDSO};
use crate::sample::perf_file::format::*;
use crate::sample::record::Mode;
use crate::sample::symbols::kernel_release;
use crate::sys::sampling::attr_to_bytes;
use crate::{Profile, SampledEvent};
use records::Records;

/// Bytes in the file's order.
#[derive(Default)]
struct Bytes(Vec<u8>);

impl Bytes {
    fn raw(&mut self, bytes: &[u8]) -> &mut Self {
        self.0.extend_from_slice(bytes);
        self
    }

    fn u32(&mut self, value: u32) -> &mut Self {
        self.raw(&value.to_ne_bytes())
    }

    fn u64(&mut self, value: u64) -> &mut Self {
        self.raw(&value.to_ne_bytes())
    }

    /// `text`, with at least one NUL, to a multiple of eight bytes.
    fn padded(&mut self, text: &[u8]) -> &mut Self {
        self.raw(text).raw(&[0; 8][text.len() % 8..])
    }

    fn string(&mut self, text: &str) -> &mut Self {
        self.u32((text.len() + 1).next_multiple_of(8) as u32)
            .padded(text.as_bytes())
    }

    /// Adds a record with the body that `fill` adds.
    fn record(&mut self, kind: u32, misc: u16, fill: impl FnOnce(&mut Self)) -> io::Result<()> {
        let start = self.0.len();
        fill(self.u32(kind).raw(&misc.to_ne_bytes()).raw(&[0; 2]));
        let size = u16::try_from(self.0.len() - start)
            .map_err(|_| io::Error::other("a record is longer than 64 KiB"))?;
        self.0[start + 6..][..2].copy_from_slice(&size.to_ne_bytes());
        Ok(())
    }
}

/// The id in the records of the event at `index`.
fn event_id(index: usize) -> u64 {
    index as u64 + 1
}

pub(super) fn write(profile: &Profile, out: &mut impl Write) -> io::Result<()> {
    // perf cannot read a file with no event.
    let dummy = perf_event_attr {
        type_: PERF_TYPE_SOFTWARE,
        config: PERF_COUNT_SW_DUMMY.into(),
        ..Default::default()
    };
    let placeholder = [SampledEvent::new("dummy".into(), dummy)];
    let events = if profile.events().is_empty() {
        &placeholder
    } else {
        profile.events()
    };
    let records = Records::new(profile);
    let attrs = attrs(events, records.fields());
    let features = features(profile, events, &attrs)?;

    // Writing the records twice spares holding them, and `out` need not be able to seek.
    let records_size = records.write(&mut io::sink())?;
    let count = events.len() as u64;
    let entry_size = attrs[0].len() as u64 + SECTION_SIZE;
    let attrs_offset = FILE_HEADER_SIZE + 8 * count;
    let records_offset = attrs_offset + entry_size * count;
    let mut bitmap = [0u64; 4];
    features
        .keys()
        .for_each(|&bit| bitmap[bit as usize / 64] |= 1 << (bit % 64));

    let mut head = Bytes::default();
    let header = [
        MAGIC,
        FILE_HEADER_SIZE,
        entry_size,
        attrs_offset,
        entry_size * count,
        records_offset,
        records_size,
        0,
        0,
    ];
    for word in header
        .into_iter()
        .chain(bitmap)
        .chain((0..events.len()).map(event_id))
    {
        head.u64(word);
    }
    for (index, attr) in (0..).zip(&attrs) {
        head.raw(attr).u64(FILE_HEADER_SIZE + 8 * index).u64(8);
    }
    out.write_all(&head.0)?;
    records.write(out)?;

    let mut table = Bytes::default();
    let mut offset = records_offset + records_size + SECTION_SIZE * features.len() as u64;
    for Bytes(section) in features.values() {
        table.u64(offset).u64(section.len() as u64);
        offset += section.len() as u64;
    }
    [&table]
        .into_iter()
        .chain(features.values())
        .try_for_each(|bytes| out.write_all(&bytes.0))
}

/// Each event's attr, changed to describe the records that are written.
fn attrs(events: &[SampledEvent], fields: perf_event_sample_format) -> Vec<Vec<u8>> {
    let describe = |event: &SampledEvent| {
        let mut attr = perf_event_attr {
            sample_type: fields.into(),
            read_format: PERF_FORMAT_ID.into(),
            branch_sample_type: 0,
            sample_regs_user: 0,
            sample_regs_intr: 0,
            sample_stack_user: 0,
            ..event.attr
        };
        attr.set_sample_id_all(1);
        attr.set_exclude_callchain_user(0);
        attr
    };
    // perf refuses an attr that is longer than its own, even if the rest is zero.
    let used = |event| {
        attr_to_bytes(describe(event))
            .iter()
            .rposition(|&byte| byte != 0)
            .unwrap_or(0)
            + 1
    };
    let size = events
        .iter()
        .map(used)
        .fold(PERF_ATTR_SIZE_VER5 as usize, usize::max)
        .next_multiple_of(8);
    let encode = |event| {
        attr_to_bytes(perf_event_attr {
            size: size as u32,
            ..describe(event)
        })[..size]
            .to_vec()
    };
    events.iter().map(encode).collect()
}

fn features(
    profile: &Profile,
    events: &[SampledEvent],
    attrs: &[Vec<u8>],
) -> io::Result<BTreeMap<u64, Bytes>> {
    let optional = [
        (feature::TRACING_DATA, tracepoints::section(events)),
        (feature::BUILD_ID, build_ids(profile)?),
        (feature::OS_RELEASE, release_of_vdso(profile)),
    ];
    let mut features: BTreeMap<_, _> = optional
        .into_iter()
        .filter_map(|(bit, section)| Some((bit, section?)))
        .collect();

    let names = features.entry(feature::EVENT_DESC).or_default();
    names.u32(events.len() as u32).u32(attrs[0].len() as u32);
    for (index, (event, attr)) in events.iter().zip(attrs).enumerate() {
        names
            .raw(attr)
            .u32(1)
            .string(event.recorded_as.as_ref().unwrap_or(&event.name))
            .u64(event_id(index));
    }
    let coverage = serde_json::to_vec(&StoredCoverage::V1(profile.summary.coverage.clone()))?;
    features.insert(feature::COVERAGE, Bytes(coverage));
    Ok(features)
}

/// The mappings that the samples are in, under the names that perf finds build ids by.
fn mappings(profile: &Profile) -> BTreeMap<&[u8], &Mapping> {
    let mappings = profile
        .frames
        .iter()
        .filter_map(|frame| frame.mapping.as_deref());
    mappings
        .map(|mapping| (mapping.image_path(), mapping))
        .collect()
}

/// Given a build id for the vDSO, perf looks only in its own cache. With none it reads the running
/// kernel's, as we do if the release is the same.
fn is_running_vdso(mapping: &Mapping) -> bool {
    *mapping.path == *VDSO.as_bytes()
        && mapping
            .binary
            .as_ref()
            .is_some_and(|binary| binary.image().is_some())
}

fn build_ids(profile: &Profile) -> io::Result<Option<Bytes>> {
    const LONGEST: usize = 20;
    let mut section = Bytes::default();
    for (path, mapping) in mappings(profile) {
        let Some(id) = mapping.build_id().filter(|_| !is_running_vdso(mapping)) else {
            continue;
        };
        let length = id.len().min(LONGEST);
        let mut field = [0; LONGEST + 4];
        field[..length].copy_from_slice(&id[..length]);
        field[LONGEST] = length as u8;
        let mode = if mapping.backing == Backing::File {
            Mode::User
        } else {
            Mode::Kernel
        };
        section.record(0, mode as u16 | MISC_BUILD_ID_SIZE, |body| {
            body.u32(u32::MAX).raw(&field).padded(path);
        })?;
    }
    Ok((!section.0.is_empty()).then_some(section))
}

fn release_of_vdso(profile: &Profile) -> Option<Bytes> {
    mappings(profile)
        .into_values()
        .find(|mapping| is_running_vdso(mapping))?;
    let mut section = Bytes::default();
    section.string(&kernel_release()?);
    Some(section)
}
