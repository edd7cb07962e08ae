//! Reading files into buffers and writing them out, and the record of the visited file.

use crate::annotations::Annotated;
use crate::files::{File, failure, metadata, path, refuse_existing};
use crate::locks;
use crate::names::delegate;
use crate::time::Time;
use lisp_buffer::edit::{self, Insertion};
use lisp_buffer::region;
use lisp_coding::Coding;
use lisp_vm::*;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};

/// Calls a function of the library, unless it is not defined.
fn call_library(vm: &mut Vm, name: &str, args: &[Value]) -> Result<Option<Value>> {
    let function = vm.intern(name);
    function.function(vm).non_nil().map(|_| vm.funcall(function, args)).transpose()
}

fn read(name: LispString, start: u64, end: u64) -> io::Result<Vec<u8>> {
    let mut file = std::fs::File::open(path(name))?;
    if start > 0 {
        file.seek(SeekFrom::Start(start))?;
    }
    let mut bytes =
        Vec::with_capacity(file.metadata()?.len().min(end.saturating_sub(start)).min(1 << 30) as usize);
    file.take(end.saturating_sub(start)).read_to_end(&mut bytes).map(|_| bytes)
}

/// The coding system that the settings, the contents or the name of a file call for.
fn coding_for_reading(vm: &mut Vm, name: LispString, bytes: &[u8], args: [Value; 4]) -> Result<Value> {
    const HEAD: usize = 1024;
    const TAIL: usize = 3072;
    let (mut coding, finder) = (var!(vm, "coding-system-for-read"), var!(vm, "set-auto-coding-function"));
    if coding.is_nil() && finder.is_non_nil() && !bytes.is_empty() {
        let (sample, work) = (
            [
                &bytes[..bytes.len().min(HEAD)],
                &bytes[bytes.len().saturating_sub(TAIL).max(HEAD).min(bytes.len())..],
            ]
            .concat(),
            value!(vm, " *code-converting-work*"),
        );
        // Emacs reads a file into an empty buffer in place, so then no other one is left behind.
        let is_temporary = vm.buffer().limit() == 1 && call!(vm, "get-buffer", work)?.is_nil();
        let work = lisp_buffer::create_buffer(vm, work, true)?;
        coding = vm.in_buffer(work, |vm| {
            work.narrow(vm, 1..work.limit());
            edit::splice(vm, 1..work.limit(), &Insertion::NOTHING);
            region::set_multibyte(vm, NIL)?;
            edit::splice(vm, 1..1, &Insertion::of_bytes(&sample, false));
            let found = call!(vm, finder, name, sample.len());
            // Commands that search every buffer must not find the file here.
            work.narrow(vm, 1..work.limit());
            vm.in_buffer(work, |vm| {
                edit::splice(vm, 1..work.limit(), &Insertion::NOTHING);
                found
            })
        })?;
        if is_temporary {
            call!(vm, "kill-buffer", work)?;
        }
    }
    if coding.is_nil() {
        coding = call!(
            vm,
            "find-operation-coding-system",
            sym!(vm, "insert-file-contents"),
            name,
            args[0],
            args[1],
            args[2],
            args[3]
        )?
        .car_safe();
    }
    let coding = coding.or(sym!(vm, "undecided"));
    if vm.buffer().is_multibyte() { Ok(coding) } else { lisp_coding::without_text_conversion(vm, coding) }
}

fn note_visited_time(vm: &mut Vm, name: LispString) {
    let data = metadata(name, true).ok();
    let (time, size) = (
        value!(vm, data.as_ref().map(|data| Time::of_parts(data.mtime(), data.mtime_nsec()))),
        value!(vm, data.map(|data| data.size() as usize)),
    );
    vm.buffer().set_file_time(vm, time.or(Value::fixnum(-1)));
    vm.buffer().set_file_size(vm, size);
}

fn mark_saved(vm: &mut Vm, visited: LispString) -> Result<()> {
    vm.buffer().text().set_saved_tick(vm, vm.buffer().text().tick());
    set_var!(vm, "buffer-saved-size", vm.buffer().text().chars())?;
    set_var!(vm, "buffer-file-name", visited)
}

/// Makes the accessible text `new`, changing only what lies between the common start and end.
fn replace_middle(vm: &mut Vm, new: LispString) -> Result<std::ops::Range<usize>> {
    let (buffer, multibyte) = (vm.buffer(), vm.buffer().is_multibyte());
    let text = &if multibyte { new } else { lisp_data::string_make_unibyte(vm, new) }.to_bytes()[..];
    let old = buffer.bytes(vm, buffer.start()..buffer.end());
    let is_boundary =
        |at: usize| !multibyte || text.get(at).is_none_or(|&byte| lisp_text::encoding::is_lead(byte));
    let head = (0..=old.iter().zip(text).take_while(|(a, b)| a == b).count())
        .rfind(|&at| is_boundary(at))
        .unwrap_or(0);
    let tail =
        (0..=old[head..].iter().rev().zip(text[head..].iter().rev()).take_while(|(a, b)| a == b).count())
            .rfind(|&len| is_boundary(text.len() - len))
            .unwrap_or(0);
    let [start, end] = [buffer.start_offset() + head, buffer.end_offset() - tail]
        .map(|offset| buffer.position_of(vm, offset));
    let middle = Insertion::of_bytes(&text[head..text.len() - tail], multibyte);
    let after = buffer.limit() - end;
    edit::replace(vm, start..end, &middle).map(|()| start..buffer.limit().saturating_sub(after).max(start))
}

/// A place in a file, which may be given as a whole float.
#[derive(Clone, Copy)]
struct Offset(usize);

impl FromValue for Offset {
    fn from_value(vm: &Heap, value: Value) -> Result<Offset> {
        let whole = value
            .as_float()
            .filter(|float| *float >= 0.0 && float.fract() == 0.0)
            .map(|float| float as usize);
        value.as_natural().or(whole).map(Offset).ok_or_else(|| vm.wrong_type("file-offset", value))
    }
}

#[primitive("insert-file-contents")]
fn insert_file_contents(
    vm: &mut Vm,
    File(name): File,
    visit: OrNil,
    start: Option<Offset>,
    end: Option<Offset>,
    replace: OrNil,
) -> Result<Value> {
    let (buffer, [from, to]) =
        (vm.buffer(), [start, end].map(|bound| value!(vm, bound.map(|bound| bound.0))));
    if var!(vm, "buffer-read-only").is_non_nil() {
        edit::check_writable(vm, None)?;
    }
    delegate!(vm, "insert-file-contents", [name], name, visit, from, to, replace);
    if visit.is_non_nil() && from.or(to).is_non_nil() {
        bail!(vm, "Attempt to visit less than an entire file");
    } else if visit.is_non_nil() && replace.is_nil() && buffer.limit() > 1 {
        bail!(vm, "Cannot do file visiting in a non-empty buffer");
    }
    if start.is_some_and(|start| start.0 > 0)
        && metadata(name, true).is_ok_and(|data| !data.is_file() && !data.is_dir())
    {
        return Err(signal!(
            vm,
            "file-error",
            "cannot use a start position in a non-seekable file/device",
            name
        ));
    }
    let (bytes, error) =
        match read(name, start.map_or(0, |start| start.0 as u64), end.map_or(u64::MAX, |end| end.0 as u64)) {
            Ok(bytes) => (bytes, None),
            Err(error) if error.kind() == io::ErrorKind::IsADirectory => {
                return Err(failure(vm, "Read error", error, &[name]));
            }
            Err(error) if visit.is_nil() => return Err(failure(vm, "Opening input file", error, &[name])),
            Err(error) => (Vec::new(), Some(error)),
        };
    let coding = coding_for_reading(vm, name, &bytes, [visit, from, to, replace])?;
    let (text, used) = lisp_coding::decode(vm, &bytes, coding)?;
    if visit.is_non_nil()
        && buffer.limit() == 1
        && Coding::are_defined(vm)
        && Coding::named(vm, used)?.property(vm, ":for-unibyte").is_non_nil()
    {
        region::set_multibyte(vm, NIL)?;
    }
    let (new, keeps_undo) = (vm.string_of_bytes(&text, true), visit.is_nil() || replace.is_non_nil());
    if buffer.is_multibyte() && new.len() < text.len() && text.len() != bytes.len() {
        lisp_coding::note_charsets(vm, new, used)?;
    }
    if visit.is_non_nil() {
        call!(vm, "unlock-buffer")?;
    }
    let inserted = vm.with_bindings(|vm| {
        if visit.is_non_nil() {
            // The buffer is about to match its file, so there is nothing to lock or to warn of.
            bind!(vm, "buffer-file-truename", NIL)?;
        }
        if !keeps_undo {
            bind!(vm, "buffer-undo-list", T)?;
        }
        let range = if replace.is_nil() {
            edit::replace(vm, buffer.point()..buffer.point(), &Insertion::of_string(new))
                .map(|()| buffer.point()..buffer.point() + new.len())?
        } else {
            replace_middle(vm, new)?
        };
        set_var!(vm, "last-coding-system-used", used)?;
        let (mut len, point) = (Value::natural(range.len()), buffer.point());
        buffer.goto(vm, range.start);
        len = call_library(vm, "after-insert-file-set-coding", &[len, visit])?
            .and_then(Value::non_nil)
            .unwrap_or(len);
        if !range.is_empty() {
            bind!(vm, "inhibit-modification-hooks", T)?;
            len = call_library(vm, "format-decode", &[NIL, len, visit])?.unwrap_or(len);
            let functions = var!(vm, "after-insert-file-functions");
            vm.list_length(functions)?;
            len = functions.items().try_fold(len, |len, function| Ok(call!(vm, function, len)?.or(len)))?;
        }
        buffer.goto(vm, point);
        Ok(len)
    })?;
    if visit.is_non_nil() {
        note_visited_time(vm, name);
        mark_saved(vm, name)?;
    }
    error
        .map_or(Ok(()), |error| Err(failure(vm, "Opening input file", error, &[name])))
        .map(|()| list!(vm, name, inserted))
}

fn coding_for_writing(
    vm: &mut Vm,
    start: Value,
    end: Value,
    name: LispString,
    rest: [Value; 3],
) -> Result<Value> {
    let (own, select) =
        (sym!(vm, "buffer-file-coding-system"), var!(vm, "select-safe-coding-system-function"));
    let (mut coding, default) = (var!(vm, "coding-system-for-write"), own.value_or_nil(vm));
    if coding.is_non_nil() || !Coding::are_defined(vm) {
        return Ok(coding);
    }
    coding = if own.is_local_in(vm, vm.buffer()) { default } else { NIL };
    let is_raw = coding.is_nil() && !vm.buffer().is_multibyte();
    if coding.is_nil() {
        coding = call!(
            vm,
            "find-operation-coding-system",
            sym!(vm, "write-region"),
            start,
            end,
            name,
            rest[0],
            rest[1],
            rest[2]
        )?
        .cdr_safe()
        .or(default);
    }
    if is_raw {
        coding = quote!(vm, "raw-text");
    } else if vm.indirect_function(select).is_non_nil() {
        coding = call!(vm, select, start, end, coding, NIL, name)?;
    }
    let eol = Coding::named(vm, default)?.eol().or(Some(0));
    Ok(Coding::named(vm, coding)?.with_eol(vm, eol).name())
}

#[primitive("write-region")]
#[allow(clippy::too_many_arguments)]
fn write_region(
    vm: &mut Vm,
    start: Value,
    end: Value,
    file: File,
    append: OrNil,
    visit: OrNil,
    lock: OrNil,
    must_be_new: OrNil,
) -> Result<Value> {
    write_text(vm, [start, end], file, [append, visit, lock, must_be_new], Purpose::Write)
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Purpose {
    Write,
    AutoSave { mode: u32 },
}

/// Runs `body` with the current buffer widened.
fn widened<T>(vm: &mut Vm, body: impl FnOnce(&mut Vm) -> Result<T>) -> Result<T> {
    let buffer = vm.buffer();
    let (narrowing, point) = (buffer.start()..buffer.end(), buffer.point());
    let is_narrowed = narrowing != (1..buffer.limit());
    buffer.narrow(vm, 1..buffer.limit());
    let result = vm.in_buffer(buffer, body);
    if is_narrowed {
        buffer.narrow(vm, narrowing.start.min(buffer.limit())..narrowing.end.min(buffer.limit()));
    }
    buffer.goto(vm, point.clamp(buffer.start(), buffer.end()));
    result
}

fn write_bytes(
    vm: &mut Vm,
    name: LispString,
    bytes: &[u8],
    append: Value,
    is_new: bool,
    mode: u32,
) -> Result<()> {
    let offset = append.as_natural();
    let opened = std::fs::File::options()
        .write(true)
        .create(true)
        .create_new(is_new)
        .truncate(append.is_nil())
        .append(append.is_non_nil() && offset.is_none())
        .mode(mode)
        .open(path(name));
    let mut file = opened.map_err(|error| failure(vm, "Opening output file", error, &[name]))?;
    if name.bytes(vm).starts_with(b"/dev/") {
        vm.extension::<lisp_notation::Streams>().flush();
    }
    let positioned = offset.map_or(Ok(0), |offset| file.seek(SeekFrom::Start(offset as u64)));
    positioned.and_then(|_| file.write_all(bytes)).map_err(|error| failure(vm, "Write error", error, &[name]))
}

pub(crate) fn write_text(
    vm: &mut Vm,
    [start, end]: [Value; 2],
    File(name): File,
    [append, visit, lock, must_be_new]: [Value; 4],
    purpose: Purpose,
) -> Result<Value> {
    let visited = if visit.is_string() { vm.argument::<File>(visit)?.0 } else { name };
    let lock = lock.or(visited);
    delegate!(vm, "write-region", [name, visited], start, end, name, append, visit, lock, must_be_new);
    if must_be_new.is_non_nil() && must_be_new != sym!(vm, "excl") {
        refuse_existing(vm, name, NIL)?;
    }
    let (formats, own_formats) = (var!(vm, "buffer-file-format"), var!(vm, "buffer-auto-save-file-format"));
    let (formats, mode) = match purpose {
        Purpose::AutoSave { mode } => (if own_formats == T { formats } else { own_formats }, mode),
        Purpose::Write => (formats, 0o666),
    };
    let choose_coding = |vm: &mut Vm, start, end| match purpose {
        Purpose::AutoSave { .. } if visit != T => Ok(quote!(vm, "utf-8-emacs-unix")),
        _ => coding_for_writing(vm, start, end, name, [append, visit, lock]),
    };
    let (text, coding, annotated) = match start.as_string() {
        Some(string) => (string, choose_coding(vm, start, end)?, None),
        None => {
            let range = if start.is_nil() { 1..vm.buffer().limit() } else { region::range(vm, start, end)? };
            widened(vm, |vm| {
                let annotated = Annotated::collect(vm, range, formats)?;
                let coding = choose_coding(
                    vm,
                    Value::natural(annotated.range.start),
                    Value::natural(annotated.range.end),
                )?;
                Ok((annotated.text(vm)?, coding, Some(annotated)))
            })?
        }
    };
    let mut shown = std::borrow::Cow::from(text.to_bytes());
    if var!(vm, "selective-display").is_non_nil() {
        // A carriage return then stands for the newline before a hidden line.
        shown = shown.iter().map(|&byte| if byte == b'\r' { b'\n' } else { byte }).collect();
    }
    let bytes = lisp_coding::encode(vm, &shown, text.is_multibyte(), coding)?;
    let lock = Some(vm.check::<LispString>(lock)?).filter(|_| purpose == Purpose::Write);
    lock.map(|file| locks::lock_file(vm, file)).transpose()?;
    vm.protecting(
        |vm| write_bytes(vm, name, &bytes, append, must_be_new.is_non_nil(), mode),
        |vm| lock.map(|file| locks::unlock_file(vm, file)).transpose().map(drop),
    )?;
    annotated.map(|annotated| annotated.finish(vm)).transpose()?;
    set_var!(vm, "last-coding-system-used", coding)?;
    if visit == T || visit.is_string() {
        note_visited_time(vm, name);
        mark_saved(vm, visited)?;
    }
    Ok(NIL)
}

#[primitive("visited-file-modtime")]
fn visited_time(vm: &mut Vm) -> Value {
    vm.buffer().file_time().or(Value::fixnum(0))
}

#[primitive("set-visited-file-modtime")]
fn set_visited_time(vm: &mut Vm, time: OrNil) -> Result<Value> {
    if time.is_nil() {
        let name = var!(vm, "buffer-file-name");
        let File(name) = vm.argument(name)?;
        delegate!(vm, "set-visited-file-modtime", [name], NIL);
        note_visited_time(vm, name);
    } else {
        vm.buffer().set_file_time(vm, if time == Value::fixnum(0) { NIL } else { time });
        vm.buffer().set_file_size(vm, NIL);
    }
    Ok(NIL)
}

#[primitive("verify-visited-file-modtime")]
fn verify_visited_time(vm: &mut Vm, given: Option<Buffer>) -> Result<Value> {
    let buffer = given.unwrap_or(vm.buffer());
    let Some(name) = sym!(vm, "buffer-file-name")
        .value_in(vm, buffer)
        .as_string()
        .filter(|_| buffer.file_time().is_non_nil())
    else {
        return Ok(T);
    };
    delegate!(vm, "verify-visited-file-modtime", [name], given);
    let Ok(data) = metadata(name, true) else { return Ok((buffer.file_time() == Value::fixnum(-1)).into()) };
    let same_size = buffer.file_size().as_natural().is_none_or(|size| size as u64 == data.size());
    Ok((same_size && vm.check::<Time>(buffer.file_time())?.split(vm)? == (data.mtime(), data.mtime_nsec()))
        .into())
}
