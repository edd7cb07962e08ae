//! Instructions with an operand in memory, in their shortest form.
//!
//! dynasm cannot choose that for a register which is known only at run time. Such instructions are a third of all code.

use crate::RSP;
use crate::emitter::Emitter;
use dynasmrt::DynasmApi;

#[derive(Clone, Copy)]
pub struct Address {
    pub base: u8,
    /// A register other than rsp, and by how many bits it is shifted.
    pub index: Option<(u8, u8)>,
    pub offset: i32,
}

impl Address {
    pub fn new(base: u8, offset: i32) -> Address {
        Address { base, index: None, offset }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    LoadAddress,
    /// Only its low half.
    LoadShortAddress,
    LoadWord,
    /// It is extended with zeros.
    LoadByte,
    LoadFloat,
    StoreWord,
    StoreByte,
    StoreFloat,
    /// Four bytes must follow, which are extended by their sign. The register must be zero.
    StoreImmediate,
}

impl Emitter<'_> {
    #[inline(always)]
    pub fn access(&mut self, access: Access, register: u8, Address { base, index, offset }: Address) {
        const REX: u8 = 0x40;
        const WIDE: u8 = 0x48;
        /// As a base with no offset, this number means something else.
        const RBP: u8 = 5;
        let (rex, opcode): (u8, &[u8]) = match access {
            Access::LoadAddress => (WIDE, b"\x8D"),
            Access::LoadShortAddress => (REX, b"\x8D"),
            Access::LoadWord => (WIDE, b"\x8B"),
            Access::LoadByte => (REX, b"\x0F\xB6"),
            Access::LoadFloat => (REX, b"\x0F\x10"),
            Access::StoreWord => (WIDE, b"\x89"),
            Access::StoreByte => (REX, b"\x88"),
            Access::StoreFloat => (REX, b"\x0F\x11"),
            Access::StoreImmediate => (WIDE, b"\xC7"),
        };
        if let Access::LoadFloat | Access::StoreFloat = access {
            self.asm.push(0xF2);
        }
        // The stack pointer's number stands for no index.
        let (added, shift) = index.unwrap_or((RSP, 0));
        let rex = rex | register >> 3 << 2 | added >> 3 << 1 | base >> 3;
        // Without the prefix, the byte registers from four on are others.
        if rex != REX || access == Access::StoreByte {
            self.asm.push(rex);
        }
        self.asm.extend(opcode);
        let (mode, offset_bytes) = match offset {
            0 if base & 7 != RBP => (0x00, 0),
            -128..128 => (0x40, 1),
            _ => (0x80, 4),
        };
        if index.is_some() || base & 7 == RSP {
            self.asm.extend([mode | (register & 7) << 3 | RSP, shift << 6 | (added & 7) << 3 | base & 7]);
        } else {
            self.asm.push(mode | (register & 7) << 3 | base & 7);
        }
        self.asm.extend(&offset.to_le_bytes()[..offset_bytes]);
    }
}
