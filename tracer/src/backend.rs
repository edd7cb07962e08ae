//! What a backend is given, and what it must produce.
//!
//! # Frames
//!
//! A trace runs in a frame of `frame_size` bytes above the stack pointer. The top word is the return address,
//! stack slots grow down from it, and the arguments of a helper lie at the bottom. One register always holds
//! the address of the language's state. A call of compiled code preserves no other.

use crate::Barrier;
use crate::ir::{Class, Layout, Op};
use smallvec::SmallVec;

/// A register by the number that its CPU gives it, plus 32 for a float register.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct Register(pub u8);

impl Register {
    pub const COUNT: usize = 64;

    pub const fn float(number: u8) -> Register {
        Register(32 + number)
    }

    pub fn number(self) -> u8 {
        self.0 % 32
    }

    pub fn class(self) -> Class {
        if self.0 < 32 { Class::Word } else { Class::Float }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Operand {
    Register(Register),
    Slot(u16),
    /// The bits of a word or a float.
    Constant(u64),
}

impl From<Register> for Operand {
    fn from(register: Register) -> Operand {
        Operand::Register(register)
    }
}

impl From<usize> for Operand {
    fn from(number: usize) -> Operand {
        Operand::Constant(number as u64)
    }
}

/// Where a stack slot is, from the stack pointer.
#[inline]
pub fn slot_offset(frame_size: u32, slot: u16) -> i32 {
    frame_size as i32 - 16 - 8 * i32::from(slot)
}

pub struct Registers {
    /// The registers to allocate, in order of preference.
    pub words: &'static [Register],
    pub floats: &'static [Register],
    /// Those of them that a C function preserves.
    pub preserved: &'static [Register],
    /// Where compiled code takes the arguments of `Op::CallCode`.
    pub arguments: &'static [Register],
    /// Where a C function takes its first three arguments.
    pub c_arguments: [Register; 3],
    /// It holds the address of the language's state, and a C function preserves it.
    pub context: Register,
    /// A word register that is not allocated, and that a move leaves alone unless it names it.
    pub spare: Register,
}

#[derive(Clone, Debug)]
pub enum Action {
    /// Copies 64 bits between any two places.
    Move { to: Operand, from: Operand },
    /// An IR operation. Its operands are registers or constants; those of `New`, `Call`, `CallOut` and
    /// `Return` may be slots too. The result may share a register with an operand that the exit does not need.
    /// `Label`, `Loop`, `CallCode` and `Jump(Loop)` have no operands: moves have put everything in place.
    Do { op: Op, result: Option<Register>, args: SmallVec<[Operand; 3]>, exit: Option<u32> },
    /// Adds one to the word at this address, within the arena.
    Count(usize),
    /// Jumps to a label of another trace, whose frame is no larger.
    Jump { address: usize, frame_size: u32 },
    /// Jumps to the address in a register.
    JumpTo(Register),
    /// Calls a C function with the language's state, and what is in the other `Registers::c_arguments`. If the function is in a
    /// register, that is the spare one.
    Invoke { function: Operand, result: Register },
    /// Takes one from the 32-bit number at `base + offset`, and exits if that leaves it negative.
    Cool { base: Operand, offset: i32, exit: u32 },
}

/// A trace with its registers allocated.
pub struct Lowered {
    /// Each with the origin of its instruction.
    pub actions: Vec<(Action, u32)>,
    /// The frame on entry: that of the parent trace, or `None` just after a call.
    pub entry_frame_size: Option<u32>,
    /// A multiple of 16.
    pub frame_size: u32,
    /// By label, the action that it is at. If there are any, each exit is a branch to the label of its number, and
    /// `Assembled::exits` means nothing.
    pub labels: Vec<u32>,
}

impl Lowered {
    pub fn address_of(&self, label: u32, assembled: &Assembled) -> usize {
        assembled.addresses[self.labels[label as usize] as usize]
    }
}

impl Action {
    pub fn exit(&self) -> Option<u32> {
        match *self {
            Action::Do { exit, .. } => exit,
            Action::Cool { exit, .. } => Some(exit),
            _ => None,
        }
    }
}

/// What an allocation asks of the refill hook. It is passed in one register.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Need {
    pub cursor: u32,
    pub bytes: u32,
}

impl Need {
    pub fn of(layout: Layout) -> Need {
        Need { cursor: layout.cursor, bytes: layout.size }
    }

    /// What that register holds.
    pub fn bits(self) -> u64 {
        u64::from(self.bytes) << 32 | u64::from(self.cursor)
    }
}

/// What the exit hook answers.
#[repr(C)]
pub struct Departure {
    /// What the frame returns.
    pub result: u64,
    pub frame_size: usize,
}

/// What compiled code calls. Each is a C function whose first argument is `context`.
#[derive(Clone, Copy)]
pub struct Hooks {
    pub context: usize,
    /// Takes a `Need`. The caller's registers must all be on the stack.
    pub refill: usize,
    /// Takes the address that was stored to.
    pub note_store: usize,
    /// Takes a helper's address, the number of its arguments, the call depth, and the caller's stack pointer
    /// and return address. Returns a word.
    pub call_out: usize,
    /// Takes the address of the argument registers' contents, and the caller's stack pointer and return
    /// address. Returns a word.
    pub call_interpreter: usize,
    /// Takes an exit's number, the address of all registers' contents by `Register`, and the trace's stack
    /// pointer. Returns a `Departure`.
    pub exit: usize,
    pub barrier: Option<Barrier>,
}

/// The addresses of the routines that all traces share.
#[derive(Clone, Copy, Default)]
pub struct Stubs {
    /// A C function of the context, an address to call, and the address of a word for each argument register.
    pub enter: usize,
    /// The return address of the call that `enter` makes.
    pub enter_return: usize,
    /// The entry of a `Code` that is not compiled.
    pub interpret: usize,
    pub exit: usize,
    pub call_out: usize,
    pub refill: usize,
    pub note_store: usize,
}

/// Where a trace goes, and what it refers to.
pub struct Placement<'a> {
    pub address: usize,
    pub hooks: &'a Hooks,
    pub stubs: &'a Stubs,
    /// The number of the trace's exit zero.
    pub first_exit: u32,
    /// The address, within the arena, of a word that `GuardReturned` needs its operand to be below.
    pub validity: usize,
}

/// Where an `Op::Poll` is.
#[derive(Clone, Copy)]
pub struct Poll {
    /// The address of the instruction that follows it.
    pub site: usize,
    /// Code that takes its exit, given the registers as they are at `site`.
    pub exit: usize,
}

#[derive(Default)]
pub struct Assembled {
    pub code: Vec<u8>,
    /// For each exit in order, the branches to pass to `Backend::redirect`.
    pub exits: Vec<SmallVec<[usize; 2]>>,
    /// The address of each `Label` in order.
    pub labels: Vec<usize>,
    /// The return address of the `CallOut` or `CallCode`, of which a trace has at most one.
    pub return_address: Option<usize>,
    /// The address at which each action starts.
    pub addresses: Vec<usize>,
    /// The last poll.
    pub poll: Option<Poll>,
}

impl Assembled {
    pub fn sized_for(trace: &Lowered) -> Assembled {
        let count = trace.actions.len();
        Assembled {
            exits: Vec::with_capacity(count / 2),
            addresses: Vec::with_capacity(count),
            ..Assembled::default()
        }
    }
}

pub trait Backend: Send + Sync {
    fn registers(&self) -> &'static Registers;
    fn stubs(&self, address: usize, hooks: &Hooks) -> (Vec<u8>, Stubs);
    fn assemble(&self, trace: &Lowered, placement: &Placement) -> Assembled;

    /// The four bytes to write at `branch` so that it goes to `target`.
    fn redirect(&self, branch: usize, target: usize) -> [u8; 4];

    /// An illegal instruction, no longer than any other.
    fn trap(&self) -> &'static [u8];

    /// Makes the CPU see the code that was written to this range.
    fn flush(&self, code: std::ops::Range<usize>);
}
