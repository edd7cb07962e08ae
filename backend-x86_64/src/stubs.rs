//! The routines that all traces share.

use crate::{Assembler, REGISTERS};
use dynasmrt::DynasmApi;
use tracer::backend::{Hooks, Register, Stubs};

const SAVE_AREA: i32 = 8 * Register::COUNT as i32;

pub fn assemble(address: usize, hooks: &Hooks) -> (Vec<u8>, Stubs) {
    let mut asm = Assembler::new(address);
    let here = |asm: &Assembler| address + asm.offset().0;
    let mut stubs = Stubs { enter: here(&asm), ..Stubs::default() };

    x64!(asm; push rbx; push rbp; push r12; push r13; push r14; push r15; push rax);
    x64!(asm; mov r15, rdi; mov rax, rsi; mov rcx, rdx);
    for (index, register) in (0..).zip(REGISTERS.arguments) {
        x64!(asm; mov Rq(register.number()), [rcx + 8 * index]);
    }
    x64!(asm; call rax);
    stubs.enter_return = here(&asm);
    x64!(asm; pop rcx; pop r15; pop r14; pop r13; pop r12; pop rbp; pop rbx; ret);

    stubs.interpret = here(&asm);
    let area = 8 * (REGISTERS.arguments.len() as i32 | 1);
    x64!(asm; sub rsp, area);
    for (index, register) in (0..).zip(REGISTERS.arguments) {
        x64!(asm; mov [rsp + 8 * index], Rq(register.number()));
    }
    x64!(asm; mov rsi, rsp; lea rdx, [rsp + area + 8]; mov rcx, [rsp + area]);
    call_hook(&mut asm, hooks.call_interpreter);
    x64!(asm; add rsp, area; ret);

    // Reached by a jump, with the exit's number in eax.
    stubs.exit = here(&asm);
    x64!(asm; sub rsp, SAVE_AREA);
    save_registers(&mut asm);
    x64!(asm; mov esi, eax; mov rdx, rsp; lea rcx, [rsp + SAVE_AREA]);
    call_hook(&mut asm, hooks.exit);
    x64!(asm; lea rsp, [rsp + rdx + SAVE_AREA - 8]; ret);

    // Called with the helper in rsi, the count in rdx and the depth in rcx.
    stubs.call_out = here(&asm);
    x64!(asm; mov rdi, r15; lea r8, [rsp + 8]; mov r9, [rsp]; mov rax, QWORD hooks.call_out as i64; jmp rax);

    stubs.refill = here(&asm);
    preserving_call(&mut asm, hooks.refill);
    stubs.note_store = here(&asm);
    preserving_call(&mut asm, hooks.note_store);
    (asm.finalize().expect("the stubs have no labels"), stubs)
}

fn call_hook(asm: &mut Assembler, hook: usize) {
    x64!(asm; mov rdi, r15; mov rax, QWORD hook as i64; call rax);
}

fn save_registers(asm: &mut Assembler) {
    REGISTERS.words.iter().for_each(|word| x64!(asm; mov [rsp + 8 * i32::from(word.0)], Rq(word.number())));
    REGISTERS
        .floats
        .iter()
        .for_each(|float| x64!(asm; movsd [rsp + 8 * i32::from(float.0)], Rx(float.number())));
}

/// A routine that passes rax to a hook, and keeps every register that is allocated.
fn preserving_call(asm: &mut Assembler, hook: usize) {
    x64!(asm; sub rsp, SAVE_AREA + 8);
    save_registers(asm);
    x64!(asm; mov rsi, rax);
    call_hook(asm, hook);
    REGISTERS.words.iter().for_each(|word| x64!(asm; mov Rq(word.number()), [rsp + 8 * i32::from(word.0)]));
    REGISTERS
        .floats
        .iter()
        .for_each(|float| x64!(asm; movsd Rx(float.number()), [rsp + 8 * i32::from(float.0)]));
    x64!(asm; add rsp, SAVE_AREA + 8; ret);
}
