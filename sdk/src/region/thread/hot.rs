//! Entering and leaving a warm region.
//!
//! Nothing here locks, allocates or makes a system call, and each rare case leaves by a tail call
//! so that the common one saves no registers. Counters are read last on the way in and first on
//! the way out, by the same instructions every time.

use std::num::NonZeroU64;

use super::careful::Ending;
use super::carry::Call;
use super::life::{Taken, put_back, take};
use super::{Frame, Mark, Thread, tree};
use crate::counter::Pass;
use crate::region::journal::Word;
use crate::region::record::{Kind, QUIET_WORDS};
use crate::region::roster::ThreadJournal;
use crate::region::site::Site;

/// Names one open region among all that the process ever opens.
pub(crate) type Token = NonZeroU64;

/// None if the region is not measured: we are off, or were called from our own code.
#[inline(never)]
pub(crate) fn enter(key: u64, site: &Site) -> Option<Token> {
    let Some(mut taken) = take() else {
        return enter_cold(key, site);
    };
    let thread = &mut **taken;
    let (Some(edge), Some(frame)) = (
        thread.cache.get(thread.context, key),
        thread.frames.get_mut(thread.depth),
    ) else {
        put_back(taken);
        return enter_cold(key, site);
    };
    thread.last_token += 1;
    frame.token = thread.last_token;
    frame.claimed_wall = thread.claimed_wall;
    frame.header = edge.header;
    (frame.first_probe, frame.flags) = (edge.first_probe, edge.flags);
    frame.outer_context = std::mem::replace(&mut thread.context, edge.inner_context);
    let Some(now) = thread.baseline.now() else {
        return enter_disturbed(taken);
    };
    frame.start = now;
    frame.outer_node = thread.trail.move_to(edge.header.node(), now);
    thread.depth += 1;
    if edge.header.counters() > 0 {
        return enter_counting(taken);
    }
    let token = Token::new(thread.last_token);
    put_back(taken);
    token
}

#[cold]
#[inline(never)]
fn enter_cold(key: u64, site: &Site) -> Option<Token> {
    if tree::make_ready(key, site) {
        enter(key, site)
    } else {
        None
    }
}

#[cold]
#[inline(never)]
fn enter_disturbed(mut taken: Taken) -> Option<Token> {
    let thread = &mut **taken;
    let now = thread.catch_up();
    let frame = &mut thread.frames[thread.depth];
    frame.start = now;
    frame.outer_node = thread.trail.move_to(frame.header.node(), now);
    thread.depth += 1;
    enter_counting(taken)
}

#[inline(never)]
fn enter_counting(mut taken: Taken) -> Option<Token> {
    let thread = &mut **taken;
    let token = Token::new(thread.last_token);
    let probes = thread.frames[thread.depth - 1].probes();
    let first_mark = thread.marks_used;
    thread.marks_used += probes.len();
    let (probes, marks) = (&thread.probes[probes], &mut thread.marks[first_mark..]);
    let mut may_retry = true;
    loop {
        let mut pass = Pass::new();
        for (probe, mark) in probes.iter().zip(marks.iter_mut()) {
            let start = thread.bank.read(probe.counter, &mut pass);
            let counter = thread.bank.counter(probe.counter);
            (mark.start, mark.claimed, mark.times) = (start, counter.claimed, counter.times);
        }
        if pass.is_clean() || !std::mem::take(&mut may_retry) {
            break;
        }
        thread
            .bank
            .refresh(probes.iter().map(|probe| probe.counter));
        let (totals, outer) = (thread.baseline.totals, thread.depth - 1);
        super::pause::disturb(
            &mut thread.frames[..outer],
            &mut thread.notes,
            totals,
            thread.claimed,
        );
    }
    put_back(taken);
    token
}

/// Ends a region, and gives the place of its record in the journal.
#[inline(never)]
pub(crate) fn exit(token: Token) -> Option<usize> {
    let mut taken = take()?;
    let Some(&frame) = taken.innermost(token) else {
        return exit_out_of_turn(taken, token);
    };
    if frame.header.counters() > 0 {
        return exit_counting(taken);
    }
    match taken.baseline.now() {
        Some(now) if frame.flags == 0 => {
            let (at, is_full) = taken.record_quiet(&frame, now, 0);
            finish(taken, at, is_full)
        }
        _ => exit_disturbed(taken, true),
    }
}

#[inline(never)]
fn exit_counting(mut taken: Taken) -> Option<usize> {
    let frame = taken.frames[taken.depth - 1];
    let is_clean = taken.read_ends(&frame);
    match taken.baseline.now() {
        Some(now) if frame.flags == 0 && is_clean => {
            let (at, is_full) = taken.record_quiet(&frame, now, frame.header.counters());
            finish(taken, at, is_full)
        }
        _ => exit_disturbed(taken, is_clean),
    }
}

/// Where there is no ring to watch, every call comes this way, and most turn out quiet.
#[cold]
#[inline(never)]
fn exit_disturbed(mut taken: Taken, is_clean: bool) -> Option<usize> {
    let now = taken.catch_up_at_end(is_clean);
    let frame = taken.frames[taken.depth - 1];
    if frame.flags != 0 {
        let pause = taken.pause_at_end(now);
        return super::careful::exit(taken, frame.token, pause, None);
    }
    let (at, is_full) = taken.record_quiet(&frame, now, frame.header.counters());
    finish(taken, at, is_full)
}

#[cold]
#[inline(never)]
fn exit_out_of_turn(mut taken: Taken, token: Token) -> Option<usize> {
    let pause = taken.pause();
    super::careful::exit(taken, token.get(), pause, None)
}

/// Ends one stretch of a call that may have several, such as one poll of a future.
#[inline(never)]
pub(crate) fn exit_poll(token: Token, call: &mut Call, ending: Ending) {
    let Some(mut taken) = take() else { return };
    let Some(&frame) = taken.innermost(token) else {
        let pause = taken.pause();
        super::careful::exit(taken, token.get(), pause, Some((call, ending)));
        return;
    };
    let is_clean = frame.header.counters() == 0 || taken.read_ends(&frame);
    let (now, flags) = match taken.baseline.now() {
        Some(now) if is_clean => (now, frame.flags),
        _ => (
            taken.catch_up_at_end(is_clean),
            taken.frames[taken.depth - 1].flags,
        ),
    };
    if flags != 0 || !call.is_quiet_in(&taken, frame.header.node()) {
        let pause = taken.pause_at_end(now);
        super::careful::exit(taken, token.get(), pause, Some((call, ending)));
        return;
    }
    match taken.end_quiet_stretch(&frame, now, call, ending) {
        Some((at, is_full)) => _ = finish(taken, at, is_full),
        None => put_back(taken),
    }
}

#[inline(always)]
fn finish(taken: Taken, at: usize, is_full: bool) -> Option<usize> {
    if is_full {
        return finish_full(taken, at);
    }
    put_back(taken);
    Some(at)
}

#[cold]
#[inline(never)]
fn finish_full(mut taken: Taken, at: usize) -> Option<usize> {
    let pause = taken.pause();
    taken.journal.empty();
    taken.resume(pause);
    put_back(taken);
    Some(at)
}

impl Thread {
    #[inline(always)]
    fn innermost(&self, token: Token) -> Option<&Frame> {
        self.frames
            .get(self.depth.wrapping_sub(1))
            .filter(|frame| frame.token == token.get())
    }

    /// Reads the innermost region's counters. False if their times may have changed.
    #[inline(always)]
    fn read_ends(&mut self, frame: &Frame) -> bool {
        let probes = &self.probes[frame.probes()];
        let marks = &mut self.marks[self.marks_used - probes.len()..];
        let mut pass = Pass::new();
        for (probe, mark) in probes.iter().zip(marks) {
            mark.end = self.bank.read(probe.counter, &mut pass);
        }
        pass.is_clean()
    }

    /// Pops the innermost region, and gives its wall time, in total and exclusive.
    #[inline(always)]
    pub(super) fn pop(&mut self, frame: &Frame, now: u64) -> (u64, u64) {
        self.depth -= 1;
        self.context = frame.outer_context;
        self.trail.move_to(frame.outer_node, now);
        let wall = now.saturating_sub(frame.start);
        (
            wall,
            claim(&mut self.claimed_wall, frame.claimed_wall, wall),
        )
    }

    /// Pops the innermost region's marks, and gives `take` each counter's total and exclusive count.
    #[inline(always)]
    pub(super) fn pop_marks(
        &mut self,
        frame: &Frame,
        mut take: impl FnMut(&ThreadJournal, usize, u64, u64),
    ) {
        let probes = &self.probes[frame.probes()];
        self.marks_used -= probes.len();
        for (at, (probe, mark)) in probes
            .iter()
            .zip(&self.marks[self.marks_used..])
            .enumerate()
        {
            let counter = self.bank.counter(probe.counter);
            let count = mark.count(probe.own);
            counter.origin = counter.origin.wrapping_add(probe.caller.into());
            take(
                &self.journal,
                at,
                count,
                claim(&mut counter.claimed, mark.claimed, count),
            );
        }
    }

    /// Gives the record's place, and whether the journal is now full.
    #[inline(always)]
    fn record_quiet(&mut self, frame: &Frame, now: u64, counters: usize) -> (usize, bool) {
        let at = self.write_quiet(frame, now, counters, Kind::Quiet);
        (at, self.journal.publish(at + QUIET_WORDS + 2 * counters))
    }

    /// Pops the innermost region, and writes what the quiet kinds of record share.
    #[inline(always)]
    pub(super) fn write_quiet(
        &mut self,
        frame: &Frame,
        now: u64,
        counters: usize,
        kind: Kind,
    ) -> usize {
        let (wall, exclusive) = self.pop(frame, now);
        let at = self.journal.end();
        let start = frame.start.wrapping_add(self.baseline.paused);
        write(
            self.journal.words_at(at),
            [frame.header.of_kind(kind).0, start, wall, exclusive],
        );
        if counters > 0 {
            self.pop_marks(frame, |journal, counter, count, exclusive| {
                write(
                    &journal.words_at(at)[QUIET_WORDS + 2 * counter..],
                    [count, exclusive],
                );
            });
        }
        at
    }
}

impl Mark {
    #[inline(always)]
    pub(super) fn count(&self, overhead: u32) -> u64 {
        // Below zero, a counter was read too early or our overhead was less than measured.
        (self
            .end
            .wrapping_sub(self.start)
            .wrapping_sub(overhead.into()) as i64)
            .max(0) as u64
    }
}

/// Claims all of a call's `total` that was not claimed while it was open, and gives that part.
#[inline(always)]
pub(super) fn claim(claimed: &mut u64, at_entry: u64, total: u64) -> u64 {
    let nested = std::mem::replace(claimed, at_entry.wrapping_add(total)).wrapping_sub(at_entry);
    total.saturating_sub(nested)
}

#[inline(always)]
pub(super) fn write<const N: usize>(words: &[Word], values: [u64; N]) {
    words[..N]
        .iter()
        .zip(values)
        .for_each(|(word, value)| word.set(value));
}
