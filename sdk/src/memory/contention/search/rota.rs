//! Which of a line's words a thread's traps watch next, since there are fewer traps than words.

use std::cmp::Reverse;

use super::judge::Touch;
use crate::sample::data_name::LINE_SIZE;

const WORDS: usize = LINE_SIZE as usize / 8;

/// The thread's likeliest word is always watched, beside those that it is yet to be seen on.
pub(super) struct Rota {
    slots: usize,
    /// How much the thread is known to use each word.
    weights: [usize; WORDS],
    unseen: [bool; WORDS],
    writes: bool,
}

impl Rota {
    pub fn new(slots: usize) -> Self {
        Self {
            slots,
            weights: [0; WORDS],
            unseen: [true; WORDS],
            writes: false,
        }
    }

    /// Learns from one of the thread's samples or hits.
    pub fn note(&mut self, touch: &Touch) {
        self.weights[touch.word()] += if touch.is_write() { 4 } else { 1 };
        self.writes |= touch.is_write();
    }

    /// The indexes of the words to watch.
    pub fn words(&self) -> Vec<usize> {
        let mut words: [usize; WORDS] = std::array::from_fn(|word| word);
        words.sort_by_key(|&word| Reverse(self.weights[word]));
        // Traps that are left over give the busiest words another chance.
        words[usize::from(self.uses_the_line())..].sort_by_key(|&word| !self.unseen[word]);
        words.into_iter().take(self.slots).collect()
    }

    pub fn tick_off(&mut self, words: &[usize]) {
        words.iter().for_each(|&word| self.unseen[word] = false);
    }

    pub fn is_complete(&self) -> bool {
        !self.unseen.contains(&true)
    }

    pub fn uses_the_line(&self) -> bool {
        self.weights != [0; WORDS]
    }

    pub fn writes(&self) -> bool {
        self.writes
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_word_with_no_samples_is_found_and_then_kept() {
        for (slots, used) in (2..=4).flat_map(|slots| (0..WORDS).map(move |used| (slots, used))) {
            let (mut rota, mut is_found) = (Rota::new(slots), false);
            for _ in 0..WORDS {
                let words = rota.words();
                assert!(words.contains(&used) || !is_found, "word {used} is dropped");
                is_found |= words.contains(&used);
                rota.weights[used] += usize::from(is_found);
                rota.tick_off(&words);
            }
            assert!(is_found && rota.is_complete(), "{slots} slots, word {used}");
        }
    }
}
