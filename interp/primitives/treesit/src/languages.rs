//! Finding the grammar that a symbol names.

use crate::library::{ABI_VERSIONS, Language, LanguageError};
use lisp_notation::{external_bytes, external_string};
use lisp_system::expand_file_name;
use lisp_vm::*;

/// The library's name without a suffix, and that of its function.
fn names_of(vm: &Leaf, language: Symbol) -> Result<(LispString, Vec<u8>)> {
    let overrides = var!(vm, "treesit-load-name-override-list");
    vm.list_length(overrides)?;
    for entry in overrides.items() {
        if vm.check::<Symbol>(vm.car(entry)?)? == language {
            return Ok((vm.check(entry.nth(1))?, external_bytes(vm.check(entry.nth(2))?)));
        }
    }
    let name = format!("tree-sitter-{}", language.name(vm).to_text());
    Ok((vm.string(&format!("lib{name}")), name.replace('-', "_").into()))
}

/// The files to try, in order: on the extra path, in the user's folder, and wherever the system's loader looks.
fn candidates(vm: &mut Vm, name: LispString) -> Result<Vec<Vec<u8>>> {
    let (folders, mut stems) = (var!(vm, "treesit-extra-load-path"), Vec::new());
    vm.list_length(folders)?;
    for folder in folders.items() {
        stems.push(external_bytes(expand_file_name(vm, name, folder)?));
    }
    let own = vm.string(&format!("tree-sitter/{}", name.to_text()));
    let home = var!(vm, "user-emacs-directory").or(value!(vm, "~/.emacs.d/"));
    stems.extend([external_bytes(expand_file_name(vm, own, home)?), external_bytes(name)]);
    let numbered = ABI_VERSIONS.rev().map(|version| format!(".{version}.0"));
    let versions: Vec<String> =
        [String::new()].into_iter().chain(numbered).chain([".0".into(), ".0.0".into()]).collect();
    let suffixes =
        var!(vm, "dynamic-library-suffixes").items().map(|suffix| vm.check(suffix).map(external_bytes));
    let suffixes: Vec<Vec<u8>> = suffixes.collect::<Result<_>>()?;
    let mut files = Vec::new();
    for stem in &stems {
        for suffix in suffixes.iter().rev() {
            files.extend(versions.iter().map(|version| [stem, suffix, version.as_bytes()].concat()));
        }
    }
    Ok(files)
}

/// The inner error is the data of a `treesit-load-language-error`.
fn find(vm: &mut Vm, language: Symbol) -> Result<std::result::Result<Language, Value>> {
    let (name, function) = names_of(vm, language)?;
    Ok(Language::load(&candidates(vm, name)?, &function).map_err(|error| match error {
        LanguageError::NotFound(messages) => vm.cons(
            sym!(vm, "not-found"),
            vm.list_of(messages.iter().map(|message| external_string(vm, message))),
        ),
        LanguageError::NoSymbol(message) => {
            list!(vm, sym!(vm, "symbol-error"), external_string(vm, &message))
        }
        LanguageError::Version(version) => list!(vm, sym!(vm, "version-mismatch"), version),
    }))
}

pub fn load(vm: &mut Vm, language: Symbol) -> Result<Language> {
    find(vm, language)?.map_err(|data| vm.raise(vm.cons(sym!(vm, "treesit-load-language-error"), data)))
}

#[primitive("treesit-language-available-p")]
fn is_available(vm: &mut Vm, language: Symbol, in_detail: bool) -> Result<Value> {
    let found = find(vm, language)?;
    Ok(if in_detail { vm.cons(found.is_ok(), found.err().unwrap_or(NIL)) } else { found.is_ok().into() })
}

#[primitive("treesit-library-abi-version")]
fn library_version(is_oldest: bool) -> u32 {
    if is_oldest { *ABI_VERSIONS.start() } else { *ABI_VERSIONS.end() }
}

#[primitive("treesit-language-abi-version")]
fn language_version(vm: &mut Vm, language: OrNil) -> Result<Option<u32>> {
    let language = vm.check(language)?;
    Ok(find(vm, language)?.ok().map(Language::version))
}
