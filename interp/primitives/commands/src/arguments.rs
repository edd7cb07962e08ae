//! Calling a command with the arguments that its interactive specification asks for.

use crate::interactive::{interactive_form, prefix_number};
use crate::keyboard::{command_keys_vector, events_read};
use crate::{key_sequences, keyboard, minibuffer};
use lisp_notation::format_message;
use lisp_vm::*;

/// A form that evaluates to `value`.
fn quoted(vm: &mut Vm, value: Value) -> Value {
    if value.is_cons() || value.is_symbol() && value != NIL && value != T {
        list!(vm, sym!(vm, "quote"), value)
    } else {
        value
    }
}

/// The arguments read so far from a specification that is a string.
#[derive(Default)]
struct Arguments {
    values: ValueVec,
    /// How later prompts show them.
    shown: ValueVec,
    /// How `command-history` shows them.
    forms: ValueVec,
    /// Whether the user gave any.
    asked: bool,
}

impl Arguments {
    fn push(&mut self, vm: &mut Vm, value: Value, shown: Value, source: Option<&str>) {
        let form = match source {
            Some(function) => list!(vm, vm.intern(function)),
            None => quoted(vm, value),
        };
        self.values.push(vm, value);
        self.shown.push(vm, shown);
        self.forms.push(vm, form);
    }

    fn read(&mut self, vm: &mut Vm, command: Value, text: LispString, keys: Vector) -> Result<()> {
        let (prefix, chars) = (var!(vm, "current-prefix-arg"), text.chars(vm).collect::<Vec<u32>>());
        let mut start = 0;
        while let Some(flag) = chars.get(start).and_then(|&char| char::from_u32(char)) {
            match flag {
                '*' => lisp_buffer::edit::check_writable(vm, None)?,
                '^' if sym!(vm, "handle-shift-selection").function(vm).is_non_nil() => {
                    call!(vm, "handle-shift-selection").map(drop)?
                }
                '+' => bail!(vm, "‘+’ is not used in ‘interactive’ for ordinary commands"),
                '^' | '@' | '-' => {}
                _ => break,
            }
            start += 1;
        }
        let takes_any_event = var!(vm, "inhibit-mouse-event-check").is_non_nil();
        let mut events = keys.slots().iter().filter(|event| takes_any_event || event.is_cons());
        while let Some(&code) = chars.get(start) {
            let end = (start + 1..chars.len()).find(|&index| chars[index] == 10).unwrap_or(chars.len());
            let [from, to] = [start + 1, end].map(|index| Some(Value::natural(index)));
            let format =
                lisp_data::substring(vm, text.into(), from, to).and_then(|format| vm.check(format))?;
            let (prompt, letter) =
                (format_message(vm, format, &self.shown)?, char::from_u32(code).unwrap_or('?'));
            start = end + 1;
            let (value, source) = match letter {
                'p' => (Value::fixnum(prefix_number(vm, prefix)), None),
                'N' if prefix.is_non_nil() => (Value::fixnum(prefix_number(vm, prefix)), None),
                'P' => (prefix, None),
                'i' | 'U' => (NIL, None),
                'Z' if prefix.is_nil() => (NIL, None),
                'd' => (Value::natural(vm.buffer().point()), Some("point")),
                'm' => (Value::natural(mark(vm, "")?), Some("mark")),
                'r' => {
                    let (mark, point) = (mark(vm, ", so there is no region")?, vm.buffer().point());
                    self.push(vm, Value::natural(mark.min(point)), NIL, Some("region-beginning"));
                    (Value::natural(mark.max(point)), Some("region-end"))
                }
                'e' => match events.next() {
                    Some(event) => (event, None),
                    None => {
                        let name = if command.is_symbol() { command.symbol_name(vm) } else { "command" };
                        bail!(vm, "{name} must be bound to an event with parameters")
                    }
                },
                _ => {
                    let value = ask(vm, letter, prompt)?;
                    let shown = match letter {
                        'k' | 'K' => crate::events::key_description(vm, value, NIL)?,
                        _ => {
                            let format = vm.string(if letter == 'c' { "%c" } else { "%s" });
                            format_message(vm, format, &[value])?
                        }
                    };
                    self.asked = true;
                    self.push(vm, value, shown.into(), None);
                    continue;
                }
            };
            self.push(vm, value, NIL, source);
        }
        Ok(())
    }
}

fn mark(vm: &mut Vm, consequence: &str) -> Result<usize> {
    let Some(mark) = vm.buffer().mark().get() else { bail!(vm, "The mark is not set now{consequence}") };
    if var!(vm, "transient-mark-mode").is_non_nil()
        && var!(vm, "mark-even-if-inactive").or(var!(vm, "mark-active")).is_nil()
    {
        return Err(vm.signal_named("mark-inactive", &[]));
    }
    Ok(mark)
}

fn ask(vm: &mut Vm, letter: char, text: LispString) -> Result<Value> {
    let (lambda, prompt, buffer) = (sym::LAMBDA, Value::from(text), Value::from(vm.buffer()));
    let frame = crate::frame::selected(vm)?;
    match letter {
        'a' | 'C' => {
            let test = if letter == 'a' { sym!(vm, "fboundp") } else { sym!(vm, "commandp") };
            let symbols = var!(vm, "obarray");
            minibuffer::completing_read(vm, prompt, symbols, test.into(), T, NIL, NIL, NIL, NIL)
                .and_then(|name| minibuffer::intern(vm, name))
        }
        'b' if frame.window() != frame.minibuffer() => minibuffer::read_buffer(vm, text, buffer, T, NIL),
        'b' | 'B' => {
            let other = lisp_buffer::other_buffer(vm, buffer, false, NIL)?;
            minibuffer::read_buffer(vm, text, other.into(), (letter == 'b').into(), NIL)
        }
        'c' => match keyboard::read_char(vm, prompt, NIL, NIL)? {
            char if char.as_char().is_some() => Ok(char),
            _ => Err(vm.error("Non-character input-event")),
        },
        'D' => {
            let (default, test) = (var!(vm, "default-directory"), sym!(vm, "file-directory-p"));
            call!(vm, "read-file-name", prompt, NIL, default, lambda, NIL, test)
        }
        'f' => call!(vm, "read-file-name", prompt, NIL, NIL, lambda, NIL, NIL),
        'F' => call!(vm, "read-file-name", prompt, NIL, NIL, NIL, NIL, NIL),
        'G' => call!(vm, "read-file-name", prompt, NIL, NIL, NIL, "", NIL),
        'k' => key_sequences::read_key_sequence(vm, prompt, false, false, NIL, NIL, NIL),
        'K' => key_sequences::read_key_vector(vm, prompt, false, true, NIL, NIL, NIL).map(Value::from),
        'n' | 'N' => call!(vm, "read-number", prompt),
        's' | 'M' => minibuffer::read_string(vm, text, NIL, NIL, NIL, (letter == 'M').into()),
        'S' => minibuffer::read_string(vm, text, NIL, NIL, NIL, NIL)
            .and_then(|name| minibuffer::intern(vm, name)),
        'v' => minibuffer::read_variable(vm, prompt, NIL),
        'x' => call!(vm, "read-minibuffer", prompt),
        'X' => call!(vm, "eval-minibuffer", prompt),
        'z' => minibuffer::read_coding(vm, prompt, NIL),
        'Z' => minibuffer::read_some_coding(vm, prompt),
        _ => {
            let format = "Invalid control letter `%c' (#o%03o, #x%04x) in interactive calling string";
            let (format, code) = (vm.string(format), Value::fixnum(u32::from(letter).into()));
            let message = format_message(vm, format, &[code; 3])?;
            Err(signal!(vm, "error", message))
        }
    }
}

/// How `command-history` shows computed arguments: as `interactive-args` says, and without optional nils.
fn recorded_forms(vm: &mut Vm, command: Value, args: Value) -> Result<Value> {
    let (replacements, mut forms) = (get!(vm, command, "interactive-args"), ValueVec::default());
    for (index, &value) in ValueVec::of_list(vm, args)?.iter().enumerate() {
        let form = replacements.assq(Value::natural(index)).map_or_else(|| quoted(vm, value), Cons::cdr);
        forms.push(vm, form);
    }
    if command.is_symbol()
        && let Some(last @ 1..) = forms.iter().rposition(|form| form.is_non_nil())
        && let arity = lisp_control::func_arity(vm, command)?
        && arity.cdr_safe().is_fixnum()
        && arity.car_safe().as_natural().is_some_and(|least| last + 1 >= least)
    {
        forms.truncate(last + 1);
    }
    Ok(vm.list(&forms))
}

/// The arguments of a command, and their forms if the call belongs in `command-history`.
fn gather(vm: &mut Vm, command: Value, record: bool, keys: Option<Vector>) -> Result<(Value, Option<Value>)> {
    let specification =
        interactive_form(vm, command)?.non_nil().ok_or_else(|| vm.wrong_type("commandp", command))?.nth(1);
    if let Some(text) = specification.as_string() {
        let (mut arguments, keys) = (Arguments::default(), keys.unwrap_or_else(|| command_keys_vector(vm)));
        vm.with_bindings(|vm| {
            if get!(vm, command, "enable-recursive-minibuffers").is_non_nil() {
                bind!(vm, "enable-recursive-minibuffers", T)?;
            }
            arguments.read(vm, command, text, keys)
        })?;
        return Ok((
            vm.list(&arguments.values),
            (record || arguments.asked).then(|| vm.list(&arguments.forms)),
        ));
    }
    let closure = vm.indirect_function(command).as_closure().filter(|closure| closure.is_interpreted());
    let (environment, events) =
        (closure.map(|closure| closure.slots().get(Closure::ENVIRONMENT)), events_read(vm));
    let args = lisp_control::eval(vm, specification, environment.and_then(Value::non_nil))?;
    Ok((args, (record || events != events_read(vm)).then(|| recorded_forms(vm, command, args)).transpose()?))
}

#[primitive("call-interactively")]
fn call_interactively(vm: &mut Vm, command: Value, record: bool, keys: Option<Vector>) -> Result<Value> {
    let commands = ["this-command", "real-this-command", "this-original-command", "last-command"]
        .map(|name| vm.intern(name))
        .map(|variable| (variable, variable.value_or_nil(vm)));
    vm.with_bindings(|vm| {
        bind!(vm, "current-minibuffer-command", var!(vm, "this-command"))?;
        let (args, forms) = gather(vm, command, record, keys)?;
        if let Some(forms) = forms {
            call!(vm, "add-to-history", sym!(vm, "command-history"), vm.cons(command, forms), NIL, T)?;
        }
        // Reading the arguments may have run other commands.
        commands.into_iter().for_each(|(variable, value)| variable.store(vm, value));
        let (call, function) = (vm.cons(command, args), sym!(vm, "funcall-interactively"));
        vm.apply_to_list(function, call)
    })
}
