//! Byte-code functions that stand for those which Emacs has as native code.
//!
//! They run as any bytecode does, but Lisp takes them for subrs, and cannot see their slots. The slot for the depth of
//! the stack, which the verifier makes needless, holds (NAME . UNIT) instead.

use crate::{Closure, Cons, Heap, LispString, Value, object_type};

const DEPTH: usize = 3;

object_type! {
    /// The functions of one `.eln` file.
    NativeUnit, NATIVE_UNIT, "native-comp-unit" {
        file set_file: Value,
    }
}

#[derive(Clone, Copy)]
pub struct NativeFunction {
    pub closure: Closure,
    origin: Cons,
}

impl NativeFunction {
    #[inline]
    pub fn of(value: Value) -> Option<NativeFunction> {
        let closure = value.as_closure()?;
        let origin = closure.slots().try_get(DEPTH)?.as_cons()?;
        (!closure.is_interpreted()).then_some(NativeFunction { closure, origin })
    }

    /// Turns a byte-code function into one.
    pub fn make(heap: &mut Heap, closure: Closure, name: LispString, unit: NativeUnit) {
        let origin = heap.cons(name, unit);
        closure.slots().set(heap, DEPTH, origin);
    }

    pub fn name(self) -> LispString {
        self.origin.car().as_string().expect("`make` stored a string")
    }

    pub fn unit(self) -> Value {
        self.origin.cdr()
    }

    /// A lambda list if the function binds its parameters dynamically, and else the number that packs its arity.
    pub fn parameters(self) -> Value {
        self.closure.slots().get(Closure::ARGUMENTS)
    }

    /// Whether the evaluator signals for so many arguments before it evaluates them, as it does for a primitive.
    pub fn refuses(self, count: usize) -> bool {
        self.parameters()
            .as_natural()
            .is_some_and(|bits| count < bits & 127 || bits & 128 == 0 && count > bits >> 8)
    }
}

impl Value {
    /// A closure whose slots Lisp may look at.
    #[inline]
    pub fn as_open_closure(self) -> Option<Closure> {
        self.as_closure().filter(|_| NativeFunction::of(self).is_none())
    }
}
