//! The interface between a language and the JIT.

use crate::ir::{Binary, Callee, Checked, Condition, Field, Layout, Tag, Unary};
use crate::stack::Stack;
use crate::{CodeRef, Flow, Jit};
use std::marker::PhantomData;
use std::ops::Deref;

/// The index of a word in the current frame.
pub type Slot = u16;

/// The machine has stopped, and knows why. Pass it on.
pub struct Stop(pub(crate) ());

/// The end of an instruction. Only the control operations of [`Machine`] make one.
pub type Step = Result<(), Stop>;

/// A write barrier that looks at one byte for each granule of the heap.
#[derive(Clone, Copy)]
pub struct Barrier {
    /// The byte for `address` is at `(address >> shift) + bias`.
    pub bias: usize,
    pub shift: u8,
    /// `Language::note_store` is called if the byte has this value.
    pub trigger: u8,
    /// Stored words with this tag are not looked at.
    pub exempt: &'static Tag,
}

/// An interpreter's state, which must not move once code has run.
///
/// The interpreter is the specification of the machine code, and is trusted as a compiler's front end is: it
/// must name only slots and fields that exist, and describe its instructions truly in `flow`.
pub trait Language: Sized + 'static {
    type Instruction: Copy;
    /// Whatever else the language keeps with a `Code`.
    type CodeData;

    /// The types of words.
    const TAGS: &'static [&'static Tag];

    /// Whether warm functions get baseline code. Then `step` must be right for a machine that is `Machine::EXPLORING`.
    const HAS_BASELINE_CODE: bool = false;

    /// Whether a trace may take several cells for floats at once, and so `refill_for` is needed. It may leave some of those
    /// unwritten, which the collector must not mind.
    const JOINS_BOXES: bool = false;

    fn stack(&mut self) -> &mut Stack;
    fn jit(&mut self) -> &mut Jit<Self>;

    /// Executes one instruction. Every test must come before the first store or `set`, since a guard that
    /// fails runs the instruction again.
    fn step<M: Machine<Self>>(m: &mut M, instruction: &Self::Instruction) -> Step;

    /// Completes an instruction whose call has ended: with a value, or abnormally.
    fn resume<M: Machine<Self>>(m: &mut M, instruction: &Self::Instruction, result: Option<M::Word>) -> Step;

    /// What the instruction at `pc` reads and writes, and where it can go.
    fn flow(code: CodeRef<Self>, pc: usize) -> Flow;

    /// How many levels deeper than its frame an instruction is. A call that it makes is one deeper still.
    #[inline(always)]
    fn nesting(_instruction: &Self::Instruction) -> u16 {
        0
    }

    /// Where an instruction is, for people.
    fn describe(&self, code: CodeRef<Self>, pc: usize) -> String;

    /// Makes room at the cursor of a `Layout`. With `may_collect`, the native stack has every live word.
    fn refill(&mut self, cursor: u32, may_collect: bool);

    /// `refill` for a trace, which needs so many bytes in a row. The run may still have fewer.
    fn refill_for(&mut self, cursor: u32, _bytes: u32) {
        self.refill(cursor, true);
    }

    fn barrier(&self) -> Option<Barrier> {
        None
    }

    /// Called after a store to a field with a barrier, at least when the `Barrier` says so.
    fn note_store(&mut self, _slot: usize) {}

    /// Returns the result of an instruction that called `Machine::suspend`, or `FAILED`. The native frames of the
    /// interpreter and of the unit are gone and wiped by now, so a conservative collector finds no stale words there.
    fn run_suspended(&mut self) -> u64 {
        unreachable!("this language suspends no instruction")
    }

    /// Hears that the JIT has taken about so many bytes, which only a full collection can free.
    fn note_memory(&mut self, _bytes: usize) {}

    /// Hears what the JIT does, after `Jit::observe`.
    fn observe(&mut self, _event: crate::events::Event<Self>) {}

    /// Whether storing this word in this field can need the barrier, now or later.
    fn needs_barrier(&self, _field: &Field, _word: u64) -> bool {
        true
    }

    /// The address of a byte. While it is set, baseline code leaves each call and each jump back to the interpreter, which may
    /// have to collect there, or serve a signal.
    fn attention(&self) -> Option<*const u8> {
        None
    }

    /// Whether the field seldom changes once it has been read, so that baseline code may bet on what it holds.
    fn is_steady(_field: &Field) -> bool {
        false
    }

    /// Whether the native stack is too full to enter compiled code. Below that point there must be room for
    /// `MAX_DEPTH` frames of compiled code.
    fn native_stack_is_full(&self) -> bool {
        false
    }
}

/// The arguments of a helper.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Args<'a> {
    first: *const u64,
    len: usize,
    lifetime: PhantomData<&'a [u64]>,
}

impl<'a> From<&'a [u64]> for Args<'a> {
    #[inline(always)]
    fn from(words: &'a [u64]) -> Args<'a> {
        Args { first: words.as_ptr(), len: words.len(), lifetime: PhantomData }
    }
}

impl Deref for Args<'_> {
    type Target = [u64];

    #[inline(always)]
    fn deref(&self) -> &[u64] {
        // SAFETY: these are the parts of a slice, from `from` or from compiled code.
        unsafe { std::slice::from_raw_parts(self.first, self.len) }
    }
}

/// A function that traces call and do not look into.
pub struct Helper<L> {
    pub(crate) callee: Callee,
    pub(crate) function: extern "C" fn(&mut L, Args) -> u64,
}

impl<L> Helper<L> {
    pub const fn new(name: &'static str, function: extern "C" fn(&mut L, Args) -> u64) -> Helper<L> {
        Helper { callee: Callee { name, address: function as *const () }, function }
    }
}

/// What an interpreter computes with. One implementation just runs, and one also records a trace. The third runs nothing:
/// it explores an instruction's paths, for baseline code.
pub trait Machine<L: Language> {
    /// Sixty-four bits: a value of the language, a raw integer, or a float.
    type Word: Copy;

    const RECORDING: bool;
    /// With this, `peek` may know nothing, `assume` ends the path, and the host must be left as it is.
    const EXPLORING: bool = false;

    /// The language's state. What an instruction learns from it is not guarded: see `assume`.
    fn host(&mut self) -> &mut L;

    /// Says that the trace is wrong once `Jit::invalidate` is called with `key`.
    fn assume(&mut self, key: u64);

    fn constant(&mut self, bits: u64) -> Self::Word;
    fn float_constant(&mut self, number: f64) -> Self::Word;

    /// The bits that a word has this time, with no guard. Use them only to choose among ways that all work.
    fn peek(&self, word: Self::Word) -> u64;

    /// Whether `promote` needs no guard.
    fn is_constant(&self, word: Self::Word) -> bool;

    /// The bits of a word, under a guard that they are the same each time.
    fn promote(&mut self, word: Self::Word) -> u64;

    /// How many traces have already guessed wrong at this instruction, on the path that led here.
    fn misses(&self) -> u32;

    /// Whether a trace has taken this frame into that of its caller.
    fn is_inlined(&self) -> bool {
        false
    }

    /// Asks to record this path later, since it is not yet what it will be. It is refused if asked too often.
    fn postpone(&mut self, reason: &'static str) -> Step;

    /// Ends the trace here, with an exit that never grows a bridge. Only the interpreter gets past this.
    fn leave_to_interpreter(&mut self) -> Step;

    /// Says that this path is not worth baseline code. Only the interpreter and traces get past this.
    #[inline(always)]
    fn rare_path(&mut self) -> Step {
        Ok(())
    }

    /// Says that the last test has its other outcome more often.
    #[inline(always)]
    fn less_likely(&mut self) {
        #[cold]
        fn cold() {}
        cold();
    }

    /// Leaves the instruction to `Language::run_suspended`, and goes on as after a call.
    fn suspend(&mut self) -> Step;

    fn test(&mut self, condition: Condition, a: Self::Word, b: Self::Word) -> bool;

    /// Takes back the guard of the last test, which compared words. Of each pair, it gives the first where that test comes out as
    /// it did now, and else the second. With `None` the guard stays.
    fn select_by_last_test(&mut self, _choices: &[[Self::Word; 2]]) -> Option<Vec<Self::Word>> {
        None
    }

    fn has_tag(&mut self, word: Self::Word, tag: &'static Tag) -> bool;
    fn unary(&mut self, op: Unary, a: Self::Word) -> Self::Word;
    fn binary(&mut self, op: Binary, a: Self::Word, b: Self::Word) -> Self::Word;

    /// `None` on overflow. That is not guarded, so what follows `None` must be right for any operands.
    fn checked(&mut self, op: Checked, a: Self::Word, b: Self::Word) -> Option<Self::Word>;

    fn load(&mut self, field: &'static Field, base: Self::Word, index: Option<Self::Word>) -> Self::Word;
    fn store(
        &mut self,
        field: &'static Field,
        base: Self::Word,
        index: Option<Self::Word>,
        value: Self::Word,
    );
    fn allocate(&mut self, layout: Layout, words: &[Self::Word]) -> Self::Word;

    /// Calls a helper that writes only the regions in `writes`, and runs no code of the language. It may
    /// collect, unless `Jit::is_recording`. A call that returns `FAILED` changed nothing, and is left out of a
    /// trace: what follows it must be right for any arguments.
    fn call(&mut self, helper: &'static Helper<L>, writes: u32, args: &[Self::Word]) -> Self::Word;

    fn code(&self) -> CodeRef<L>;
    fn pc(&self) -> usize;
    fn get(&mut self, slot: Slot) -> Self::Word;
    fn set(&mut self, slot: Slot, word: Self::Word);

    /// The words of `count` slots in a row.
    fn slots(&mut self, first: Slot, count: usize) -> impl Deref<Target = [Self::Word]> + use<Self, L>;

    /// Goes on with the next instruction.
    fn advance(&mut self) -> Step;

    /// Goes on this many instructions away. A cycle must pass through `loop_back`.
    fn jump(&mut self, offset: i32) -> Step;

    /// Jumps to the head of a loop, and counts towards compiling it.
    fn loop_back(&mut self, offset: i32) -> Step;

    /// Whether there is room for one more frame. Ask before `call_code`.
    fn can_call(&mut self) -> bool;
    /// Whether the depth limit allows so many levels beyond this frame.
    fn has_room(&mut self, levels: u16) -> bool;

    /// Sets a parameter for the `call_code` that ends this instruction. Outside traces, a few more than the callee has do no harm.
    fn pass(&mut self, parameter: usize, word: Self::Word);

    /// Calls the `Code` at this address, with `count` parameters, which only a trace heeds. A constant one may be inlined.
    /// `Language::resume` follows.
    fn call_code(&mut self, code: Self::Word, count: usize) -> Step;

    /// Calls a helper that may do anything, and returns a word or `FAILED`. `Language::resume` follows.
    fn call_out(&mut self, helper: &'static Helper<L>, args: &[Self::Word]) -> Step;

    /// Ends the frame: with a value, or abnormally.
    fn leave(&mut self, result: Option<Self::Word>) -> Step;

    /// Runs `body` in a function of its own. The interpreter's state stays in registers only if everything
    /// else that takes the machine is inlined, so give large or rare work to this.
    fn out_of_line<R>(&mut self, body: impl FnOnce(&mut Self) -> R) -> R {
        body(self)
    }

    #[inline(always)]
    fn is(&mut self, word: Self::Word, bits: u64) -> bool {
        let constant = self.constant(bits);
        self.test(Condition::Equal, word, constant)
    }

    /// `binary` with a constant on the right.
    #[inline(always)]
    fn with(&mut self, op: Binary, word: Self::Word, operand: i64) -> Self::Word {
        let constant = self.constant(operand as u64);
        self.binary(op, word, constant)
    }
}
