//! Views of the call stack, with the frames that compiled code never made.

use super::exit::Exit;
use super::rebuild::{Plan, PlannedFrame, PlannedSlots, Remains};
use crate::backend::Register;
use crate::stack::{Frame, HOST, NATIVE};
use crate::{CodeRef, Jit, Language};
use std::ops::{ControlFlow, Range};
use std::rc::Rc;

/// A frame where it lies. Objects that compiled code has not built are copies made for this.
pub enum LiveFrame<'a, L: Language> {
    Host { label: usize, words: &'a [u64] },
    Code { code: CodeRef<L>, pc: usize, slots: LiveSlots<'a> },
}

/// Only the slots that are live at the frame's pc mean anything.
pub enum LiveSlots<'a> {
    Interpreted(&'a [u64]),
    Compiled(PlannedSlots<'a>),
}

impl LiveSlots<'_> {
    #[inline(always)]
    pub fn get(&self, slot: usize) -> u64 {
        match self {
            LiveSlots::Interpreted(words) => words[slot],
            LiveSlots::Compiled(slots) => slots.get(slot),
        }
    }
}

/// Shows `visit` each frame, innermost first, until it breaks.
#[inline(always)]
pub fn walk_frames<L: Language, R>(
    host: &mut L,
    mut visit: impl FnMut(&L, LiveFrame<L>) -> ControlFlow<R>,
) -> ControlFlow<R> {
    let mut next = host.stack().top;
    loop {
        // SAFETY: each frame links to a live one below it, and its slots run up to its `end`. `visit` cannot pop any.
        let (&Frame { previous, code, place, .. }, words) = unsafe {
            let slots = Frame::slots(next);
            (&*next, std::slice::from_raw_parts(slots, (*next).end.offset_from_unsigned(slots)))
        };
        if previous.is_null() {
            return ControlFlow::Continue(());
        }
        next = previous;
        match code {
            NATIVE => walk_native_run(host, place, words[0] as usize, &mut visit)?,
            HOST => visit(host, LiveFrame::Host { label: place, words })?,
            _ => {
                let code = CodeRef::at(code as u64);
                visit(
                    host,
                    LiveFrame::Code { code, pc: code.pc_of(place), slots: LiveSlots::Interpreted(words) },
                )?
            }
        }
    }
}

/// What a walk needs to know of a call in machine code.
struct CallSite<L: Language> {
    frames: Box<[PlannedFrame<L>]>,
    frame_size: u32,
    /// The exit after the call, if it has objects to build.
    builder: Option<Rc<Exit<L>>>,
}

/// The sites that walks have met, by their return addresses. It is emptied whenever machine code is freed.
pub(super) struct SeenSites<L: Language>(Vec<(usize, Option<Rc<CallSite<L>>>)>);

impl<L: Language> Default for SeenSites<L> {
    fn default() -> Self {
        SeenSites(Vec::new())
    }
}

impl<L: Language> Jit<L> {
    const SEEN_SITES: usize = 1024;

    /// There is none where a run of machine code was entered.
    #[inline(always)]
    fn call_site(&mut self, return_address: usize) -> Option<Rc<CallSite<L>>> {
        match self.seen_sites.0.get(return_address % Self::SEEN_SITES) {
            Some((address, site)) if *address == return_address => site.clone(),
            _ => self.find_call_site(return_address),
        }
    }

    #[cold]
    fn find_call_site(&mut self, return_address: usize) -> Option<Rc<CallSite<L>>> {
        let site = self.call_sites.get(&return_address).map(|&exit| {
            let exit = self.exit(exit);
            let plan = exit.plan.get_or_init(|| Plan::of(&exit));
            let builder = plan.has_objects.then(|| exit.clone());
            Rc::new(CallSite { frames: plan.frames(), frame_size: exit.frame_size, builder })
        });
        self.seen_sites.0.resize(Self::SEEN_SITES, (0, None));
        self.seen_sites.0[return_address % Self::SEEN_SITES] = (return_address, site.clone());
        site
    }
}

#[inline(always)]
fn walk_native_run<L: Language, R>(
    host: &mut L,
    mut stack_pointer: usize,
    mut return_address: usize,
    visit: &mut impl FnMut(&L, LiveFrame<L>) -> ControlFlow<R>,
) -> ControlFlow<R> {
    let mut gathered = Vec::new();
    while let Some(site) = host.jit().call_site(return_address) {
        if let Some(exit) = &site.builder {
            // SAFETY: the return address shows that the frame is at the call before this exit.
            unsafe { exit.recipe.gather(host, &[], stack_pointer, site.frame_size, &mut gathered) };
        }
        // SAFETY: as above. At a call only its result would be in a register.
        let remains = unsafe { Remains::new(&[0; Register::COUNT], stack_pointer, &gathered) };
        for frame in &site.frames {
            let slots = LiveSlots::Compiled(frame.slots(&remains));
            visit(host, LiveFrame::Code { code: frame.code, pc: frame.pc, slots })?;
        }
        stack_pointer += site.frame_size as usize;
        // SAFETY: the top word of a frame is its return address.
        return_address = unsafe { *((stack_pointer - 8) as *const usize) };
    }
    ControlFlow::Continue(())
}

/// A copy of a `LiveFrame`. Its ranges are of `Frames::words`.
pub enum FrameView<L: Language> {
    Host { label: usize, words: Range<usize> },
    Code { code: CodeRef<L>, pc: usize, slots: Range<usize> },
}

/// A copy of the whole stack. Nothing in it is a root.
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

impl<L: Language> Frames<L> {
    /// Adds the next frame outward.
    pub fn add(&mut self, frame: &LiveFrame<L>) {
        let start = self.words.len();
        self.views.push(match *frame {
            LiveFrame::Host { label, words } => {
                self.words.extend(words);
                FrameView::Host { label, words: start..self.words.len() }
            }
            LiveFrame::Code { code, pc, ref slots } => {
                self.words.extend((0..code.frame_size).map(|slot| slots.get(slot)));
                FrameView::Code { code, pc, slots: start..self.words.len() }
            }
        });
    }
}

pub fn frames<L: Language>(host: &mut L) -> Frames<L> {
    let mut frames = Frames::default();
    _ = walk_frames(host, |_, frame| {
        frames.add(&frame);
        ControlFlow::<()>::Continue(())
    });
    frames
}
