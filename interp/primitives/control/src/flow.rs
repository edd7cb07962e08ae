//! Evaluation, macro expansion and non-local exits.

use lisp_vm::*;

#[primitive("eval")]
pub fn eval(vm: &mut Vm, form: Value, lexical: Option<Value>) -> Result<Value> {
    let environment = lexical.filter(|lexical| lexical.is_cons());
    let environment = environment.unwrap_or_else(|| vm.empty_environment(lexical.is_some()));
    vm.in_environment(environment, |vm| vm.eval(form))
}

#[primitive("macroexpand")]
fn macroexpand(vm: &mut Vm, form: Value, macros: Option<Value>) -> Result<Value> {
    vm.macroexpand(form, macros.unwrap_or(NIL))
}

#[primitive("macroexpand-1")]
fn macroexpand_1(vm: &mut Vm, form: Value, macros: Option<Value>) -> Result<Value> {
    vm.macroexpand_once(form, macros.unwrap_or(NIL))
}

#[primitive("macroexpand-all")]
fn macroexpand_all(vm: &mut Vm, form: Value, macros: Option<Value>) -> Result<Value> {
    vm.macroexpand_all(form, macros.unwrap_or(NIL))
}

#[primitive("signal")]
fn signal(vm: &Leaf, symbol: Value, data: Value) -> Result<Value> {
    let error = match symbol {
        NIL if data.is_cons() => data,
        NIL => vm.cons(sym::ERROR, data),
        _ => vm.cons(symbol, data),
    };
    vm.check::<Symbol>(error.car_safe())?;
    Err(vm.raise(error))
}

#[primitive("throw")]
fn throw(vm: &Leaf, tag: Value, value: Value) -> Result<Value> {
    Err(vm.throw(tag, value))
}

#[primitive("handler-bind-1")]
fn handler_bind_1(vm: &mut Vm, body: Value, handlers: &[Value]) -> Result<Value> {
    let (pairs, []) = handlers.as_chunks() else {
        return Err(vm.error("Trailing CONDITIONS without HANDLER in `handler-bind`"));
    };
    let mut clauses = ListBuilder::default();
    for &[conditions, handler] in pairs {
        let clause = vm.cons(conditions, handler);
        clauses.push(vm, clause);
    }
    vm.with_handlers(clauses.finish(), |vm| vm.funcall(body, &[]))
}
