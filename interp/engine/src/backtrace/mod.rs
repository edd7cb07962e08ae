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

use crate::bytecode::checkpoints;
use crate::prelude::*;
pub(crate) use exits::FLAGGED;
pub(crate) use host::HostFrame;
use lisp_bytecode::source_map::SiteId;
pub use places::Place;
use tracer::{CodeRef, FrameView};

/// The opcodes that Emacs shows by name when they fail.
const NAMED_OPCODES: [&str; 8] = ["car", "cdr", "nth", "elt", "aref", "aset", "setcar", "setcdr"];

#[derive(Clone, Copy)]
struct Frame {
    is_evaluated: bool,
    /// (FUNCTION . ARGUMENTS).
    call: Value,
    /// The index of the view that it was read off.
    view: usize,
    /// If it stands for a form of compiled source whose arguments are not evaluated.
    site: Option<SiteId>,
}

/// The stack at one moment. Its values are not roots: use it before the next safepoint.
///
/// Its methods count frames from the innermost.
pub struct Backtrace {
    /// Outermost first, as are the frames.
    views: Vec<FrameView<Vm>>,
    frames: Vec<Frame>,
}

impl Backtrace {
    pub fn of(vm: &mut Leaf) -> Backtrace {
        let views = tracer::frames(vm.host());
        Backtrace::of_views(vm, views)
    }

    /// Some of the innermost frames: as many as `is_enough` accepts, or else all. Only `frames` may be asked of it.
    pub fn innermost(
        vm: &mut Leaf,
        guess: usize,
        is_enough: impl Fn(&Leaf, &Backtrace) -> bool,
    ) -> Backtrace {
        const SPARE_VIEWS: usize = 7;
        let mut count = guess.saturating_add(guess / 4 + SPARE_VIEWS);
        loop {
            let mut views = tracer::innermost_frames(vm.host(), count);
            views.truncate(count);
            let is_whole = views.len() < count;
            let mut backtrace = Backtrace::of_views(vm, views);
            if is_whole {
                return backtrace;
            }
            // How the outermost call shows depends on the views around it.
            let unsure = backtrace.frames.iter().position(|frame| frame.is_evaluated);
            backtrace.frames.drain(..unsure.map_or(backtrace.frames.len(), |call| call + 1));
            if is_enough(vm, &backtrace) {
                return backtrace;
            }
            count = count.saturating_mul(2);
        }
    }

    fn of_views(vm: &mut Leaf, mut views: Vec<FrameView<Vm>>) -> Backtrace {
        views.reverse();
        // `next` is the form of compiled source that makes the next call.
        let (mut frames, mut next, mut calls) = (Vec::with_capacity(views.len()), None, Vec::new());
        let mut backtrace = Backtrace { views, frames: Vec::new() };
        for view in 0..backtrace.views.len() {
            backtrace.add_contents(vm, view, &mut next, &mut frames, &mut calls);
            for call in calls.drain(..) {
                // It is a handler's instead, if the call failed before it had a frame.
                let is_made_by = |form: Value| {
                    vm.indirect_function(form.car_safe()) == vm.indirect_function(call.car_safe())
                };
                if let Some(form) = next.take().filter(|&form| is_made_by(form)) {
                    show_as_written(vm, Cons::unchecked(call), form);
                }
                frames.push(Frame { is_evaluated: true, call, view, site: None });
            }
        }
        backtrace.frames = frames;
        backtrace.drop_direct_calls(vm);
        backtrace
    }

    /// Adds the forms and the calls that a view is in the middle of, outermost first. `calls` must be empty.
    fn add_contents(
        &self,
        vm: &Leaf,
        view: usize,
        next: &mut Option<Value>,
        forms: &mut Vec<Frame>,
        calls: &mut Vec<Value>,
    ) {
        let of_form = |call, site| Frame { is_evaluated: false, call, view, site };
        let (code, pc, slots) = match &self.views[view] {
            FrameView::Code { code, pc, slots } => (*code, *pc, slots),
            FrameView::Host { label, words } => {
                let frame = HostFrame::new(*label, words);
                let Some((mut function, arguments)) = frame.call() else {
                    return forms.extend(frame.form().map(|form| of_form(form, None)));
                };
                if let Some(name) = function.as_subr().map(|subr| subr.primitive().name)
                    && view.checked_sub(1).and_then(|outer| self.code(outer)).is_some()
                    && NAMED_OPCODES.contains(&name)
                {
                    function = vm.intern(name).into();
                }
                return calls.push(vm.cons(function, vm.list(arguments)));
            }
        };
        let (instruction, is_taken_over) = (checkpoints::original(code, pc), self.taken_over(view).is_some());
        if !is_taken_over {
            vm.add_calls_at(&instruction, slots, calls);
        }
        if let Some(source) = &code.data.source {
            let (site, first) = (self.site_in(view), forms.len());
            let is_applying = instruction.is_application() && !is_taken_over;
            let enclosing = source.enclosing(site).skip(usize::from(is_applying));
            forms.extend(enclosing.map(|site| of_form(source[site].form, Some(site))));
            forms[first..].reverse();
            if is_applying {
                let form = source[site].form;
                let definition = vm.indirect_function(form.car_safe());
                if definition.as_subr().is_some_and(|subr| subr.primitive().name == "funcall")
                    && let Some(&call) = calls.first()
                {
                    calls.insert(0, vm.cons(sym::FUNCALL, vm.list_of(call.items())));
                }
                *next = Some(form);
            }
        }
        // Any other callee has a host frame of its own.
        if self.code(view + 1).is_none() {
            calls.pop();
        }
    }

    fn host(&self, view: usize) -> Option<HostFrame<'_>> {
        match self.views.get(view)? {
            FrameView::Host { label, words } => Some(HostFrame::new(*label, words)),
            FrameView::Code { .. } => None,
        }
    }

    fn code(&self, view: usize) -> Option<(CodeRef<Vm>, usize, &[u64])> {
        match self.views.get(view)? {
            FrameView::Code { code, pc, slots } => Some((*code, *pc, slots)),
            FrameView::Host { .. } => None,
        }
    }

    /// The form that the evaluator is running for a view whose code went stale.
    fn taken_over(&self, view: usize) -> Option<Value> {
        let (code, pc, _) = self.code(view)?;
        checkpoints::evaluated_form(code, pc)
            .filter(|&form| self.host(view + 1).and_then(HostFrame::form) == Some(form))
    }

    /// The innermost form that a view of compiled source is itself running.
    fn site_in(&self, view: usize) -> SiteId {
        let Some((code, pc, _)) = self.code(view) else { return 0 };
        let (Some(source), site) = (&code.data.source, code.data.origins[pc]) else { return 0 };
        let taken_over = self.taken_over(view);
        source
            .enclosing(site)
            .find(|&site| Some(source[site].form) == taken_over)
            .map_or(site, |site| source[site].parent)
    }

    /// The frame that a view of code runs in: the call of its function, or the form of its loop.
    fn frame_around(&self, view: usize) -> Option<Frame> {
        self.frames[..self.frames.partition_point(|frame| frame.view < view)].last().copied()
    }

    fn frame(&self, index: usize) -> Option<Frame> {
        self.frames.iter().rev().nth(index).copied()
    }

    /// For each frame: whether its arguments are evaluated, and (FUNCTION . ARGUMENTS).
    pub fn frames(&self) -> impl ExactSizeIterator<Item = (bool, Value)> {
        self.frames.iter().rev().map(|frame| (frame.is_evaluated, frame.call))
    }
}

/// Compiled code calls primitives without their names, and puts a constant operand last where it may.
fn show_as_written(vm: &mut Leaf, call: Cons, form: Value) {
    let arguments = call.cdr();
    if call.car().is_subr()
        && arguments.items().count() == 2
        && form.items().count() == 3
        && form.nth(1).is_fixnum()
        && form.nth(1) == arguments.nth(1)
    {
        let swapped = vm.list(&[arguments.nth(1), arguments.nth(0)]);
        call.set_cdr(vm, swapped);
    }
    call.set_car(vm, form.car_safe());
}

impl Vm {
    /// The frames, innermost first, as a list of (EVALUATED FUNCTION . ARGUMENTS).
    pub fn backtrace(&mut self) -> Value {
        Backtrace::of(self).frames.iter().fold(NIL, |outer, frame| {
            let frame = self.cons(frame.is_evaluated, frame.call);
            self.cons(frame, outer)
        })
    }
}
