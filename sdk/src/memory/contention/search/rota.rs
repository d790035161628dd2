//! Which of a line's words each burst watches, since there are fewer traps than words.

use std::cmp::Reverse;

use super::judge::Touch;
use crate::sample::data_name::LINE_SIZE;

const WORDS: usize = LINE_SIZE as usize / 8;

/// For each word, how many writes are known and how many accesses in all.
#[derive(Clone, Copy, Default)]
pub(super) struct Uses([(usize, usize); WORDS]);

impl Uses {
    pub fn of<'a>(touches: impl Iterator<Item = &'a Touch>) -> Self {
        let mut uses = Self::default();
        for touch in touches {
            let (writes, all) = &mut uses.0[touch.word()];
            *writes += usize::from(touch.is_write());
            *all += 1;
        }
        uses
    }

    /// The most written first, and then the most read.
    fn ranked(&self) -> [usize; WORDS] {
        let mut words = std::array::from_fn(|word| word);
        words.sort_by_key(|&word| Reverse(self.0[word]));
        words
    }
}

/// What became of a burst.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Burst {
    /// Its threads did not have their chance to collide.
    Missed,
    /// It is the first in which they did collide.
    FirstCollision,
    Seen,
}

/// Each burst has the likeliest culprit or victim, beside words that are yet to be seen with it.
pub(super) struct Rota {
    slots: usize,
    unseen: [bool; WORDS],
    likeliest: usize,
    words: Vec<usize>,
}

impl Rota {
    pub fn new(slots: usize, uses: &Uses) -> Self {
        let mut rota = Self {
            slots,
            unseen: [true; WORDS],
            likeliest: uses.ranked()[0],
            words: Vec::new(),
        };
        rota.choose(uses);
        rota
    }

    /// The indexes of the words to watch next.
    pub fn words(&self) -> &[usize] {
        &self.words
    }

    /// Moves on from a burst on [`Self::words`], whose hits `uses` includes.
    pub fn advance(&mut self, burst: Burst, uses: &Uses) {
        if burst != Burst::Seen {
            // Only the same words can make up for a burst, or confirm it.
            return;
        }
        let earlier = std::mem::replace(&mut self.likeliest, uses.ranked()[0]);
        if self.likeliest != earlier {
            // A writer has come to light, and the busy words have yet to be seen beside it.
            for (unseen, (_, accesses)) in self.unseen.iter_mut().zip(uses.0) {
                *unseen |= accesses > 0;
            }
        }
        for &word in &self.words {
            self.unseen[word] = false;
        }
        self.choose(uses);
    }

    pub fn has_seen(&self, word: usize) -> bool {
        !self.unseen[word]
    }

    pub fn is_complete(&self) -> bool {
        !self.unseen.contains(&true)
    }

    fn choose(&mut self, uses: &Uses) {
        let mut words = uses.ranked();
        // Traps that are left over give the busiest words another chance.
        words.sort_by_key(|&word| word != self.likeliest && !self.unseen[word]);
        self.words = words.into_iter().take(self.slots).collect();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How many bursts watch both words, when only the reader's has samples.
    fn meetings(slots: usize, read: usize, written: usize) -> usize {
        let mut uses = Uses::default();
        uses.0[read] = (0, 20);
        let (mut rota, mut meetings) = (Rota::new(slots, &uses), 0);
        while !rota.is_complete() {
            let is_watched = |word| rota.words().contains(&word);
            if is_watched(written) {
                uses.0[written] = (20, 20);
            }
            let meet = is_watched(read) && is_watched(written);
            meetings += usize::from(meet);
            let burst = match (meet, meetings) {
                (true, 1) => Burst::FirstCollision,
                _ => Burst::Seen,
            };
            rota.advance(burst, &uses);
        }
        meetings
    }

    #[test]
    fn a_writer_with_no_samples_meets_its_reader_twice_wherever_they_are() {
        for slots in 2..=4 {
            for (read, written) in (0..WORDS * WORDS).map(|pair| (pair / WORDS, pair % WORDS)) {
                let meetings = meetings(slots, read, written);
                assert!(meetings >= 2, "{slots} slots, words {read} and {written}");
            }
        }
    }
}
