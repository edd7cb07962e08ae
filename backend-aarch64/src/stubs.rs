//! The routines that all traces share.

use crate::immediates::{Transfer, load_constant, transfer};
use crate::{Assembler, CONTEXT, LINK, REGISTERS, SP, X16};
use dynasmrt::DynasmApi;
use tracer::backend::{Hooks, Register, Stubs};
use tracer::ir::{Class, Width};

const SAVE_AREA: u32 = 8 * Register::COUNT as u32;

pub fn assemble(address: usize, hooks: &Hooks) -> (Vec<u8>, Stubs) {
    let mut asm = Assembler::new(address);
    let here = |asm: &Assembler| address + asm.offset().0;
    let mut stubs = Stubs { enter: here(&asm), ..Stubs::default() };

    // What the caller had in these goes on the stack, where the collector finds it.
    let callers = || REGISTERS.preserved.iter().copied().chain([Register(CONTEXT), Register(LINK)]).zip(0..);
    let area = (8 * callers().count() as u32).next_multiple_of(16);
    a64!(asm; sub sp, sp, area);
    transfer_all(&mut asm, Transfer::Store, callers());
    a64!(asm; mov x28, x0; mov x16, x1; mov x17, x2);
    for (index, register) in (0u32..).zip(REGISTERS.arguments) {
        a64!(asm; ldr X(register.number()), [x17, 8 * index]);
    }
    a64!(asm; blr x16);
    stubs.enter_return = here(&asm);
    transfer_all(&mut asm, Transfer::Load, callers());
    a64!(asm; add sp, sp, area; ret);

    stubs.interpret = here(&asm);
    let area = (8 * (REGISTERS.arguments.len() as u32 + 1)).next_multiple_of(16);
    a64!(asm; sub sp, sp, area; str x30, [sp, area - 8]);
    transfer_all(&mut asm, Transfer::Store, REGISTERS.arguments.iter().copied().zip(0..));
    a64!(asm; mov x1, sp; add x2, sp, area; mov x3, x30);
    call_hook(&mut asm, hooks.call_interpreter);
    a64!(asm; ldr x30, [sp, area - 8]; add sp, sp, area; ret);

    // Reached by a jump, with the exit's number in x17.
    stubs.exit = here(&asm);
    a64!(asm; sub sp, sp, SAVE_AREA);
    transfer_all(&mut asm, Transfer::Store, allocated());
    a64!(asm; mov x1, x17; mov x2, sp; add x3, sp, SAVE_AREA);
    call_hook(&mut asm, hooks.exit);
    a64!(asm; add x16, sp, SAVE_AREA; add x16, x16, x1; ldur x30, [x16, -8]; mov sp, x16; ret);

    // Called with the helper in x1, the count in x2 and the depth in x3.
    stubs.call_out = here(&asm);
    load_constant(&mut asm, X16, hooks.call_out as u64);
    a64!(asm; mov x0, x28; mov x4, sp; mov x5, x30; br x16);

    stubs.refill = here(&asm);
    preserving_call(&mut asm, hooks.refill);
    stubs.note_store = here(&asm);
    preserving_call(&mut asm, hooks.note_store);
    (asm.finalize().expect("the stubs have no labels"), stubs)
}

fn call_hook(asm: &mut Assembler, hook: usize) {
    load_constant(asm, X16, hook as u64);
    a64!(asm; mov x0, x28; blr x16);
}

/// The registers that hold values, each with its word in a save area.
fn allocated() -> impl Iterator<Item = (Register, u8)> {
    REGISTERS.words.iter().chain(REGISTERS.floats).map(|&register| (register, register.0))
}

/// Loads or stores each register at its word above the stack pointer.
fn transfer_all(asm: &mut Assembler, kind: Transfer, registers: impl Iterator<Item = (Register, u8)>) {
    for (register, word) in registers {
        let width = if register.class() == Class::Float { Width::Float } else { Width::Word };
        transfer(asm, kind, width, register.number(), SP, 8 * i64::from(word));
    }
}

/// A routine that passes x15 to a hook, and keeps every register that is allocated.
fn preserving_call(asm: &mut Assembler, hook: usize) {
    let kept = || allocated().chain([(Register(LINK), LINK)]);
    a64!(asm; sub sp, sp, SAVE_AREA);
    transfer_all(asm, Transfer::Store, kept());
    a64!(asm; mov x1, x15);
    call_hook(asm, hook);
    transfer_all(asm, Transfer::Load, kept());
    a64!(asm; add sp, sp, SAVE_AREA; ret);
}
