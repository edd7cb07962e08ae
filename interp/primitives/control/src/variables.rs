//! Variables: their values, aliases and watchers.

use lisp_vm::*;

#[primitive("symbol-value", reads)]
fn symbol_value(vm: &Leaf, variable: Symbol) -> Result<Value> {
    variable.value(vm)
}

#[primitive("set")]
fn set(vm: &mut Vm, variable: Symbol, value: Value) -> Result<Value> {
    variable.set(vm, value).map(|()| value)
}

#[primitive("boundp", reads)]
fn boundp(vm: &Leaf, variable: Symbol) -> bool {
    variable.bound_value(vm).is_some()
}

#[primitive("makunbound")]
fn makunbound(vm: &mut Vm, variable: Symbol) -> Result<Symbol> {
    variable.set(vm, UNBOUND).map(|()| variable)
}

#[primitive("default-value", reads)]
fn default_value(vm: &Leaf, variable: Symbol) -> Result<Value> {
    Some(variable.default_value(vm))
        .filter(|&value| value != UNBOUND)
        .ok_or_else(|| vm.signal_named("void-variable", &[variable.into()]))
}

#[primitive("set-default")]
fn set_default(vm: &mut Vm, variable: Symbol, value: Value) -> Result<Value> {
    variable.set_default(vm, value).map(|()| value)
}

#[primitive("default-boundp", reads)]
fn default_boundp(vm: &Leaf, variable: Symbol) -> bool {
    variable.default_value(vm) != UNBOUND
}

#[primitive("default-toplevel-value")]
fn default_toplevel_value(vm: &Leaf, variable: Symbol) -> Result<Value> {
    match vm.value_outside_bindings(variable) {
        Some(UNBOUND) => Err(vm.signal_named("void-variable", &[variable.into()])),
        Some(value) => Ok(value),
        None => default_value(vm, variable),
    }
}

#[primitive("set-default-toplevel-value")]
fn set_default_toplevel_value(vm: &mut Vm, variable: Symbol, value: Value) -> Result<()> {
    vm.set_toplevel_value(variable, value)
}

#[primitive("special-variable-p", reads)]
fn special_variable_p(vm: &Leaf, variable: Symbol) -> bool {
    variable.is_special(vm)
}

#[primitive("internal-make-var-non-special")]
fn make_non_special(vm: &mut Leaf, variable: Symbol) {
    variable.set_special(vm, false);
}

#[primitive("indirect-variable", reads)]
fn indirect_variable(vm: &Leaf, object: Value) -> Value {
    vm.as_symbol(object).map_or(object, |variable| variable.resolve_alias(vm).into())
}

#[primitive("defvaralias")]
fn defvaralias(vm: &mut Vm, alias: Symbol, base: Symbol, documentation: Option<Value>) -> Result<Symbol> {
    let name = alias.name(vm).to_text();
    if alias.is_constant(vm) {
        return Err(vm.error(format!("Cannot make a constant an alias: {name}")));
    }
    if alias == sym::MAX_LISP_EVAL_DEPTH || alias == sym::SYMBOLS_WITH_POS_ENABLED {
        return Err(vm.error(format!("Cannot make a built-in variable an alias: {name}")));
    }
    if alias.is_localized(vm) {
        return Err(vm.error(format!("Don’t know how to make a buffer-local variable an alias: {name}")));
    }
    let check_chain = |vm: &mut Vm| {
        if std::iter::successors(Some(base), |link| link.alias_of(vm)).any(|link| link == alias) {
            return Err(vm.signal_named("cyclic-variable-indirection", &[base.into()]));
        }
        Ok(())
    };
    check_chain(vm)?;
    if let (None, Some(value)) = (base.bound_value(vm), alias.bound_value(vm)) {
        base.set(vm, value)?;
    } else if base.bound_value(vm).zip(alias.bound_value(vm)).is_some_and(|(kept, lost)| kept != lost)
        && sym!(vm, "display-warning").function(vm).is_non_nil()
    {
        let kind = list!(vm, sym!(vm, "defvaralias"), sym!(vm, "losing-value"), alias);
        let template = vm.string("Overwriting value of `%s' by aliasing to `%s'");
        let text = lisp_notation::format_message(vm, template, &[alias.into(), base.into()])?;
        call!(vm, "display-warning", kind, text)?;
    }
    alias.notify_watchers(vm, base.into(), Change::Alias)?;
    // A watcher may have made aliases of its own.
    check_chain(vm)?;
    if alias.alias_of(vm).is_none() && vm.value_outside_bindings(alias).is_some() {
        return Err(vm.error(format!("Don’t know how to make a let-bound variable an alias: {name}")));
    }
    alias.make_alias(vm, base);
    alias.set_special(vm, true);
    base.set_special(vm, true);
    vm.note_definition(alias.into());
    let property = sym!(vm, "variable-documentation");
    alias.put(vm, property, documentation.unwrap_or(NIL));
    Ok(base)
}

#[primitive("get-variable-watchers")]
fn get_variable_watchers(vm: &Leaf, variable: Symbol) -> Value {
    let property = sym!(vm, "watchers");
    variable.resolve_alias(vm).get(vm, property)
}

fn set_watchers(vm: &mut Leaf, variable: Symbol, watchers: Value) {
    let (variable, property) = (variable.resolve_alias(vm), sym!(vm, "watchers"));
    variable.put(vm, property, watchers);
    variable.set_watched(vm, watchers.is_non_nil());
}

#[primitive("add-variable-watcher")]
fn add_variable_watcher(vm: &mut Leaf, variable: Symbol, watcher: Value) -> Result<()> {
    if variable.resolve_alias(vm).is_constant(vm) {
        return Err(vm.signal_named("trapping-constant", &[variable.into()]));
    }
    let watchers = get_variable_watchers(vm, variable);
    for other in watchers.items() {
        if vm.equal(other, watcher)? {
            return Ok(());
        }
    }
    let watchers = vm.cons(watcher, watchers);
    set_watchers(vm, variable, watchers);
    Ok(())
}

#[primitive("remove-variable-watcher")]
fn remove_variable_watcher(vm: &mut Leaf, variable: Symbol, watcher: Value) -> Result<()> {
    let mut others = ListBuilder::default();
    for other in get_variable_watchers(vm, variable).items() {
        if !vm.equal(other, watcher)? {
            others.push(vm, other);
        }
    }
    set_watchers(vm, variable, others.finish());
    Ok(())
}
