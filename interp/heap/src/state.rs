//! The runtime's own variables. They live on the Lisp heap, so the collector sees them and an image keeps them, but
//! Lisp cannot reach them.

use crate::object::internals::{RawSymbol, SymbolSlot};
use crate::sym::NamedSymbol;
use crate::{FieldValue, Heap, Obarray, Symbol, UNBOUND};
use std::marker::PhantomData;

/// Declares state cells. Each starts as nil, false or zero.
#[macro_export]
macro_rules! state {
    ($($(#[$doc:meta])* $visibility:vis $name:ident: $type:ty;)*) => {$(
        $(#[$doc])*
        $visibility static $name: $crate::State<$type> =
            $crate::State::new(concat!("\0", module_path!(), "::", stringify!($name)));
    )*};
}

pub struct State<T>(NamedSymbol, PhantomData<fn(T) -> T>);

impl<T: FieldValue> State<T> {
    #[doc(hidden)]
    pub const fn new(name: &'static str) -> State<T> {
        State(NamedSymbol::new(name), PhantomData)
    }

    #[inline(always)]
    pub fn get(&self, heap: &Heap) -> T {
        let value = self.0.symbol(heap).read(heap, SymbolSlot::Value);
        T::from_slot(if value == UNBOUND { T::INITIAL } else { value })
    }

    /// No trace loads a cell, so this is no effect that a primitive must declare.
    #[inline(always)]
    pub fn set(&self, heap: &Heap, value: T) {
        self.0.symbol(heap).write_unseen(heap, SymbolSlot::Value, value.to_slot());
    }
}

impl Heap {
    /// The symbol whose value cell holds the state of this name.
    pub(crate) fn state_symbol(&self, name: &str) -> Symbol {
        // The symbol that stands for void is built in and out of Lisp's reach, so its cell can hold the table.
        let holder = Symbol(UNBOUND);
        let table = holder.plist(self).as_obarray().unwrap_or_else(|| {
            let table = Obarray::new(self, 64);
            holder.write_unseen(self, SymbolSlot::Plist, table.into());
            table
        });
        table.intern_text(self, name.as_bytes())
    }
}
