//! Where errors and throws stop.
//!
//! An error starts with no target, so that raising one runs no Lisp. `find_target` runs the `handler-bind` handlers
//! and picks the handler to unwind to. It is called before the first frame or binding is popped.

use crate::bindings::{Entry, entry_kind};
use crate::prelude::*;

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

/// The tag of a catch that takes every throw. Lisp cannot name it.
const ANY_TAG: Value = UNBOUND;

/// A non-local exit that was stopped.
#[derive(Clone, Copy)]
pub enum Exit {
    Error { symbol: Value, data: Value },
    Throw { tag: Value, value: Value },
}

impl Leaf {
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

    pub fn throw(&self, tag: Value, value: Value) -> Signal {
        self.throw_if_caught(tag, value).unwrap_or_else(|| self.signal_named("no-catch", &[tag, value]))
    }

    #[inline(always)]
    pub(crate) fn throw_if_caught(&self, tag: Value, value: Value) -> Option<Signal> {
        let is_catch =
            |entry: &&Entry| entry[0] == entry_kind::CATCH && (self.eq(entry[1], tag) || entry[1] == ANY_TAG);
        let entry =
            self.thread.bindings.entries().iter().rev().find(is_catch).filter(|_| tag.is_non_nil())?;
        let payload = if entry[1] == ANY_TAG { self.cons(tag, value) } else { value };
        Some(self.set_pending(Pending { target: std::ptr::from_ref(entry) as usize, payload }))
    }

    fn error_conditions(&self, error: Value) -> Value {
        self.as_symbol(error.car_safe()).map_or(NIL, |symbol| symbol.get(self, sym::ERROR_CONDITIONS))
    }

    /// Whether a handler for `handled`, a condition or a list of them, applies to an error object.
    pub fn handler_applies(&self, handled: Value, error: Value) -> bool {
        handles(self, handled, self.error_conditions(error))
    }
}

impl Vm {
    /// Decides where the pending exit stops. This may run Lisp.
    #[inline(always)]
    pub(crate) fn find_target(&mut self) {
        while self.pending().target == Pending::UNKNOWN {
            let error = self.pending().payload;
            if let Ok(target) = self.find_handler(error) {
                _ = self.set_pending(Pending { target, payload: error });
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
        let mut index = self.thread.bindings.entries().len();
        while index > 0 {
            index -= 1;
            let entry = &self.thread.bindings.entries()[index];
            let (target, entry) = (std::ptr::from_ref(entry) as usize, *entry);
            match entry[0] {
                entry_kind::CONDITION_CASE if handles(self, entry[1], conditions) => {
                    let handled = entry[1];
                    if handled.contains(sym!(self, "debug"))
                        || crate::var!(self, "debug-on-signal").is_non_nil()
                    {
                        self.offer_to_debugger(error, conditions)?;
                    }
                    return Ok(target);
                }
                entry_kind::SKIP_HANDLERS => index = entry[1].as_natural().unwrap_or(0),
                entry_kind::HANDLER_BIND => {
                    for clause in entry[1].items() {
                        if !handles(self, clause.car_safe(), conditions) {
                            continue;
                        }
                        let skip = [entry_kind::SKIP_HANDLERS, Value::fixnum(index as i64)];
                        self.with_spare_depth(|vm| {
                            vm.within(skip, |vm| vm.funcall(clause.cdr_safe(), &[error]))
                        })?;
                    }
                }
                _ => {}
            }
        }
        Ok(Pending::UNHANDLED)
    }

    /// Calls `debugger` for an error, if `debug-on-error` or `debug-on-quit` and `debug-ignored-errors` ask for that.
    pub fn offer_to_debugger(&mut self, error: Value, conditions: Value) -> Result<bool> {
        let (wanted, debugger, ignored) = (
            crate::var!(self, "debug-on-error"),
            crate::var!(self, "debugger"),
            crate::var!(self, "debug-ignored-errors"),
        );
        let names = |list: Value| conditions.items().any(|condition| list.contains(condition));
        let is_wanted = if conditions.contains(sym!(self, "quit")) {
            crate::var!(self, "debug-on-quit").is_non_nil()
        } else {
            !wanted.is_list() || names(wanted)
        };
        if !is_wanted
            || names(ignored)
            || debugger.is_nil()
            || crate::var!(self, "inhibit-debugger").is_non_nil()
        {
            return Ok(false);
        }
        self.call_debugger(&[sym::ERROR.into(), error]).map(|_| true)
    }

    pub(crate) fn call_debugger(&mut self, arguments: &[Value]) -> Result<Value> {
        sym!(self, "debug-on-next-call").store(self, NIL);
        self.with_spare_depth(|vm| {
            vm.with_bindings(|vm| {
                crate::bind!(vm, "debugger-may-continue", T)?;
                crate::bind!(vm, "inhibit-redisplay", NIL)?;
                crate::bind!(vm, "inhibit-debugger", T)?;
                crate::bind!(vm, "inhibit-changing-match-data", NIL)?;
                vm.funcall(crate::var!(vm, "debugger"), arguments)
            })
        })
    }

    /// Lets a handler run although the error is that the nesting is too deep.
    fn with_spare_depth(&mut self, body: impl FnOnce(&mut Vm) -> Result<Value>) -> Result<Value> {
        const SPARE_CALLS: i64 = 200;
        const SPARE_BYTES: usize = 256 << 10;
        let limit = self.thread.stack.depth_limit();
        let raised = limit.max(self.thread.stack.depth() + SPARE_CALLS);
        self.thread.stack.set_depth_limit(raised);
        let raised = self.thread.stack.depth_limit();
        let spare_bytes = if self.native_stack_is_full() { SPARE_BYTES } else { 0 };
        self.thread.native_stack.start -= spare_bytes;
        let result = body(self);
        self.thread.native_stack.start += spare_bytes;
        if self.thread.stack.depth_limit() == raised {
            self.thread.stack.set_depth_limit(limit);
        }
        result
    }

    #[inline(always)]
    fn within<T>(&mut self, entry: Entry, body: impl FnOnce(&mut Vm) -> Result<T>) -> Result<T> {
        self.push_extent(entry)?;
        let result = body(self);
        if result.is_err() {
            self.find_target();
        }
        self.thread.bindings.pop();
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
            Err(_) if self.pending().target == self.thread.bindings.top as usize => {
                Ok(Err(self.pending().payload))
            }
            result => result.map(Ok),
        }
    }

    /// Lisp's `catch`.
    pub fn catching(&mut self, tag: Value, body: impl FnOnce(&mut Vm) -> Result<Value>) -> Result<Value> {
        Ok(self.stopping([entry_kind::CATCH, tag], body)?.unwrap_or_else(|thrown| thrown))
    }

    /// Lisp's `condition-case`, for a condition or a list of them. The inner `Err` is the error object.
    pub fn handling<T>(
        &mut self,
        conditions: impl Into<Value>,
        body: impl FnOnce(&mut Vm) -> Result<T>,
    ) -> Result<std::result::Result<T, Value>> {
        self.stopping([entry_kind::CONDITION_CASE, conditions.into()], body)
    }

    /// Stops every error and every throw, for a caller that no exit may pass through.
    pub fn stopping_exits<T>(
        &mut self,
        body: impl FnOnce(&mut Vm) -> Result<T>,
    ) -> std::result::Result<T, Exit> {
        let error = match self.stopping([entry_kind::CATCH, ANY_TAG], |vm| vm.handling(T, body)) {
            Ok(Ok(Ok(result))) => return Ok(result),
            Ok(Err(thrown)) => return Err(Exit::Throw { tag: thrown.car_safe(), value: thrown.cdr_safe() }),
            Ok(Ok(Err(error))) => error,
            // There was no room for the handlers themselves.
            Err(_) => self.pending_payload(),
        };
        Err(Exit::Error { symbol: error.car_safe(), data: error.cdr_safe() })
    }

    /// Lisp's `handler-bind`. `clauses` is a list of (CONDITIONS . HANDLER).
    pub fn with_handlers<T>(&mut self, clauses: Value, body: impl FnOnce(&mut Vm) -> Result<T>) -> Result<T> {
        self.within([entry_kind::HANDLER_BIND, clauses], body)
    }

    /// Lisp's `unwind-protect`.
    pub fn protecting<T>(
        &mut self,
        body: impl FnOnce(&mut Vm) -> Result<T>,
        cleanup: impl FnOnce(&mut Vm) -> Result<()>,
    ) -> Result<T> {
        let result = body(self);
        if result.is_err() {
            self.find_target();
        }
        let pending = self.pending();
        cleanup(self)?;
        if result.is_err() {
            _ = self.set_pending(pending);
        }
        result
    }
}

fn handles(vm: &Leaf, handled: Value, conditions: Value) -> bool {
    let applies =
        |condition: Value| vm.eq(condition, T) || conditions.items().any(|other| vm.eq(other, condition));
    if handled.is_list() { handled.items().any(applies) } else { applies(handled) }
}
