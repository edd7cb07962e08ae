//! Whole conversions: detection, the codec, line ends, and the functions that a coding system adds.

use crate::charset::{self, Charset};
use crate::codecs::Manner;
use crate::detection::Sample;
use crate::system::{DOS, MAC, UNIX};
use crate::{Coding, Decoded, codecs, detection, translation};
use lisp_buffer::edit::{self, Insertion, Recording};
use lisp_buffer::region;
use lisp_text::encoding;
use lisp_vm::*;
use std::borrow::Cow;

/// The bytes that a string holds for decoding.
pub(crate) fn source_bytes(string: LispString) -> Vec<u8> {
    if string.len() == string.size() {
        return string.to_bytes();
    }
    let mut bytes = Vec::new();
    string.each_char().for_each(|char| match encoding::as_raw_byte(char) {
        Some(byte) => bytes.push(byte),
        None => encoding::push_char(&mut bytes, char),
    });
    bytes
}

/// Runs `convert` in a temporary buffer that holds multibyte `text`, and returns the text that it leaves, and where.
fn through_buffer(
    vm: &mut Vm,
    text: &[u8],
    convert: impl FnOnce(&mut Vm, Buffer) -> Result<Value>,
) -> Result<(Vec<u8>, Buffer)> {
    let name = vm.string(" *code-conversion-work*");
    let name = lisp_buffer::unused_name(vm, name, NIL)?.into();
    let buffer = lisp_buffer::create_buffer(vm, name, true)?;
    let body = |vm: &mut Vm| {
        edit::splice(vm, 1..1, &Insertion::of_bytes(text, true));
        convert(vm, buffer)?;
        let result = vm.buffer().substring(vm, vm.buffer().start()..vm.buffer().end(), false);
        Ok((lisp_data::string_to_multibyte(vm, result).bytes(vm).to_vec(), vm.buffer()))
    };
    vm.protecting(|vm| vm.in_buffer(buffer, body), |vm| lisp_buffer::kill_buffer(vm, buffer.into()).map(drop))
}

/// Whether a coding system leaves bytes exactly as they are, as `binary` does.
pub(crate) fn keeps_bytes(vm: &mut Vm, name: Value, decodes: bool) -> Result<bool> {
    if !Coding::are_defined(vm) {
        return Ok(false);
    }
    let coding = Coding::named(vm, name)?;
    Ok(coding.kind(vm) == "raw-text"
        && coding.eol().map_or(!decodes, |eol| eol == UNIX)
        && coding
            .property(vm, if decodes { ":post-read-conversion" } else { ":pre-write-conversion" })
            .is_nil())
}

/// The text for `bytes`, and the name of the coding system that they turned out to be in.
pub fn decode<'a>(vm: &mut Vm, bytes: &'a [u8], name: Value) -> Result<(Decoded<'a>, Value)> {
    decode_sample(vm, Sample { bytes, is_whole: true }, name)
}

/// The same for a file or a part of one, where a last character that is cut does not count against a coding system.
pub fn decode_file<'a>(vm: &mut Vm, bytes: &'a [u8], name: Value) -> Result<(Decoded<'a>, Value)> {
    decode_sample(vm, Sample { bytes, is_whole: false }, name)
}

fn decode_sample<'a>(vm: &mut Vm, sample: Sample<'a>, name: Value) -> Result<(Decoded<'a>, Value)> {
    if !Coding::are_defined(vm) {
        return Ok((Decoded::plain(lisp_text::source_file::decode_utf8(sample.bytes)), name));
    }
    let given = Coding::named(vm, name)?;
    let coding = detection::settle(vm, sample, given)?.with_eol(vm, given.eol());
    // A file of plain ASCII gets no `charset` property.
    let is_plain = !sample.is_whole
        && coding.kind(vm) != "utf-8"
        && coding.is_ascii_compatible(vm)
        && sample.bytes.is_ascii();
    let mut decoded =
        if is_plain { Decoded::plain(sample.bytes) } else { codecs::decode(vm, coding, sample.bytes)? };
    for table in translation::tables(vm, coding, true) {
        decoded.convert(|text| translation::apply(table, text));
    }
    let converts = var!(vm, "inhibit-eol-conversion").is_nil();
    let coding = coding.with_eol(vm, detection::line_ends(&decoded.text).filter(|_| converts));
    match coding.eol().filter(|_| converts) {
        Some(DOS) => decoded.convert(|text| {
            (0..text.len()).filter(|&at| !text[at..].starts_with(b"\r\n")).map(|at| text[at]).collect()
        }),
        Some(MAC) => decoded
            .convert(|text| text.iter().map(|&byte| if byte == b'\r' { b'\n' } else { byte }).collect()),
        _ => {}
    }
    if let Some(function) = coding.property(vm, ":post-read-conversion").non_nil() {
        let text = through_buffer(vm, &decoded.text, |vm, buffer| call!(vm, function, buffer.limit() - 1))?.0;
        if *text != *decoded.text {
            decoded = Decoded::plain(text);
        }
    }
    Ok((decoded, if coding == given { name.or(given.name()) } else { detection::reported_name(vm, coding) }))
}

/// The bytes for text, which is multibyte or else is bytes already.
pub fn encode(vm: &mut Vm, text: &[u8], multibyte: bool, name: Value) -> Result<Vec<u8>> {
    encode_in_manner(vm, text, multibyte, name, Manner::default())
}

/// As `encode`, heeding the `charset` properties of `model`, whose characters beyond ASCII are those of `text`.
/// Emacs leaves a file in the last state of its ISO 2022.
pub fn encode_file(vm: &mut Vm, text: &[u8], model: LispString, name: Value) -> Result<Vec<u8>> {
    let preferred = preferred_charsets(vm, model);
    encode_in_manner(
        vm,
        text,
        model.is_multibyte(),
        name,
        Manner { preferred: &preferred, is_open_ended: true },
    )
}

/// For each character beyond ASCII, the charset that its `charset` property names. Empty if none has one.
fn preferred_charsets(vm: &mut Vm, text: LispString) -> Rooted<Option<Charset>> {
    let key = sym!(vm, "charset");
    let named = |plist: Value| {
        plist.items().step_by(2).position(|item| item == key).map(|index| plist.nth(2 * index + 1))
    };
    let Some(runs) = text.runs().filter(|runs| runs.within(0..text.len()).any(|run| named(run.1).is_some()))
    else {
        return Rooted::default();
    };
    let places = text.each_char().enumerate().filter(|&(_, char)| char >= 0x80);
    places.map(|(at, _)| charset::find(vm, named(runs.at(at))?)).collect()
}

fn encode_in_manner(
    vm: &mut Vm,
    text: &[u8],
    multibyte: bool,
    name: Value,
    mut manner: Manner,
) -> Result<Vec<u8>> {
    if !multibyte && keeps_bytes(vm, name, false)? {
        return Ok(text.to_vec());
    }
    let mut text = Cow::from(text);
    if !multibyte && !text.is_ascii() {
        // To a coding system that has characters, bytes that spell one are that character.
        let has_chars = Coding::are_defined(vm)
            && !matches!(Coding::named(vm, name)?.kind(vm), "raw-text" | "undecided" | "ccl");
        text = if has_chars {
            lisp_text::source_file::decode_utf8(&text).into_owned().into()
        } else {
            encoding::bytes_to_text(&text).into()
        };
    }
    if !Coding::are_defined(vm) {
        return Ok(source_bytes(vm.string_of_bytes(&text, true)));
    }
    let coding = Coding::named(vm, name)?;
    if let Some(function) = coding.property(vm, ":pre-write-conversion").non_nil() {
        let (converted, holder) =
            through_buffer(vm, &text, |vm, buffer| call!(vm, function, 1u32, buffer.limit()))?;
        // It may have made a buffer for its result.
        lisp_buffer::kill_buffer(vm, holder.into())?;
        (text, manner.preferred) = (converted.into(), &[]);
    }
    match coding.eol().filter(|_| var!(vm, "inhibit-eol-conversion").is_nil()) {
        Some(DOS) => text = text.split(|&byte| byte == b'\n').collect::<Vec<_>>().join(&b"\r\n"[..]).into(),
        Some(MAC) => text = text.iter().map(|&byte| if byte == b'\n' { b'\r' } else { byte }).collect(),
        _ => {}
    }
    for table in translation::tables(vm, coding, false) {
        text = translation::apply(table, &text).into();
    }
    codecs::encode(vm, coding, &text, manner)
}

/// The characters of a multibyte string that are no bytes are decoded already, and stay as they are.
fn decode_lisp_string(vm: &mut Vm, string: LispString, name: Value) -> Result<(LispString, Value)> {
    let is_decoded = |&char: &u32| char >= 0x80 && encoding::as_raw_byte(char).is_none();
    if string.len() == string.size()
        || !Coding::are_defined(vm)
        || matches!(Coding::named(vm, name)?.kind(vm), "utf-8" | "raw-text")
    {
        return crate::decode_to_string(vm, &source_bytes(string), name);
    }
    let chars: Vec<u32> = string.chars(vm).collect();
    let bytes_of = |chars: &[u32]| -> Vec<u8> {
        chars.iter().filter(|char| !is_decoded(char)).map(|&char| char as u8).collect()
    };
    let (used, mut text) = (decode(vm, &bytes_of(&chars), name)?.1, Decoded::default());
    for piece in chars.split_inclusive(is_decoded) {
        text.append(decode(vm, &bytes_of(piece), used)?.0);
        piece.last().into_iter().filter(|char| is_decoded(char)).for_each(|&char| text.push(char));
    }
    Ok((text.to_string(vm), used))
}

fn convert(vm: &mut Vm, string: LispString, name: Value, decodes: bool) -> Result<LispString> {
    let (result, used) = if decodes {
        decode_lisp_string(vm, string, name)?
    } else {
        let preferred = preferred_charsets(vm, string);
        encode_in_manner(
            vm,
            &string.to_bytes(),
            string.is_multibyte(),
            name,
            Manner { preferred: &preferred, is_open_ended: false },
        )
        .map(|bytes| (vm.string_of_bytes(&bytes, false), name))?
    };
    set_var!(vm, "last-coding-system-used", used).map(|()| result)
}

/// Returns the result, or inserts it after point in a buffer and returns its length.
fn deliver(vm: &mut Vm, result: LispString, destination: Value) -> Result<Value> {
    let Some(buffer) = Buffer::of(destination) else { return Ok(result.into()) };
    let buffer = lisp_buffer::live_buffer(vm, buffer.into())?;
    vm.in_buffer(buffer, |vm| put(vm, buffer.point()..buffer.point(), result, Source::Elsewhere))
}

/// What a result that goes into a buffer was made of.
#[derive(Clone, Copy, PartialEq)]
enum Source {
    Elsewhere,
    DecodedRange,
    EncodedRange,
}

/// Markers within the range go as for a deletion and then an insertion, but those at its ends stay outside.
fn put(vm: &mut Vm, range: std::ops::Range<usize>, text: LispString, source: Source) -> Result<Value> {
    let bytes = (!vm.buffer().is_multibyte()).then(|| source_bytes(text));
    let new = bytes.as_ref().map_or(Insertion::of_string(text), |bytes| Insertion::of_bytes(bytes, false));
    let deactivates = var!(vm, "deactivate-mark");
    let point = vm.buffer().point();
    if source == Source::DecodedRange {
        vm.buffer().goto(vm, range.start);
    }
    let (range, buffer) = (edit::before_change(vm, range)?, vm.buffer());
    let edge = |marker: &Marker| if marker.advances() { range.start } else { range.end };
    let outer: Rooted<Marker> = buffer
        .text()
        .markers(vm)
        .filter(|marker| source != Source::Elsewhere && marker.position() == edge(marker))
        .collect();
    if source != Source::Elsewhere {
        edit::splice_as(vm, range.clone(), &Insertion::NOTHING, Recording::Deletion);
    }
    let recording =
        if source == Source::DecodedRange { Recording::Insertion } else { Recording::WhatChanges };
    let inserted = edit::splice_as(vm, range.start..range.start, &new, recording);
    outer.iter().for_each(|marker| {
        marker.set_position(vm, if marker.advances() { inserted.start } else { inserted.end })
    });
    edit::after_change(vm, inserted.clone(), range.len())?;
    if source != Source::Elsewhere && buffer.is_live() {
        buffer.goto(
            vm,
            if point < range.end { point.min(range.start) } else { point - range.len() + inserted.len() },
        );
    }
    set_var!(vm, "deactivate-mark", deactivates).map(|()| Value::natural(inserted.len()))
}

/// Whether a string is ASCII, with no line ends to convert.
fn is_left_alone(vm: &mut Vm, string: LispString, name: Value, decodes: bool) -> Result<bool> {
    if !Coding::are_defined(vm) || !string.is_ascii() {
        return Ok(false);
    }
    let coding = Coding::named(vm, name)?;
    let keeps_lines = coding.eol() == Some(UNIX)
        || var!(vm, "inhibit-eol-conversion").is_non_nil()
        || !string.bytes(vm).contains(if decodes { &b'\r' } else { &b'\n' });
    Ok(keeps_lines && coding.is_ascii_compatible(vm))
}

fn convert_string(
    vm: &mut Vm,
    string: LispString,
    name: Value,
    no_copy: bool,
    destination: Value,
    decodes: bool,
) -> Result<Value> {
    if name.is_nil() {
        set_var!(vm, "last-coding-system-used", sym!(vm, "no-conversion"))?;
    }
    let result = if name.is_nil() {
        lisp_data::copy_sequence(vm, string.into()).and_then(|copy| vm.check(copy))?
    } else if Buffer::of(destination).is_none() && is_left_alone(vm, string, name, decodes)? {
        set_var!(vm, "last-coding-system-used", name)?;
        vm.string_of_bytes(string.bytes(vm), decodes)
    } else {
        convert(vm, string, name, decodes)?
    };
    deliver(
        vm,
        if no_copy && result.same_text(string) && (name.is_nil() || string.is_ascii()) {
            string
        } else {
            result
        },
        destination,
    )
}

#[primitive("decode-coding-string")]
fn decode_string(
    vm: &mut Vm,
    string: LispString,
    name: Value,
    no_copy: bool,
    buffer: OrNil,
) -> Result<Value> {
    convert_string(vm, string, name, no_copy, buffer, true)
}

#[primitive("encode-coding-string")]
fn encode_string(
    vm: &mut Vm,
    string: LispString,
    name: Value,
    no_copy: bool,
    buffer: OrNil,
) -> Result<Value> {
    convert_string(vm, string, name, no_copy, buffer, false)
}

fn convert_region(
    vm: &mut Vm,
    start: Value,
    end: Value,
    name: Value,
    destination: Value,
    decodes: bool,
) -> Result<Value> {
    Coding::named(vm, name)?;
    if destination.is_non_nil() && destination != T {
        vm.check::<Buffer>(destination)?;
    }
    let range = region::range(vm, start, end)?;
    let source = vm.buffer().substring(vm, range.clone(), !decodes);
    let result = convert(vm, source, name, decodes)?;
    if destination.is_nil() {
        put(vm, range, result, if decodes { Source::DecodedRange } else { Source::EncodedRange })
    } else {
        deliver(vm, result, destination)
    }
}

#[primitive("decode-coding-region")]
fn decode_region(vm: &mut Vm, start: Value, end: Value, name: Value, destination: OrNil) -> Result<Value> {
    convert_region(vm, start, end, name, destination, true)
}

#[primitive("encode-coding-region")]
fn encode_region(vm: &mut Vm, start: Value, end: Value, name: Value, destination: OrNil) -> Result<Value> {
    convert_region(vm, start, end, name, destination, false)
}
