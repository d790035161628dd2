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

/// The vDSO's caller and its state, for the kernels that build the vDSO with no unwind tables.
pub(super) fn leave_vdso(
    state: &State,
    read: impl Fn(u64) -> Result<u64, ()>,
    is_in_vdso: impl Fn(u64) -> bool,
) -> Option<(u64, State)> {
    const DEEPEST: usize = 8;
    let mask = state.lr_mask();
    let pop = |&(record, _): &(u64, u64)| {
        Some((
            read(record).ok()?,
            mask.strip_ptr_auth(read(record.checked_add(8)?).ok()?),
        ))
    };
    let registers = (state.fp(), state.lr());
    // A function that has pushed a frame record has its return address there too.
    let innermost = pop(&registers)
        .filter(|&(_, saved)| saved == state.lr())
        .unwrap_or(registers);
    let (record, caller) = std::iter::successors(Some(innermost), pop)
        .take(DEEPEST)
        .find(|&(_, caller)| !is_in_vdso(caller))?;
    // The caller is the C library, whose compiler keeps the record at the bottom of the frame.
    Some((
        caller,
        State::new_with_ptr_auth_mask(mask, caller, record, record),
    ))
}
