//! Turning a query that is written as a list into tree-sitter's syntax.

use lisp_vm::*;

upcalls! {
    fn mapconcat(function: Symbol, sequence: Value, separator: LispString) -> LispString = "mapconcat";
    fn prin1_to_string(object: Value, without_escapes: bool, overrides: bool) -> LispString = "prin1-to-string";
}

fn quoted(vm: &Leaf, string: LispString) -> LispString {
    let mut text = vec![b'"'];
    for &byte in string.bytes(vm) {
        match byte {
            0 => text.extend(b"\\0"),
            b'\n' | b'\r' | b'\t' | b'"' | b'\\' => text.extend(byte.escape_ascii()),
            _ => text.push(byte),
        }
    }
    text.push(b'"');
    vm.string_of_bytes(&text, string.is_multibyte())
}

#[primitive("treesit-pattern-expand")]
fn expand_pattern(vm: &mut Vm, pattern: Value) -> Result<LispString> {
    if let Some(string) = pattern.as_string() {
        return Ok(quoted(vm, string));
    } else if pattern.is_cons() || pattern.is_vector() {
        let (open, close) = if pattern.is_cons() { ("(", ")") } else { ("[", "]") };
        let parts = [value!(vm, open), expand_query(vm, pattern)?.into(), value!(vm, close)];
        return lisp_data::concat(vm, &parts);
    }
    Ok(vm.string(match pattern.symbol_name(vm) {
        ":anchor" => ".",
        ":?" => "?",
        ":*" => "*",
        ":+" => "+",
        ":equal" => "#equal",
        ":match" => "#match",
        ":pred" => "#pred",
        _ => return prin1_to_string(vm, pattern, false, true),
    }))
}

#[primitive("treesit-query-expand")]
pub fn expand_query(vm: &mut Vm, query: Value) -> Result<LispString> {
    mapconcat(vm, sym!(vm, "treesit-pattern-expand"), query, vm.string(" "))
}
