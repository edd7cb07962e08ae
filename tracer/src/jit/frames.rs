//! A view of the whole call stack, with the frames that compiled code never made.

use crate::stack::{HOST, NATIVE};
use crate::{CodeRef, Language};
use smallvec::{SmallVec, smallvec};

/// Most frames fit without an allocation, and a view is still small enough to be moved inline.
pub type FrameWords = SmallVec<[u64; 10]>;

pub enum FrameView<L: Language> {
    Host {
        label: usize,
        words: FrameWords,
    },
    /// Only the slots that are live at `pc` mean anything.
    Code {
        code: CodeRef<L>,
        pc: usize,
        slots: FrameWords,
    },
}

/// The frames, innermost first. Objects that compiled code has not built are copies made for this view, and
/// nothing in it is a root.
pub fn frames<L: Language>(host: &mut L) -> Vec<FrameView<L>> {
    innermost_frames(host, usize::MAX)
}

/// The first `count` of `frames`, or a few more.
pub fn innermost_frames<L: Language>(host: &mut L, count: usize) -> Vec<FrameView<L>> {
    let (mut views, mut passed) = (Vec::with_capacity(count.min(32)), 0);
    while views.len() < count {
        let frames = host.stack().frames().skip(passed).take(count);
        let frames: SmallVec<[_; 16]> =
            frames.map(|(frame, words)| (frame.code, frame.place, &raw const *words)).collect();
        if frames.is_empty() {
            break;
        }
        passed += frames.len();
        add_views(host, &frames, count, &mut views);
    }
    views
}

fn add_views<L: Language>(
    host: &mut L,
    frames: &[(usize, usize, *const [u64])],
    count: usize,
    views: &mut Vec<FrameView<L>>,
) {
    for &(code, place, words) in frames {
        if views.len() >= count {
            break;
        }
        // SAFETY: making views pops no frame.
        let words = FrameWords::from_slice(unsafe { &*words });
        match code {
            HOST => views.push(FrameView::Host { label: place, words }),
            NATIVE => add_native_run(host, place, words[0] as usize, count, views),
            _ => {
                let code = CodeRef::at(code as u64);
                views.push(FrameView::Code { code, pc: code.pc_of(place), slots: words });
            }
        }
    }
}

fn add_native_run<L: Language>(
    host: &mut L,
    mut stack_pointer: usize,
    mut return_address: usize,
    count: usize,
    views: &mut Vec<FrameView<L>>,
) {
    let mut words = Vec::new();
    while let Some(&exit) = host.jit().call_sites.get(&return_address).filter(|_| views.len() < count) {
        let exit = host.jit().exit(exit);
        // SAFETY: the return address shows that the frame is at the call before this exit.
        unsafe { exit.recipe.gather(host, &[], stack_pointer, exit.frame_size, &mut words) };
        let (mut values, first) =
            (exit.recipe.values.iter().skip(1).map(|source| source.read(&words)), views.len());
        for &(code, pc) in exit.place.position.frames() {
            let mut slots: FrameWords = smallvec![0; code.frame_size];
            code.analysis().live_slots(pc).zip(&mut values).for_each(|(slot, word)| slots[slot] = word);
            views.push(FrameView::Code { code, pc, slots });
        }
        views[first..].reverse();
        stack_pointer += exit.frame_size as usize;
        // SAFETY: the top word of a frame is its return address.
        return_address = unsafe { *((stack_pointer - 8) as *const usize) };
    }
}
