//! Procedures: machine code that a language writes by hand, for a small language of its own such as patterns.
//!
//! A procedure is a C function of one address, which it keeps in `Registers::context`. It calls none of the language's code.

use super::space::{Room, Space};
use crate::backend::{Action, Backend, Hooks, Operand, Register, Registers};
use crate::ir::Op;
use crate::writer::{Label, Writer};
use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

/// A procedure may use so many of `Registers::preserved`, from the first on.
pub const KEPT_REGISTERS: usize = 5;
const FRAME_SIZE: u32 = 64;

/// A procedure neither allocates nor exits. No constant is near this context, so none is addressed from it.
const NO_HOOKS: Hooks = Hooks {
    context: 1 << 62,
    refill: 0,
    note_store: 0,
    call_out: 0,
    call_interpreter: 0,
    exit: 0,
    barrier: None,
};

/// An arena for procedures, which is reserved when the first is added.
pub struct Procedures {
    backend: Arc<dyn Backend>,
    size: usize,
    space: Rc<RefCell<Option<Space>>>,
}

/// Dropping it frees its code.
pub struct Procedure {
    entry: usize,
    room: Option<Room>,
    space: Rc<RefCell<Option<Space>>>,
}

/// The registers that a procedure saves, each with its place.
fn saved(registers: &Registers) -> impl Iterator<Item = (Register, Operand)> {
    registers.preserved[..KEPT_REGISTERS]
        .iter()
        .copied()
        .chain([registers.context])
        .zip((0..).map(Operand::Slot))
}

impl Writer {
    pub fn end_procedure(&mut self, result: u64) {
        saved(self.registers).for_each(|(register, slot)| self.copy(register, slot));
        self.act(Op::Return, None, &[Operand::Constant(result)], None);
    }
}

impl Procedures {
    pub fn new(backend: Arc<dyn Backend>, size: usize) -> Procedures {
        Procedures { backend, size, space: Rc::default() }
    }

    /// Starts a procedure whose first `labels` labels are made already.
    pub fn begin(&self, labels: usize) -> Writer {
        let registers = self.backend.registers();
        let mut out = Writer::new(registers, FRAME_SIZE, labels, labels);
        saved(registers).for_each(|(register, to)| out.push(Action::Move { to, from: register.into() }));
        out.copy(registers.context, registers.c_arguments[0]);
        out
    }

    /// Returns the procedure and the address of each of `labels`, unless there is no room or no executable memory.
    pub fn add(&self, writer: Writer, labels: &[Label]) -> Option<(Procedure, Vec<usize>)> {
        let (lowered, mut space) = (writer.finish(None), self.space.borrow_mut());
        if space.is_none() {
            *space = Space::new(&*self.backend, self.size, NO_HOOKS).ok();
        }
        let (room, assembled) = space.as_mut()?.add(&*self.backend, &lowered).ok()??;
        let addresses = labels.iter().map(|&label| lowered.address_of(label, &assembled));
        Some((
            Procedure { entry: room.code.start, room: Some(room), space: self.space.clone() },
            addresses.collect(),
        ))
    }

    pub fn code_bytes(&self) -> usize {
        self.space.borrow().as_ref().map_or(0, |space| space.taken)
    }
}

impl Procedure {
    /// # Safety
    /// With this state, the actions that were written touch only memory that they may.
    #[inline(always)]
    pub unsafe fn call<S>(&self, state: *mut S) -> u64 {
        // SAFETY: `begin` and `end_procedure` made it a C function, and `self` keeps its code.
        unsafe { std::mem::transmute::<usize, extern "C" fn(*mut S) -> u64>(self.entry)(state) }
    }
}

impl Drop for Procedure {
    fn drop(&mut self) {
        if let (Some(space), Some(room)) = (self.space.borrow_mut().as_mut(), self.room.take()) {
            space.release(room);
        }
    }
}
