//! Errors and throws.
//!
//! A non-local exit is an `Err(Signal)`, with its contents in `Vm::pending`. An error starts unsettled, so
//! that raising one runs no Lisp. `settle` runs the `handler-bind` handlers and picks the handler to unwind
//! to; it is called before the first frame or binding is popped.

use crate::bindings::{Entry, marker};
use crate::{NIL, Symbol, T, Value, Vm, sym};

/// A non-local exit is under way.
#[derive(Debug)]
#[must_use]
pub struct Signal(pub(crate) ());

pub type Result<T> = std::result::Result<T, Signal>;

#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct Pending {
    /// The address of the entry that the exit stops at. Its alignment makes it look like a fixnum.
    pub target: usize,
    /// The error object or the thrown value.
    pub payload: Value,
}

const UNSETTLED: usize = 0;
const UNHANDLED: usize = 4;

impl Pending {
    pub const NONE: Pending = Pending { target: UNHANDLED, payload: NIL };
}

/// Name, message and parent of the errors that primitives signal.
const STANDARD_ERRORS: &[(&str, &str, &str)] = &[
    ("error", "error", ""),
    ("quit", "Quit", ""),
    ("minibuffer-quit", "Quit", "quit"),
    ("user-error", "", "error"),
    ("wrong-length-argument", "Wrong length argument", "error"),
    ("wrong-type-argument", "Wrong type argument", "error"),
    ("type-mismatch", "Types do not match", "error"),
    ("args-out-of-range", "Args out of range", "error"),
    ("void-function", "Symbol's function definition is void", "error"),
    ("cyclic-function-indirection", "Symbol's chain of function indirections contains a loop", "error"),
    ("cyclic-variable-indirection", "Symbol's chain of variable indirections contains a loop", "error"),
    ("circular-list", "List contains a loop", "error"),
    ("void-variable", "Symbol's value as variable is void", "error"),
    ("setting-constant", "Attempt to set a constant symbol", "error"),
    ("trapping-constant", "Attempt to trap writes to a constant symbol", "error"),
    ("invalid-read-syntax", "Invalid read syntax", "error"),
    ("invalid-function", "Invalid function", "error"),
    ("wrong-number-of-arguments", "Wrong number of arguments", "error"),
    ("no-catch", "No catch for tag", "error"),
    ("end-of-file", "End of file during parsing", "error"),
    ("arith-error", "Arithmetic error", "error"),
    ("domain-error", "Arithmetic domain error", "arith-error"),
    ("range-error", "Arithmetic range error", "arith-error"),
    ("singularity-error", "Arithmetic singularity error", "domain-error"),
    ("overflow-error", "Arithmetic overflow error", "range-error"),
    ("underflow-error", "Arithmetic underflow error", "range-error"),
    ("recursion-error", "Excessive recursive calling error", "error"),
    ("excessive-variable-binding", "Variable binding depth exceeds max-specpdl-size", "recursion-error"),
    ("excessive-lisp-nesting", "Lisp nesting exceeds `max-lisp-eval-depth'", "recursion-error"),
];

impl Vm {
    pub(crate) fn define_standard_errors(&mut self) {
        STANDARD_ERRORS.iter().for_each(|(name, message, parent)| self.define_error(name, message, parent));
    }

    /// Defines an error symbol. An empty `parent` means none.
    pub fn define_error(&mut self, name: &str, message: &str, parent: &str) {
        let symbol = self.intern(name);
        let inherited =
            if parent.is_empty() { NIL } else { self.intern(parent).get(self, sym::ERROR_CONDITIONS) };
        let (conditions, message) = (self.cons(symbol, inherited), self.string(message));
        symbol.put(self, sym::ERROR_CONDITIONS, conditions);
        let property = sym!(self, "error-message");
        symbol.put(self, property, message);
    }

    /// Signals an error object, (SYMBOL . DATA).
    pub fn raise(&mut self, error: Value) -> Signal {
        self.pending = Pending { target: UNSETTLED, payload: error };
        Signal(())
    }

    /// The error object or the thrown value of the exit that is under way.
    pub fn pending_payload(&self) -> Value {
        self.pending.payload
    }

    #[cold]
    pub fn signal_with(&mut self, error: Symbol, data: &[Value]) -> Signal {
        let data = self.list(data);
        let error = self.cons(error, data);
        self.raise(error)
    }

    #[cold]
    #[inline(never)]
    pub fn signal_named(&mut self, error: &str, data: &[Value]) -> Signal {
        let error = self.intern(error);
        self.signal_with(error, data)
    }

    /// Signals a plain `error` with this message.
    #[cold]
    pub fn error(&mut self, message: impl AsRef<str>) -> Signal {
        self.error_about(message.as_ref(), &[])
    }

    /// Signals a plain `error` whose data are a message and some objects.
    #[cold]
    pub fn error_about(&mut self, message: &str, objects: &[Value]) -> Signal {
        let (message, objects) = (self.string(message), self.list(objects));
        let data = self.cons(message, objects);
        let error = self.cons(sym::ERROR, data);
        self.raise(error)
    }

    /// Like `error_about` for one object, but the elements of a proper list become the data themselves.
    #[cold]
    pub fn error_about_culprit(&mut self, message: &str, culprit: Value) -> Signal {
        let mut tails = culprit.tails();
        let items: Vec<Value> = tails.by_ref().map(|tail| tail.car()).collect();
        self.error_about(message, if tails.end().is_nil() { &items } else { std::slice::from_ref(&culprit) })
    }

    #[cold]
    #[inline(never)]
    pub fn wrong_type(&mut self, predicate: &str, value: Value) -> Signal {
        let (error, predicate) = (sym!(self, "wrong-type-argument"), self.intern(predicate));
        self.signal_with(error, &[predicate.into(), value])
    }

    #[cold]
    #[inline(never)]
    pub fn args_out_of_range(&mut self, args: &[Value]) -> Signal {
        let error = sym!(self, "args-out-of-range");
        self.signal_with(error, args)
    }

    pub fn throw(&mut self, tag: Value, value: Value) -> Signal {
        let is_catch = |entry: &&Entry| entry[0] == marker::CATCH && self.eq(entry[1], tag);
        match self.bindings.entries().iter().rev().find(is_catch).filter(|_| tag.is_non_nil()) {
            Some(entry) => {
                self.pending = Pending { target: std::ptr::from_ref(entry) as usize, payload: value }
            }
            None => return self.signal_named("no-catch", &[tag, value]),
        }
        Signal(())
    }

    /// Decides where the pending exit stops. This may run Lisp, so a direct call leaves it to its second attempt.
    #[inline(always)]
    pub(crate) fn settle(&mut self) {
        while self.pending.target == UNSETTLED && self.direct_call.is_none() {
            let error = self.pending.payload;
            if let Ok(target) = self.find_handler(error) {
                self.pending = Pending { target, payload: error };
            }
        }
    }

    #[inline(never)]
    fn find_handler(&mut self, error: Value) -> Result<usize> {
        let hook = sym::SIGNAL_HOOK_FUNCTION.value_or_nil(self);
        if hook.is_non_nil() {
            self.with_spare_depth(|vm| {
                vm.with_bindings(|vm| {
                    vm.bind(sym::SIGNAL_HOOK_FUNCTION, NIL)?;
                    vm.funcall(hook, &[error.car_safe(), error.cdr_safe()])
                })
            })?;
        }
        let conditions = self.error_conditions(error);
        let mut index = self.bindings.entries().len();
        while index > 0 {
            index -= 1;
            let entry = &self.bindings.entries()[index];
            match entry[0] {
                marker::CONDITION_CASE if handles(entry[1], conditions) => {
                    let (target, handled) = (std::ptr::from_ref(entry) as usize, entry[1]);
                    if crate::var!(self, "debug-on-error").is_non_nil()
                        && (handled.contains(sym!(self, "debug"))
                            || crate::var!(self, "debug-on-signal").is_non_nil())
                    {
                        self.offer_to_debugger(error, conditions)?;
                    }
                    return Ok(target);
                }
                marker::SKIP_HANDLERS => index = entry[1].as_natural().unwrap_or(0),
                marker::HANDLER_BIND => {
                    for clause in entry[1].items().filter(|clause| handles(clause.car_safe(), conditions)) {
                        let skip = [marker::SKIP_HANDLERS, Value::fixnum(index as i64)];
                        self.with_spare_depth(|vm| {
                            vm.within(skip, |vm| vm.funcall(clause.cdr_safe(), &[error]))
                        })?;
                    }
                }
                _ => {}
            }
        }
        Ok(UNHANDLED)
    }

    /// Calls `debugger` for an error, if `debug-on-error` and `debug-ignored-errors` ask for that.
    pub fn offer_to_debugger(&mut self, error: Value, conditions: Value) -> Result<bool> {
        let (wanted, debugger, ignored) = (
            crate::var!(self, "debug-on-error"),
            crate::var!(self, "debugger"),
            crate::var!(self, "debug-ignored-errors"),
        );
        let names = |list: Value| conditions.items().any(|condition| list.contains(condition));
        if wanted.is_list() && !names(wanted)
            || names(ignored)
            || debugger.is_nil()
            || crate::var!(self, "inhibit-debugger").is_non_nil()
        {
            return Ok(false);
        }
        self.with_spare_depth(|vm| {
            vm.with_bindings(|vm| {
                crate::bind!(vm, "inhibit-debugger", T)?;
                vm.funcall(debugger, &[sym::ERROR.into(), error])
            })
        })
        .map(|_| true)
    }

    /// Lets a handler run although the error is that the nesting is too deep.
    fn with_spare_depth(&mut self, body: impl FnOnce(&mut Vm) -> Result<Value>) -> Result<Value> {
        const SPARE_CALLS: i64 = 200;
        const SPARE_BYTES: usize = 256 << 10;
        let limit = self.stack.depth_limit();
        let raised = limit.max(self.stack.depth() + SPARE_CALLS);
        self.stack.set_depth_limit(raised);
        let raised = self.stack.depth_limit();
        let spare_bytes = if self.native_stack_is_full() { SPARE_BYTES } else { 0 };
        self.native_stack.start -= spare_bytes;
        let result = body(self);
        self.native_stack.start += spare_bytes;
        if self.stack.depth_limit() == raised {
            self.stack.set_depth_limit(limit);
        }
        result
    }

    fn error_conditions(&self, error: Value) -> Value {
        error.car_safe().as_symbol().map_or(NIL, |symbol| symbol.get(self, sym::ERROR_CONDITIONS))
    }

    /// Whether a handler for `handled`, a condition or a list of them, applies to an error object.
    pub fn handler_applies(&self, handled: Value, error: Value) -> bool {
        handles(handled, self.error_conditions(error))
    }

    #[inline(always)]
    fn within<T>(&mut self, entry: Entry, body: impl FnOnce(&mut Vm) -> Result<T>) -> Result<T> {
        self.push_extent(entry)?;
        let result = body(self);
        if result.is_err() {
            self.settle();
        }
        self.bindings.pop();
        result
    }

    /// Runs `body` within `entry`. The inner `Err` is the payload of an exit that stopped there.
    #[inline(always)]
    fn stopping<T>(
        &mut self,
        entry: Entry,
        body: impl FnOnce(&mut Vm) -> Result<T>,
    ) -> Result<std::result::Result<T, Value>> {
        match self.within(entry, body) {
            Err(_) if self.pending.target == self.bindings.top as usize => Ok(Err(self.pending.payload)),
            result => result.map(Ok),
        }
    }

    /// Lisp's `catch`.
    pub fn catching(&mut self, tag: Value, body: impl FnOnce(&mut Vm) -> Result<Value>) -> Result<Value> {
        Ok(self.stopping([marker::CATCH, tag], body)?.unwrap_or_else(|thrown| thrown))
    }

    /// Lisp's `condition-case`, for a condition or a list of them. The inner `Err` is the error object.
    pub fn handling<T>(
        &mut self,
        conditions: impl Into<Value>,
        body: impl FnOnce(&mut Vm) -> Result<T>,
    ) -> Result<std::result::Result<T, Value>> {
        self.stopping([marker::CONDITION_CASE, conditions.into()], body)
    }

    /// Lisp's `handler-bind`. `clauses` is a list of (CONDITIONS . HANDLER).
    pub fn with_handlers<T>(&mut self, clauses: Value, body: impl FnOnce(&mut Vm) -> Result<T>) -> Result<T> {
        self.within([marker::HANDLER_BIND, clauses], body)
    }

    /// Lisp's `unwind-protect`.
    pub fn protecting<T>(
        &mut self,
        body: impl FnOnce(&mut Vm) -> Result<T>,
        cleanup: impl FnOnce(&mut Vm) -> Result<()>,
    ) -> Result<T> {
        let result = body(self);
        if result.is_err() {
            self.settle();
        }
        let pending = self.pending;
        cleanup(self)?;
        if result.is_err() {
            self.pending = pending;
        }
        result
    }
}

fn handles(handled: Value, conditions: Value) -> bool {
    let applies = |condition: Value| condition == T || conditions.items().any(|other| other == condition);
    if handled.is_list() { handled.items().any(applies) } else { applies(handled) }
}
