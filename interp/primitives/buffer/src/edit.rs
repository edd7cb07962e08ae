//! Changing text: the checks and hooks around a change, and keeping positions and properties in step.

use crate::overlaid_runs::OverlaidRuns;
pub use crate::undo::Recording;
use crate::{inheritance, overlays, properties, undo};
use lisp_text::encoding::{self, Chars};
use lisp_vm::*;

use std::ops::Range;

state! {
    /// What `before_change` found, for `after_change`.
    OVERLAY_HOOKS: Value;
    INSERTION_HOOKS: Value;
    /// A (BUFFER HEAD TAIL GROWTH) while `combine-after-change-calls` holds changes back: the characters that none has
    /// touched at each end, and how many they have added.
    HELD_CHANGES: Value;
}

/// Text on its way into the current buffer. It is measured and converted only after the hooks have run, since they may
/// change a string, the buffer's representation, or which buffer is current.
#[derive(Clone, Copy)]
pub struct Insertion<'a> {
    pub text: NewText<'a>,
    /// Whether bytes are multibyte text. A string knows that itself.
    pub is_multibyte: bool,
    pub inherits: bool,
    pub before_markers: bool,
}

impl<'a> Insertion<'a> {
    pub const NOTHING: Insertion<'static> = Insertion::of_bytes(&[], false);

    #[inline(always)]
    pub const fn of_bytes(bytes: &'a [u8], is_multibyte: bool) -> Insertion<'a> {
        Insertion { text: NewText::Bytes(bytes), is_multibyte, inherits: false, before_markers: false }
    }

    #[inline(always)]
    pub fn of_string(string: LispString) -> Insertion<'a> {
        Insertion { text: NewText::String(string), ..Insertion::NOTHING }
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.text.size() == 0
    }

    #[inline(always)]
    fn runs(&self) -> Option<Runs> {
        if let NewText::String(string) = self.text { string.runs() } else { None }
    }

    /// Gives `body` the text in a buffer's representation, and its number of characters.
    #[inline(always)]
    fn fitted<R>(
        &self,
        vm: &mut Leaf,
        buffer: Buffer,
        body: impl FnOnce(&mut Leaf, NewText, usize) -> R,
    ) -> R {
        let (bytes, multibyte, chars) = match self.text {
            NewText::String(string) => (string.bytes(vm), string.is_multibyte(), string.len()),
            NewText::Bytes(bytes) if self.is_multibyte => (bytes, true, encoding::count_chars(bytes)),
            NewText::Bytes(bytes) => (bytes, false, bytes.len()),
            NewText::Part(..) => unreachable!("only `insert_part` names a part of a text"),
        };
        let fits = multibyte == buffer.is_multibyte() || bytes.is_ascii();
        let converted = (!fits).then(|| in_other_representation(bytes, multibyte));
        body(vm, converted.as_deref().map_or(self.text, NewText::Bytes), chars)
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
pub(crate) fn count_change(vm: &mut Leaf, text: BufferText, chars: usize) {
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
/// that is inserted at it. Returns where the new text is.
pub fn splice(vm: &mut Leaf, range: Range<usize>, new: &Insertion) -> Range<usize> {
    splice_as(vm, range, new, Recording::WhatChanges)
}

/// `splice`, with a say in what the undo list gets.
pub fn splice_as(vm: &mut Leaf, range: Range<usize>, new: &Insertion, recording: Recording) -> Range<usize> {
    let range = accessible_part(vm, range);
    new.fitted(vm, vm.buffer(), |vm, text, chars| {
        undo::record_change(vm, &range, chars, recording);
        let overlaid =
            if recording == Recording::Replacement { OverlaidRuns::of(vm, &range, chars) } else { None };
        splice_text(vm, vm.buffer(), range.clone(), text, chars, new.before_markers);
        splice_annotations(vm, range.clone(), new, chars);
        if let Some(overlaid) = overlaid {
            overlaid.leave_marks(vm, new.runs().is_some());
        }
        range.start..range.start + chars
    })
}

/// What is left of a range in the current buffer, after Lisp may have changed or narrowed that.
#[inline(always)]
fn accessible_part(vm: &Leaf, range: Range<usize>) -> Range<usize> {
    let clamp = |position: usize| position.min(vm.buffer().end()).max(vm.buffer().start());
    clamp(range.start)..clamp(range.end)
}

/// The part of `splice` that every buffer needs: the text, and the positions in it.
#[inline(always)]
fn splice_text(
    vm: &mut Leaf,
    buffer: Buffer,
    range: Range<usize>,
    new: NewText,
    chars: usize,
    before_markers: bool,
) {
    splice_characters(vm, buffer, range.clone(), new, chars, before_markers);
    buffer.text().move_markers(vm, &range, chars, |marker| {
        shifted(marker.position(), &range, chars, before_markers || marker.advances())
    });
}

/// `splice_text`, but for the markers.
#[inline(always)]
fn splice_characters(
    vm: &mut Leaf,
    buffer: Buffer,
    range: Range<usize>,
    new: NewText,
    chars: usize,
    before_markers: bool,
) {
    let (text, offsets) = (buffer.text(), buffer.offsets_of(vm, &range));
    text.splice(vm, range.start, offsets.clone(), range.len(), new, chars);
    count_change(vm, text, range.len() + chars);
    shift_bounds(vm, buffer, &range, &offsets, (chars, new.size()), false);
    for other in sharers(text).filter(|&other| other != buffer) {
        // Emacs keeps the positions of the others in markers.
        shift_bounds(vm, other, &range, &offsets, (chars, new.size()), before_markers);
    }
}

#[inline(always)]
fn sharers(text: BufferText) -> impl Iterator<Item = Buffer> {
    text.sharers().cells().filter_map(|cell| Buffer::of(cell.car()))
}

#[inline(always)]
fn shift_bounds(
    vm: &mut Leaf,
    buffer: Buffer,
    range: &Range<usize>,
    offsets: &Range<usize>,
    (chars, size): (usize, usize),
    advances: bool,
) {
    buffer.set_point_position(vm, shifted(buffer.point(), range, chars, advances));
    buffer.set_point_offset(vm, shifted(buffer.point_offset(), offsets, size, advances));
    buffer.set_start(vm, shifted(buffer.start(), range, chars, advances));
    buffer.set_start_offset(vm, shifted(buffer.start_offset(), offsets, size, advances));
    buffer.set_end(vm, shifted(buffer.end(), range, chars, true));
    buffer.set_end_offset(vm, shifted(buffer.end_offset(), offsets, size, true));
}

/// The part of `splice` for overlays and text properties.
fn splice_annotations(vm: &mut Leaf, range: Range<usize>, new: &Insertion, chars: usize) {
    let (buffer, text) = (vm.buffer(), vm.buffer().text());
    for buffer in sharers(text).filter(|&other| other != buffer).chain([buffer]) {
        if buffer.overlays().is_some() {
            overlays::follow_change(vm, buffer, &range, chars, new.before_markers);
        }
    }
    let source = new.runs().filter(|_| chars > 0);
    let replaced = range.start - 1..range.end - 1;
    // As in Emacs, a text that is emptied starts afresh.
    if text.runs().is_some_and(|runs| runs.text_len() == replaced.len()) {
        text.set_runs(vm, None);
    }
    let mut inherited = NIL;
    if let Some(runs) = text.runs() {
        if new.inherits {
            inherited = inheritance::inherited(vm, runs, replaced.clone());
            runs.replace_by_heir(vm, replaced.clone(), chars, inherited);
        } else {
            runs.replace(vm, replaced.clone(), chars, NIL);
        }
    }
    if let Some(source) = source {
        let runs = properties::Text::Buffer(buffer).ensure_runs(vm);
        if new.inherits && runs.text_len() > chars {
            inheritance::add_own(vm, runs, replaced.start..replaced.start + chars, inherited, source);
        } else {
            runs.graft(vm, replaced.start, source, 0..chars);
        }
    }
}

#[primitive("barf-if-buffer-read-only")]
pub fn check_writable(vm: &Leaf, position: Option<Fixnum>) -> Result<()> {
    if var!(vm, "buffer-read-only").is_nil() || var!(vm, "inhibit-read-only").is_non_nil() {
        return Ok(());
    }
    let (buffer, key) = (vm.buffer(), quote!(vm, "inhibit-read-only"));
    let position = position.map_or(buffer.point(), |at| Position(at.0).clamp(1, buffer.limit()));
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
    let succeeded = std::cell::Cell::new(false);
    vm.protecting(
        |vm| vm.run_hook_with(hook, args).map(|()| succeeded.set(true)),
        |vm| if succeeded.get() { Ok(()) } else { hook.set(vm, NIL) },
    )
}

/// Whether a change to the current buffer is a change of its text alone: `before_change` and `after_change`
/// would do nothing, and there is no undo list, overlay or property to keep in step.
#[inline(always)]
pub fn is_unobserved(vm: &Leaf) -> bool {
    is_unobserved_with(vm, vm.buffer(), |variable| variable.value_or_nil(vm))
}

/// The same of a live buffer that is not current. Making it so would cost more, by each local variable of the one that is.
pub fn is_unobserved_elsewhere(vm: &Leaf, buffer: Buffer) -> bool {
    is_unobserved_with(vm, buffer, |variable| variable.value_in(vm, buffer))
}

#[inline(always)]
fn is_unobserved_with(vm: &Leaf, buffer: Buffer, value_of: impl Fn(Symbol) -> Value) -> bool {
    is_plain(vm, buffer, &value_of)
        && (value_of(sym!(vm, "inhibit-modification-hooks")).is_non_nil()
            || value_of(sym!(vm, "deactivate-mark")) == T
                && has_no_change_hooks(vm, &value_of)
                && buffer.text().tick() > buffer.text().saved_tick())
}

/// Whether a buffer can be changed, and has nothing to keep in step with its text.
#[inline(always)]
fn is_plain(vm: &Leaf, buffer: Buffer, value_of: impl Fn(Symbol) -> Value) -> bool {
    buffer.text().runs().is_none()
        && buffer.overlays().is_none()
        && buffer.text().sharers().is_nil()
        && value_of(sym!(vm, "buffer-undo-list")) == T
        && value_of(sym!(vm, "buffer-read-only")).is_nil()
}

#[inline(always)]
fn has_no_change_hooks(vm: &Leaf, value_of: impl Fn(Symbol) -> Value) -> bool {
    value_of(sym!(vm, "before-change-functions")).is_nil()
        && value_of(sym!(vm, "after-change-functions")).is_nil()
}

/// Checks that a range may change, and runs the hooks that come before. Returns where the range is then.
pub fn before_change(vm: &mut Vm, mut range: Range<usize>) -> Result<Range<usize>> {
    check_writable(vm, Some(Fixnum(range.start as i64)))?;
    let note_change = sym!(vm, "undo-auto--undoable-change");
    if var!(vm, "buffer-undo-list") != T && note_change.function(vm).is_non_nil() {
        call!(vm, note_change)?;
    }
    range = accessible_part(vm, range);
    let buffer = vm.buffer();
    let mut hooks =
        buffer.text().runs().map_or(Ok(NIL), |runs| properties::check_modification(vm, runs, &range))?;
    if var!(vm, "inhibit-modification-hooks").is_non_nil() {
        return Ok(range);
    }
    let (before, is_first) =
        (sym!(vm, "before-change-functions"), buffer.text().tick() <= buffer.text().saved_tick());
    if is_first && (var!(vm, "buffer-file-truename").is_non_nil() || buffer.base().is_some()) {
        crate::buffers::set_lock(vm, buffer, true)?;
        // The question about a file that has changed may have reverted the buffer.
        range = accessible_part(vm, range);
    }
    let first_hook = if is_first { var!(vm, "first-change-hook") } else { NIL };
    let overlay_hooks = overlays::change_hooks(vm, &range);
    let mut insertion_hooks = NIL;
    if range.is_empty() {
        std::mem::swap(&mut hooks, &mut insertion_hooks);
    }
    if hooks.or(first_hook).or(before.value_or_nil(vm)).or(overlay_hooks).is_non_nil() {
        let (start, end) = (Marker::new(vm, buffer, range.start), Marker::new(vm, buffer, range.end));
        // The change goes on from a marker of its own, as the undo list shows if a hook deletes around it.
        let origin = if range.is_empty() { start } else { Marker::new(vm, buffer, range.start) };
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
        range = origin.position()..origin.position() + range.len();
        [origin, start, end].into_iter().for_each(|marker| marker.detach(vm));
    }
    OVERLAY_HOOKS.set(vm, overlay_hooks);
    INSERTION_HOOKS.set(vm, insertion_hooks);
    if var!(vm, "deactivate-mark") != T {
        set_var!(vm, "deactivate-mark", T)?;
    }
    Ok(accessible_part(vm, range))
}

/// Changes are combined only while nothing has to see the text between them.
fn may_combine(vm: &Leaf) -> bool {
    if var!(vm, "combine-after-change-calls").is_nil() {
        return false;
    }
    let (hook, flush) = (sym!(vm, "before-change-functions"), quote!(vm, "syntax-ppss-flush-cache"));
    let functions = hook.value_or_nil(vm);
    vm.buffer().overlays().is_none()
        && (functions.is_nil() || functions.items().eq([T, flush]) && hook.default_value(vm).is_nil())
}

fn hold_change(vm: &mut Vm, range: Range<usize>, old_len: usize) -> Result<()> {
    let buffer = vm.buffer();
    if HELD_CHANGES.get(vm).car_safe() != Value::from(buffer) {
        report_held_changes(vm)?;
    }
    let held = |index: usize| HELD_CHANGES.get(vm).nth(index).as_fixnum();
    let (growth, head) = (range.len() as i64 - old_len as i64, range.start as i64 - 1);
    let tail = buffer.limit() as i64 - range.start as i64 - growth;
    let changes = list!(
        vm,
        buffer,
        held(1).unwrap_or(head).min(head),
        held(2).unwrap_or(tail).min(tail),
        held(3).unwrap_or(0) + growth
    );
    HELD_CHANGES.set(vm, changes);
    Ok(())
}

#[primitive("combine-after-change-execute")]
fn report_held_changes(vm: &mut Vm) -> Result<()> {
    let held = HELD_CHANGES.get(vm);
    let Some(buffer) = Buffer::of(held.car_safe()) else { return Ok(()) };
    HELD_CHANGES.set(vm, NIL);
    if !buffer.is_live() {
        return Ok(());
    }
    let [head, tail, growth] = [1, 2, 3].map(|index| held.nth(index).as_fixnum().unwrap_or(0));
    let (start, end) = (1 + head, (buffer.limit() as i64 - tail).max(1 + head));
    vm.in_buffer(buffer, |vm| {
        vm.with_bindings(|vm| {
            bind!(vm, "combine-after-change-calls", NIL)?;
            after_change(vm, start as usize..end as usize, (end - start - growth).max(0) as usize)
        })
    })
}

/// Runs the hooks for `range` having taken the place of `old_len` characters.
pub fn after_change(vm: &mut Vm, range: Range<usize>, old_len: usize) -> Result<()> {
    let (after, overlay_hooks, insertion_hooks) =
        (sym!(vm, "after-change-functions"), OVERLAY_HOOKS.get(vm), INSERTION_HOOKS.get(vm));
    if after.value_or_nil(vm).or(overlay_hooks).or(insertion_hooks).is_nil()
        || var!(vm, "inhibit-modification-hooks").is_non_nil()
    {
        return Ok(());
    } else if may_combine(vm) {
        return hold_change(vm, range, old_len);
    }
    report_held_changes(vm)?;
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
fn check_room(vm: &Leaf, buffer: Buffer, new: NewText) -> Result<()> {
    let (text, size) = (buffer.text(), new.size());
    if size <= text.gap_len() { Ok(()) } else { vm.check_room(text.size() / 2 * 3 + size, 1) }
}

/// `insert`, for text with no properties into a buffer that `is_unobserved`.
#[inline]
pub fn insert_unobserved(vm: &mut Leaf, buffer: Buffer, new: &Insertion) -> Result<()> {
    check_room(vm, buffer, new.text)?;
    let (start, offset) = (buffer.point(), buffer.point_offset());
    if !new.is_empty() {
        new.fitted(vm, buffer, |vm, text, chars| {
            splice_text(vm, buffer, start..start, text, chars, new.before_markers);
            buffer.set_point_at(vm, start + chars, offset + text.size());
        });
    }
    Ok(())
}

/// Inserts a range of a buffer with no string in between, if only text is involved. Says whether it did.
pub(crate) fn insert_part(vm: &mut Vm, source: Buffer, range: Range<usize>) -> Result<bool> {
    let (buffer, text) = (vm.buffer(), source.text());
    let fits = text != buffer.text() && text.runs().is_none() && text.is_multibyte() == buffer.is_multibyte();
    let value_of = |variable: Symbol| variable.value_or_nil(vm);
    let runs_no_lisp = is_plain(vm, buffer, value_of)
        && has_no_change_hooks(vm, value_of)
        && !sym!(vm, "deactivate-mark").is_watched(vm)
        && var!(vm, "first-change-hook").or(var!(vm, "buffer-file-truename")).is_nil();
    if !fits || range.is_empty() || !(runs_no_lisp || is_unobserved(vm)) {
        return Ok(false);
    }
    before_change(vm, buffer.point()..buffer.point())?;
    let (offsets, start, offset) = (source.offsets_of(vm, &range), buffer.point(), buffer.point_offset());
    let part = NewText::Part(text, offsets.start, offsets.end);
    check_room(vm, buffer, part)?;
    splice_text(vm, buffer, start..start, part, range.len(), false);
    buffer.set_point_at(vm, start + range.len(), offset + offsets.len());
    Ok(true)
}

/// Inserts at point, and moves point past the text.
pub fn insert(vm: &mut Vm, new: &Insertion) -> Result<()> {
    if new.is_empty() || new.runs().is_none() && is_unobserved(vm) {
        let buffer = vm.buffer();
        return insert_unobserved(vm, buffer, new);
    }
    before_change(vm, vm.buffer().point()..vm.buffer().point())?;
    check_room(vm, vm.buffer(), new.text)?;
    let (buffer, start) = (vm.buffer(), vm.buffer().point());
    let inserted = splice(vm, start..start, new);
    // The gap follows the new text.
    buffer.set_point_at(vm, inserted.end, buffer.text().gap_offset());
    after_change(vm, inserted, 0)
}

/// Runs `after-change-functions` for a change at point that came to nothing.
pub(crate) fn report_empty_insertion(vm: &mut Vm) -> Result<()> {
    OVERLAY_HOOKS.set(vm, NIL);
    INSERTION_HOOKS.set(vm, NIL);
    after_change(vm, vm.buffer().point()..vm.buffer().point(), 0)
}

pub fn insert_string(vm: &mut Vm, string: LispString) -> Result<()> {
    insert(vm, &Insertion::of_string(string))
}

pub fn replace(vm: &mut Vm, range: Range<usize>, new: &Insertion) -> Result<()> {
    if range.is_empty() && new.is_empty() {
        return Ok(());
    }
    let range = before_change(vm, range)?;
    check_room(vm, vm.buffer(), new.text)?;
    let inserted = splice(vm, range.clone(), new);
    after_change(vm, inserted, range.len())
}

/// `replace`, where the end of the plain string `new` keeps the properties at the end of `range`, and the rest inherits.
pub fn type_over(vm: &mut Vm, range: Range<usize>, new: LispString) -> Result<()> {
    if let Some(runs) = vm.buffer().text().runs() {
        let (start, end, kept) = (range.start - 1, range.end - 1, range.len().min(new.len()));
        let added = new.len() - kept;
        if added > 0 {
            let inherited = inheritance::inherited(vm, runs, start..start);
            new.ensure_runs(vm).replace(vm, 0..added, added, inherited);
        }
        new.copy_properties(vm, added, Some(runs), end - kept..end);
    }
    replace(vm, range, &Insertion::of_string(new))
}

pub fn delete(vm: &mut Vm, range: Range<usize>) -> Result<()> {
    replace(vm, range, &Insertion::NOTHING)
}

/// Gives the characters from `start` on other codes, if there are that many. Markers and properties stay as they are.
pub fn overwrite(vm: &mut Leaf, start: usize, new: &Insertion, undoable: bool) {
    new.fitted(vm, vm.buffer(), |vm, text, chars| {
        if accessible_part(vm, start..start + chars) == (start..start + chars) {
            overwrite_range(vm, start..start + chars, text, undoable);
        }
    });
}

/// Inserts `count` characters for `overwrite` to fill. As in Emacs, markers and overlays keep their positions.
pub(crate) fn make_room(vm: &mut Leaf, position: usize, count: usize) {
    splice_characters(vm, vm.buffer(), position..position, NewText::Bytes(&b" ".repeat(count)), count, false);
    if let Some(runs) = vm.buffer().text().runs() {
        let inherited = inheritance::inherited(vm, runs, position - 1..position - 1);
        runs.replace_by_heir(vm, position - 1..position - 1, count, inherited);
    }
}

/// Marks the buffer as changed, and records that `range` is about to have `len` characters.
pub(crate) fn begin_overwrite(vm: &mut Leaf, range: &Range<usize>, len: usize) {
    undo::record_first_change(vm);
    let text = vm.buffer().text();
    count_change(vm, text, range.len());
    undo::record_overwrite(vm, range, len);
}

fn overwrite_range(vm: &mut Leaf, range: Range<usize>, new: NewText, undoable: bool) {
    let (buffer, text) = (vm.buffer(), vm.buffer().text());
    if undoable {
        begin_overwrite(vm, &range, range.len());
    }
    let offsets = buffer.offsets_of(vm, &range);
    text.splice(vm, range.start, offsets, range.len(), new, range.len());
    for buffer in sharers(text).chain([buffer]) {
        let point = buffer.point();
        buffer.set_point_at(vm, 1, 0);
        buffer.narrow(vm, buffer.start()..buffer.end());
        buffer.goto(vm, point);
    }
}
