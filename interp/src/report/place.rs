//! Saying where in the user's files the program is.

use super::callers::{Site, Spot, failure_and_callers, spot_in_byte_code};
use super::excerpt;
use crate::library::{Stamp, UserFiles};
use lisp_notation::{Reader, Text};
use lisp_vm::bytecode::lap::SourcePosition;
use lisp_vm::*;
use std::collections::HashMap;
use std::path::Path;
use std::rc::Rc;

/// The innermost place in a file of the user's, headed by `summary`. If that is in byte-code, the innermost one in
/// source follows. Then come the user's calls from other files. The text is empty if there is no such place.
pub(super) fn describe(vm: &mut Vm, error: Value, summary: &str) -> String {
    let files = vm.extension::<UserFiles>().clone();
    let (mut compiled, mut source) = (None, None);
    for place in Backtrace::of(vm).places(vm, error) {
        match place {
            Place::Source(position) if files.contains(vm.source_file_name(position.file)) => {
                source = Some(position);
                break;
            }
            Place::ByteCode { name, function, offset } if compiled.is_none() => {
                let file = vm.file_of_byte_code(function).filter(|file| files.contains(file));
                compiled = file.map(|file| (file, name, function, offset));
            }
            _ => {}
        }
    }
    let sites = failure_and_callers(vm, error, None);
    let mut text = match compiled {
        Some((file, name, function, offset)) => {
            let caller =
                source.map(|position| in_source(vm, position, lisp_vm::NIL, "note: called from here"));
            in_byte_code(vm, &file, name, function, offset, summary) + &caller.unwrap_or_default()
        }
        None => source.map(|position| in_source(vm, position, error, summary)).unwrap_or_default(),
    };
    for Site { file, spot } in sites.into_iter().skip(1) {
        match spot {
            Spot::Source(position) if Some(position) == source => {}
            Spot::Source(position) => text += &in_source(vm, position, NIL, "note: called from here"),
            Spot::ByteCode(spot) => text += &format!("{}: note: called {spot}\n", brief(&file)),
        }
    }
    text
}

/// A file's name from the current folder, if it is below that.
pub(super) fn brief(file: &str) -> String {
    let relative = std::env::current_dir().ok().and_then(|folder| Path::new(file).strip_prefix(folder).ok());
    relative.unwrap_or(Path::new(file)).display().to_string()
}

fn in_byte_code(
    vm: &mut Vm,
    file: &str,
    name: Value,
    function: Closure,
    offset: usize,
    summary: &str,
) -> String {
    let decompiled = lisp_decompile::decompile_function(vm, name, function, offset).ok();
    let excerpt = decompiled.and_then(|lisp| Some(excerpt::with_context(&lisp.text, lisp.form?)));
    let spot = spot_in_byte_code(vm, name, offset);
    format!("{}: {summary}, {spot}\n{}", brief(file), excerpt.unwrap_or_default())
}

fn in_source(vm: &mut Vm, position: SourcePosition, error: Value, summary: &str) -> String {
    let (place, excerpt) = locate(vm, position, error);
    format!("{place}: {summary}\n{excerpt}")
}

/// FILE:LINE:COLUMN.
pub(super) fn gnu_place(vm: &mut Vm, position: SourcePosition, error: Value) -> String {
    locate(vm, position, error).0
}

/// The place of `error` within the form at `position`, and its line with that underlined.
fn locate(vm: &mut Vm, position: SourcePosition, error: Value) -> (String, String) {
    let file = vm.source_file_name(position.file).to_owned();
    let lines = lines_of(vm, &file);
    let (mut line, mut start) = (position.line as usize - 1, (position.column as usize).saturating_sub(1));
    // The file may have changed or gone since it was loaded.
    if lines.get(line).and_then(|text| text.chars().nth(start)).is_none_or(char::is_whitespace) {
        return (format!("{}:{}:{}", brief(&file), position.line, position.column), String::new());
    }
    let form = form_at(vm, &lines[line..], start);
    let mut length = form.chars().count();
    // Only lists have positions, but the text can tell where a variable is.
    let variable = error.nth(1).symbol_name(vm);
    if error.car_safe().symbol_name(vm) == "void-variable"
        && let Some(offset) = sole_use(&form, variable)
    {
        for char in form[..offset].chars() {
            (line, start) = if char == '\n' { (line + 1, 0) } else { (line, start + 1) };
        }
        length = variable.chars().count();
    }
    let (label, text) = ((line + 1).to_string(), &lines[line]);
    let excerpt = excerpt::underlined(&label, text, start..start + length);
    (format!("{}:{label}:{}", brief(&file), excerpt::column(text, start)), excerpt)
}

/// The files that were shown, each with its stamp then. A test run may ask about one a thousand times.
#[derive(Default)]
struct ShownFiles(HashMap<String, (Option<Stamp>, Rc<[String]>)>);

fn lines_of(vm: &mut Vm, file: &str) -> Rc<[String]> {
    let stamp = nix::sys::stat::stat(file).ok().map(Stamp::from);
    let shown = &mut vm.extension::<ShownFiles>().0;
    if shown.get(file).is_none_or(|known| known.0 != stamp) {
        let lines = lisp_text::source_file::printable_lines(&std::fs::read(file).unwrap_or_default());
        shown.insert(file.into(), (stamp, lines.into()));
    }
    shown[file].1.clone()
}

/// The text of the form that starts at this character of the first line. If it has no end, that is only the character.
fn form_at(vm: &mut Vm, lines: &[String], start: usize) -> String {
    let mut count = 16;
    loop {
        let text: String = lines[..count.min(lines.len())].join("\n").chars().skip(start).collect();
        let mut reader = Reader::new(Text::new(text.as_bytes(), true));
        let is_whole = matches!(vm.handling(T, |vm| reader.read_next(vm)), Ok(Ok(_)));
        if is_whole || count >= lines.len() {
            return text.chars().take(if is_whole { reader.offset() } else { 1 }).collect();
        }
        count *= 4;
    }
}

/// Where `form` has the symbol `name`, if it has it just once.
fn sole_use(form: &str, name: &str) -> Option<usize> {
    let is_delimiter =
        |char: Option<char>| char.is_none_or(|char| char.is_whitespace() || "()[],@".contains(char));
    let mut uses = form.match_indices(name).map(|(at, _)| at).filter(|&at| {
        is_delimiter(form[..at].chars().next_back()) && is_delimiter(form[at + name.len()..].chars().next())
    });
    uses.next().filter(|_| !name.is_empty() && uses.next().is_none())
}
