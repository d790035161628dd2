//! Entering and leaving a warm region.
//!
//! Nothing here locks, allocates or makes a system call, and each rare case leaves by a tail call
//! so that the common one saves no registers. Counters are read last on the way in and first on
//! the way out, by the same instructions every time.

use std::num::{NonZeroU64, NonZeroUsize};

use super::careful::Ending;
use super::carry::Call;
use super::life::{Taken, put_back, take};
use super::{Frame, Mark, Thread, skipping, tree};
use crate::region::site::Site;
use crate::sys::KeptErrno;

/// Names one open region among all that the process ever opens.
pub(crate) type Token = NonZeroU64;

/// Where in the journal a call's record is. Its `Option` fits one register, as tail calls need.
#[derive(Clone, Copy)]
pub(crate) struct Recorded(NonZeroUsize);

impl Recorded {
    #[inline(always)]
    pub(super) fn at(place: usize) -> Option<Self> {
        NonZeroUsize::new(!place).map(Self)
    }

    #[inline(always)]
    pub(super) fn place(self) -> usize {
        !self.0.get()
    }
}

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
        let (first_probe, counters) = (edge.first_probe, edge.header.counters());
        return enter_counting(taken, first_probe, counters);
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
    let is_unread = thread.baseline.is_costly() && thread.skips(thread.depth);
    let now = if is_unread {
        thread.baseline.wall_only()
    } else {
        thread.catch_up()
    };
    let frame = &mut thread.frames[thread.depth];
    frame.start = now;
    frame.outer_node = thread.trail.move_to(frame.header.node(), now);
    let (first_probe, counters) = (frame.first_probe, frame.header.counters());
    thread.depth += 1;
    enter_counting(taken, first_probe, counters)
}

#[inline(never)]
fn enter_counting(mut taken: Taken, first_probe: u32, counters: usize) -> Option<Token> {
    let thread = &mut **taken;
    let first_mark = thread.marks_used;
    thread.marks_used += counters;
    let probes = thread
        .probes
        .get(first_probe as usize..first_probe as usize + counters);
    let token = Token::new(thread.last_token);
    if let Some((probes, marks)) =
        probes.zip(thread.marks.get_mut(first_mark..first_mark + counters))
        && thread.bank.read_registers(probes, marks, Mark::begin) == Some(true)
    {
        put_back(taken);
        return token;
    }
    enter_reading(taken)
}

/// For counters that are read another way, or that the kernel has touched.
#[inline(never)]
fn enter_reading(mut taken: Taken) -> Option<Token> {
    let thread = &mut **taken;
    let token = Token::new(thread.last_token);
    if thread.is_unread() || thread.skips(thread.depth - 1) {
        put_back(taken);
        return token;
    }
    let probes = &thread.probes[thread.open_probes()];
    let marks = &mut thread.marks[thread.marks_used - probes.len()..];
    for is_last_try in [false, true] {
        if thread.bank.read_each(probes, marks, Mark::begin) || is_last_try {
            break;
        }
        thread.bank.refresh(super::pause::counters(probes));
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

/// Ends a region, and gives the place of its record.
#[inline(never)]
pub(crate) fn exit(token: Token) -> Option<Recorded> {
    let mut taken = take()?;
    let Some(&frame) = taken.innermost(token) else {
        return exit_out_of_turn(taken, token);
    };
    if frame.header.counters() > 0 {
        return exit_counting(taken, frame.first_probe, frame.header.counters());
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
fn exit_counting(mut taken: Taken, first_probe: u32, counters: usize) -> Option<Recorded> {
    match taken.read_end_registers(first_probe, counters) {
        Some(true) => exit_counted(taken),
        Some(false) => exit_disturbed(taken, false),
        None => exit_reading(taken),
    }
}

#[inline(never)]
fn exit_reading(mut taken: Taken) -> Option<Recorded> {
    if taken.is_unread() {
        skipping::exit(taken)
    } else if taken.read_ends() {
        exit_counted(taken)
    } else {
        exit_disturbed(taken, false)
    }
}

#[inline(always)]
fn exit_counted(mut taken: Taken) -> Option<Recorded> {
    match (
        taken.baseline.now(),
        taken.frames.get(taken.depth.wrapping_sub(1)),
    ) {
        (Some(now), Some(&frame)) if frame.flags == 0 => {
            let (at, is_full) = taken.record_quiet(&frame, now, frame.header.counters());
            finish(taken, at, is_full)
        }
        _ => exit_disturbed(taken, true),
    }
}

/// Where there is no ring to watch, every call comes this way, and most turn out quiet.
#[cold]
#[inline(never)]
fn exit_disturbed(mut taken: Taken, is_clean: bool) -> Option<Recorded> {
    if taken.is_unread() {
        return skipping::exit(taken);
    }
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
fn exit_out_of_turn(mut taken: Taken, token: Token) -> Option<Recorded> {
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
    let is_clean = frame.header.counters() == 0
        || taken
            .read_end_registers(frame.first_probe, frame.header.counters())
            .unwrap_or_else(|| taken.read_ends());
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
    if frame.header.counters() > 0 {
        taken.charge(frame.probes(), |probe| probe.poll);
    }
    match taken.end_quiet_stretch(&frame, now, call, ending) {
        Some((at, is_full)) => _ = finish(taken, at, is_full),
        None => put_back(taken),
    }
}

#[inline(always)]
pub(super) fn finish(taken: Taken, at: usize, is_full: bool) -> Option<Recorded> {
    if is_full {
        return finish_full(taken, at);
    }
    put_back(taken);
    Recorded::at(at)
}

#[cold]
#[inline(never)]
fn finish_full(mut taken: Taken, at: usize) -> Option<Recorded> {
    let (pause, _errno) = (taken.pause(), KeptErrno::new());
    taken.journal.empty();
    taken.resume(pause);
    put_back(taken);
    Recorded::at(at)
}

impl Thread {
    #[inline(always)]
    fn innermost(&self, token: Token) -> Option<&Frame> {
        self.frames
            .get(self.depth.wrapping_sub(1))
            .filter(|frame| frame.token == token.get())
    }

    /// [`read_ends`](Self::read_ends), if all are registers on the PMU.
    #[inline(always)]
    fn read_end_registers(&mut self, first_probe: u32, counters: usize) -> Option<bool> {
        let probes = self
            .probes
            .get(first_probe as usize..first_probe as usize + counters)?;
        let marks = self
            .marks
            .get_mut(self.marks_used.wrapping_sub(counters)..self.marks_used)?;
        self.bank
            .read_registers(probes, marks, |mark, count, _| mark.end = count)
    }

    /// Reads the innermost region's counters. False if their times may have changed.
    #[inline(always)]
    fn read_ends(&mut self) -> bool {
        let probes = &self.probes[self.open_probes()];
        let marks = &mut self.marks[self.marks_used - probes.len()..];
        self.bank
            .read_each(probes, marks, |mark, count, _| mark.end = count)
    }
}
