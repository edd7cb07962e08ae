//! The minibuffer, which in batch mode is a line of standard input unless a keyboard macro types it.

use crate::command_loop;
use crate::keyboard::Keys;
use crate::windows::{self, Window, configurations};
use lisp_buffer::edit::{self, Insertion};
use lisp_buffer::properties;
use lisp_vm::*;

state! {
    MINIBUFFER_CALLER: Value;
    MINIBUFFERS: Value;
}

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
    inherit: OrNil,
) -> Result<Value> {
    crate::keyboard::check_interaction(vm)?;
    let keymap = if keymap.is_nil() {
        var!(vm, "minibuffer-local-map")
    } else {
        crate::keymaps::keymap(vm, keymap)?.into()
    };
    if initial.is_non_nil() {
        vm.check::<LispString>(first(initial))?;
    }
    if depth(vm) > 0 && var!(vm, "enable-recursive-minibuffers").is_nil() {
        let (frame, message) = (
            crate::frame::selected(vm)?,
            value!(vm, "Command attempted to use minibuffer while in minibuffer"),
        );
        let exit = quote!(vm, "exit");
        return Err(if frame.window() == frame.minibuffer() {
            signal!(vm, "user-error", message)
        } else {
            vm.throw(exit, message)
        });
    }
    let line = if var!(vm, "noninteractive").is_non_nil() && var!(vm, "executing-kbd-macro").is_nil() {
        lisp_notation::prompt_for_line(vm, &prompt.to_text())?
    } else {
        edit_line(vm, prompt, initial, keymap, history, default, inherit.is_non_nil())?
    };
    if read {
        parse_answer(vm, first(default).as_string().filter(|_| line.is_empty()).unwrap_or(line))
    } else {
        Ok(line.into())
    }
}

fn parse_answer(vm: &mut Vm, line: LispString) -> Result<Value> {
    let bytes = line.bytes(vm).to_vec();
    let mut reader = lisp_notation::Reader::new(lisp_notation::Text::new(&bytes, line.is_multibyte()));
    let Some(object) = reader.read_next(vm)? else { return Err(vm.signal_named("end-of-file", &[])) };
    if line.chars(vm).skip(reader.offset()).any(|char| !matches!(char, 9 | 10 | 32)) {
        return Err(signal!(vm, "invalid-read-syntax", "Trailing garbage following expression"));
    }
    Ok(object)
}

#[primitive("read-string")]
pub(crate) fn read_string(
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
pub(crate) fn completing_read(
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
pub(crate) fn read_buffer(
    vm: &mut Vm,
    prompt: LispString,
    default: OrNil,
    must_match: OrNil,
    predicate: OrNil,
) -> Result<Value> {
    let (default, collection) =
        (Buffer::of(default).map_or(default, Buffer::name), quote!(vm, "internal-complete-buffer"));
    vm.with_bindings(|vm| {
        bind!(vm, "completion-ignore-case", var!(vm, "read-buffer-completion-ignore-case"))?;
        if let Some(function) = var!(vm, "read-buffer-function").non_nil() {
            return vm.funcall(
                function,
                &[prompt.into(), default, must_match, predicate][..3 + usize::from(predicate.is_non_nil())],
            );
        }
        let text = prompt.to_text();
        let prompt = if default.is_nil() {
            prompt.into()
        } else {
            call!(
                vm,
                "format-prompt",
                text.strip_suffix(": ").or(text.strip_suffix([':', ' '])).unwrap_or(&text),
                first(default)
            )?
        };
        let history = quote!(vm, "buffer-name-history");
        completing_read(vm, prompt, collection, predicate, must_match, NIL, history, default, NIL)
    })
}

fn read_symbol(vm: &mut Vm, prompt: Value, default: Value, test: &str, history: Value) -> Result<Value> {
    let default =
        default.non_nil().and_then(Value::as_symbol).map_or(default, |symbol| symbol.name(vm).into());
    let (symbols, test) = (var!(vm, "obarray"), vm.intern(test));
    let name = completing_read(vm, prompt, symbols, test.into(), T, NIL, history, default, NIL)?;
    if name.is_nil() { Ok(NIL) } else { intern(vm, name) }
}

#[primitive("read-command")]
fn read_command(vm: &mut Vm, prompt: Value, default: OrNil) -> Result<Value> {
    read_symbol(vm, prompt, default, "commandp", NIL)
}

#[primitive("read-variable")]
pub(crate) fn read_variable(vm: &mut Vm, prompt: Value, default: OrNil) -> Result<Value> {
    let history = quote!(vm, "custom-variable-history");
    read_symbol(vm, prompt, default, "custom-variable-p", history)
}

#[primitive("yes-or-no-p")]
fn yes_or_no_p(vm: &mut Vm, prompt: LispString) -> Result<Value> {
    if crate::menus::prefers_dialog(vm) {
        let contents = list!(vm, prompt, cons!(vm, "Yes", T), cons!(vm, "No", NIL));
        return crate::menus::popup_dialog(vm, T, contents, NIL).map(|()| NIL);
    } else if var!(vm, "use-short-answers").is_non_nil() {
        return call!(vm, "y-or-n-p", prompt);
    }
    let space = value!(vm, (!matches!(prompt.bytes(vm), [] | [.., b' ' | b'\t' | b'\n'])).then_some(" "));
    let (parts, history) =
        ([prompt.into(), space, var!(vm, "yes-or-no-prompt")], quote!(vm, "yes-or-no-p-history"));
    let prompt = lisp_data::concat(vm, &parts)?;
    vm.with_bindings(|vm| {
        bind!(vm, "enable-recursive-minibuffers", T)?;
        bind!(vm, "real-this-command", var!(vm, "real-this-command"))?;
        loop {
            match read_from_minibuffer(vm, prompt, NIL, NIL, false, history, NIL, NIL)?
                .as_string()
                .map(|answer| answer.to_text().to_lowercase())
                .as_deref()
            {
                Some("yes") => return Ok(T),
                Some("no") => return Ok(NIL),
                _ => crate::messages::ding(vm, NIL),
            }
            crate::keyboard::discard_input(vm)?;
            crate::messages::show(vm, "Please answer yes or no.")?;
            lisp_process::sleep_for(vm, Value::fixnum(2), None)?;
        }
    })
}

#[primitive("minibufferp")]
fn minibufferp(vm: &mut Vm, buffer: OrNil, live: bool) -> Result<bool> {
    if buffer.is_non_nil() && !buffer.is_string() {
        vm.check::<Buffer>(buffer)?;
    }
    let Some(buffer) = lisp_buffer::get_buffer(vm, buffer.or(vm.buffer()))? else { return Ok(false) };
    Ok(if live {
        MINIBUFFERS.get(vm).assq(buffer).is_some()
    } else {
        buffer.name().as_string().is_some_and(|name| name.bytes(vm).starts_with(b" *Minibuf-"))
    })
}

/// The prompt is the field that a minibuffer starts with.
#[primitive("minibuffer-prompt-end")]
fn prompt_end(vm: &mut Vm) -> Result<usize> {
    let (buffer, key) = (vm.buffer(), quote!(vm, "field"));
    if !minibufferp(vm, NIL, false)? {
        return Ok(buffer.start());
    }
    let end = lisp_buffer::next_single_char_change(vm, Position(buffer.start() as i64), key, NIL, None)?
        .as_natural()
        .unwrap_or(buffer.end());
    let has_no_field =
        end == buffer.end() && lisp_buffer::char_property(vm, buffer, buffer.start(), key).0.is_nil();
    Ok(if has_no_field { buffer.start() } else { end })
}

#[primitive("minibuffer-contents")]
fn contents(vm: &mut Vm) -> Result<LispString> {
    let start = prompt_end(vm)?;
    Ok(vm.buffer().substring(vm, start..vm.buffer().end(), true))
}

#[primitive("minibuffer-contents-no-properties")]
fn plain_contents(vm: &mut Vm) -> Result<LispString> {
    let start = prompt_end(vm)?;
    Ok(vm.buffer().substring(vm, start..vm.buffer().end(), false))
}

/// Gives the current buffer, a minibuffer, its prompt and initial text.
fn fill(vm: &mut Vm, prompt: LispString, initial: Value) -> Result<()> {
    vm.with_bindings(|vm| {
        bind!(vm, "inhibit-read-only", T)?;
        bind!(vm, "inhibit-modification-hooks", T)?;
        lisp_buffer::region::erase_buffer(vm)?;
        edit::insert_string(vm, prompt)?;
        let (start, end) = (Position(1), Position(prompt.len() as i64 + 1));
        let fixed = ["front-sticky", "rear-nonsticky", "field"].map(|name| (vm.intern(name).into(), T));
        for (key, value) in fixed.into_iter().chain(var!(vm, "minibuffer-prompt-properties").pairs()) {
            if key == sym!(vm, "face") {
                properties::add_face(vm, start, end, value, true, NIL)?;
            } else {
                properties::put_text_property(vm, start, end, key, value, NIL)?;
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
    inherits: bool,
) -> Result<LispString> {
    let (outer, caller) = (MINIBUFFERS.get(vm), MINIBUFFER_CALLER.get(vm));
    let (frame, keys, directory) =
        (crate::frame::selected(vm)?, Keys::save(vm), var!(vm, "default-directory"));
    let (history, position) =
        (first(history).or(sym!(vm, "minibuffer-history")), history.cdr_safe().or(Value::fixnum(0)));
    let (history, name) =
        (vm.check::<Symbol>(history)?, value!(vm, &*format!(" *Minibuf-{}*", depth(vm) + 1)));
    let (buffer, configuration) =
        (lisp_buffer::create_buffer(vm, name, false)?, configurations::current_configuration(vm, NIL)?);
    let (window, shown) = (frame.window(), value!(vm, frame.minibuffer().buffer()));
    if history.bound_value(vm).is_none() {
        history.set(vm, NIL)?;
    }
    let (input_method, keeps_properties) =
        (var!(vm, "current-input-method"), var!(vm, "minibuffer-allow-text-properties").is_non_nil());
    let edit = |vm: &mut Vm| {
        MINIBUFFERS.set(vm, cons!(vm, vm.cons(buffer, prompt), outer));
        if window != frame.minibuffer() {
            MINIBUFFER_CALLER.set(vm, window.into());
        }
        set_var!(vm, "minibuffer-scroll-window", window)?;
        vm.set_buffer(buffer);
        lisp_buffer::delete_all_overlays(vm, None);
        call!(vm, "minibuffer-mode")?;
        set_var!(vm, "default-directory", directory)?;
        windows::set_window_buffer(vm, frame.minibuffer().into(), buffer.into(), NIL)?;
        windows::select(vm, frame.minibuffer().into(), false)?;
        fill(vm, prompt, initial)?;
        buffer.set_keymap(vm, keymap);
        if inherits && input_method.is_string() {
            call!(vm, "activate-input-method", input_method)?;
        }
        vm.run_hook("minibuffer-setup-hook")?;
        set_var!(vm, "buffer-undo-list", NIL)?;
        command_loop::run_until_exit(vm)?;
        vm.set_buffer(buffer);
        if keeps_properties || var!(vm, "minibuffer-allow-text-properties").is_non_nil() {
            contents(vm)
        } else {
            plain_contents(vm)
        }
    };
    let leave = |vm: &mut Vm| {
        let result = vm.in_buffer(buffer, |vm| command_loop::run_safely(vm, "minibuffer-exit-hook"));
        MINIBUFFERS.set(vm, outer);
        MINIBUFFER_CALLER.set(vm, caller);
        keys.restore(vm);
        result?;
        vm.in_buffer(buffer, |vm| {
            buffer.narrow(vm, 1..buffer.limit());
            edit::splice(vm, 1..buffer.limit(), &Insertion::NOTHING);
            call!(vm, "minibuffer-inactive-mode")
        })?;
        windows::set_window_buffer(vm, frame.minibuffer().into(), shown, NIL)?;
        if var!(vm, "read-minibuffer-restore-windows").is_non_nil() {
            configurations::set_configuration(vm, configuration, T, T)?;
        } else if window.buffer().is_some() {
            windows::select(vm, window.into(), false)?;
        }
        Ok(())
    };
    let line = vm.with_bindings(|vm| {
        bind!(vm, "minibuffer-default", default)?;
        bind!(vm, "inhibit-read-only", NIL)?;
        bind!(vm, "help-form", var!(vm, "minibuffer-help-form"))?;
        // It is `lambda` within the minibuffer that reads a file name, and nil in any inside that.
        let reads_file = var!(vm, "minibuffer-completing-file-name");
        bind!(
            vm,
            "minibuffer-completing-file-name",
            (reads_file.is_non_nil() && reads_file != sym::LAMBDA).then_some(sym::LAMBDA)
        )?;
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
    MINIBUFFERS.get(vm).items().count()
}

#[primitive("minibuffer-prompt")]
fn current_prompt(vm: &mut Vm) -> Value {
    MINIBUFFERS.get(vm).car_safe().cdr_safe()
}

#[primitive("minibuffer-selected-window")]
fn calling_window(vm: &mut Vm) -> Result<Option<Window>> {
    let is_inside = crate::frame::selected(vm)?.window().is_minibuffer();
    Ok(Window::of(MINIBUFFER_CALLER.get(vm)).filter(|window| is_inside && window.buffer().is_some()))
}

#[primitive("active-minibuffer-window")]
fn active_window(vm: &mut Vm) -> Result<Value> {
    if depth(vm) == 0 { Ok(NIL) } else { Ok(crate::frame::selected(vm)?.minibuffer().into()) }
}

#[primitive("innermost-minibuffer-p")]
fn is_innermost(vm: &mut Vm, buffer: OrNil) -> bool {
    MINIBUFFERS.get(vm).car_safe().car_safe() == buffer.or(vm.buffer())
}

#[primitive("minibuffer-innermost-command-loop-p")]
fn has_innermost_loop(vm: &mut Vm, buffer: OrNil) -> bool {
    is_innermost(vm, buffer)
}

#[primitive("abort-minibuffers")]
fn abort(vm: &mut Vm) -> Result<()> {
    let open = MINIBUFFERS.get(vm);
    let Some(inner) = open.items().position(|entry| entry.car_safe() == Value::from(vm.buffer())) else {
        bail!(vm, "Not in a minibuffer")
    };
    if inner > 0 {
        bail!(vm, "Not in most nested command loop");
    }
    call!(vm, "minibuffer-quit-recursive-edit").map(drop)
}

#[primitive("read-coding-system")]
pub(crate) fn read_coding(vm: &mut Vm, prompt: Value, default: OrNil) -> Result<Value> {
    let default = default.non_nil().and_then(Value::as_symbol).map_or(default, |name| name.name(vm).into());
    let answer = vm.with_bindings(|vm| {
        bind!(vm, "completion-ignore-case", T)?;
        let (names, history) = (var!(vm, "coding-system-alist"), quote!(vm, "coding-system-history"));
        completing_read(vm, prompt, names, NIL, T, NIL, history, default, NIL)
    })?;
    if vm.check::<LispString>(answer)?.is_empty() { Ok(NIL) } else { intern(vm, answer) }
}

#[primitive("read-non-nil-coding-system")]
pub(crate) fn read_some_coding(vm: &mut Vm, prompt: Value) -> Result<Value> {
    loop {
        if let Some(name) = read_coding(vm, prompt, NIL)?.non_nil() {
            return Ok(name);
        }
    }
}

pub(crate) fn intern(vm: &mut Vm, name: Value) -> Result<Value> {
    let name = vm.check(name)?;
    lisp_control::intern(vm, name, None).map(Value::from)
}
