//! Unwinding on x86-64.

pub(super) use framehop::x86_64::{
    CacheX86_64 as Cache, UnwindRegsX86_64 as State, UnwinderX86_64 as Tables,
};

use crate::sample::record::Registers;

const BP: u32 = 6;
const SP: u32 = 7;
const IP: u32 = 8;

pub(crate) const REGISTERS: u64 = 1 << BP | 1 << SP | 1 << IP;

/// The program counter, and the state to unwind from.
pub(super) fn start(registers: Registers<'_>) -> Option<(u64, State)> {
    let pc = registers.get(IP)?;
    Some((pc, State::new(pc, registers.get(SP)?, registers.get(BP)?)))
}

pub(super) fn frame_pointer(state: &State) -> u64 {
    state.bp()
}

/// The vDSO has unwind tables here.
pub(super) fn leave_vdso(
    _: &State,
    _: impl Fn(u64) -> Result<u64, ()>,
    _: impl Fn(u64) -> bool,
) -> Option<(u64, State)> {
    None
}
