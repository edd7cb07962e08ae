//! A view of the whole call stack, with the frames that compiled code never made.

use super::rebuild::{Plan, Remains};
use crate::backend::Register;
use crate::stack::{Frame, HOST, NATIVE};
use crate::{CodeRef, Language};
use std::ops::Range;

/// Its ranges are of `Frames::words`.
pub enum FrameView<L: Language> {
    Host {
        label: usize,
        words: Range<usize>,
    },
    /// Only the slots that are live at `pc` mean anything.
    Code {
        code: CodeRef<L>,
        pc: usize,
        slots: Range<usize>,
    },
}

/// Objects that compiled code has not built are copies made for this, and nothing in it is a root.
pub struct Frames<L: Language> {
    /// Innermost first.
    pub views: Vec<FrameView<L>>,
    pub words: Vec<u64>,
    /// How many of the words belong to views. The rest are room.
    used: usize,
}

impl<L: Language> Default for Frames<L> {
    fn default() -> Self {
        Frames { views: Vec::new(), words: Vec::new(), used: 0 }
    }
}

pub fn frames<L: Language>(host: &mut L) -> Frames<L> {
    let mut frames = Frames::default();
    frames.read_innermost(host, usize::MAX);
    frames
}

impl<L: Language> Frames<L> {
    /// Replaces the contents by the first `count` of `frames`.
    pub fn read_innermost(&mut self, host: &mut L, count: usize) {
        self.views.clear();
        self.views.reserve(count.min(host.stack().depth() as usize));
        self.used = 0;
        let mut next = host.stack().top;
        while self.views.len() < count {
            // SAFETY: each frame links to a live one below it, its slots run up to its `end`, and making views pops none.
            let (&Frame { previous, code, place, .. }, words) = unsafe {
                let slots = Frame::slots(next);
                (&*next, std::slice::from_raw_parts(slots, (*next).end.offset_from_unsigned(slots)))
            };
            if previous.is_null() {
                break;
            }
            next = previous;
            if code == NATIVE {
                self.add_native_run(host, place, words[0] as usize, count);
                continue;
            }
            let range = self.take_words(words.len());
            self.words[range.clone()].copy_from_slice(words);
            self.views.push(if code == HOST {
                FrameView::Host { label: place, words: range }
            } else {
                let code = CodeRef::at(code as u64);
                FrameView::Code { code, pc: code.pc_of(place), slots: range }
            });
        }
    }

    /// The next `count` words, which hold whatever they held.
    #[inline(always)]
    pub(super) fn take_words(&mut self, count: usize) -> Range<usize> {
        const LEAST: usize = 256;
        self.used += count;
        if self.used > self.words.len() {
            self.words.resize((2 * self.used).max(LEAST), 0);
        }
        self.used - count..self.used
    }

    fn add_native_run(
        &mut self,
        host: &mut L,
        mut stack_pointer: usize,
        mut return_address: usize,
        count: usize,
    ) {
        let (mut gathered, mut site) = (Vec::new(), None);
        while self.views.len() < count {
            // The frames of a recursion are all at one call.
            if site.as_ref().is_none_or(|(address, _)| *address != return_address) {
                let Some(&exit) = host.jit().call_sites.get(&return_address) else { return };
                site = Some((return_address, host.jit().exit(exit)));
            }
            let Some((_, exit)) = &site else { return };
            let plan = exit.plan.get_or_init(|| Plan::of(exit));
            if plan.has_objects {
                // SAFETY: the return address shows that the frame is at the call before this exit.
                unsafe { exit.recipe.gather(host, &[], stack_pointer, exit.frame_size, &mut gathered) };
            }
            // SAFETY: as above. At a call only its result would be in a register.
            let remains = unsafe { Remains::new(&[0; Register::COUNT], stack_pointer, &gathered) };
            plan.add_views(self, &remains, count);
            stack_pointer += exit.frame_size as usize;
            // SAFETY: the top word of a frame is its return address.
            return_address = unsafe { *((stack_pointer - 8) as *const usize) };
        }
    }
}
