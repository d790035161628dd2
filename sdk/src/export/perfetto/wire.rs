//! Protobuf's wire format, written in place. A library that sizes each message before it writes it
//! would cost more than the calls that are being described.

/// A place in a buffer that is known to have room.
pub(super) struct Wire<'a> {
    pub bytes: &'a mut [u8],
    pub at: usize,
}

/// A few fields that are encoded once and used many times.
pub(super) struct Snippet {
    bytes: [u8; 32],
    length: usize,
}

impl Snippet {
    pub fn new(fill: impl FnOnce(&mut Wire)) -> Self {
        let mut bytes = [0; 32];
        let mut wire = Wire {
            bytes: &mut bytes,
            at: 0,
        };
        fill(&mut wire);
        Self {
            length: wire.at,
            bytes,
        }
    }
}

const NUMBER: u64 = 0;
const LENGTH: u64 = 2;

impl Wire<'_> {
    #[inline(always)]
    pub fn number(&mut self, field: u64, value: u64) {
        let key = field << 3 | NUMBER;
        if key | value < 0x80 {
            return self.put(&[key as u8, value as u8]);
        }
        self.varint(key);
        self.varint(value);
    }

    pub fn text(&mut self, field: u64, text: &str) {
        self.varint(field << 3 | LENGTH);
        self.varint(text.len() as u64);
        self.put(text.as_bytes());
    }

    /// A message of less than 128 bytes.
    #[inline(always)]
    pub fn small(&mut self, field: u64, fill: impl FnOnce(&mut Self)) {
        self.varint(field << 3 | LENGTH);
        let length_at = self.at;
        self.at += 1;
        fill(self);
        self.bytes[length_at] = (self.at - length_at - 1) as u8;
    }

    /// A message of less than 16 KiB. A varint may be longer than its value needs.
    #[inline(always)]
    pub fn message(&mut self, field: u64, fill: impl FnOnce(&mut Self)) {
        self.varint(field << 3 | LENGTH);
        let length_at = self.at;
        self.at += 2;
        fill(self);
        let length = self.at - length_at - 2;
        self.bytes[length_at..][..2].copy_from_slice(&[length as u8 | 0x80, (length >> 7) as u8]);
    }

    #[inline(always)]
    pub fn put(&mut self, bytes: &[u8]) {
        self.bytes[self.at..][..bytes.len()].copy_from_slice(bytes);
        self.at += bytes.len();
    }

    /// Copies a length that is known when compiling, and counts only what `snippet` has.
    #[inline(always)]
    pub fn paste(&mut self, snippet: &Snippet) {
        self.bytes[self.at..][..snippet.bytes.len()].copy_from_slice(&snippet.bytes);
        self.at += snippet.length;
    }

    /// It may write up to 8 bytes past its end.
    #[inline(always)]
    fn varint(&mut self, mut value: u64) {
        if value < 0x80 {
            return self.put(&[value as u8]);
        }
        while value >> 56 != 0 {
            self.put(&[value as u8 | 0x80]);
            value >>= 7;
        }
        // Spreads the groups of 7 bits over the bytes of a word, with no branch on the length.
        let length = (value.ilog2() / 7) as usize + 1;
        let mut word = value & 0x0fff_ffff | (value & 0x00ff_ffff_f000_0000) << 4;
        word = word & 0x0000_3fff_0000_3fff | (word & 0x0fff_c000_0fff_c000) << 2;
        word = word & 0x007f_007f_007f_007f | (word & 0x3f80_3f80_3f80_3f80) << 1;
        word |= 0x8080_8080_8080_8080 & ((1 << (8 * (length - 1))) - 1);
        self.bytes[self.at..][..8].copy_from_slice(&word.to_le_bytes());
        self.at += length;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn varints_of_every_length_read_back() {
        for value in (0..64).flat_map(|bit| [1 << bit, (1 << bit) - 1, u64::MAX >> bit]) {
            let mut wire = Wire {
                bytes: &mut [0; 24],
                at: 0,
            };
            wire.varint(value);
            let (last, rest) = wire.bytes[..wire.at].split_last().unwrap();
            assert!(*last < 0x80 && rest.iter().all(|&byte| byte >= 0x80));
            let groups = rest.iter().rev().map(|byte| u64::from(byte & 0x7f));
            assert_eq!(
                groups.fold(u64::from(*last), |sum, low| sum << 7 | low),
                value
            );
        }
    }
}
