//! Doc strings, which compiled files and Emacs's DOC file hold until they are asked for.

use lisp_notation::{external_bytes, external_documentation};
use lisp_vm::*;
use std::io::{BufRead, BufReader, Seek, SeekFrom};
use std::os::unix::ffi::OsStrExt;

fn read(name: LispString) -> Vec<u8> {
    std::fs::read(std::ffi::OsStr::from_bytes(&external_bytes(name))).unwrap_or_default()
}

/// The bytes of a file from an offset up to the separator that ends a doc string.
fn read_entry(name: LispString, offset: u64) -> std::io::Result<Vec<u8>> {
    let (mut file, mut entry) =
        (std::fs::File::open(std::ffi::OsStr::from_bytes(&external_bytes(name)))?, Vec::new());
    file.seek(SeekFrom::Start(offset))?;
    BufReader::new(file).read_until(0x1F, &mut entry).map(|_| entry)
}

state! {
    /// The name of the DOC file that was indexed last.
    INDEXED_FILE: Option<LispString>;
    /// Where each entry's text starts in that, by its kind and name.
    INDEX: Option<HashTable>;
}

fn doc_file(vm: &mut Vm) -> Result<LispString> {
    let parts = [var!(vm, "doc-directory"), value!(vm, "DOC")];
    lisp_data::concat(vm, &parts)
}

fn index(vm: &mut Vm, file: LispString, contents: &[u8]) -> Result<HashTable> {
    let index = HashTable::new(vm, TableTest::Equal, None, 0)?;
    // Of two entries for a name, the first counts.
    for start in memchr::memrchr_iter(0x1F, contents).map(|at| at + 1) {
        let end = start + memchr::memchr(b'\n', &contents[start..]).unwrap_or(0);
        let header = vm.string_of_bytes(&contents[start..end], false);
        index.put(vm, header.into(), Value::natural(end + 1))?;
    }
    INDEXED_FILE.set(vm, (!contents.is_empty()).then_some(file));
    INDEX.set(vm, Some(index));
    Ok(index)
}

/// The entry for a built-in function or variable in the DOC file.
fn built_in(vm: &mut Vm, kind: char, name: &str) -> Result<Value> {
    let file = doc_file(vm)?;
    let index = match INDEX.get(vm).filter(|_| INDEXED_FILE.get(vm).is_some_and(|own| own.same_text(file))) {
        Some(index) => index,
        None => index(vm, file, &read(file))?,
    };
    let header = vm.string_of_bytes(format!("{kind}{name}").as_bytes(), false);
    let start = index.get(vm, header.into())?.and_then(Value::as_natural);
    let entry = start.and_then(|start| read_entry(file, start as u64).ok());
    Ok(entry.map_or(NIL, |entry| external_documentation(vm, &entry)))
}

#[primitive("documentation-stringp")]
fn is_documentation(object: Value) -> bool {
    object.is_string() || object.is_fixnum() || object.car_safe().is_string() && object.cdr_safe().is_fixnum()
}

#[primitive("internal--fetch-documentation")]
fn fetch(vm: &mut Vm, reference: Value, raw: bool) -> Result<Value> {
    let text = match reference.car_safe().as_string().zip(reference.cdr_safe().as_fixnum()) {
        Some((file, at)) => {
            let directory = var!(vm, "lisp-directory");
            read_entry(lisp_system::expand_file_name(vm, file, directory)?, at.unsigned_abs())
                .ok()
                .filter(|entry| !entry.is_empty())
                .map_or(NIL, |entry| external_documentation(vm, &entry))
        }
        None if reference.is_fixnum() => NIL,
        None => lisp_control::eval(vm, reference, None)?,
    };
    if raw || !text.is_string() { Ok(text) } else { call!(vm, "substitute-command-keys", text) }
}

#[primitive("documentation")]
fn documentation(vm: &mut Vm, function: Value, raw: bool) -> Result<Value> {
    let (declared, definition) =
        (get!(vm, function, "function-documentation"), vm.indirect_function(function));
    let reference = match definition {
        _ if declared.is_non_nil() => declared,
        NIL => return Err(signal!(vm, "void-function", function)),
        _ => call!(
            vm,
            "function-documentation",
            if vm.eq(definition.car_safe(), sym::MACRO.into()) { definition.cdr_safe() } else { definition }
        )?,
    };
    fetch(vm, reference, raw)
}

#[primitive("internal-subr-documentation")]
fn primitive_documentation(vm: &mut Vm, function: Value) -> Result<Value> {
    if let Some(native) = NativeFunction::of(function) {
        return fetch(vm, native.closure.slots().try_get(Closure::DOCUMENTATION).unwrap_or(NIL), true);
    } else if let Some(foreign) = vm.as_foreign_function(function) {
        return Ok(foreign.fields.get(ForeignFunction::DOCUMENTATION));
    }
    function.as_subr().map_or(Ok(T), |subr| built_in(vm, 'F', subr.primitive().name))
}

#[primitive("documentation-property")]
fn documentation_property(vm: &mut Vm, symbol: Symbol, property: Value, raw: bool) -> Result<Value> {
    let mut reference = symbol.get(vm, property);
    if property == sym!(vm, "variable-documentation") {
        let base = symbol.resolve_alias(vm);
        reference = reference.or(base.get(vm, property));
        if reference.is_fixnum() {
            reference = built_in(vm, 'V', &base.name(vm).to_text())?;
        }
    }
    fetch(vm, reference, raw)
}

/// Notes where the file's entries are, and the C files that it speaks of.
#[primitive("Snarf-documentation")]
fn snarf(vm: &mut Vm, name: LispString) -> Result<()> {
    const OTHER_SYSTEMS: [&str; 10] =
        ["android", "cygw32", "dos", "haiku", "macfont", "msdos", "ns", "pgtk", "w16", "w32"];
    let file = doc_file(vm)?;
    let contents = read(file);
    index(vm, file, &contents)?;
    let text = String::from_utf8_lossy(&contents);
    let sources = text.split("\x1FS").skip(1).filter_map(|section| section.lines().next());
    let ours = sources.filter(|source| !OTHER_SYSTEMS.iter().any(|system| source.starts_with(system)));
    let mut names = ListBuilder::default();
    for source in ours {
        let name = vm.string(source);
        names.push(vm, name);
    }
    set_var!(vm, "build-files", names.finish())?;
    set_var!(vm, "internal-doc-file-name", name)
}
