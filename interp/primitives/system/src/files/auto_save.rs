//! Auto-saving. In batch it happens when Lisp asks for it, and at exit.

use super::attributes::{default_modes, file_modes, set_default_modes};
use super::names::plain_directory;
use super::writing::write_region;
use crate::{File, find_handler, is_directory, path};
use lisp_notation::external_bytes;
use lisp_vm::*;
use std::os::unix::fs::MetadataExt;

/// It holds through a handler, whose own `write-region` is the auto-save.
#[derive(Default)]
pub(super) struct AutoSaving {
    /// The modes for a new file, while a buffer is being auto-saved.
    pub mode: Option<u32>,
}

fn list_file(vm: &mut Vm) -> Result<Option<LispString>> {
    let name = var!(vm, "auto-save-list-file-name");
    name.as_string().map(|_| vm.argument(name).map(|File(name)| name)).transpose()
}

/// Writes the names of the visited files and of their auto-save files, from which a session is recovered.
/// The buffers are saved whether or not that works.
fn write_list(vm: &mut Vm, is_last: bool) -> Result<()> {
    let Some(list) = list_file(vm)? else { return Ok(()) };
    if is_last {
        // A session that ends in good order leaves nothing to recover.
        let _ = std::fs::remove_file(path(vm, list)?);
        return Ok(());
    }
    if let Some(folder) = plain_directory(vm, list)
        && is_directory(vm, folder)?.is_nil()
    {
        let usual = i64::from(default_modes());
        set_default_modes(Fixnum(usual & 0o700));
        let made = vm.handling(T, |vm| call!(vm, "make-directory", folder, T));
        set_default_modes(Fixnum(usual));
        let _ = made?;
    }
    let (variables, mut text) =
        ([sym!(vm, "buffer-file-name"), sym!(vm, "buffer-auto-save-file-name")], Vec::new());
    for buffer in vm.buffers().items().filter_map(Buffer::of) {
        let names = variables.map(|variable| variable.value_in(vm, buffer).as_string());
        for name in names.into_iter().filter(|_| names[1].is_some()) {
            text.extend(name.map(external_bytes).unwrap_or_default());
            text.push(b'\n');
        }
    }
    let _ = std::fs::write(path(vm, list)?, text);
    Ok(())
}

fn has_shrunk_a_lot(vm: &mut Vm, saved_size: usize) -> bool {
    const SMALL_FILE: usize = 5000;
    saved_size > SMALL_FILE
        && 4 * vm.buffer().text().chars() < 3 * saved_size
        && var!(vm, "auto-save-include-big-deletions").is_nil()
        && var!(vm, "buffer-file-name").is_non_nil()
}

/// Writes the current buffer to a file that is as private as the visited one.
fn write(vm: &mut Vm, name: LispString) -> Result<Value> {
    let visited =
        var!(vm, "buffer-file-name").as_string().map(|name| match std::fs::metadata(path(vm, name)?) {
            Ok(state) => Ok(Some(state.mode())),
            Err(_) => file_modes(vm, name, NIL).map(|modes| modes.as_natural().map(|modes| modes as u32)),
        });
    let mode = visited.transpose()?.flatten().map_or(0o666, |mode| mode & 0o777 | 0o600);
    let visit = if var!(vm, "auto-save-visited-file-name").is_nil() { quote!(vm, "lambda") } else { T };
    let outer = vm.extension::<AutoSaving>().mode.replace(mode);
    let written = write_region(vm, NIL, NIL, name.into(), NIL, visit, NIL, NIL);
    vm.extension::<AutoSaving>().mode = outer;
    written
}

fn say(vm: &mut Vm, text: &str) -> Result<()> {
    let text = vm.string(text);
    lisp_control::announce(vm, text)
}

/// Saves the current buffer, and says whether that worked. A failure is only warned of.
fn save_or_warn(vm: &mut Vm, name: LispString) -> Result<bool> {
    let buffer = vm.buffer();
    let written = vm.handling(T, |vm| write(vm, name))?;
    if let Err(error) = written {
        let reason = lisp_notation::error_message(vm, error)?;
        let arguments = [buffer.name(), vm.string_of_bytes(&reason, !reason.is_ascii()).into()];
        let template = vm.string("Auto-saving %s: %s");
        let warning = lisp_notation::format(vm, template, &arguments)?;
        call!(vm, "display-warning", sym!(vm, "auto-save"), warning, sym!(vm, ":error"))?;
    }
    buffer.set_auto_saved_tick(vm, buffer.text().tick());
    set_var!(vm, "buffer-saved-size", buffer.text().chars()).map(|()| written.is_ok())
}

fn save_buffers(vm: &mut Vm, is_quiet: bool, only: Option<Buffer>) -> Result<()> {
    let (writing, mut has_saved, mut has_failed) = (quote!(vm, "write-region"), false, false);
    // Local files come first, since a handler may hang.
    for takes_handled in [false, true] {
        for buffer in vm
            .buffers()
            .items()
            .filter_map(Buffer::of)
            .filter(|&buffer| only.is_none_or(|only| only == buffer))
        {
            let name = sym!(vm, "buffer-auto-save-file-name").value_in(vm, buffer).as_string();
            let saved_size = sym!(vm, "buffer-saved-size").value_in(vm, buffer).as_natural();
            let is_due = buffer.is_live()
                && buffer.base().is_none()
                && buffer.text().tick() > buffer.text().saved_tick().max(buffer.auto_saved_tick());
            let Some((name, saved_size)) = name.zip(saved_size).filter(|_| is_due) else { continue };
            if !takes_handled && find_handler(vm, name, writing)?.is_some() {
                continue;
            }
            vm.in_buffer(buffer, |vm| {
                if !is_quiet && has_shrunk_a_lot(vm, saved_size) {
                    let text =
                        "Buffer %s has shrunk a lot; auto save disabled in that buffer until next real save";
                    lisp_control::announce_about(vm, text, buffer.name())?;
                    return set_var!(vm, "buffer-saved-size", -1i64);
                }
                if !std::mem::replace(&mut has_saved, true) && !is_quiet {
                    say(vm, "Auto-saving...")?;
                }
                save_or_warn(vm, name).map(|has_worked| has_failed |= !has_worked)
            })?;
        }
    }
    if has_saved && !has_failed && !is_quiet { say(vm, "Auto-saving...done") } else { Ok(()) }
}

#[primitive("do-auto-save")]
fn auto_save(vm: &mut Vm, is_quiet: bool, current_only: bool) -> Result<()> {
    let hook = sym!(vm, "auto-save-hook");
    lisp_control::run_hook_safely(vm, hook)?;
    write_list(vm, false)?;
    save_buffers(vm, is_quiet, current_only.then(|| vm.buffer()))
}

/// At exit, unsaved work is auto-saved and every lock is released.
#[primitive("internal--leave-files")]
fn leave_files(vm: &mut Vm) -> Result<()> {
    let save = |vm: &mut Vm| save_buffers(vm, true, None).and_then(|()| write_list(vm, true));
    vm.protecting(save, super::locks::unlock_all)
}

/// A slow auto-save is not held against a buffer here, so there is nothing to clear.
#[primitive("clear-buffer-auto-save-failure")]
fn clear_failure() {}
