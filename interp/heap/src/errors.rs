//! Starting a non-local exit. It is an `Err(Signal)`, with its contents in the heap. The engine finds where it stops.

use crate::{Heap, NIL, Symbol, Value, sym};

/// A non-local exit is under way.
#[derive(Debug)]
#[must_use]
pub struct Signal(pub(crate) ());

pub type Result<T> = std::result::Result<T, Signal>;

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Pending {
    /// The address of the entry that the exit stops at. Its alignment makes it look like a fixnum.
    pub target: usize,
    /// The error object or the thrown value.
    pub payload: Value,
}

impl Pending {
    /// The target of an error whose handler has not been looked for.
    pub const UNKNOWN: usize = 0;
    pub const UNHANDLED: usize = 4;
    pub const NONE: Pending = Pending { target: Pending::UNHANDLED, payload: NIL };
}

impl Heap {
    /// Signals an error object, (SYMBOL . DATA).
    pub fn raise(&self, error: Value) -> Signal {
        self.pending.set(Pending { target: Pending::UNKNOWN, payload: error });
        Signal(())
    }

    /// The error object or the thrown value of the exit that is under way.
    pub fn pending_payload(&self) -> Value {
        self.pending.get().payload
    }

    #[cold]
    pub fn signal_with(&self, error: Symbol, data: &[Value]) -> Signal {
        let data = self.list(data);
        let error = self.cons(error, data);
        self.raise(error)
    }

    #[cold]
    #[inline(never)]
    pub fn signal_named(&self, error: &str, data: &[Value]) -> Signal {
        let error = self.intern(error);
        self.signal_with(error, data)
    }

    /// Signals a plain `error` with this message.
    #[cold]
    pub fn error(&self, message: impl AsRef<str>) -> Signal {
        self.error_about(message.as_ref(), &[])
    }

    /// Signals a plain `error` whose data are a message and some objects. Curved quotes become those of the current style.
    #[cold]
    pub fn error_about(&self, message: &str, objects: &[Value]) -> Signal {
        let [opening, closing] = if message.is_ascii() { ["‘", "’"] } else { self.quotes() };
        let (message, objects) =
            (self.string(&message.replace('‘', opening).replace('’', closing)), self.list(objects));
        let data = self.cons(message, objects);
        let error = self.cons(sym::ERROR, data);
        self.raise(error)
    }

    /// Like `error_about` for one object, but the elements of a proper list become the data themselves.
    #[cold]
    pub fn error_about_culprit(&self, message: &str, culprit: Value) -> Signal {
        let mut tails = culprit.tails();
        let items: Vec<Value> = tails.by_ref().map(|tail| tail.car()).collect();
        self.error_about(message, if tails.end().is_nil() { &items } else { std::slice::from_ref(&culprit) })
    }

    #[cold]
    #[inline(never)]
    pub fn wrong_type(&self, predicate: &str, value: Value) -> Signal {
        let (error, predicate) = (sym!(self, "wrong-type-argument"), self.intern(predicate));
        self.signal_with(error, &[predicate.into(), value])
    }

    #[cold]
    #[inline(never)]
    pub fn args_out_of_range(&self, args: &[Value]) -> Signal {
        let error = sym!(self, "args-out-of-range");
        self.signal_with(error, args)
    }
}
