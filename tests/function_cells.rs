//! Mocks and advice show only where they do in Emacs, so Rust calls no primitive through its function cell.

use lisp_vm::PRIMITIVES;
use std::path::Path;

/// Emacs's own C calls the first by name. The decompiler stands for Lisp code, which calls the second.
const CALLED_BY_NAME: [&str; 2] = ["yes-or-no-p", "print--preprocess"];

fn names_called_in(path: &Path) -> Vec<String> {
    if path.is_dir() {
        return path.read_dir().unwrap().flat_map(|entry| names_called_in(&entry.unwrap().path())).collect();
    }
    let is_rust = path.extension().is_some_and(|extension| extension == "rs");
    let source = if is_rust { std::fs::read_to_string(path).unwrap() } else { String::new() };
    let name_in =
        |call: &str| Some(call.split_once(',')?.1.trim_start().strip_prefix('"')?.split_once('"')?.0.into());
    source.split("call!(").skip(1).filter_map(name_in).collect()
}

#[test]
fn no_primitive_is_called_by_name() {
    // This links the primitives in.
    _ = interp::boot;
    let is_primitive = |name: &str| PRIMITIVES.iter().any(|primitive| primitive.name == name);
    let mut names = names_called_in(&Path::new(env!("CARGO_MANIFEST_DIR")).join("interp"));
    assert!(names.len() > 50 && is_primitive("substring"));
    names.retain(|name| is_primitive(name) && !CALLED_BY_NAME.contains(&name.as_str()));
    assert!(names.is_empty(), "call these as Rust functions, or with `upcalls!`: {names:?}");
}
