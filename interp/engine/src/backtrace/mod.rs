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

use crate::bytecode::{Instruction, checkpoints};
use crate::prelude::*;
pub(crate) use exits::FLAGGED;
pub(crate) use host::HostFrame;
use lisp_bytecode::source_map::SiteId;
pub use places::Place;
use std::ops::Range;
use tracer::{CodeRef, FrameView, Frames};

/// The opcodes that Emacs shows by name when they fail.
const NAMED_OPCODES: [&str; 8] = ["car", "cdr", "nth", "elt", "aref", "aset", "setcar", "setcdr"];

#[derive(Clone, Copy)]
struct Frame {
    is_evaluated: bool,
    function: Value,
    /// Whether the function is defined as a primitive.
    is_primitive: bool,
    arguments: Arguments,
    /// The index of the view that it was read off.
    view: usize,
    /// If it stands for a form of compiled source whose arguments are not evaluated.
    site: Option<SiteId>,
}

/// Most frames are only passed over, so no list is made until one is asked for.
#[derive(Clone, Copy)]
enum Arguments {
    List(Value),
    /// The start and the end of these in `Frames::words`.
    Words(u32, u32),
}

impl Frame {
    #[inline(always)]
    fn of_call(vm: &Leaf, view: usize, function: Value, arguments: Arguments) -> Frame {
        let is_primitive = vm.indirect_function(function).is_subr();
        Frame { is_evaluated: true, function, is_primitive, arguments, view, site: None }
    }

    fn of_form(view: usize, form: Value, site: Option<SiteId>) -> Frame {
        Frame {
            is_evaluated: false,
            function: form.car_safe(),
            is_primitive: false,
            arguments: Arguments::List(form.cdr_safe()),
            view,
            site,
        }
    }
}

/// The stack at one moment. Its values are not roots: use it before the next safepoint.
///
/// Its methods count frames from the innermost.
#[derive(Default)]
pub struct Backtrace {
    /// Its views are reversed: outermost first, as the frames are.
    stack: Frames<Vm>,
    frames: Vec<Frame>,
}

impl Backtrace {
    pub fn of(vm: &mut Leaf) -> Backtrace {
        let mut backtrace = Backtrace::default();
        backtrace.read(vm, usize::MAX);
        backtrace
    }

    /// Shows `look` the whole stack.
    #[inline]
    pub fn inspect<R>(vm: &mut Leaf, look: impl FnOnce(&Leaf, &Backtrace) -> R) -> R {
        Backtrace::in_kept_memory(vm, |vm, backtrace| {
            backtrace.read(vm, usize::MAX);
            look(vm, backtrace)
        })
    }

    /// Programs ask again and again, as for each frame in turn.
    #[inline(always)]
    fn in_kept_memory<R>(vm: &mut Leaf, body: impl FnOnce(&mut Leaf, &mut Backtrace) -> R) -> R {
        let mut backtrace = vm.extension::<Option<Box<Backtrace>>>().take().unwrap_or_default();
        let result = body(vm, &mut backtrace);
        *vm.extension() = Some(backtrace);
        result
    }

    /// Shows `find` ever more of the innermost frames, until it finds something or has seen all. `guess` is about how many it
    /// needs. Of a part, only `functions` and `call` may be asked.
    pub fn find_innermost<R>(
        vm: &mut Leaf,
        guess: usize,
        find: impl Fn(&Leaf, &Backtrace) -> Option<R>,
    ) -> Option<R> {
        const SPARE_VIEWS: usize = 2;
        let mut count = guess.saturating_add(guess / 2 + SPARE_VIEWS);
        Backtrace::in_kept_memory(vm, |vm, part| {
            loop {
                part.read(vm, count);
                let is_whole = part.stack.views.len() < count;
                if !is_whole {
                    part.drop_unsure_frames();
                }
                match find(vm, part) {
                    None if !is_whole => count = count.saturating_mul(2),
                    found => return found,
                }
            }
        })
    }

    /// In a part of the stack, how the outermost call shows depends on the views that were not read. A call from byte-code of
    /// anything but a primitive does not.
    fn drop_unsure_frames(&mut self) {
        let is_sure = |frame: &Frame| {
            !frame.is_primitive && self.code(frame.view).is_some_and(|(code, ..)| code.data.source.is_none())
        };
        if !self.frames.first().is_some_and(is_sure) {
            let unsure = self.frames.iter().position(|frame| frame.is_evaluated);
            self.frames.drain(..unsure.map_or(self.frames.len(), |call| call + 1));
        }
    }

    /// Replaces the contents by what the innermost `count` views show.
    fn read(&mut self, vm: &mut Leaf, count: usize) {
        self.stack.read_innermost(vm.host(), count);
        self.stack.views.reverse();
        // `next` is the form of compiled source that makes the next call.
        let (mut frames, mut next) = (std::mem::take(&mut self.frames), None);
        frames.clear();
        frames.reserve(self.stack.views.len());
        for view in 0..self.stack.views.len() {
            let first_call = self.add_contents(vm, view, &mut next, &mut frames);
            // It is a handler's instead, if the call failed before it had a frame.
            if next.is_some()
                && let Some(call) = frames.get_mut(first_call)
                && let Some(form) = next.take()
                && vm.indirect_function(form.car_safe()) == vm.indirect_function(call.function)
            {
                self.show_as_written(vm, call, form);
            }
        }
        self.frames = frames;
        self.drop_direct_calls(vm);
    }

    /// Adds the forms and then the calls that a view is in the middle of, outermost first. Returns where the calls start.
    #[inline(always)]
    fn add_contents(
        &self,
        vm: &Leaf,
        view: usize,
        next: &mut Option<Value>,
        frames: &mut Vec<Frame>,
    ) -> usize {
        let (code, pc, slots) = match &self.stack.views[view] {
            FrameView::Code { code, pc, slots } => (*code, *pc, slots.clone()),
            FrameView::Host { label, words } => {
                let frame = HostFrame::new(*label, &self.stack.words[words.clone()]);
                let Some((mut function, arguments)) = frame.call() else {
                    frames.extend(frame.form().map(|form| Frame::of_form(view, form, None)));
                    return frames.len();
                };
                if let Some(name) = function.as_subr().map(|subr| subr.primitive().name)
                    && view.checked_sub(1).and_then(|outer| self.code(outer)).is_some()
                    && NAMED_OPCODES.contains(&name)
                {
                    function = vm.intern(name).into();
                }
                let arguments = Arguments::Words((words.end - arguments.len()) as u32, words.end as u32);
                frames.push(Frame::of_call(vm, view, function, arguments));
                return frames.len() - 1;
            }
        };
        let Some(source) = &code.data.source else {
            let first_call = frames.len();
            self.add_calls(vm, view, code.instruction(pc), slots, frames);
            return first_call;
        };
        let (instruction, is_taken_over) = (checkpoints::original(code, pc), self.taken_over(view).is_some());
        let (site, first) = (self.site_in(view), frames.len());
        let applied = (instruction.is_application() && !is_taken_over).then(|| source[site].form);
        let enclosing = source.enclosing(site).skip(usize::from(applied.is_some()));
        enclosing.for_each(|site| frames.push(Frame::of_form(view, source[site].form, Some(site))));
        frames[first..].reverse();
        *next = applied.or(*next);
        let (first_call, words) = (frames.len(), &self.stack.words[slots.clone()]);
        let Some((_, name, row)) = instruction.call_in(words).filter(|_| !is_taken_over) else {
            return first_call;
        };
        let definition = applied.and_then(|form| vm.indirect_function(form.car_safe()).as_subr());
        if definition.is_some_and(|subr| subr.primitive().name == "funcall") {
            let all = Arguments::List(vm.cons(name, vm.list(Value::slice_of_words(&words[row]))));
            frames.push(Frame::of_call(vm, view, sym::FUNCALL.into(), all));
        }
        self.add_calls(vm, view, &instruction, slots, frames);
        first_call
    }

    /// Adds the call that an instruction makes, if it does, and those that `funcall` and `apply` go on to make.
    #[inline(always)]
    fn add_calls(
        &self,
        vm: &Leaf,
        view: usize,
        instruction: &Instruction,
        slots: Range<usize>,
        frames: &mut Vec<Frame>,
    ) {
        let Some((function, name, row)) = instruction.call_in(&self.stack.words[slots.clone()]) else {
            return;
        };
        let row = slots.start + row.start..slots.start + row.end;
        let call = Frame::of_call(vm, view, name, Arguments::Words(row.start as u32, row.end as u32));
        frames.push(call);
        if call.is_primitive || function != name {
            vm.for_each_spread(function, Value::slice_of_words(&self.stack.words[row]), |call| {
                frames.push(Frame::of_call(vm, view, call[0], Arguments::List(vm.list(&call[1..]))))
            });
        }
        // Any other callee has a host frame of its own.
        if !matches!(self.stack.views.get(view + 1), Some(FrameView::Code { .. })) {
            frames.pop();
        }
    }

    /// Compiled code calls primitives without their names, and puts a constant operand last where it may.
    fn show_as_written(&self, vm: &Leaf, call: &mut Frame, form: Value) {
        if call.function.is_subr() && form.items().count() == 3 && form.nth(1).is_fixnum() {
            let arguments = self.arguments(vm, *call);
            if arguments.items().count() == 2 && form.nth(1) == arguments.nth(1) {
                call.arguments = Arguments::List(vm.list(&[arguments.nth(1), arguments.nth(0)]));
            }
        }
        call.function = form.car_safe();
    }

    #[inline]
    fn arguments(&self, vm: &Leaf, frame: Frame) -> Value {
        match frame.arguments {
            Arguments::List(list) => list,
            Arguments::Words(start, end) => {
                vm.list(Value::slice_of_words(&self.stack.words[start as usize..end as usize]))
            }
        }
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
        let Some((code, pc, _)) = self.code(view) else { return 0 };
        let (Some(source), site) = (&code.data.source, code.data.origins[pc]) else { return 0 };
        let Some(taken_over) = self.taken_over(view) else { return site };
        source
            .enclosing(site)
            .find(|&site| source[site].form == taken_over)
            .map_or(site, |site| source[site].parent)
    }

    /// The frame that a view of code runs in: the call of its function, or the form of its loop.
    fn frame_around(&self, view: usize) -> Option<Frame> {
        self.frames[..self.frames.partition_point(|frame| frame.view < view)].last().copied()
    }

    #[inline]
    fn frame(&self, index: usize) -> Option<Frame> {
        self.frames.iter().rev().nth(index).copied()
    }

    pub fn functions(&self) -> impl ExactSizeIterator<Item = Value> {
        self.frames.iter().rev().map(|frame| frame.function)
    }

    /// Whether a frame's arguments are evaluated, its function, and its arguments.
    #[inline]
    pub fn call(&self, vm: &Leaf, index: usize) -> Option<(bool, Value, Value)> {
        self.frame(index).map(|frame| (frame.is_evaluated, frame.function, self.arguments(vm, frame)))
    }

    /// The frames, innermost first, as a list of (EVALUATED FUNCTION . ARGUMENTS).
    pub fn to_list(&self, vm: &Leaf) -> Value {
        self.frames.iter().fold(NIL, |outer, &frame| {
            let call = vm.cons(frame.function, self.arguments(vm, frame));
            vm.cons(vm.cons(frame.is_evaluated, call), outer)
        })
    }
}

impl Vm {
    pub fn backtrace(&mut self) -> Value {
        Backtrace::of(self).to_list(self)
    }
}
