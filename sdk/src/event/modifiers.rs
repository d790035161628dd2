//! The letters after an event or a group, as in `cycles:upp`.

use super::fault::Parsed;
use super::selector::Flags;
use super::spelling::excerpt;
use crate::Error;

/// `S` (read in samples) and `b` (count with BPF) steer the perf tool alone.
const LETTERS: &str = "ukhIGHDeWPSb";
const MOST_PRECISE: u8 = 3;

/// A set of modifier letters.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Modifiers {
    letters: u16,
    precise: u8,
}

fn bit(letter: char) -> Option<u16> {
    LETTERS.find(letter).map(|index| 1 << index)
}

impl Modifiers {
    pub fn parse(text: &str) -> Parsed<'_, Self> {
        let mut modifiers = Self::default();
        for (index, letter) in text.char_indices() {
            let at = &text[index..];
            match bit(letter) {
                Some(_) if modifiers.has(letter) => {
                    return Err(Error::invalid(format!("modifier `{letter}` is repeated")).at(at));
                }
                Some(bit) => modifiers.letters |= bit,
                None if letter == 'p' => {
                    let one_more = Self {
                        letters: 0,
                        precise: 1,
                    };
                    modifiers = modifiers.and(one_more).map_err(|error| error.at(at))?;
                }
                None => {
                    let letter = excerpt(&at[..letter.len_utf8()]);
                    return Err(Error::invalid(format!("unknown modifier `{letter}`"))
                        .with_cure(format!("use letters of `p{LETTERS}`, whose case matters"))
                        .at(at));
                }
            }
        }
        Ok(modifiers)
    }

    pub fn is_empty(self) -> bool {
        self.letters == 0 && self.precise == 0
    }

    pub fn has(self, letter: char) -> bool {
        bit(letter).is_some_and(|bit| self.letters & bit != 0)
    }

    /// Whether the user chose among user, kernel and hypervisor.
    pub fn names_levels(self) -> bool {
        self.has('u') || self.has('k') || self.has('h')
    }

    /// An event's own modifiers together with its group's.
    pub fn and(self, other: Self) -> crate::Result<Self> {
        let precise = self.precise + other.precise;
        if precise > MOST_PRECISE {
            return Err(Error::invalid("more than three `p` modifiers"));
        }
        Ok(Self {
            letters: self.letters | other.letters,
            precise,
        })
    }

    /// What a group hands to all but its leader: the kernel pins and isolates whole groups.
    pub fn for_members(self) -> Self {
        let leader_only: u16 = ['D', 'e'].into_iter().filter_map(bit).sum();
        Self {
            letters: self.letters & !leader_only,
            ..self
        }
    }

    pub fn flags(self) -> Flags {
        let levels = self.names_levels();
        Flags {
            exclude_user: levels && !self.has('u'),
            exclude_kernel: levels && !self.has('k'),
            exclude_hv: levels && !self.has('h'),
            exclude_idle: self.has('I'),
            exclude_host: self.has('G') && !self.has('H'),
            exclude_guest: self.has('H') && !self.has('G'),
            pinned: self.has('D'),
            exclusive: self.has('e'),
            precise_ip: self.precise,
        }
    }
}

/// The letters that give `flags`, and the terms for what no letters can say.
pub(super) fn spell(flags: Flags) -> (String, Vec<&'static str>) {
    let (mut letters, mut terms) = (String::new(), Vec::new());
    let levels = [
        ('u', "exclude_user", flags.exclude_user),
        ('k', "exclude_kernel", flags.exclude_kernel),
        ('h', "exclude_hv", flags.exclude_hv),
    ];
    let sides = [
        ('G', "exclude_guest", flags.exclude_guest),
        ('H', "exclude_host", flags.exclude_host),
    ];
    for choice in [&levels[..], &sides[..]] {
        let included = choice.iter().filter(|(_, _, excluded)| !excluded);
        match included.clone().count() {
            0 => terms.extend(choice.iter().map(|(_, term, _)| term)),
            count if count < choice.len() => letters.extend(included.map(|(letter, ..)| letter)),
            _ => {}
        }
    }
    letters.extend((0..flags.precise_ip).map(|_| 'p'));
    let others = [
        ('I', flags.exclude_idle),
        ('D', flags.pinned),
        ('e', flags.exclusive),
    ];
    letters.extend(
        others
            .iter()
            .filter(|(_, set)| *set)
            .map(|(letter, _)| letter),
    );
    (letters, terms)
}
