//! Commands: which functions are, and calling them with the arguments that they ask for.

use lisp_vm::*;

/// The interactive specifications of the primitives that are commands.
fn primitive_specification(name: &str) -> Option<&'static str> {
    Some(match name {
        "forward-char" | "backward-char" | "forward-line" | "forward-word" | "beginning-of-line"
        | "end-of-line" => "^p",
        "upcase-word" | "downcase-word" | "capitalize-word" | "self-insert-command" => "p",
        "exit-recursive-edit" | "abort-recursive-edit" | "abort-minibuffers" => "",
        "delete-region"
        | "narrow-to-region"
        | "upcase-region"
        | "downcase-region"
        | "capitalize-region"
        | "upcase-initials-region"
        | "eval-region"
        | "base64-encode-region"
        | "base64-decode-region" => "r",
        "widen" | "eval-buffer" | "garbage-collect" | "top-level" | "buffer-enable-undo"
        | "redraw-display" => "",
        "erase-buffer" => "*",
        "delete-char" => "p\nP",
        "kill-emacs" | "recenter" => "P",
        "kill-buffer" => "bKill buffer: ",
        "rename-buffer" => "sRename buffer (to new name): \nP",
        "goto-char" => "NGoto char: ",
        "indent-to" => "NIndent to column: ",
        "move-to-column" => "NMove to column: ",
        "make-local-variable" | "kill-local-variable" | "make-variable-buffer-local" => "vVariable: ",
        "write-region" => "r\nFWrite region to file: ",
        "copy-file" | "rename-file" | "add-name-to-file" | "make-symbolic-link" => "fFile: \nGTo file: \np",
        _ => return None,
    })
}

#[primitive("interactive-form")]
fn interactive_form(vm: &mut Vm, command: Value) -> Result<Value> {
    let (interactive, definition) = (sym!(vm, "interactive"), vm.indirect_function(command));
    let names = std::iter::successors(Some(command), |name| {
        vm.as_symbol(*name).filter(|_| name.is_non_nil()).map(|name| name.function(vm))
    })
    .collect::<Vec<_>>();
    if let Some(declared) = names
        .into_iter()
        .find_map(|name| get!(vm, name, "interactive-form").non_nil())
        .filter(|_| definition.is_non_nil())
    {
        return Ok(declared);
    }
    let definition = vm.autoload(definition, command, NIL)?;
    Ok(match definition.kind() {
        Kind::Subr(subr) => {
            primitive_specification(subr.primitive().name).map_or(NIL, |text| list!(vm, interactive, text))
        }
        // With a list of modes, the slot is a vector that starts with the specification.
        Kind::Closure(closure) => {
            match closure.slots().iter().skip(Closure::DOCUMENTATION).collect::<Vec<_>>()[..] {
                [_, slot, ..] => list!(
                    vm,
                    interactive,
                    slot.as_vector().and_then(|vector| vector.slots().iter().next()).unwrap_or(slot)
                ),
                [kind]
                    if kind.is_symbol()
                        && kind.is_non_nil()
                        && sym!(vm, "oclosure-interactive-form").function(vm).is_non_nil() =>
                {
                    call!(vm, "oclosure-interactive-form", definition)?
                }
                _ => NIL,
            }
        }
        _ => match definition
            .items()
            .skip(2)
            .find(|form| definition.car_safe() == sym::LAMBDA && form.car_safe() == interactive)
        {
            Some(form) if form.items().count() > 2 => list!(vm, interactive, form.nth(1)),
            form => form.unwrap_or(NIL),
        },
    })
}

#[primitive("commandp")]
fn commandp(vm: &mut Vm, function: Value, for_call: bool) -> Result<bool> {
    match vm.indirect_function(function) {
        keys if keys.is_string() || keys.is_vector() => Ok(!for_call),
        autoload if autoload.is_autoload() => Ok(autoload.nth(3).is_non_nil()),
        _ => Ok(interactive_form(vm, function)?.is_non_nil()),
    }
}

#[primitive("command-modes")]
fn command_modes(vm: &mut Vm, command: Value) -> Value {
    let definition = vm.indirect_function(command);
    let slot = definition.as_closure().and_then(|closure| {
        closure.slots().iter().nth(Closure::INTERACTIVE)?.as_vector()?.slots().iter().nth(1)
    });
    get!(vm, command, "command-modes").or(slot
        .or(Some(definition.nth(3)).filter(|modes| definition.is_autoload() && modes.is_cons()))
        .unwrap_or(NIL))
}

#[primitive("prefix-numeric-value")]
fn prefix_number(vm: &mut Vm, raw: Value) -> i64 {
    if raw == sym!(vm, "-") { -1 } else { raw.car_safe().or(raw).as_fixnum().unwrap_or(1) }
}

fn arguments(vm: &mut Vm, specification: &str) -> Result<Value> {
    let (codes, prefix, mut args) = (
        specification.trim_start_matches(['*', '^', '@', '-']),
        var!(vm, "current-prefix-arg"),
        ListBuilder::default(),
    );
    if specification[..specification.len() - codes.len()].contains('*') {
        lisp_buffer::edit::check_writable(vm, None)?;
    }
    if specification[..specification.len() - codes.len()].contains('^')
        && sym!(vm, "handle-shift-selection").function(vm).is_non_nil()
    {
        call!(vm, "handle-shift-selection")?;
    }
    for (code, prompt) in
        codes.lines().filter_map(|line| line.split_at_checked(line.chars().next()?.len_utf8()))
    {
        let argument = match code {
            "p" => Value::fixnum(prefix_number(vm, prefix)),
            "N" if prefix.is_non_nil() => Value::fixnum(prefix_number(vm, prefix)),
            "P" => prefix,
            "i" | "U" => NIL,
            "d" => Value::natural(vm.buffer().point()),
            "m" => vm
                .buffer()
                .mark()
                .get()
                .map(Value::natural)
                .ok_or_else(|| vm.error("The mark is not set now"))?,
            "r" => call!(vm, "region-beginning")
                .map(|start| args.push(vm, start))
                .and_then(|()| call!(vm, "region-end"))?,
            "n" | "N" => call!(vm, "read-number", prompt)?,
            "s" | "M" => call!(vm, "read-string", prompt)?,
            "S" | "a" | "C" | "v" | "z" | "Z" => call!(vm, "intern", call!(vm, "read-string", prompt)?)?,
            "b" | "B" => call!(vm, "read-buffer", prompt, vm.buffer())?,
            "f" | "F" | "G" | "D" => call!(vm, "read-file-name", prompt)?,
            "c" => call!(vm, "read-char", prompt)?,
            "x" => call!(vm, "read-minibuffer", prompt)?,
            "X" => call!(vm, "eval-minibuffer", prompt)?,
            "k" | "K" => call!(vm, "read-key-sequence", prompt)?,
            "e" => bail!(vm, "command must be bound to an event with parameters"),
            _ => bail!(
                vm,
                "Invalid control letter ‘{code}’ (#o{0:03o}, #x{0:04x}) in interactive calling string",
                code.as_bytes()[0]
            ),
        };
        args.push(vm, argument);
    }
    Ok(args.finish())
}

#[primitive("call-interactively")]
fn call_interactively(vm: &mut Vm, command: Value, record: bool, _keys: Option<Vector>) -> Result<Value> {
    let specification =
        interactive_form(vm, command)?.non_nil().ok_or_else(|| vm.wrong_type("commandp", command))?.nth(1);
    let environment = vm
        .indirect_function(command)
        .as_closure()
        .filter(|closure| closure.is_interpreted())
        .map(|closure| closure.slots().get(Closure::ENVIRONMENT));
    let commands = [
        sym!(vm, "this-command"),
        sym!(vm, "real-this-command"),
        sym!(vm, "this-original-command"),
        sym!(vm, "last-command"),
    ]
    .map(|variable| (variable, variable.value_or_nil(vm)));
    let args = match specification.as_string() {
        Some(text) => arguments(vm, &text.to_text())?,
        None => call!(vm, "eval", specification, environment)?,
    };
    // Reading the arguments may have run other commands.
    commands.into_iter().for_each(|(variable, value)| variable.store(vm, value));
    let (call, function) = (vm.cons(command, args), sym!(vm, "funcall-interactively"));
    if record {
        call!(vm, "add-to-history", sym!(vm, "command-history"), call, NIL, T)?;
    }
    vm.apply_to_list(function, call)
}

#[primitive("self-insert-command")]
fn self_insert(vm: &mut Vm, Fixnum(count): Fixnum, char: OrNil) -> Result<()> {
    if count < 0 {
        bail!(vm, "Negative repetition argument {count}");
    }
    let Some(char) = char.or(var!(vm, "last-command-event")).as_char().filter(|_| count > 0) else {
        return Ok(());
    };
    set_var!(vm, "last-command-event", char)?;
    if var!(vm, "abbrev-mode").is_non_nil() && call!(vm, "char-syntax", char)? != Value::fixnum(b'w'.into()) {
        call!(vm, "expand-abbrev")?;
    }
    if var!(vm, "overwrite-mode").is_non_nil() && char != 10 {
        let (point, end) = (vm.buffer().point(), lisp_buffer::line_end(vm, None));
        lisp_buffer::edit::delete(vm, point..end.min(point + count as usize))?;
    }
    lisp_buffer::region::insert_char(vm, Char(char), Some(Fixnum(count)), true)?;
    if var!(vm, "auto-fill-function").is_non_nil()
        && CharTable::of(var!(vm, "auto-fill-chars")).is_some_and(|table| table.get(char).is_non_nil())
    {
        let back = usize::from(char == 10);
        vm.buffer().goto(vm, vm.buffer().point() - back);
        call!(vm, "internal-auto-fill")?;
        vm.buffer().goto(vm, vm.buffer().point() + back);
    }
    vm.run_hook("post-self-insert-hook")
}

#[primitive("top-level")]
fn top_level(vm: &mut Vm) -> Result<Value> {
    call!(vm, "throw", sym!(vm, "top-level"), NIL)
}

#[primitive("ding")]
fn ding(vm: &mut Vm, _continue: OrNil) {
    vm.extension::<lisp_syntax::Streams>().print(b"\x07");
}

#[primitive("funcall-with-delayed-message")]
fn with_delayed_message(
    vm: &mut Vm,
    _timeout: Value,
    _message: LispString,
    function: Value,
) -> Result<Value> {
    vm.funcall(function, &[])
}

#[primitive("ngettext")]
fn ngettext(singular: LispString, plural: LispString, count: Value) -> LispString {
    if count == Value::fixnum(1) { singular } else { plural }
}

#[primitive("widget-put")]
fn widget_put(vm: &mut Vm, widget: Cons, key: Value, value: Value) -> Result<Value> {
    call!(vm, "plist-put", widget.cdr(), key, value).map(|plist| widget.set_cdr(vm, plist)).map(|()| value)
}

#[primitive("widget-get")]
fn widget_get(vm: &mut Vm, mut widget: Value, key: Value) -> Result<Value> {
    while widget.is_non_nil() {
        if let Some(value) = vm.check::<Cons>(widget)?.cdr().plist_get(key) {
            return Ok(value);
        }
        widget = get!(vm, widget.car_safe(), "widget-type");
    }
    Ok(NIL)
}

#[primitive("widget-apply")]
fn widget_apply(vm: &mut Vm, widget: Value, key: Value, args: &[Value]) -> Result<Value> {
    let (function, args) = (widget_get(vm, widget, key)?, cons!(vm, widget, vm.list(args)));
    vm.apply_to_list(function, args)
}
