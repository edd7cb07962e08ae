//! Counting how often each form of a source file runs.
//!
//! A counter belongs to a position, and so is shared by the evaluator and by all code compiled from the form. Lists
//! are counted wherever they are evaluated, and atoms where they are a branch or a part of a body.

use crate::eval::closure::Lambda;
use crate::prelude::*;
use hashbrown::HashMap;
use lisp_bytecode::lap::SourcePosition;
use std::cell::Cell;
use std::collections::BTreeMap;

#[derive(Default)]
pub(crate) struct Coverage {
    /// Compiled code holds their addresses.
    counters: HashMap<SourcePosition, Box<Cell<u64>>>,
    /// By file, the last line that `load` has read.
    lines_read: BTreeMap<u32, u32>,
}

impl Leaf {
    /// Call this before any Lisp runs.
    pub fn start_covering(&mut self) {
        self.coverage = Some(Box::default());
    }

    #[inline(always)]
    pub fn is_covering(&self) -> bool {
        self.coverage.is_some()
    }

    pub fn note_read_up_to(&mut self, position: SourcePosition) {
        if let Some(coverage) = &mut self.coverage {
            let line = coverage.lines_read.entry(position.file).or_default();
            *line = position.line.max(*line);
        }
    }

    /// For each file: its index, the last line that was read, and by line the count of the form that ran most.
    pub fn line_counts(&self) -> Vec<(u32, u32, BTreeMap<u32, u64>)> {
        let Some(coverage) = &self.coverage else { return Vec::new() };
        let mut files = BTreeMap::<u32, BTreeMap<u32, u64>>::new();
        for (position, counter) in &coverage.counters {
            let count = files.entry(position.file).or_default().entry(position.line).or_default();
            *count = counter.get().max(*count);
        }
        let lines_read = coverage.lines_read.iter();
        lines_read.map(|(&file, &last)| (file, last, files.remove(&file).unwrap_or_default())).collect()
    }

    fn counter(&mut self, position: Option<SourcePosition>) -> Option<&Cell<u64>> {
        Some(&**self.coverage.as_mut()?.counters.entry(position?).or_default())
    }

    #[cold]
    #[inline(never)]
    fn count(&mut self, position: impl FnOnce(&Leaf) -> Option<SourcePosition>) {
        self.counter(position(self)).into_iter().for_each(|counter| counter.set(counter.get() + 1));
    }

    #[inline(always)]
    pub fn count_form(&mut self, form: Value) {
        if self.is_covering() {
            self.count(|vm| vm.source_position(form));
        }
    }

    #[inline(always)]
    pub(crate) fn count_atom(&mut self, tail: Cons) {
        if self.is_covering() {
            self.count(|vm| vm.position_of_atom(tail));
        }
    }

    /// The address of the counter at a position, if something there counts. It looks like a fixnum.
    pub(crate) fn counter_address(
        &self,
        position: impl FnOnce(&Leaf) -> Option<SourcePosition>,
    ) -> Option<Value> {
        let counter = self.coverage.as_ref()?.counters.get(&position(self)?)?;
        Some(Value::of_word(counter.as_ptr() as u64))
    }

    /// Gives a counter to all that is code in `form`, so that what never runs counts as zero.
    pub fn cover(&mut self, form: Value) {
        if !self.is_covering() || !form.is_cons() || self.native_stack_is_full() {
            return;
        }
        self.counter(self.source_position(form));
        let (head, operands) = (form.car_safe(), form.cdr_safe());
        let (first, rest) = (operands.car_safe(), operands.cdr_safe());
        let definition = self.indirect_function(head);
        match definition.as_subr().map_or("", |subr| subr.primitive().name) {
            "quote" | "interactive" => {}
            "function" => self.cover_function(first),
            "progn" | "and" | "or" | "save-current-buffer" | "save-excursion" | "save-restriction" => {
                self.cover_body(operands)
            }
            "if" | "while" | "prog1" | "catch" | "unwind-protect" => {
                self.cover(first);
                self.cover_body(rest);
            }
            "let" | "let*" => {
                first.items().for_each(|binding| self.cover(binding.nth(1)));
                self.cover_body(rest);
            }
            "cond" => operands.items().for_each(|clause| {
                self.cover(clause.car_safe());
                self.cover_body(clause.cdr_safe());
            }),
            "condition-case" => {
                self.cover(rest.car_safe());
                rest.cdr_safe().items().for_each(|handler| self.cover_body(handler.cdr_safe()));
            }
            // What is code in the use of a macro shows only when it is expanded.
            _ if definition.car_safe() == sym::MACRO => {}
            _ if definition.is_autoload() && definition.autoload_type().is_non_nil() => {}
            _ => {
                self.cover_function(head);
                operands.items().for_each(|operand| self.cover(operand));
            }
        }
    }

    pub(crate) fn cover_body(&mut self, body: Value) {
        if self.is_covering() {
            for tail in body.tails() {
                self.counter(self.position_of_atom(tail));
                self.cover(tail.car());
            }
        }
    }

    fn cover_function(&mut self, function: Value) {
        if function.car_safe() == sym::LAMBDA
            && let Some(definition) = function.cdr_safe().as_cons()
        {
            let body = Lambda::of(self, definition.car(), definition.cdr()).body;
            self.cover_body(body);
        }
    }
}
