//! x86-64 instructions.

use iced_x86::{
    Code, Decoder, DecoderOptions, FlowControl, Instruction, InstructionInfo,
    InstructionInfoFactory, OpAccess, OpKind, Register as Named,
};

use super::{Kind, Operand, Register, Step, Sum, Value};

/// `ax` to `ip`, and `r8` to `r15`.
pub(in super::super) const REGISTERS: u64 = 0x1ff | 0xff << 16;
pub(super) const STACK_POINTER: Register = 7;

/// The instruction at `sampled`, after those that lead straight to it. `code` is at `start`.
pub(super) fn decode(code: &[u8], start: u64, sampled: u64) -> Vec<Step> {
    // Code cannot be read backwards, but a decoder that starts in the middle of an instruction
    // falls into step within a few. The earliest start that arrives at the sample is trusted.
    let arrives = |from: u64| {
        let code = &code[(from - start) as usize..];
        let decoder = Decoder::with_ip(64, code, from, DecoderOptions::NONE);
        let valid = decoder.into_iter().take_while(|one| !one.is_invalid());
        let instructions = Vec::from_iter(valid);
        let index = instructions.iter().position(|one| one.ip() == sampled)?;
        Some((instructions, index))
    };
    let Some((instructions, last)) = (start..=sampled).find_map(arrives) else {
        return Vec::new();
    };
    let falls_through = |instruction: &Instruction| {
        use FlowControl::{ConditionalBranch, Next};
        matches!(instruction.flow_control(), Next | ConditionalBranch)
    };
    let barrier = instructions[..last]
        .iter()
        .rposition(|one| !falls_through(one));
    let mut factory = InstructionInfoFactory::new();
    let step = |instruction: &Instruction| {
        let info = factory.info(instruction);
        let address = instruction.ip();
        Step {
            address,
            operand: operand(instruction, info).filter(|_| falls_through(instruction)),
            changes: changes(info),
            value: value(instruction),
            starts_loop: (instructions[last..].iter())
                .any(|later| later.near_branch_target() == address && !later.is_call_near()),
        }
    };
    let first = barrier.map_or(0, |barrier| barrier + 1);
    instructions[first..=last].iter().map(step).collect()
}

/// perf's number for the 64-bit register that `named` is a part of.
fn number(named: Named) -> Option<Register> {
    const FIRST_EIGHT: [Register; 8] = [0, 2, 3, 1, 7, 6, 4, 5];
    let index = named.is_gpr().then(|| named.full_register().number())?;
    Some(FIRST_EIGHT.get(index).copied().unwrap_or(index as u8 + 8))
}

fn kind(access: OpAccess) -> Option<Kind> {
    match access {
        OpAccess::Read | OpAccess::CondRead => Some(Kind::Load),
        OpAccess::Write | OpAccess::CondWrite => Some(Kind::Store),
        OpAccess::ReadWrite | OpAccess::ReadCondWrite => Some(Kind::Update),
        _ => None,
    }
}

fn changes(info: &InstructionInfo) -> u64 {
    let written = (info.used_registers().iter())
        .filter(|used| kind(used.access()).is_some_and(|kind| kind != Kind::Load));
    (written.filter_map(|used| number(used.register()))).fold(0, |bits, number| bits | 1 << number)
}

fn operand(instruction: &Instruction, info: &InstructionInfo) -> Option<Operand> {
    let index =
        (0..instruction.op_count()).find(|&op| instruction.op_kind(op) == OpKind::Memory)?;
    Some(Operand {
        address: address(instruction),
        size: instruction.memory_size().size().try_into().ok()?,
        kind: kind(info.op_access(index))?,
        is_on_stack: instruction.memory_base() == Named::RSP,
    })
}

fn address(instruction: &Instruction) -> Option<Sum> {
    let term = |named: Named| match named {
        // The displacement includes it.
        Named::None | Named::RIP => Some(None),
        _ => named.is_gpr64().then(|| number(named)),
    };
    if matches!(instruction.memory_segment(), Named::FS | Named::GS) {
        return None;
    }
    let scale = instruction.memory_index_scale().into();
    Some(Sum {
        base: term(instruction.memory_base())?,
        index: term(instruction.memory_index())?.map(|index| (index, scale)),
        displacement: instruction.memory_displacement64(),
    })
}

/// Of the instructions that compilers make addresses with.
fn value(instruction: &Instruction) -> Option<Value> {
    let register = |op| match instruction.op_kind(op) {
        OpKind::Register => number(instruction.op_register(op)),
        _ => None,
    };
    let sum = |base, index: Option<Register>, displacement| {
        Some(Value::Sum(Sum {
            base: Some(base),
            index: index.map(|index| (index, 1)),
            displacement,
        }))
    };
    match instruction.code() {
        Code::Lea_r64_m => address(instruction).map(Value::Sum),
        Code::Mov_r64_rm64 if instruction.op1_kind() == OpKind::Memory => {
            address(instruction).map(Value::LoadedFrom)
        }
        Code::Mov_r64_rm64 | Code::Mov_rm64_r64 => sum(register(1)?, None, 0),
        Code::Add_r64_rm64 | Code::Add_rm64_r64 => sum(register(0)?, Some(register(1)?), 0),
        Code::Add_rm64_imm8 | Code::Add_rm64_imm32 | Code::Add_RAX_imm32 => {
            sum(register(0)?, None, instruction.immediate(1))
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::super::window::{Window, tests::Numbered};
    use super::*;

    const START: u64 = 0x40_0000;

    fn window(before: &[u8], after: &[u8]) -> Window {
        let code = [before, after, &[0x90]].concat();
        Window::new(decode(&code, START, START + before.len() as u64))
    }

    fn awaited(before: &[u8], after: &[u8]) -> Option<(u64, u8, Kind)> {
        let access = window(before, after).awaited(&Numbered)?;
        Some((access.address, access.size?, access.kind))
    }

    #[test]
    fn addresses_come_from_the_instruction_before_the_sample() {
        // lock inc qword [rdi+8]
        let atomic = [0xf0, 0x48, 0xff, 0x47, 0x08];
        assert_eq!(awaited(&atomic, &[]), Some((0x6008, 8, Kind::Update)));
        // mov [r9+rcx*4], edx
        let indexed = [0x41, 0x89, 0x14, 0x89];
        assert_eq!(awaited(&indexed, &[]), Some((0x1e000, 4, Kind::Store)));
        // movzx eax, byte [rip+0x10]
        let global = [0x0f, 0xb6, 0x05, 0x10, 0, 0, 0];
        assert_eq!(awaited(&global, &[]), Some((START + 0x17, 1, Kind::Load)));
    }

    #[test]
    fn an_overwritten_address_is_worked_out_again_or_given_up() {
        // mov rax, [rax]
        let load = [0x48, 0x8b, 0x00];
        assert_eq!(awaited(&load, &[]), None);
        // lea rax, [rbx+16]
        let summed = [&[0x48, 0x8d, 0x43, 0x10][..], &load].concat();
        assert_eq!(awaited(&summed, &[]), Some((0x2010, 8, Kind::Load)));
        // mov rax, [rsp+8]
        let spilled = [&[0x48, 0x8b, 0x44, 0x24, 0x08][..], &load].concat();
        assert_eq!(awaited(&spilled, &[]), Some((0x10_8008, 8, Kind::Load)));
        // jmp back to the load, which then walks a list
        assert_eq!(awaited(&summed, &[0xeb, 0xfb]), None);
    }

    #[test]
    fn stacks_thread_locals_and_code_before_a_return_are_no_suspects() {
        assert_eq!(awaited(&[0x48, 0x89, 0x04, 0x24], &[]), None);
        assert_eq!(awaited(&[0x64, 0x48, 0x8b, 0x03], &[]), None);
        assert_eq!(awaited(&[0x48, 0x89, 0x07, 0xc3], &[]), None);
    }

    #[test]
    fn a_trap_is_blamed_only_on_an_access_that_could_have_caused_it() {
        // mov [rdi+2], ax
        let store = window(&[0x66, 0x89, 0x47, 0x02], &[]);
        let access = store.trapped(&Numbered, 0x6000, true).unwrap();
        assert_eq!((access.address, access.size), (0x6002, Some(2)));
        assert_eq!(store.trapped(&Numbered, 0x6008, true), None);
    }
}
