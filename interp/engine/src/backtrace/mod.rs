//! The frames that Lisp can see.
//!
//! Bytecode pushes no record for a call of bytecode: that is read off the caller's instruction. Code from the built-in
//! compiler pushes none for its forms either: those are read off its source map, so that a warm function shows the
//! frames that a cold one does.

mod direct_calls;
mod exits;
mod host;
mod places;
mod variables;
mod walk;

use crate::bytecode::checkpoints;
use crate::prelude::*;
pub(crate) use exits::FLAGGED;
pub(crate) use host::HostFrame;
use lisp_bytecode::source_map::SiteId;
pub use places::Place;
use std::ops::ControlFlow;
use tracer::{CodeRef, FrameView, Frames};
pub use walk::BacktraceStart;
use walk::Walk;

/// The opcodes that Emacs shows by name when they fail.
pub(crate) const NAMED_OPCODES: [&str; 8] = ["car", "cdr", "nth", "elt", "aref", "aset", "setcar", "setcdr"];

#[derive(Clone, Copy)]
struct Frame {
    is_evaluated: bool,
    function: Value,
    arguments: Value,
    /// The index of the view that it was read off.
    view: usize,
    /// If it stands for a form of compiled source whose arguments are not evaluated.
    site: Option<SiteId>,
}

/// The innermost form that compiled source is itself running, given the form that the evaluator has taken over from it.
fn site_of(code: CodeRef<Vm>, pc: usize, taken_over: Option<Value>) -> SiteId {
    let (Some(source), site) = (&code.data.source, code.data.origins[pc]) else { return 0 };
    let Some(taken_over) = taken_over else { return site };
    source
        .enclosing(site)
        .find(|&site| source[site].form == taken_over)
        .map_or(site, |site| source[site].parent)
}

/// A definition, if it is a closure that has this code.
fn closure_with_code(definition: Value, code: CodeRef<Vm>) -> Option<Closure> {
    definition.as_closure().filter(|closure| closure.link_slot().get(0).bits() == code.owner)
}

/// No Lisp runs during this, and so nothing is collected.
#[inline(always)]
fn walk_views<R>(
    vm: &mut Leaf,
    visit: impl FnMut(&Vm, tracer::LiveFrame<Vm>) -> ControlFlow<R>,
) -> ControlFlow<R> {
    tracer::walk_frames(vm.host(), visit)
}

/// The stack at one moment. Its values are not roots: use it before the next safepoint.
///
/// Its methods count frames from the innermost.
pub struct Backtrace {
    /// Its views are reversed: outermost first, as the frames are.
    stack: Frames<Vm>,
    frames: Vec<Frame>,
}

impl Backtrace {
    pub fn of(vm: &mut Leaf) -> Backtrace {
        let (mut stack, mut frames) = (Frames::default(), Vec::new());
        let mut walk = Walk::new(BacktraceStart::default(), |_: &Leaf, frame| {
            frames.push(frame);
            ControlFlow::<()>::Continue(())
        });
        _ = walk_views(vm, |vm, view| {
            stack.add(&view);
            walk.add_view(vm, view)
        });
        _ = walk.finish(vm);
        stack.views.reverse();
        frames.reverse();
        frames.iter_mut().for_each(|frame| frame.view = stack.views.len() - 1 - frame.view);
        Backtrace { stack, frames }
    }

    /// Shows `visit` each frame from `start` outward, until it breaks. It gets what the function of `mapbacktrace` does.
    #[inline(always)]
    pub fn visit<R>(
        vm: &mut Leaf,
        start: BacktraceStart,
        mut visit: impl FnMut([Value; 4]) -> ControlFlow<R>,
    ) -> ControlFlow<R> {
        let row = |frame: Frame, flags| [frame.is_evaluated.into(), frame.function, frame.arguments, flags];
        // A flag knows its frame by how many lie outside it.
        if vm.has_flagged_frames() {
            let (all, flags) = (Backtrace::of(vm), vm.list(&[quote!(vm, ":debug-on-exit"), T]));
            let mut frames = all.frames.iter().rev().enumerate().skip(all.index_of(vm, start));
            return frames.try_for_each(|(index, &frame)| {
                visit(row(frame, if all.is_flagged(vm, index) { vm.list_of(flags.items()) } else { NIL }))
            });
        }
        let mut walk = Walk::new(start, |_: &Leaf, frame| visit(row(frame, NIL)));
        walk_views(
            vm,
            #[inline(always)]
            |vm, view| walk.add_view(vm, view),
        )?;
        walk.finish(vm)
    }

    /// It is past the end if there is no such frame.
    pub fn index_of(&self, vm: &Leaf, start: BacktraceStart) -> usize {
        let is_first = |frame: &Frame| start.admits(vm.indirect_function(frame.function));
        self.frames.iter().rev().position(is_first).unwrap_or(self.frames.len()) + start.skipped
    }

    #[inline]
    fn host(&self, view: usize) -> Option<HostFrame<'_>> {
        match self.stack.views.get(view)? {
            FrameView::Host { label, words } => {
                Some(HostFrame::new(*label, &self.stack.words[words.clone()]))
            }
            FrameView::Code { .. } => None,
        }
    }

    #[inline]
    fn code(&self, view: usize) -> Option<(CodeRef<Vm>, usize, &[u64])> {
        match self.stack.views.get(view)? {
            FrameView::Code { code, pc, slots } => Some((*code, *pc, &self.stack.words[slots.clone()])),
            FrameView::Host { .. } => None,
        }
    }

    /// The form that the evaluator is running for a view whose code went stale.
    #[inline]
    fn taken_over(&self, view: usize) -> Option<Value> {
        let (code, pc, _) = self.code(view)?;
        checkpoints::evaluated_form(code, pc)
            .filter(|&form| self.host(view + 1).and_then(HostFrame::form) == Some(form))
    }

    /// The innermost form that a view of compiled source is itself running.
    fn site_in(&self, view: usize) -> SiteId {
        self.code(view).map_or(0, |(code, pc, _)| site_of(code, pc, self.taken_over(view)))
    }

    /// The frame that a view of code runs in: the call of its function, or the form of its loop.
    fn frame_around(&self, view: usize) -> Option<Frame> {
        self.frames[..self.frames.partition_point(|frame| frame.view < view)].last().copied()
    }

    #[inline]
    fn frame(&self, index: usize) -> Option<Frame> {
        self.frames.iter().rev().nth(index).copied()
    }

    /// The frames, innermost first, as a list of (EVALUATED FUNCTION . ARGUMENTS).
    pub fn to_list(&self, vm: &Leaf) -> Value {
        self.frames.iter().fold(NIL, |outer, &frame| {
            let call = vm.cons(frame.function, frame.arguments);
            vm.cons(vm.cons(frame.is_evaluated, call), outer)
        })
    }
}

impl Vm {
    pub fn backtrace(&mut self) -> Value {
        Backtrace::of(self).to_list(self)
    }
}
