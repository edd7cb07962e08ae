//! Lisp objects as text that reads back, and that is safe to show on a terminal.

use lisp_notation::print_to_bytes;
use lisp_text::encoding::{Chars, as_raw_byte};
use lisp_vm::{NIL, Result, T, Value, Vm, bind};
use std::fmt::Write;

/// Runs `body` with the printer set up. Unless `is_complete`, long constants are cut short.
pub fn with_printer<R>(vm: &mut Vm, is_complete: bool, body: impl FnOnce(&mut Vm) -> Result<R>) -> Result<R> {
    vm.with_bindings(|vm| {
        for name in ["circle", "gensym", "quoted", "escape-newlines", "escape-control-characters"] {
            let variable = vm.intern(&format!("print-{name}"));
            vm.bind(variable, T)?;
        }
        bind!(vm, "print-charset-text-property", T)?;
        bind!(vm, "print-continuous-numbering", is_complete)?;
        bind!(vm, "print-number-table", NIL)?;
        bind!(vm, "float-output-format", NIL)?;
        bind!(vm, "print-length", if is_complete { NIL } else { Value::fixnum(8) })?;
        bind!(vm, "print-level", if is_complete { NIL } else { Value::fixnum(3) })?;
        body(vm)
    })
}

pub fn printed(vm: &mut Vm, object: Value) -> Result<String> {
    let (mut bytes, mut text) = (Vec::new(), String::new());
    print_to_bytes(vm, &mut bytes, object, true)?;
    for code in (Chars { rest: &bytes, multibyte: true }) {
        match char::from_u32(code).filter(|char| !char.is_control()) {
            Some(char) => text.push(char),
            None => push_escape(&mut text, code),
        }
    }
    Ok(text)
}

fn push_escape(text: &mut String, code: u32) {
    // Writing to a string cannot fail.
    let _ = match as_raw_byte(code) {
        Some(byte) => write!(text, "\\{byte:o}"),
        None if code <= 0xFFFF => write!(text, "\\u{code:04x}"),
        None => write!(text, "\\x{code:x}\\ "),
    };
}

/// A string that keeps its lines.
pub fn doc_string(documentation: &str) -> String {
    let mut text = String::from('"');
    for char in documentation.chars() {
        match char {
            '"' | '\\' => text.extend(['\\', char]),
            _ if char.is_control() && !"\n\t".contains(char) => push_escape(&mut text, char.into()),
            _ => text.push(char),
        }
    }
    text + "\""
}
