//! Changing text: the checks and hooks around a change, and keeping positions and properties in step.

use crate::{overlays, properties, undo};
use lisp_text::encoding::{self, Chars};
use lisp_vm::*;
use std::borrow::Cow;
use std::ops::Range;

/// Text on its way into the current buffer, in that buffer's representation.
#[derive(Clone)]
pub struct Insertion<'a> {
    pub bytes: Cow<'a, [u8]>,
    pub chars: usize,
    pub runs: Option<Runs>,
    pub inherits: bool,
    pub before_markers: bool,
}

impl<'a> Insertion<'a> {
    pub const NOTHING: Insertion<'static> =
        Insertion { bytes: Cow::Borrowed(&[]), chars: 0, runs: None, inherits: false, before_markers: false };

    #[inline]
    pub fn of_bytes(vm: &Vm, bytes: &'a [u8], multibyte: bool) -> Insertion<'a> {
        Insertion::counted(
            vm,
            bytes,
            multibyte,
            if multibyte { encoding::count_chars(bytes) } else { bytes.len() },
        )
    }

    #[inline(always)]
    fn counted(vm: &Vm, bytes: &'a [u8], multibyte: bool, chars: usize) -> Insertion<'a> {
        let fits = multibyte == vm.buffer().is_multibyte() || bytes.is_ascii();
        let bytes = if fits { bytes.into() } else { in_other_representation(bytes, multibyte).into() };
        Insertion { bytes, chars, ..Insertion::NOTHING }
    }

    #[inline(always)]
    pub fn of_string(vm: &Vm, string: LispString) -> Insertion<'a> {
        Insertion {
            runs: string.runs(),
            ..Insertion::counted(vm, string.bytes(), string.is_multibyte(), string.len())
        }
    }
}

#[inline(never)]
fn in_other_representation(bytes: &[u8], multibyte: bool) -> Vec<u8> {
    if multibyte {
        return Chars { rest: bytes, multibyte }.map(|char| char as u8).collect();
    }
    let mut wide = Vec::with_capacity(2 * bytes.len());
    bytes.iter().for_each(|&byte| encoding::push_char(&mut wide, encoding::byte_to_char(byte)));
    wide
}

#[inline]
pub(crate) fn count_change(vm: &mut Vm, text: BufferText, chars: usize) {
    text.set_tick(vm, text.tick() + 1 + chars.max(1).ilog2() as usize);
    text.set_chars_tick(vm, text.tick());
}

/// Where a position goes when `range` gives way to `len` characters.
#[inline(always)]
pub(crate) fn shifted(position: usize, range: &Range<usize>, len: usize, advances: bool) -> usize {
    if position > range.end || position == range.end && (advances || !range.is_empty()) {
        position - range.len() + len
    } else {
        position.min(range.start)
    }
}

/// Replaces a range of the current buffer, with undo but with no checks and no hooks. Point stays before text
/// that is inserted at it.
pub fn splice(vm: &mut Vm, range: Range<usize>, new: &Insertion) {
    undo::record_change(vm, &range, new.chars);
    splice_text(vm, range.clone(), new);
    splice_annotations(vm, range, new);
}

/// The part of `splice` that every buffer needs: the text, and the positions in it.
#[inline(always)]
fn splice_text(vm: &mut Vm, range: Range<usize>, new: &Insertion) {
    let (buffer, text) = (vm.buffer(), vm.buffer().text());
    let offsets = buffer.offsets_of(vm, &range);
    text.splice(vm, range.start, offsets.clone(), range.len(), &new.bytes, new.chars);
    count_change(vm, text, range.len() + new.chars);
    shift_bounds(vm, buffer, &range, &offsets, new);
    for other in sharers(text).filter(|&other| other != buffer) {
        shift_bounds(vm, other, &range, &offsets, new);
    }
    for marker in text.markers(vm).filter(|marker| marker.position() >= range.start) {
        let advances = new.before_markers || marker.advances();
        marker.set_position(vm, shifted(marker.position(), &range, new.chars, advances));
    }
}

#[inline(always)]
fn sharers(text: BufferText) -> impl Iterator<Item = Buffer> {
    text.sharers().cells().filter_map(|cell| Buffer::of(cell.car()))
}

#[inline(always)]
fn shift_bounds(vm: &mut Vm, buffer: Buffer, range: &Range<usize>, offsets: &Range<usize>, new: &Insertion) {
    let (chars, size) = (new.chars, new.bytes.len());
    buffer.set_point_position(vm, shifted(buffer.point(), range, chars, false));
    buffer.set_point_offset(vm, shifted(buffer.point_offset(), offsets, size, false));
    buffer.set_start(vm, shifted(buffer.start(), range, chars, false));
    buffer.set_start_offset(vm, shifted(buffer.start_offset(), offsets, size, false));
    buffer.set_end(vm, shifted(buffer.end(), range, chars, true));
    buffer.set_end_offset(vm, shifted(buffer.end_offset(), offsets, size, true));
}

/// The part of `splice` for overlays and text properties.
fn splice_annotations(vm: &mut Vm, range: Range<usize>, new: &Insertion) {
    let (buffer, text) = (vm.buffer(), vm.buffer().text());
    for buffer in sharers(text).filter(|&other| other != buffer).chain([buffer]) {
        if buffer.overlays().is_some() {
            overlays::follow_change(vm, buffer, &range, new);
        }
    }
    let source = new.runs.filter(|runs| runs.has_properties(0..new.chars));
    if let Some(runs) = text.runs() {
        let inherited =
            if new.inherits { properties::inherited(vm, runs, range.start - 1, range.end - 1) } else { NIL };
        runs.replace(vm, range.start - 1..range.end - 1, new.chars, inherited);
        if let Some(source) = source.filter(|_| inherited.is_non_nil()) {
            for (run, own) in source.within(0..new.chars) {
                // What is inherited takes precedence over the text's own properties.
                let missing = own.pairs().filter(|pair| inherited.plist_get(pair.0).is_none());
                let merged =
                    missing.fold(inherited, |plist, (key, value)| vm.with_property(plist, key, value));
                runs.replace(vm, range.start - 1 + run.start..range.start - 1 + run.end, run.len(), merged);
            }
            return;
        }
    }
    if let Some(source) = source {
        properties::Text::Buffer(buffer).ensure_runs(vm).graft(vm, range.start - 1, source, 0..new.chars);
    }
}

#[primitive("barf-if-buffer-read-only")]
pub fn check_writable(vm: &mut Vm, position: Option<Position>) -> Result<()> {
    if var!(vm, "buffer-read-only").is_nil() || var!(vm, "inhibit-read-only").is_non_nil() {
        return Ok(());
    }
    let (buffer, key) = (vm.buffer(), quote!(vm, "inhibit-read-only"));
    let position = position.map_or(buffer.point(), |position| position.clamp(1, buffer.limit()));
    if properties::Text::Buffer(buffer).get(vm, position, key).is_nil() {
        Err(signal!(vm, "buffer-read-only", buffer))
    } else {
        Ok(())
    }
}

/// Runs a change hook, which is cleared if it fails so that it cannot make editing impossible.
fn run_change_hook(vm: &mut Vm, hook: Symbol, args: &[Value]) -> Result<()> {
    if hook.value_or_nil(vm).is_nil() {
        return Ok(());
    }
    let (args, run, succeeded) =
        ([&[hook.into()], args].concat(), sym!(vm, "run-hook-with-args"), std::cell::Cell::new(false));
    vm.protecting(
        |vm| vm.funcall(run, &args).map(|_| succeeded.set(true)),
        |vm| if succeeded.get() { Ok(()) } else { hook.set(vm, NIL) },
    )
}

/// Whether a change to the current buffer is a change of its text alone: `before_change` and `after_change`
/// would do nothing, and there is no undo list, overlay or property to keep in step.
#[inline(always)]
pub fn is_unobserved(vm: &mut Vm) -> bool {
    let buffer = vm.buffer();
    buffer.text().runs().is_none()
        && buffer.overlays().is_none()
        && buffer.text().sharers().is_nil()
        && var!(vm, "buffer-undo-list") == T
        && var!(vm, "buffer-read-only").is_nil()
        && (var!(vm, "inhibit-modification-hooks").is_non_nil()
            || var!(vm, "deactivate-mark") == T
                && var!(vm, "before-change-functions").is_nil()
                && var!(vm, "after-change-functions").is_nil()
                && buffer.text().tick() > buffer.text().saved_tick())
}

/// Checks that a range may change, and runs the hooks that come before. Returns where the range is then.
pub fn before_change(vm: &mut Vm, mut range: Range<usize>) -> Result<Range<usize>> {
    let buffer = vm.buffer();
    check_writable(vm, Some(Position(range.start as i64)))?;
    let note_change = sym!(vm, "undo-auto--undoable-change");
    if var!(vm, "buffer-undo-list") != T && note_change.function(vm).is_non_nil() {
        call!(vm, note_change)?;
    }
    let mut hooks = match buffer.text().runs() {
        Some(runs) => properties::check_modification(vm, runs, &range)?,
        None => NIL,
    };
    if var!(vm, "inhibit-modification-hooks").is_non_nil() {
        return Ok(range);
    }
    let (before, is_first) =
        (sym!(vm, "before-change-functions"), buffer.text().tick() <= buffer.text().saved_tick());
    if is_first && (var!(vm, "buffer-file-truename").is_non_nil() || buffer.base().is_some()) {
        crate::buffers::set_lock(vm, buffer, true)?;
        // The question about a file that has changed may have reverted the buffer.
        range = range.start.clamp(vm.buffer().start(), vm.buffer().end())
            ..range.end.clamp(vm.buffer().start(), vm.buffer().end());
    }
    let first_hook = if is_first { var!(vm, "first-change-hook") } else { NIL };
    let overlay_hooks = overlays::change_hooks(vm, &range);
    let mut insertion_hooks = NIL;
    if range.is_empty() {
        std::mem::swap(&mut hooks, &mut insertion_hooks);
    }
    if hooks.or(first_hook).or(before.value_or_nil(vm)).or(overlay_hooks).is_non_nil() {
        let (start, end) = (Marker::new(vm, buffer, range.start), Marker::new(vm, buffer, range.end));
        // Each kind of hook is told where the range is after the hooks before it.
        let ends = || [start, end].map(|marker| Value::natural(marker.position()));
        vm.with_bindings(|vm| {
            bind!(vm, "inhibit-modification-hooks", T)?;
            hooks.items().try_for_each(|hook| vm.funcall(hook, &ends()).map(drop))?;
            if is_first {
                vm.run_hook("first-change-hook")?;
            }
            run_change_hook(vm, before, &ends())?;
            overlay_hooks.items().try_for_each(|hook| {
                call!(vm, hook.car_safe(), hook.cdr_safe(), NIL, ends()[0], ends()[1]).map(drop)
            })
        })?;
        let clamp = |position: usize| position.clamp(vm.buffer().start(), vm.buffer().end());
        range = clamp(start.position())..clamp(start.position() + range.len());
        start.detach(vm);
        end.detach(vm);
    }
    state!(vm, "overlay hooks" = overlay_hooks);
    state!(vm, "insertion hooks" = insertion_hooks);
    if var!(vm, "deactivate-mark") != T {
        set_var!(vm, "deactivate-mark", T)?;
    }
    Ok(range)
}

/// Runs the hooks for `range` having taken the place of `old_len` characters.
pub fn after_change(vm: &mut Vm, range: Range<usize>, old_len: usize) -> Result<()> {
    let (after, overlay_hooks, insertion_hooks) =
        (sym!(vm, "after-change-functions"), state!(vm, "overlay hooks"), state!(vm, "insertion hooks"));
    if after.value_or_nil(vm).or(overlay_hooks).or(insertion_hooks).is_nil()
        || var!(vm, "inhibit-modification-hooks").is_non_nil()
    {
        return Ok(());
    }
    let args = [range.start, range.end, old_len].map(Value::natural);
    vm.with_bindings(|vm| {
        bind!(vm, "inhibit-modification-hooks", T)?;
        run_change_hook(vm, after, &args)?;
        for hook in overlay_hooks.items() {
            if Overlay::of(hook.cdr_safe()).is_some_and(|overlay| overlay.buffer() == Some(vm.buffer())) {
                call!(vm, hook.car_safe(), hook.cdr_safe(), T, args[0], args[1], args[2])?;
            }
        }
        insertion_hooks
            .items()
            .filter(|_| old_len == 0)
            .try_for_each(|hook| vm.funcall(hook, &args[..2]).map(drop))
    })
}

#[inline(always)]
fn check_room(vm: &mut Vm, new: &Insertion) -> Result<()> {
    let text = vm.buffer().text();
    if new.bytes.len() <= text.gap_len() {
        Ok(())
    } else {
        vm.check_room(text.size() / 2 * 3 + new.bytes.len(), 1)
    }
}

/// Hooks may switch to a buffer of the other representation, or change the string that is inserted.
fn check_still_fits(vm: &mut Vm, new: &Insertion) -> Result<()> {
    let chars = if vm.buffer().is_multibyte() { encoding::count_chars(&new.bytes) } else { new.bytes.len() };
    check_room(vm, new)?;
    if chars == new.chars { Ok(()) } else { Err(vm.error("Text changed while it was being inserted")) }
}

/// `insert`, for text with no properties into a buffer that `is_unobserved`.
#[inline]
pub fn insert_unobserved(vm: &mut Vm, new: &Insertion) -> Result<()> {
    check_room(vm, new)?;
    let (buffer, start, offset) = (vm.buffer(), vm.buffer().point(), vm.buffer().point_offset());
    if new.chars > 0 {
        splice_text(vm, start..start, new);
        buffer.set_point_at(vm, start + new.chars, offset + new.bytes.len());
    }
    Ok(())
}

/// Inserts at point, and moves point past the text.
pub fn insert(vm: &mut Vm, new: &Insertion) -> Result<()> {
    if new.chars == 0 || new.runs.is_none() && is_unobserved(vm) {
        return insert_unobserved(vm, new);
    }
    before_change(vm, vm.buffer().point()..vm.buffer().point())?;
    check_still_fits(vm, new)?;
    let (buffer, start, offset) = (vm.buffer(), vm.buffer().point(), vm.buffer().point_offset());
    splice(vm, start..start, new);
    buffer.set_point_at(vm, start + new.chars, offset + new.bytes.len());
    after_change(vm, start..start + new.chars, 0)
}

pub fn insert_string(vm: &mut Vm, string: LispString) -> Result<()> {
    insert(vm, &Insertion::of_string(vm, string))
}

pub fn replace(vm: &mut Vm, range: Range<usize>, new: &Insertion) -> Result<()> {
    if range.is_empty() && new.chars == 0 {
        return Ok(());
    }
    let range = before_change(vm, range)?;
    check_still_fits(vm, new)?;
    splice(vm, range.clone(), new);
    after_change(vm, range.start..range.start + new.chars, range.len())
}

pub fn delete(vm: &mut Vm, range: Range<usize>) -> Result<()> {
    replace(vm, range, &Insertion::NOTHING)
}

/// Gives a range other characters, as many as it has. Markers and properties stay as they are.
pub fn overwrite(vm: &mut Vm, range: Range<usize>, bytes: &[u8], undoable: bool) {
    let (buffer, text) = (vm.buffer(), vm.buffer().text());
    if undoable {
        undo::record_first_change(vm);
        count_change(vm, text, range.len());
        undo::record_overwrite(vm, &range);
    }
    let offsets = buffer.offsets_of(vm, &range);
    text.splice(vm, range.start, offsets, range.len(), bytes, range.len());
    for buffer in sharers(text).chain([buffer]) {
        let point = buffer.point();
        buffer.set_point_at(vm, 1, 0);
        buffer.narrow(vm, buffer.start()..buffer.end());
        buffer.goto(vm, point);
    }
}
