//! Unwinding on arm64.

use framehop::aarch64::PtrAuthMask;
pub(super) use framehop::aarch64::{
    CacheAarch64 as Cache, UnwindRegsAarch64 as State, UnwinderAarch64 as Tables,
};

use crate::sample::record::Registers;

const FP: u32 = 29;
const LR: u32 = 30;
const SP: u32 = 31;
const PC: u32 = 32;

pub(crate) const REGISTERS: u64 = 1 << FP | 1 << LR | 1 << SP | 1 << PC;

/// The program counter, and the state to unwind from.
pub(super) fn start(registers: Registers<'_>) -> Option<(u64, State)> {
    let (pc, sp) = (registers.get(PC)?, registers.get(SP)?);
    // Pointer authentication signs return addresses in the bits above the address space.
    let mask = PtrAuthMask::from_max_known_address(pc | sp | 1);
    Some((
        pc,
        State::new_with_ptr_auth_mask(mask, registers.get(LR)?, sp, registers.get(FP)?),
    ))
}

pub(super) fn frame_pointer(state: &State) -> u64 {
    state.fp()
}
