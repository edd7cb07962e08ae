//! A view of the whole call stack, with the frames that compiled code never made.

use super::exit::{Recipe, Source};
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
}

impl<L: Language> Default for Frames<L> {
    fn default() -> Self {
        Frames { views: Vec::new(), words: Vec::new() }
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
        self.words.clear();
        const WORDS_PER_FRAME: usize = 12;
        let room = count.min(host.stack().depth() as usize);
        self.views.reserve(room);
        self.words.reserve(WORDS_PER_FRAME * room);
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
            let range = self.words.len()..self.words.len() + words.len();
            self.words.extend_from_slice(words);
            self.views.push(if code == HOST {
                FrameView::Host { label: place, words: range }
            } else {
                let code = CodeRef::at(code as u64);
                FrameView::Code { code, pc: code.pc_of(place), slots: range }
            });
        }
    }

    fn add_native_run(
        &mut self,
        host: &mut L,
        mut stack_pointer: usize,
        mut return_address: usize,
        count: usize,
    ) {
        let mut gathered = Vec::new();
        while let Some(&exit) =
            host.jit().call_sites.get(&return_address).filter(|_| self.views.len() < count)
        {
            let exit = host.jit().exit(exit);
            let Recipe { inputs, objects, values } = &exit.recipe;
            if !objects.is_empty() {
                // SAFETY: the return address shows that the frame is at the call before this exit.
                unsafe { exit.recipe.gather(host, &[], stack_pointer, exit.frame_size, &mut gathered) };
            }
            let read = |source: Source| match source {
                // SAFETY: as above.
                Source::Word(index) if objects.is_empty() => unsafe {
                    inputs[index as usize].read(&[], stack_pointer, exit.frame_size)
                },
                _ => source.read(&gathered),
            };
            let mut end = values.len() - usize::from(exit.place.has_result);
            let wanted = exit.place.position.frames().iter().rev().take(count - self.views.len());
            let mut start = self.words.len();
            self.words.resize(start + wanted.clone().map(|(code, _)| code.frame_size).sum::<usize>(), 0);
            for &(code, pc) in wanted {
                let slots = start..start + code.frame_size;
                start = slots.end;
                end -= code.analysis().live_slots(pc).count();
                for (slot, &source) in code.analysis().live_slots(pc).zip(&values[end..]) {
                    self.words[slots.start + slot] = read(source);
                }
                self.views.push(FrameView::Code { code, pc, slots });
            }
            stack_pointer += exit.frame_size as usize;
            // SAFETY: the top word of a frame is its return address.
            return_address = unsafe { *((stack_pointer - 8) as *const usize) };
        }
    }
}
