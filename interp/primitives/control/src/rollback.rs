//! Taking back what a file has redefined and provided, if `require` or an autoload fails halfway through it.

use lisp_vm::*;

state! {
    /// While such a file loads, a list of each (SYMBOL . OLD-FUNCTION) and (nil . OLD-FEATURES) that ends in t.
    CHANGES: Value;
}

fn note(vm: &mut Leaf, symbol: Value, old: Value) {
    if let Some(changes) = CHANGES.get(vm).non_nil() {
        CHANGES.set(vm, vm.cons(vm.cons(symbol, old), changes));
    }
}

pub(crate) fn note_function(vm: &mut Leaf, symbol: Symbol, old: Value) {
    note(vm, symbol.into(), old);
}

/// To be called before `features` changes.
pub fn note_features(vm: &mut Leaf) {
    note(vm, NIL, var!(vm, "features"));
}

pub fn undoing_on_failure(vm: &mut Vm, load: impl FnOnce(&mut Vm) -> Result<Value>) -> Result<Value> {
    let outer = CHANGES.get(vm);
    CHANGES.set(vm, T);
    let undo = |vm: &mut Vm| {
        let changes = CHANGES.get(vm);
        CHANGES.set(vm, outer);
        changes.items().try_for_each(|change| match change.car_safe().non_nil().and_then(Value::as_symbol) {
            Some(symbol) => crate::functions::fset(vm, symbol, change.cdr_safe()).map(drop),
            None => set_var!(vm, "features", change.cdr_safe()),
        })
    };
    vm.protecting(|vm| load(vm).inspect(|_| CHANGES.set(vm, T)), undo)
}
