//! A view of the whole call stack, with the frames that compiled code never made.

use crate::stack::{HOST, NATIVE};
use crate::{CodeRef, Language};

pub enum FrameView<L: Language> {
    Host {
        label: usize,
        words: Vec<u64>,
    },
    /// Only the slots that are live at `pc` mean anything.
    Code {
        code: CodeRef<L>,
        pc: usize,
        slots: Vec<u64>,
    },
}

/// The frames, innermost first. Objects that compiled code has not built are copies made for this view, and
/// nothing in it is a root.
pub fn frames<L: Language>(host: &mut L) -> Vec<FrameView<L>> {
    let frames: Vec<_> =
        host.stack().frames().map(|(frame, words)| (frame.code, frame.place, words.to_vec())).collect();
    let mut views = Vec::with_capacity(frames.len());
    for (code, place, words) in frames {
        match code {
            HOST => views.push(FrameView::Host { label: place, words }),
            NATIVE => add_native_run(host, place, words[0] as usize, &mut views),
            _ => {
                let code = CodeRef::at(code as u64);
                views.push(FrameView::Code { code, pc: code.pc_of(place), slots: words });
            }
        }
    }
    views
}

fn add_native_run<L: Language>(
    host: &mut L,
    mut stack_pointer: usize,
    mut return_address: usize,
    views: &mut Vec<FrameView<L>>,
) {
    let mut words = Vec::new();
    while let Some(&exit) = host.jit().call_sites.get(&return_address) {
        let exit = host.jit().exit(exit);
        // SAFETY: the return address shows that the frame is at the call before this exit.
        unsafe { exit.recipe.gather(host, &[], stack_pointer, exit.frame_size, &mut words) };
        let (mut values, first) =
            (exit.recipe.values.iter().skip(1).map(|source| source.read(&words)), views.len());
        for &(code, pc) in exit.place.position.frames() {
            let mut slots = vec![0; code.frame_size];
            code.analysis().live_slots(pc).zip(&mut values).for_each(|(slot, word)| slots[slot] = word);
            views.push(FrameView::Code { code, pc, slots });
        }
        views[first..].reverse();
        stack_pointer += exit.frame_size as usize;
        // SAFETY: the top word of a frame is its return address.
        return_address = unsafe { *((stack_pointer - 8) as *const usize) };
    }
}
