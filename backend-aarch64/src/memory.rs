//! Loads, stores, the write barrier and allocation.

use crate::emitter::{Detour, Emitter};
use crate::immediates::{Transfer, add_constant, load_constant, transfer};
use crate::{CONTEXT, X15, X16, X17};
use dynasmrt::{DynasmApi, DynasmLabelApi};
use tracer::backend::{Need, Operand};
use tracer::ir::{Field, Layout, Width};

/// `base + (index << scale) + offset`, in registers that outlive the action.
#[derive(Clone, Copy)]
pub struct Address {
    base: Option<u8>,
    index: Option<(u8, u32)>,
    offset: i64,
}

impl Emitter<'_> {
    fn address(&self, field: &Field, args: &[Operand]) -> Address {
        let split = |operand: Option<&Operand>| match operand {
            Some(Operand::Register(register)) => (Some(register.number()), 0),
            Some(&Operand::Constant(bits)) => (None, bits),
            Some(Operand::Slot(_)) => unreachable!("the operands of an access are loaded"),
            None => (None, 0),
        };
        let ((base, constant_base), (index, constant_index)) = (split(args.first()), split(args.get(1)));
        let index = index.map(|index| (index, field.scale.into()));
        let offset = field.address(constant_base, constant_index) as i64;
        match offset.wrapping_sub(self.placement.hooks.context as i64) {
            offset @ 0..0x8000 if base.is_none() => Address { base: Some(CONTEXT), index, offset },
            _ => Address { base, index, offset },
        }
    }

    /// A register and an offset that add up to the address. This may use x15.
    fn base_and_offset(&mut self, address: Address) -> (u8, i64) {
        let (base, offset) = address.base.map(|base| (base, address.offset)).unwrap_or_else(|| {
            load_constant(&mut self.asm, X15, address.offset as u64);
            (X15, 0)
        });
        let Some((index, scale)) = address.index else { return (base, offset) };
        a64!(self.asm; add x15, X(base), X(index), lsl scale);
        (X15, offset)
    }

    /// Puts the address in x15. This may use x16.
    pub fn load_address(&mut self, address: Address) {
        let (base, offset) = self.base_and_offset(address);
        add_constant(&mut self.asm, X15, base, offset, X16);
    }

    pub fn load(&mut self, field: &Field, result: u8, args: &[Operand]) {
        let (base, offset) = self.base_and_offset(self.address(field, args));
        transfer(&mut self.asm, Transfer::Load, field.width, result, base, offset);
    }

    pub fn store(&mut self, field: &Field, barrier: bool, value: Operand, args: &[Operand]) {
        let address = self.address(field, args);
        let (base, offset) = self.base_and_offset(address);
        if field.width == Width::Byte {
            let value = self.in_register_or_zero(value, X17);
            transfer(&mut self.asm, Transfer::Store, Width::Byte, value, base, offset);
        } else {
            self.store_word(base, offset, value);
        }
        let Some(barrier) = self.placement.hooks.barrier.filter(|_| barrier) else { return };
        if matches!(value, Operand::Constant(bits) if barrier.exempt.matches(bits)) {
            return;
        }
        let resume = self.asm.new_dynamic_label();
        if let Operand::Register(_) = value {
            self.branch_on_tag(barrier.exempt, true, value, resume);
        }
        let note = self.detour(Detour::NoteStore { address, resume });
        add_constant(&mut self.asm, X15, base, offset, X16);
        load_constant(&mut self.asm, X16, barrier.bias as u64);
        a64!(self.asm; lsr x15, x15, u32::from(barrier.shift); ldrb w15, [x16, x15]);
        a64!(self.asm; cmp w15, u32::from(barrier.trigger); b.eq =>note; =>resume);
    }

    pub fn allocate(&mut self, layout: Layout, result: u8, words: &[Operand]) {
        let (resume, cursor) = (self.asm.new_dynamic_label(), i64::from(layout.cursor));
        let refill = self.detour(Detour::Refill { need: Need::of(layout), resume });
        a64!(self.asm; =>resume);
        transfer(&mut self.asm, Transfer::Load, Width::Word, X15, CONTEXT, cursor);
        add_constant(&mut self.asm, X17, X15, layout.size.into(), X16);
        transfer(&mut self.asm, Transfer::Load, Width::Word, X16, CONTEXT, cursor + 8);
        a64!(self.asm; cmp x17, x16; b.hi =>refill);
        transfer(&mut self.asm, Transfer::Store, Width::Word, X17, CONTEXT, cursor);
        (0..).zip(words).for_each(|(index, &value)| self.store_word(X15, 8 * index, value));
        add_constant(&mut self.asm, result, X15, layout.tag.bits.into(), X16);
    }
}
