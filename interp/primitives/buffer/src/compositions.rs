//! The `composition` property, which shows several characters as one. Its value is
//! ((LENGTH . COMPONENTS) . MODIFICATION-FUNCTION).

use crate::properties::{Text, lookup};
use lisp_vm::*;
use std::ops::Range;

fn compose(
    vm: &mut Attempt,
    range: Range<usize>,
    components: Value,
    function: Value,
    object: Value,
) -> Result<Value> {
    let value = cons!(vm, cons!(vm, range.len(), components), function);
    let ([start, end], key) =
        ([range.start, range.end].map(|at| Position(at as i64)), quote!(vm, "composition"));
    crate::properties::put_text_property(vm, start, end, key, value, object).map(|()| NIL)
}

#[primitive("compose-region-internal")]
fn compose_region(
    vm: &mut Attempt,
    start: Value,
    end: Value,
    components: OrNil,
    function: OrNil,
) -> Result<Value> {
    let range = crate::region::range(vm, start, end)?;
    if !(components.is_list() || components.is_fixnum() || components.is_string()) {
        vm.check::<Vector>(components)?;
    }
    compose(vm, range, components, function, NIL)
}

#[primitive("compose-string-internal")]
fn compose_string(
    vm: &mut Attempt,
    string: LispString,
    start: Value,
    end: Value,
    components: OrNil,
    function: OrNil,
) -> Result<LispString> {
    let range = lisp_data::subrange(vm, string.into(), string.len(), start.non_nil(), end.non_nil())?;
    compose(vm, range, components, function, string.into()).map(|_| string)
}

/// The extent and value of the composition of the character at `at`.
fn composition_at(vm: &Leaf, text: Text, at: usize) -> Option<(Range<usize>, Value)> {
    let (key, bounds) = (quote!(vm, "composition"), text.bounds());
    let value = bounds.contains(&at).then(|| text.get(vm, at, key))?.non_nil()?;
    let start = (bounds.start..at).rev().find(|&other| text.get(vm, other, key) != value);
    let end = (at..bounds.end).find(|&other| text.get(vm, other, key) != value);
    Some((start.map_or(bounds.start, |before| before + 1)..end.unwrap_or(bounds.end), value))
}

/// The characters and rules of a composition as a vector, whether it has no rules, and its width.
fn details(vm: &Leaf, components: Value, own_text: Value) -> Result<(Value, bool, usize)> {
    let has_rules = components.is_cons() || components.is_vector();
    let sequence = if components.is_fixnum() { list!(vm, components) } else { components.or(own_text) };
    let vector = lisp_data::vconcat(vm, &[sequence])?;
    let (vector, glyphs) = (vector.into(), vector.as_slice(vm));
    let width_of =
        |glyph: Value| glyph.as_char().map_or(1, |char| if char == 9 { 1 } else { vm.char_width(char) });
    if !has_rules {
        return Ok((vector, true, glyphs.iter().copied().map(width_of).max().unwrap_or(0)));
    }
    let (mut left, mut right) = (0.0, glyphs.first().copied().map_or(0, width_of) as f64);
    for pair in glyphs.get(1..).unwrap_or_default().chunks_exact(2) {
        // A rule joins one of twelve points of what is there to one of the new glyph. Three make a row.
        let (rule, width) = (pair[0].as_natural().unwrap_or(0) & 0xFF, width_of(pair[1]) as f64);
        let edge = left + (rule / 12 % 3) as f64 * (right - left) / 2.0 - (rule % 3) as f64 * width / 2.0;
        (left, right) = (edge.min(left), (edge + width).max(right));
    }
    Ok((vector, false, (right - left).ceil() as usize))
}

fn own_text(vm: &Leaf, text: Text, range: Range<usize>) -> Value {
    match text {
        Text::Buffer(buffer) => buffer.plain_substring(vm, range).into(),
        Text::String(string) => {
            vm.list_of(range.map(|index| Value::natural(string.char_at(vm, index) as usize)))
        }
    }
}

/// The columns that a range takes, if it is exactly one composition.
pub fn width(vm: &Leaf, text: Text, range: Range<usize>) -> Result<Option<usize>> {
    let head = text.get(vm, range.start, quote!(vm, "composition")).car_safe();
    if head.car_safe() != Value::natural(range.len()) {
        return Ok(None);
    }
    details(vm, head.cdr_safe(), own_text(vm, text, range)).map(|(.., width)| Some(width))
}

/// The length and the width of the composition that starts at an index of a string, if a valid one does.
pub(crate) fn starting_at(vm: &Leaf, string: LispString, start: usize) -> Result<Option<(usize, usize)>> {
    let (text, key) = (Text::String(string), quote!(vm, "composition"));
    let Some(value) = text.get(vm, start, key).non_nil() else { return Ok(None) };
    let end = text.next_change(start, usize::MAX, |plist| lookup(vm, plist, key, true) != value);
    let range = start..end.unwrap_or(string.len());
    Ok(width(vm, text, range.clone())?.map(|width| (range.len(), width)))
}

/// What `find-composition` says of the `composition` property alone.
pub fn find_composition(
    vm: &mut Leaf,
    position: Value,
    limit: Value,
    string: Value,
    wants_details: Value,
) -> Result<Value> {
    let object =
        if string.is_nil() { vm.buffer().into() } else { Value::from(vm.check::<LispString>(string)?) };
    let text = Text::of(vm, object)?;
    let (bounds, at) = (text.bounds(), vm.check::<Position>(position)?);
    let at = at.within(bounds.start, bounds.end).ok_or_else(|| vm.args_out_of_range(&[object, position]))?;
    let limit = vm.check::<Position>(limit.or(position))?.clamp(bounds.start, bounds.end);
    let mut candidates = [at].into_iter().chain(at + 1..limit).chain((limit..at).rev());
    let Some((range, value)) = candidates.find_map(|at| composition_at(vm, text, at)) else { return Ok(NIL) };
    let is_valid = value.car_safe().car_safe() == Value::natural(range.len());
    if !is_valid || wants_details.is_nil() {
        return Ok(list!(vm, range.start, range.end, is_valid));
    }
    let own_text = own_text(vm, text, range.clone());
    let (components, is_relative, width) = details(vm, value.car_safe().cdr_safe(), own_text)?;
    Ok(list!(vm, range.start, range.end, components, is_relative, value.cdr_safe(), width))
}

#[primitive("composition-sort-rules")]
fn sort_rules(vm: &Leaf, rules: Value) -> Result<Value> {
    if vm.list_length(rules)? <= 1 {
        return Ok(rules);
    }
    let lookback =
        |rule: Value| rule.as_vector().filter(|rule| rule.slots().len() == 3)?.slots().get(1).as_natural();
    let mut sorted: Vec<Value> = rules.items().collect();
    if sorted.iter().any(|&rule| lookback(rule).is_none()) {
        bail!(vm, "Invalid composition rule in RULES argument");
    }
    sorted.sort_by_key(|&rule| std::cmp::Reverse(lookback(rule)));
    Ok(vm.list(&sorted))
}
