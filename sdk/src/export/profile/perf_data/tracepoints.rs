//! The section that describes tracepoints, without which perf refuses a file that has one.

use perf_event_open_sys::bindings::PERF_TYPE_TRACEPOINT;

use super::Bytes;
use crate::{SampledEvent, sys};

/// A profile keeps none of a tracepoint's own fields, so each is described by name and id alone.
pub(super) fn section(events: &[SampledEvent]) -> Option<Bytes> {
    let tracepoints: Vec<_> = events
        .iter()
        .filter(|event| event.attr.type_ == PERF_TYPE_TRACEPOINT)
        .collect();
    if tracepoints.is_empty() {
        return None;
    }
    let mut bytes = Bytes::default();
    let machine = [cfg!(target_endian = "big").into(), size_of::<usize>() as u8];
    bytes
        .raw(b"\x17\x08\x44tracing0.6\0")
        .raw(&machine)
        .u32(sys::page_size() as u32);
    // perf wants ftrace's page described, though no sample uses it. There are no ftrace events.
    bytes
        .raw(b"header_page\0")
        .u64(PAGE_FIELDS.len() as u64)
        .raw(PAGE_FIELDS.as_bytes());
    bytes.raw(b"header_event\0").u64(0).u32(0);

    bytes.u32(tracepoints.len() as u32);
    for event in tracepoints {
        let mut words = event
            .name()
            .split([':', '/'])
            .map(|word| word.replace(|c: char| !c.is_ascii_alphanumeric(), "_"));
        let (system, name) = (
            words.next().unwrap_or_default(),
            words.next().unwrap_or_else(|| "unknown".into()),
        );
        let format = format!(
            "name: {name}\nID: {}\nformat:\n{COMMON_FIELD}\n\nprint fmt: \"\"\n",
            event.attr.config
        );
        bytes
            .raw(system.as_bytes())
            .raw(b"\0")
            .u32(1)
            .u64(format.len() as u64)
            .raw(format.as_bytes());
    }
    // No kernel symbols, format strings or command names.
    bytes.u32(0).u32(0).u64(0);
    Some(bytes)
}

const COMMON_FIELD: &str = "\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n";

const PAGE_FIELDS: &str = "\
    \tfield: u64 timestamp;\toffset:0;\tsize:8;\tsigned:0;\n\
    \tfield: local_t commit;\toffset:8;\tsize:8;\tsigned:1;\n\
    \tfield: char data;\toffset:16;\tsize:4080;\tsigned:1;\n";
