//! Making, naming, finding and killing buffers.

use crate::{edit, locals, overlays, upcalls};
use lisp_vm::*;

pub(crate) fn install(vm: &mut Leaf) {
    let name = vm.string("*scratch*");
    let buffer = Buffer::blank(vm);
    vm.set_buffer(buffer);
    locals::define_variables(vm);
    initialize(vm, buffer, name, None);
}

fn initialize(vm: &mut Leaf, buffer: Buffer, name: LispString, base: Option<Buffer>) {
    let (text, mark) = (base.map_or_else(|| BufferText::new(vm), Buffer::text), Marker::blank(vm));
    let name = vm.string_of_bytes(name.bytes(vm), name.is_multibyte());
    buffer.set_name(vm, name.into());
    buffer.set_last_name(vm, name.into());
    buffer.set_text(vm, text);
    buffer.set_mark(vm, mark);
    buffer.set_point_at(vm, 1, 0);
    buffer.narrow(vm, 1..buffer.limit());
    locals::initialize(vm, buffer);
    buffer.set_base(vm, base);
    let entry = vm.list(&[buffer.into()]);
    match vm.buffers().cells().last() {
        Some(last) => last.set_cdr(vm, entry),
        None => vm.set_buffers(entry),
    }
}

pub(crate) fn all(vm: &Leaf) -> impl Iterator<Item = Buffer> + use<> {
    vm.buffers().items().filter_map(Buffer::of)
}

fn named(vm: &Leaf, name: LispString) -> Option<Buffer> {
    all(vm).find(|buffer| buffer.name().as_string().is_some_and(|other| other.same_text(name)))
}

#[primitive("get-buffer", reads)]
pub fn get_buffer(vm: &Leaf, buffer: Value) -> Result<Option<Buffer>> {
    Buffer::of(buffer).map_or_else(|| vm.check(buffer).map(|name| named(vm, name)), |buffer| Ok(Some(buffer)))
}

/// The buffer that an argument is or names, alive or not.
pub(crate) fn existing(vm: &Leaf, buffer: Value) -> Result<Buffer> {
    get_buffer(vm, buffer)?.ok_or_else(|| {
        vm.error(format!(
            "No buffer named {}",
            buffer.as_string().map(LispString::to_text).unwrap_or_default()
        ))
    })
}

/// The live buffer that an argument is or names. Nil means the current one.
pub fn live_buffer(vm: &Leaf, buffer: Value) -> Result<Buffer> {
    let buffer = existing(vm, buffer.or(vm.buffer()))?;
    if buffer.is_live() { Ok(buffer) } else { Err(vm.error("Selecting deleted buffer")) }
}

fn announce_list_change(vm: &mut Vm, buffer: Buffer) -> Result<()> {
    if buffer.inhibits_hooks() { Ok(()) } else { vm.run_hook("buffer-list-update-hook") }
}

fn new_buffer(vm: &mut Leaf, name: LispString, base: Option<Buffer>, inhibit_hooks: bool) -> Result<Buffer> {
    if name.is_empty() {
        bail!(vm, "Empty string for buffer name is not allowed");
    }
    let buffer = Buffer::blank(vm);
    initialize(vm, buffer, name, base);
    buffer.set_inhibits_hooks(vm, inhibit_hooks);
    Ok(buffer)
}

#[primitive("get-buffer-create")]
pub fn create_buffer(vm: &mut Vm, name: Value, inhibit_hooks: bool) -> Result<Buffer> {
    if let Some(buffer) = get_buffer(vm, name)? {
        return Ok(buffer);
    }
    let name = vm.check(name)?;
    let buffer = new_buffer(vm, name, None, inhibit_hooks)?;
    announce_list_change(vm, buffer).map(|()| buffer)
}

#[primitive("make-indirect-buffer")]
fn make_indirect_buffer(
    vm: &mut Vm,
    base: Value,
    name: LispString,
    clone: bool,
    inhibit_hooks: bool,
) -> Result<Buffer> {
    if named(vm, name).is_some() {
        bail!(vm, "Buffer name ‘{}’ is in use", name.to_text());
    }
    let Some(model) = get_buffer(vm, base)? else {
        bail!(vm, "No such buffer: ‘{}’", vm.check::<LispString>(base)?.to_text())
    };
    if !model.is_live() {
        bail!(vm, "Base buffer has been killed");
    }
    let buffer = new_buffer(vm, name, model.base().or(Some(model)), inhibit_hooks)?;
    let sharers = vm.cons(buffer, model.text().sharers());
    let sharers = if sharers.cdr_safe().is_nil() { list!(vm, buffer, model) } else { sharers };
    model.text().set_sharers(vm, sharers);
    buffer.narrow(vm, model.start()..model.end());
    buffer.goto(vm, model.point());
    sym!(vm, "enable-multibyte-characters").store_in(vm, buffer, model.is_multibyte().into());
    if clone {
        for variable in model.locals().items().filter_map(|cell| cell.car_safe().as_symbol()) {
            let is_of_file = matches!(
                Value::from(variable).symbol_name(vm),
                "buffer-file-name"
                    | "buffer-file-truename"
                    | "buffer-auto-save-file-name"
                    | "buffer-backed-up"
            );
            variable.store_in(vm, buffer, if is_of_file { NIL } else { variable.value_in(vm, model) });
        }
        buffer.set_keymap(vm, model.keymap());
        buffer.set_syntax_table(vm, model.syntax_table());
        buffer.set_case_table(vm, model.case_table());
        buffer.set_category_table(vm, model.category_table());
        model.mark().get().into_iter().for_each(|mark| buffer.mark().set(vm, buffer, mark));
        overlays::copy_all(vm, model, buffer);
        vm.in_buffer(buffer, |vm| vm.run_hook("clone-indirect-buffer-hook"))?;
    }
    announce_list_change(vm, buffer).map(|()| buffer)
}

#[primitive("generate-new-buffer-name")]
pub fn unused_name(vm: &Leaf, name: LispString, ignore: OrNil) -> Result<LispString> {
    let (mut candidate, mut number) = (name, 1);
    let ignore = ignore
        .non_nil()
        .map(|ignore| {
            vm.check::<LispString>(ignore.as_symbol().map_or(ignore, |symbol| symbol.name(vm).into()))
        })
        .transpose()?;
    while named(vm, candidate).is_some() && !ignore.is_some_and(|ignore| ignore.same_text(candidate)) {
        number += 1;
        let suffix = if name.bytes(vm).starts_with(b" ") {
            format!("-{}", fastrand::u32(..1_000_000))
        } else {
            format!("<{number}>")
        };
        candidate = vm.string_of_bytes(&[name.bytes(vm), suffix.as_bytes()].concat(), name.is_multibyte());
    }
    Ok(candidate)
}

#[primitive("rename-buffer")]
fn rename_buffer(vm: &mut Vm, requested: LispString, unique: bool) -> Result<Value> {
    let buffer = vm.buffer();
    let name = match named(vm, requested) {
        _ if requested.is_empty() => bail!(vm, "Empty string is invalid as a buffer name"),
        None => requested,
        Some(_) if unique => unused_name(vm, requested, buffer.name())?,
        Some(other) if other == buffer => return Ok(buffer.name()),
        Some(_) => bail!(vm, "Buffer name ‘{}’ is in use", requested.to_text()),
    };
    buffer.set_last_name(vm, buffer.name());
    buffer.set_name(vm, name.into());
    announce_list_change(vm, buffer)?;
    call_if_defined(vm, sym!(vm, "uniquify--rename-buffer-advice"), &[requested.into(), unique.into()])?;
    Ok(buffer.name())
}

/// Takes a buffer out of the list of buffers. A walk of that list which has reached it goes on.
fn unlist(vm: &mut Leaf, buffer: Buffer) {
    match vm.buffers().find_cell(|cell| cell.cdr().car_safe() == Value::from(buffer)) {
        Ok(before) => before.set_cdr(vm, before.cdr().cdr_safe()),
        Err(_) if vm.buffers().car_safe() == Value::from(buffer) => {
            let others = vm.buffers().cdr_safe();
            vm.set_buffers(others);
        }
        Err(_) => {}
    }
}

/// Calls a function of the library, unless that is not loaded.
fn call_if_defined(vm: &mut Vm, function: Symbol, args: &[Value]) -> Result<Value> {
    if function.function(vm).is_nil() { Ok(NIL) } else { vm.funcall(function, args) }
}

fn offer_to_delete_auto_save(vm: &mut Vm) -> Result<()> {
    if !recent_auto_save_p(vm) || var!(vm, "kill-buffer-delete-auto-save-files").is_nil() {
        return Ok(());
    }
    let (visited, saved) = (var!(vm, "buffer-file-name"), var!(vm, "buffer-auto-save-file-name"));
    if var!(vm, "delete-auto-save-files").is_non_nil()
        && visited.is_string()
        && saved.is_string()
        && !vm.equal(visited, saved)?
        && upcalls::file_exists_p(vm, saved)?.is_non_nil()
        && call!(vm, "yes-or-no-p", "Delete auto-save file? ")?.is_non_nil()
    {
        call!(vm, "delete-auto-save-file-if-necessary")?;
    }
    Ok(())
}

/// Locks or unlocks the file that a buffer visits, if it visits one.
pub(crate) fn set_lock(vm: &mut Vm, buffer: Buffer, locks: bool) -> Result<()> {
    let buffer = buffer.base().unwrap_or(buffer);
    let file = sym!(vm, "buffer-file-truename").value_in(vm, buffer);
    if file.is_string() && sym!(vm, "buffer-file-name").value_in(vm, buffer).is_string() {
        (if locks { upcalls::lock_file } else { upcalls::unlock_file })(vm, file)?;
    }
    Ok(())
}

#[primitive("kill-buffer")]
pub fn kill_buffer(vm: &mut Vm, buffer: OrNil) -> Result<bool> {
    let buffer = existing(vm, buffer.or(vm.buffer()))?;
    if !buffer.is_live() || vm.is_current_in_other_thread(buffer) {
        return Ok(false);
    }
    let ask = |vm: &mut Vm| {
        let (queries, has_hooks) = (sym!(vm, "kill-buffer-query-functions"), !buffer.inhibits_hooks());
        if has_hooks && !vm.run_hook_until_failure(queries, &[])? {
            return Ok(false);
        }
        offer_to_delete_auto_save(vm)?;
        if has_hooks && buffer.is_live() { vm.run_hook("kill-buffer-hook").map(|()| true) } else { Ok(true) }
    };
    if !vm.in_buffer(buffer, ask)? {
        return Ok(false);
    }
    for indirect in
        buffer.text().sharers().items().filter_map(Buffer::of).filter(|other| other.base() == Some(buffer))
    {
        kill_buffer(vm, indirect.into())?;
    }
    if !buffer.is_live() {
        return Ok(true);
    }
    let release = |vm: &mut Vm, is_last: bool| {
        call_if_defined(vm, sym!(vm, "internal--release-buffer"), &[buffer.into(), is_last.into()])
    };
    let is_still_shown = release(vm, false)?.is_non_nil();
    if vm.buffer() == buffer {
        let other = other_buffer(vm, buffer.into(), false, NIL)?;
        if other == buffer {
            return Ok(false);
        }
        vm.set_buffer(other);
    }
    if buffer.base().is_none() && buffer.text().tick() > buffer.text().saved_tick() {
        set_lock(vm, buffer, false)?;
    }
    call_if_defined(vm, sym!(vm, "internal--hang-up-processes"), &[buffer.into()])?;
    if !buffer.is_live() {
        return Ok(true);
    }
    unlist(vm, buffer);
    if is_still_shown {
        vm.in_buffer(vm.buffer(), |vm| release(vm, true))?;
    }
    let text = buffer.text();
    overlays::delete_all_overlays(vm, Some(buffer));
    let markers: Rooted<Marker> = text.markers(vm).filter(|marker| marker.buffer() == Some(buffer)).collect();
    markers.into_iter().for_each(|marker| marker.detach(vm));
    let (sharers, empty) = (vm.remq(buffer, text.sharers()), BufferText::new(vm));
    buffer.set_last_size(vm, text.chars());
    empty.set_tick(vm, text.tick());
    empty.set_chars_tick(vm, text.chars_tick());
    empty.set_saved_tick(vm, text.saved_tick());
    text.set_sharers(vm, sharers);
    if buffer.base().is_none() && sharers.is_nil() {
        text.give_up_storage(vm);
    }
    buffer.set_last_name(vm, buffer.name());
    buffer.set_name(vm, NIL);
    buffer.set_base(vm, None);
    buffer.set_text(vm, empty);
    locals::reset_killed(vm, buffer);
    buffer.narrow(vm, 1..1);
    announce_list_change(vm, buffer).map(|()| true)
}

#[primitive("other-buffer")]
pub fn other_buffer(vm: &mut Vm, buffer: OrNil, visible_ok: bool, frame: OrNil) -> Result<Buffer> {
    if frame.is_non_nil() && frame.as_object_of(ObjectKind::FRAME).is_none() {
        return Err(vm.wrong_type("frame-live-p", frame));
    }
    let mut visible = None;
    for candidate in all(vm).filter(|&other| buffer != Value::from(other)) {
        if candidate.name().as_string().is_none_or(|name| name.bytes(vm).starts_with(b" ")) {
            continue;
        }
        if visible_ok || upcalls::get_buffer_window(vm, candidate)?.is_nil() {
            return Ok(candidate);
        }
        visible = visible.or(Some(candidate));
    }
    visible.map_or_else(|| scratch_buffer(vm), Ok)
}

/// The library gives a new one its mode and its first lines.
fn scratch_buffer(vm: &mut Vm) -> Result<Buffer> {
    _ = vm.handling(sym::ERROR, |vm| call_if_defined(vm, sym!(vm, "get-scratch-buffer-create"), &[]))?;
    let name = vm.string("*scratch*");
    create_buffer(vm, name.into(), false)
}

#[primitive("set-buffer-major-mode")]
fn set_buffer_major_mode(vm: &mut Vm, buffer: Buffer) -> Result<()> {
    let Some(name) = buffer.name().as_string() else {
        bail!(vm, "Attempt to set major mode for a dead buffer")
    };
    let mut mode = if name.bytes(vm) == b"*scratch*" {
        var!(vm, "initial-major-mode")
    } else {
        sym!(vm, "major-mode").default_value(vm)
    };
    if mode.is_nil() && get!(vm, var!(vm, "major-mode"), "mode-class").is_nil() {
        mode = var!(vm, "major-mode");
    }
    if mode.is_nil() { Ok(()) } else { vm.in_buffer(buffer, |vm| vm.funcall(mode, &[]).map(drop)) }
}

#[primitive("set-buffer", writes(VARIABLES, EDITOR))]
fn set_buffer(vm: &mut Leaf, buffer: Value) -> Result<Buffer> {
    let buffer = existing(vm, buffer)?;
    live_buffer(vm, buffer.into()).inspect(|&buffer| vm.set_buffer(buffer))
}

#[primitive("current-buffer", reads)]
fn current_buffer(vm: &Leaf) -> Buffer {
    vm.buffer()
}

#[primitive("bufferp", reads)]
fn bufferp(object: Value) -> bool {
    Buffer::of(object).is_some()
}

#[primitive("buffer-live-p", reads)]
fn buffer_live_p(object: Value) -> bool {
    Buffer::of(object).is_some_and(Buffer::is_live)
}

/// Declares primitives that tell one thing about an optional buffer.
macro_rules! accessors {
    ($vm:ident, $buffer:ident; $($name:literal $function:ident => $body:expr;)*) => {$(
        #[primitive($name)]
        fn $function($vm: &Leaf, buffer: Option<Buffer>) -> Value {
            let $buffer = buffer.unwrap_or($vm.buffer());
            value!($vm, $body)
        }
    )*};
}

accessors! {
    vm, buffer;
    "buffer-name" buffer_name => buffer.name();
    "buffer-last-name" buffer_last_name => buffer.last_name();
    "buffer-file-name" buffer_file_name => sym!(vm, "buffer-file-name").value_in(vm, buffer);
    "buffer-base-buffer" buffer_base_buffer => buffer.base();
    "buffer-size" buffer_size => if buffer.is_live() { buffer.text().chars() } else { buffer.last_size() };
    "buffer-modified-tick" modified_tick => buffer.text().tick();
    "buffer-chars-modified-tick" chars_modified_tick => buffer.text().chars_tick();
    "buffer-modified-p" buffer_modified_p => match buffer.text().tick() {
        tick if tick <= buffer.text().saved_tick() => NIL,
        tick if tick == buffer.auto_saved_tick() => quote!(vm, "autosaved"),
        _ => T,
    };
}

#[primitive("internal--set-buffer-modified-tick")]
fn set_modified_tick(vm: &mut Leaf, Natural(tick): Natural, buffer: Option<Buffer>) {
    buffer.unwrap_or(vm.buffer()).text().set_tick(vm, tick);
}

#[primitive("restore-buffer-modified-p")]
fn restore_modified(vm: &mut Vm, flag: Value) -> Result<Value> {
    let text = vm.buffer().text();
    if (text.tick() > text.saved_tick()) == flag.is_nil() && var!(vm, "inhibit-modification-hooks").is_nil() {
        set_lock(vm, vm.buffer(), flag.is_non_nil())?;
    }
    if flag.is_nil() {
        text.set_saved_tick(vm, text.tick());
    } else if text.saved_tick() >= text.tick() {
        text.set_tick(vm, text.saved_tick() + 1);
    }
    if flag == sym!(vm, "autosaved") {
        vm.buffer().set_auto_saved_tick(vm, text.tick());
    }
    Ok(flag)
}

#[primitive("set-buffer-modified-p")]
fn set_modified(vm: &mut Vm, flag: Value) -> Result<()> {
    restore_modified(vm, flag).map(drop)
}

#[primitive("set-buffer-auto-saved")]
fn set_auto_saved(vm: &mut Leaf) {
    vm.buffer().set_auto_saved_tick(vm, vm.buffer().text().tick());
}

#[primitive("recent-auto-save-p")]
fn recent_auto_save_p(vm: &Leaf) -> bool {
    vm.buffer().text().saved_tick() < vm.buffer().auto_saved_tick()
}

#[primitive("find-buffer")]
fn find_buffer(vm: &Leaf, variable: Symbol, value: Value) -> Result<Option<Buffer>> {
    for buffer in all(vm) {
        if vm.equal(crate::locals::buffer_local_value(vm, variable, buffer)?, value)? {
            return Ok(Some(buffer));
        }
    }
    Ok(None)
}

#[primitive("get-file-buffer")]
fn get_file_buffer(vm: &mut Vm, file: LispString) -> Result<Option<Buffer>> {
    let (variable, file) = (sym!(vm, "buffer-file-name"), upcalls::expand_file_name(vm, file)?);
    find_buffer(vm, variable, file)
}

#[primitive("get-truename-buffer")]
fn get_truename_buffer(vm: &Leaf, file: Value) -> Result<Option<Buffer>> {
    let variable = sym!(vm, "buffer-file-truename");
    if file.is_string() { find_buffer(vm, variable, file) } else { Ok(None) }
}

#[primitive("buffer-swap-text")]
fn swap_text(vm: &mut Vm, other: Buffer) -> Result<()> {
    let (this, undo) = (vm.buffer(), sym!(vm, "buffer-undo-list"));
    if !other.is_live() {
        bail!(vm, "Cannot swap a dead buffer’s text");
    } else if [this, other].iter().any(|buffer| buffer.text().sharers().cdr_safe().is_non_nil()) {
        bail!(vm, "Cannot swap indirect buffers’s text");
    }
    // Parsers stay with their buffer, and all of its text changes.
    let (own, others) = (this.text(), other.text());
    for (old, new, watchers) in [(own, others, own.watchers()), (others, own, others.watchers())] {
        new.set_watchers(vm, watchers);
        new.tell_watchers(vm, 0..old.size(), new.size());
    }
    let contents = |from: Buffer| {
        (
            from.text(),
            from.start()..from.end(),
            from.point(),
            from.mark(),
            from.overlays(),
            [undo, sym!(vm, "mark-active")].map(|variable| variable.value_in(vm, from)),
        )
    };
    for (buffer, (text, range, point, mark, overlays, [changes, is_active])) in
        [(this, contents(other)), (other, contents(this))]
    {
        buffer.set_text(vm, text);
        buffer.set_point_at(vm, 1, 0);
        buffer.narrow(vm, range);
        buffer.goto(vm, point);
        buffer.set_mark(vm, mark);
        buffer.set_overlays(vm, overlays);
        buffer.all_overlays().into_iter().for_each(|(overlay, _)| overlay.set_buffer(vm, Some(buffer)));
        undo.store_in(vm, buffer, changes);
        sym!(vm, "enable-multibyte-characters").store_in(vm, buffer, text.is_multibyte().into());
        text.markers(vm).for_each(|marker| marker.set_buffer_field(vm, Some(buffer)));
        edit::count_change(vm, text, 1);
        sym!(vm, "mark-active").store_in(vm, buffer, is_active);
        sym!(vm, "point-before-scroll").store_in(vm, buffer, NIL);
    }
    [this, other].into_iter().try_for_each(|buffer| upcalls::show_anew(vm, buffer).map(drop))
}
