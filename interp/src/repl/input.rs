//! What the line editor needs to know of Lisp: where a form ends, and which symbols there are.

use lisp_notation::{Reader, Text, is_delimiter, print_to_bytes};
use lisp_vm::*;
use rustyline::completion::Completer;
use rustyline::highlight::Highlighter;
use rustyline::hint::Hinter;
use rustyline::validate::{ValidationContext, ValidationResult, Validator};
use rustyline::{Context, Helper};
use std::cell::RefCell;

pub(super) struct Input<'a, 'vm>(pub &'a RefCell<&'vm mut Vm>);

impl Validator for Input<'_, '_> {
    fn validate(&self, context: &mut ValidationContext) -> rustyline::Result<ValidationResult> {
        let vm = &mut **self.0.borrow_mut();
        let outcome = vm.handling(T, |vm| {
            let mut reader = Reader::new(Text::new(context.input().as_bytes(), true));
            while reader.read_next(vm)?.is_some() {}
            Ok(())
        });
        // Any other error is reported when the input is evaluated.
        let is_open = matches!(outcome, Ok(Err(error)) if error.car_safe() == sym!(vm, "end-of-file"));
        Ok(if is_open { ValidationResult::Incomplete } else { ValidationResult::Valid(None) })
    }
}

impl Completer for Input<'_, '_> {
    type Candidate = String;

    /// Offers functions where one is called, and elsewhere variables too.
    fn complete(&self, line: &str, end: usize, _: &Context) -> rustyline::Result<(usize, Vec<String>)> {
        let vm = &mut **self.0.borrow_mut();
        let before = line[..end].trim_end_matches(|char: char| !is_delimiter(char.into()));
        let prefix = &line[before.len()..end];
        let named: Vec<Symbol> = (vm.initial_obarray().symbols(vm))
            .filter(|symbol| !prefix.is_empty() && symbol.name(vm).bytes(vm).starts_with(prefix.as_bytes()))
            .collect();
        let is_function = |symbol: &Symbol| symbol.function(vm).is_non_nil();
        // A parenthesis also opens a binding, whose variable is offered if no function fits.
        let wants_function =
            (before.ends_with('(') || before.ends_with("#'")) && named.iter().any(is_function);
        let fits =
            |symbol: &Symbol| is_function(symbol) || !wants_function && symbol.bound_value(vm).is_some();
        let symbols: Vec<Symbol> = named.into_iter().filter(fits).collect();
        let printed = |symbol: Symbol| {
            let mut name = Vec::new();
            print_to_bytes(vm, &mut name, symbol.into(), true).ok()?;
            String::from_utf8(name).ok()
        };
        let mut names: Vec<String> = symbols.into_iter().filter_map(printed).collect();
        names.sort();
        Ok((before.len(), names))
    }
}

impl Hinter for Input<'_, '_> {
    type Hint = String;
}

impl Highlighter for Input<'_, '_> {}

impl Helper for Input<'_, '_> {}
