//! The minibuffer, which in batch mode is a line of standard input unless a keyboard macro types it, and the log of messages.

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
    let line = match var!(vm, "executing-kbd-macro") {
        NIL => lisp_syntax::prompt_for_line(vm, &prompt.to_text())?,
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
    let line = read_from_minibuffer(vm, prompt, initial, NIL, false, history, default, inherit)?;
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

#[primitive("command-error-default-function")]
fn report_command_error(vm: &mut Vm, error: Value, context: LispString, _function: Value) -> Result<Value> {
    let text = [context.bytes(), &lisp_syntax::error_message(vm, error)?].concat();
    vm.extension::<lisp_syntax::Streams>().message(&text);
    call!(vm, "kill-emacs", -1i64)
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
    let (outer, frame, history) = (
        state!(vm, "minibuffers"),
        crate::frame::selected(vm)?,
        history.car_safe().or(history).or(sym!(vm, "minibuffer-history")),
    );
    let (name, configuration, caller) = (
        value!(vm, &*format!(" *Minibuf-{}*", outer.items().count() + 1)),
        call!(vm, "current-window-configuration")?,
        state!(vm, "minibuffer caller"),
    );
    let (buffer, completion) = (
        lisp_buffer::create_buffer(vm, name, false)?,
        ["minibuffer-completion-table", "minibuffer-completion-predicate"]
            .map(|name| vm.intern(name))
            .map(|variable| (variable, variable.value_or_nil(vm))),
    );
    let edit = |vm: &mut Vm| {
        bind!(vm, "minibuffer-default", default)?;
        bind!(vm, "minibuffer-history-variable", history)?;
        bind!(vm, "minibuffer-history-position", 0u32)?;
        bind!(vm, "current-prefix-arg", var!(vm, "current-prefix-arg"))?;
        state!(vm, "minibuffers" = cons!(vm, vm.cons(buffer, prompt), outer));
        state!(vm, "minibuffer caller" = frame.window());
        call!(vm, "set-window-buffer", frame.minibuffer(), buffer)?;
        call!(vm, "select-window", frame.minibuffer(), T)?;
        call!(vm, "minibuffer-mode")?;
        completion.into_iter().for_each(|(variable, value)| variable.store_in(vm, buffer, value));
        let prompt = call!(
            vm,
            "propertize",
            prompt,
            sym!(vm, "field"),
            T,
            sym!(vm, "front-sticky"),
            T,
            sym!(vm, "rear-nonsticky"),
            T,
            sym!(vm, "read-only"),
            T
        )?;
        let text =
            call!(vm, "concat", prompt, initial.car_safe().or(initial)).and_then(|text| vm.check(text))?;
        buffer.narrow(vm, 1..buffer.limit());
        edit::splice(vm, 1..buffer.limit(), &Insertion::of_string(vm, text));
        buffer.goto(vm, buffer.end());
        call!(vm, "use-local-map", keymap.or(var!(vm, "minibuffer-local-map")))?;
        vm.run_hook("minibuffer-setup-hook")?;
        crate::keyboard::recursive_edit(vm)?;
        vm.set_buffer(buffer);
        Ok(plain_contents(vm))
    };
    let line = vm.protecting(
        |vm| vm.with_bindings(edit),
        |vm| {
            let result = vm.in_buffer(buffer, |vm| vm.run_hook("minibuffer-exit-hook"));
            state!(vm, "minibuffers" = outer);
            state!(vm, "minibuffer caller" = caller);
            call!(vm, "set-window-configuration", configuration).and(result)
        },
    )?;
    if history.as_symbol().is_some_and(|history| history.bound_value(vm).is_some_and(Value::is_list))
        && var!(vm, "history-add-new-input").is_non_nil()
    {
        call!(vm, "add-to-history", history, line)?;
    }
    Ok(line)
}

#[primitive("minibuffer-depth")]
fn depth(vm: &mut Vm) -> usize {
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
