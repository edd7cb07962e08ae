//! Making strings. Each is measured first, and then written straight to the Lisp heap.

use crate::array::subrange;
use lisp_text::encoding::{self, Encoded};
use lisp_vm::*;
use std::ops::Range;

/// The unwritten part of a new string.
struct Writer<'a> {
    rest: &'a mut [u8],
    multibyte: bool,
}

impl Writer<'_> {
    #[inline(always)]
    fn bytes(&mut self, bytes: &[u8]) {
        let written;
        (written, self.rest) = std::mem::take(&mut self.rest).split_at_mut(bytes.len());
        encoding::copy(written, bytes);
    }

    /// Unibyte text takes the character's low byte.
    #[inline(always)]
    fn char(&mut self, char: u32) {
        if self.multibyte && char >= 0x80 {
            self.bytes(&Encoded::new(char))
        } else {
            self.bytes(&[char as u8])
        }
    }
}

/// A string of `len` characters, all of whose `size` bytes `write` supplies.
#[inline(always)]
fn written(
    vm: &Leaf,
    len: usize,
    size: usize,
    multibyte: bool,
    write: impl FnOnce(&mut Writer),
) -> LispString {
    vm.string_with(len, size, multibyte, |rest| write(&mut Writer { rest, multibyte }))
}

#[inline]
pub(crate) fn of_chars(vm: &Leaf, chars: impl Iterator<Item = u32> + Clone, multibyte: bool) -> LispString {
    let (len, size) =
        chars.clone().fold((0, 0), |(len, size), char| (len + 1, size + encoding::char_len(char)));
    written(vm, len, if multibyte { size } else { len }, multibyte, |out| {
        chars.for_each(|char| out.char(char))
    })
}

#[inline]
pub(crate) fn slice(vm: &Leaf, string: LispString, range: Range<usize>) -> LispString {
    let offsets = string.byte_offset(vm, range.start)..string.byte_offset(vm, range.end);
    if let Some(short) =
        string.short_part(offsets.clone()).and_then(|text| text.to_ascii_string(vm, string.is_multibyte()))
    {
        return short;
    }
    let bytes = &string.bytes(vm)[offsets];
    written(vm, range.len(), bytes.len(), string.is_multibyte(), |out| out.bytes(bytes))
}

pub(crate) fn reversed(vm: &Leaf, string: LispString) -> LispString {
    let mut rest = string.bytes(vm);
    // As in Emacs, text with a byte for each character comes back unibyte.
    let is_narrow = string.len() == string.size();
    written(vm, string.len(), string.size(), !is_narrow, |out| {
        if is_narrow {
            return out.rest.iter_mut().zip(rest.iter().rev()).for_each(|(place, &byte)| *place = byte);
        }
        // What is left to read is as long as what is left to write.
        while let Some(&lead) = rest.first() {
            let mut mirror = |len: usize| {
                out.rest[rest.len() - len..rest.len()].copy_from_slice(&rest[..len]);
                &rest[len..]
            };
            // A copy of a constant length is no call.
            rest = match lead {
                ..0x80 => mirror(1),
                0x80..0xE0 => mirror(2),
                0xE0..0xF0 => mirror(3),
                _ => mirror(encoding::sequence_len(lead)),
            };
        }
    })
}

/// The elements of a vector or a list.
#[inline(always)]
fn elements(vm: &Leaf, sequence: Value) -> impl Iterator<Item = Value> {
    let vector = sequence.as_vector().map_or(&[][..], |vector| vector.as_slice(vm));
    vector.iter().copied().chain(sequence.items())
}

#[primitive("concat", writes(PROPERTIES))]
#[inline]
pub fn concat(vm: &mut Leaf, parts: &[Value]) -> Result<LispString> {
    concat_short(vm, parts).map_or_else(|| concat_any(vm, parts), Ok)
}

/// For a few ASCII characters in strings without properties.
#[inline(always)]
fn concat_short(vm: &Leaf, parts: &[Value]) -> Option<LispString> {
    let (mut text, mut multibyte) = (ShortText::default(), false);
    for part in parts {
        let string = part.as_string().filter(|string| string.properties().is_nil())?;
        (text, multibyte) = (text.followed_by(string.short_text()?)?, multibyte | string.is_multibyte());
    }
    text.to_ascii_string(vm, multibyte)
}

fn concat_any(vm: &mut Leaf, parts: &[Value]) -> Result<LispString> {
    let (mut len, mut size, mut multibyte, mut has_properties) = (0, 0, false, false);
    for &part in parts {
        if let Some(string) = part.as_string() {
            (len, size) = (len + string.len(), size + string.size());
            multibyte |= string.is_multibyte();
            has_properties |= string.properties().is_non_nil();
            continue;
        } else if part.is_list() {
            vm.list_length(part)?;
        } else if !part.is_vector() {
            return Err(vm.wrong_type("sequencep", part));
        }
        for element in elements(vm, part) {
            let Char(char) = vm.check(element)?;
            (len, size) = (len + 1, size + encoding::char_len(char));
            multibyte |= char >= 0x80 && encoding::as_raw_byte(char).is_none();
        }
    }
    let mut raw_bytes = 0;
    if multibyte {
        let unibyte = parts.iter().filter_map(|part| part.as_string()).filter(|part| !part.is_multibyte());
        raw_bytes = unibyte.flat_map(|part| part.bytes(vm)).filter(|byte| !byte.is_ascii()).count();
    }
    let size = if multibyte { size + raw_bytes } else { len };
    vm.check_room(size, 1)?;
    let result = written(vm, len, size, multibyte, |out| {
        for &part in parts {
            match part.as_string() {
                Some(string) if raw_bytes == 0 || string.is_multibyte() => out.bytes(string.bytes(vm)),
                Some(string) => {
                    string.bytes(vm).iter().for_each(|&byte| out.char(encoding::byte_to_char(byte)))
                }
                None => elements(vm, part).filter_map(Value::as_char).for_each(|char| out.char(char)),
            }
        }
    });
    if has_properties {
        concatenate_properties(vm, result, parts);
    }
    Ok(result)
}

fn concatenate_properties(vm: &mut Leaf, result: LispString, parts: &[Value]) {
    let (mut all, mut at) = (RunList::new(), 0);
    for &part in parts {
        let len = part.as_string().map_or_else(|| elements(vm, part).count(), LispString::len);
        if let Some(runs) = part.as_string().and_then(LispString::runs) {
            runs.added_at(vm, at, 0..len).for_each(|run| all.push(run));
        }
        at += len;
    }
    result.set_runs(vm, &all);
}

/// The characters of a valid range, with their properties.
#[inline]
pub fn substring_of(vm: &mut Leaf, string: LispString, range: Range<usize>) -> LispString {
    let part = slice(vm, string, range.clone());
    if let Some(runs) = string.runs() {
        part.add_properties(vm, 0, runs, range);
    }
    part
}

#[primitive("substring", writes(PROPERTIES))]
pub fn substring(vm: &mut Leaf, array: Value, from: Option<Value>, to: Option<Value>) -> Result<Value> {
    if let Some(string) = array.as_string() {
        let range = subrange(vm, array, string.len(), from, to)?;
        return Ok(substring_of(vm, string, range).into());
    }
    let vector = array.as_vector().ok_or_else(|| vm.wrong_type("arrayp", array))?;
    let range = subrange(vm, array, vector.slots().len(), from, to)?;
    Ok(vm.vector(&vector.as_slice(vm)[range]).into())
}

#[primitive("substring-no-properties", reads)]
#[inline(always)]
fn substring_no_properties(
    vm: &Leaf,
    string: LispString,
    from: Option<Value>,
    to: Option<Value>,
) -> Result<LispString> {
    let range = subrange(vm, string.into(), string.len(), from, to)?;
    Ok(slice(vm, string, range))
}

#[primitive("string", reads)]
fn string(vm: &Leaf, chars: &[Value]) -> Result<LispString> {
    let multibyte =
        chars.iter().try_fold(false, |any, &char| Ok(any | (vm.check::<Char>(char)?.0 >= 0x80)))?;
    Ok(of_chars(vm, chars.iter().filter_map(|char| char.as_char()), multibyte))
}

#[primitive("unibyte-string", reads)]
fn unibyte_string(vm: &Leaf, bytes: &[Value]) -> Result<LispString> {
    for &byte in bytes {
        if !(0..256).contains(&vm.check::<crate::number::Integer>(byte)?.saturated()) {
            return Err(vm.args_out_of_range(&[byte, Value::fixnum(0), Value::fixnum(255)]));
        }
    }
    Ok(of_chars(vm, bytes.iter().filter_map(|byte| byte.as_char()), false))
}

#[primitive("char-to-string", reads)]
fn char_to_string(vm: &Leaf, Char(char): Char) -> LispString {
    of_chars(vm, std::iter::once(char), char >= 0x80)
}

#[primitive("byte-to-string", reads)]
fn byte_to_string(vm: &Leaf, byte: Fixnum) -> Result<LispString> {
    let byte = u8::try_from(byte.0).map_err(|_| vm.error("Invalid byte"))?;
    Ok(vm.string_of_bytes(&[byte], false))
}

#[primitive("make-string", reads)]
fn make_string(
    vm: &Leaf,
    Natural(len): Natural,
    Char(char): Char,
    multibyte: Option<Value>,
) -> Result<LispString> {
    // So many stay in the nearest cache while they are copied.
    const CHARS_IN_TILE: usize = 512;
    let encoded = Encoded::new(char);
    if len.saturating_mul(encoded.len()) > Value::MOST_POSITIVE_FIXNUM as usize {
        return Err(vm.error("Maximum string size exceeded"));
    }
    vm.check_room(len, encoded.len())?;
    Ok(written(vm, len, len * encoded.len(), multibyte.is_some() || char >= 0x80, |out| match *encoded {
        [byte] => out.rest.fill(byte),
        _ => {
            let tile = encoded.repeat(len.clamp(1, CHARS_IN_TILE));
            out.rest.chunks_mut(tile.len()).for_each(|part| part.copy_from_slice(&tile[..part.len()]));
        }
    }))
}
