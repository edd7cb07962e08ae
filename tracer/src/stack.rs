//! The call stack that the interpreter, its host and compiled code share.
//!
//! A frame is a header and its slots. Interpreted frames run a `Code`; host frames are words that the language
//! records for its own calls; a native frame stands for a whole run of machine-code frames on the CPU's stack.

use crate::memory::Reservation;
use std::io;

#[repr(C)]
pub(crate) struct Frame {
    pub previous: *mut Frame,
    /// The address of a `Code`, or `HOST` or `NATIVE`.
    pub code: usize,
    /// The current instruction, the host's label, or the stack pointer at a native run's last call.
    pub place: usize,
    pub depth: i64,
    pub end: *mut u64,
}

pub(crate) const HOST: usize = 0;
/// Its one slot holds the return address of the run's last call. That is zero if the run is empty, and the
/// frame only separates two runs of the interpreter.
pub(crate) const NATIVE: usize = 1;

impl Frame {
    #[inline(always)]
    pub(crate) fn slots(frame: *mut Frame) -> *mut u64 {
        frame.wrapping_add(1).cast()
    }
}

/// The deepest nesting of calls, whatever limit the language sets.
pub const MAX_DEPTH: i64 = 100_000;
/// Compiled code runs only while this many more levels fit, so that few inlined calls need a check.
pub const DEPTH_MARGIN: i64 = 64;
const SIZE: usize = 256 << 20;

#[repr(C)]
pub struct Stack {
    pub(crate) top: *mut Frame,
    pub(crate) depth_limit: i64,
    pub(crate) native_depth_limit: i64,
    pub(crate) limit: *mut u64,
    /// The frame from which the innermost run of machine code was entered.
    pub(crate) caller_of_run: *const Frame,
    /// How deep the CPU's stack lets machine code go. Only the interpreter runs beyond.
    deepest_native: i64,
    memory: Reservation,
}

impl Stack {
    pub fn new() -> io::Result<Stack> {
        Ok(Stack::in_memory(Reservation::within_limit(SIZE, 32)?, MAX_DEPTH))
    }

    /// A stack of `size` bytes, for a thread whose machine code may use `native_size` bytes of the CPU's stack.
    pub fn of_size(size: usize, native_size: usize) -> io::Result<Stack> {
        let deepest_native = native_size / crate::jit::MAX_FRAME_SIZE as usize;
        Ok(Stack::in_memory(Reservation::sparse(size)?, deepest_native as i64))
    }

    fn in_memory(memory: Reservation, deepest_native: i64) -> Stack {
        let top = memory.range().start as *mut Frame;
        let bottom =
            Frame { previous: std::ptr::null_mut(), code: HOST, place: 0, depth: 0, end: Frame::slots(top) };
        // SAFETY: the reservation is fresh, aligned and larger than a frame.
        unsafe { top.write(bottom) };
        // The other half is for the frames that a side exit rebuilds, which cannot be refused.
        let limit = (memory.range().start + memory.range().len() / 2) as *mut u64;
        let caller_of_run = std::ptr::null();
        let mut stack = Stack {
            top,
            depth_limit: 0,
            native_depth_limit: 0,
            limit,
            caller_of_run,
            deepest_native,
            memory,
        };
        stack.set_depth_limit(MAX_DEPTH);
        stack
    }

    #[inline(always)]
    pub(crate) fn top_frame(&self) -> &Frame {
        // SAFETY: `top` is always a written frame inside the reservation.
        unsafe { &*self.top }
    }

    #[inline(always)]
    pub fn depth(&self) -> i64 {
        self.top_frame().depth
    }

    /// Moves the top frame so many levels deeper, for the calls that the host makes until it moves the frame back.
    #[inline(always)]
    pub fn deepen(&mut self, levels: i64) {
        // SAFETY: `top` is always a written frame inside the reservation.
        unsafe { (*self.top).depth += levels };
    }

    /// Whether the top frame may be a unit's.
    #[inline(always)]
    pub(crate) fn has_margin(&self) -> bool {
        self.depth() < self.native_depth_limit
    }

    /// Whether the depth limit allows so many levels beyond the top frame.
    #[inline(always)]
    pub fn has_room(&self, levels: u16) -> bool {
        self.depth() + i64::from(levels) <= self.depth_limit
    }

    pub fn depth_limit(&self) -> i64 {
        self.depth_limit
    }

    /// Running traces do not notice. If the new limit is within `DEPTH_MARGIN`, invalidate them.
    pub fn set_depth_limit(&mut self, limit: i64) {
        self.depth_limit = limit.min(MAX_DEPTH);
        self.native_depth_limit = self.depth_limit.min(self.deepest_native) - DEPTH_MARGIN;
    }

    /// Where the next frame goes. It is in the reservation, since the top frame was pushed below the limit.
    #[inline(always)]
    pub(crate) fn next_frame(&self) -> *mut Frame {
        self.top_frame().end.cast()
    }

    /// A signal handler that samples the stack must never find a frame that is half written.
    #[inline(always)]
    pub(crate) fn set_top(&mut self, frame: *mut Frame) {
        std::sync::atomic::compiler_fence(std::sync::atomic::Ordering::Release);
        self.top = frame;
    }

    /// Pushes a frame whose slots hold whatever was there.
    #[inline(always)]
    pub(crate) fn push(&mut self, code: usize, place: usize, depth: i64, slots: usize) -> *mut Frame {
        let frame = self.next_frame();
        let end = Frame::slots(frame).wrapping_add(slots);
        // SAFETY: calls stop at the limit, and half of the reservation lies beyond it.
        unsafe { frame.write(Frame { previous: self.top, code, place, depth, end }) };
        self.set_top(frame);
        frame
    }

    #[inline(always)]
    pub(crate) fn push_native(&mut self, stack_pointer: usize, return_address: usize, depth: i64) {
        let frame = self.push(NATIVE, stack_pointer, depth, 1);
        // SAFETY: the frame has one slot.
        unsafe { Frame::slots(frame).write(return_address as u64) };
    }

    #[inline(always)]
    pub(crate) fn pop(&mut self) {
        self.top = self.top_frame().previous;
    }

    /// The frames from the top down, but for the bottom one, which is empty.
    pub(crate) fn frames(&self) -> impl Iterator<Item = (&Frame, &[u64])> {
        // SAFETY: each frame links to a live one below it, and its slots run up to its `end`.
        unsafe {
            std::iter::successors(Some(self.top), |&frame| Some((*frame).previous))
                .take_while(|&frame| !(*frame).previous.is_null())
                .map(|frame| {
                    let slots = Frame::slots(frame);
                    (&*frame, std::slice::from_raw_parts(slots, (*frame).end.offset_from_unsigned(slots)))
                })
        }
    }

    /// The label and the words of each frame from the top down, for as long as they are host frames.
    pub fn host_frames(&self) -> impl Iterator<Item = (usize, &[u64])> {
        self.frames().take_while(|(frame, _)| frame.code == HOST).map(|(frame, words)| (frame.place, words))
    }

    /// The same of every host frame, whatever lies between them.
    pub fn all_host_frames(&self) -> impl Iterator<Item = (usize, &[u64])> {
        self.frames().filter(|(frame, _)| frame.code == HOST).map(|(frame, words)| (frame.place, words))
    }

    /// Pushes a host frame of `first` and then `rest`, unless that exceeds the depth limit or the stack.
    #[inline(always)]
    #[must_use]
    pub fn push_host<const N: usize>(
        &mut self,
        label: usize,
        first: [u64; N],
        rest: impl ExactSizeIterator<Item = u64>,
    ) -> bool {
        let (frame, depth, len) = (self.top_frame().end.cast::<Frame>(), self.depth() + 1, rest.len());
        let slots = Frame::slots(frame);
        let end = slots.wrapping_add(N + len);
        if depth > self.depth_limit || end > self.limit {
            return false;
        }
        // SAFETY: the frame and its `N + len` slots lie between the top frame and the limit.
        unsafe {
            frame.write(Frame { previous: self.top, code: HOST, place: label, depth, end });
            slots.cast::<[u64; N]>().write(first);
            rest.take(len).enumerate().for_each(|(index, word)| slots.add(N + index).write(word));
        }
        self.set_top(frame);
        true
    }

    /// Adds words to the top frame, which is the host's, and gives it another label, unless that exceeds the stack.
    #[inline(always)]
    #[must_use]
    pub fn extend_host(&mut self, label: usize, words: impl ExactSizeIterator<Item = u64>) -> bool {
        let (frame, len) = (self.top_frame(), words.len());
        assert!(frame.code == HOST && !frame.previous.is_null(), "the top frame is the host's");
        let (first, end) = (frame.end, frame.end.wrapping_add(len));
        if end > self.limit {
            return false;
        }
        // SAFETY: the `len` words lie between the top frame and the limit.
        unsafe {
            words.take(len).enumerate().for_each(|(index, word)| first.add(index).write(word));
            std::sync::atomic::compiler_fence(std::sync::atomic::Ordering::Release);
            ((*self.top).end, (*self.top).place) = (end, label);
        }
        true
    }

    /// Pops the frame that `push_host` pushed last.
    #[inline(always)]
    pub fn pop_host(&mut self) {
        let frame = self.top_frame();
        assert!(frame.code == HOST && !frame.previous.is_null(), "host frames are popped in order");
        self.top = frame.previous;
    }

    /// Every word of every frame, stale slots and headers included: roots for a conservative collector.
    pub fn words(&self) -> &[u64] {
        let start = self.memory.range().start as *const u64;
        // SAFETY: the frames are contiguous from the start of the reservation, which is always initialized.
        unsafe { std::slice::from_raw_parts(start, self.top_frame().end.offset_from_unsigned(start)) }
    }
}
