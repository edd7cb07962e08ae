//! The command loop, and recursive edits.

use crate::key_sequences::read_key;
use crate::keyboard::{Keys, remember};
use crate::keymaps::remapping;
use crate::windows::shown_buffer;
use crate::{macros, minibuffer, point_adjustment};
use lisp_vm::*;

state! {
    RECURSION_DEPTH: usize;
}

/// Runs a hook of the command loop. A function that fails is reported and removed.
pub(crate) fn run_safely(vm: &mut Vm, hook: &str) -> Result<()> {
    let hook = vm.intern(hook);
    let runner = Subr::named("internal--call-hook-function-safely").map_or(NIL, Value::from);
    vm.with_bindings(|vm| {
        bind!(vm, "inhibit-quit", T)?;
        lisp_control::run_hook_wrapped(vm, hook, runner, &[hook.into()]).map(drop)
    })
}

#[primitive("internal--call-hook-function-safely")]
fn call_safely(vm: &mut Vm, function: Value, hook: Value) -> Result<()> {
    if let Err(error) = vm.handling(T, |vm| vm.funcall(function, &[]))? {
        let format = value!(vm, "Error in %s (%S): %S");
        lisp_control::message(vm, format, &[hook, function, error])?;
        let hook: Symbol = vm.check(hook)?;
        let (own, shared) = (hook.value_or_nil(vm), hook.default_value(vm));
        if own.contains(function) {
            let rest = vm.remq(function, own);
            hook.set(vm, rest)?;
        } else if shared.contains(function) {
            let rest = vm.remq(function, shared);
            hook.set_default(vm, rest)?;
        }
    }
    Ok(())
}

fn finish_command(vm: &mut Vm) -> Result<()> {
    run_safely(vm, "post-command-hook")?;
    if var!(vm, "delayed-warnings-list").is_non_nil() {
        run_safely(vm, "delayed-warnings-hook")?;
    }
    set_var!(vm, "last-command", var!(vm, "this-command"))?;
    set_var!(vm, "real-last-command", var!(vm, "real-this-command"))?;
    if !var!(vm, "last-command-event").is_cons() {
        set_var!(vm, "last-repeatable-command", var!(vm, "real-this-command"))?;
    }
    Keys::clear(vm);
    Ok(())
}

fn execute(vm: &mut Vm, original: Value) -> Result<()> {
    let command = remapping(vm, original, NIL, NIL)?.or(original);
    let entry = vm.cons(NIL, command);
    remember(vm, entry);
    set_var!(vm, "this-original-command", original)?;
    set_var!(vm, "this-command", command)?;
    set_var!(vm, "real-this-command", command)?;
    run_safely(vm, "pre-command-hook")?;
    if var!(vm, "this-command").is_nil() {
        call!(vm, "undefined")?;
    } else {
        call!(vm, "undo-auto--add-boundary")?;

        lisp_buffer::POINT_AT_BOUNDARY.set(vm, cons!(vm, vm.buffer(), vm.buffer().point()));
        call!(vm, "command-execute", var!(vm, "this-command"))?;
    }
    vm.check_quit()?;
    set_var!(vm, "last-prefix-arg", var!(vm, "current-prefix-arg"))
}

fn update_mark(vm: &mut Vm, text_changed: bool) -> Result<()> {
    match var!(vm, "transient-mark-mode").symbol_name(vm) {
        "identity" => set_var!(vm, "transient-mark-mode", NIL)?,
        "only" => set_var!(vm, "transient-mark-mode", sym!(vm, "identity"))?,
        _ => {}
    }
    if var!(vm, "deactivate-mark").is_non_nil() {
        call!(vm, "deactivate-mark")?;
    } else if text_changed {
        vm.run_hook("activate-mark-hook")?;
    }
    set_var!(vm, "saved-region-selection", NIL)
}

fn run_commands(vm: &mut Vm) -> Result<()> {
    let clear = |vm: &mut Vm, names: &[&str]| names.iter().try_for_each(|name| vm.intern(name).set(vm, NIL));
    clear(vm, &["prefix-arg", "last-prefix-arg", "deactivate-mark"])?;
    Keys::clear(vm);
    finish_command(vm)?;
    loop {
        vm.check_quit()?;
        let shown = shown_buffer(vm)?;
        vm.set_buffer(shown);
        clear(vm, &["this-command", "real-this-command", "this-original-command"])?;
        clear(vm, &["deactivate-mark", "this-command-keys-shift-translated"])?;
        let key = read_key(vm, NIL, false)?;
        set_var!(vm, "num-input-keys", var!(vm, "num-input-keys").as_natural().unwrap_or(0) + 1)?;
        let Some((key, original)) = key else { return Ok(()) };
        set_var!(vm, "last-command-event", key.slots().iter().next_back())?;
        clear(vm, &["deactivate-mark", "disable-point-adjustment"])?;
        let (buffer, point, tick) = (vm.buffer(), vm.buffer().point(), vm.buffer().text().tick());
        execute(vm, original)?;
        finish_command(vm)?;
        if var!(vm, "mark-active").is_non_nil() {
            update_mark(vm, vm.buffer() != buffer || buffer.text().tick() != tick)?;
        }
        if vm.buffer() == buffer && shown_buffer(vm)? == buffer {
            point_adjustment::adjust(vm, point, buffer.text().tick() != tick)?;
        }
        if var!(vm, "defining-kbd-macro").is_non_nil() && var!(vm, "prefix-arg").is_nil() {
            macros::commit_events(vm);
        }
    }
}

/// Runs commands until the input ends. Errors with one of these conditions are reported, and the loop goes on.
pub(crate) fn run(vm: &mut Vm, conditions: Value) -> Result<()> {
    while let Err(error) = vm.handling(conditions, run_commands)? {
        let mut context = "";
        if !is_minibuffer_quit(vm, error) && var!(vm, "executing-kbd-macro").is_non_nil() {
            context = "After 0 kbd macro iterations: ";
            set_var!(vm, "executing-kbd-macro", NIL)?;
        }
        if let Some(report) = var!(vm, "command-error-function").non_nil() {
            call!(vm, report, error, context, NIL)?;
        }
    }
    Ok(())
}

fn is_minibuffer_quit(vm: &mut Vm, error: Value) -> bool {
    let condition = quote!(vm, "minibuffer-quit");
    vm.handler_applies(condition, error)
}

#[primitive("command-error-default-function")]
fn report_error(vm: &mut Vm, error: Value, context: LispString, _function: Value) -> Result<Value> {
    let text = [context.to_bytes(), lisp_notation::error_message(vm, error)?].concat();
    if is_minibuffer_quit(vm, error) {
        let text = vm.string_of_bytes(&text, true);
        crate::messages::ding(vm, T);
        return lisp_notation::princ(vm, text.into(), Some(T)).map(|_| NIL);
    }
    vm.extension::<lisp_notation::Streams>().message(&text);
    lisp_control::exit(vm, 255)
}

/// Runs commands until one throws to `exit`.
pub(crate) fn run_until_exit(vm: &mut Vm) -> Result<()> {
    let tag = quote!(vm, "exit");
    let edit = |vm: &mut Vm| {
        bind!(vm, "undo-auto--undoably-changed-buffers", NIL)?;
        vm.catching(tag, |vm| run(vm, T).map(|()| NIL))
    };
    match vm.with_bindings(edit)? {
        T => Err(vm.signal_named("quit", &[])),
        message if message.is_string() => Err(vm.signal_named("error", &[message])),
        function if lisp_control::functionp(vm, function) => vm.funcall(function, &[]).map(drop),
        _ => Ok(()),
    }
}

#[primitive("recursive-edit")]
fn recursive_edit(vm: &mut Vm) -> Result<()> {
    let depth = RECURSION_DEPTH.get(vm);
    RECURSION_DEPTH.set(vm, depth + 1);
    let result = if shown_buffer(vm)? == vm.buffer() {
        run_until_exit(vm)
    } else {
        vm.in_buffer(vm.buffer(), run_until_exit)
    };
    RECURSION_DEPTH.set(vm, depth);
    result
}

#[primitive("recursion-depth")]
fn recursion_depth(vm: &mut Vm) -> usize {
    RECURSION_DEPTH.get(vm) + minibuffer::depth(vm)
}

fn leave(vm: &mut Vm, value: Value) -> Result<Value> {
    if recursion_depth(vm) == 0 {
        Err(signal!(vm, "user-error", "No recursive edit is in progress"))
    } else {
        let tag = quote!(vm, "exit");
        Err(vm.throw(tag, value))
    }
}

#[primitive("exit-recursive-edit")]
fn exit_recursive_edit(vm: &mut Vm) -> Result<Value> {
    leave(vm, NIL)
}

#[primitive("abort-recursive-edit")]
fn abort_recursive_edit(vm: &mut Vm) -> Result<Value> {
    leave(vm, T)
}
