//! Evaluating the top-level forms of source text.

use lisp_notation::{Reader, Text};
use lisp_vm::*;

/// Evaluates a top-level form with its macros expanded first. The parts of a `progn` count as top-level.
pub fn eval_expanded(vm: &mut Vm, form: Value) -> Result<Value> {
    // The library's expander takes over as soon as it is loaded. The built-in one serves the embedded core.
    let expander = sym!(vm, "internal-macroexpand-for-load");
    let expand =
        |vm: &mut Vm, form: Value, fully: bool| match expander.function(vm) {
            NIL if crate::IS_BOOTING.get(vm) => Ok(form),
            NIL => expand_eagerly(vm, |vm| {
                if fully { vm.macroexpand_all(form, NIL) } else { vm.macroexpand(form, NIL) }
            }),
            _ => vm.funcall(expander, &[form, fully.into()]),
        };
    let form = expand(vm, form, false)?;
    if form.car_safe() == sym::PROGN && !vm.native_stack_is_full() {
        vm.count_form(form);
        return form.cdr_safe().items().try_fold(NIL, |_, form| eval_expanded(vm, form));
    }
    let form = expand(vm, form, true)?;
    vm.cover(form);
    vm.eval(form)
}

fn expand_eagerly(vm: &mut Vm, expand: impl FnOnce(&mut Vm) -> Result<Value>) -> Result<Value> {
    vm.handling(sym::ERROR, |vm| vm.in_current_dialect(expand))?.or_else(|error| {
        let mut text = b"Eager macro-expansion failure: ".to_vec();
        lisp_notation::print_to_bytes(vm, &mut text, error, true)?;
        let message = vm.string_of_bytes(&text, !text.is_ascii());
        Err(vm.signal_with(sym::ERROR, &[message.into()]))
    })
}

pub fn eval_text(
    vm: &mut Vm,
    text: Text,
    lexical: bool,
    eval: fn(&mut Vm, Value) -> Result<Value>,
) -> Result<()> {
    let (environment, mut reader) = (vm.empty_environment(lexical), Reader::new(text));
    vm.in_environment(environment, |vm| {
        while let Some(form) = reader.read_next(vm)? {
            vm.at_top_level(reader.start(), |vm| eval(vm, form))?;
        }
        Ok(())
    })
}

/// Evaluates lexically bound source that is part of the program. Its macros expand only when they are needed.
pub fn load_embedded(vm: &mut Vm, source: &str) -> Result<()> {
    eval_text(vm, Text::new(source.as_bytes(), !source.is_ascii()), true, Vm::eval)
}
