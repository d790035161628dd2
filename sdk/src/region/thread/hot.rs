//! Entering and leaving a warm region.
//!
//! Nothing here locks, allocates or makes a system call, and each rare case leaves by a tail call
//! so that the common one saves no registers. Counters are read last on the way in and first on
//! the way out, by the same instructions every time. The code is plain `if` and `match`, since in
//! a debug build each combinator is a call.

use std::num::{NonZeroU64, NonZeroUsize};

use super::careful::Ending;
use super::carry::Call;
use super::life::{Taken, put_back, take};
use super::marks::write_counts;
use super::popping::Published;
use super::{Frame, Mark, Thread, skipping, tree};
use crate::counter::Counter;
use crate::region::record::unrolled;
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
    let edge = thread.cache.get(thread.context, key);
    let (Some(edge), true) = (edge, thread.depth < thread.frames.len()) else {
        put_back(taken);
        return enter_cold(key, site);
    };
    let frame = &mut thread.frames[thread.depth];
    let (header, first_probe) = (edge.header, edge.first_probe);
    thread.last_token += 1;
    (frame.token, frame.claimed_wall) = (thread.last_token, thread.claimed_wall);
    (frame.header, frame.first_probe, frame.flags) = (header, first_probe, edge.flags);
    (frame.outer_context, thread.context) = (thread.context, edge.inner_context);
    let Some(now) = thread.baseline.now() else {
        return enter_disturbed(taken);
    };
    frame.start = now;
    frame.outer_node = thread.trail.move_to(header.node(), now);
    thread.depth += 1;
    match header.counters() {
        0 => entered(taken),
        counters => enter_counting(taken, first_probe, counters, false),
    }
}

#[inline(always)]
fn entered(taken: Taken) -> Option<Token> {
    let token = Token::new(taken.last_token);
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
    match counters {
        0 => entered(taken),
        _ => enter_counting(taken, first_probe, counters, false),
    }
}

/// Every way in ends here if it can, so that the instructions after the read are always the same.
#[inline(never)]
fn enter_counting(
    mut taken: Taken,
    first_probe: u32,
    counters: usize,
    is_refreshed: bool,
) -> Option<Token> {
    let (thread, first_probe) = (&mut **taken, first_probe as usize);
    let is_clean = unrolled!(counters, |counters| {
        let probes = &thread.probes[first_probe..first_probe + counters];
        let marks = thread.marks.push(counters);
        thread.bank.read_registers(probes, marks, Mark::begin)
    });
    match is_clean {
        Some(true) => entered(taken),
        Some(false) if is_refreshed => entered(taken),
        Some(false) => enter_refreshing(taken),
        None => enter_reading(taken),
    }
}

/// For registers that the kernel has touched since they were last read.
#[cold]
#[inline(never)]
fn enter_refreshing(mut taken: Taken) -> Option<Token> {
    let frame = taken.frames[taken.depth - 1];
    taken.refresh_at_start();
    taken.marks.pop(frame.header.counters());
    enter_counting(taken, frame.first_probe, frame.header.counters(), true)
}

/// For counters that are read another way.
#[inline(never)]
fn enter_reading(mut taken: Taken) -> Option<Token> {
    let thread = &mut **taken;
    let is_unread = thread.is_unread() || thread.skips(thread.depth - 1);
    if !is_unread && !thread.read_each(Mark::begin) {
        thread.refresh_at_start();
        thread.read_each(Mark::begin);
    }
    entered(taken)
}

/// Ends a region, and gives the place of its record.
#[inline(never)]
pub(crate) fn exit(token: Token) -> Option<Recorded> {
    let mut taken = take()?;
    let thread = &mut **taken;
    let Some(frame) = thread.innermost(token) else {
        return exit_out_of_turn(taken, token);
    };
    if frame.header.counters() > 0 {
        let counters = frame.header.counters();
        return exit_counting(taken, counters);
    }
    let frame = *frame;
    match thread.baseline.now() {
        Some(now) if frame.flags == 0 => {
            let record = thread.record_settled(thread.journal.end(), &frame, 0, now);
            finish(taken, record)
        }
        _ => exit_disturbed(taken, true),
    }
}

// Only arm64 has the registers to inline this at no cost to regions with no counters.
#[cfg_attr(target_arch = "aarch64", inline(always))]
#[cfg_attr(not(target_arch = "aarch64"), inline(never))]
fn exit_counting(taken: Taken, counters: usize) -> Option<Recorded> {
    unrolled!(counters, |counters| exit_with(taken, counters))
}

/// One body, so that the frame, probes and marks are found once: to the compiler, reading a
/// register may move anything.
#[inline(always)]
fn exit_with(mut taken: Taken, counters: usize) -> Option<Recorded> {
    let thread = &mut **taken;
    let frame = &thread.frames[thread.depth - 1];
    let first_probe = frame.first_probe as usize;
    let probes = &thread.probes[first_probe..first_probe + counters];
    let marks = thread.marks.top(counters);
    match thread.bank.read_registers(probes, marks, Mark::end) {
        Some(true) => {}
        Some(false) => return exit_disturbed(taken, false),
        None => return exit_reading(taken),
    }
    match thread.baseline.now() {
        Some(now) if frame.flags == 0 => {
            let at = thread.journal.end();
            write_counts(thread.journal.words_at(at), probes, marks, &mut thread.bank);
            let record = thread.record_settled(at, &{ *frame }, counters, now);
            finish(taken, record)
        }
        _ => exit_disturbed(taken, true),
    }
}

#[inline(never)]
fn exit_reading(mut taken: Taken) -> Option<Recorded> {
    if taken.is_unread() {
        return skipping::exit(taken);
    }
    let is_clean = taken.read_each(Mark::end);
    let frame = taken.frames[taken.depth - 1];
    match taken.baseline.now() {
        Some(now) if is_clean && frame.flags == 0 => {
            let record = taken.record_quiet(&frame, now);
            finish(taken, record)
        }
        _ => exit_disturbed(taken, is_clean),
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
    let record = taken.record_quiet(&frame, now);
    finish(taken, record)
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
    let is_clean = frame.header.counters() == 0 || taken.read_ends_of_poll(&frame);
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
        Some(record) => _ = finish(taken, record),
        None => put_back(taken),
    }
}

/// Records a call of the site `key` that is open nowhere, if that takes no care. It is then empty.
#[cfg(feature = "tracing")]
pub(crate) fn end_if_quiet(key: u64, call: &mut Call) {
    let Some(mut taken) = take() else { return };
    match taken.record_if_quiet(key, call) {
        Some(record) => _ = finish(taken, record),
        None => put_back(taken),
    }
}

#[inline(always)]
pub(super) fn finish(taken: Taken, record: Published) -> Option<Recorded> {
    if record.is_full {
        return finish_full(taken, record.place);
    }
    put_back(taken);
    Recorded::at(record.place)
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
        match self.frames.get(self.depth.wrapping_sub(1)) {
            Some(frame) if frame.token == token.get() => Some(frame),
            _ => None,
        }
    }

    /// [`read_each`](Self::read_each) for its end, the short way if all are registers on the PMU.
    #[inline(always)]
    fn read_ends_of_poll(&mut self, frame: &Frame) -> bool {
        let probes = &self.probes[frame.probes()];
        let marks = self.marks.top(probes.len());
        match self.bank.read_registers(probes, marks, Mark::end) {
            Some(is_clean) => is_clean,
            None => self.read_each(Mark::end),
        }
    }

    /// Reads the innermost region's counters into its marks. False if their times may have changed.
    #[inline(always)]
    fn read_each(&mut self, take: impl Fn(&mut Mark, u64, &Counter)) -> bool {
        let probes = &self.probes[self.open_probes()];
        let marks = self.marks.top(probes.len());
        self.bank.read_each(probes, marks, take)
    }
}
