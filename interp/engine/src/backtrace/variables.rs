//! The variables of a frame.
//!
//! The evaluator's frames record their environment. For compiled source one is made up, of the closure's own and of
//! the slots, which stay live while their variables are in scope.

use super::{Backtrace, Frame, HostFrame};
use crate::bytecode::open_entries;
use crate::eval::find_cell;
use crate::prelude::*;
use lisp_bytecode::source_map::{Role, SiteId};
use tracer::Slot;

/// The variables as they were when a frame began.
struct Context {
    environment: Value,
    /// The cells in `environment` whose value the code reads from a slot, as a list of (CELL . VALUE).
    copies: Value,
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

    /// Byte-code has no environment, and leaves its caller's in force.
    fn environment(&self, vm: &Leaf, view: usize, site: Option<SiteId>, copies: &mut Value) -> Value {
        for outer in (0..=view).rev() {
            let site = site.filter(|_| outer == view).unwrap_or_else(|| self.site_in(outer));
            let own = self.host(outer).and_then(|frame| frame.environment());
            if let Some(environment) = own.or_else(|| self.compiled_environment(vm, outer, site, copies)) {
                return environment;
            }
        }
        NIL
    }

    fn compiled_environment(
        &self,
        vm: &Leaf,
        view: usize,
        site: SiteId,
        copies: &mut Value,
    ) -> Option<Value> {
        let ((code, pc, slots), around) = (self.code(view)?, self.frame_around(view)?);
        let source = code.data.source.as_ref()?;
        let mut environment = match self.closure_of(vm, view) {
            Some(closure) => closure.slots().get(Closure::ENVIRONMENT),
            None if source.is_loop => self.host(around.view)?.environment()?,
            None => vm.empty_environment(!source.locals.is_empty()),
        };
        let (arguments, named) =
            (self.arguments(vm, around), code.data.arity.required + code.data.arity.optional);
        for local in source.locals_in(source[site].scope).collect::<Vec<_>>().into_iter().rev() {
            let (name, slot) = (local.variable.name, local.variable.slot as Slot + 1);
            if let Some(stale) = find_cell(vm, environment, name).filter(|_| local.role == Role::Copy) {
                environment = vm.remq(stale, environment);
            }
            let contents = match local.role {
                Role::Argument(index) if index < named => arguments.nth(index as usize),
                Role::Argument(index) => arguments.tails().nth(index as usize).map_or(NIL, Value::from),
                _ if code.is_live(pc, slot) => Value::of_word(slots[usize::from(slot)]),
                _ => continue,
            };
            let cell = if local.variable.is_cell { contents } else { vm.cons(name, contents) };
            if !local.variable.is_cell || local.variable.copy.is_some() {
                let copy = vm.cons(cell, cell.cdr_safe());
                *copies = vm.cons(copy, *copies);
            }
            environment = vm.cons(cell, environment);
        }
        Some(environment)
    }

    fn context(&self, vm: &Leaf, Frame { view, site, .. }: Frame) -> Context {
        let mut copies = NIL;
        let environment = self.environment(vm, view, site, &mut copies);
        Context {
            environment,
            copies,
            entries: self.entries(vm, view, site.and_then(|site| self.start_of(view, site))),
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
        let Context { environment, copies, entries } = self.context(vm, frame);
        drop(self);
        let value =
            vm.with_outer_bindings(entries, |vm| vm.in_environment(environment, |vm| vm.eval(form)))?;
        match copies.items().find(|copy| copy.car_safe().cdr_safe() != copy.cdr_safe()) {
            Some(changed) => {
                Err(vm
                    .error_about("Cannot set a variable of compiled code", &[changed.car_safe().car_safe()]))
            }
            None => Ok(value),
        }
    }
}

impl Leaf {
    /// The variables of a form in the compiled source that the top frame runs. Those that the code keeps in slots are copies.
    pub(crate) fn environment_at(&mut self, site: SiteId) -> Value {
        let backtrace = Backtrace::of(self);
        backtrace
            .compiled_environment(self, backtrace.stack.views.len() - 1, site, &mut { NIL })
            .unwrap_or(NIL)
    }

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
            (0..backtrace.stack.views.len()).any(|view| {
                let environment =
                    backtrace.compiled_environment(self, view, backtrace.site_in(view), &mut { NIL });
                environment.is_some_and(|environment| binds(self, environment))
            })
        }
    }
}
