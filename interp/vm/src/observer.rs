//! What a tool can watch of a running machine.

use crate::backtrace::EVALUATED;
use crate::bytecode::lap::Position;
use crate::{Primitive, Value, Vm};
use tracer::Jit;
use tracer::events::Event;
use tracer::stack::Stack;

pub enum Observation<'a> {
    Jit(Event<'a, Vm>),
    /// Source is being read from the file with this index, for the first time.
    Source(u32),
    /// The built-in compiler has left a function or loop to the evaluator, because of the form with this head
    /// and place. `weight` is in proportion to how often it has run since the last refusal.
    Refusal {
        function: &'a str,
        form: Option<(Value, Option<Position>)>,
        weight: u64,
    },
    /// The program is about to end.
    End,
}

pub type Observer = Box<dyn FnMut(&mut Vm, Observation)>;

/// The parts of the state that are whole between any two instructions, for a signal handler.
pub struct Inside<'a> {
    pub jit: &'a Jit<Vm>,
    pub stack: &'a Stack,
    pub direct_call: Option<&'static Primitive>,
    pub is_collecting: bool,
    pub is_compiling: bool,
    pub native_stack_end: usize,
}

impl Vm {
    /// Call this before any Lisp runs. The observer must run no Lisp itself.
    pub fn set_observer(&mut self, observer: Observer) {
        self.jit.observe();
        self.observer = Some(observer);
    }

    pub(crate) fn tell_observer(&mut self, observation: Observation) {
        if let Some(mut observer) = self.observer.take() {
            observer(self, observation);
            self.observer = Some(observer);
        }
    }

    /// Call this when the program ends.
    pub fn finish_jit_log(&mut self) {
        self.tell_observer(Observation::End);
        self.jit.log_summary();
    }

    pub fn inside(&self) -> Inside<'_> {
        Inside {
            jit: &self.jit,
            stack: &self.stack,
            direct_call: self.direct_call,
            is_collecting: self.is_collecting,
            is_compiling: self.jit.is_recording() || self.compiler.nesting > 0,
            native_stack_end: self.native_stack.end,
        }
    }

    /// The function that a host frame calls, unless the frame is of a form whose arguments are not evaluated.
    pub fn callee_of_frame(&self, label: usize, words: &[u64]) -> Option<Value> {
        (label == EVALUATED).then(|| Value(words[0]))
    }

    /// Where the form of a host frame is. This searches the whole table of positions.
    pub fn position_of_frame(&self, label: usize, words: &[u64]) -> Option<Position> {
        (label != EVALUATED).then(|| self.position_of_parts(Value(words[0]), Value(words[1])))?
    }

    /// The symbol, closure or routine that a word from a register refers to, if it refers to one.
    pub fn object_in_word(&self, word: u64) -> Option<Value> {
        Some(Value(word)).filter(|&value| self.heap.holds(value))
    }
}
