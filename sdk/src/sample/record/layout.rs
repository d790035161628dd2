//! Where an event's attr puts each field of its records.

use perf_event_open_sys::bindings::*;

use super::{Counts, Cursor, Header, Mode, Registers, Sample, Task, Words};

#[derive(Clone, Copy, Debug)]
pub(super) struct Layout {
    fields: u64,
    read_format: u64,
    branch_fields: u64,
    user_registers: u64,
    interrupt_registers: u64,
    /// What a sample stands for if it does not say.
    period: u64,
    /// Whether records other than samples end with some of a sample's fields.
    has_trailer: bool,
}

impl Layout {
    pub fn new(attr: &perf_event_attr) -> Self {
        Self {
            fields: attr.sample_type,
            read_format: attr.read_format,
            branch_fields: attr.branch_sample_type,
            user_registers: attr.sample_regs_user,
            interrupt_registers: attr.sample_regs_intr,
            period: attr.sample_period,
            has_trailer: attr.sample_id_all() != 0,
        }
    }

    fn has(&self, field: perf_event_sample_format) -> bool {
        self.fields & u64::from(field) != 0
    }

    /// How many of `fields` there are; each takes one word.
    fn count(&self, fields: perf_event_sample_format) -> usize {
        (self.fields & u64::from(fields)).count_ones() as usize
    }

    pub fn id(&self, header: Header, body: Words<'_>) -> Option<u64> {
        if self.has(PERF_SAMPLE_IDENTIFIER) {
            return self.word(header, body, 0, 0);
        }
        let before = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR;
        let after = PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU;
        self.word(header, body, before, after)
            .filter(|_| self.has(PERF_SAMPLE_ID))
    }

    #[inline]
    pub fn time(&self, header: Header, body: Words<'_>) -> Option<u64> {
        let before = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID;
        let after =
            PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER;
        // With no trailer only samples have times, and they cannot be ordered among the rest.
        self.word(header, body, before, after)
            .filter(|_| self.has_trailer && self.has(PERF_SAMPLE_TIME))
    }

    /// The word that follows `before` in a sample, or precedes `after` in any other record.
    fn word(
        &self,
        header: Header,
        body: Words<'_>,
        before: perf_event_sample_format,
        after: perf_event_sample_format,
    ) -> Option<u64> {
        if header.kind == PERF_RECORD_SAMPLE {
            body.get(self.count(before))
        } else {
            body.iter()
                .nth_back(self.count(after))
                .filter(|_| self.has_trailer)
        }
    }

    /// Decodes a sample's body, or gives `None` if it is too short.
    #[inline]
    pub fn sample<'a>(&self, event: usize, misc: u16, mut body: Cursor<'a>) -> Option<Sample<'a>> {
        let body = &mut body;
        let word = |body: &mut Cursor<'a>, field| self.optional(field, || body.u64());

        let identifier = word(body, PERF_SAMPLE_IDENTIFIER)?;
        let ip = word(body, PERF_SAMPLE_IP)?;
        let task = self.optional(PERF_SAMPLE_TID, || body.task())?;
        let time = word(body, PERF_SAMPLE_TIME)?;
        let address = word(body, PERF_SAMPLE_ADDR)?;
        let id = word(body, PERF_SAMPLE_ID)?;
        word(body, PERF_SAMPLE_STREAM_ID)?;
        let cpu = self.optional(PERF_SAMPLE_CPU, || Cursor(body.bytes(8)?).u32())?;
        let period = word(body, PERF_SAMPLE_PERIOD)?;
        let counts = self.optional(PERF_SAMPLE_READ, || self.counts(body))?;
        let callchain = self.optional(PERF_SAMPLE_CALLCHAIN, || {
            let depth = body.u64()?;
            body.words(depth)
        })?;
        self.optional(PERF_SAMPLE_RAW, || {
            let length = body.u32()?;
            body.bytes(length.into())
        })?;
        self.optional(PERF_SAMPLE_BRANCH_STACK, || self.branches(body))?;
        let registers = self.optional(PERF_SAMPLE_REGS_USER, || {
            registers(body, self.user_registers)
        })?;
        let stack = self.optional(PERF_SAMPLE_STACK_USER, || stack(body))?;
        let weight = word(body, PERF_SAMPLE_WEIGHT | PERF_SAMPLE_WEIGHT_STRUCT)?;
        let data_source = word(body, PERF_SAMPLE_DATA_SRC)?;
        word(body, PERF_SAMPLE_TRANSACTION)?;
        self.optional(PERF_SAMPLE_REGS_INTR, || {
            self::registers(body, self.interrupt_registers)
        })?;
        word(body, PERF_SAMPLE_PHYS_ADDR)?;
        word(body, PERF_SAMPLE_CGROUP)?;
        let data_page_size = word(body, PERF_SAMPLE_DATA_PAGE_SIZE)?;
        let code_page_size = word(body, PERF_SAMPLE_CODE_PAGE_SIZE)?;

        // The struct's upper half holds other latencies, such as the instruction's.
        let weight_mask = if self.has(PERF_SAMPLE_WEIGHT) {
            u64::MAX
        } else {
            u32::MAX.into()
        };
        Some(Sample {
            event,
            id: identifier.or(id),
            mode: Mode::from_misc(misc),
            ip: ip.unwrap_or(0),
            task: task.unwrap_or(Task::UNKNOWN),
            time,
            cpu,
            period: period.unwrap_or(self.period),
            address: address.filter(|&address| address != 0),
            data_source,
            weight: weight.map(|weight| weight & weight_mask),
            code_page_size: code_page_size.filter(|&size| size != 0),
            data_page_size: data_page_size.filter(|&size| size != 0),
            counts: counts.unwrap_or_default(),
            callchain: callchain.unwrap_or_default(),
            registers: registers.flatten(),
            stack,
        })
    }

    /// `Some(None)` if samples lack `field`, and `None` if `read` runs off the end.
    fn optional<T>(
        &self,
        field: perf_event_sample_format,
        read: impl FnOnce() -> Option<T>,
    ) -> Option<Option<T>> {
        if self.has(field) {
            read().map(Some)
        } else {
            Some(None)
        }
    }

    fn counts<'a>(&self, body: &mut Cursor<'a>) -> Option<Counts<'a>> {
        let count = |flags: u32| u64::from((self.read_format & u64::from(flags)).count_ones());
        let times = count(PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING);
        let stride = 1 + count(PERF_FORMAT_ID | PERF_FORMAT_LOST);
        let (words, stride, id_index) = if count(PERF_FORMAT_GROUP) == 0 {
            (body.words(stride + times)?, stride + times, 1 + times)
        } else {
            let members = body.u64()?;
            body.words(times)?;
            (body.words(members.checked_mul(stride)?)?, stride, 1)
        };
        Some(match count(PERF_FORMAT_ID) {
            0 => Counts::default(),
            _ => Counts {
                words,
                stride: stride as usize,
                id_index: id_index as usize,
            },
        })
    }

    fn branches<'a>(&self, body: &mut Cursor<'a>) -> Option<Words<'a>> {
        let has = |flag: u32| u64::from(self.branch_fields & u64::from(flag) != 0);
        let branches = body.u64()?;
        body.words(has(PERF_SAMPLE_BRANCH_HW_INDEX))?;
        body.words(branches.checked_mul(3 + has(PERF_SAMPLE_BRANCH_COUNTERS))?)
    }
}

fn registers<'a>(body: &mut Cursor<'a>, mask: u64) -> Option<Option<Registers<'a>>> {
    let abi = body.u64()?;
    if abi == u64::from(PERF_SAMPLE_REGS_ABI_NONE) {
        return Some(None);
    }
    let values = body.words(mask.count_ones().into())?;
    Some((abi == u64::from(PERF_SAMPLE_REGS_ABI_64)).then_some(Registers { mask, values }))
}

fn stack<'a>(body: &mut Cursor<'a>) -> Option<&'a [u8]> {
    let reserved = body.u64()?;
    if reserved == 0 {
        return Some(&[]);
    }
    let mut space = Cursor(body.bytes(reserved)?);
    space.bytes(body.u64()?)
}
