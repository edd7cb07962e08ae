//! Reading a compiled file, without loading it.

use crate::{Failure, Report};
use hashbrown::HashSet;
use lisp_notation::{Reader, Text, error_message, external_documentation, for_each_part};
use lisp_text::source_file::decode_utf8;
use lisp_vm::{Closure, Result, T, Value, ValueVec, Vm, bind, sym};

#[derive(Clone, Copy)]
pub struct CompiledFile<'a> {
    pub bytes: &'a [u8],
    /// The object that `#$` was read as.
    pub name: Value,
}

impl<'a> CompiledFile<'a> {
    /// The file, and its forms as far as they can be read. What stops that goes into the report.
    pub fn read(vm: &mut Vm, bytes: &'a [u8], report: &mut Report) -> (CompiledFile<'a>, ValueVec) {
        let (name, mut forms) = (vm.string("#$").into(), ValueVec::default());
        let text = decode_utf8(bytes);
        let outcome = caught(vm, |vm| {
            if !bytes.starts_with(b";ELC") {
                return Err(vm.error("this is not a compiled file of Emacs Lisp"));
            }
            vm.with_bindings(|vm| {
                bind!(vm, "load-file-name", name)?;
                let mut reader = Reader::new(Text::new(&text, true));
                while let Some(form) = reader.read_next(vm)? {
                    forms.push(vm, form);
                }
                Ok(())
            })
        });
        if let Err(reason) = outcome {
            report.failures.push(Failure { name: format!("form {}", forms.len() + 1), reason });
        }
        (CompiledFile { bytes, name }, forms)
    }

    /// The doc string that `(#$ . OFFSET)` refers to.
    pub fn documentation(self, vm: &mut Vm, reference: Value) -> Option<Value> {
        let offset = reference.cdr_safe().as_fixnum().filter(|_| reference.car_safe() == self.name)?;
        Some(external_documentation(vm, self.bytes.get(offset.unsigned_abs() as usize..)?))
    }
}

/// Runs `body`, and turns an error into its message.
pub fn caught<R>(vm: &mut Vm, body: impl FnOnce(&mut Vm) -> Result<R>) -> std::result::Result<R, String> {
    let message = match vm.handling(T, body) {
        Ok(Ok(result)) => return Ok(result),
        Ok(Err(error)) => error_message(vm, error).unwrap_or_default(),
        Err(_) => Vec::new(),
    };
    Err(String::from_utf8_lossy(&message).into_owned())
}

/// What a top-level form is called in a report: the name that it defines, or else its number.
pub fn name_of(vm: &Vm, form: Value, index: usize) -> String {
    let name = if form.nth(1).car_safe() == sym::QUOTE { form.nth(1).nth(1) } else { form.nth(1) };
    match name.symbol_name(vm) {
        "" | "nil" => format!("form {}", index + 1),
        name => name.replace(char::is_control, " "),
    }
}

/// The function without parameters that a `(byte-code CODE CONSTANTS DEPTH)` form runs.
pub fn byte_code_call(vm: &mut Vm, form: Value) -> Option<Closure> {
    if form.car_safe() != sym!(vm, "byte-code") {
        return None;
    }
    vm.byte_code_function(&[Value::fixnum(0), form.nth(1), form.nth(2), form.nth(3)])?.as_closure()
}

/// `object` and all that it holds, each once and in the order of printing.
pub fn parts_of(object: Value) -> impl Iterator<Item = Value> {
    let (mut pending, mut seen) = (vec![object], HashSet::new());
    std::iter::from_fn(move || {
        let next = std::iter::from_fn(|| pending.pop()).find(|&part| seen.insert(part))?;
        let first = pending.len();
        for_each_part(next, |part| pending.push(part));
        pending[first..].reverse();
        Some(next)
    })
}

pub fn as_byte_code(object: Value) -> Option<Closure> {
    object.as_closure().filter(|closure| !closure.is_interpreted())
}
