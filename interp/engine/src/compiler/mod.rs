//! The built-in compiler, which turns warm source into bytecode where Lisp cannot see it.
//!
//! Source that it declines stays with the evaluator, which also reports whatever is wrong with it.

mod analyze;
mod assumptions;
mod cache;
mod emit;
mod pure_macros;
mod tree;

use crate::bytecode::routine::Routine;
use crate::prelude::*;
use analyze::{Analysis, Failure};
use assumptions::{Assumption, Dependents};
use cache::{Cache, Compiled};
use emit::CellPrimitives;
use hashbrown::HashSet;
use smallvec::SmallVec;

/// A function is walked a few times first, so that a `require` or `defvar` in it gets to run.
const WARM_CALLS: u32 = 4;
const MOST_DOUBLINGS: u32 = 12;

#[derive(Default)]
pub(crate) struct Compiler {
    cache: Cache,
    dependents: Dependents,
    primitives: Option<CellPrimitives>,
    /// How many compilations are under way: one, and those of its inner lambdas.
    pub nesting: usize,
    /// The macros that `macroexpand` has used during those.
    macros_used: Vec<Assumption>,
    /// Whether every definition so far is the library's own.
    is_booting: bool,
}

/// What the compiler needs to know of an element of an environment.
#[derive(Clone, Copy, Hash)]
enum Binding {
    Cell { name: Symbol, private: bool },
    Special(Symbol),
}

/// A function or a loop, in an environment of a certain shape.
struct Subject {
    /// The lambda list. A loop has none.
    parameters: Option<Value>,
    /// A function's body, or a loop's test and body.
    forms: Value,
    environment: SmallVec<[Binding; 8]>,
}

impl Subject {
    /// `None` if the environment is not a proper list of cells and symbols.
    fn new(vm: &Vm, parameters: Option<Value>, forms: Value, environment: Value) -> Option<Subject> {
        let mut tails = environment.tails();
        let bindings = tails.by_ref().map(|tail| match tail.car().as_cons() {
            Some(cell) => {
                let private = parameters.is_none() && vm.thread.evaluator.is_private(cell.into());
                Some(Binding::Cell { name: cell.car().as_symbol()?, private })
            }
            None => tail.car().as_symbol().map(Binding::Special),
        });
        let environment = bindings.collect::<Option<_>>()?;
        (tails.end().is_nil() && forms.is_cons()).then_some(Subject { parameters, forms, environment })
    }
}

impl Vm {
    /// Counts a call of a closure that has no routine, and links it to one if its body is warm.
    #[inline(never)]
    pub(crate) fn warm_up(&mut self, name: Value, closure: Closure) -> Result<Option<Routine>> {
        let [parameters, body, environment] =
            [Closure::ARGUMENTS, Closure::BODY, Closure::ENVIRONMENT].map(|slot| closure.slots().get(slot));
        let Some(subject) = Subject::new(self, Some(parameters), body, environment) else { return Ok(None) };
        let name = name.as_symbol().map_or("lambda".into(), |name| name.name(self).to_text());
        let routine = self.compile_if_warm(&subject, &name, WARM_CALLS)?.map(|compiled| compiled.routine);
        routine.into_iter().for_each(|routine| closure.link(self, routine));
        Ok(routine)
    }

    /// Goes on in bytecode with the loop of this test and body, and says whether it ran to its end.
    #[inline(never)]
    pub(crate) fn finish_loop_compiled(&mut self, forms: Value) -> Result<bool> {
        let environment = self.thread.evaluator.environment;
        let Some(subject) = Subject::new(self, None, forms, environment) else { return Ok(false) };
        let compiled = self.compile_if_warm(&subject, "while", 1)?;
        let Some(compiled) = compiled.filter(|compiled| self.has_room_for(compiled.routine)) else {
            return Ok(false);
        };
        for cell in compiled.captured.iter().filter_map(|&index| environment.items().nth(index)) {
            self.thread.evaluator.share(cell);
        }
        let closure = self.closure(&[NIL, forms, environment]);
        closure.link(self, compiled.routine);
        let result = self.run_routine(compiled.routine, closure, &[]);
        // The evaluator's next frames would have the loop's last values in their gaps, and keep them alive.
        tracer::wipe_native_stack();
        result.map(Value::is_nil)
    }

    fn cached(&mut self, subject: &Subject) -> Option<Compiled> {
        let compiled = self.compiler.cache.record(subject).compiled.take()?;
        if compiled.routine.is_stale()
            || self.compiler.cache.fingerprint(subject) != Some(compiled.fingerprint)
        {
            return None;
        }
        self.compiler.cache.record(subject).compiled = Some(compiled.clone());
        Some(compiled)
    }

    fn compile_if_warm(&mut self, subject: &Subject, name: &str, warm: u32) -> Result<Option<Compiled>> {
        if self.traced.is_reference {
            return Ok(None);
        } else if let Some(compiled) = self.cached(subject) {
            return Ok(Some(compiled));
        }
        let record = self.compiler.cache.record(subject);
        record.heat = record.heat.saturating_add(1);
        // Macros that the compiler runs are not compiled meanwhile: one might be the very subject.
        if record.heat < warm << record.attempts.min(MOST_DOUBLINGS) || self.compiler.nesting > 0 {
            return Ok(None);
        }
        self.compiler.dependents.broken = Some(Vec::new());
        let compiled = self.with_collector_paused(|vm| vm.compile(subject, name));
        self.compiler.dependents.broken = None;
        self.compiler.macros_used.clear();
        compiled
    }

    /// The code of a lambda inside the source that is being compiled, however cold it is.
    fn compile_inner(&mut self, subject: &Subject) -> Result<Option<Compiled>> {
        const DEEPEST_LAMBDAS: usize = 32;
        match self.cached(subject) {
            None if self.compiler.nesting < DEEPEST_LAMBDAS => self.compile(subject, "lambda"),
            found => Ok(found),
        }
    }

    fn compile(&mut self, subject: &Subject, name: &str) -> Result<Option<Compiled>> {
        let record = self.compiler.cache.record(subject);
        (record.heat, record.attempts) = (0, record.attempts.saturating_add(1));
        let Some(fingerprint) = self.compiler.cache.fingerprint(subject) else { return Ok(None) };
        self.compiler.nesting += 1;
        let compiled = self.with_bindings(|vm| {
            // A malformed use of a macro signals here, and nothing may hear that.
            vm.bind(sym!(vm, "signal-hook-function"), NIL)?;
            vm.bind(sym!(vm, "debug-on-signal"), NIL)?;
            vm.handling(T, |vm| vm.translate(subject, name, fingerprint))
        });
        self.compiler.nesting -= 1;
        let compiled = match compiled? {
            Ok(Some(compiled)) => compiled,
            Err(error) if error.car_safe() == sym!(self, "quit") => return Err(self.raise(error)),
            // An error in a macro is for the evaluator to signal, if it ever gets there.
            _ => return Ok(None),
        };
        self.compiler.dependents.add(compiled.routine, &compiled.assumptions);
        self.compiler.cache.store(subject, compiled.clone());
        Ok(Some(compiled))
    }

    fn translate(&mut self, subject: &Subject, name: &str, fingerprint: u64) -> Result<Option<Compiled>> {
        self.compiler.primitives = self.compiler.primitives.or_else(CellPrimitives::find);
        let Some(primitives) = self.compiler.primitives else { return Ok(None) };
        let (mut analysis, earlier_macros) = (Analysis::default(), self.compiler.macros_used.len());
        let program = match analysis.program(self, subject) {
            Ok(program) => program,
            Err(Failure::Declined) => {
                let attempts = self.compiler.cache.record(subject).attempts;
                let weight = 1 << attempts.min(MOST_DOUBLINGS);
                self.tell_observer(crate::observer::Observation::Refusal {
                    function: name,
                    form: analysis.refused,
                    weight,
                });
                return Ok(None);
            }
            Err(Failure::Exit(signal)) => return Err(signal),
        };
        let macros = &self.compiler.macros_used[earlier_macros..];
        let assumptions: HashSet<Assumption> = analysis.assumptions.iter().chain(macros).copied().collect();
        if self.compiler.dependents.broken.iter().flatten().any(|broken| assumptions.contains(broken)) {
            return Ok(None);
        }
        let captured = program.variables.iter().filter(|variable| variable.captured);
        let captured = captured.filter_map(|variable| variable.outer.filter(|outer| outer.private));
        Ok(Some(Compiled {
            routine: self.make_routine(emit::emit(&program, analysis.sites, name.to_owned(), primitives))?,
            assumptions: assumptions.into_iter().collect(),
            captured: captured.map(|outer| outer.index).collect(),
            fingerprint,
        }))
    }
}
