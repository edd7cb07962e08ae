//! Decompiling a whole file, or one function around a place in it.

use crate::constants::{printed, with_printer};
use crate::convert::Converter;
use crate::expr::{Expr, Kind, Variables};
use crate::file::{CompiledFile, as_byte_code, caught, name_of, parts_of};
use crate::layout::Page;
use crate::write::Writer;
use crate::{Failure, Report};
use hashbrown::HashSet;
use lisp_vm::{Closure, Result, Value, Vm, call, quote};
use std::ops::Range;

/// How many objects and operations may be converted: at least this many, and this many for each byte.
const LEAST_BUDGET: usize = 1 << 20;
const BUDGET_PER_BYTE: usize = 16;

/// Gives Lisp that does what a compiled file does. A form that cannot be decompiled is left out, and reported.
pub fn decompile_file(vm: &mut Vm, bytes: &[u8]) -> Report {
    let mut report = Report::default();
    let (file, forms) = CompiledFile::read(vm, bytes, &mut report);
    let mut converter = Converter::new(vm, Some(file), LEAST_BUDGET + BUDGET_PER_BYTE * bytes.len());
    let mut special = HashSet::new();
    if !forms.is_empty() {
        report.text += ";; -*- lexical-binding: t; coding: utf-8-unix -*-\n";
    }
    for (index, &form) in forms.iter().enumerate() {
        let functions = parts_of(form).filter_map(as_byte_code).count();
        report.functions += functions;
        let text = converter.top_level(form).map_err(String::from).and_then(|expr| {
            let write = |vm: &mut Vm| top_level_text(vm, expr, &converter.variables, &mut special);
            converter.vm.with_collector_paused(|vm| caught(vm, write))
        });
        match text {
            Ok(text) => report.text += &text,
            Err(reason) => {
                let named = converter.defining.map_or(form, |name| converter.vm.list(&[name, name]));
                let name = name_of(converter.vm, named, index);
                report.text += &format!("\n;; {name} is left out: {reason}\n");
                report.failed_functions += functions;
                report.failures.push(Failure { name, reason });
            }
        }
    }
    report
}

/// The compiler joins top-level forms. They are parted again, unless they share an object.
fn top_level_text(
    vm: &mut Vm,
    expr: Expr,
    variables: &Variables,
    special: &mut HashSet<String>,
) -> Result<String> {
    let mut page = Page::default();
    let forms = match &expr.kind {
        Kind::Progn if !shares_symbols(vm, &expr.parts) => &expr.parts[..],
        _ => std::slice::from_ref(&expr),
    };
    for form in forms.iter().filter(|form| !form.is_atom()) {
        page.push("\n");
        with_printer(vm, true, |vm| {
            let mut bound = Vec::new();
            form.visit(&mut |node| bound.extend(node.dynamic_bindings().filter_map(Value::as_symbol)));
            for name in bound {
                if name.is_interned(vm) && special.insert(name.name(vm).to_text()) {
                    page.push(&format!("(defvar {})\n", printed(vm, name.into())?));
                }
            }
            let constants =
                vm.list_of(constants_in(form).into_iter().filter(|constant| !constant.is_string()));
            call!(vm, "print--preprocess", constants)?;
            page.write(&Writer::new(vm, form, variables, special, None).top_level(form)?);
            Ok(())
        })?;
        page.push("\n");
        if let ("defvar" | "defconst", [Expr { kind: Kind::Source(name), .. }, ..]) = form.callee(vm) {
            special.insert(name.symbol_name(vm).to_string());
        }
    }
    Ok(page.text)
}

fn constants_in(expr: &Expr) -> Vec<Value> {
    let mut constants = Vec::new();
    expr.visit(&mut |node| match &node.kind {
        Kind::Constant(value) | Kind::Source(value) => constants.push(*value),
        Kind::Keys(keys) => constants.extend(keys),
        _ => {}
    });
    constants
}

/// Whether an uninterned symbol is in two of the forms. A label reaches no further than one.
fn shares_symbols(vm: &mut Vm, forms: &[Expr]) -> bool {
    let mut seen = HashSet::new();
    forms.iter().any(|form| {
        let symbols = parts_of(vm.list_of(constants_in(form))).filter_map(Value::as_symbol);
        symbols.filter(|symbol| !symbol.is_interned(vm)).any(|symbol| !seen.insert(symbol))
    })
}

/// A function as Lisp, for people to read: long constants are cut short, and there is no doc string.
pub struct Excerpt {
    pub text: String,
    /// The bytes of `text` that are the form of the instruction, if that has one.
    pub form: Option<Range<usize>>,
}

/// Decompiles a byte-code function, and finds the form of the instruction that starts at `offset`.
///
/// It is shown as a `defun` if `name` is a symbol other than nil.
pub fn decompile_function(
    vm: &mut Vm,
    name: Value,
    function: Closure,
    offset: usize,
) -> std::result::Result<Excerpt, String> {
    let mut converter = Converter::new(vm, None, LEAST_BUDGET);
    let mut expr = converter.lambda(function, Vec::new(), true)?;
    let Converter { vm, mut variables, .. } = converter;
    expr.rewrite(&mut |node| {
        if let Kind::Lambda(_) = node.kind {
            node.parts[..2].fill(Expr::default());
        }
    });
    crate::captures::restore_variables(&mut expr, &mut variables);
    if name.is_symbol() && name.is_non_nil() {
        expr = Kind::Call("funcall").of([Expr::constant(quote!(vm, "defalias")), Expr::constant(name), expr]);
    }
    let (mut page, special) = (Page::default(), HashSet::new());
    let write =
        |vm: &mut Vm| Writer::new(vm, &expr, &variables, &special, offset.try_into().ok()).top_level(&expr);
    page.write(&vm.with_collector_paused(|vm| caught(vm, |vm| with_printer(vm, false, write)))?);
    Ok(Excerpt { text: page.text, form: page.marked })
}
