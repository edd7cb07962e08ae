//! The minibuffer, which in batch mode is a line of standard input unless a keyboard macro types it, and the log of messages.

use crate::command_loop;
use crate::keyboard::Keys;
use lisp_buffer::edit::{self, Insertion};
use lisp_vm::*;

fn first(default: Value) -> Value {
    if default.is_cons() { default.car_safe() } else { default }
}

#[primitive("read-from-minibuffer")]
#[allow(clippy::too_many_arguments)]
fn read_from_minibuffer(
    vm: &mut Vm,
    prompt: LispString,
    initial: OrNil,
    keymap: OrNil,
    read: bool,
    history: OrNil,
    default: OrNil,
    _inherit: OrNil,
) -> Result<Value> {
    if var!(vm, "inhibit-interaction").is_non_nil() {
        return Err(vm.signal_named("inhibited-interaction", &[]));
    }
    if depth(vm) > 0 && var!(vm, "enable-recursive-minibuffers").is_nil() {
        return Err(signal!(vm, "user-error", "Command attempted to use minibuffer while in minibuffer"));
    }
    let line = match var!(vm, "executing-kbd-macro") {
        NIL => lisp_notation::prompt_for_line(vm, &prompt.to_text())?,
        _ => edit_line(vm, prompt, initial, keymap, history, default)?,
    };
    if read {
        call!(vm, "read", if line.is_empty() { first(default).or(line) } else { line.into() })
    } else {
        Ok(line.into())
    }
}

#[primitive("read-string")]
fn read_string(
    vm: &mut Vm,
    prompt: LispString,
    initial: OrNil,
    history: OrNil,
    default: OrNil,
    inherit: OrNil,
) -> Result<Value> {
    let line = vm.with_bindings(|vm| {
        bind!(vm, "minibuffer-completion-table", NIL)?;
        read_from_minibuffer(vm, prompt, initial, NIL, false, history, default, inherit)
    })?;
    Ok(if line.as_string().is_some_and(LispString::is_empty) { first(default).or(line) } else { line })
}

#[primitive("completing-read")]
#[allow(clippy::too_many_arguments)]
fn completing_read(
    vm: &mut Vm,
    prompt: Value,
    collection: Value,
    predicate: OrNil,
    must_match: OrNil,
    initial: OrNil,
    history: OrNil,
    default: OrNil,
    inherit: OrNil,
) -> Result<Value> {
    call!(
        vm,
        var!(vm, "completing-read-function"),
        prompt,
        collection,
        predicate,
        must_match,
        initial,
        history,
        default,
        inherit
    )
}

#[primitive("read-buffer")]
fn read_buffer(
    vm: &mut Vm,
    prompt: LispString,
    default: OrNil,
    must_match: OrNil,
    predicate: OrNil,
) -> Result<Value> {
    let (default, collection) =
        (Buffer::of(default).map_or(default, Buffer::name), quote!(vm, "internal-complete-buffer"));
    if let Some(function) = var!(vm, "read-buffer-function").non_nil() {
        return call!(vm, function, prompt, default, must_match, predicate);
    }
    let text = prompt.to_text();
    let prompt = if default.is_nil() {
        prompt.into()
    } else {
        call!(vm, "format-prompt", text.trim_end_matches([':', ' ']), first(default))?
    };
    completing_read(vm, prompt, collection, predicate, must_match, NIL, NIL, default, NIL)
}

fn read_symbol(vm: &mut Vm, prompt: Value, default: Value, test: &str, history: Value) -> Result<Value> {
    let default =
        default.non_nil().and_then(Value::as_symbol).map_or(default, |symbol| symbol.name(vm).into());
    let (symbols, test) = (var!(vm, "obarray"), vm.intern(test));
    let name = completing_read(vm, prompt, symbols, test.into(), T, NIL, history, default, NIL)?;
    if name.is_nil() { Ok(NIL) } else { call!(vm, "intern", name) }
}

#[primitive("read-command")]
fn read_command(vm: &mut Vm, prompt: Value, default: OrNil) -> Result<Value> {
    read_symbol(vm, prompt, default, "commandp", NIL)
}

#[primitive("read-variable")]
fn read_variable(vm: &mut Vm, prompt: Value, default: OrNil) -> Result<Value> {
    let history = quote!(vm, "custom-variable-history");
    read_symbol(vm, prompt, default, "custom-variable-p", history)
}

#[primitive("yes-or-no-p")]
fn yes_or_no_p(vm: &mut Vm, prompt: LispString) -> Result<Value> {
    if var!(vm, "use-short-answers").is_non_nil() {
        return call!(vm, "y-or-n-p", prompt);
    }
    let prompt = call!(
        vm,
        "concat",
        prompt,
        (!matches!(prompt.bytes(), [] | [.., b' '])).then_some(" "),
        var!(vm, "yes-or-no-prompt")
    )?;
    loop {
        match call!(vm, "read-from-minibuffer", prompt)?
            .as_string()
            .map(|answer| answer.to_text().to_lowercase())
            .as_deref()
        {
            Some("yes") => return Ok(T),
            Some("no") => return Ok(NIL),
            _ => call!(vm, "message", "Please answer yes or no.")?,
        };
    }
}

#[primitive("minibufferp")]
fn minibufferp(vm: &mut Vm, buffer: OrNil, live: bool) -> Result<bool> {
    Ok((!live || depth(vm) > 0)
        && lisp_buffer::get_buffer(vm, buffer.or(vm.buffer()))?
            .and_then(|buffer| buffer.name().as_string())
            .is_some_and(|name| name.bytes().starts_with(b" *Minibuf-")))
}

#[primitive("minibuffer-prompt-end")]
fn prompt_end(vm: &mut Vm) -> usize {
    let (buffer, innermost) = (vm.buffer(), state!(vm, "minibuffers").car_safe());
    innermost
        .cdr_safe()
        .as_string()
        .filter(|_| innermost.car_safe() == Value::from(buffer))
        .map_or(0, |prompt| prompt.len() + 1)
        .clamp(buffer.start(), buffer.end())
}

#[primitive("minibuffer-contents")]
fn contents(vm: &mut Vm) -> LispString {
    let start = prompt_end(vm);
    vm.buffer().substring(vm, start..vm.buffer().end(), true)
}

#[primitive("minibuffer-contents-no-properties")]
fn plain_contents(vm: &mut Vm) -> LispString {
    let start = prompt_end(vm);
    vm.buffer().substring(vm, start..vm.buffer().end(), false)
}

/// Adds a line to the buffer of messages, and drops the oldest beyond `message-log-max`.
#[primitive("internal--log-message")]
fn log_message(vm: &mut Vm, message: LispString) -> Result<()> {
    let name = var!(vm, "messages-buffer-name");
    let buffer = lisp_buffer::create_buffer(vm, name, false)?;
    vm.in_buffer(buffer, |vm| {
        let (line, follows) = ([message.bytes(), b"\n"].concat(), buffer.point() == buffer.limit());
        buffer.narrow(vm, 1..buffer.limit());
        edit::splice(
            vm,
            buffer.limit()..buffer.limit(),
            &Insertion::of_bytes(vm, &line, message.is_multibyte()),
        );
        if let Some(most) = var!(vm, "message-log-max").as_fixnum() {
            let kept = buffer
                .position_of(vm, lisp_buffer::find_newlines(buffer, buffer.end_offset(), -most.max(0) - 1).0);
            if kept > 1 {
                edit::splice(vm, 1..kept, &Insertion::NOTHING);
            }
        }
        buffer.goto(vm, if follows { buffer.limit() } else { buffer.point() });
        Ok(())
    })
}

/// Gives the current buffer, a minibuffer, its prompt and initial text.
fn fill(vm: &mut Vm, prompt: LispString, initial: Value) -> Result<()> {
    vm.with_bindings(|vm| {
        bind!(vm, "inhibit-read-only", T)?;
        bind!(vm, "inhibit-modification-hooks", T)?;
        call!(vm, "erase-buffer")?;
        edit::insert_string(vm, prompt)?;
        let fixed = ["front-sticky", "rear-nonsticky", "field"].map(|name| (vm.intern(name).into(), T));
        for (key, value) in fixed.into_iter().chain(var!(vm, "minibuffer-prompt-properties").pairs()) {
            if key == sym!(vm, "face") {
                call!(vm, "add-face-text-property", 1u32, prompt.len() + 1, value, T)?;
            } else {
                call!(vm, "put-text-property", 1u32, prompt.len() + 1, key, value)?;
            }
        }
        Ok(())
    })?;
    if initial.is_non_nil() {
        let text = vm.check(first(initial))?;
        edit::insert_string(vm, text)?;
    }
    if let Some(position) = initial.cdr_safe().as_fixnum() {
        vm.buffer().goto(vm, prompt.len() + position.max(1) as usize);
    }
    Ok(())
}

/// Has the commands of a keyboard macro edit a line in a real minibuffer.
fn edit_line(
    vm: &mut Vm,
    prompt: LispString,
    initial: Value,
    keymap: Value,
    history: Value,
    default: Value,
) -> Result<LispString> {
    let (outer, caller) = (state!(vm, "minibuffers"), state!(vm, "minibuffer caller"));
    let (frame, keys, directory) =
        (crate::frame::selected(vm)?, Keys::save(vm), var!(vm, "default-directory"));
    let (history, position) =
        (first(history).or(sym!(vm, "minibuffer-history")), history.cdr_safe().or(Value::fixnum(0)));
    let (history, name) =
        (vm.check::<Symbol>(history)?, value!(vm, &*format!(" *Minibuf-{}*", depth(vm) + 1)));
    let (buffer, configuration) =
        (lisp_buffer::create_buffer(vm, name, false)?, call!(vm, "current-window-configuration")?);
    let (window, shown) = (frame.window(), call!(vm, "window-buffer", frame.minibuffer())?);
    if history.bound_value(vm).is_none() {
        history.set(vm, NIL)?;
    }
    let edit = |vm: &mut Vm| {
        state!(vm, "minibuffers" = cons!(vm, vm.cons(buffer, prompt), outer));
        if window != frame.minibuffer() {
            state!(vm, "minibuffer caller" = window);
        }
        set_var!(vm, "minibuffer-scroll-window", window)?;
        vm.set_buffer(buffer);
        call!(vm, "delete-all-overlays")?;
        call!(vm, "minibuffer-mode")?;
        set_var!(vm, "default-directory", directory)?;
        call!(vm, "set-window-buffer", frame.minibuffer(), buffer)?;
        call!(vm, "select-window", frame.minibuffer())?;
        fill(vm, prompt, initial)?;
        call!(vm, "use-local-map", keymap.or(var!(vm, "minibuffer-local-map")))?;
        vm.run_hook("minibuffer-setup-hook")?;
        set_var!(vm, "buffer-undo-list", NIL)?;
        command_loop::run_until_exit(vm)?;
        vm.set_buffer(buffer);
        Ok(if var!(vm, "minibuffer-allow-text-properties").is_nil() {
            plain_contents(vm)
        } else {
            contents(vm)
        })
    };
    let leave = |vm: &mut Vm| {
        let result = vm.in_buffer(buffer, |vm| command_loop::run_safely(vm, "minibuffer-exit-hook"));
        state!(vm, "minibuffers" = outer);
        state!(vm, "minibuffer caller" = caller);
        keys.restore(vm);
        result?;
        vm.in_buffer(buffer, |vm| {
            buffer.narrow(vm, 1..buffer.limit());
            edit::splice(vm, 1..buffer.limit(), &Insertion::NOTHING);
            call!(vm, "minibuffer-inactive-mode")
        })?;
        call!(vm, "set-window-buffer", frame.minibuffer(), shown)?;
        if var!(vm, "read-minibuffer-restore-windows").is_non_nil() {
            call!(vm, "set-window-configuration", configuration)?;
        } else if call!(vm, "window-live-p", window)?.is_non_nil() {
            call!(vm, "select-window", window)?;
        }
        Ok(())
    };
    let line = vm.with_bindings(|vm| {
        bind!(vm, "minibuffer-default", default)?;
        bind!(vm, "inhibit-read-only", NIL)?;
        bind!(vm, "minibuffer-history-variable", history)?;
        bind!(vm, "minibuffer-history-position", position)?;
        bind!(vm, "current-prefix-arg", var!(vm, "current-prefix-arg"))?;
        bind!(vm, "overriding-local-map", var!(vm, "overriding-local-map"))?;
        vm.in_buffer(vm.buffer(), |vm| vm.protecting(edit, leave))
    })?;
    let entry = if line.is_empty() { first(default) } else { line.into() };
    if entry.is_string() && Value::from(history) != T && var!(vm, "history-add-new-input").is_non_nil() {
        call!(vm, "add-to-history", history, entry)?;
    }
    Ok(line)
}

#[primitive("minibuffer-depth")]
pub(crate) fn depth(vm: &mut Vm) -> usize {
    state!(vm, "minibuffers").items().count()
}

#[primitive("minibuffer-prompt")]
fn current_prompt(vm: &mut Vm) -> Value {
    state!(vm, "minibuffers").car_safe().cdr_safe()
}

#[primitive("minibuffer-selected-window")]
fn calling_window(vm: &mut Vm) -> Value {
    state!(vm, "minibuffer caller")
}

#[primitive("active-minibuffer-window")]
fn active_window(vm: &mut Vm) -> Result<Value> {
    if depth(vm) == 0 { Ok(NIL) } else { Ok(crate::frame::selected(vm)?.minibuffer().into()) }
}

#[primitive("innermost-minibuffer-p")]
fn is_innermost(vm: &mut Vm, buffer: OrNil) -> bool {
    state!(vm, "minibuffers").car_safe().car_safe() == buffer.or(vm.buffer())
}

#[primitive("minibuffer-innermost-command-loop-p")]
fn has_innermost_loop(vm: &mut Vm, buffer: OrNil) -> bool {
    is_innermost(vm, buffer)
}

#[primitive("abort-minibuffers")]
fn abort(vm: &mut Vm) -> Result<Value> {
    call!(vm, "minibuffer-quit-recursive-edit")
}
