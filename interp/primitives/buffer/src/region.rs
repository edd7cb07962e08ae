//! Reading, inserting and deleting stretches of text.

use crate::edit::{self, Insertion};
use crate::{live_buffer, tables};
use lisp_text::encoding::{self, Chars, Encoded};
use lisp_vm::*;
use std::ops::Range;

/// The accessible range of `buffer` between two arguments, in either order.
pub fn range_in(vm: &Leaf, buffer: Buffer, start: Value, end: Value) -> Result<Range<usize>> {
    accessible(vm, buffer, start, end)?.ok_or_else(|| vm.args_out_of_range(&[buffer.into(), start, end]))
}

#[inline(always)]
fn accessible(vm: &Leaf, buffer: Buffer, start: Value, end: Value) -> Result<Option<Range<usize>>> {
    let (start, end) = (vm.check::<Position>(start)?, vm.check::<Position>(end)?);
    Ok(start.range_to(end, buffer.start(), buffer.end()))
}

pub fn range(vm: &Leaf, start: Value, end: Value) -> Result<Range<usize>> {
    range_in(vm, vm.buffer(), start, end)
}

/// Like `range_in`, where nil means that end of the accessible portion.
pub fn range_or_all(vm: &Leaf, buffer: Buffer, start: Value, end: Value) -> Result<Range<usize>> {
    let (start, end) = (start.or(Value::natural(buffer.start())), end.or(Value::natural(buffer.end())));
    accessible(vm, buffer, start, end)?.ok_or_else(|| vm.args_out_of_range(&[start, end]))
}

/// Gives `insert` each string or character in turn.
#[inline(always)]
fn for_each_text<C: AsMut<Heap>>(
    vm: &mut C,
    items: &[Value],
    insert: impl Fn(&mut C, Insertion) -> Result<()>,
) -> Result<()> {
    items.iter().try_for_each(|&item| {
        let encoded;
        let text = if let Some(string) = item.as_string() {
            Insertion::of_string(string)
        } else {
            encoded =
                Encoded::new(item.as_char().ok_or_else(|| vm.as_mut().wrong_type("char-or-string-p", item))?);
            Insertion::of_bytes(&encoded, true)
        };
        insert(vm, text)
    })
}

fn insert_all(vm: &mut Vm, items: &[Value], inherits: bool, before_markers: bool) -> Result<()> {
    for_each_text(vm, items, |vm, text| edit::insert(vm, &Insertion { inherits, before_markers, ..text }))
}

#[primitive("insert", writes(EDITOR))]
pub fn insert(vm: &mut Attempt, items: &[Value]) -> Result<()> {
    let is_plain =
        |item: &Value| item.as_string().map_or(item.as_char().is_some(), |text| text.properties().is_nil());
    if edit::is_unobserved(vm) && items.iter().all(is_plain) {
        let buffer = vm.buffer();
        return for_each_text(vm, items, |vm, text| edit::insert_unobserved(vm, buffer, &text));
    }
    insert_all(vm.lisp()?, items, false, false)
}

#[primitive("insert-and-inherit")]
fn insert_and_inherit(vm: &mut Vm, items: &[Value]) -> Result<()> {
    insert_all(vm, items, true, false)
}

#[primitive("insert-before-markers")]
fn insert_before_markers(vm: &mut Vm, items: &[Value]) -> Result<()> {
    insert_all(vm, items, false, true)
}

#[primitive("insert-before-markers-and-inherit")]
fn insert_before_markers_and_inherit(vm: &mut Vm, items: &[Value]) -> Result<()> {
    insert_all(vm, items, true, true)
}

#[primitive("insert-char")]
pub fn insert_char(vm: &mut Vm, Char(char): Char, count: Option<Fixnum>, inherits: bool) -> Result<()> {
    let count = count.map_or(1, |count| count.0.max(0) as usize);
    vm.check_room(count, 8)?;
    let bytes = Encoded::new(char).repeat(count);
    edit::insert(vm, &Insertion { inherits, ..Insertion::of_bytes(&bytes, true) })
}

#[primitive("insert-byte")]
fn insert_byte(vm: &mut Vm, Fixnum(byte): Fixnum, count: Value, inherits: bool) -> Result<()> {
    let byte = u8::try_from(byte).map_err(|_| signal!(vm, "args-out-of-range", byte, 0i64, 255i64))?;
    let count = count.non_nil().map(|count| vm.check(count)).transpose()?;
    insert_char(vm, Char(encoding::byte_to_char(byte)), count, inherits)
}

/// The buffer that text is taken from, for which nil does not stand.
fn source_buffer(vm: &Leaf, buffer: Value) -> Result<Buffer> {
    if buffer.is_nil() { Err(vm.wrong_type("stringp", buffer)) } else { live_buffer(vm, buffer) }
}

#[primitive("insert-buffer-substring")]
fn insert_buffer_substring(vm: &mut Vm, buffer: Value, start: OrNil, end: OrNil) -> Result<()> {
    let buffer = source_buffer(vm, buffer)?;
    let range = range_or_all(vm, buffer, start, end)?;
    // Switching buffers costs by their local variables.
    let text = if sym!(vm, "buffer-access-fontify-functions").value_in(vm, buffer).is_nil() {
        if edit::insert_part(vm, buffer, range.clone())? {
            return Ok(());
        }
        buffer.substring_with_runs(vm, range)
    } else {
        vm.in_buffer(buffer, |vm| fontified(vm, range))?
    };
    if text.is_empty() { edit::report_empty_insertion(vm) } else { edit::insert_string(vm, text) }
}

/// Text of the current buffer with its properties, which `buffer-access-fontify-functions` may first add.
#[inline(always)]
fn fontified(vm: &mut Attempt, range: Range<usize>) -> Result<LispString> {
    let buffer = vm.buffer();
    if var!(vm, "buffer-access-fontify-functions").is_nil() {
        return Ok(buffer.substring(vm, range, true));
    }
    let (key, vm) = (var!(vm, "buffer-access-fontified-property"), vm.lisp()?);
    if key.is_nil()
        || range.clone().any(|at| crate::properties::Text::Buffer(buffer).get(vm, at, key).is_nil())
    {
        let hook = sym!(vm, "buffer-access-fontify-functions");
        vm.run_hook_with(hook, &[range.start, range.end].map(Value::natural))?;
    }
    Ok(buffer.substring(vm, range.start.min(buffer.limit())..range.end.min(buffer.limit()), true))
}

#[primitive("buffer-substring", writes(PROPERTIES))]
fn buffer_substring(vm: &mut Attempt, start: Value, end: Value) -> Result<LispString> {
    range(vm, start, end).and_then(|range| fontified(vm, range))
}

#[primitive("buffer-substring-no-properties", reads)]
fn substring_no_properties(vm: &Leaf, start: Value, end: Value) -> Result<LispString> {
    range(vm, start, end).map(|range| vm.buffer().plain_substring(vm, range))
}

#[primitive("buffer-string", writes(PROPERTIES))]
fn buffer_string(vm: &mut Attempt) -> Result<LispString> {
    fontified(vm, vm.buffer().start()..vm.buffer().end())
}

#[primitive("delete-region")]
fn delete_region(vm: &mut Vm, start: Value, end: Value) -> Result<()> {
    range(vm, start, end).and_then(|range| edit::delete(vm, range))
}

#[primitive("delete-and-extract-region")]
fn delete_and_extract(vm: &mut Vm, start: Value, end: Value) -> Result<LispString> {
    let text = buffer_substring(vm, start, end)?;
    delete_region(vm, start, end).map(|()| text)
}

#[primitive("delete-char")]
fn delete_char(vm: &mut Vm, Fixnum(count): Fixnum, kill: bool) -> Result<()> {
    let buffer = vm.buffer();
    match Position(buffer.point() as i64 + count).within(buffer.start(), buffer.end()) {
        _ if kill => call!(vm, "kill-forward-chars", count).map(drop),
        Some(other) => edit::delete(vm, other.min(buffer.point())..other.max(buffer.point())),
        None => Err(vm.signal_named(if count < 0 { "beginning-of-buffer" } else { "end-of-buffer" }, &[])),
    }
}

#[primitive("erase-buffer")]
pub fn erase_buffer(vm: &mut Vm) -> Result<()> {
    let buffer = vm.buffer();
    buffer.narrow(vm, 1..buffer.limit());
    edit::delete(vm, 1..buffer.limit())
}

/// The characters of a range. Those of a unibyte buffer are its bytes.
pub fn chars_of(vm: &Leaf, buffer: Buffer, range: Range<usize>) -> Vec<u32> {
    let parts = buffer.text().view(vm).parts(buffer.offsets_of(vm, &range));
    let mut chars = Vec::with_capacity(range.len());
    for rest in parts {
        match rest.is_ascii() {
            true => chars.extend(rest.iter().map(|&byte| u32::from(byte))),
            false => chars.extend(Chars { rest, multibyte: buffer.is_multibyte() }),
        }
    }
    chars
}

/// Makes the characters from `start` on the given ones, as one change of the part that differs.
fn rewrite(vm: &mut Vm, start: usize, old: &[u32], new: &[u32], undoable: bool) -> Result<()> {
    let differs = |&index: &usize| old[index] != new[index];
    let (Some(first), Some(last)) = ((0..old.len()).find(differs), (0..old.len()).rfind(differs)) else {
        return Ok(());
    };
    let range = edit::before_change(vm, start + first..start + old.len())?;
    if range.len() > last - first {
        let mut bytes = Vec::new();
        new[first..=last].iter().for_each(|&char| encoding::push_char(&mut bytes, char));
        let text = vm.buffer().text();
        if undoable {
            crate::undo::record_first_change(vm);
        }
        edit::count_change(vm, text, range.len());
        if undoable {
            // Undoing the whole stretch at once would move the markers in it.
            for position in (first..=last).filter(differs).map(|index| range.start + index - first) {
                crate::undo::record_overwrite(vm, &(position..position + 1), 1);
            }
        } else if text.tick() == text.saved_tick() + 1 {
            // As in Emacs, a saved text stays so only if the change counted as one tick.
            text.set_saved_tick(vm, text.tick());
        }
        edit::overwrite(vm, range.start, &Insertion::of_bytes(&bytes, true), false);
    }
    edit::after_change(vm, start + first..start + last + 1, last + 1 - first)
}

#[primitive("subst-char-in-region")]
fn subst_char_in_region(
    vm: &mut Vm,
    start: Value,
    end: Value,
    Char(from): Char,
    Char(to): Char,
    no_undo: bool,
) -> Result<()> {
    let range = range(vm, start, end)?;
    if vm.buffer().is_multibyte() && encoding::char_len(from) != encoding::char_len(to) {
        bail!(vm, "Characters in ‘subst-char-in-region’ have different byte-lengths");
    }
    let old = chars_of(vm, vm.buffer(), range.clone());
    let new: Vec<u32> = old.iter().map(|&char| if char == from { to } else { char }).collect();
    rewrite(vm, range.start, &old, &new, !no_undo)
}

/// Only a character that changes its size in bytes is replaced, with the hooks and the moves of markers that come with that.
fn translate_char(vm: &mut Vm, position: usize, old: u32, new: u32, is_byte: bool) -> Result<()> {
    let is_multibyte = vm.buffer().is_multibyte();
    let new = if is_byte && is_multibyte { encoding::byte_to_char(new as u8) } else { new };
    let encoded = Encoded::new(new);
    let text = Insertion::of_bytes(&encoded, true);
    if is_multibyte && encoding::char_len(old) != encoded.len() {
        return edit::replace(vm, position..position + 1, &text);
    }
    edit::overwrite(vm, position, &text, true);
    edit::after_change(vm, position..position + 1, 1)
}

#[primitive("translate-region-internal")]
fn translate_region(vm: &mut Vm, start: Value, end: Value, table: Value) -> Result<usize> {
    let range = range(vm, start, end)?;
    if !table.is_string()
        && CharTable::of(table).is_none_or(|table| table.purpose() != quote!(vm, "translation-table"))
    {
        bail!(vm, "Not a translation table");
    }
    // The whole range counts as changed, even if the table leaves it alone.
    let range = edit::before_change(vm, range)?;
    crate::undo::record_first_change(vm);
    let text = vm.buffer().text();
    edit::count_change(vm, text, range.len());
    let (old, mut index, mut position, mut changes) =
        (chars_of(vm, vm.buffer(), range.clone()), 0, range.start, 0);
    while let Some(&char) = old.get(index) {
        // A string says nothing of the characters beyond its length.
        if let Some(table) = table.as_string().filter(|table| char as usize >= table.len()) {
            let untouched = old[index..].iter().take_while(|&&char| char as usize >= table.len()).count();
            (index, position) = (index + untouched, position + untouched);
            continue;
        }
        let mut target = match table.as_string() {
            Some(table) => Value::natural(table.char_at(vm, char as usize) as usize),
            None => CharTable::of(table).map_or(NIL, |table| table.get(char)),
        };
        let mut len = 1;
        if target.is_cons() {
            let codes = |rule: Value| {
                rule.car_safe()
                    .as_vector()
                    .map(|from| from.slots().iter().filter_map(Value::as_char).collect::<Vec<_>>())
            };
            let rule = target.items().find_map(|rule| {
                Some((
                    codes(rule).filter(|from| old[index..].starts_with(from))?.len().max(1),
                    rule.cdr_safe(),
                ))
            });
            (len, target) = rule.unwrap_or((1, NIL));
        }
        let mut written = len;
        if let Some(new) = target.as_char().filter(|&new| len == 1 && new != char) {
            let is_byte = table.as_string().is_some_and(|table| !table.is_multibyte());
            translate_char(vm, position, char, new, is_byte)?;
            changes += 1;
        } else if target.is_vector() || len > 1 {
            let chars = if target.is_vector() { target } else { list!(vm, target) };
            let text = lisp_data::concat(vm, &[chars])?;
            edit::replace(vm, position..position + len, &Insertion::of_string(text))?;
            (written, changes) = (text.len(), changes + text.len());
        }
        (index, position) = (index + len, position + written);
    }
    Ok(changes)
}

fn fold(vm: &mut Leaf, char: u32) -> u32 {
    if var!(vm, "case-fold-search").is_nil() { char } else { tables::Case::current(vm).down(char) }
}

#[primitive("char-equal", writes(EDITOR))]
fn char_equal(vm: &mut Leaf, a: Char, b: Char) -> bool {
    fold(vm, a.0) == fold(vm, b.0)
}

#[primitive("compare-buffer-substrings")]
fn compare_substrings(
    vm: &mut Leaf,
    a: Value,
    a_start: Value,
    a_end: Value,
    b: Value,
    b_start: Value,
    b_end: Value,
) -> Result<i64> {
    let text = |buffer, start, end| {
        let buffer = live_buffer(vm, buffer)?;
        range_or_all(vm, buffer, start, end).map(|range| buffer.plain_substring(vm, range))
    };
    let (a, b) = (text(a, a_start, a_end)?, text(b, b_start, b_end)?);
    let case = var!(vm, "case-fold-search").non_nil().map(|_| tables::Case::current(vm));
    let difference =
        lisp_data::mismatch(a.chars(vm), b.chars(vm), |char| case.map_or(char, |case| case.down(char)));
    Ok(difference.map_or(0, |(index, order)| (index as i64 + 1) * order as i64))
}

#[primitive("replace-buffer-contents")]
fn replace_contents(vm: &mut Vm, source: Value, max_seconds: OrNil, max_costs: OrNil) -> Result<bool> {
    let (buffer, source) = (vm.buffer(), source_buffer(vm, source)?);
    if buffer == source {
        bail!(vm, "Cannot replace a buffer with itself");
    }
    let cost = vm.check::<crate::motion::Count>(max_costs.or(Value::fixnum(1_000_000)))?.0 as isize;
    let (old, new) = (
        chars_of(vm, buffer, buffer.start()..buffer.end()),
        chars_of(vm, source, source.start()..source.end()),
    );
    let (start, text) = (buffer.start(), source.substring(vm, source.start()..source.end(), true));
    if old.is_empty() || new.is_empty() {
        edit::delete(vm, start..buffer.end())?;
        return edit::insert_string(vm, text).map(|()| true);
    }
    let seconds = max_seconds
        .non_nil()
        .map(|time| crate::upcalls::float_time(vm, time))
        .transpose()?
        .and_then(Value::as_float);
    let limit = seconds.and_then(|seconds| std::time::Duration::try_from_secs_f64(seconds.max(0.0)).ok());
    let deadline = limit.and_then(|limit| std::time::Instant::now().checked_add(limit));
    let Some(changes) = crate::difference::changes(&old, &new, crate::difference::Limits { deadline, cost })
    else {
        edit::delete(vm, start..buffer.end())?;
        return edit::insert_string(vm, text).map(|()| false);
    };
    if edit::before_change(vm, start..buffer.end())? != (start..start + old.len()) || vm.buffer() != buffer {
        bail!(vm, "Buffer changed while its contents were being replaced");
    }
    crate::undo::undo_boundary(vm);
    let (point, plain) =
        (Marker::new(vm, buffer, buffer.point()), vm.string_of_bytes(text.bytes(vm), text.is_multibyte()));
    for (from, to) in changes.into_iter().rev() {
        let part = lisp_data::substring_of(vm, plain, to.clone());
        part.copy_properties(vm, 0, text.runs(), to.clone());
        let at = start + from.start;
        if !from.is_empty() {
            edit::splice(vm, at..start + from.end, &Insertion::NOTHING);
        }
        if !to.is_empty() {
            edit::splice(vm, at..at, &Insertion::of_string(part));
        }
    }
    buffer.goto(vm, point.position());
    point.detach(vm);
    edit::after_change(vm, start..start + new.len(), old.len()).map(|()| true)
}

#[primitive("transpose-regions")]
fn transpose_regions(
    vm: &mut Vm,
    start1: Value,
    end1: Value,
    start2: Value,
    end2: Value,
    leave_markers: bool,
) -> Result<()> {
    let (buffer, mut a, mut b) = (vm.buffer(), range(vm, start1, end1)?, range(vm, start2, end2)?);
    if b.start < a.end {
        std::mem::swap(&mut a, &mut b);
    }
    if b.start < a.end {
        bail!(vm, "Transposed regions overlap");
    } else if a.end == b.start && (a.is_empty() || b.is_empty()) {
        return Ok(());
    }
    // In this one case Emacs records the change before it runs the hooks.
    let is_recorded_early = a.len() > b.len() && a.end < b.start;
    if is_recorded_early {
        crate::undo::record_overwrite(vm, &(a.start..b.end), b.end - a.start);
    }
    // Between regions of one length, nothing moves.
    let parts = if a.len() == b.len() && a.end < b.start {
        [
            (a.start, [b.clone(), a.end..a.end, a.end..a.end]),
            (b.start, [a.clone(), a.end..a.end, a.end..a.end]),
        ]
        .to_vec()
    } else {
        [(a.start, [b.clone(), a.end..b.start, a.clone()])].to_vec()
    };
    let mut texts = Rooted::default();
    for (start, sources) in parts {
        let plain = sources.clone().map(|source| buffer.substring(vm, source, false).into());
        let (text, mut at) = (lisp_data::concat(vm, &plain)?, 0);
        for source in sources {
            if let Some(runs) = buffer.text().runs().filter(|_| !source.is_empty()) {
                text.ensure_runs(vm).graft(vm, at, runs, source.start - 1..source.end - 1);
            }
            at += source.len();
        }
        texts.push((start, text));
    }
    if edit::before_change(vm, a.start..b.end)? != (a.start..b.end) || vm.buffer() != buffer {
        return Ok(());
    } else if is_recorded_early {
        crate::undo::record_first_change(vm);
        edit::count_change(vm, buffer.text(), b.end - a.start);
    }
    for &(start, text) in &texts {
        edit::overwrite(vm, start, &Insertion::of_string(text), !is_recorded_early);
        if let Some(runs) = buffer.text().runs() {
            runs.replace(vm, start - 1..start - 1 + text.len(), text.len(), NIL);
            text.runs().into_iter().for_each(|source| runs.graft(vm, start - 1, source, 0..text.len()));
        }
    }
    let moved = |at: usize| match at {
        _ if leave_markers || !(a.start..b.end).contains(&at) => at,
        _ if at < a.end => at + b.end - a.end,
        _ if at < b.start => at + b.len() - a.len(),
        _ => at - (b.start - a.start),
    };
    buffer.text().markers(vm).for_each(|marker| marker.set_position(vm, moved(marker.position())));
    buffer.goto(vm, moved(buffer.point()));
    edit::after_change(vm, a.start..b.end, b.end - a.start)
}

#[primitive("set-buffer-multibyte")]
pub fn set_multibyte(vm: &mut Vm, flag: Value) -> Result<Value> {
    let (buffer, text, multibyte) = (vm.buffer(), vm.buffer().text(), flag.is_non_nil());
    if buffer.base().is_some() {
        bail!(vm, "Cannot do ‘set-buffer-multibyte’ on an indirect buffer");
    } else if multibyte == text.is_multibyte() {
        return Ok(flag);
    } else if buffer.start() > 1 || buffer.end() < buffer.limit() {
        bail!(vm, "Changing multibyteness in a narrowed buffer");
    }
    let old = buffer.substring(vm, 1..buffer.limit(), false);
    let new = match flag {
        NIL => lisp_data::string_as_unibyte(vm, old),
        T => lisp_data::string_as_multibyte(vm, old),
        _ => lisp_data::string_to_multibyte(vm, old),
    };
    // Where each character of the multibyte form starts in the unibyte one.
    let (wide, starts) = (if multibyte { new } else { old }, std::cell::OnceCell::new());
    let count_starts = || {
        let widths = wide
            .each_char()
            .map(|char| if encoding::as_raw_byte(char).is_some() { 1 } else { encoding::char_len(char) });
        let sums = widths.scan(0, |sum, width| {
            *sum += width;
            Some(*sum)
        });
        [0].into_iter().chain(sums).collect::<Vec<usize>>()
    };
    let moved = |index: usize| match index {
        _ if index == 0 || old.len() == new.len() => index,
        _ if index == old.len() => new.len(),
        _ if multibyte => starts.get_or_init(count_starts).partition_point(|&start| start < index),
        _ => starts.get_or_init(count_starts)[index],
    };
    text.splice(vm, 1, 0..text.size(), text.chars(), NewText::String(new), new.len());
    text.set_multibyte(vm, multibyte);
    text.markers(vm).for_each(|marker| marker.set_position(vm, moved(marker.position() - 1) + 1));
    for (overlay, span) in buffer.all_overlays().into_iter().rev() {
        overlay.remove(vm);
        overlay.place(vm, buffer, moved(span.start - 1) + 1..moved(span.end - 1) + 1);
    }
    if let Some(old_runs) = text.runs() {
        let runs = Runs::new(vm, new.len());
        for (run, plist) in old_runs
            .within(0..old.len())
            .map(|(run, plist)| (moved(run.start)..moved(run.end), plist))
            .filter(|run| !run.0.is_empty())
        {
            runs.replace(vm, run.clone(), run.len(), plist);
        }
        text.set_runs(vm, Some(runs));
    }
    for buffer in
        text.sharers().items().filter_map(Buffer::of).filter(|&other| other != buffer).chain([buffer])
    {
        let point = moved(buffer.point() - 1) + 1;
        buffer.set_point_at(vm, 1, 0);
        buffer.narrow(vm, 1..buffer.limit());
        buffer.goto(vm, point);
        sym!(vm, "enable-multibyte-characters").store_in(vm, buffer, multibyte.into());
    }
    if var!(vm, "buffer-undo-list") != T {
        let entry = list!(vm, sym!(vm, "apply"), sym!(vm, "set-buffer-multibyte"), !multibyte);
        set_var!(vm, "buffer-undo-list", cons!(vm, entry, var!(vm, "buffer-undo-list")))?;
    }
    Ok(flag)
}
