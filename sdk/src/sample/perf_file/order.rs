//! Putting records into time order, in bounded memory.
//!
//! perf writes each CPU's ring in turn and then ends the round. No later record is older than the
//! newest of the round before, so all records up to that one can go.

use crate::Result;

/// A file with no rounds is ordered within a window of this many bytes.
const MAX_BYTES: usize = 256 << 20;

#[derive(Clone, Copy)]
struct Held {
    time: u64,
    start: u32,
    length: u32,
}

impl Held {
    fn record(self, bytes: &[u8]) -> &[u8] {
        &bytes[self.start as usize..][..self.length as usize]
    }
}

#[derive(Default)]
pub(super) struct Queue {
    bytes: Vec<u8>,
    held: Vec<Held>,
    newest: u64,
    newest_of_last_round: u64,
}

/// Which records to release.
#[derive(Clone, Copy)]
pub(super) enum Release {
    Round,
    OlderHalf,
    All,
}

impl Queue {
    pub fn push(&mut self, time: u64, record: &[u8]) {
        self.held.push(Held {
            time,
            start: self.bytes.len() as u32,
            length: record.len() as u32,
        });
        self.bytes.extend_from_slice(record);
        self.newest = self.newest.max(time);
    }

    pub fn is_full(&self) -> bool {
        self.bytes.len() > MAX_BYTES
    }

    pub fn release(
        &mut self,
        release: Release,
        mut deliver: impl FnMut(&[u8]) -> Result<()>,
    ) -> Result<()> {
        self.held.sort_by_key(|held| held.time);
        let count = match release {
            Release::Round => {
                let limit = std::mem::replace(&mut self.newest_of_last_round, self.newest);
                self.held.partition_point(|held| held.time <= limit)
            }
            Release::OlderHalf => self.held.len().div_ceil(2),
            Release::All => self.held.len(),
        };
        self.held
            .drain(..count)
            .try_for_each(|held| deliver(held.record(&self.bytes)))?;

        self.held.sort_by_key(|held| held.start);
        let mut end = 0;
        for held in &mut self.held {
            let start = held.start as usize;
            self.bytes
                .copy_within(start..start + held.length as usize, end as usize);
            held.start = end;
            end += held.length;
        }
        self.bytes.truncate(end as usize);
        Ok(())
    }
}
