//! Loads, stores, the write barrier and allocation.

use crate::addressing::{Access, Address};
use crate::emitter::{Detour, Emitter, Task, as_immediate};
use crate::{RAX, RCX};
use dynasmrt::{DynasmApi, DynasmLabelApi};
use tracer::backend::{Need, Operand};
use tracer::ir::{Class, Field, Layout, Width};

impl Emitter<'_> {
    /// The base may be rax.
    fn address(&mut self, field: &Field, args: &[Operand]) -> Address {
        let (index, constant_index) = match args.get(1) {
            Some(Operand::Register(index)) => (Some((index.number(), field.scale)), 0),
            Some(&Operand::Constant(index)) => (None, index),
            _ => (None, 0),
        };
        let (base, offset) = self.base_and_offset(args[0], field.address(0, constant_index) as i64);
        Address { base, index, offset }
    }

    pub fn load(&mut self, field: &Field, result: u8, args: &[Operand]) {
        let address = self.address(field, args);
        match field.width {
            Width::Byte => self.access(Access::LoadByte, result, address),
            Width::Word => self.access(Access::LoadWord, result, address),
            Width::Float => self.access(Access::LoadFloat, result, address),
        }
    }

    pub fn store(&mut self, field: &Field, barrier: bool, value: Operand, args: &[Operand]) {
        let address = self.address(field, args);
        if field.width == Width::Byte {
            let value = self.in_register(value, RCX);
            self.access(Access::StoreByte, value, address);
        } else {
            self.store_word(address, value, RCX);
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
        self.access(Access::LoadAddress, RCX, address);
        x64!(self.asm; shr rcx, barrier.shift as i8);
        if barrier.bias != 0 {
            let bias = self.pooled(barrier.bias as u64);
            x64!(self.asm; add rcx, [=>bias]);
        }
        x64!(self.asm; cmp BYTE [rcx], barrier.trigger as i8; je =>start; =>resume);
        self.detours.push(Detour { start, resume, task: Task::NoteStore(address) });
    }

    pub fn store_word(&mut self, address: Address, value: Operand, scratch: u8) {
        match (value, as_immediate(value)) {
            (_, Some(immediate)) => {
                self.access(Access::StoreImmediate, 0, address);
                self.asm.push_i32(immediate);
            }
            (Operand::Register(float), _) if float.class() == Class::Float => {
                self.access(Access::StoreFloat, float.number(), address)
            }
            _ => {
                let value = self.in_register(value, scratch);
                self.access(Access::StoreWord, value, address);
            }
        }
    }

    pub fn allocate(&mut self, layout: Layout, result: u8, words: &[Operand]) {
        let (start, resume) = (self.asm.new_dynamic_label(), self.asm.new_dynamic_label());
        let (cursor, limit) = (layout.cursor as i32, layout.cursor as i32 + 8);
        x64!(self.asm; =>resume; mov rax, [r15 + cursor]);
        self.access(Access::LoadAddress, RCX, Address::new(RAX, layout.size as i32));
        x64!(self.asm; cmp rcx, [r15 + limit]; ja =>start; mov [r15 + cursor], rcx);
        self.detours.push(Detour { start, resume, task: Task::Refill(Need::of(layout)) });
        (0..)
            .zip(words)
            .for_each(|(index, &value)| self.store_word(Address::new(RAX, 8 * index), value, RCX));
        self.access(Access::LoadAddress, result, Address::new(RAX, layout.tag.bits.into()));
        (self.last_allocation, self.newest_object) = (Some(result), Some(result));
    }
}
