//! Commands: which functions are, and what their interactive specifications say.

use lisp_vm::*;

/// The interactive specification of a primitive. One that starts with a parenthesis is a form.
fn primitive_specification(name: &str) -> Option<&'static str> {
    Some(match name {
        "forward-char" | "backward-char" | "forward-line" | "forward-word" | "beginning-of-line"
        | "end-of-line" => "^p",
        "upcase-word" | "downcase-word" | "capitalize-word" | "call-last-kbd-macro" | "end-kbd-macro" => "p",
        "exit-recursive-edit"
        | "abort-recursive-edit"
        | "abort-minibuffers"
        | "recursive-edit"
        | "widen"
        | "eval-buffer"
        | "garbage-collect"
        | "top-level"
        | "buffer-enable-undo"
        | "redraw-display"
        | "delete-frame"
        | "delete-other-windows-internal"
        | "do-auto-save"
        | "iconify-frame"
        | "lower-frame"
        | "raise-frame"
        | "make-frame-visible"
        | "make-frame-invisible"
        | "unix-sync" => "",
        "delete-region"
        | "narrow-to-region"
        | "eval-region"
        | "base64-encode-region"
        | "base64-decode-region"
        | "base64url-encode-region" => "r",
        "upcase-region" | "downcase-region" | "capitalize-region" | "upcase-initials-region" => {
            "(list (region-beginning) (region-end) (region-noncontiguous-p))"
        }
        "self-insert-command" => "(list (prefix-numeric-value current-prefix-arg) last-command-event)",
        "insert-char" => {
            "(list (read-char-by-name \"Insert character (Unicode name or hex): \") (prefix-numeric-value current-prefix-arg) t)"
        }
        "erase-buffer" => "*",
        "delete-char" => "p\nP",
        "kill-emacs" | "start-kbd-macro" | "move-to-window-line" => "P",
        "recenter" => "P\np",
        "scroll-up" | "scroll-down" => "^P",
        "scroll-left" | "scroll-right" => "^P\np",
        "select-frame" => "e",
        "handle-switch-frame" => "^e",
        "set-frame-height" => "(set-frame-property--interactive \"Frame height: \" (frame-height))",
        "set-frame-width" => "(set-frame-property--interactive \"Frame width: \" (frame-width))",
        "open-dribble-file" => "FOpen dribble file: ",
        "open-termscript" => "FOpen termscript file: ",
        "redirect-debugging-output" => "FDebug output file: \nP",
        "transpose-regions" => {
            "(if (cdr mark-ring)
                 (let ((skipped (mod (prefix-numeric-value (or current-prefix-arg 0)) (length mark-ring))))
                   (append (list (point) (mark)) (take 2 (nthcdr skipped (append mark-ring mark-ring)))))
               (error \"Other region must be marked before transposing two regions\"))"
        }
        "kill-buffer" => "bKill buffer: ",
        "rename-buffer" => {
            "(list (read-string \"Rename buffer (to new name): \" nil 'buffer-name-history (buffer-name (current-buffer))) current-prefix-arg)"
        }
        "make-indirect-buffer" => "bMake indirect buffer (to buffer): \nBName of indirect buffer: ",
        "replace-buffer-contents" => "bSource buffer: ",
        "goto-char" => "(goto-char--read-natnum-interactive \"Go to char: \")",
        "indent-to" => "NIndent to column: ",
        "move-to-column" => "NMove to column: ",
        "search-forward" => "MSearch: ",
        "search-backward" => "MSearch backward: ",
        "suspend-emacs" => "",
        "re-search-forward" => "sRE search: ",
        "re-search-backward" => "sRE search backward: ",
        "posix-search-forward" => "sPosix search: ",
        "posix-search-backward" => "sPosix search backward: ",
        "modify-syntax-entry" => "cSet syntax for character: \nsSet syntax for %s to: ",
        "decode-coding-region" | "encode-coding-region" => "r\nzCoding system: ",
        "make-local-variable" => "vMake Local Variable: ",
        "kill-local-variable" => "vKill Local Variable: ",
        "make-variable-buffer-local" => "vMake Variable Buffer Local: ",
        "write-region" => "r\nFWrite region to file: \ni\ni\ni\np",
        "copy-file" => "fCopy file: \nGCopy %s to file: \np\nP",
        "rename-file" => "fRename file: \nGRename %s to file: \np",
        "add-name-to-file" => "fAdd name to file: \nGName to add to %s: \np",
        "make-symbolic-link" => "FMake symbolic link to file: \nGMake symbolic link to file %s: \np",
        "set-file-modes" => {
            "(let ((file (read-file-name \"File: \"))) (list file (read-file-modes nil file)))"
        }
        "delete-process" => "(list 'message)",
        "kill-process" => "(list (read-process-name \"Kill process\"))",
        "signal-process" => "(list (read-string \"Process (name or number): \") (read-signal-name))",
        "lossage-size" => "(list (read-number \"Set maximum keystrokes to: \" (lossage-size)))",
        _ => return None,
    })
}

#[primitive("interactive-form")]
pub(crate) fn interactive_form(vm: &mut Vm, command: Value) -> Result<Value> {
    let (interactive, definition) = (sym!(vm, "interactive"), vm.indirect_function(command));
    let mut name = command;
    while let Some(symbol) = vm.as_symbol(name).filter(|_| name.is_non_nil() && definition.is_non_nil()) {
        if let Some(declared) = get!(vm, symbol, "interactive-form").non_nil() {
            return Ok(declared);
        }
        name = symbol.function(vm);
    }
    let definition = vm.autoload(definition, command, NIL)?;
    Ok(match definition.kind() {
        Kind::Subr(subr) => match primitive_specification(subr.primitive().name) {
            Some(form) if form.starts_with('(') => {
                let form = value!(vm, form);
                list!(vm, interactive, lisp_notation::read(vm, Some(form))?)
            }
            text => text.map_or(NIL, |text| list!(vm, interactive, text)),
        },
        Kind::Object(_) => vm
            .as_foreign_function(definition)
            .map_or(NIL, |foreign| foreign.fields.get(ForeignFunction::INTERACTIVE_FORM)),
        // With a list of modes, the slot is a vector that starts with the specification.
        Kind::Closure(closure) => {
            match *closure.as_slice(vm).get(Closure::DOCUMENTATION..).unwrap_or_default() {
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
        _ => match definition.items().skip(2).find(|form| {
            vm.eq(definition.car_safe(), sym::LAMBDA.into()) && vm.eq(form.car_safe(), interactive.into())
        }) {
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
pub(crate) fn prefix_number(vm: &mut Vm, raw: Value) -> i64 {
    if raw == sym!(vm, "-") { -1 } else { raw.car_safe().or(raw).as_fixnum().unwrap_or(1) }
}

#[primitive("top-level")]
fn top_level(vm: &mut Vm) -> Result<Value> {
    let tag = quote!(vm, "top-level");
    Err(vm.throw(tag, NIL))
}

#[primitive("ngettext")]
fn ngettext(singular: LispString, plural: LispString, count: Value) -> LispString {
    if count == Value::fixnum(1) { singular } else { plural }
}

#[primitive("widget-put")]
fn widget_put(vm: &mut Vm, widget: Cons, key: Value, value: Value) -> Result<Value> {
    lisp_data::plist_put(vm, widget.cdr(), key, value, None)
        .map(|plist| widget.set_cdr(vm, plist))
        .map(|()| value)
}

#[primitive("widget-get")]
fn widget_get(vm: &mut Vm, mut widget: Value, key: Value) -> Result<Value> {
    while widget.is_non_nil() {
        if let Some(value) = vm.check::<Cons>(widget)?.cdr().plist_get(key) {
            return Ok(value);
        }
        let kind: Symbol = vm.check(widget.car_safe())?;
        widget = get!(vm, kind, "widget-type");
    }
    Ok(NIL)
}

#[primitive("widget-apply")]
fn widget_apply(vm: &mut Vm, widget: Value, key: Value, args: &[Value]) -> Result<Value> {
    let (function, args) = (widget_get(vm, widget, key)?, cons!(vm, widget, vm.list(args)));
    vm.apply_to_list(function, args)
}
