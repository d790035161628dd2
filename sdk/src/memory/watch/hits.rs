//! What a watch saw.

use std::cmp::Reverse;
use std::fmt;

use rustc_hash::FxHashMap;

use super::slots::Target;
use crate::memory::{TRAPS_AFTER_ACCESS, location};
use crate::sample::profile::intern;
use crate::text::{self, Align, Table};
use crate::{Error, ErrorKind, Profile, Result, StackFrame};

/// What a [`Watch`](crate::Watch) saw. It displays as a table of threads and source lines; the
/// alternate form, `{hits:#}`, lists each call stack.
///
/// ```
/// static FLAG: std::sync::atomic::AtomicBool = std::sync::atomic::AtomicBool::new(false);
/// # let Ok(watch) = perfscope::Watch::writes(&FLAG).start() else { return };
/// FLAG.store(true, std::sync::atomic::Ordering::Relaxed);
/// let hits = watch.stop();
/// assert_eq!((hits.total(), hits.lost()), (Some(1), 0));
/// println!("{hits:#}");
/// ```
#[derive(Clone, Debug)]
pub struct Hits {
    target: Target,
    total: Result<u64>,
    profile: Profile,
}

/// The hits that one thread made from one line of code.
///
/// ```
/// # static FLAG: std::sync::atomic::AtomicBool = std::sync::atomic::AtomicBool::new(false);
/// # let Ok(watch) = perfscope::Watch::writes(&FLAG).start() else { return };
/// for source in watch.stop().sources() {
///     println!("{} by {} on line {:?}", source.hits, source.comm, source.location.line);
/// }
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct HitSource {
    /// How many there were.
    pub hits: u64,
    /// The thread's name.
    pub comm: String,
    /// The thread's id.
    pub tid: i32,
    /// The innermost frame outside Rust's standard library.
    pub location: StackFrame,
}

impl Hits {
    /// `count` is a total from outside the recording.
    pub(super) fn new(target: Target, profile: Result<Profile>, count: Option<u64>) -> Self {
        let total = profile.as_ref().map_err(Error::clone);
        let total = total.and_then(|profile| count.map_or_else(|| total_of(profile), Ok));
        let mut profile = profile.unwrap_or_default();
        for frame in &mut profile.frames {
            // Like a return address, it is then looked up as the instruction before.
            frame.pc.is_return |= TRAPS_AFTER_ACCESS;
        }
        Self {
            target,
            total,
            profile,
        }
    }

    /// How many hits there were, the lost ones included. `None` if some went uncounted, for the
    /// reason that [`obstacle`](Self::obstacle) gives.
    ///
    /// An access counts once for each slot that it touches: each aligned 8 bytes of a wide value.
    pub fn total(&self) -> Option<u64> {
        self.total.as_ref().ok().copied()
    }

    /// Why there is no total.
    pub fn obstacle(&self) -> Option<&Error> {
        self.total.as_ref().err()
    }

    /// How many hits have no thread and no location, because they came faster than they were read.
    pub fn lost(&self) -> u64 {
        self.total().map_or(self.profile.lost(), |total| {
            total.saturating_sub(self.profile.samples())
        })
    }

    /// The hits by thread and line of code, the most first.
    pub fn sources(&self) -> Vec<HitSource> {
        let (mut ids, mut sources) = (FxHashMap::default(), Vec::new());
        for stack in self.profile.stacks() {
            let Some(frame) = location::responsible(stack.frames.iter().rev()) else {
                continue;
            };
            let key = (stack.tid, frame.file.clone(), location::describe(frame));
            let index = intern(&mut ids, key, &mut sources, |_| HitSource {
                hits: 0,
                comm: stack.comm.clone(),
                tid: stack.tid,
                location: frame.clone(),
            });
            sources[index as usize].hits += stack.samples;
        }
        sources.sort_by_key(|source| (Reverse(source.hits), source.tid));
        sources
    }

    /// The hits as a profile with a sample for each, and an event for each slot: its
    /// [`stacks`](Profile::stacks), its [`table`](Profile::table)s and its files.
    pub fn profile(&self) -> &Profile {
        &self.profile
    }

    fn write_sources(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut table = Table::new([Align::Right, Align::Left, Align::Right, Align::Left]);
        table.row(["Hits", "Thread", "Tid", "Location"]);
        for source in self.sources() {
            table.row([
                source.hits.to_string(),
                source.comm,
                source.tid.to_string(),
                location::describe(&source.location),
            ]);
        }
        write!(f, "\n{}", table.fit(f.width().unwrap_or(usize::MAX)))
    }

    fn write_stacks(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for stack in self.profile.stacks() {
            let (hits, comm) = (stack.samples, text::escape(&stack.comm));
            writeln!(f, "\n{hits} by {comm} ({})", stack.tid)?;
            let frames = stack.frames.iter().rev().map(location::describe);
            for frame in frames.chain(stack.cut.then(|| crate::CallStack::CUT.into())) {
                writeln!(f, "    {}", text::escape(&frame))?;
            }
        }
        Ok(())
    }
}

fn total_of(profile: &Profile) -> Result<u64> {
    let coverage = &profile.summary.coverage;
    if coverage.finds_threads_late || profile.threads_left_out() != Some(0) {
        let cause = "there are too few descriptors to watch every thread from its start";
        return Err(Error::new(ErrorKind::Exhausted, cause).with_cure("raise `ulimit -n`"));
    }
    let counted: Option<u64> = profile.events().iter().map(|event| event.counted).sum();
    let recorded = || (profile.lost() == 0).then(|| profile.samples());
    counted.or_else(recorded).ok_or_else(|| {
        let cause = "a thread that started together with the watch was counted twice";
        Error::new(ErrorKind::NotCounted, cause).with_cure("start the watch before or after it")
    })
}

impl fmt::Display for Hits {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.total {
            Ok(total) => writeln!(f, "{}: {total}", self.target)?,
            Err(why) => writeln!(f, "{}: no total, because {why}", self.target)?,
        }
        if self.lost() > 0 {
            writeln!(
                f,
                "Hits whose thread and location were lost: {}",
                self.lost()
            )?;
        }
        for note in self.profile.notes() {
            writeln!(f, "Note: {note}")?;
        }
        match self.profile.samples() {
            0 => Ok(()),
            _ if f.alternate() => self.write_stacks(f),
            _ => self.write_sources(f),
        }
    }
}
