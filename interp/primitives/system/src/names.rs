//! File names as text, and the handlers that take over operations on some of them.

use lisp_notation::{external_bytes, external_string};
use lisp_vm::*;

#[primitive("find-file-name-handler")]
pub(crate) fn find_handler(vm: &mut Vm, name: LispString, operation: Value) -> Result<Option<Value>> {
    let inhibited = if var!(vm, "inhibit-file-name-operation") == operation {
        var!(vm, "inhibit-file-name-handlers")
    } else {
        NIL
    };
    let mut best = None;
    for (pattern, handler) in var!(vm, "file-name-handler-alist")
        .items()
        .filter_map(|rule| Some((rule.car_safe().as_string()?, rule.cdr_safe())))
    {
        let operations = get!(vm, handler, "operations");
        if (operations.is_nil() || operations.contains(operation))
            && !inhibited.contains(handler)
            && let Some(at) = lisp_search::matches(vm, pattern, name, false)?
            && best.is_none_or(|(other, _)| at > other)
        {
            best = Some((at, handler));
        }
    }
    Ok(best.map(|best| best.1))
}

/// If one of the names in brackets has a handler, returns from the function what that makes of the operation.
macro_rules! delegate {
    ($vm:ident, $operation:literal, [$($name:expr),+] $(, $argument:expr)*) => {$crate::names::delegate!(@each $vm, $operation, [$($name),+], ($($argument),*))};
    (@each $vm:ident, $operation:literal, [$($name:expr),+], ($($argument:expr),*)) => {
        let operation = quote!($vm, $operation);
        for name in [$($name),+] {
            if let Some(handler) = $crate::names::find_handler($vm, name, operation)? {
                return call!($vm, handler, operation $(, $argument)*);
            }
        }
    };
}
pub(crate) use delegate;

fn part(vm: &Leaf, name: LispString, bytes: &[u8]) -> Value {
    vm.string_of_bytes(bytes, name.is_multibyte()).into()
}

fn split(vm: &Leaf, name: LispString) -> (&[u8], &[u8]) {
    name.bytes(vm)
        .split_at(name.bytes(vm).iter().rposition(|&byte| byte == b'/').map_or(0, |slash| slash + 1))
}

#[primitive("file-name-directory")]
fn directory(vm: &mut Vm, name: LispString) -> Result<Value> {
    delegate!(vm, "file-name-directory", [name], name);
    Ok(if split(vm, name).0.is_empty() { NIL } else { part(vm, name, split(vm, name).0) })
}

#[primitive("file-name-nondirectory")]
fn nondirectory(vm: &mut Vm, name: LispString) -> Result<Value> {
    delegate!(vm, "file-name-nondirectory", [name], name);
    Ok(part(vm, name, split(vm, name).1))
}

#[primitive("file-name-as-directory")]
fn as_directory(vm: &mut Vm, name: LispString) -> Result<Value> {
    delegate!(vm, "file-name-as-directory", [name], name);
    let suffix = match name.bytes(vm) {
        [] => "./",
        [.., b'/'] => "",
        _ => "/",
    };
    Ok(part(vm, name, &[name.bytes(vm), suffix.as_bytes()].concat()))
}

#[primitive("unhandled-file-name-directory")]
fn unhandled_directory(vm: &mut Vm, name: LispString) -> Result<Value> {
    delegate!(vm, "unhandled-file-name-directory", [name], name);
    as_directory(vm, name)
}

#[primitive("directory-file-name")]
pub(crate) fn directory_file_name(vm: &mut Vm, name: LispString) -> Result<Value> {
    delegate!(vm, "directory-file-name", [name], name);
    let len = name
        .bytes(vm)
        .iter()
        .rposition(|&byte| byte != b'/')
        .map_or(if name.len() == 2 { 2 } else { name.len().min(1) }, |last| last + 1);
    Ok(part(vm, name, &name.bytes(vm)[..len]))
}

#[primitive("directory-name-p")]
fn directory_name_p(vm: &Leaf, name: LispString) -> bool {
    name.bytes(vm).ends_with(b"/")
}

#[primitive("file-name-concat")]
fn concatenate(vm: &mut Vm, directory: Value, components: &[Value]) -> Result<Value> {
    let mut joined = vm.string("");
    for component in [directory].iter().chain(components).filter_map(|component| component.non_nil()) {
        let component: LispString = vm.check(component)?;
        let separator =
            if component.is_empty() || matches!(joined.bytes(vm), [] | [.., b'/']) { "" } else { "/" };
        joined = call!(vm, "concat", joined, separator, component).and_then(|text| vm.check(text))?;
    }
    Ok(joined.into())
}

/// What a name that starts with `~` or `~USER` stands for, if there is such a user.
fn with_home(vm: &mut Vm, name: &[u8]) -> Option<Vec<u8>> {
    let rest = name.strip_prefix(b"~")?;
    let (user, rest) = rest.split_at(rest.iter().position(|&byte| byte == b'/').unwrap_or(rest.len()));
    let account = match user {
        [] => match crate::environment::variable(vm, b"HOME") {
            Some(home) if home.starts_with(b"/") => {
                let len = home
                    .iter()
                    .rposition(|&byte| byte != b'/')
                    .map_or(usize::from(rest.is_empty()), |last| last + 1);
                return Some([&home[..len], rest].concat());
            }
            Some(home) => {
                return Some(
                    [std::env::current_dir().ok()?.as_os_str().as_encoded_bytes(), b"/", &home, rest]
                        .concat(),
                );
            }
            None => nix::unistd::User::from_uid(nix::unistd::getuid()),
        },
        _ => nix::unistd::User::from_name(std::str::from_utf8(user).ok()?),
    };
    Some([account.ok()??.dir.as_os_str().as_encoded_bytes(), rest].concat())
}

#[primitive("file-name-absolute-p")]
pub(crate) fn is_absolute(vm: &mut Vm, name: LispString) -> bool {
    name.bytes(vm).starts_with(b"/") || with_home(vm, &name.to_bytes()).is_some()
}

fn normalize(path: &[u8]) -> Vec<u8> {
    let mut parts: Vec<&[u8]> = Vec::new();
    for part in path.split(|&byte| byte == b'/') {
        match part {
            b"" | b"." => {}

            b".." if !parts.is_empty() => drop(parts.pop()),
            _ => parts.push(part),
        }
    }
    let root: &[u8] = if path.starts_with(b"//") && !path.starts_with(b"///") { b"//" } else { b"/" };
    [root, &parts.join(&b'/'), if path.ends_with(b"/") && !parts.is_empty() { b"/" } else { b"" }].concat()
}

#[primitive("expand-file-name")]
fn expand(vm: &mut Vm, name: LispString, directory: OrNil) -> Result<Value> {
    if name.bytes(vm).contains(&0) {
        return Err(vm.wrong_type("filenamep", name.into()));
    }
    delegate!(vm, "expand-file-name", [name], name, directory);
    let (bytes, default) = (external_bytes(name), var!(vm, "default-directory"));
    let mut base = directory.or(default).as_string().unwrap_or_else(|| vm.string("/"));
    let path = if let Some(path) = with_home(vm, &bytes) {
        path
    } else if bytes.starts_with(b"/") {
        bytes
    } else {
        delegate!(vm, "expand-file-name", [base], name, base);
        if !base.bytes(vm).starts_with(b"/") {
            let outer = if default == base { value!(vm, "/") } else { NIL };
            base = expand_file_name(vm, base, outer)?;
        }
        let mut path =
            [&external_bytes(base)[..], if base.bytes(vm).ends_with(b"/") { b"" } else { b"/" }, &bytes]
                .concat();
        path.extend(bytes.is_empty().then_some(b'.'));
        path
    };
    let (path, multibyte) = (normalize(&path), name.is_multibyte() || base.is_multibyte() && name.is_ascii());
    let is_text = multibyte || name.is_ascii() && base.is_ascii() && !path.is_ascii();
    let result = if is_text {
        vm.string_of_bytes(&lisp_text::source_file::decode_utf8(&path), true)
    } else {
        vm.string_of_bytes(&path, false)
    };
    delegate!(vm, "expand-file-name", [result], result, base);
    Ok(result.into())
}

pub fn expand_file_name(vm: &mut Vm, name: LispString, directory: Value) -> Result<LispString> {
    expand(vm, name, directory).and_then(|name| vm.check(name))
}

#[primitive("substitute-in-file-name")]
fn substitute(vm: &mut Vm, name: LispString) -> Result<Value> {
    delegate!(vm, "substitute-in-file-name", [name], name);
    let function = sym!(vm, "substitute-env-in-file-name");
    let name = if function.function(vm).is_nil() {
        name
    } else {
        call!(vm, function, name).and_then(|name| vm.check(name))?
    };
    let bytes = external_bytes(name);
    let restart = (1..bytes.len())
        .rfind(|&at| bytes[at - 1] == b'/' && (bytes[at] == b'/' || with_home(vm, &bytes[at..]).is_some()));
    Ok(restart.map_or(name, |at| external_string(vm, &bytes[at..])).into())
}
