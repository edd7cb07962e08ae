//! Automatic composition: the characters that `composition-function-table` joins, such as a letter and its accents.

use lisp_buffer::properties::Text;
use lisp_vm::*;
use std::ops::Range;

/// How many characters before the one that has it a rule may start.
const LOOKBACK: usize = 3;
/// How much text a rule's pattern is shown.
const LOOKAHEAD: usize = 500;
/// The number of `Zs` in `unicode-category-table`. Those after it are line separators, controls and the unassigned.
const SPACE_CATEGORY: usize = 23;

/// Characters, and the glyph string that they were shaped into.
pub(crate) struct Composed {
    pub range: Range<usize>,
    glyph_string: Vector,
}

impl Composed {
    /// The position of the first character that each glyph stands for, that of the one after its last, and its width.
    fn glyphs(&self) -> impl Iterator<Item = [usize; 3]> {
        self.glyph_string.slots().iter().skip(2).map_while(Value::as_vector).map(|glyph| {
            let field = |index| glyph.slots().try_get(index).and_then(Value::as_natural).unwrap_or(0);
            [self.range.start + field(0), self.range.start + field(1) + 1, field(4)]
        })
    }

    pub fn width(&self) -> usize {
        self.glyphs().map(|[.., width]| width).sum()
    }
}

fn char_at(vm: &Leaf, text: Text, at: usize) -> Option<u32> {
    text.bounds().contains(&at).then(|| match text {
        Text::Buffer(buffer) => buffer.char_at(vm, at),
        Text::String(string) => string.char_at(vm, at),
    })
}

fn is_composable(vm: &Leaf, text: Text, at: usize) -> bool {
    let category = |char| CharTable::of(var!(vm, "unicode-category-table"))?.get(char).as_natural();
    char_at(vm, text, at).is_some_and(|char| {
        matches!(char, 0x200C | 0x200D | 0xE0020..=0xE007F)
            || category(char).is_some_and(|kind| kind <= SPACE_CATEGORY)
    })
}

/// The rules of the character at a position, each [PATTERN LOOKBACK FUNCTION].
fn rules(vm: &Leaf, text: Text, at: usize) -> impl Iterator<Item = (Slots, usize)> + use<> {
    let table = CharTable::of(var!(vm, "composition-function-table"));
    let rules = table.zip(char_at(vm, text, at)).map_or(NIL, |(table, char)| table.get(char));
    rules.items().filter_map(|rule| {
        let rule = rule.as_vector()?.slots();
        (rule.len() == 3).then(|| Some((rule, rule.get(1).as_natural()?)))?
    })
}

fn is_enabled(vm: &Leaf, text: Text) -> bool {
    var!(vm, "auto-composition-mode").is_non_nil()
        && match text {
            Text::Buffer(buffer) => buffer.is_multibyte(),
            Text::String(string) => string.is_multibyte(),
        }
}

fn shape(vm: &mut Vm, text: Text, rule: Slots, start: usize) -> Result<Option<Composed>> {
    let ahead = start..text.bounds().end.min(start + LOOKAHEAD);
    let (ahead, string) = match text {
        _ if !text.bounds().contains(&start) => return Ok(None),
        Text::Buffer(buffer) => (buffer.plain_substring(vm, ahead), NIL),
        Text::String(string) => (lisp_data::substring_of(vm, string, ahead), string.into()),
    };
    let len = match rule.get(0).as_string() {
        Some(pattern) => lisp_search::matched_prefix(vm, pattern, ahead)?.unwrap_or(0),
        None => rule.get(0).is_nil().into(),
    };
    if len == 0 {
        return Ok(None);
    }
    let (function, frame) = (var!(vm, "auto-composition-function"), crate::frame::selected(vm)?);
    let arguments =
        [rule.get(2), Value::natural(start), Value::natural(start + len), frame.into(), string, NIL];
    let shaped = lisp_search::saving_match_data(vm, |vm| {
        lisp_buffer::saving_excursion(vm, |vm| crate::messages::call_safely(vm, function, &arguments))
    })?;
    Ok(shaped.as_vector().and_then(|glyph_string| {
        let header = glyph_string.slots().try_get(0)?.as_vector()?.slots();
        (header.len() > 1).then(|| Composed { range: start..start + header.len() - 1, glyph_string })
    }))
}

/// The composition that a redisplay of the current buffer would start at a position.
pub(crate) fn starting_at(vm: &mut Vm, start: usize) -> Result<Option<Composed>> {
    let text = Text::Buffer(vm.buffer());
    if !is_enabled(vm, text) {
        return Ok(None);
    }
    for distance in 0..=LOOKBACK {
        for (rule, _) in rules(vm, text, start + distance).filter(|rule| rule.1 == distance) {
            if let Some(composed) = shape(vm, text, rule, start)? {
                return Ok(Some(composed));
            }
        }
    }
    Ok(None)
}

/// Composes `within` from its start, by the rules that start in `starts`. Stops at the first composition that ends
/// after `goal`, and else gives what the last rule that was tried made.
fn scan(
    vm: &mut Vm,
    text: Text,
    within: Range<usize>,
    starts: Range<usize>,
    goal: usize,
) -> Result<Option<Composed>> {
    let (mut at, mut last) = (within.start, None);
    while at < within.end {
        let mut next = at + 1;
        for (rule, lookback) in rules(vm, text, at) {
            let Some(start) = at.checked_sub(lookback).filter(|start| starts.contains(start)) else {
                continue;
            };
            last = shape(vm, text, rule, start)?;
            match &last {
                Some(composed) if composed.range.end > goal => return Ok(last),
                Some(composed) => next = next.max(composed.range.end),
                None => continue,
            }
            break;
        }
        at = next;
    }
    Ok(last)
}

/// The composition at a position, or else the nearest on the way to `limit`. Only a buffer in a window has any.
fn find(vm: &mut Vm, text: Text, position: usize, limit: usize) -> Result<Option<Composed>> {
    if !is_enabled(vm, text) || crate::windows::buffer_window(vm, NIL, NIL)?.is_none() {
        return Ok(None);
    }
    let Range { start: mut head, end: tail } = text.bounds();
    if let Text::Buffer(buffer) = text {
        head = (head..position).rfind(|&at| buffer.char_at(vm, at) == b'\n'.into()).map_or(head, |at| at + 1);
    }
    let word_start =
        |vm: &Leaf, at: usize| (head..at).rfind(|&at| !is_composable(vm, text, at)).map_or(head, |at| at + 1);
    if position < limit {
        let start = if is_composable(vm, text, position) { word_start(vm, position) } else { position };
        let found = scan(vm, text, start..tail.min(limit + LOOKBACK), head..limit, position)?;
        return Ok(found.filter(|composed| composed.range.end > position));
    }
    let mut unsearched = position + 1;
    while let Some(at) = (limit.max(head)..unsearched).rfind(|&at| is_composable(vm, text, at)) {
        let (start, end) = (word_start(vm, at), at + 1 + if at == position { LOOKBACK } else { 0 });
        if let Some(composed) = scan(vm, text, start..end.min(tail), head..position + 1, position)? {
            return Ok(Some(composed));
        }
        unsearched = start;
    }
    Ok(None)
}

/// The characters that make up one glyph, if a position in the current buffer lies between two of them.
pub(crate) fn cluster_around(vm: &mut Vm, at: usize) -> Result<Option<Range<usize>>> {
    let text = Text::Buffer(vm.buffer());
    if (at.saturating_sub(1)..=at + LOOKBACK).all(|at| rules(vm, text, at).next().is_none()) {
        return Ok(None);
    }
    let Some(composed) = find(vm, text, at, at)? else { return Ok(None) };
    let glyph = composed.glyphs().find(|&[start, end, _]| start == at || end > at);
    Ok(glyph
        .map(|[start, end, _]| start..end)
        .filter(|cluster| cluster.start < at && cluster.end <= text.bounds().end))
}

#[primitive("internal--end-of-cluster")]
fn end_of_cluster(vm: &mut Vm, Natural(at): Natural) -> Result<usize> {
    Ok(cluster_around(vm, at)?.map_or(at, |cluster| cluster.end))
}

#[primitive("find-composition-internal")]
fn find_composition(
    vm: &mut Vm,
    position: Value,
    limit: Value,
    string: Value,
    details: Value,
) -> Result<Value> {
    let (Position(at), limit) =
        (vm.check(position)?, limit.non_nil().map(|limit| vm.check(limit)).transpose()?);
    // Emacs holds the limit within the current buffer, even for a string.
    let far = Position(limit.map_or(at, |Position(limit)| limit.min(vm.buffer().end() as i64)));
    let limit = Value::fixnum(far.0);
    let explicit = lisp_buffer::find_composition(vm, position, limit, string, details)?;
    let (text, at) = (Text::of(vm, string)?, at as usize);
    let bounds = explicit.car_safe().as_natural().zip(explicit.nth(1).as_natural());
    if bounds.is_some_and(|(start, end)| (start..end).contains(&at)) {
        return Ok(explicit);
    }
    let is_nearer = |Composed { range, .. }: &Composed| {
        bounds.is_none_or(|(start, end)| if range.end <= at { range.end > end } else { range.start < start })
    };
    Ok(match find(vm, text, at, far.clamp(text.bounds().start, text.bounds().end))?.filter(is_nearer) {
        Some(Composed { range, glyph_string }) => list!(vm, range.start, range.end, glyph_string),
        None => explicit,
    })
}
