//! From a record's bytes to its event and its fields.

use perf_event_open_sys::bindings::*;
use rustc_hash::FxHashMap;

use super::layout::Layout;
use super::{Cursor, FileId, Header, Map, Mode, Record, Task, Words};
use crate::{Error, Result};

/// Decodes the records of one recording.
#[derive(Debug, Default)]
pub(crate) struct Decoder {
    layouts: Vec<Layout>,
    events_by_id: FxHashMap<u64, usize>,
}

impl Decoder {
    /// Declares the next event, and returns its index.
    pub fn add_event(&mut self, attr: &perf_event_attr) -> usize {
        self.layouts.push(Layout::new(attr));
        self.layouts.len() - 1
    }

    /// Says that records marked `id` belong to `event`.
    pub fn add_id(&mut self, id: u64, event: usize) {
        self.events_by_id.insert(id, event);
    }

    pub fn remove_id(&mut self, id: u64) {
        self.events_by_id.remove(&id);
    }

    pub fn event_with_id(&self, id: u64) -> Option<usize> {
        self.events_by_id.get(&id).copied()
    }

    /// The event that wrote a record. All events of a recording keep their id in the same place.
    fn event(&self, header: Header, body: Words<'_>) -> Option<usize> {
        match &self.layouts[..] {
            [] => None,
            [_] => Some(0),
            [first, ..] => match first.id(header, body) {
                // perf leaves the id of the records that it makes up at 0.
                None | Some(0) => Some(0),
                Some(id) if header.kind == PERF_RECORD_SAMPLE => self.event_with_id(id),
                Some(id) => self.event_with_id(id).or(Some(0)),
            },
        }
    }

    /// When the kernel wrote `record`, if it says.
    #[inline]
    pub fn time(&self, record: &[u8]) -> Option<u64> {
        let mut body = Cursor(record);
        let header = Header::read(&mut body)?;
        let body = Words::new(body.0);
        self.layouts[self.event(header, body)?]
            .time(header, body)
            .filter(|&time| time != 0 && time != u64::MAX)
    }

    /// Decodes one whole record, header included.
    #[inline]
    pub fn decode<'a>(&self, record: &'a [u8]) -> Result<Record<'a>> {
        let mut body = Cursor(record);
        let header =
            Header::read(&mut body).ok_or_else(|| Error::invalid("a record has no header"))?;
        let event = self
            .event(header, Words::new(body.0))
            .ok_or_else(|| Error::invalid("a record belongs to none of the recording's events"))?;
        self.fields(header, event, body).ok_or_else(|| {
            Error::invalid(format!(
                "a record of type {} has {} bytes, too few for its fields",
                header.kind, header.size
            ))
        })
    }

    #[inline]
    fn fields<'a>(&self, header: Header, event: usize, mut body: Cursor<'a>) -> Option<Record<'a>> {
        Some(match header.kind {
            PERF_RECORD_SAMPLE => {
                Record::Sample(self.layouts[event].sample(event, header.misc, body)?)
            }
            PERF_RECORD_MMAP | PERF_RECORD_MMAP2 => Record::Map(map(header, body)?),
            PERF_RECORD_COMM => Record::Comm {
                task: body.task()?,
                name: body.text(),
            },
            PERF_RECORD_FORK => {
                let (child, parent) = child_and_parent(body)?;
                Record::Fork {
                    child,
                    parent,
                    copies_maps: !header.has(PERF_RECORD_MISC_FORK_EXEC),
                }
            }
            PERF_RECORD_EXIT => Record::Exit(child_and_parent(body)?.0),
            PERF_RECORD_KSYMBOL => {
                let (start, length, _kind, flags) =
                    (body.u64()?, body.u32()?, body.u16()?, body.u16()?);
                match u32::from(flags) & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER {
                    0 => Record::KernelSymbol {
                        start,
                        length: length.into(),
                        name: body.text(),
                    },
                    _ => Record::Other,
                }
            }
            PERF_RECORD_LOST => Record::Lost {
                event: self.event_with_id(body.u64()?).unwrap_or(event),
                count: body.u64()?,
            },
            PERF_RECORD_LOST_SAMPLES => Record::LostSamples {
                event,
                count: body.u64()?,
            },
            PERF_RECORD_THROTTLE => Record::Throttle { event },
            _ => Record::Other,
        })
    }
}

fn child_and_parent(mut body: Cursor<'_>) -> Option<(Task, Task)> {
    let (pid, parent_pid, tid, parent_tid) = (body.i32()?, body.i32()?, body.i32()?, body.i32()?);
    Some((
        Task { pid, tid },
        Task {
            pid: parent_pid,
            tid: parent_tid,
        },
    ))
}

fn map(header: Header, mut body: Cursor<'_>) -> Option<Map<'_>> {
    let mut map = Map {
        pid: body.task()?.pid,
        mode: Mode::from_misc(header.misc),
        start: body.u64()?,
        length: body.u64()?,
        offset: body.u64()?,
        executable: !header.has(PERF_RECORD_MISC_MMAP_DATA),
        ..Map::default()
    };
    if header.kind == PERF_RECORD_MMAP2 {
        if header.has(PERF_RECORD_MISC_MMAP_BUILD_ID) {
            let length = body.bytes(4)?[0];
            map.build_id = body.bytes(20)?.get(..length.into())?;
        } else {
            map.file = FileId {
                major: body.u32()?,
                minor: body.u32()?,
                inode: body.u64()?,
                generation: body.u64()?,
            };
        }
        let (_protection, flags) = (body.i32()?, body.i32()?);
        map.shared = flags & libc::MAP_SHARED != 0;
    }
    map.path = body.text();
    Some(map)
}
