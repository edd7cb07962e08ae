//! Emacs Lisp inside a Rust program.
//!
//! ```
//! use spoor::{Base, Lisp, Value};
//!
//! let sum = Lisp::run(Base::Core, |lisp| {
//!     lisp.define("twice", 1..=1, |args| Ok(Value::from(2 * i64::try_from(&args[0])?)))?;
//!     lisp.eval("(defun sum-twice (a b) (twice (+ a b)))")?;
//!     i64::try_from(&lisp.call("sum-twice", &[20.into(), 1.into()])?)
//! });
//! assert_eq!(sum, Ok(42));
//! ```
//!
//! Values are copied on their way in and out, so Rust never holds an object that the collector could free.
#![forbid(unsafe_code)]

mod error;
mod value;

pub use error::Error;
pub use value::Value;

use lisp_notation::{Reader, Streams, Text};
use lisp_vm::{NIL, Natural, T, Vm, call, list, primitive, quote, signal, sym};
use std::ops::RangeInclusive;
use std::panic::{AssertUnwindSafe, catch_unwind};

/// The Lisp that a machine starts with.
#[derive(Clone, Copy, Debug)]
pub enum Base {
    /// The embedded core, which needs no files.
    Core,
    /// Emacs 30's library, found as the `spoor` program finds it.
    Library,
}

/// A running machine.
pub struct Lisp<'vm> {
    vm: &'vm mut Vm,
}

struct HostFunction {
    name: String,
    arity: RangeInclusive<usize>,
    body: Box<HostBody>,
}

type HostBody = dyn FnMut(&[Value]) -> Result<Value, Error>;

impl Lisp<'_> {
    /// Runs `body` with a new machine, on a stack of its own that is large enough for deep recursion.
    pub fn run<R>(base: Base, body: impl FnOnce(&mut Lisp) -> Result<R, Error>) -> Result<R, Error> {
        let library = match base {
            Base::Core => None,
            Base::Library => Some(
                interp::Library::find()
                    .map_err(Error::new)?
                    .ok_or_else(|| Error::new("Emacs 30's Lisp library was not found"))?,
            ),
        };
        let outcome = Vm::run(|vm| {
            let mut lisp = Lisp { vm };
            match &library {
                None => lisp.guarded(interp::boot)?,
                Some(library) if interp::boot_library(lisp.vm, library) => {}
                Some(_) => return Err(Error::new("Emacs's Lisp library did not start")),
            }
            let result = body(&mut lisp);
            interp::run_exit_hooks(lisp.vm);
            result
        });
        outcome.map_err(|error| Error::new(format!("Cannot reserve memory: {error}")))?
    }

    /// Evaluates each form of `source` with lexical binding, and gives the value of the last.
    pub fn eval(&mut self, source: &str) -> Result<Value, Error> {
        self.guarded(|vm| {
            let (environment, mut last) = (vm.empty_environment(true), NIL);
            let mut reader = Reader::new(Text::new(source.as_bytes(), true));
            vm.in_environment(environment, |vm| {
                while let Some(form) = reader.read_next(vm)? {
                    last = vm.eval(form)?;
                }
                Value::of_lisp(vm, last)
            })
        })
    }

    /// Calls the function of this name.
    pub fn call(&mut self, name: &str, arguments: &[Value]) -> Result<Value, Error> {
        self.guarded(|vm| {
            let (function, arguments) = (vm.intern(name), value::list_of(vm, arguments)?);
            let result = call!(vm, "apply", function, arguments)?;
            Value::of_lisp(vm, result)
        })
    }

    /// Makes `body` the Lisp function `name`, which takes a number of arguments within `arity`.
    ///
    /// An error that it returns is signalled in Lisp, and so is a panic that unwinds.
    pub fn define(
        &mut self,
        name: &str,
        arity: RangeInclusive<usize>,
        body: impl FnMut(&[Value]) -> Result<Value, Error> + 'static,
    ) -> Result<(), Error> {
        let functions = self.vm.extension::<Vec<HostFunction>>();
        let index = functions.len();
        functions.push(HostFunction { name: name.into(), arity, body: Box::new(body) });
        self.guarded(|vm| {
            let (name, rest) = (vm.intern(name), quote!(vm, "arguments"));
            let call = list!(vm, quote!(vm, "internal--call-host"), index, rest);
            let lambda = list!(vm, sym::LAMBDA, list!(vm, sym::AND_REST, rest), call);
            let function = call!(vm, "eval", list!(vm, sym::FUNCTION, lambda), T)?;
            call!(vm, "defalias", name, function).map(drop)
        })
    }

    /// Turns a Lisp error into a Rust one. What Lisp has printed comes out before what Rust prints next.
    fn guarded<R>(&mut self, body: impl FnOnce(&mut Vm) -> lisp_vm::Result<R>) -> Result<R, Error> {
        let outcome = self.vm.handling(T, body);
        self.vm.extension::<Streams>().flush();
        outcome.unwrap_or(Err(NIL)).map_err(|error| Error::of_lisp(self.vm, error))
    }
}

#[primitive("internal--call-host")]
fn call_host(vm: &mut Vm, index: Natural, arguments: lisp_vm::Value) -> lisp_vm::Result<lisp_vm::Value> {
    let arguments = arguments.items().map(|item| Value::of_lisp(vm, item)).collect::<Result<Vec<_>, _>>()?;
    vm.extension::<Streams>().flush();
    let Some(function) = vm.extension::<Vec<HostFunction>>().get_mut(index.0) else {
        return Err(signal!(vm, "args-out-of-range", index.0));
    };
    if !function.arity.contains(&arguments.len()) {
        let name = function.name.clone();
        return Err(signal!(vm, "wrong-number-of-arguments", vm.intern(&name), arguments.len()));
    }
    // No panic may cross a frame of machine code.
    match catch_unwind(AssertUnwindSafe(|| (function.body)(&arguments))) {
        Ok(Ok(value)) => value.to_lisp(vm),
        Ok(Err(error)) => Err(error.signal(vm)),
        Err(_) => Err(vm.error("A Rust function panicked")),
    }
}
