//! Auto-saving. In batch it happens only when Lisp asks for it.

use crate::contents::{Purpose, write_text};
use crate::files::{File, path};
use lisp_notation::external_bytes;
use lisp_vm::*;
use std::os::unix::fs::PermissionsExt;

/// Writes the names of the visited files and of their auto-save files, from which a session is recovered.
fn write_list(vm: &mut Vm) -> Result<()> {
    let Some(name) = var!(vm, "auto-save-list-file-name").non_nil() else { return Ok(()) };
    let (list, mut text) = (path(vm.argument::<File>(name)?.0), Vec::new());
    let variables = [sym!(vm, "buffer-file-name"), sym!(vm, "buffer-auto-save-file-name")];
    for buffer in vm.buffers().items().filter_map(Buffer::of) {
        let names = variables.map(|variable| variable.value_in(vm, buffer).as_string());
        for name in names.into_iter().filter(|_| names[1].is_some()) {
            text.extend(name.map(external_bytes).unwrap_or_default());
            text.push(b'\n');
        }
    }
    // The buffers are saved whether or not they can be listed.
    let _ = list.parent().map_or(Ok(()), std::fs::create_dir_all).and_then(|()| std::fs::write(&list, text));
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
fn write(vm: &mut Vm, name: Value) -> Result<Value> {
    let (file, visit) = (vm.argument::<File>(name)?, var!(vm, "auto-save-visited-file-name").is_non_nil());
    let visited = var!(vm, "buffer-file-name").as_string().and_then(|name| path(name).metadata().ok());
    let mode = visited.map_or(0o666, |data| data.permissions().mode() & 0o777 | 0o600);
    let visit = if visit { T } else { quote!(vm, "lambda") };
    write_text(vm, [NIL, NIL], file, [NIL, visit, NIL, NIL], Purpose::AutoSave { mode })
}

#[primitive("do-auto-save")]
fn auto_save(vm: &mut Vm, is_quiet: bool, current_only: bool) -> Result<()> {
    let _ = vm.handling(T, |vm| vm.run_hook("auto-save-hook"))?;
    write_list(vm)?;
    let (current, mut has_saved, mut has_failed) = (vm.buffer(), false, false);
    for buffer in vm.buffers().items().filter_map(Buffer::of) {
        let (name, text) = (sym!(vm, "buffer-auto-save-file-name").value_in(vm, buffer), buffer.text());
        let is_due = name.is_string() && text.tick() > text.saved_tick().max(buffer.auto_saved_tick());
        let is_wanted = buffer.is_live() && buffer.base().is_none() && (!current_only || buffer == current);
        let saved_size = sym!(vm, "buffer-saved-size").value_in(vm, buffer).as_natural();
        let Some(saved_size) = saved_size.filter(|_| is_due && is_wanted) else { continue };
        vm.in_buffer(buffer, |vm| {
            if !is_quiet && has_shrunk_a_lot(vm, saved_size) {
                let text =
                    "Buffer %s has shrunk a lot; auto save disabled in that buffer until next real save";
                call!(vm, "message", text, buffer.name())?;
                return set_var!(vm, "buffer-saved-size", -1i64);
            }
            if !std::mem::replace(&mut has_saved, true) && !is_quiet {
                call!(vm, "message", "Auto-saving...")?;
            }
            if let Err(error) = vm.handling(T, |vm| write(vm, name))? {
                has_failed = true;
                let reason = call!(vm, "error-message-string", error)?;
                let warning = call!(vm, "format", "Auto-saving %s: %s", buffer.name(), reason)?;
                call!(vm, "display-warning", sym!(vm, "auto-save"), warning, sym!(vm, ":error"))?;
            }
            buffer.set_auto_saved_tick(vm, buffer.text().tick());
            set_var!(vm, "buffer-saved-size", buffer.text().chars())
        })?;
    }
    if has_saved && !has_failed && !is_quiet {
        call!(vm, "message", "Auto-saving...done")?;
    }
    Ok(())
}

/// A slow auto-save is not held against a buffer here, so there is nothing to clear.
#[primitive("clear-buffer-auto-save-failure")]
fn clear_failure() {}
