//! Other architectures have only the kernel's walk along frame pointers.

pub(super) use framehop::x86_64::{
    CacheX86_64 as Cache, UnwindRegsX86_64 as State, UnwinderX86_64 as Tables,
};

use crate::sample::record::Registers;

pub(crate) const REGISTERS: u64 = 0;

pub(super) fn start(_: Registers<'_>) -> Option<(u64, State)> {
    None
}

pub(super) fn frame_pointer(state: &State) -> u64 {
    state.bp()
}

/// Nothing is unwound here.
pub(super) fn leave_vdso(
    _: &State,
    _: impl Fn(u64) -> Result<u64, ()>,
    _: impl Fn(u64) -> bool,
) -> Option<(u64, State)> {
    None
}
