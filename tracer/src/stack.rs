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
    /// The current instruction, the host's label, or where a native run's last return address is.
    pub place: usize,
    pub depth: i64,
    pub end: *mut u64,
}

pub(crate) const HOST: usize = 0;

impl Frame {
    #[inline(always)]
    pub(crate) fn slots(frame: *mut Frame) -> *mut u64 {
        frame.wrapping_add(1).cast()
    }
}

/// The deepest nesting of calls, whatever limit the language sets.
pub const MAX_DEPTH: i64 = 100_000;
const SIZE: usize = 256 << 20;

#[repr(C)]
pub struct Stack {
    pub(crate) top: *mut Frame,
    pub(crate) depth_limit: i64,
    pub(crate) limit: *mut u64,
    memory: Reservation,
}

impl Stack {
    pub fn new() -> io::Result<Stack> {
        let memory = Reservation::within_limit(SIZE, 32)?;
        let top = memory.range().start as *mut Frame;
        let bottom =
            Frame { previous: std::ptr::null_mut(), code: HOST, place: 0, depth: 0, end: Frame::slots(top) };
        // SAFETY: the reservation is fresh, aligned and larger than a frame.
        unsafe { top.write(bottom) };
        // The other half is for the frames that a side exit rebuilds, which cannot be refused.
        let limit = (memory.range().start + memory.range().len() / 2) as *mut u64;
        Ok(Stack { top, depth_limit: MAX_DEPTH, limit, memory })
    }

    #[inline(always)]
    fn top_frame(&self) -> &Frame {
        // SAFETY: `top` is always a written frame inside the reservation.
        unsafe { &*self.top }
    }

    #[inline(always)]
    pub fn depth(&self) -> i64 {
        self.top_frame().depth
    }

    pub fn depth_limit(&self) -> i64 {
        self.depth_limit
    }

    pub fn set_depth_limit(&mut self, limit: i64) {
        self.depth_limit = limit.min(MAX_DEPTH);
    }

    /// Pushes a host frame of `first` and then `rest`, unless that exceeds the depth limit or the stack.
    #[inline(always)]
    #[must_use]
    pub fn push_host(&mut self, label: usize, first: u64, rest: impl ExactSizeIterator<Item = u64>) -> bool {
        let (frame, depth, len) = (self.top_frame().end.cast::<Frame>(), self.depth() + 1, rest.len());
        let slots = Frame::slots(frame);
        let end = slots.wrapping_add(1 + len);
        if depth > self.depth_limit || end > self.limit {
            return false;
        }
        // SAFETY: the frame and its `1 + len` slots lie between the top frame and the limit.
        unsafe {
            frame.write(Frame { previous: self.top, code: HOST, place: label, depth, end });
            slots.write(first);
            rest.take(len).enumerate().for_each(|(index, word)| slots.add(1 + index).write(word));
        }
        self.top = frame;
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

    /// The label and words of each host frame, innermost first.
    pub fn host_frames(&self) -> impl Iterator<Item = (usize, &[u64])> {
        // SAFETY: each frame links to a live one below it, and its slots run up to its `end`.
        unsafe {
            std::iter::successors(Some(self.top), |&frame| Some((*frame).previous))
                .take_while(|&frame| !(*frame).previous.is_null())
                .filter(|&frame| (*frame).code == HOST)
                .map(|frame| {
                    let slots = Frame::slots(frame);
                    (
                        (*frame).place,
                        std::slice::from_raw_parts(slots, (*frame).end.offset_from_unsigned(slots)),
                    )
                })
        }
    }
}
