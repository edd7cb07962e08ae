//! Taking the positions off symbols, for the primitives that know nothing of them.
//!
//! A macro that the file being compiled defines runs with positions on the symbols in its constants, even on `t`.

use crate::object::internals::RawCons;
use crate::{Heap, Rooted, Value, sym};

/// How many objects of a call's arguments are looked into. Literals are smaller, and it ends the walk of a cycle.
const REACH: usize = 400;

impl Heap {
    /// The symbol that `value` stands for, and anything else as it is.
    #[inline(always)]
    pub fn bare(&self, value: Value) -> Value {
        self.as_symbol(value).map_or(value, Value::from)
    }

    /// Each of a primitive's arguments made `bare`, if that changes any.
    ///
    /// Lists and vectors keep their identity, so the symbols in them are replaced. No effect need be declared for that: while
    /// positions are enabled, what a trace loaded before is `eq` to what is there afterwards.
    #[inline(always)]
    pub fn bare_arguments(&mut self, args: &[Value]) -> Option<Rooted<Value>> {
        let has_parts = |arg: &Value| arg.is_object() || arg.is_cons() || arg.is_vector();
        if self.symbols_with_pos_enabled && args.iter().any(has_parts) {
            self.strip_arguments(args)
        } else {
            None
        }
    }

    #[cold]
    fn strip_arguments(&mut self, args: &[Value]) -> Option<Rooted<Value>> {
        let mut reach = REACH;
        args.iter().for_each(|&arg| self.strip_within(arg, &mut reach));
        let bare = args.iter().map(|arg| arg.without_position());
        bare.clone().ne(args.iter().copied()).then(|| bare.collect())
    }

    fn strip_within(&mut self, mut value: Value, reach: &mut usize) {
        // The compiler's warnings need the positions in code.
        if value.car_safe().without_position() == sym::LAMBDA {
            return;
        }
        let changed = |part: Value| Some(part.without_position()).filter(|&bare| bare != part);
        while *reach > 0
            && let Some(cons) = value.as_cons()
        {
            *reach -= 1;
            changed(cons.car()).into_iter().for_each(|bare| cons.set_car_unseen(self, bare));
            changed(cons.cdr()).into_iter().for_each(|bare| cons.set_cdr_unseen(self, bare));
            self.strip_within(cons.car(), reach);
            value = cons.cdr();
        }
        let Some(slots) = value.as_vector().map(|vector| vector.slots()) else { return };
        for index in 0..slots.len() {
            let Some(left) = reach.checked_sub(1) else { return };
            *reach = left;
            changed(slots.get(index)).into_iter().for_each(|bare| slots.set_unseen(self, index, bare));
            self.strip_within(slots.get(index), reach);
        }
    }
}
