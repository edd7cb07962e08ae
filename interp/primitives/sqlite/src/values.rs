//! Lisp's values as SQLite's, and back.

use crate::database::Datum;
use lisp_coding::Coding;
use lisp_notation::{external_bytes, external_string};
use lisp_vm::*;

/// `None` for a value that SQLite has no type for.
pub fn to_datum(vm: &mut Vm, value: Value) -> Result<Option<Datum>> {
    Ok(Some(match value.kind() {
        Kind::String(string) => string_datum(vm, string)?,
        Kind::Fixnum(number) => Datum::Integer(number),
        // Emacs binds zero for one that is too large.
        Kind::Bignum(number) => Datum::Integer(number.to_big_int().try_into().unwrap_or(0)),
        Kind::Float(number) => Datum::Real(number),
        _ if value.is_nil() => Datum::Null,
        _ if value == T => Datum::Integer(1),
        _ if value == sym!(vm, "false") => Datum::Integer(0),
        _ => return Ok(None),
    }))
}

/// The `coding-system` property of the first character says how a string is stored.
fn string_datum(vm: &mut Vm, string: LispString) -> Result<Datum> {
    let text = lisp_buffer::properties::Text::of(vm, string.into())?;
    let coding = if string.is_empty() { NIL } else { text.get(vm, 0, quote!(vm, "coding-system")) };
    if coding.is_nil() {
        Ok(Datum::Text(external_bytes(string)))
    } else if coding != sym!(vm, "binary") {
        lisp_coding::encode(vm, &string.to_bytes(), string.is_multibyte(), coding).map(Datum::Text)
    } else if string.len() == string.size() {
        Ok(Datum::Blob(string.to_bytes()))
    } else {
        Err(signal!(vm, "sqlite-error", "BLOB values must be unibyte"))
    }
}

fn decode(vm: &mut Vm, bytes: &[u8]) -> Result<LispString> {
    // Emacs's `utf-8` converts line ends too.
    if !bytes.contains(&b'\r') && str::from_utf8(bytes).is_ok() {
        Ok(vm.string_of_bytes(bytes, true))
    } else if Coding::are_defined(vm) {
        let coding = quote!(vm, "utf-8");
        lisp_coding::decode_to_string(vm, bytes, coding).map(|(text, _)| text)
    } else {
        Ok(external_string(vm, bytes))
    }
}

pub fn row_to_list(vm: &mut Vm, row: Vec<Datum>) -> Result<Value> {
    let mut list = ListBuilder::default();
    for datum in row {
        if let Datum::Text(bytes) | Datum::Blob(bytes) = &datum {
            vm.check_room(bytes.len(), 1)?;
        }
        let value = match datum {
            Datum::Null => NIL,
            Datum::Integer(number) => vm.integer(number),
            Datum::Real(number) => vm.float(number),
            Datum::Text(bytes) => decode(vm, &bytes)?.into(),
            Datum::Blob(bytes) => vm.string_of_bytes(&bytes, false).into(),
        };
        list.push(vm, value);
    }
    Ok(list.finish())
}
