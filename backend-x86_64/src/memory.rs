//! Loads, stores, the write barrier and allocation.

use crate::emitter::{Detour, Emitter, Task, as_immediate};
use crate::{RAX, RCX};
use dynasmrt::{DynasmApi, DynasmLabelApi};
use tracer::backend::{Need, Operand};
use tracer::ir::{Class, Field, Layout, Width};

/// An instruction with a memory operand of a base, an optional scaled index and an offset.
macro_rules! with_address {
    ($asm:expr, $base:ident, $index:ident, $offset:ident; [$($before:tt)*] [$($after:tt)*]) => {
        match $index {
            None if (-128..128).contains(&$offset) => x64!($asm; $($before)* [BYTE Rq($base) + $offset as i8] $($after)*),
            None => x64!($asm; $($before)* [Rq($base) + $offset] $($after)*),
            Some((index, 0)) => x64!($asm; $($before)* [Rq($base) + Rq(index) + $offset] $($after)*),
            Some((index, 1)) => x64!($asm; $($before)* [Rq($base) + Rq(index) * 2 + $offset] $($after)*),
            Some((index, 2)) => x64!($asm; $($before)* [Rq($base) + Rq(index) * 4 + $offset] $($after)*),
            Some((index, _)) => x64!($asm; $($before)* [Rq($base) + Rq(index) * 8 + $offset] $($after)*),
        }
    };
}

impl Emitter<'_> {
    /// The base, the index with its scale, and the offset of an access. The base may be rax.
    fn address(&mut self, field: &Field, args: &[Operand]) -> (u8, Option<(u8, u8)>, i32) {
        let (index, constant_index) = match args.get(1) {
            Some(Operand::Register(index)) => (Some((index.number(), field.scale)), 0),
            Some(&Operand::Constant(index)) => (None, index),
            _ => (None, 0),
        };
        let (base, offset) = self.base_and_offset(args[0], field.address(0, constant_index) as i64);
        (base, index, offset)
    }

    pub fn load_address(&mut self, result: u8, base: u8, index: Option<(u8, u8)>, offset: i32) {
        with_address!(self.asm, base, index, offset; [lea Rq(result),] []);
    }

    pub fn load(&mut self, field: &Field, result: u8, args: &[Operand]) {
        let (base, index, offset) = self.address(field, args);
        match field.width {
            Width::Byte => with_address!(self.asm, base, index, offset; [movzx Rd(result), BYTE] []),
            Width::Word => with_address!(self.asm, base, index, offset; [mov Rq(result),] []),
            Width::Float => with_address!(self.asm, base, index, offset; [movsd Rx(result),] []),
        }
    }

    pub fn store(&mut self, field: &Field, barrier: bool, value: Operand, args: &[Operand]) {
        let (base, index, offset) = self.address(field, args);
        match (field.width, value, as_immediate(value)) {
            (Width::Float, Operand::Register(float), _) => {
                with_address!(self.asm, base, index, offset; [movsd] [, Rx(float.number())])
            }
            (Width::Byte, ..) => {
                let value = self.in_register(value, RCX);
                with_address!(self.asm, base, index, offset; [mov] [, Rb(value)]);
            }
            (_, _, Some(immediate)) => {
                with_address!(self.asm, base, index, offset; [mov QWORD] [, immediate])
            }
            _ => {
                let value = self.in_register(value, RCX);
                with_address!(self.asm, base, index, offset; [mov] [, Rq(value)]);
            }
        }
        let Some(barrier) = self.placement.hooks.barrier.filter(|_| barrier) else { return };
        let (start, resume) = (self.asm.new_dynamic_label(), self.asm.new_dynamic_label());
        match value {
            Operand::Constant(bits) if barrier.exempt.matches(bits) => return,
            // The test only saves time, so it does no harm if the register has changed since.
            Operand::Register(register) if self.newest_object.take() == Some(register.number()) => {}
            Operand::Constant(_) => {}
            _ => {
                self.test_tag(barrier.exempt, value);
                x64!(self.asm; jz BYTE =>resume);
            }
        }
        self.load_address(RCX, base, index, offset);
        x64!(self.asm; shr rcx, barrier.shift as i8);
        if barrier.bias != 0 {
            let bias = self.pooled(barrier.bias as u64);
            x64!(self.asm; add rcx, [=>bias]);
        }
        x64!(self.asm; cmp BYTE [rcx], barrier.trigger as i8; je =>start; =>resume);
        self.detours.push(Detour { start, resume, task: Task::NoteStore { base, index, offset } });
    }

    pub fn store_word(&mut self, base: u8, offset: i32, value: Operand, scratch: u8) {
        let index: Option<(u8, u8)> = None;
        match (value, as_immediate(value)) {
            (_, Some(immediate)) => with_address!(self.asm, base, index, offset; [mov QWORD] [, immediate]),
            (Operand::Register(float), _) if float.class() == Class::Float => {
                with_address!(self.asm, base, index, offset; [movsd] [, Rx(float.number())])
            }
            _ => {
                let value = self.in_register(value, scratch);
                with_address!(self.asm, base, index, offset; [mov] [, Rq(value)]);
            }
        }
    }

    pub fn allocate(&mut self, layout: Layout, result: u8, words: &[Operand]) {
        let (start, resume) = (self.asm.new_dynamic_label(), self.asm.new_dynamic_label());
        let (cursor, limit) = (layout.cursor as i32, layout.cursor as i32 + 8);
        x64!(self.asm; =>resume; mov rax, [r15 + cursor]);
        self.load_address(RCX, RAX, None, layout.size as i32);
        x64!(self.asm; cmp rcx, [r15 + limit]; ja =>start; mov [r15 + cursor], rcx);
        self.detours.push(Detour { start, resume, task: Task::Refill(Need::of(layout)) });
        (0..).zip(words).for_each(|(index, &value)| self.store_word(RAX, 8 * index, value, RCX));
        self.load_address(result, RAX, None, layout.tag.bits.into());
        (self.last_allocation, self.newest_object) = (Some(result), Some(result));
    }
}
