//! The plain interpreter: a `Machine` that only runs.
//!
//! `Concrete` is a local of `interpret` whose address never escapes, so its fields stay in registers.

use crate::code::CodeCell;
use crate::driver::Next;
use crate::ir::{Binary, Checked, Condition, FAILED, Field, Layout, Tag, Unary};
use crate::memory::prefetch;
use crate::stack::{Frame, NATIVE};
use crate::{CodeRef, Helper, Language, Machine, Slot, Step, Stop};
use std::cell::Cell;
use std::ops::Deref;

const PREFETCHED_LINES: usize = 3;

pub(crate) struct Concrete<'a, L: Language> {
    pub host: &'a mut L,
    site: *const CodeCell<L::Instruction>,
    frame: *mut Frame,
}

/// Runs the top frame until the driver has something to decide. With `result`, a call of that frame just ended.
#[inline(never)]
pub(crate) fn interpret<L: Language>(host: &mut L, result: Option<u64>) -> Next {
    let mut m = Concrete::at_top(host);
    if result.is_none_or(|result| m.resume(result).is_ok()) {
        loop {
            let instruction = m.counted_instruction();
            if L::step(&mut m, instruction).is_err() {
                break;
            }
            // LLVM threads no jump into a loop's head. Without a block in between, each handler would test its own `Step`.
            std::hint::black_box(());
        }
    }
    m.host.jit().next
}

/// Runs one instruction of the top frame.
#[inline(always)]
pub(crate) fn step<L: Language>(host: &mut L) -> Next {
    let mut m = Concrete::at_top(host);
    let instruction = m.counted_instruction();
    let step = L::step(&mut m, instruction);
    m.after(step)
}

/// Only completes the top frame's instruction, whose call just ended.
#[inline(always)]
pub(crate) fn resume<L: Language>(host: &mut L, result: u64) -> Next {
    let mut m = Concrete::at_top(host);
    let step = m.resume(result);
    m.after(step)
}

impl<'a, L: Language> Concrete<'a, L> {
    #[inline(always)]
    fn after(mut self, step: Step) -> Next {
        if step.is_err() {
            return self.host.jit().next;
        }
        self.publish();
        Next::Interpret
    }
    #[inline(always)]
    pub fn at_top(host: &'a mut L) -> Self {
        let stack = host.stack();
        Concrete { site: stack.top_frame().place as *const _, frame: stack.top, host }
    }

    #[inline(always)]
    fn header(&self) -> &'a mut Frame {
        // SAFETY: `frame` is the top frame, and the reference is used at once.
        unsafe { &mut *self.frame }
    }

    #[inline(always)]
    pub fn instruction(&self) -> &'a L::Instruction {
        // SAFETY: the language jumps only within a code, which its frame keeps alive.
        unsafe { &(*self.site).instruction }
    }

    #[inline(always)]
    fn heat(&self) -> &'a Cell<i32> {
        // SAFETY: as for `instruction`.
        unsafe { &(*self.site).heat }
    }

    /// The instruction, for running it.
    #[inline(always)]
    fn counted_instruction(&self) -> &'a L::Instruction {
        self.heat().update(|heat| heat.wrapping_sub(1));
        self.instruction()
    }

    /// Writes the pc to the frame, for whoever looks at the stack.
    #[inline(always)]
    pub fn publish(&mut self) {
        self.header().place = self.site as usize;
    }

    #[inline(always)]
    fn stop(&mut self, next: Next) -> Step {
        self.host.jit().next = next;
        Err(Stop(()))
    }

    #[inline(always)]
    fn resume(&mut self, result: u64) -> Step {
        let instruction = self.instruction();
        L::resume(self, instruction, (result != FAILED).then_some(result))
    }

    #[inline(always)]
    pub fn nesting(&self) -> i64 {
        L::nesting(self.instruction()).into()
    }

    /// Whether there is room for a call from so many levels within the frame.
    #[inline(always)]
    pub fn can_call_from(&mut self, nesting: i64) -> bool {
        let (frame, stack) = (self.header(), self.host.stack());
        frame.depth + nesting < stack.depth_limit && frame.end < stack.limit
    }

    #[inline(always)]
    pub fn push_frame(&mut self, code: CodeRef<L>, nesting: i64) {
        self.publish();
        let (frame, depth) = (self.header().end.cast::<Frame>(), self.header().depth + nesting + 1);
        let end = Frame::slots(frame).wrapping_add(code.frame_size);
        self.site = code.sites.as_ptr();
        // Most code that is interpreted has left the cache since it last ran.
        (1..=PREFETCHED_LINES).for_each(|line| prefetch(self.site as usize + 64 * line));
        // SAFETY: `can_call` found the top frame below the limit, beyond which any frame fits.
        unsafe {
            frame.write(Frame {
                previous: self.frame,
                code: code.address() as usize,
                place: self.site as usize,
                depth,
                end,
            })
        };
        self.frame = frame;
        self.host.stack().set_top(frame);
    }

    /// Says whether the caller is interpreted too.
    #[inline(always)]
    pub fn pop_frame(&mut self) -> bool {
        self.frame = self.header().previous;
        self.host.stack().top = self.frame;
        self.site = self.header().place as *const _;
        self.header().code > NATIVE
    }
}

#[inline(always)]
pub(crate) fn allocate<L: Language>(host: &mut L, layout: Layout, words: impl Iterator<Item = u64>) -> u64 {
    let run =
        |host: &mut L| std::ptr::from_mut(host).wrapping_byte_add(layout.cursor as usize).cast::<[u64; 2]>();
    // SAFETY: a layout names a cursor and a limit in the language's state, between which lie whole free cells
    // that are large enough for the words.
    unsafe {
        if (*run(host))[0] == (*run(host))[1] {
            host.refill(layout.cursor, false);
        }
        let cell = (*run(host))[0];
        (*run(host))[0] = cell + u64::from(layout.size);
        words.enumerate().for_each(|(index, word)| (cell as *mut u64).add(index).write(word));
        cell + u64::from(layout.tag.bits)
    }
}

struct FrameSlots(*const [u64]);

impl Deref for FrameSlots {
    type Target = [u64];

    #[inline(always)]
    fn deref(&self) -> &[u64] {
        // SAFETY: the slots are in the current frame, and are read before the instruction sets any.
        unsafe { &*self.0 }
    }
}

impl<'a, L: Language> Machine<L> for Concrete<'a, L> {
    type Word = u64;

    const RECORDING: bool = false;

    #[inline(always)]
    fn host(&mut self) -> &mut L {
        self.host
    }

    #[inline(always)]
    fn out_of_line<R>(&mut self, body: impl FnOnce(&mut Self) -> R) -> R {
        #[inline(never)]
        fn call<M, R>(machine: &mut M, body: impl FnOnce(&mut M) -> R) -> R {
            body(machine)
        }
        // SAFETY: `self` is not used while its copy is, and neither has anything to drop.
        let mut copy = unsafe { std::ptr::read(self) };
        let result = call(&mut copy, body);
        (self.site, self.frame) = (copy.site, copy.frame);
        result
    }

    #[inline(always)]
    fn assume(&mut self, _: u64) {}

    #[inline(always)]
    fn constant(&mut self, bits: u64) -> u64 {
        bits
    }

    #[inline(always)]
    fn float_constant(&mut self, number: f64) -> u64 {
        number.to_bits()
    }

    #[inline(always)]
    fn peek(&self, word: u64) -> u64 {
        word
    }

    #[inline(always)]
    fn is_constant(&self, _: u64) -> bool {
        true
    }

    #[inline(always)]
    fn promote(&mut self, word: u64) -> u64 {
        word
    }

    #[inline(always)]
    fn misses(&self) -> u32 {
        0
    }

    #[inline(always)]
    fn postpone(&mut self, _: &'static str) -> Step {
        Ok(())
    }

    #[inline(always)]
    fn leave_to_interpreter(&mut self) -> Step {
        Ok(())
    }

    #[inline(always)]
    fn suspend(&mut self) -> Step {
        self.publish();
        self.stop(Next::Suspended)
    }

    #[inline(always)]
    fn test(&mut self, condition: Condition, a: u64, b: u64) -> bool {
        condition.apply(a, b)
    }

    #[inline(always)]
    fn has_tag(&mut self, word: u64, tag: &'static Tag) -> bool {
        tag.matches(word)
    }

    #[inline(always)]
    fn unary(&mut self, op: Unary, a: u64) -> u64 {
        op.apply(a)
    }

    #[inline(always)]
    fn binary(&mut self, op: Binary, a: u64, b: u64) -> u64 {
        op.apply(a, b)
    }

    #[inline(always)]
    fn checked(&mut self, op: Checked, a: u64, b: u64) -> Option<u64> {
        op.apply(a, b)
    }

    #[inline(always)]
    fn load(&mut self, field: &'static Field, base: u64, index: Option<u64>) -> u64 {
        // SAFETY: a language names only fields that exist.
        unsafe { field.read(base, index.unwrap_or(0)) }
    }

    #[inline(always)]
    fn store(&mut self, field: &'static Field, base: u64, index: Option<u64>, value: u64) {
        // SAFETY: a language names only fields that exist.
        unsafe { field.write(base, index.unwrap_or(0), value) };
        if field.barrier && self.host.barrier().is_some_and(|barrier| !barrier.exempt.matches(value)) {
            self.host.note_store(field.address(base, index.unwrap_or(0)) as usize);
        }
    }

    #[inline(always)]
    fn allocate(&mut self, layout: Layout, words: &[u64]) -> u64 {
        allocate(self.host, layout, words.iter().copied())
    }

    #[inline(always)]
    fn call(&mut self, helper: &'static Helper<L>, _: u32, args: &[u64]) -> u64 {
        self.publish();
        (helper.function)(self.host, args.into())
    }

    #[inline(always)]
    fn code(&self) -> CodeRef<L> {
        CodeRef::at(self.header().code as u64)
    }

    #[inline(always)]
    fn pc(&self) -> usize {
        self.code().pc_of(self.site as usize)
    }

    #[inline(always)]
    fn get(&mut self, slot: Slot) -> u64 {
        // SAFETY: a language names only slots of the frame.
        unsafe { *Frame::slots(self.frame).add(slot.into()) }
    }

    #[inline(always)]
    fn set(&mut self, slot: Slot, word: u64) {
        // SAFETY: a language names only slots of the frame.
        unsafe { *Frame::slots(self.frame).add(slot.into()) = word }
    }

    #[inline(always)]
    fn slots(&mut self, first: Slot, count: usize) -> impl Deref<Target = [u64]> + use<'a, L> {
        FrameSlots(std::ptr::slice_from_raw_parts(Frame::slots(self.frame).wrapping_add(first.into()), count))
    }

    #[inline(always)]
    fn advance(&mut self) -> Step {
        self.jump(1)
    }

    #[inline(always)]
    fn jump(&mut self, offset: i32) -> Step {
        self.site = self.site.wrapping_offset(offset as isize);
        Ok(())
    }

    #[inline(always)]
    fn loop_back(&mut self, offset: i32) -> Step {
        self.jump(offset)?;
        if self.heat().get() <= 0 {
            self.publish();
            return self.stop(Next::HotLoop);
        }
        Ok(())
    }

    #[inline(always)]
    fn can_call(&mut self) -> bool {
        self.can_call_from(self.nesting())
    }

    #[inline(always)]
    fn has_room(&mut self, levels: u16) -> bool {
        self.host.stack().has_room(levels)
    }

    #[inline(always)]
    fn pass(&mut self, parameter: usize, word: u64) {
        // SAFETY: as for `push_frame`.
        unsafe { *Frame::slots(self.header().end.cast()).add(parameter) = word }
    }

    #[inline(always)]
    fn call_code(&mut self, code: u64, _: usize) -> Step {
        let code = CodeRef::<L>::at(code);
        let (caller, site) = (self.frame, self.site);
        self.push_frame(code, self.nesting());
        let next = match crate::driver::after_entering(code) {
            Next::Interpret if !code.runs_as_baseline.get() => return Ok(()),
            Next::Interpret => crate::driver::enter_baseline(self.host, code),
            next => next,
        };
        match next {
            Next::Returned(result) if self.host.stack().top == caller => {
                (self.frame, self.site) = (caller, site);
                self.resume(result)
            }
            next => self.stop(next),
        }
    }

    #[inline(always)]
    fn call_out(&mut self, helper: &'static Helper<L>, args: &[u64]) -> Step {
        self.publish();
        let nesting = self.nesting();
        self.header().depth += nesting;
        let result = (helper.function)(self.host, args.into());
        self.header().depth -= nesting;
        self.resume(result)
    }

    #[inline(always)]
    fn leave(&mut self, result: Option<u64>) -> Step {
        // Baseline code may be waiting for the result, even if it has been patched since.
        if !self.pop_frame() || matches!(self.code().baseline.get(), Some(Some(_))) {
            return self.stop(Next::Returned(result.unwrap_or(FAILED)));
        }
        let instruction = self.instruction();
        L::resume(self, instruction, result)
    }
}
