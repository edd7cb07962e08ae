//! Loading files and buffers, and features.

use crate::files::{failure, name_of, path};
use crate::names::{delegate, expand_file_name, find_handler, is_absolute};
use lisp_control::{eval_expanded, eval_text};
use lisp_notation::{Reader, Text};
use lisp_text::source_file;
use lisp_vm::*;
use nix::errno::Errno;
use nix::unistd::{AccessFlags, eaccess};

state! {
    LOADS_IN_PROGRESS: Value;
}

pub(crate) fn define_variables(vm: &mut Vm) {
    for name in [
        "load-path",
        "load-file-name",
        "load-true-file-name",
        "load-in-progress",
        "load-history",
        "load-prefer-newer",
        "after-load-alist",
        "current-load-list",
    ] {
        vm.define_variable(name, NIL);
    }
    let lists = [
        ("load-suffixes", list!(vm, ".elc", ".el")),
        ("load-file-rep-suffixes", list!(vm, "")),
        ("features", list!(vm, sym!(vm, "emacs"))),
    ];
    lists
        .into_iter()
        .for_each(|(name, value)| vm.define_variable(name, value).set_special(vm, name != "features"));
}

/// Runs `body`, unless `name` is in progress so many times over that it must be a cycle.
fn unless_recursive<T>(
    vm: &mut Vm,
    name: LispString,
    body: impl FnOnce(&mut Vm) -> Result<T>,
) -> Option<Result<T>> {
    const MOST_NESTED: usize = 3;
    let outer = LOADS_IN_PROGRESS.get(vm);
    (outer.items().filter_map(Value::as_string).filter(|other| other.same_text(name)).count() <= MOST_NESTED)
        .then_some(())?;
    LOADS_IN_PROGRESS.set(vm, vm.cons(name, outer));
    let result = body(vm);
    LOADS_IN_PROGRESS.set(vm, outer);
    Some(result)
}

#[primitive("get-load-suffixes")]
fn load_suffixes(vm: &mut Vm) -> Result<Value> {
    let mut all = ListBuilder::default();
    for suffix in var!(vm, "load-suffixes").items() {
        for representation in var!(vm, "load-file-rep-suffixes").items() {
            let joined = call!(vm, "concat", suffix, representation)?;
            all.push(vm, joined);
        }
    }
    Ok(all.finish())
}

fn locate(
    vm: &mut Vm,
    name: LispString,
    directories: Value,
    suffixes: Value,
    predicate: Value,
    newest: bool,
) -> Result<Option<LispString>> {
    let (absolute, suffixes, operation) =
        (is_absolute(vm, name), suffixes.or(list!(vm, "")), quote!(vm, "file-exists-p"));
    let access =
        predicate.as_natural().map_or(AccessFlags::R_OK, |bits| AccessFlags::from_bits_truncate(bits as i32));
    for directory in if absolute || directories.is_nil() { vm.cons(NIL, NIL) } else { directories }.items() {
        // Most directories on a path are plain and absolute, and need none of `expand-file-name`.
        let is_plain = |text: LispString| {
            !text.is_empty()
                && !text.bytes(vm).starts_with(b".")
                && !text.bytes(vm).windows(2).any(|pair| matches!(pair, b"/." | b"//" | b"/:"))
        };
        let stem = match directory.as_string().filter(|&directory| {
            directory.bytes(vm).starts_with(b"/") && is_plain(directory) && is_plain(name)
        }) {
            Some(directory) => name_of(vm, path(directory).join(path(name))),
            None => expand_file_name(vm, name, directory)?,
        };
        let (handled, mut best) = (absolute && find_handler(vm, stem, operation)?.is_some(), None);
        for suffix in suffixes.items() {
            let mut file = path(stem).into_os_string();
            file.push(path(vm.check(suffix)?));
            let data = std::fs::metadata(&file).ok();
            let is_found = match predicate {
                NIL | T if handled => call!(vm, "file-readable-p", name_of(vm, &file))?.is_non_nil(),
                _ if predicate.is_nil() || predicate == T || predicate.is_fixnum() => {
                    data.as_ref().is_some_and(|data| !data.is_dir()) && eaccess(&*file, access).is_ok()
                }
                _ => call!(vm, predicate, name_of(vm, &file)).map(|verdict| {
                    verdict == sym!(vm, "dir-ok")
                        || verdict.is_non_nil() && !data.as_ref().is_some_and(|data| data.is_dir())
                })?,
            };
            let time = data.and_then(|data| data.modified().ok());
            if is_found && best.as_ref().is_none_or(|(other, _)| time > *other) {
                best = Some((time, file));
                if !newest {
                    break;
                }
            }
        }
        if let Some((_, file)) = best {
            return Ok(Some(name_of(vm, file)));
        }
    }
    Ok(None)
}

#[primitive("locate-file-internal")]
fn locate_file(
    vm: &mut Vm,
    name: LispString,
    directories: Value,
    suffixes: OrNil,
    predicate: OrNil,
) -> Result<Option<LispString>> {
    locate(vm, name, directories, suffixes, predicate, false)
}

fn locate_library(
    vm: &mut Vm,
    name: LispString,
    no_suffix: bool,
    must_suffix: bool,
) -> Result<Option<LispString>> {
    let is_explicit = name.bytes(vm).contains(&b'/')
        || name.bytes(vm).ends_with(b".el")
        || name.bytes(vm).ends_with(b".elc");
    let mut suffixes = if no_suffix { NIL } else { load_suffixes(vm)? };
    if !no_suffix && (!must_suffix || is_explicit) {
        let bare = var!(vm, "load-file-rep-suffixes");
        suffixes = vm.list_of(suffixes.items().chain(bare.items()));
    }
    let (directories, newest) = (var!(vm, "load-path"), var!(vm, "load-prefer-newer").is_non_nil());
    if name.is_empty() { Ok(None) } else { locate(vm, name, directories, suffixes, NIL, newest) }
}

/// Runs `body`, and enters what it defines in `load-history` under `file`.
fn recording(vm: &mut Vm, file: Value, body: impl FnOnce(&mut Vm) -> Result<()>) -> Result<()> {
    vm.with_bindings(|vm| {
        bind!(vm, "current-load-list", vm.cons(file, NIL))?;
        // Expanding a top-level `(defvar X)` adds to this, for the rest of the file only.
        bind!(vm, "macroexp--dynvars", var!(vm, "macroexp--dynvars"))?;
        body(vm)?;
        let entry = var!(vm, "current-load-list").items().fold(NIL, |reversed, item| vm.cons(item, reversed));
        let others = var!(vm, "load-history").items().filter(|other| {
            !other
                .car_safe()
                .as_string()
                .zip(file.as_string())
                .map_or(other.car_safe() == file, |(a, b)| a.same_text(b))
        });
        set_var!(vm, "load-history", cons!(vm, entry, vm.list_of(others)))
    })
}

fn is_lexical(text: &[u8]) -> bool {
    source_file::first_line_setting(text, "lexical-binding").is_some_and(|value| value != "nil")
}

fn load_contents(vm: &mut Vm, file: LispString, bytes: &[u8], compiled: bool) -> Result<()> {
    let text = if compiled { Ok(source_file::decode_utf8(bytes)) } else { source_file::decode(bytes) };
    let text = text
        .map_err(|coding| vm.error(format!("Unsupported coding system `{coding}' in {}", file.to_text())))?;
    let lexical = is_lexical(&text);
    recording(vm, file.into(), |vm| {
        bind!(vm, "load-file-name", file)?;
        bind!(vm, "load-true-file-name", file)?;
        bind!(vm, "load-in-progress", T)?;
        bind!(vm, "lexical-binding", lexical)?;
        if compiled {
            return eval_text(vm, Text::new(&text, true), lexical, Vm::eval);
        }
        let index = vm.source_file_index(&file.to_text());
        eval_text(vm, Text::of_file(&text, index), lexical, eval_expanded)
    })
}

#[primitive("load")]
fn load(
    vm: &mut Vm,
    name: LispString,
    no_error: OrNil,
    no_message: OrNil,
    no_suffix: OrNil,
    must_suffix: OrNil,
) -> Result<Value> {
    delegate!(vm, "load", [name], name, no_error, no_message, no_suffix, must_suffix);
    let expanded = if name.bytes(vm).contains(&b'$') {
        call!(vm, "substitute-in-file-name", name).and_then(|name| vm.check(name))?
    } else {
        name
    };
    let Some(file) = locate_library(vm, expanded, no_suffix.is_non_nil(), must_suffix.is_non_nil())? else {
        return if no_error.is_nil() {
            Err(failure(vm, "Cannot open load file", Errno::ENOENT, &[name]))
        } else {
            Ok(NIL)
        };
    };
    // Compressed source needs no handler here: reading it into a buffer unpacks it.
    if !file.bytes(vm).ends_with(b".el.gz") {
        delegate!(vm, "load", [file], file, no_error, no_message, T);
    }
    let bytes =
        std::fs::read(path(file)).map_err(|error| failure(vm, "Cannot open load file", error, &[name]))?;
    let (compiled, source_loader) = (
        bytes.starts_with(b";ELC") || file.bytes(vm).ends_with(b".elc"),
        var!(vm, "load-source-file-function"),
    );
    let is_quiet = no_message.is_non_nil() && var!(vm, "force-load-messages").is_nil();
    if file.bytes(vm).ends_with(b".elc")
        && var!(vm, "load-prefer-newer").is_nil()
        && !lisp_control::IS_BOOTING.get(vm)
    {
        let (source, time) = (path(file).with_extension("el"), |path| {
            std::fs::metadata(path).and_then(|data| data.modified()).ok()
        });
        if time(source.clone()) > time(path(file)) && is_quiet {
            call!(
                vm,
                "message",
                "Source file `%s' newer than byte-compiled file; using older file",
                name_of(vm, source)
            )?;
        }
    }
    let body = |vm: &mut Vm| {
        bind!(vm, "lexical-binding", NIL)?;
        bind!(vm, "lread--unescaped-character-literals", NIL)?;
        if !compiled && source_loader.is_non_nil() {
            let result = call!(vm, source_loader, file, file, no_error.is_non_nil(), is_quiet)?;
            if var!(vm, "lread--unescaped-character-literals").is_non_nil() {
                call!(
                    vm,
                    "message",
                    "Loading `%s': %s",
                    file,
                    call!(vm, "byte-run--unescaped-character-literals-warning")?
                )?;
            }
            return Ok(result);
        } else if !is_quiet {
            call!(
                vm,
                "message",
                if compiled { "Loading %s..." } else { "Loading %s (source)..." },
                if compiled { name } else { file }
            )?;
        }
        load_contents(vm, file, &bytes, compiled)?;
        let after = sym!(vm, "do-after-load-evaluation");
        after.function(vm).non_nil().map_or(Ok(NIL), |_| call!(vm, after, file)).map(|_| T)
    };
    unless_recursive(vm, file, |vm| vm.with_bindings(body))
        .unwrap_or_else(|| Err(vm.error_about("Recursive load", &[file.into()])))
}

/// Evaluates the forms in a range of a buffer. They are read from a copy, so they may edit the buffer.
fn eval_range(
    vm: &mut Vm,
    buffer: Buffer,
    range: std::ops::Range<usize>,
    printer: Value,
    file: Value,
    read: Value,
) -> Result<()> {
    let (text, read) = (buffer.substring(vm, range.clone(), false), read.or(var!(vm, "load-read-function")));
    let bytes = lisp_notation::external_bytes(text);
    let bytes = if text.is_multibyte() { text.to_bytes().into() } else { source_file::decode_utf8(&bytes) };
    let mut reader = Reader::new(file.as_string().map_or(Text::new(&bytes, true), |file| {
        Text::of_file(&bytes, vm.source_file_index(&file.to_text()))
    }));
    let (is_custom, lexical) =
        (read.is_non_nil() && read != sym!(vm, "read"), var!(vm, "lexical-binding").is_non_nil());
    let (environment, is_compiled) = (
        vm.empty_environment(lexical),
        file.as_string().is_some_and(|file| file.bytes(vm).ends_with(b".elc")),
    );
    bind!(vm, "standard-output", printer.or(var!(vm, "standard-output")))?;
    vm.in_environment(environment, |vm| {
        loop {
            reader.skip_blanks(vm)?;
            let start = range.start + reader.offset();
            let Some(mut form) = reader.read_next(vm)? else { return Ok(()) };
            if is_custom {
                let own = vm.in_buffer(buffer, |vm| {
                    let point = buffer.point();
                    buffer.goto(vm, start);
                    call!(vm, read, buffer).inspect(|_| buffer.goto(vm, point))
                })?;
                vm.copy_positions(std::mem::replace(&mut form, own), own);
            }
            let value = vm.at_top_level(reader.start(), |vm| {
                if is_compiled { vm.eval(form) } else { eval_expanded(vm, form) }
            })?;
            if printer.is_non_nil() {
                call!(vm, "print", value)?;
            }
        }
    })
}

#[primitive("eval-buffer")]
fn eval_buffer(
    vm: &mut Vm,
    buffer: OrNil,
    printer: OrNil,
    file: OrNil,
    _unibyte: OrNil,
    _allow_print: OrNil,
) -> Result<()> {
    let buffer = lisp_buffer::live_buffer(vm, buffer)?;
    let file = file.or(sym!(vm, "buffer-file-name").value_in(vm, buffer));
    recording(vm, file, |vm| {
        bind!(vm, "eval-buffer-list", cons!(vm, buffer, var!(vm, "eval-buffer-list")))?;
        bind!(vm, "lexical-binding", is_lexical(buffer.bytes(vm, buffer.start()..buffer.end())))?;
        vm.in_buffer(vm.buffer(), |vm| {
            eval_range(vm, buffer, buffer.start()..buffer.end(), printer, file, NIL)
        })
    })
}

#[primitive("eval-region")]
fn eval_region(vm: &mut Vm, start: Value, end: Value, printer: OrNil, read: OrNil) -> Result<()> {
    let (buffer, range) = (vm.buffer(), lisp_buffer::region::range(vm, start, end)?);
    vm.with_bindings(|vm| {
        bind!(vm, "eval-buffer-list", cons!(vm, buffer, var!(vm, "eval-buffer-list")))?;
        let file = var!(vm, "buffer-file-name");
        bind!(vm, "current-load-list", vm.cons(file, NIL))?;
        bind!(vm, "macroexp--dynvars", var!(vm, "macroexp--dynvars"))?;
        vm.in_buffer(buffer, |vm| eval_range(vm, buffer, range, printer, NIL, read))
    })
}

#[primitive("featurep")]
fn featurep(vm: &mut Vm, feature: Symbol, subfeature: Option<Value>) -> Result<bool> {
    let provided = var!(vm, "features").contains(feature);
    let Some(subfeature) = subfeature.filter(|_| provided) else { return Ok(provided) };
    get!(vm, feature, "subfeatures")
        .items()
        .try_fold(false, |found, other| Ok(found || vm.equal(other, subfeature)?))
}

#[primitive("provide")]
fn provide(vm: &mut Vm, feature: Symbol, subfeatures: Option<Value>) -> Result<Symbol> {
    if let Some(subfeatures) = subfeatures {
        vm.car(subfeatures)?;
        put!(vm, feature, "subfeatures", subfeatures);
    }
    if !featurep(vm, feature, None)? {
        set_var!(vm, "features", cons!(vm, feature, var!(vm, "features")))?;
    }
    let entry = cons!(vm, sym!(vm, "provide"), feature);
    vm.note_definition(entry);
    var!(vm, "after-load-alist")
        .assq(feature)
        .map_or(NIL, Cons::cdr)
        .items()
        .try_for_each(|function| vm.funcall(function, &[]).map(drop))?;
    Ok(feature)
}

#[primitive("require")]
fn require(
    vm: &mut Vm,
    feature: Symbol,
    file: Option<LispString>,
    no_error: OrNil,
) -> Result<Option<Symbol>> {
    let (name, defined, require) = (feature.name(vm), var!(vm, "current-load-list"), sym!(vm, "require"));
    if var!(vm, "load-in-progress").is_non_nil()
        && !defined.items().any(|entry| entry.car_safe() == require && entry.cdr_safe() == feature)
    {
        let entry = vm.cons(require, feature);
        vm.note_definition(entry);
    }
    if featurep(vm, feature, None)? {
        return Ok(Some(feature));
    }
    let (must_suffix, file) = (file.is_none(), file.unwrap_or(name));
    if no_error.is_nil()
        && var!(vm, "internal--library-features").contains(feature)
        && locate_library(vm, file, false, must_suffix)?.is_none()
    {
        let reason = "It is part of Emacs's Lisp library, which is not loaded: install Emacs 30, or set SPOOR_LISP_DIR to its lisp folder";
        return Err(signal!(vm, "file-missing", "Cannot open load file", reason, file));
    }
    let loaded = unless_recursive(vm, name, |vm| load(vm, file, no_error, T, NIL, must_suffix.into()))
        .unwrap_or_else(|| Err(vm.error(format!("Recursive ‘require’ for feature ‘{}’", name.to_text()))))?;
    if loaded.is_non_nil() && !featurep(vm, feature, None)? {
        bail!(
            vm,
            "Loading file {} failed to provide feature ‘{}’",
            var!(vm, "load-history").car_safe().car_safe().as_string().unwrap_or(file).to_text(),
            name.to_text()
        );
    }
    Ok(loaded.non_nil().map(|_| feature))
}
