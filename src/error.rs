//! Errors that cross between Rust and Lisp.

use crate::Value;
use lisp_vm::{Signal, Vm};

/// A Lisp error: what `signal` takes, and the message that Emacs would show.
#[derive(Clone, Debug, PartialEq)]
pub struct Error {
    /// The name of the error symbol, such as `wrong-type-argument`.
    pub condition: String,
    pub data: Vec<Value>,
    pub message: String,
}

impl Error {
    /// What `(error MESSAGE)` signals.
    pub fn new(message: impl Into<String>) -> Error {
        let message: String = message.into();
        Error { condition: "error".into(), data: vec![message.as_str().into()], message }
    }

    pub(crate) fn wrong_type(predicate: &str, value: &Value) -> Error {
        Error {
            condition: "wrong-type-argument".into(),
            data: vec![Value::Symbol(predicate.into()), value.clone()],
            message: format!("Wrong type argument: {predicate}, {value:?}"),
        }
    }

    /// Data that cannot be copied is left out.
    pub(crate) fn of_lisp(vm: &mut Vm, error: lisp_vm::Value) -> Error {
        let message = String::from_utf8_lossy(&interp::message_of(vm, error)).into_owned();
        let data = match vm.handling(lisp_vm::T, |vm| Value::of_lisp(vm, error.cdr_safe())) {
            Ok(Ok(Value::List(data))) => data,
            _ => Vec::new(),
        };
        Error { condition: error.car_safe().symbol_name(vm).into(), data, message }
    }

    pub(crate) fn signal(&self, vm: &mut Vm) -> Signal {
        let condition = vm.intern(&self.condition);
        match crate::value::list_of(vm, &self.data) {
            Ok(data) => {
                let error = vm.cons(condition, data);
                vm.raise(error)
            }
            Err(signal) => signal,
        }
    }
}

impl std::fmt::Display for Error {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str(&self.message)
    }
}

impl std::error::Error for Error {}
