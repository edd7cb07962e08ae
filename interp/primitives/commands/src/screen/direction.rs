//! The direction of paragraphs, and text whose direction is overridden, by Unicode's bidirectional algorithm.

use super::*;
use std::ops::Range;

/// The deepest level of embedding.
const DEEPEST: u8 = 125;

/// Gives characters their bidirectional classes.
#[derive(Clone, Copy)]
struct Classes(Option<CharTable>);

impl Classes {
    fn load(vm: &mut Vm) -> Result<Classes> {
        let property = quote!(vm, "bidi-class");
        Ok(Classes(CharTable::of(lisp_buffer::property_table(vm, property)?)))
    }

    fn of(self, vm: &Leaf, char: u32) -> Value {
        self.0.and_then(|table| lisp_buffer::get_property(vm, table, Char(char)).ok()).unwrap_or(NIL)
    }

    /// Whether the first strong character outside isolates is from right to left, if there is one.
    fn first_strong(self, vm: &Leaf, chars: &[u32], is_in_isolate: bool) -> Option<bool> {
        let mut depth = 0;
        for &char in chars {
            match (self.of(vm, char).symbol_name(vm), depth) {
                ("L", 0) => return Some(false),
                ("R" | "AL", 0) => return Some(true),
                ("LRI" | "RLI" | "FSI", _) => depth += 1,
                ("PDI", 0) if is_in_isolate => break,
                ("PDI", 1..) => depth -= 1,
                _ => {}
            }
        }
        None
    }
}

pub(super) fn is_reordered(vm: &Leaf) -> bool {
    vm.buffer().is_multibyte()
        && var!(vm, "bidi-display-reordering").is_non_nil()
        && var!(vm, "redisplay--inhibit-bidi").is_nil()
}

fn chars_in(vm: &Leaf, range: Range<usize>) -> Vec<u32> {
    range.map(|at| vm.buffer().char_at(vm, at)).collect()
}

/// Whether the line that starts at a position starts a paragraph. By default a blank one does.
fn starts_paragraph(vm: &mut Vm, start: usize) -> Result<bool> {
    let buffer = vm.buffer();
    let end = line_end(vm, start, buffer.end());
    match var!(vm, "bidi-paragraph-start-re").as_string() {
        Some(pattern) => {
            let line = buffer.substring(vm, start..buffer.end().min(end + 1), false);
            Ok(lisp_search::matches(vm, pattern, line, false)? == Some(0))
        }
        None => Ok((start..end).all(|at| matches!(buffer.char_at(vm, at), 0x20 | 0x0C | TAB))),
    }
}

/// A paragraph with no strong character takes the direction of the one before it.
fn runs_leftward(vm: &mut Vm) -> Result<bool> {
    let (buffer, classes) = (vm.buffer(), Classes::load(vm)?);
    let is_blank = |vm: &Vm, at: usize| matches!(buffer.char_at(vm, at), 0x20 | 0x0C | TAB | NEWLINE);
    let mut at = buffer.point().min(buffer.end() - 1).max(buffer.start());
    if (at..line_end(vm, at, buffer.end())).all(|at| is_blank(vm, at)) {
        at = (buffer.start()..at).rfind(|&at| !is_blank(vm, at)).unwrap_or(buffer.start());
    }
    let mut end = line_end(vm, at, buffer.end());
    while end < buffer.end() && !starts_paragraph(vm, end + 1)? {
        end = line_end(vm, end + 1, buffer.end());
    }
    let mut start = line_start(vm, at);
    loop {
        if start == buffer.start() || starts_paragraph(vm, start)? {
            match classes.first_strong(vm, &chars_in(vm, start..end), false) {
                None if start > buffer.start() => end = start,
                found => return Ok(found == Some(true)),
            }
        }
        start = line_start(vm, start - 1);
    }
}

#[primitive("current-bidi-paragraph-direction")]
pub(super) fn paragraph_direction(vm: &mut Vm, buffer: OrNil) -> Result<Value> {
    let buffer = vm
        .check::<Buffer>(buffer.or(vm.buffer()))
        .and_then(|buffer| lisp_buffer::live_buffer(vm, buffer.into()))?;
    vm.in_buffer(buffer, |vm| match var!(vm, "bidi-paragraph-direction") {
        _ if !is_reordered(vm) => Ok(quote!(vm, "left-to-right")),
        NIL => Ok(if runs_leftward(vm)? { quote!(vm, "right-to-left") } else { quote!(vm, "left-to-right") }),
        given => Ok(given),
    })
}

#[derive(Clone, Copy)]
struct Embedding {
    level: u8,
    overrides: bool,
    is_isolate: bool,
}

/// The index of the first character of a line, from `from` on, that controls make show against its nature.
fn first_overridden(
    vm: &Leaf,
    classes: Classes,
    line: &[u32],
    from: usize,
    is_leftward: bool,
) -> Option<usize> {
    let base = u8::from(is_leftward);
    let mut stack = vec![Embedding { level: base, overrides: false, is_isolate: false }];
    for (index, &char) in line.iter().enumerate() {
        let (class, top) = (classes.of(vm, char).symbol_name(vm), stack[stack.len() - 1]);
        let is_odd = top.level % 2 == 1;
        let is_overridden = match class {
            "LRE" | "RLE" | "LRO" | "RLO" | "LRI" | "RLI" | "FSI" => {
                let goes_left = if class == "FSI" {
                    classes.first_strong(vm, &line[index + 1..], true) == Some(true)
                } else {
                    class.starts_with('R')
                };
                let level = (top.level + 1 + u8::from(goes_left == is_odd)).min(DEEPEST);
                stack.push(Embedding {
                    level,
                    overrides: class.ends_with('O'),
                    is_isolate: class.ends_with('I'),
                });
                false
            }
            "PDF" => {
                if stack.len() > 1 && !top.is_isolate {
                    stack.pop();
                }
                false
            }
            "PDI" => {
                stack.truncate(
                    stack.iter().rposition(|embedding| embedding.is_isolate).unwrap_or(stack.len()),
                );
                false
            }
            "L" => top.overrides && is_odd || top.level > 2 * base,
            "EN" => top.level > 2 * base,
            "R" | "AL" => top.overrides && !is_odd || top.level > 1,
            "ES" | "ET" | "AN" | "CS" | "NSM" | "BN" | "ON" => top.level > 1 + base,
            _ => false,
        };
        if is_overridden && index >= from {
            return Some(index);
        }
    }
    None
}

#[primitive("bidi-find-overridden-directionality")]
fn find_overridden(
    vm: &mut Vm,
    from: Value,
    to: Value,
    object: Value,
    direction: OrNil,
) -> Result<Option<usize>> {
    let (classes, is_leftward) = (Classes::load(vm)?, direction == sym!(vm, "right-to-left"));
    let shown = Window::of(object).and_then(Window::buffer);
    let Some(buffer) = shown.or(Buffer::of(object.or(vm.buffer()))) else {
        let string: LispString = vm.check(object)?;
        let [start, end] = [(from, 0), (to, string.len())].map(|(bound, default)| {
            bound
                .as_fixnum()
                .map_or(default, |at| (if at < 0 { at + string.len() as i64 } else { at }) as usize)
        });
        lisp_data::substring(vm, object, from.non_nil(), to.non_nil())?;
        let line: Vec<u32> =
            string.chars(vm).take_while(|&char| char != NEWLINE && string.is_multibyte()).collect();
        return Ok(first_overridden(vm, classes, &line, start, is_leftward).filter(|&found| found < end));
    };
    let buffer = lisp_buffer::live_buffer(vm, buffer.into())?;
    vm.in_buffer(buffer, |vm| {
        if !is_reordered(vm) {
            return Ok(None);
        }
        let range = lisp_buffer::region::range(vm, from, to)?;
        let mut start = line_start(vm, range.start);
        while start < range.end {
            let end = line_end(vm, start, buffer.end());
            if let Some(index) = first_overridden(
                vm,
                classes,
                &chars_in(vm, start..end),
                range.start.saturating_sub(start),
                is_leftward,
            ) {
                return Ok(Some(start + index).filter(|&found| found < range.end));
            }
            start = end + 1;
        }
        Ok(None)
    })
}
