//! Taking file names apart and putting them together.

use super::expansion::is_absolute_name;
use super::handlers::{delegate_name, handled};
use lisp_vm::*;
use std::ops::RangeBounds;

/// Some bytes of a name, without its text properties.
fn part(vm: &mut Vm, name: LispString, range: impl RangeBounds<usize>) -> LispString {
    let bytes = name.bytes(vm)[(range.start_bound().cloned(), range.end_bound().cloned())].to_vec();
    vm.string_of_bytes(&bytes, name.is_multibyte())
}

fn directory_len(name: &[u8]) -> usize {
    name.iter().rposition(|&byte| byte == b'/').map_or(0, |slash| slash + 1)
}

/// Without the slashes that end it, unless they are the root.
pub(super) fn trimmed(name: &[u8]) -> &[u8] {
    let root = if name.len() == 2 { 2 } else { name.len().min(1) };
    &name[..name.iter().rposition(|&byte| byte != b'/').map_or(root, |last| last + 1)]
}

/// The directory of a name, whatever its handler says.
pub(super) fn plain_directory(vm: &mut Vm, name: LispString) -> Option<LispString> {
    Some(directory_len(name.bytes(vm))).filter(|&len| len > 0).map(|len| part(vm, name, ..len))
}

/// A name without the prefix that keeps handlers away.
pub fn unquoted(vm: &mut Vm, name: LispString) -> LispString {
    if name.bytes(vm).starts_with(b"/:") { part(vm, name, 2..) } else { name }
}

#[primitive("file-name-directory")]
pub(crate) fn directory(vm: &mut Vm, name: LispString) -> Result<Option<LispString>> {
    Ok(handled!(vm, "file-name-directory", [name], name)
        .map_or_else(|| plain_directory(vm, name), Value::as_string))
}

#[primitive("file-name-nondirectory")]
pub(crate) fn nondirectory(vm: &mut Vm, name: LispString) -> Result<LispString> {
    delegate_name!(vm, "file-name-nondirectory", [name], name);
    let start = directory_len(name.bytes(vm));
    Ok(part(vm, name, start..))
}

#[primitive("file-name-as-directory")]
pub(super) fn as_directory(vm: &mut Vm, name: LispString) -> Result<LispString> {
    delegate_name!(vm, "file-name-as-directory", [name], name);
    let suffix = match name.bytes(vm) {
        [] => "./",
        [.., b'/'] => "",
        _ => "/",
    };
    let bytes = [name.bytes(vm), suffix.as_bytes()].concat();
    Ok(vm.string_of_bytes(&bytes, name.is_multibyte()))
}

#[primitive("unhandled-file-name-directory")]
pub fn unhandled_directory(vm: &mut Vm, name: LispString) -> Result<Option<LispString>> {
    match handled!(vm, "unhandled-file-name-directory", [name], name) {
        Some(answer) => Ok(answer.as_string()),
        None => as_directory(vm, name).map(Some),
    }
}

#[primitive("directory-file-name")]
pub(super) fn directory_file_name(vm: &mut Vm, name: LispString) -> Result<LispString> {
    delegate_name!(vm, "directory-file-name", [name], name);
    let len = trimmed(name.bytes(vm)).len();
    Ok(part(vm, name, ..len))
}

#[primitive("directory-name-p")]
fn directory_name_p(vm: &mut Vm, name: LispString) -> bool {
    name.bytes(vm).ends_with(b"/")
}

#[primitive("file-name-concat")]
fn concatenate(vm: &mut Vm, directory: Value, components: &[Value]) -> Result<LispString> {
    let (mut text, mut is_multibyte) = (Vec::new(), false);
    for component in [directory].iter().chain(components).filter_map(|component| component.non_nil()) {
        let component: LispString = vm.check(component)?;
        text.extend((!component.is_empty() && !matches!(text[..], [] | [.., b'/'])).then_some(b'/'));
        lisp_notation::push_string(vm, &mut text, component);
        is_multibyte |= component.len() != component.bytes(vm).len();
    }
    if !is_multibyte {
        let wide = std::mem::take(&mut text);
        lisp_notation::push_external(&mut text, &wide);
    }
    Ok(vm.string_of_bytes(&text, is_multibyte))
}

/// Where a name starts over: at a root or a home that follows a slash.
fn restarts(name: &[u8]) -> impl DoubleEndedIterator<Item = usize> {
    (1..name.len()).filter(|&at| name[at - 1] == b'/' && is_absolute_name(&name[at..]))
}

#[primitive("substitute-in-file-name")]
pub(crate) fn substitute(vm: &mut Vm, mut name: LispString) -> Result<LispString> {
    loop {
        delegate_name!(vm, "substitute-in-file-name", [name], name);
        let Some(at) = restarts(name.bytes(vm)).next() else { break };
        name = part(vm, name, at..);
    }
    let function = sym!(vm, "substitute-env-in-file-name");
    if function.function(vm).is_non_nil() {
        name = call!(vm, function, name).and_then(|name| vm.check(name))?;
    }
    let restart = restarts(name.bytes(vm)).next_back();
    Ok(restart.map_or(name, |at| part(vm, name, at..)))
}
