//! Loading files, and features.

use lisp_syntax::{Reader, Streams, Text, external_bytes, external_string};
use lisp_text::source_file;
use lisp_vm::{LispString, NIL, Result, Signal, Symbol, T, Value, Vm, primitive, sym};
use std::ffi::OsString;
use std::io;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Component, Path, PathBuf};

pub(crate) fn define_variables(vm: &mut Vm) {
    for name in [
        "load-path",
        "load-file-name",
        "load-true-file-name",
        "load-in-progress",
        "load-history",
        "load-prefer-newer",
        "after-load-alist",
    ] {
        vm.define_variable(name, NIL);
    }
    let suffixes = [".elc", ".el"].map(|suffix| vm.string(suffix).into());
    let suffixes = vm.list(&suffixes);
    vm.define_variable("load-suffixes", suffixes);
    let emacs = vm.intern("emacs");
    let features = vm.cons(emacs, NIL);
    vm.define_variable("features", features).set_special(vm, false);
    let directory = std::env::current_dir().unwrap_or_default().join("");
    let directory = external_string(vm, directory.as_os_str().as_bytes());
    vm.define_variable("default-directory", directory);
    vm.define_error("file-error", "File error", "error");
    vm.define_error("file-missing", "File is missing", "file-error");
    vm.define_error("permission-denied", "Cannot access file or directory", "file-error");
}

/// The files being loaded, and the features being required, outermost first.
#[derive(Default)]
struct InProgress(Vec<OsString>);

/// Runs `body`, unless `name` is in progress so many times over that it must be a cycle.
fn unless_recursive<T>(
    vm: &mut Vm,
    name: OsString,
    body: impl FnOnce(&mut Vm) -> Result<T>,
) -> Option<Result<T>> {
    const MOST_NESTED: usize = 3;
    let in_progress = &mut vm.extension::<InProgress>().0;
    (in_progress.iter().filter(|other| **other == name).count() <= MOST_NESTED).then_some(())?;
    in_progress.push(name);
    let result = body(vm);
    vm.extension::<InProgress>().0.pop();
    Some(result)
}

fn path_of(name: LispString) -> PathBuf {
    let path = PathBuf::from(OsString::from_vec(external_bytes(name)));
    path.strip_prefix("~").ok().zip(std::env::home_dir()).map(|(rest, home)| home.join(rest)).unwrap_or(path)
}

/// `path` from `default-directory`, without `.` and `..`.
fn absolute(vm: &mut Vm, path: &Path) -> PathBuf {
    let directory =
        sym!(vm, "default-directory").value_or_nil(vm).as_string().map(path_of).unwrap_or_default();
    let mut normal = PathBuf::new();
    for component in directory.join(path).components() {
        if component == Component::ParentDir {
            normal.pop();
        } else {
            normal.push(component);
        }
    }
    normal
}

pub fn absolute_file_name(vm: &mut Vm, name: LispString) -> LispString {
    let path = absolute(vm, &path_of(name));
    external_string(vm, path.as_os_str().as_bytes())
}

fn locate(vm: &mut Vm, name: LispString, no_suffix: bool, must_suffix: bool) -> Result<Option<PathBuf>> {
    let (file, mut suffixes) = (path_of(name), Vec::new());
    if !no_suffix {
        for suffix in sym!(vm, "load-suffixes").value_or_nil(vm).items() {
            suffixes.push(path_of(vm.check(suffix)?));
        }
    }
    let is_explicit =
        name.bytes().contains(&b'/') || file.extension().is_some_and(|end| end == "el" || end == "elc");
    if no_suffix || !must_suffix || is_explicit {
        suffixes.push(PathBuf::new());
    }
    let prefer_newer = sym!(vm, "load-prefer-newer").value_or_nil(vm).is_non_nil();
    let directories = sym!(vm, "load-path").value_or_nil(vm);
    let directories =
        if file.is_absolute() || directories.is_nil() { vm.cons(NIL, NIL) } else { directories };
    for directory in directories.items().filter(|_| !name.is_empty()) {
        let stem = absolute(vm, &directory.as_string().map(path_of).unwrap_or_default().join(&file));
        let candidates = suffixes
            .iter()
            .map(|suffix| PathBuf::from(OsString::from_iter([stem.as_os_str(), suffix.as_os_str()])));
        let found =
            candidates.filter_map(|path| Some((path.metadata().ok().filter(|data| !data.is_dir())?, path)));
        let age = |data: &std::fs::Metadata| std::cmp::Reverse(data.modified().ok().filter(|_| prefer_newer));
        if let Some((_, path)) = found.min_by_key(|(data, _)| age(data)) {
            return Ok(Some(path));
        }
    }
    Ok(None)
}

fn cannot_open(vm: &mut Vm, error: io::ErrorKind, name: LispString) -> Signal {
    let (symbol, reason) = match error {
        io::ErrorKind::NotFound => ("file-missing", "No such file or directory".to_owned()),
        io::ErrorKind::PermissionDenied => ("permission-denied", "Permission denied".to_owned()),
        other => ("file-error", other.to_string()),
    };
    let data = [vm.string("Cannot open load file"), vm.string(&reason), name].map(Value::from);
    vm.signal_named(symbol, &data)
}

/// Evaluates a top-level form with its macros expanded first. The parts of a `progn` count as top-level.
fn eval_expanded(vm: &mut Vm, form: Value) -> Result<Value> {
    let form = expand_eagerly(vm, |vm| vm.macroexpand(form, NIL))?;
    if form.car_safe() == sym::PROGN && !vm.native_stack_is_full() {
        return form.cdr_safe().items().try_fold(NIL, |_, form| eval_expanded(vm, form));
    }
    let form = expand_eagerly(vm, |vm| vm.macroexpand_all(form, NIL))?;
    vm.eval(form)
}

fn expand_eagerly(vm: &mut Vm, expand: impl FnOnce(&mut Vm) -> Result<Value>) -> Result<Value> {
    vm.handling(sym::ERROR, |vm| vm.in_current_dialect(expand))?.or_else(|error| {
        let mut text = b"Eager macro-expansion failure: ".to_vec();
        lisp_syntax::print_to_bytes(vm, &mut text, error, true)?;
        let message = vm.string_of_bytes(&text, !text.is_ascii());
        Err(vm.signal_with(sym::ERROR, &[message.into()]))
    })
}

fn eval_text(
    vm: &mut Vm,
    text: Text,
    lexical: bool,
    eval: fn(&mut Vm, Value) -> Result<Value>,
) -> Result<()> {
    let (environment, mut reader) = (vm.empty_environment(lexical), Reader::new(text));
    vm.in_environment(environment, |vm| {
        while let Some(form) = reader.read_next(vm)? {
            eval(vm, form)?;
        }
        Ok(())
    })
}

/// Evaluates lexically bound source that is part of the program. Its macros expand only when they are needed.
pub fn load_embedded(vm: &mut Vm, source: &str) -> Result<()> {
    eval_text(vm, Text::new(source.as_bytes(), true), true, Vm::eval)
}

fn load_contents(vm: &mut Vm, file: LispString, bytes: &[u8]) -> Result<()> {
    let compiled = bytes.starts_with(b";ELC");
    let text = if compiled { Ok(source_file::decode_utf8(bytes)) } else { source_file::decode(bytes) };
    let text = text
        .map_err(|coding| vm.error(format!("Unsupported coding system `{coding}' in {}", file.to_text())))?;
    let lexical =
        source_file::first_line_setting(&text, "lexical-binding").is_some_and(|value| value != "nil");
    vm.with_bindings(|vm| {
        for (name, value) in [
            ("load-file-name", file.into()),
            ("load-true-file-name", file.into()),
            ("load-in-progress", T),
            ("lexical-binding", lexical.into()),
        ] {
            let variable = vm.intern(name);
            vm.bind(variable, value)?;
        }
        if compiled {
            return eval_text(vm, Text::new(&text, true), lexical, Vm::eval);
        }
        let index = vm.source_file_index(&file.to_text());
        eval_text(vm, Text::of_file(&text, index), lexical, eval_expanded)
    })?;
    let (history, entry) = (sym!(vm, "load-history"), vm.cons(file, NIL));
    let entries = vm.cons(entry, history.value_or_nil(vm));
    history.set(vm, entries)
}

#[primitive("load")]
fn load(
    vm: &mut Vm,
    name: LispString,
    no_error: Option<Value>,
    no_message: Option<Value>,
    no_suffix: Option<Value>,
    must_suffix: Option<Value>,
) -> Result<bool> {
    let found = locate(vm, name, no_suffix.is_some(), must_suffix.is_some())?.ok_or(io::ErrorKind::NotFound);
    let (bytes, path) =
        match found.and_then(|path| Ok((std::fs::read(&path).map_err(|error| error.kind())?, path))) {
            Ok(found) => found,
            Err(_) if no_error.is_some() => return Ok(false),
            Err(error) => return Err(cannot_open(vm, error, name)),
        };
    let file = external_string(vm, path.as_os_str().as_bytes());
    if no_message.is_none() && sym!(vm, "inhibit-message").value_or_nil(vm).is_nil() {
        let text = match bytes.starts_with(b";ELC") {
            true => format!("Loading {}...", name.to_text()),
            false => format!("Loading {} (source)...", file.to_text()),
        };
        vm.extension::<Streams>().message(text.as_bytes());
    }
    unless_recursive(vm, path.into(), |vm| load_contents(vm, file, &bytes))
        .unwrap_or_else(|| Err(vm.error_about("Recursive load", &[file.into()])))
        .map(|()| true)
}

#[primitive("featurep")]
fn featurep(vm: &mut Vm, feature: Symbol, subfeature: Option<Value>) -> Result<bool> {
    let provided = sym!(vm, "features").value_or_nil(vm).items().any(|other| other == feature);
    let Some(subfeature) = subfeature.filter(|_| provided) else { return Ok(provided) };
    let property = sym!(vm, "subfeatures");
    feature
        .get(vm, property)
        .items()
        .try_fold(false, |found, other| Ok(found || vm.equal(other, subfeature)?))
}

#[primitive("provide")]
fn provide(vm: &mut Vm, feature: Symbol, subfeatures: Option<Value>) -> Result<Symbol> {
    if let Some(subfeatures) = subfeatures {
        vm.car(subfeatures)?;
        let property = sym!(vm, "subfeatures");
        feature.put(vm, property, subfeatures);
    }
    if !featurep(vm, feature, None)? {
        let features = sym!(vm, "features");
        let all = vm.cons(feature, features.value_or_nil(vm));
        features.set(vm, all)?;
    }
    let waiting =
        sym!(vm, "after-load-alist").value_or_nil(vm).items().find(|entry| entry.car_safe() == feature);
    waiting.unwrap_or(NIL).items().skip(1).try_for_each(|function| vm.funcall(function, &[]).map(drop))?;
    Ok(feature)
}

#[primitive("require")]
fn require(
    vm: &mut Vm,
    feature: Symbol,
    file: Option<LispString>,
    no_error: Option<Value>,
) -> Result<Option<Symbol>> {
    if featurep(vm, feature, None)? {
        return Ok(Some(feature));
    }
    let (name, must_suffix) = (feature.name(vm).to_text(), file.is_none().then_some(T));
    let file = file.unwrap_or(feature.name(vm));
    let in_library =
        sym!(vm, "internal--library-features").value_or_nil(vm).items().any(|other| other == feature);
    if in_library && no_error.is_none() && locate(vm, file, false, must_suffix.is_some())?.is_none() {
        let reason = "It is part of Emacs's Lisp library, which is needed for this and is not loaded";
        let data = [vm.string("Cannot open load file"), vm.string(reason), file].map(Value::from);
        return Err(vm.signal_named("file-missing", &data));
    }
    let loaded =
        unless_recursive(vm, name.as_ref().into(), |vm| load(vm, file, no_error, Some(T), None, must_suffix))
            .unwrap_or_else(|| Err(vm.error(format!("Recursive ‘require’ for feature ‘{name}’"))))?;
    if loaded && !featurep(vm, feature, None)? {
        let file =
            sym!(vm, "load-history").value_or_nil(vm).car_safe().car_safe().as_string().unwrap_or(file);
        return Err(vm.error(format!("Loading file {} failed to provide feature ‘{name}’", file.to_text())));
    }
    Ok(loaded.then_some(feature))
}
