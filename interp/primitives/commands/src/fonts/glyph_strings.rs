//! Glyph strings: runs of characters with the measures that shaping starts from.

use lisp_vm::*;

/// How many items a glyph has.
const GLYPH_LEN: usize = 10;
/// How many glyphs a new string has room for at least.
const ROOM: usize = 8;

/// On a terminal, the coding system takes the place of a font, and a character is its own glyph.
#[primitive("composition-get-gstring")]
fn glyph_string(vm: &mut Vm, from: Value, to: Value, terminal: Value, string: Value) -> Result<Vector> {
    crate::terminal::live(vm, terminal)?;
    let text = if string.is_nil() {
        if !vm.buffer().is_multibyte() {
            bail!(vm, "Attempt to shape unibyte text");
        }
        let range = lisp_buffer::region::range(vm, from, to)?;
        vm.buffer().substring(vm, range, false)
    } else {
        let whole: LispString = vm.check(string)?;
        let part = lisp_data::substring(vm, string, from.non_nil(), to.non_nil())?;
        if !whole.is_multibyte() && !whole.bytes(vm).is_ascii() {
            bail!(vm, "Attempt to shape unibyte text");
        }
        vm.check(part)?
    };
    let chars: Vec<u32> = text.chars(vm).collect();
    if chars.is_empty() {
        bail!(vm, "Attempt to shape zero-length text");
    }
    let (mut header, mut items) = (ValueVec::default(), ValueVec::default());
    let coding = lisp_coding::terminal_coding(vm, NIL)?.or(sym!(vm, "us-ascii"));
    header.push(vm, coding);
    header.extend(vm, chars.iter().map(|&char| Value::fixnum(char.into())));
    let header = vm.vector(&header);
    items.extend(vm, [header.into(), NIL]);
    for (index, &char) in chars.iter().enumerate() {
        let (index, code, width) = (index as i64, i64::from(char), vm.char_width(char) as i64);
        let mut glyph = [NIL; GLYPH_LEN];
        let measures = [index, index, code, code, width, 0, width, 1, 0].map(Value::fixnum);
        glyph[..measures.len()].copy_from_slice(&measures);
        let glyph = vm.vector(&glyph);
        items.push(vm, glyph);
    }
    items.extend(vm, (chars.len()..ROOM).map(|_| NIL));
    Ok(vm.vector(&items))
}

/// Only a real font can shape a string that has no number yet.
#[primitive("font-shape-gstring")]
fn shape(vm: &mut Vm, glyphs: Value, _direction: Value) -> Result<Value> {
    let slots = |object: Value| object.as_vector().map(Vector::slots).filter(|slots| slots.len() >= 2);
    let Some((items, header)) = slots(glyphs).and_then(|items| Some((items, slots(items.get(0))?))) else {
        return Err(vm.error_about_culprit("Invalid glyph-string: ", glyphs));
    };
    if items.get(1).is_nil() { Err(vm.wrong_type("font-object", header.get(0))) } else { Ok(glyphs) }
}
