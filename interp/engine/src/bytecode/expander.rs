//! Following source positions through the library's macro expander.
//!
//! It rebuilds every list that holds a macro, which would lose that list's position. So its code is made to tell
//! the machine what each form became. Lisp sees no difference: no frame is added, and no definition changes.

use crate::prelude::*;
use lisp_bytecode::lap::{Arity, Function, Op, Target};
use lisp_bytecode::verify::verify;

#[primitive("internal--in-place-of", writes())]
fn in_place_of(vm: &mut Leaf, expansion: Value, form: Value) -> Value {
    vm.in_place_of(form, expansion)
}

/// Changes `function`, which is the code of `closure`, if that is the expander.
pub(super) fn follow(vm: &Leaf, closure: Closure, function: &mut Function) {
    let is_expander = sym!(vm, "macroexp--expand-all").function(vm) == Value::from(closure);
    if !is_expander || function.arity != (Arity { required: 1, ..Arity::default() }) {
        return;
    }
    let (Ok(verified), Some(note)) = (verify(function), Subr::named("internal--in-place-of")) else { return };
    // The code goes on with a copy of its argument, and the form stays under that.
    function.ops.insert(0, Op::StackRef(0));
    function.origins.insert(0, 0);
    function.targets_mut().for_each(|target| *target += 1);
    for (index, state) in (1..).zip(verified.states) {
        if let (Op::Return, Some(state)) = (function.ops[index], state) {
            function.ops[index] = Op::Goto(function.ops.len() as Target);
            function.ops.extend([Op::StackRef(state.depth), Op::Primitive(note, 2), Op::Return]);
            function.origins.resize(function.ops.len(), function.origins[index]);
        }
    }
}
