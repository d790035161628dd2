//! arm64's loads and stores of general and vector registers, and its atomics.

use super::{Kind, Operand, Register, Step, Sum};

/// `x0` to `x30`, `sp` and `pc`.
#[cfg(target_arch = "aarch64")]
pub(in super::super) const REGISTERS: u64 = (1 << 33) - 1;
pub(super) const STACK_POINTER: Register = 31;

/// The instruction at `sampled`, after those that lead straight to it. `code` is at `start`.
pub(super) fn decode(code: &[u8], start: u64, sampled: u64) -> Vec<Step> {
    let (words, _) = code.as_chunks();
    let words = words.iter().map(|&word| Word(u32::from_le_bytes(word)));
    let mut steps = Vec::new();
    for (word, address) in words.zip((start..=sampled).step_by(4)) {
        let (operand, changes) = word.memory().unzip();
        steps.push(Step {
            address,
            operand,
            // Nearly all others write the register in their low bits, if any.
            changes: changes.unwrap_or(if word.is_control() { 0 } else { word.bit_of(0) }),
            ..Step::default()
        });
        if word.never_falls_through() && address != sampled {
            steps.clear();
        }
    }
    steps
}

#[derive(Clone, Copy)]
struct Word(u32);

impl Word {
    fn is(self, mask: u32, pattern: u32) -> bool {
        self.0 & mask == pattern
    }

    fn bits(self, low: u32, width: u32) -> u32 {
        self.0 >> low & ((1 << width) - 1)
    }

    fn has(self, bit: u32) -> bool {
        self.bits(bit, 1) == 1
    }

    fn signed(self, low: u32, width: u32) -> u64 {
        i64::from((self.0 << (32 - low - width)).cast_signed() >> (32 - width)).cast_unsigned()
    }

    fn register(self, low: u32) -> Register {
        self.bits(low, 5) as Register
    }

    fn bit_of(self, low: u32) -> u64 {
        1 << self.register(low)
    }

    fn is_control(self) -> bool {
        self.is(0x1c00_0000, 0x1400_0000)
    }

    /// `b`, `bl`, `br`, `blr` and `ret`.
    fn never_falls_through(self) -> bool {
        self.is(0x7c00_0000, 0x1400_0000) || self.is(0xfe00_0000, 0xd600_0000)
    }

    /// The memory that it uses, and the registers that it changes.
    fn memory(self) -> Option<(Operand, u64)> {
        if self.is(0x3f00_0000, 0x0800_0000) {
            self.ordered()
        } else if self.is(0x3a00_0000, 0x2800_0000) {
            self.pair()
        } else if self.is(0x3f20_0c00, 0x3820_0000) {
            Some(self.atomic())
        } else if self.is(0x3a00_0000, 0x3800_0000) {
            self.single()
        } else {
            None
        }
    }

    fn operand(self, scale: u32, kind: Kind, displacement: u64) -> Operand {
        Operand {
            address: Some(Sum {
                base: Some(self.register(5)),
                index: None,
                displacement,
            }),
            size: 1 << scale,
            kind,
            is_on_stack: self.register(5) == STACK_POINTER,
        }
    }

    /// `ldxr`, `stxr`, `ldar`, `stlr` and `cas`, but not their forms for pairs.
    fn ordered(self) -> Option<(Operand, u64)> {
        let (kind, changes) = match (self.has(23), self.has(22), self.has(21)) {
            (false, _, true) => return None,
            (true, _, true) => (Kind::Update, self.bit_of(16)),
            (_, true, false) => (Kind::Load, self.bit_of(0)),
            (false, false, false) => (Kind::Store, self.bit_of(16)),
            (true, false, false) => (Kind::Store, 0),
        };
        Some((self.operand(self.bits(30, 2), kind, 0), changes))
    }

    /// `ldadd` and its kin, `swp`, and `ldapr`.
    fn atomic(self) -> (Operand, u64) {
        let kind = if self.bits(12, 4) == 0b1100 {
            Kind::Load
        } else {
            Kind::Update
        };
        (self.operand(self.bits(30, 2), kind, 0), self.bit_of(0))
    }

    /// `ldp` and `stp`.
    fn pair(self) -> Option<(Operand, u64)> {
        let (is_vector, is_load) = (self.has(26), self.has(22));
        let scale = match (self.bits(30, 2), is_vector) {
            (3, _) => return None,
            (size, true) => 2 + size,
            (size, false) => 2 + size / 2,
        };
        let is_post_indexed = self.bits(23, 2) == 1;
        let displacement = if is_post_indexed {
            0
        } else {
            self.signed(15, 7) << scale
        };
        let loaded = u64::from(is_load && !is_vector) * (self.bit_of(0) | self.bit_of(10));
        let moved = u64::from(self.has(23)) * self.bit_of(5);
        let kind = if is_load { Kind::Load } else { Kind::Store };
        Some((self.operand(scale + 1, kind, displacement), loaded | moved))
    }

    /// `ldr` and `str`, with an immediate or a register added.
    fn single(self) -> Option<(Operand, u64)> {
        let (is_vector, size, operation) = (self.has(26), self.bits(30, 2), self.bits(22, 2));
        let (scale, is_load) = match (is_vector, size, operation) {
            (true, 0, 2 | 3) => (4, operation == 3),
            // A prefetch.
            (false, 3, 2) => return None,
            _ => (size, operation != 0),
        };
        let kind = if is_load { Kind::Load } else { Kind::Store };
        let loaded = u64::from(is_load && !is_vector) * self.bit_of(0);
        let at = |displacement| self.operand(scale, kind, displacement);
        Some(match (self.has(24), self.has(21), self.bits(10, 2)) {
            (true, ..) => (at(u64::from(self.bits(10, 12)) << scale), loaded),
            (false, false, 1) => (at(0), loaded | self.bit_of(5)),
            (false, false, 3) => (at(self.signed(12, 9)), loaded | self.bit_of(5)),
            (false, false, _) => (at(self.signed(12, 9)), loaded),
            (false, true, 2) => {
                let index = (self.register(16), 1 << (scale * self.bits(12, 1)));
                let mut operand = at(0);
                // The upper half of a 32-bit index may hold anything.
                operand.address = operand.address.filter(|_| self.has(13)).map(|sum| Sum {
                    index: Some(index),
                    ..sum
                });
                (operand, loaded)
            }
            (false, true, _) => return None,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::super::window::{Window, tests::Numbered};
    use super::*;

    fn awaited(words: &[u32]) -> Option<(u64, u8, Kind)> {
        const NOP: u32 = 0xd503_201f;
        let code = Vec::from_iter(
            words
                .iter()
                .chain(&[NOP])
                .flat_map(|word| word.to_le_bytes()),
        );
        let access = Window::new(decode(&code, 0, 4 * words.len() as u64)).awaited(&Numbered)?;
        Some((access.address, access.size?, access.kind))
    }

    #[test]
    fn each_form_gives_its_address_size_and_kind() {
        use Kind::{Load, Store, Update};
        let forms = [
            ("ldr x0, [x1, #16]", 0xf940_0820, Some((0x2010, 8, Load))),
            ("strb w0, [x1, #3]", 0x3900_0c20, Some((0x2003, 1, Store))),
            ("ldur w0, [x1, #-4]", 0xb85f_c020, Some((0x1ffc, 4, Load))),
            (
                "ldr x0, [x1, x2, lsl #3]",
                0xf862_7820,
                Some((0x1a000, 8, Load)),
            ),
            ("str q0, [x1, #32]", 0x3d80_0820, Some((0x2020, 16, Store))),
            (
                "ldp x2, x3, [x1, #-16]",
                0xa97f_0c22,
                Some((0x1ff0, 16, Load)),
            ),
            (
                "ldaddal x0, x0, [x1]",
                0xf8e0_0020,
                Some((0x2000, 8, Update)),
            ),
            ("swp w0, w2, [x1]", 0xb820_8022, Some((0x2000, 4, Update))),
            ("casa w0, w2, [x1]", 0x88e0_7c22, Some((0x2000, 4, Update))),
            ("ldxr x0, [x1]", 0xc85f_7c20, Some((0x2000, 8, Load))),
            ("stxr w3, x0, [x1]", 0xc803_7c20, Some((0x2000, 8, Store))),
            ("stlrh w0, [x1]", 0x489f_fc20, Some((0x2000, 2, Store))),
            ("ldapr x0, [x1]", 0xf8bf_c020, Some((0x2000, 8, Load))),
            ("ldr x1, [x1]", 0xf940_0021, None),
            ("ldr x0, [x1], #8", 0xf840_8420, None),
            ("str x0, [sp, #8]", 0xf900_07e0, None),
            ("prfm pldl1keep, [x1]", 0xf980_0020, None),
            ("add x0, x1, x2", 0x8b02_0020, None),
        ];
        for (text, word, expected) in forms {
            assert_eq!(awaited(&[word]), expected, "{text}");
        }
    }
}
