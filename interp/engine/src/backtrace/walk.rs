//! Reading the frames that Lisp can see off the machine's own, innermost first and only as far as they are wanted.

use super::direct_calls::PrimitiveCall;
use super::{Frame, HostFrame, NAMED_OPCODES, site_of};
use crate::bytecode::{Instruction, checkpoints};
use crate::prelude::*;
use smallvec::SmallVec;
use std::ops::{ControlFlow, Range};
use tracer::{CodeRef, LiveFrame, LiveSlots};

/// Where a walk begins to show frames.
#[derive(Clone, Copy, Default)]
pub struct BacktraceStart {
    /// At the innermost frame of the function with this definition.
    pub definition: Option<Value>,
    /// So many frames further out.
    pub skipped: usize,
}

impl BacktraceStart {
    /// Whether frames may be counted from one whose function has this definition.
    #[inline(always)]
    pub(super) fn admits(self, definition: Value) -> bool {
        self.definition.is_none_or(|wanted| wanted == definition)
    }
}

/// What a view needs to know of the view inside it.
#[derive(Clone, Copy, PartialEq)]
enum Inner {
    Code,
    /// With its form, if it has one.
    Host(Option<Value>),
}

pub(super) struct Walk<Visit> {
    /// What is left of the way to the first frame to show.
    start: BacktraceStart,
    visit: Visit,
    /// How many views it has had.
    view: usize,
    inner: Inner,
    /// The call in the last view, if that was the host's. How it shows depends on the next view.
    host_call: Option<Frame>,
    /// The last frame, if whether it shows depends on the next frame.
    undecided: Option<(Frame, PrimitiveCall)>,
}

impl<R, Visit: FnMut(&Leaf, Frame) -> ControlFlow<R>> Walk<Visit> {
    pub fn new(start: BacktraceStart, visit: Visit) -> Self {
        Walk { start, visit, view: 0, inner: Inner::Host(None), host_call: None, undecided: None }
    }

    #[inline(always)]
    pub fn add_view(&mut self, vm: &Leaf, view: LiveFrame<Vm>) -> ControlFlow<R> {
        self.inner = match view {
            LiveFrame::Host { label, words } => {
                let frame = HostFrame::new(label, words);
                self.add_host(vm, frame)?;
                Inner::Host(frame.form())
            }
            LiveFrame::Code { code, pc, slots } => {
                if !self.add_plain_call(vm, code, pc, &slots)? {
                    self.add_code(vm, code, pc, &slots)?;
                }
                Inner::Code
            }
        };
        self.view += 1;
        ControlFlow::Continue(())
    }

    /// Call this after the outermost view.
    pub fn finish(&mut self, vm: &Leaf) -> ControlFlow<R> {
        let last = self.host_call.take().or(self.undecided.take().map(|(frame, _)| frame));
        last.map_or(ControlFlow::Continue(()), |frame| self.show(vm, frame))
    }

    /// The frame of a call in this view, unless it lies before the start. Its arguments are listed only if it may be shown.
    #[inline(always)]
    fn begin(
        &mut self,
        vm: &Leaf,
        function: Value,
        definition: Value,
        arguments: impl FnOnce() -> Value,
    ) -> ControlFlow<R, Option<Frame>> {
        if self.undecided.is_some() {
            self.decide(vm, definition)?;
        }
        ControlFlow::Continue(self.start.admits(definition).then(|| {
            let arguments = if self.start.skipped == 0 { arguments() } else { NIL };
            Frame { is_evaluated: true, function, arguments, view: self.view, site: None }
        }))
    }

    /// `caller` is the definition of the next frame's function.
    #[inline(never)]
    fn decide(&mut self, vm: &Leaf, caller: Value) -> ControlFlow<R> {
        match self.undecided.take() {
            Some((frame, call)) if !call.is_direct(vm, caller) => self.show(vm, frame),
            _ => ControlFlow::Continue(()),
        }
    }

    #[inline(always)]
    fn show(&mut self, vm: &Leaf, frame: Frame) -> ControlFlow<R> {
        self.start.definition = None;
        match self.start.skipped.checked_sub(1) {
            Some(skipped) => self.start.skipped = skipped,
            None => (self.visit)(vm, frame.as_emacs_has_it(vm))?,
        }
        ControlFlow::Continue(())
    }

    #[inline(always)]
    fn add_form(&mut self, vm: &Leaf, form: Value, site: Option<super::SiteId>) -> ControlFlow<R> {
        let function = form.car_safe();
        match self.begin(vm, function, vm.indirect_function(function), || form.cdr_safe())? {
            Some(frame) => self.show(vm, Frame { is_evaluated: false, site, ..frame }),
            None => ControlFlow::Continue(()),
        }
    }

    #[inline(always)]
    fn add_host(&mut self, vm: &Leaf, frame: HostFrame) -> ControlFlow<R> {
        if let Some(call) = self.host_call.take() {
            self.show(vm, call)?;
        }
        match (frame.call(), frame.form()) {
            (Some((function, arguments)), _) => {
                self.host_call =
                    self.begin(vm, function, vm.indirect_function(function), || vm.list(arguments))?
            }
            (None, Some(form)) => self.add_form(vm, form, None)?,
            (None, None) => {}
        }
        ControlFlow::Continue(())
    }

    /// The short way for the usual view: byte-code that calls anything but a primitive, or whose callee has been passed over.
    /// Returns whether this is one.
    #[inline(always)]
    fn add_plain_call(
        &mut self,
        vm: &Leaf,
        code: CodeRef<Vm>,
        pc: usize,
        slots: &LiveSlots,
    ) -> ControlFlow<R, bool> {
        let call = code.instruction(pc).call_in(|slot| slots.get(slot));
        let Some((function, name, row)) = call.filter(|_| code.data.source.is_none()) else {
            return ControlFlow::Continue(false);
        };
        let definition = vm.indirect_function(name);
        if function != name || self.host_call.is_some() {
            return ControlFlow::Continue(false);
        } else if self.inner != Inner::Code {
            return ControlFlow::Continue(!vm.spreads(definition));
        } else if definition.is_subr() {
            return ControlFlow::Continue(false);
        } else if let Some(frame) = self.begin(vm, name, definition, || list_of_row(vm, slots, row))? {
            self.show(vm, frame)?;
        }
        ControlFlow::Continue(true)
    }

    /// Adds the calls and then the forms that a view of code is in the middle of.
    #[inline(never)]
    fn add_code(&mut self, vm: &Leaf, code: CodeRef<Vm>, pc: usize, slots: &LiveSlots) -> ControlFlow<R> {
        let Some(source) = &code.data.source else {
            let instruction = code.instruction(pc);
            let calls = self.calls_of(vm, instruction, slots);
            if let Some((frame, function)) = self.add_calls(vm, &calls)? {
                match PrimitiveCall::of(vm, code, instruction, function) {
                    Some(call) => self.undecided = Some((frame, call)),
                    None => self.show(vm, frame)?,
                }
            }
            return ControlFlow::Continue(());
        };
        let instruction = checkpoints::original(code, pc);
        let taken_over =
            checkpoints::evaluated_form(code, pc).filter(|&form| self.inner == Inner::Host(Some(form)));
        let site = site_of(code, pc, taken_over);
        let applied = (instruction.is_application() && taken_over.is_none()).then(|| source[site].form);
        let mut calls =
            if taken_over.is_none() { self.calls_of(vm, &instruction, slots) } else { Calls::new() };
        // The compiler leaves `funcall` out.
        let definition = applied.and_then(|form| vm.indirect_function(form.car_safe()).as_subr());
        if definition.is_some_and(|subr| subr.primitive().name == "funcall")
            && let Some((_, name, row)) = instruction.call_in(|slot| slots.get(slot))
        {
            calls.insert(0, (sym::FUNCALL.into(), vm.cons(name, list_of_row(vm, slots, row))));
        }
        if let Some((mut frame, _)) = self.add_calls(vm, &calls)? {
            // It is a handler's instead, if the call failed before it had a frame.
            let is_own =
                |form: &Value| vm.indirect_function(form.car_safe()) == vm.indirect_function(frame.function);
            applied.filter(is_own).into_iter().for_each(|form| frame.show_as_written(vm, form));
            self.show(vm, frame)?;
        }
        let mut enclosing = source.enclosing(site).skip(usize::from(applied.is_some()));
        enclosing.try_for_each(|site| self.add_form(vm, source[site].form, Some(site)))
    }

    /// The call that an instruction makes, if it does, and those that `funcall` and `apply` go on to make.
    #[inline(always)]
    fn calls_of(&self, vm: &Leaf, instruction: &Instruction, slots: &LiveSlots) -> Calls {
        let mut calls = Calls::new();
        let Some((function, name, row)) = instruction.call_in(|slot| slots.get(slot)) else { return calls };
        let spreads = vm.spreads(vm.indirect_function(function));
        if spreads || self.inner == Inner::Code {
            calls.push((name, list_of_row(vm, slots, row.clone())));
        }
        if spreads {
            let arguments: SmallVec<[Value; 8]> = row.map(|slot| Value::of_word(slots.get(slot))).collect();
            vm.for_each_spread(function, &arguments, |call| calls.push((call[0], vm.list(&call[1..]))));
            // Any other callee has a host frame of its own.
            if self.inner != Inner::Code {
                calls.pop();
            }
        }
        calls
    }

    /// Shows the host's call that a view of code has made, and its own calls, but for the outermost of all. That one is
    /// returned, with its function as it was called.
    #[inline(always)]
    fn add_calls(&mut self, vm: &Leaf, calls: &Calls) -> ControlFlow<R, Option<(Frame, Value)>> {
        let mut last = self.host_call.take().map(|frame| {
            let name = frame.function.as_subr().map(|subr| subr.primitive().name);
            let symbol = name.filter(|name| NAMED_OPCODES.contains(name)).map(|name| vm.intern(name).into());
            (Frame { function: symbol.unwrap_or(frame.function), ..frame }, frame.function)
        });
        for &(function, arguments) in calls.iter().rev() {
            if let Some((frame, _)) = last {
                self.show(vm, frame)?;
            }
            last = self
                .begin(vm, function, vm.indirect_function(function), || arguments)?
                .map(|frame| (frame, function));
        }
        ControlFlow::Continue(last)
    }
}

/// Functions and their arguments, outermost first.
type Calls = SmallVec<[(Value, Value); 4]>;

#[inline(always)]
fn list_of_row(vm: &Leaf, slots: &LiveSlots, row: Range<usize>) -> Value {
    let mut list = NIL;
    for slot in row.rev() {
        list = vm.cons(Value::of_word(slots.get(slot)), list);
    }
    list
}

impl Frame {
    /// Emacs's `apply` spreads a list of one element in the place of that list.
    #[inline(always)]
    fn as_emacs_has_it(self, vm: &Leaf) -> Frame {
        if self.function != sym!(vm, "apply") || !self.is_evaluated {
            return self;
        }
        let count = self.arguments.items().count();
        match self.arguments.items().last().and_then(Value::as_cons).filter(|list| list.cdr().is_nil()) {
            Some(list) => Frame {
                arguments: vm.list_of(self.arguments.items().take(count - 1).chain([list.car()])),
                ..self
            },
            None => self,
        }
    }

    /// Compiled code calls primitives without their names, and puts a constant operand last where it may.
    fn show_as_written(&mut self, vm: &Leaf, form: Value) {
        let is_binary =
            self.function.is_subr() && form.items().count() == 3 && self.arguments.items().count() == 2;
        if is_binary && form.nth(1).is_fixnum() && form.nth(1) == self.arguments.nth(1) {
            self.arguments = vm.list(&[self.arguments.nth(1), self.arguments.nth(0)]);
        }
        self.function = form.car_safe();
    }
}
