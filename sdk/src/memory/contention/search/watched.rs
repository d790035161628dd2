//! One thread's part in an examination.

use std::time::Duration;

use super::rota::Rota;
use super::suspects::Case;
use super::traps::{Design, Traps};
use crate::Result;
use crate::memory::contention::accesses::line_start;
use crate::sys::sampling::{CpuTime, is_runnable};

/// What a thread did in a burst.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Turn {
    Hit,
    /// With no hit.
    Ran,
    Slept,
    /// For a CPU, or it has ended.
    Waited,
}

pub(super) struct Watched {
    pub tid: u32,
    /// Where it has the line: shared memory can be mapped twice.
    pub start: u64,
    pub traps: Traps,
    pub rota: Rota,
    /// Its turn in the latest burst.
    pub turn: Turn,
    /// Its CPU time when that began.
    cpu_nanos: Option<u64>,
}

impl Watched {
    pub fn open(design: &Design, tid: u32, case: &Case) -> Result<Self> {
        let touch = case.latest_of(tid).or(case.samples.last());
        let address = touch.map_or(0, |touch| touch.access.address);
        let stack = (case.running.get(&tid)).and_then(|running| running.stack_pointer);
        let is_on_its_stack = stack.is_some_and(|top| top.abs_diff(address) < 16 << 10);
        let traps = Traps::open(design, tid, !is_on_its_stack)?;
        let mut rota = Rota::new(traps.slots());
        let own = case.samples.iter().filter(|touch| touch.tid == tid);
        own.for_each(|touch| rota.note(touch));
        Ok(Self {
            tid,
            start: line_start(address),
            traps,
            rota,
            turn: Turn::Waited,
            cpu_nanos: None,
        })
    }

    pub fn begin_turn(&mut self) {
        self.cpu_nanos = CpuTime::exact(Some(self.tid));
    }

    /// Moves its hits to `records`, and returns for how long they held it up.
    pub fn end_turn(&mut self, length: Duration, records: &mut Vec<Vec<u8>>) -> Duration {
        let times = CpuTime::exact(Some(self.tid)).zip(self.cpu_nanos);
        let ran = times.map(|(now, then)| Duration::from_nanos(now.saturating_sub(then)));
        let known = records.len();
        self.traps.drain(records);
        let has_hits = records.len() > known;
        self.turn = match ran {
            Some(ran) if ran >= length / 2 && has_hits => Turn::Hit,
            Some(ran) if ran >= length / 2 => Turn::Ran,
            Some(_) if !is_runnable(self.tid) => Turn::Slept,
            _ => Turn::Waited,
        };
        ran.filter(|_| has_hits).unwrap_or_default()
    }
}

/// The most that a writer and another user of the line both did. With no such two, there was
/// nothing to miss, which counts as a hit.
pub(super) fn shared_turn(threads: &[Watched]) -> Turn {
    let users = threads.iter().filter(|thread| thread.rota.uses_the_line());
    let has_pair = |turns: &[Turn]| {
        let mut chosen = users.clone().filter(|thread| turns.contains(&thread.turn));
        chosen.clone().count() >= 2 && chosen.any(|thread| thread.rota.writes())
    };
    use Turn::{Hit, Ran, Slept, Waited};
    if has_pair(&[Hit]) || !has_pair(&[Hit, Ran, Slept, Waited]) {
        Hit
    } else if has_pair(&[Hit, Ran]) {
        Ran
    } else if users.clone().any(|thread| thread.turn == Waited) {
        Waited
    } else {
        Slept
    }
}
