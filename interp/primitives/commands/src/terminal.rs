//! The one terminal of batch mode, which is no text terminal and has no keyboard.

use crate::frame::{Frame, selected};
use lisp_notation::Streams;
use lisp_vm::*;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;

state! {
    INPUT_IS_POLLED: bool;
}

object_type!(Terminal, TERMINAL, "terminal-live-p" {
    number set_number: usize,
    parameters set_parameters: Value,
});

/// The terminal that an argument stands for.
pub(crate) fn live(vm: &mut Vm, given: Value) -> Result<Terminal> {
    if terminal_live_p(given) {
        selected(vm).map(Frame::terminal)
    } else {
        Err(vm.wrong_type("terminal-live-p", given))
    }
}

#[primitive("terminal-live-p")]
fn terminal_live_p(object: Value) -> bool {
    object.is_nil() || Frame::of(object).is_some() || Terminal::of(object).is_some()
}

#[primitive("terminal-parameter")]
fn parameter(vm: &mut Vm, terminal: Value, name: Symbol) -> Result<Value> {
    Ok(live(vm, terminal)?.parameters().assq(name).map_or(NIL, Cons::cdr))
}

#[primitive("set-terminal-parameter")]
fn set_parameter(vm: &mut Vm, terminal: Value, name: Value, value: Value) -> Result<Value> {
    let terminal = live(vm, terminal)?;
    let old = terminal.parameters().assq(name).map_or(NIL, Cons::cdr);
    let parameters = vm.alist_with(terminal.parameters(), name, value);
    terminal.set_parameters(vm, parameters);
    Ok(old)
}

queries! {
    (vm: &mut Vm, terminal: OrNil), vm, terminal;
    "terminal-name" name: live => "initial_terminal";
    "terminal-parameters" parameters: live => lisp_data::copy_alist(vm, terminal.parameters())?;
    "tty-type" kind "tty-display-color-p" has_colors "controlling-tty-p" is_controlling "tty-top-frame" top_frame "tty-no-underline" no_underline: live => NIL;
    "tty-display-color-cells" color_cells: live => 0u32;
    "suspend-tty" suspend: live => refuse(vm, "Attempt to suspend a non-text terminal device")?;
    "resume-tty" resume: live => refuse(vm, "Attempt to resume a non-text terminal device")?;
    "tty--output-buffer-size" buffer_size: live => refuse(vm, "Not a tty terminal")?;
}

queries! {
    (vm: &mut Vm, _setting: Value, terminal: OrNil), vm, terminal;
    "set-input-meta-mode" set_meta_mode "set-output-flow-control" set_flow_control: live => NIL;
}

fn refuse(vm: &mut Vm, reason: &str) -> Result<()> {
    Err(vm.error(reason))
}

#[primitive("tty--set-output-buffer-size")]
fn set_buffer_size(vm: &mut Vm, size: Value, terminal: OrNil) -> Result<()> {
    if size.as_natural().is_none() {
        bail!(vm, "Invalid output buffer size");
    }
    live(vm, terminal).and_then(|_| refuse(vm, "Attempt to suspend a non-text terminal device"))
}

#[primitive("open-termscript")]
fn open_termscript(vm: &mut Vm, _file: Value) -> Result<()> {
    refuse(vm, "Current frame is not on a tty device")
}

#[primitive("make-terminal-frame")]
fn make_frame(vm: &mut Vm, _parameters: Value) -> Result<()> {
    refuse(vm, "Unknown terminal type")
}

#[primitive("delete-terminal")]
fn delete(vm: &mut Vm, terminal: OrNil, force: bool) -> Result<()> {
    match terminal_live_p(terminal) {
        true => refuse(
            vm,
            if force {
                "Attempt to delete the only frame"
            } else {
                "Attempt to delete the sole active display terminal"
            },
        ),
        false => Ok(()),
    }
}

#[primitive("send-string-to-terminal")]
fn send_string(vm: &mut Vm, text: Value, terminal: OrNil) -> Result<()> {
    let bytes = live(vm, terminal).and_then(|_| vm.check::<LispString>(text))?.bytes(vm).to_vec();
    vm.extension::<Streams>().send(&bytes);
    Ok(())
}

#[primitive("current-input-mode")]
fn input_mode(vm: &mut Vm) -> Value {
    list!(vm, !INPUT_IS_POLLED.get(vm), NIL, T, 7u32)
}

#[primitive("set-input-interrupt-mode")]
fn set_interrupt_mode(vm: &mut Vm, interrupts: Value) {
    INPUT_IS_POLLED.set(vm, interrupts.is_nil());
}

/// The other settings are those of a text terminal.
#[primitive("set-input-mode")]
fn set_input_mode(vm: &mut Vm, interrupts: Value, _flow: Value, _meta: Value, _quit: OrNil) {
    set_interrupt_mode(vm, interrupts);
}

#[derive(Default)]
struct Dribble(Option<std::fs::File>);

#[primitive("open-dribble-file")]
fn open_dribble_file(vm: &mut Vm, name: Value) -> Result<()> {
    *vm.extension() = Dribble(None);
    if name.is_nil() {
        return Ok(());
    }
    let name = vm.check(name).and_then(|name| lisp_system::expand_file_name(vm, name, NIL))?;
    let path = lisp_system::path(vm, name)?;
    // The keys may hold passwords, so an old file with looser permissions is not reused.
    let _ = std::fs::remove_file(&path);
    let file = std::fs::OpenOptions::new().write(true).create_new(true).mode(0o600).open(&path);
    let file = file.map_err(|error| lisp_system::failure(vm, "Opening dribble", error, &[name]))?;
    *vm.extension() = Dribble(Some(file));
    Ok(())
}

/// Writes an event to the dribble file, if one is open.
pub(crate) fn dribble(vm: &mut Vm, event: Value) {
    if vm.extension::<Dribble>().0.is_none() {
        return;
    }
    let text = match event.as_fixnum() {
        Some(code) => u8::try_from(code).map_or_else(|_| format!(" 0x{code:x}").into(), |byte| vec![byte]),
        None => format!("<{}>", event.car_safe().or(event).symbol_name(vm)).into(),
    };
    // Reading a key does not fail because its record does.
    let _ = vm.extension::<Dribble>().0.as_mut().map(|file| file.write_all(&text));
}

#[primitive("terminal-list")]
fn list(vm: &mut Vm) -> Result<Value> {
    Ok(list!(vm, selected(vm)?.terminal()))
}

/// A copy of the standard error that the process started with, once that has been replaced.
#[derive(Default)]
struct OriginalErrors(Option<std::os::fd::OwnedFd>);

#[primitive("redirect-debugging-output")]
fn redirect_errors(vm: &mut Vm, name: Value, append: bool) -> Result<()> {
    if name.is_nil() {
        let restored = vm.extension::<OriginalErrors>().0.take().map_or(Ok(()), rustix::stdio::dup2_stderr);
        return restored.map_err(|error| lisp_system::failure(vm, "dup2", error, &[]));
    }
    let name = vm.check(name).and_then(|name| lisp_system::expand_file_name(vm, name, NIL))?;
    let (path, original) = (lisp_system::path(vm, name)?, vm.extension::<OriginalErrors>());
    let mut redirect = || -> std::io::Result<()> {
        let file = std::fs::OpenOptions::new()
            .write(true)
            .create(true)
            .append(append)
            .truncate(!append)
            .open(&path)?;
        if original.0.is_none() {
            original.0 = Some(rustix::stdio::stderr().try_clone_to_owned()?);
        }
        Ok(rustix::stdio::dup2_stderr(file)?)
    };
    redirect()
        .map_err(|error| lisp_system::failure(vm, "Cannot open debugging output stream", error, &[name]))
}
