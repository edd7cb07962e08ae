//! The primitives on buffer-local variables, and the variables that every buffer has.

use hashbrown::HashMap;
use lisp_vm::*;
use std::sync::LazyLock;

/// Local in every buffer. They are made in this order, which is that of `buffer-local-variables`.
const ALWAYS_LOCAL: [&str; 19] = [
    "buffer-undo-list",
    "buffer-display-time",
    "buffer-display-count",
    "buffer-invisibility-spec",
    "buffer-file-truename",
    "point-before-scroll",
    "buffer-auto-save-file-format",
    "buffer-file-format",
    "enable-multibyte-characters",
    "mark-active",
    "mode-name",
    "local-minor-modes",
    "major-mode",
    "buffer-read-only",
    "buffer-auto-save-file-name",
    "buffer-saved-size",
    "buffer-backed-up",
    "default-directory",
    "buffer-file-name",
];

/// `buffer-local-variables` lists these first, from the last on.
#[rustfmt::skip]
const FIELD_ORDER: [&str; 60] = [
    "buffer-file-name", "default-directory", "buffer-backed-up", "buffer-saved-size", "buffer-auto-save-file-name",
    "buffer-read-only", "major-mode", "local-minor-modes", "mode-name", "mode-line-format", "header-line-format",
    "tab-line-format", "local-abbrev-table", "tab-width", "fill-column", "left-margin", "auto-fill-function",
    "truncate-lines", "word-wrap", "ctl-arrow", "bidi-display-reordering", "bidi-paragraph-direction",
    "bidi-paragraph-separate-re", "bidi-paragraph-start-re", "selective-display", "selective-display-ellipses",
    "overwrite-mode", "abbrev-mode", "buffer-display-table", "mark-active", "enable-multibyte-characters",
    "buffer-file-coding-system", "buffer-file-format", "buffer-auto-save-file-format", "cache-long-scans",
    "point-before-scroll", "buffer-file-truename", "buffer-invisibility-spec", "buffer-display-count",
    "left-margin-width", "right-margin-width", "left-fringe-width", "right-fringe-width", "fringes-outside-margins",
    "scroll-bar-width", "scroll-bar-height", "vertical-scroll-bar", "horizontal-scroll-bar", "indicate-empty-lines",
    "indicate-buffer-boundaries", "fringe-indicator-alist", "fringe-cursor-alist", "buffer-display-time",
    "scroll-up-aggressively", "scroll-down-aggressively", "cursor-type", "line-spacing", "text-conversion-style",
    "cursor-in-non-selected-windows", "buffer-undo-list",
];

state! {
    /// A (VARIABLE . VALUE) for each of `ALWAYS_LOCAL`.
    INITIAL_LOCALS: Value;
    /// The other variables that Emacs keeps in the buffer object itself.
    FIELDS: Value;
}

pub(crate) fn define_variables(vm: &mut Leaf) {
    let mut cells = ListBuilder::default();
    for name in ALWAYS_LOCAL {
        let default = match name {
            "major-mode" => quote!(vm, "fundamental-mode"),
            "buffer-invisibility-spec" | "buffer-auto-save-file-format" | "enable-multibyte-characters" => T,
            "buffer-saved-size" | "buffer-display-count" => Value::fixnum(0),
            _ => NIL,
        };
        let variable = vm.define_variable(name, default);
        variable.make_local_if_set(vm);
        if !matches!(name, "major-mode" | "mode-name" | "buffer-invisibility-spec" | "local-minor-modes") {
            put!(vm, variable, "permanent-local", T);
        }
        let cell = cons!(vm, variable, if name == "mode-name" { value!(vm, "Fundamental") } else { default });
        cells.push(vm, cell);
    }
    INITIAL_LOCALS.set(vm, cells.finish());
    let multibyte = sym!(vm, "enable-multibyte-characters");
    vm.define_constant(multibyte, T);
    for (name, default) in [("tab-width", Value::fixnum(8)), ("ctl-arrow", T)] {
        let variable = vm.define_variable(name, default);
        make_field(vm, variable);
    }
    vm.define_variable("case-fold-search", T).make_local_if_set(vm);
    for name in [
        "inhibit-read-only",
        "inhibit-modification-hooks",
        "before-change-functions",
        "after-change-functions",
    ] {
        vm.define_variable(name, NIL);
    }
    vm.define_variable("deactivate-mark", NIL).make_local_if_set(vm);
}

/// Makes a built-in variable one that every buffer may have a value of.
pub fn make_field(vm: &mut Leaf, variable: Symbol) {
    variable.make_local_if_set(vm);
    FIELDS.set(vm, cons!(vm, variable, FIELDS.get(vm)));
}

fn initial_locals(vm: &Leaf) -> impl Iterator<Item = (Symbol, Value)> + use<> {
    INITIAL_LOCALS.get(vm).items().filter_map(|cell| Some((cell.car_safe().as_symbol()?, cell.cdr_safe())))
}

pub(crate) fn initialize(vm: &mut Leaf, buffer: Buffer) {
    let (directory, undo) = (sym!(vm, "default-directory"), sym!(vm, "buffer-undo-list"));
    let (inherited, is_hidden) = (
        directory.value_or_nil(vm),
        buffer.name().as_string().is_some_and(|name| name.bytes(vm).starts_with(b" ")),
    );
    for (variable, initial) in initial_locals(vm) {
        variable.add_to(
            vm,
            buffer,
            if variable == directory {
                inherited
            } else if variable == undo {
                is_hidden.into()
            } else {
                initial
            },
        );
    }
    let common = vm.vector_with(ALWAYS_LOCAL.len(), NIL, |slots| {
        slots.iter_mut().zip(buffer.locals().items()).for_each(|(slot, cell)| *slot = cell)
    });
    buffer.set_common_locals(vm, common.into());
}

/// Leaves a killed buffer, which is not current, the variables that every buffer has. As in Emacs, most keep their values.
pub(crate) fn reset_killed(vm: &mut Leaf, buffer: Buffer) {
    let Some(common) = buffer.common_locals().as_vector().map(Vector::slots) else { return };
    let first = buffer.locals().find_cell(|tail| tail.car() == common.get(0));
    buffer.set_locals(vm, first.map_or(NIL, Value::from));
    reset_mode(vm, buffer);
    sym!(vm, "buffer-undo-list").store_in(vm, buffer, NIL);
}

fn reset_mode(vm: &mut Leaf, buffer: Buffer) {
    let of_mode = [sym!(vm, "major-mode"), sym!(vm, "mode-name"), sym!(vm, "buffer-invisibility-spec")];
    for (variable, initial) in initial_locals(vm).filter(|(variable, _)| of_mode.contains(variable)) {
        variable.store_in(vm, buffer, initial);
    }
}

fn is_always_local(vm: &Leaf, variable: Symbol) -> bool {
    INITIAL_LOCALS.get(vm).assq(variable).is_some()
}

fn is_field(vm: &Leaf, variable: Symbol) -> bool {
    FIELDS.get(vm).items().any(|field| field == variable)
}

/// As in Emacs, the watchers of a field do not hear of this.
fn kill(vm: &mut Vm, variable: Symbol) -> Result<()> {
    if variable.is_watched(vm) && !is_field(vm, variable) {
        variable.announce_kill(vm)?;
    }
    variable.kill_local(vm);
    Ok(())
}

fn localizable(vm: &Leaf, symbol: Symbol) -> Result<Symbol> {
    let variable = symbol.resolve_alias(vm);
    if variable.is_constant(vm) { Err(signal!(vm, "setting-constant", symbol)) } else { Ok(variable) }
}

#[primitive("make-local-variable")]
fn make_local_variable(vm: &mut Attempt, symbol: Symbol) -> Result<Symbol> {
    let variable = localizable(vm, symbol)?;
    if variable.is_localized(vm)
        && !variable.is_local_in(vm, vm.buffer())
        && vm.is_default_bound_here(variable)
        && !is_field(vm, variable)
    {
        let vm = vm.lisp()?;
        let template = vm.string("Making %s buffer-local while locally let-bound!");
        crate::upcalls::message(vm, template, variable)?;
    }
    variable.store_in(vm, vm.buffer(), variable.value_in(vm, vm.buffer()));
    Ok(symbol)
}

#[primitive("make-variable-buffer-local")]
fn make_variable_buffer_local(vm: &mut Leaf, symbol: Symbol) -> Result<Symbol> {
    let variable = localizable(vm, symbol)?;
    if variable.bound_value(vm).is_none() && !variable.is_localized(vm) {
        variable.store(vm, NIL);
    }
    variable.make_local_if_set(vm);
    Ok(symbol)
}

#[primitive("kill-local-variable")]
fn kill_local_variable(vm: &mut Vm, symbol: Symbol) -> Result<Symbol> {
    let variable = symbol.resolve_alias(vm);
    if variable.is_localized(vm) && !is_always_local(vm, variable) {
        kill(vm, variable)?;
    }
    Ok(symbol)
}

#[primitive("local-variable-p", reads)]
fn local_variable_p(vm: &Leaf, symbol: Symbol, buffer: Option<Buffer>) -> bool {
    symbol.resolve_alias(vm).is_local_in(vm, buffer.unwrap_or(vm.buffer()))
}

#[primitive("local-variable-if-set-p")]
fn local_variable_if_set_p(vm: &Leaf, symbol: Symbol, buffer: Option<Buffer>) -> bool {
    symbol.resolve_alias(vm).is_local_if_set(vm) || local_variable_p(vm, symbol, buffer)
}

#[primitive("variable-binding-locus")]
fn variable_binding_locus(vm: &Leaf, symbol: Symbol) -> Option<Buffer> {
    local_variable_p(vm, symbol, None).then(|| vm.buffer())
}

#[primitive("buffer-local-value", reads)]
pub(crate) fn buffer_local_value(vm: &Leaf, symbol: Symbol, buffer: Buffer) -> Result<Value> {
    Some(symbol.value_in(vm, buffer))
        .filter(|&value| value != UNBOUND)
        .ok_or_else(|| signal!(vm, "void-variable", symbol))
}

fn variables_of(buffer: Buffer) -> impl Iterator<Item = Symbol> + Clone {
    buffer.locals().items().filter_map(|cell| cell.car_safe().as_symbol())
}

#[primitive("buffer-local-variables")]
fn buffer_local_variables(vm: &Leaf, buffer: Option<Buffer>) -> Value {
    static RANKS: LazyLock<HashMap<&[u8], usize>> =
        LazyLock::new(|| FIELD_ORDER.iter().map(|name| name.as_bytes()).zip(0..).collect());
    let buffer = buffer.unwrap_or(vm.buffer());
    let add = |all: Value, variable: Symbol| {
        let value = variable.value_in(vm, buffer);
        cons!(vm, if value == UNBOUND { variable.into() } else { vm.cons(variable, value) }, all)
    };
    let rank =
        |variable: Symbol| variable.is_local_if_set(vm).then(|| RANKS.get(variable.name(vm).bytes(vm)))?;
    let newest_common = sym!(vm, "buffer-file-name");
    if variables_of(buffer)
        .take_while(|&variable| variable != newest_common)
        .all(|variable| rank(variable).is_none())
    {
        return variables_of(buffer).fold(NIL, add);
    }
    let mut variables: Rooted<Symbol> = variables_of(buffer).collect();
    variables.sort_by_cached_key(|&variable| rank(variable));
    variables.iter().copied().fold(NIL, add)
}

#[primitive("kill-all-local-variables")]
fn kill_all_local_variables(vm: &mut Vm, kill_permanent: bool) -> Result<()> {
    vm.run_hook("change-major-mode-hook")?;
    let buffer = vm.buffer();
    for variable in variables_of(buffer) {
        let permanence = get!(vm, variable, "permanent-local");
        if is_always_local(vm, variable) {
            continue;
        } else if kill_permanent || permanence.is_nil() {
            kill(vm, variable)?;
        } else if permanence == sym!(vm, "permanent-local-hook") && variable.value_or_nil(vm).is_cons() {
            let functions = variable.value_or_nil(vm);
            let is_kept =
                |&function: &Value| function == T || get!(vm, function, "permanent-local-hook").is_non_nil();
            let kept = vm.list_of(functions.items().filter(is_kept));
            variable.store_in(vm, buffer, kept);
        }
    }
    reset_mode(vm, buffer);
    buffer.set_keymap(vm, NIL);
    buffer.set_syntax_table(vm, None);
    buffer.set_category_table(vm, None);
    buffer.set_case_table(vm, None);
    if buffer.base().is_none() {
        buffer.text().set_watchers(vm, NIL);
    }
    Ok(())
}
