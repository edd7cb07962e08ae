//! The variables of a frame.
//!
//! The evaluator's frames record their environment. For compiled source one is made up, of the closure's own and of
//! the slots, which stay live while their variables are in scope. A frame is shared before a form is evaluated in it.

use super::{Backtrace, Frame, HostFrame};
use crate::bytecode::open_entries;
use crate::bytecode::shared_frames::{SharedFrame, SharedVariable};
use crate::eval::find_cell;
use crate::prelude::*;
use lisp_bytecode::source_map::{Local, Role, SiteId};
use tracer::{CodeRef, Slot};

/// The variables as they were when a frame began.
struct Context {
    environment: Value,
    /// The height of the binding stack.
    entries: usize,
}

fn cells(environment: Value) -> impl Iterator<Item = Value> {
    environment.items().filter(|entry| entry.is_cons())
}

impl Backtrace {
    /// The height of the binding stack in a view, which is at `pc` if it runs code.
    fn entries(&self, vm: &Leaf, view: usize, pc: Option<usize>) -> usize {
        let mut entries = 0;
        for outer in (0..=view).rev() {
            if let Some((code, own_pc, _)) = self.code(outer) {
                entries += open_entries(code, pc.filter(|_| outer == view).unwrap_or(own_pc));
            } else if let Some(frame) = self.host(outer) {
                entries += vm.thread.bindings.count_below(frame.bindings_top());
                break;
            }
        }
        entries.min(vm.thread.bindings.entries().len())
    }

    /// The first instruction of a form in a view of compiled source.
    fn start_of(&self, view: usize, site: SiteId) -> Option<usize> {
        let (code, _, _) = self.code(view)?;
        let source = code.data.source.as_ref()?;
        code.data
            .origins
            .iter()
            .position(|&origin| source.enclosing(origin).find(|&outer| outer <= site) == Some(site))
    }

    /// The view that has the environment of `view`. Byte-code has none, and leaves its caller's in force.
    fn view_with_environment(&self, view: usize) -> Option<usize> {
        (0..=view).rev().find(|&outer| {
            self.host(outer).and_then(HostFrame::environment).is_some()
                || self.code(outer).is_some_and(|(code, ..)| code.data.source.is_some())
        })
    }

    /// The view that has a frame's environment, and the frame's site if that view is of compiled source.
    fn place_of_environment(&self, Frame { view, site, .. }: Frame) -> Option<(usize, SiteId)> {
        let outer = self.view_with_environment(view)?;
        Some((outer, site.filter(|_| outer == view).unwrap_or_else(|| self.site_in(outer))))
    }

    /// The environment around a view of compiled source.
    fn outer_environment(&self, vm: &Leaf, view: usize) -> Option<Value> {
        let source = self.code(view)?.0.get().data.source.as_ref()?;
        match self.closure_of(vm, view) {
            Some(closure) => Some(closure.slots().get(Closure::ENVIRONMENT)),
            None if source.is_loop => self.host(self.frame_around(view)?.view)?.environment(),
            None => Some(vm.empty_environment(!source.locals.is_empty())),
        }
    }

    /// What the slot of a variable holds. An argument's may be dead, but the call still has its value.
    fn contents_of(&self, view: usize, local: &Local) -> Option<Value> {
        let ((code, pc, slots), slot) = (self.code(view)?, local.variable.slot as Slot + 1);
        if code.is_live(pc, slot) {
            return Some(Value::of_word(slots[usize::from(slot)]));
        }
        let Role::Argument(index) = local.role else { return None };
        let arguments = self.frame_around(view)?.arguments;
        Some(if index < code.data.arity.required + code.data.arity.optional {
            arguments.nth(index as usize)
        } else {
            arguments.tails().nth(index as usize).map_or(NIL, Value::from)
        })
    }

    /// The index of a view among the thread's shared frames, if it is one.
    fn shared_frame(&self, vm: &Leaf, view: usize) -> Option<usize> {
        let (code, ..) = self.code(view).filter(|&(code, ..)| vm.thread.shared_frames.has(code))?;
        vm.thread.shared_frames.find(code, self.views_of(code).filter(|&other| other > view).count())
    }

    fn views_of(&self, code: CodeRef<Vm>) -> impl Iterator<Item = usize> {
        (0..self.stack.views.len())
            .filter(move |&view| self.code(view).is_some_and(|(other, ..)| other == code))
    }

    /// The frames of `code`, outermost first, with cells for the variables that could not be found again later.
    pub(crate) fn frames_to_share(&self, vm: &mut Leaf, code: CodeRef<Vm>) -> Vec<SharedFrame> {
        let locals = code.data.source.iter().flat_map(|source| &source.locals).zip(0..);
        let share = |view| {
            let outer = self.outer_environment(vm, view).unwrap_or(NIL);
            let variables = locals.clone().filter_map(|(local, id)| {
                let (name, contents) = (local.variable.name, self.contents_of(view, local));
                let cell = match local.role {
                    Role::Plain => return None,
                    Role::Argument(_) => vm.cons(name, contents?).as_cons()?,
                    Role::Copy => find_cell(vm, outer, name)?,
                };
                contents.into_iter().for_each(|value| cell.set_cdr(vm, value));
                Some(SharedVariable { local: id, slot: local.variable.slot as Slot + 1, cell })
            });
            Some(SharedFrame { code, pc: self.code(view)?.1, outer, variables: variables.collect() })
        };
        self.views_of(code).filter_map(share).collect()
    }

    /// Unless the frame is shared, the cells of the variables that compiled source keeps in slots are only copies.
    fn environment(&self, vm: &mut Leaf, view: usize, site: SiteId) -> Option<Value> {
        let Some((code, ..)) = self.code(view) else { return self.host(view)?.environment() };
        let (source, shared) = (code.data.source.as_ref()?, self.shared_frame(vm, view));
        let mut environment = match shared {
            Some(frame) => vm.thread.shared_frames[frame].outer,
            None => self.outer_environment(vm, view)?,
        };
        for (id, local) in source.locals_in(source[site].scope).collect::<Vec<_>>().into_iter().rev() {
            let (name, contents) = (local.variable.name, self.contents_of(view, local));
            let cell = match shared {
                Some(frame) => vm.shared_cell(frame, id, contents).map(Value::from),
                None if local.variable.is_cell => contents,
                None => contents.map(|value| vm.cons(name, value)),
            };
            let Some(cell) = cell else { continue };
            if let Some(copied) = find_cell(vm, environment, name).filter(|_| local.role == Role::Copy) {
                environment = vm.remq(copied, environment);
            }
            environment = vm.cons(cell, environment);
        }
        Some(environment)
    }

    fn context(&self, vm: &mut Leaf, frame: Frame) -> Context {
        let place = self.place_of_environment(frame);
        let start = frame.site.and_then(|site| self.start_of(frame.view, site));
        Context {
            environment: place.and_then(|(view, site)| self.environment(vm, view, site)).unwrap_or(NIL),
            entries: self.entries(vm, frame.view, start),
        }
    }

    fn found(&self, vm: &Leaf, index: Option<usize>) -> Result<Frame> {
        index.and_then(|index| self.frame(index)).ok_or_else(|| vm.error("Activation frame not found!"))
    }

    /// The variables that a frame has bound, as a list of (NAME . VALUE). Where it binds any lexically, as in Emacs,
    /// they are the whole environment.
    pub fn locals(&self, vm: &mut Vm, index: usize) -> Result<Value> {
        let (frame, inner) = (self.found(vm, Some(index))?, self.found(vm, index.checked_sub(1))?);
        let (before, after, mut locals) = (self.context(vm, frame), self.context(vm, inner), NIL);
        let callee = vm.indirect_function(frame.function).as_closure();
        if frame.is_evaluated && callee.is_some_and(Closure::is_interpreted)
            || cells(before.environment).count() != cells(after.environment).count()
        {
            for cell in cells(after.environment) {
                let copy = vm.cons(cell.car_safe(), cell.cdr_safe());
                locals = vm.cons(copy, locals);
            }
        }
        let entries = vm.thread.bindings.entries().get(before.entries..after.entries).unwrap_or_default();
        let entries: Rooted<_> = entries.iter().copied().collect();
        if entries.is_empty() {
            return Ok(locals);
        }
        vm.with_outer_bindings(after.entries, |vm| {
            for variable in entries.iter().rev().filter_map(|entry| entry[0].as_symbol()) {
                if let Some(value) =
                    Some(variable.value_in(vm, vm.buffer())).filter(|&value| value != UNBOUND)
                {
                    let local = vm.cons(variable, value);
                    locals = vm.cons(local, locals);
                }
            }
            Ok(locals)
        })
    }

    /// Evaluates `form` with the variables as they were when a frame began.
    pub fn eval(self, vm: &mut Vm, index: usize, form: Value) -> Result<Value> {
        let frame = self.found(vm, Some(index))?;
        let owner = self.view_with_environment(frame.view).unwrap_or(0);
        // A loop further in may be working on copies of the frame's variables.
        for view in owner..self.stack.views.len() {
            if let Some((code, ..)) = self.code(view)
                && (view == owner && code.data.source.is_some() || code.data.is_loop())
            {
                vm.share_frames(code, &self);
            }
        }
        vm.thread.evaluator.share_every_cell();
        let Context { environment, entries } = self.context(vm, frame);
        drop(self);
        vm.with_outer_bindings(entries, |vm| vm.in_environment(environment, |vm| vm.eval(form)))
    }
}

impl Leaf {
    /// Whether a lexical environment that the current one has taken the place of binds `variable`.
    pub(crate) fn has_outer_cell(&mut self, variable: Symbol) -> bool {
        // A `(defvar SYMBOL)` extends the current environment in place.
        let from_first_cell = |environment: Value| environment.tails().find(|tail| tail.car().is_cons());
        let current = from_first_cell(self.thread.evaluator.environment);
        let binds = |vm: &Leaf, environment| {
            find_cell(vm, environment, variable).is_some() && from_first_cell(environment) != current
        };
        let walked = self.thread.stack.all_host_frames().map(|(label, words)| HostFrame::new(label, words));
        if walked.filter_map(HostFrame::environment).any(|environment| binds(self, environment)) {
            return true;
        }
        // Most variables are bound by no compiled code, and looking at its frames is slow.
        self.compiler.may_bind(variable) && {
            let backtrace = Backtrace::of(self);
            (0..backtrace.stack.views.len()).filter(|&view| backtrace.code(view).is_some()).any(|view| {
                let environment = backtrace.environment(self, view, backtrace.site_in(view));
                environment.is_some_and(|environment| binds(self, environment))
            })
        }
    }
}
