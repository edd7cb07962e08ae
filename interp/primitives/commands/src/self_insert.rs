//! Typing a character: overwriting, abbrevs and filling.

use lisp_buffer::edit;
use lisp_vm::*;

const NEWLINE: u32 = 10;

fn preceding(vm: &mut Vm) -> Option<u32> {
    let buffer = vm.buffer();
    (buffer.point() > buffer.start()).then(|| buffer.char_at(vm, buffer.point() - 1))
}

fn is_word(vm: &mut Vm, char: u32) -> bool {
    lisp_search::char_syntax(vm, Char(char)) == b'w'.into()
}

/// How many characters overwriting replaces, and how many spaces then keep the rest of the line in place.
fn overwritten(vm: &mut Vm, char: u32, count: usize) -> Result<(usize, usize)> {
    let (buffer, point, mode) = (vm.buffer(), vm.buffer().point(), var!(vm, "overwrite-mode"));
    if mode == sym!(vm, "overwrite-mode-binary") {
        return Ok((count.min(buffer.end() - point), 0));
    } else if mode.is_nil()
        || char == NEWLINE
        || point == buffer.end()
        || buffer.char_at(vm, point) == NEWLINE
    {
        return Ok((0, 0));
    }
    let column = lisp_buffer::current_column(vm)?;
    let goal = column.saturating_add(count.saturating_mul(vm.char_width(char)));
    let excess = lisp_buffer::move_to_column(vm, Natural(goal), NIL)?.saturating_sub(goal);
    let (len, is_tab) = (buffer.point().saturating_sub(point), preceding(vm) == Some(9));
    buffer.goto(vm, point);
    Ok(if excess > 0 && is_tab { (len.saturating_sub(1), 0) } else { (len, excess) })
}

/// Expands the abbrev that `char` ends, and says whether its hook takes the place of the character.
fn expand_abbrev(vm: &mut Vm, char: u32) -> Result<bool> {
    if var!(vm, "abbrev-mode").is_nil() || var!(vm, "buffer-read-only").is_non_nil() {
        return Ok(false);
    }
    if preceding(vm).is_none_or(|previous| !is_word(vm, previous)) || is_word(vm, char) {
        return Ok(false);
    }
    let hook = call!(vm, "expand-abbrev")?.as_symbol().map_or(NIL, |abbrev| abbrev.function(vm));
    Ok(get!(vm, hook, "no-self-insert").is_non_nil())
}

/// Says whether that did more than insert.
fn type_char(vm: &mut Vm, char: u32, count: usize) -> Result<bool> {
    let ((replaced, padding), tick) = (overwritten(vm, char, count)?, vm.buffer().text().tick());
    if expand_abbrev(vm, char)? {
        return Ok(false);
    }
    let (buffer, point) = (vm.buffer(), vm.buffer().point());
    let mut is_special =
        buffer.text().tick() != tick || var!(vm, "overwrite-mode").is_non_nil() && point < buffer.end();
    if replaced > 0 {
        vm.check_room(count, 8)?;
        let text = [lisp_text::encoding::Encoded::new(char).repeat(count), b" ".repeat(padding)].concat();
        let text = vm.string_of_bytes(&text, true);
        edit::type_over(vm, point..buffer.end().min(point + replaced), text)?;
        buffer.goto(vm, point + count);
    } else {
        lisp_buffer::region::insert_char(vm, Char(char), Some(Fixnum(count as i64)), true)?;
    }
    let fills = CharTable::of(var!(vm, "auto-fill-chars"))
        .map_or(matches!(char, 32 | NEWLINE), |table| table.get(char).is_non_nil());
    if fills && var!(vm, "auto-fill-function").is_non_nil() {
        let back = usize::from(char == NEWLINE);
        vm.buffer().goto(vm, vm.buffer().point() - back);
        is_special |= call!(vm, "internal-auto-fill")?.is_non_nil();
        vm.buffer().goto(vm, vm.buffer().point() + back);
    }
    vm.run_hook("post-self-insert-hook").map(|()| is_special)
}

#[primitive("self-insert-command")]
fn self_insert(vm: &mut Vm, Fixnum(count): Fixnum, char: OrNil) -> Result<()> {
    let char = char.or(var!(vm, "last-command-event"));
    set_var!(vm, "last-command-event", char)?;
    let Ok(count) = usize::try_from(count) else { bail!(vm, "Negative repetition argument {count}") };
    if count < 2 && sym!(vm, "undo-auto-amalgamate").function(vm).is_non_nil() {
        call!(vm, "undo-auto-amalgamate")?;
    }
    let Some(char) = char.as_char() else {
        crate::messages::ding(vm, NIL);
        return Ok(());
    };
    let translated =
        CharTable::of(var!(vm, "translation-table-for-input")).and_then(|table| table.get(char).as_char());
    if type_char(vm, translated.unwrap_or(char), count)? {
        set_var!(vm, "undo-auto--this-command-amalgamating", NIL)?;
    }
    Ok(())
}
