//! Working out addresses from the registers that a sample has a few instructions later.

use super::{Access, Register, Step, Sum, Value};

/// A thread at the moment of a sample.
pub(super) trait State {
    fn register(&self, register: Register) -> Option<u64>;
    fn word(&self, address: u64) -> Option<u64>;
}

/// The instruction that was about to run, last, and those that lead straight to it.
pub(super) struct Window(Vec<Step>);

impl Window {
    pub fn new(mut steps: Vec<Step>) -> Self {
        const MOST_STEPS: usize = 7;
        steps.drain(..steps.len().saturating_sub(MOST_STEPS));
        steps.shrink_to_fit();
        Self(steps)
    }

    /// An interrupt waits for the oldest unfinished instruction, so a slow access is usually the
    /// one before the sample, and at times a neighbour. A thread's own stack is no suspect.
    pub fn awaited(&self, state: &impl State) -> Option<Access> {
        // What lies before the start of a loop has seldom just run.
        let first = self.0.iter().rposition(|step| step.starts_loop);
        let uses_memory = |&index: &usize| {
            let operand = self.0[index].operand;
            Some(index) >= first && operand.is_some_and(|operand| !operand.is_on_stack)
        };
        let mut candidates = [1, 0, 2, 3].into_iter().filter_map(|back| self.back(back));
        self.access(candidates.find(uses_memory)?, state)
    }

    /// The access to the 8 bytes at `word`. A narrower one whose address is lost has no size.
    pub fn trapped(&self, state: &impl State, word: u64, is_after: bool) -> Option<Access> {
        let index = self.back(is_after.into())?;
        let operand = self.0[index].operand?;
        let in_the_word = Access {
            address: word,
            instruction: self.0[index].address,
            size: (operand.size >= 8).then_some(8),
            kind: operand.kind,
        };
        let overlaps = |access: &Access| {
            let end = access
                .address
                .saturating_add(access.size.unwrap_or(1).into());
            access.address < word + 8 && word < end
        };
        match self.access(index, state) {
            Some(access) if overlaps(&access) => Some(access),
            // The trap came from elsewhere, such as a jump through the word.
            Some(_) if self.is_exact(index) => None,
            _ => Some(in_the_word),
        }
    }

    fn back(&self, steps: usize) -> Option<usize> {
        self.0.len().checked_sub(steps + 1)
    }

    /// Those that have run, from `index` on.
    fn since(&self, index: usize) -> &[Step] {
        &self.0[index..self.0.len() - 1]
    }

    fn is_intact(&self, register: Register, index: usize) -> bool {
        !self
            .since(index)
            .iter()
            .any(|step| step.changes >> register & 1 == 1)
    }

    /// Whether the sample itself has the registers that step `index` made its address from.
    fn is_exact(&self, index: usize) -> bool {
        let sum = self.0[index].operand.and_then(|operand| operand.address);
        sum.is_some_and(|sum| {
            let mut registers = sum
                .base
                .into_iter()
                .chain(sum.index.map(|(index, _)| index));
            registers.all(|register| self.is_intact(register, index))
        })
    }

    fn access(&self, index: usize, state: &impl State) -> Option<Access> {
        let operand = self.0[index].operand?;
        Some(Access {
            address: self.sum(operand.address?, index, state)?,
            instruction: self.0[index].address,
            size: Some(operand.size),
            kind: operand.kind,
        })
    }

    /// What `sum` came to just before step `index`.
    fn sum(&self, sum: Sum, index: usize, state: &impl State) -> Option<u64> {
        let mut terms = sum.base.map(|base| (base, 1)).into_iter().chain(sum.index);
        terms.try_fold(sum.displacement, |total, (register, scale)| {
            let value = self.register(register, index, state)?;
            Some(total.wrapping_add(value.wrapping_mul(scale)))
        })
    }

    /// What `register` held just before step `index`. If it has been overwritten since, as by
    /// `mov rax, [rax]`, the instruction that had set it is run again.
    fn register(&self, register: Register, index: usize, state: &impl State) -> Option<u64> {
        if self.is_intact(register, index) {
            return state.register(register);
        }
        let setter =
            (self.0[..index].iter()).rposition(|step| step.changes >> register & 1 == 1)?;
        if self.0[setter + 1..=index]
            .iter()
            .any(|step| step.starts_loop)
        {
            return None;
        }
        match self.0[setter].value? {
            Value::Sum(sum) => self.sum(sum, setter, state),
            Value::LoadedFrom(sum) => state.word(self.sum(sum, setter, state)?),
        }
    }
}

#[cfg(test)]
pub(super) mod tests {
    use super::*;

    /// Register `n` holds `0x1000 * (n + 1)`, and each word holds its address plus `0x10_0000`.
    pub(in super::super) struct Numbered;

    impl State for Numbered {
        fn register(&self, register: Register) -> Option<u64> {
            Some(0x1000 * (u64::from(register) + 1))
        }

        fn word(&self, address: u64) -> Option<u64> {
            Some(address + 0x10_0000)
        }
    }
}
