//! From a sample to its call stack: the kernel's call chain, a copy of the user stack, or both.

#[cfg_attr(target_arch = "x86_64", path = "x86_64.rs")]
#[cfg_attr(target_arch = "aarch64", path = "aarch64.rs")]
#[cfg_attr(
    not(any(target_arch = "x86_64", target_arch = "aarch64")),
    path = "other.rs"
)]
mod arch;

use framehop::{
    ExplicitModuleSectionInfo, FrameAddress, MayAllocateDuringUnwind, Module, Unwinder as _,
};
use perf_event_open_sys::bindings as abi;

use super::machine::{VDSO, View};
use super::record::{Cursor, Mode, Sample};
pub(crate) use arch::REGISTERS;

/// The most frames that a stack keeps.
const MAX_DEPTH: usize = 2048;

/// Where the kernel stops its walk, unless `perf_event_max_stack` was changed.
const KERNEL_MAX_DEPTH: usize = 127;

/// The address of one frame's code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Pc {
    pub address: u64,
    pub mode: Mode,
    /// A return address is that of the instruction after the call.
    pub is_return: bool,
}

impl Pc {
    /// An address inside the instruction that the frame was running.
    pub fn instruction(self) -> u64 {
        self.address.wrapping_sub(self.is_return.into())
    }

    fn user(address: u64, is_return: bool) -> Self {
        Self {
            address,
            mode: Mode::User,
            is_return,
        }
    }
}

/// One binary's call frame information, at the addresses that the linker gave it.
pub(crate) struct UnwindTable(arch::Tables<Vec<u8>, MayAllocateDuringUnwind>);

impl UnwindTable {
    pub(super) fn new(sections: ExplicitModuleSectionInfo<Vec<u8>>) -> Self {
        let mut tables = arch::Tables::new();
        tables.add_module(Module::new(String::new(), 0..u64::MAX, 0, sections));
        Self(tables)
    }
}

/// A sample's frames, innermost first. There is always the sampled one.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Stack<'a> {
    pub frames: &'a [Pc],
    /// Whether outer frames are missing.
    pub cut: bool,
}

/// Keeps the rules that it has looked up, and its buffers.
#[derive(Default)]
pub(crate) struct Unwinder {
    cache: arch::Cache<MayAllocateDuringUnwind>,
    frames: Vec<Pc>,
    walked: Vec<Pc>,
}

impl Unwinder {
    pub fn stack(&mut self, sample: &Sample<'_>, view: View<'_>) -> Stack<'_> {
        self.frames.clear();
        let mut cut = self.read_callchain(sample);
        if let (Some(stack), Some((pc, state))) =
            (sample.stack, sample.registers.and_then(arch::start))
        {
            let first_user = self
                .frames
                .iter()
                .position(|frame| frame.mode == Mode::User);
            self.walked.clear();
            self.walked
                .extend(self.frames.drain(first_user.unwrap_or(self.frames.len())..));
            self.frames.push(Pc::user(pc, false));
            cut = !self.unwind(stack, pc, state, view, cut);
        }

        // A precise sample's address is better than that of the interrupt, which starts the stack.
        let sampled = Pc {
            address: sample.ip,
            mode: sample.mode,
            is_return: false,
        };
        match self.frames.first_mut() {
            Some(first) if first.mode == sample.mode => *first = sampled,
            _ => self.frames.insert(0, sampled),
        }
        cut |= self.frames.len() > MAX_DEPTH;
        self.frames.truncate(MAX_DEPTH);
        Stack {
            frames: &self.frames,
            cut,
        }
    }

    /// Returns whether the chain is cut.
    fn read_callchain(&mut self, sample: &Sample<'_>) -> bool {
        let (mut mode, mut after_marker) = (sample.mode, true);
        for address in sample.callchain.iter() {
            if address < abi::PERF_CONTEXT_MAX {
                self.frames.push(Pc {
                    address,
                    mode,
                    is_return: !after_marker,
                });
                after_marker = false;
                continue;
            }
            after_marker = true;
            mode = match address {
                abi::PERF_CONTEXT_KERNEL => Mode::Kernel,
                abi::PERF_CONTEXT_USER => Mode::User,
                abi::PERF_CONTEXT_HV => Mode::Hypervisor,
                abi::PERF_CONTEXT_GUEST_KERNEL => Mode::GuestKernel,
                abi::PERF_CONTEXT_GUEST_USER => Mode::GuestUser,
                abi::PERF_CONTEXT_USER_DEFERRED => return true,
                _ => Mode::Unknown,
            };
        }
        // A marker with nothing after it promises frames that are not there.
        self.frames.len() == KERNEL_MAX_DEPTH || (after_marker && !self.frames.is_empty())
    }

    /// Adds the callers of `pc`, and returns whether it reached the outermost.
    fn unwind(
        &mut self,
        stack: &[u8],
        pc: u64,
        mut state: arch::State,
        view: View<'_>,
        walk_is_cut: bool,
    ) -> bool {
        let (base, first_record) = (state.sp(), arch::frame_pointer(&state));
        let mut read = |address: u64| {
            let mut rest = Cursor(stack);
            address
                .checked_sub(base)
                .and_then(|offset| rest.bytes(offset))
                .and_then(|_| rest.u64())
                .ok_or(())
        };
        let is_code = |pc: Pc| {
            view.mapping(Mode::User, pc.instruction())
                .is_some_and(|mapping| mapping.executable)
        };

        let mut pc = Pc::user(pc, false);
        if let Some(vdso) = view
            .mapping(Mode::User, pc.address)
            .filter(|mapping| *mapping.path == *VDSO.as_bytes())
            && vdso
                .binary
                .as_ref()
                .is_none_or(|binary| binary.unwind_table().is_none())
            && let Some((caller, next)) =
                arch::leave_vdso(&state, read, |address| vdso.addresses.contains(&address))
            && is_code(Pc::user(caller, true))
        {
            (pc, state) = (Pc::user(caller, true), next);
            self.frames.push(pc);
        }
        while self.frames.len() <= MAX_DEPTH {
            let located = view
                .mapping(Mode::User, pc.instruction())
                .and_then(|mapping| mapping.locate(pc.address));
            let Some((table, address)) =
                located.and_then(|(binary, address)| Some((binary.unwind_table()?, address)))
            else {
                break;
            };
            let address = match FrameAddress::from_return_address(address) {
                Some(address) if pc.is_return => address,
                _ => FrameAddress::from_instruction_pointer(address),
            };
            let mut next = state;
            match table
                .0
                .unwind_frame(address, &mut next, &mut self.cache, &mut read)
            {
                Ok(None) => return true,
                Ok(Some(caller)) if is_code(Pc::user(caller, true)) => {
                    (pc, state) = (Pc::user(caller, true), next)
                }
                _ => break,
            }
            self.frames.push(pc);
        }

        // The kernel's walk along frame pointers goes on from the record that unwinding stopped at.
        // Unwinding came first because that walk misses the caller of a function with no record.
        let mut records = std::iter::successors(Some(first_record), |&record| read(record).ok())
            .take(self.walked.len());
        let Some(passed) = records.position(|record| record == arch::frame_pointer(&state)) else {
            return false;
        };
        let rest = &self.walked[passed + 1..];
        let valid = rest.iter().take_while(|&&pc| is_code(pc)).count();
        self.frames.extend(&rest[..valid]);
        valid > 0 && valid == rest.len() && !walk_is_cut
    }
}
