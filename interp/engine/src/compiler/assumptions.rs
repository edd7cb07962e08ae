//! What compiled source takes for granted, and making it stale when that changes.

use crate::bytecode::routine::Routine;
use crate::prelude::*;
use hashbrown::HashMap;

/// The symbols are only compared, so they need not be alive.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Assumption {
    /// The function cell stays as it is: a macro, a special form, an open-coded primitive, or void.
    Definition(Symbol),
    /// The function cell holds a function, whose arguments are evaluated.
    Callable(Symbol),
    /// The variable stays special, or stays not.
    Specialness(Symbol),
}

#[derive(Default)]
pub struct Dependents {
    routines: HashMap<Assumption, Vec<Routine>>,
    /// While source is being analyzed: the assumptions that have stopped holding meanwhile.
    pub broken: Option<Vec<Assumption>>,
}

impl Dependents {
    pub fn add(&mut self, routine: Routine, assumptions: &[Assumption]) {
        assumptions.iter().for_each(|&assumption| self.routines.entry(assumption).or_default().push(routine));
    }

    /// Forgets the routines that a full collection has not marked.
    pub fn purge(&mut self, space: &Space) {
        self.routines.retain(|_, routines| {
            routines.retain(|&routine| space.is_old(routine.into()));
            !routines.is_empty()
        });
    }
}

impl super::Compiler {
    /// False if no compiled source has `variable` for a lexical one.
    pub fn may_bind(&self, variable: Symbol) -> bool {
        self.dependents.routines.contains_key(&Assumption::Specialness(variable))
    }
}

impl Leaf {
    /// Hands all compiled source back to the evaluator.
    pub(crate) fn drop_compiled_source(&mut self) {
        for routine in std::mem::take(&mut self.compiler.dependents.routines).into_values().flatten() {
            routine.make_stale(self);
        }
    }
    fn break_assumption(&mut self, assumption: Assumption) {
        let dependents = &mut self.compiler.dependents;
        dependents.broken.iter_mut().for_each(|broken| broken.push(assumption));
        for routine in dependents.routines.remove(&assumption).unwrap_or_default() {
            routine.make_stale(self);
        }
    }

    /// Call this before `definition` is stored in the function cell of `name`.
    pub(crate) fn source_function_changes(&mut self, name: Symbol, definition: Value) {
        if name.function(self) != definition {
            self.break_assumption(Assumption::Definition(name));
            if !definition.is_closure() {
                self.break_assumption(Assumption::Callable(name));
            }
        }
    }

    /// Makes stale the source that has kept an expansion of `name`, whose expander may have changed in place.
    pub fn macro_changes(&mut self, name: Symbol) {
        self.break_assumption(Assumption::Definition(name));
    }

    /// Call this before `name` is made special, or not.
    pub(crate) fn specialness_changes(&mut self, name: Symbol, special: bool) {
        if name.is_special(self) != special {
            self.break_assumption(Assumption::Specialness(name));
        }
    }

    /// Makes the source that is being compiled, if any, depend on a macro that something expands for it.
    pub(crate) fn note_macro_use(&mut self, name: Symbol) {
        if self.compiler.nesting > 0 {
            let aliases: Vec<_> = name.function_aliases(self).map(Assumption::Definition).collect();
            self.compiler.macros_used.extend(aliases);
        }
    }
}
