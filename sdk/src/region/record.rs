//! How a finished call is written in a thread's journal.
//!
//! A record is a header, the call's start, and then:
//!
//! | Kind | Words |
//! |---|---|
//! | `Quiet` | wall time and each counter, as a total and an exclusive count |
//! | `QuietPolled` | the same, then polls and time suspended |
//! | `Unread` | wall time, as a total and an exclusive count |
//! | `Full` | polls, time suspended, then a [`Sample`] for each counted column |
//!
//! A quiet call never left the CPU, took no fault and was counted throughout, as nearly all are.

use smallvec::SmallVec;

use super::journal::Word;
use super::tally::Sample;
use crate::counter::{BASELINE_COLUMNS, Coverage};

/// The most counters that one region reads, beyond the baseline.
pub(super) const MAX_COUNTERS: usize = 32;
pub(super) const MAX_WORDS: usize = 4 + SAMPLE_WORDS * (BASELINE_COLUMNS + MAX_COUNTERS);
/// The words of a quiet record before its counters.
pub(super) const QUIET_WORDS: usize = 4;
const SAMPLE_WORDS: usize = 4;

/// Compiles `$work` once for each usual number of counters, so that its loops unroll and its bounds
/// checks merge, and once for any other.
macro_rules! unrolled {
    ($number:expr, |$counters:ident| $work:expr) => {
        unrolled!($number, [1 2 3 4], $counters, $work)
    };
    ($number:expr, [$($usual:literal)*], $counters:ident, $work:expr) => {
        match $number {
            $($usual => {
                let $counters = $usual;
                $work
            })*
            $counters => $work,
        }
    };
}
pub(super) use unrolled;

/// An index into a thread's own list of call paths.
pub(super) type NodeId = u32;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Quiet,
    QuietPolled,
    Unread,
    Full,
}

/// The node, the kind and the number of counters.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Header(pub u64);

impl Header {
    #[inline(always)]
    pub fn new(node: NodeId, counters: usize) -> Self {
        Self((node as u64) << 32 | counters as u64)
    }

    #[inline(always)]
    pub fn of_kind(self, kind: Kind) -> Self {
        Self(self.0 | (kind as u64) << 8)
    }

    #[inline(always)]
    pub fn node(self) -> NodeId {
        (self.0 >> 32) as NodeId
    }

    #[inline(always)]
    pub fn counters(self) -> usize {
        self.0 as u8 as usize
    }

    #[inline(always)]
    pub fn kind(self) -> Kind {
        match (self.0 >> 8) as u8 {
            0 => Kind::Quiet,
            1 => Kind::QuietPolled,
            2 => Kind::Unread,
            _ => Kind::Full,
        }
    }

    /// The length of the record.
    #[inline(always)]
    pub fn words(self) -> usize {
        match self.kind() {
            Kind::Quiet | Kind::Unread => QUIET_WORDS + 2 * self.counters(),
            Kind::QuietPolled => QUIET_WORDS + 2 * self.counters() + 2,
            Kind::Full => 4 + SAMPLE_WORDS * (BASELINE_COLUMNS + self.counters()),
        }
    }
}

/// A record of any kind, spelled out.
#[derive(Clone, Debug)]
pub(super) struct Finished {
    pub node: NodeId,
    /// On the [`Clock`](crate::sys::Clock).
    pub start: u64,
    pub polls: u64,
    pub suspended: u64,
    /// The baseline's columns, then the counters.
    pub samples: SmallVec<[Sample; 8]>,
}

impl Finished {
    /// The record that `words` begin with.
    pub fn read(words: &[Word]) -> Self {
        let header = Header(words[0].get());
        let (polls, suspended) = polls_and_suspended(header, words);
        let samples = (0..BASELINE_COLUMNS + header.counters()).map(|at| sample(header, words, at));
        Self {
            node: header.node(),
            start: words[1].get(),
            polls,
            suspended,
            samples: samples.collect(),
        }
    }

    /// Writes a full record, and gives its length.
    pub fn write(&self, words: &[Word]) -> usize {
        let header =
            Header::new(self.node, self.samples.len() - BASELINE_COLUMNS).of_kind(Kind::Full);
        let samples = self.samples.iter().flat_map(|sample| {
            let (tag, share) = match sample.coverage {
                Coverage::Whole => (0, 0.0),
                Coverage::Scaled(share) => (1, share),
                Coverage::Partial(share) => (2, share),
            };
            let flags = u64::from(sample.is_guessed) << 41
                | u64::from(sample.is_mixed) << 40
                | tag << 32
                | u64::from(share.to_bits());
            [sample.value, sample.exclusive, sample.fresh, flags]
        });
        let values = [header.0, self.start, self.polls, self.suspended]
            .into_iter()
            .chain(samples);
        words
            .iter()
            .zip(values)
            .for_each(|(word, value)| word.set(value));
        header.words()
    }
}

/// Writes the first [`QUIET_WORDS`] of a record that is not `Full`.
#[inline(always)]
pub(super) fn write_head(words: &[Word], header: Header, start: u64, wall: (u64, u64)) {
    write_pair(words, 0, (header.0, start));
    write_pair(words, 2, wall);
}

#[inline(always)]
pub(super) fn write_pair(words: &[Word], at: usize, (first, second): (u64, u64)) {
    words[at].set(first);
    words[at + 1].set(second);
}

#[inline]
pub(super) fn polls_and_suspended(header: Header, words: &[Word]) -> (u64, u64) {
    let at = match header.kind() {
        Kind::Quiet | Kind::Unread => return (0, 0),
        Kind::QuietPolled => header.words() - 2,
        Kind::Full => 2,
    };
    (words[at].get(), words[at + 1].get())
}

/// The first columns of a quiet record. Those that it lacks are stale words.
#[inline(always)]
pub(super) fn first_quiet_counts(words: &[Word]) -> [(u64, Coverage); BASELINE_COLUMNS + 4] {
    let (wall, zero) = ((words[2].get(), Coverage::Whole), (0, Coverage::Whole));
    let counter = |at: usize| (words[QUIET_WORDS + 2 * at].get(), Coverage::Whole);
    [
        wall,
        wall,
        zero,
        zero,
        counter(0),
        counter(1),
        counter(2),
        counter(3),
    ]
}

/// The column at `position` of the record that `words` begin with.
#[inline(always)]
pub(super) fn sample(header: Header, words: &[Word], position: usize) -> Sample {
    let word = |at: usize| words[at].get();
    if header.kind() != Kind::Full {
        return match position.checked_sub(BASELINE_COLUMNS) {
            Some(counter) => Sample::whole(
                word(QUIET_WORDS + 2 * counter),
                word(QUIET_WORDS + 2 * counter + 1),
            ),
            None if position > 0 && header.kind() == Kind::Unread => Sample {
                coverage: Coverage::Scaled(0.0),
                ..Sample::whole(0, 0)
            },
            None if position < 2 => Sample::whole(word(2), word(3)),
            None => Sample::whole(0, 0),
        };
    }
    let at = 4 + SAMPLE_WORDS * position;
    let flags = word(at + 3);
    let share = f32::from_bits(flags as u32);
    let coverage = match (flags >> 32) as u8 {
        0 => Coverage::Whole,
        1 => Coverage::Scaled(share),
        _ => Coverage::Partial(share),
    };
    let [is_mixed, is_guessed] = [40, 41].map(|bit| flags >> bit & 1 == 1);
    Sample {
        value: word(at),
        exclusive: word(at + 1),
        fresh: word(at + 2),
        coverage,
        is_mixed,
        is_guessed,
    }
}
