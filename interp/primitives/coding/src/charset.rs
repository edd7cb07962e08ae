//! Charsets: numberings of characters. Their maps are read from the library's files when first needed.

use crate::charset_map::{Map, Run, check_map_file, needing_maps};
use hashbrown::HashMap;
use lisp_text::encoding::MAX_CHAR;
use lisp_vm::*;
use std::rc::Rc;

state! {
    CHARSETS: Option<HashTable>;
    PREFERRED_CHARSETS: Option<usize>;
    CHARSET_PRIORITIES: Value;
    /// What `with_final` has found since the last charset was defined.
    FOUND_BY_FINAL: Value;
}

/// The files of the maps that were read. An image depends on them.
#[derive(Default)]
pub struct MapFiles(pub Vec<std::path::PathBuf>);

object_type!(Charset, CHARSET, "charsetp" {
    name set_name: Value,
    id set_id: usize,
    dimension set_dimension: usize,
    /// The least and the greatest byte of each dimension, packed as codes are.
    lowest set_lowest: usize,
    highest set_highest: usize,
    min_code set_min_code: usize,
    max_code set_max_code: usize,
    iso_final set_iso_final: Value,
    is_ascii_compatible set_ascii_compatible: bool,
    is_supplementary set_supplementary: bool,
    offset set_offset: Option<usize>,
    map set_map: Value,
    subset set_subset: Value,
    superset set_superset: Value,
    unify_map set_unify_map: Value,
    is_unified set_unified: bool,
    plist set_plist: Value,
    repertoire set_repertoire: Option<LispString>,
});

#[derive(Default)]
struct Maps(HashMap<usize, Rc<Map>>);

pub(crate) fn find(vm: &mut Vm, name: Value) -> Option<Charset> {
    Charset::of(CHARSETS.get(vm)?.get(vm, name).ok()??)
}

pub(crate) fn named(vm: &mut Vm, name: Value) -> Result<Charset> {
    find(vm, name).ok_or_else(|| vm.wrong_type("charsetp", name))
}

pub(crate) fn by_priority(vm: &Leaf) -> impl Iterator<Item = Charset> + use<> {
    CHARSET_PRIORITIES.get(vm).items().filter_map(Charset::of)
}

impl Charset {
    /// The least byte of a dimension, and how many there are.
    pub fn bytes(self, dimension: usize) -> (u32, u32) {
        let [low, high] =
            [self.lowest(), self.highest()].map(|packed| (packed >> (8 * dimension)) as u32 & 0xFF);
        (low, (high + 1).saturating_sub(low).max(1))
    }

    /// Whether it fills the places of space and delete, in ISO 2022.
    pub fn has_96(self) -> bool {
        self.bytes(0).1 == 96
    }

    pub fn is_ascii(self) -> bool {
        self.id() == 0
    }

    /// What numbers all the codes whose bytes are in range.
    #[inline(always)]
    fn raw_indexer(self) -> impl Fn(u32) -> Option<u32> {
        let ranges = [3, 2, 1, 0].map(|dimension| self.bytes(dimension));
        move |code| {
            ranges.iter().zip(code.to_be_bytes()).try_fold(0u32, |index, (&(low, count), byte)| {
                Some(index * count + u32::from(byte).checked_sub(low).filter(|&digit| digit < count)?)
            })
        }
    }

    pub(crate) fn index_of(self, code: u32) -> Option<u32> {
        self.indexer()(code)
    }

    /// `index_of`, for many codes.
    #[inline(always)]
    pub(crate) fn indexer(self) -> impl Fn(u32) -> Option<u32> {
        let (codes, raw_index) = (self.min_code()..=self.max_code(), self.raw_indexer());
        let first = raw_index(*codes.start() as u32);
        move |code| raw_index(code).filter(|_| codes.contains(&(code as usize)))?.checked_sub(first?)
    }

    pub(crate) fn code_of(self, index: u32) -> Option<u32> {
        let mut rest = index.checked_add(self.raw_indexer()(self.min_code() as u32)?)?;
        let code = (0..4).fold(0, |code, dimension| {
            let (low, count) = self.bytes(dimension);
            let byte = low + rest % count;
            rest /= count;
            code | byte << (8 * dimension)
        });
        (rest == 0 && code as usize <= self.max_code()).then_some(code)
    }

    pub(crate) fn loaded_map(self, vm: &mut Vm) -> Option<Rc<Map>> {
        let source = if self.is_unified() { self.unify_map() } else { self.map() }.non_nil()?;
        if let Some(map) = vm.extension::<Maps>().0.get(&self.id()) {
            return Some(map.clone());
        }
        let map = Rc::new(Map::read(vm, self, source)?);
        vm.extension::<Maps>().0.insert(self.id(), map.clone());
        Some(map)
    }

    /// The charsets that this is made of: each with the codes taken from it, and what is added to those.
    pub(crate) fn parents(self) -> impl Iterator<Item = (Charset, u32, u32, i64)> {
        self.subset().non_nil().into_iter().chain(self.superset().items()).filter_map(|part| {
            let number = |index| part.nth(index).as_fixnum().unwrap_or(0);
            Some((Charset::of(part.car_safe())?, number(1) as u32, number(2) as u32, number(3)))
        })
    }

    pub fn decode(self, vm: &mut Vm, code: u32) -> Option<u32> {
        if code < 0x80 && self.is_ascii_compatible() {
            return Some(code);
        }
        let index = self.index_of(code)?;
        let inherited = self.parents().find_map(|(parent, from, to, shift)| {
            parent.decode(
                vm,
                u32::try_from(i64::from(code) - shift).ok().filter(|code| (from..=to).contains(code))?,
            )
        });
        inherited
            .or_else(|| self.loaded_map(vm)?.character_at(index))
            .or_else(|| u32::try_from(self.offset()? + index as usize).ok().filter(|&char| char <= MAX_CHAR))
    }

    pub fn encode(self, vm: &mut Vm, char: u32) -> Option<u32> {
        if char < 0x80 && self.is_ascii_compatible() {
            return Some(char);
        }
        let inherited = self.parents().find_map(|(parent, from, to, shift)| {
            parent
                .encode(vm, char)
                .filter(|code| (from..=to).contains(code))
                .map(|code| (i64::from(code) + shift) as u32)
        });
        inherited.or_else(|| {
            self.code_of(
                self.loaded_map(vm)
                    .and_then(|map| map.index_of(char))
                    .or_else(|| char.checked_sub(self.offset()? as u32))?,
            )
        })
    }

    /// Adds the ranges of characters whose codes are from `from` to `to`.
    fn ranges(self, vm: &mut Vm, from: u32, to: u32, ranges: &mut Vec<(u32, u32)>) {
        let (from, to) = (from.max(self.min_code() as u32), to.min(self.max_code() as u32));
        for (parent, low, high, shift) in self.parents() {
            let [from, to] = [from, to].map(|code| (i64::from(code) - shift).max(0) as u32);
            parent.ranges(vm, from.max(low), to.min(high), ranges);
        }
        let (Some(first), Some(last)) = (self.index_of(from), self.index_of(to)) else { return };
        if let Some(map) = self.loaded_map(vm) {
            let runs =
                map.by_character().iter().filter(|run| run.index <= last && run.index + run.len > first);
            for (start, end) in runs.map(|&Run { index, char, len, .. }| {
                (char + first.saturating_sub(index), char + (len - 1).min(last - index))
            }) {
                match ranges.last_mut() {
                    Some(previous) if previous.1 + 1 == start => previous.1 = end,
                    _ => ranges.push((start, end)),
                }
            }
        }
        ranges.extend(
            self.offset()
                .map(|offset| (offset as u32 + first, (offset as u32).saturating_add(last).min(MAX_CHAR))),
        );
    }
}

/// The place of the first of `charsets` that has a character, and its code there.
pub(crate) fn first_encoding(vm: &mut Vm, charsets: &[Charset], char: u32) -> Option<(usize, u32)> {
    charsets.iter().enumerate().find_map(|(place, charset)| Some((place, charset.encode(vm, char)?)))
}

fn code(vm: &mut Vm, value: Value) -> Result<u32> {
    let joined = value
        .as_cons()
        .and_then(|halves| Some(halves.car().as_natural()? << 16 | halves.cdr().as_natural()?));
    joined
        .or(value.as_natural())
        .and_then(|code| u32::try_from(code).ok())
        .ok_or_else(|| vm.error("Not an in-range integer, integral float, or cons of integers"))
}

pub(crate) fn install(vm: &mut Vm) -> Result<()> {
    CHARSETS.set(vm, Some(HashTable::new(vm, TableTest::Eq, None, 0)?));
    for (name, dimension, space, last, iso_final, offset) in [
        ("ascii", 1u32, [0, 127, 0, 0, 0, 0], 0x7Fu32, Some(66u32), 0u32),
        ("iso-8859-1", 1, [0, 255, 0, 0, 0, 0], 0xFF, None, 0),
        ("unicode", 3, [0, 255, 0, 255, 0, 16], 0x10_FFFF, None, 0),
        ("emacs", 3, [0, 255, 0, 255, 0, 63], 0x3F_FF7F, None, 0),
        ("eight-bit", 1, [128, 255, 0, 0, 0, 0], 0xFF, None, 0x3F_FF80),
    ] {
        let (symbol, space) = (
            vm.intern(name),
            vm.vector_with(8, Value::fixnum(0), |slots| {
                slots[..6].copy_from_slice(&space.map(Value::fixnum))
            }),
        );
        let mule_id = iso_final.map(|_| 0u32);
        let plist = list!(
            vm,
            sym!(vm, ":name"),
            symbol,
            sym!(vm, ":dimension"),
            dimension,
            sym!(vm, ":code-space"),
            space,
            sym!(vm, ":iso-final-char"),
            iso_final,
            sym!(vm, ":emacs-mule-id"),
            mule_id,
            sym!(vm, ":ascii-compatible-p"),
            offset == 0,
            sym!(vm, ":code-offset"),
            offset
        );
        let args = list!(
            vm,
            symbol,
            dimension,
            space,
            NIL,
            last,
            iso_final,
            NIL,
            mule_id,
            offset == 0,
            name.starts_with('e'),
            NIL,
            offset,
            NIL,
            NIL,
            NIL,
            NIL,
            plist
        );
        define(vm, &args.items().collect::<Rooted<_>>())?;
    }
    Ok(())
}

#[primitive("define-charset-internal")]
fn define(vm: &mut Vm, args: &[Value]) -> Result<()> {
    let &[
        name,
        dimension,
        space,
        min,
        max,
        iso_final,
        _,
        _,
        ascii,
        supplementary,
        _,
        offset,
        map,
        subset,
        superset,
        unify_map,
        plist,
    ] = args
    else {
        return Err(signal!(
            vm,
            "wrong-number-of-arguments",
            sym!(vm, "define-charset-internal"),
            args.len()
        ));
    };
    let (table, space): (HashTable, Vector) =
        (CHARSETS.get(vm).ok_or_else(|| vm.error("Charsets need Emacs's Lisp library"))?, vm.check(space)?);
    check_map_file(vm, map)?;
    let (old, dimension) = (find(vm, name), vm.check::<Natural>(dimension)?.0.clamp(1, 4));
    let packed = |side: usize| {
        space
            .slots()
            .iter()
            .skip(side)
            .step_by(2)
            .take(dimension)
            .rev()
            .fold(0, |packed, byte| packed << 8 | byte.as_natural().unwrap_or(0) & 0xFF)
    };
    let part = |vm: &mut Vm, name: Value, from: Value, to: Value, shift: Value| {
        Ok(list!(vm, named(vm, name)?, from, to, shift))
    };
    let subset = if subset.is_nil() {
        NIL
    } else {
        part(vm, subset.nth(0), subset.nth(1), subset.nth(2), subset.nth(3))?
    };
    let parts = superset
        .items()
        .map(|item| {
            part(
                vm,
                item.car_safe().or(item),
                Value::fixnum(0),
                Value::fixnum(u32::MAX.into()),
                item.cdr_safe(),
            )
        })
        .collect::<Result<Rooted<_>>>()?;
    let (charset, id, superset) =
        (Charset::blank(vm), old.map_or(by_priority(vm).count(), Charset::id), vm.list(&parts));
    let (min, max) =
        (code(vm, min.or(Value::natural(packed(0))))?, code(vm, max.or(Value::natural(packed(1))))?);
    charset.set_name(vm, name);
    charset.set_id(vm, id);
    charset.set_dimension(vm, dimension);
    charset.set_lowest(vm, packed(0));
    charset.set_highest(vm, packed(1));
    charset.set_min_code(vm, min as usize);
    charset.set_max_code(vm, max as usize);
    charset.set_iso_final(vm, iso_final);
    charset.set_ascii_compatible(vm, ascii.is_non_nil());
    charset.set_supplementary(vm, supplementary.is_non_nil());
    charset.set_offset(vm, offset.as_natural());
    charset.set_map(vm, map);
    charset.set_subset(vm, subset);
    charset.set_superset(vm, superset);
    charset.set_unify_map(vm, unify_map);
    charset.set_plist(vm, plist);
    vm.extension::<Maps>().0.remove(&id);
    FOUND_BY_FINAL.set(vm, NIL);
    let mut order: Rooted<Charset> = by_priority(vm).collect();
    match order.iter().position(|&other| Some(other) == old) {
        Some(index) => order[index] = charset,
        None => {
            let is_later = |other: &Charset| other.is_supplementary() && supplementary.is_nil();
            let index = order.iter().position(is_later).unwrap_or(order.len());
            order.insert(index, charset);
            set_var!(vm, "charset-list", cons!(vm, name, var!(vm, "charset-list")))?;
        }
    }
    CHARSET_PRIORITIES.set(vm, vm.list_of(order));
    table.put(vm, name, charset.into())
}

#[primitive("define-charset-alias")]
fn define_alias(vm: &mut Vm, alias: Value, name: Value) -> Result<()> {
    let (charset, table) = (named(vm, name)?, CHARSETS.get(vm));
    table.ok_or_else(|| vm.error("There are no charsets"))?.put(vm, alias, charset.into())?;
    set_var!(vm, "charset-list", cons!(vm, alias, var!(vm, "charset-list")))
}

#[primitive("charsetp")]
fn charsetp(vm: &mut Vm, name: Value) -> bool {
    find(vm, name).is_some()
}

#[primitive("charset-plist")]
fn charset_plist(vm: &mut Vm, name: Value) -> Result<Value> {
    named(vm, name).map(Charset::plist)
}

#[primitive("set-charset-plist")]
fn set_charset_plist(vm: &mut Vm, name: Value, plist: Value) -> Result<Value> {
    named(vm, name).map(|charset| charset.set_plist(vm, plist)).map(|()| plist)
}

#[primitive("charset-id-internal")]
fn charset_id(vm: &mut Vm, name: OrNil) -> Result<usize> {
    named(vm, name).map(Charset::id)
}

#[primitive("unify-charset")]
fn unify(vm: &mut Vm, name: Value, map: OrNil, undo: bool) -> Result<()> {
    let charset = named(vm, name)?;
    // Emacs keeps a map by which it has encoded.
    let is_settled = vm.extension::<Maps>().0.get(&charset.id()).is_some_and(|map| map.has_encoded());
    if charset.is_unified() != undo && (undo || is_settled) {
        return Ok(());
    }
    charset.set_unified(vm, false);
    if !undo {
        if charset.offset().is_none_or(|offset| offset <= char::MAX as usize) {
            bail!(vm, "Can’t unify charset: {}", vm.check::<Symbol>(name)?.name(vm).to_text());
        } else if map.is_non_nil() && !map.is_string() && !map.is_vector() {
            return Err(vm.error_about_culprit("Bad unify-map", map));
        }
        charset.set_unify_map(vm, map.or(charset.unify_map()));
        charset.set_unified(vm, true);
    }
    vm.extension::<Maps>().0.remove(&charset.id());
    charset.set_repertoire(vm, None);
    Ok(())
}

#[primitive("clear-charset-maps")]
fn clear_maps(vm: &mut Vm) {
    vm.extension::<Maps>().0.clear();
}

#[primitive("decode-char")]
fn decode_char(vm: &mut Vm, name: Value, point: Value) -> Result<Option<u32>> {
    let (charset, code) = (named(vm, name)?, code(vm, point)?);
    needing_maps(vm, |vm| Ok(charset.decode(vm, code)))
}

#[primitive("encode-char")]
fn encode_char(vm: &mut Vm, char: Value, name: Value) -> Result<Option<u32>> {
    let (charset, Char(char)) = (named(vm, name)?, vm.check(char)?);
    needing_maps(vm, |vm| Ok(charset.encode(vm, char)))
}

#[primitive("make-char")]
fn make_char(
    vm: &mut Vm,
    name: Value,
    a: Option<Natural>,
    b: Option<Natural>,
    c: Option<Natural>,
    d: Option<Natural>,
) -> Result<u32> {
    let charset = named(vm, name)?;
    let bytes = [a, b, c, d]
        .into_iter()
        .zip((0..charset.dimension()).rev())
        .map(|(byte, dimension)| byte.map_or(charset.bytes(dimension).0, |byte| byte.0 as u32 & 0xFF));
    let code = bytes.fold(0, |code, byte| code << 8 | byte)
        & if charset.iso_final().is_nil() { u32::MAX } else { 0x7F7F_7F7F };
    needing_maps(vm, |vm| Ok(charset.decode(vm, code)))?.ok_or_else(|| vm.error("Invalid code(s)"))
}

#[primitive("map-charset-chars")]
fn map_chars(
    vm: &mut Vm,
    function: Value,
    name: Value,
    argument: OrNil,
    from: Option<Natural>,
    to: Option<Natural>,
) -> Result<()> {
    let mut ranges = Vec::new();
    named(vm, name)?.ranges(
        vm,
        from.map_or(0, |from| from.0 as u32),
        to.map_or(u32::MAX, |to| to.0 as u32),
        &mut ranges,
    );
    ranges.into_iter().try_for_each(|(from, to)| call!(vm, function, cons!(vm, from, to), argument).map(drop))
}

#[primitive("char-charset")]
fn char_charset(vm: &mut Vm, Char(char): Char, restriction: OrNil) -> Result<Value> {
    let candidates = match restriction {
        NIL if char < 0x80 => return Ok(quote!(vm, "ascii")),
        NIL => {
            let (unicode, preferred) =
                (quote!(vm, "unicode"), PREFERRED_CHARSETS.get(vm).unwrap_or(usize::MAX));
            let all = by_priority(vm).take(preferred).chain(find(vm, unicode)).chain(by_priority(vm));
            return Ok(first_with(vm, all, char));
        }
        _ if restriction.is_cons() => {
            restriction.items().map(|name| named(vm, name)).collect::<Result<_>>()?
        }
        _ => crate::Coding::named(vm, restriction)?.charsets(vm),
    };
    Ok(first_with(vm, candidates.into_iter(), char))
}

/// The name of the first charset that has a character, or nil.
fn first_with(vm: &mut Vm, mut charsets: impl Iterator<Item = Charset>, char: u32) -> Value {
    charsets.find(|charset| charset.encode(vm, char).is_some()).map_or(NIL, Charset::name)
}

#[primitive("split-char")]
fn split_char(vm: &mut Vm, char: Char) -> Result<Value> {
    let charset = char_charset(vm, char, NIL).and_then(|name| named(vm, name))?;
    let code = charset.encode(vm, char.0).unwrap_or(0) as usize;
    Ok(cons!(
        vm,
        charset.name(),
        vm.list_of(
            (0..charset.dimension()).rev().map(|dimension| Value::natural(code >> (8 * dimension) & 0xFF))
        )
    ))
}

#[primitive("charset-after")]
fn charset_after(vm: &mut Vm, position: OrNil) -> Result<Value> {
    let buffer = vm.buffer();
    let Position(at) = vm.check(position.or(Value::natural(buffer.point())))?;
    if !(buffer.start() as i64..buffer.end() as i64).contains(&at) {
        return Ok(NIL);
    }
    let char = buffer.char_at(vm, at as usize);
    char_charset(vm, Char(char), NIL)
}

#[primitive("find-charset-string")]
fn find_in_string(vm: &mut Vm, string: LispString, tables: OrNil) -> Result<Value> {
    let bytes = string.bytes(vm);
    let mut chars =
        if string.is_multibyte() { crate::encodability::distinct_wide_chars(bytes) } else { Vec::new() };
    let single_bytes =
        bytes.iter().filter(|byte| byte.is_ascii() || !string.is_multibyte()).map(|&byte| u32::from(byte));
    if tables.is_nil() && (string.is_multibyte() || bytes.is_ascii()) {
        // All of ASCII is in one charset.
        chars.extend(single_bytes.take(1));
    } else {
        let mut is_there = [false; 256];
        single_bytes.for_each(|byte| is_there[byte as usize] = true);
        chars.extend((0..256).filter(|&byte| is_there[byte as usize]));
    }
    for table in tables.items().chain([tables]).filter_map(CharTable::of) {
        chars.iter_mut().for_each(|char| *char = table.get(*char).as_char().unwrap_or(*char));
    }
    if string.is_multibyte() && string.is_empty() {
        // Emacs takes any multibyte text with a byte for each character for ASCII.
        chars.push(0);
    } else if !string.is_multibyte() {
        chars.iter_mut().for_each(|char| *char = lisp_text::encoding::byte_to_char((*char).min(0xFF) as u8));
    }
    let mut found = chars
        .into_iter()
        .map(|char| char_charset(vm, Char(char), NIL).and_then(|name| named(vm, name)))
        .collect::<Result<Rooted<_>>>()?;
    found.sort_by_key(|charset| charset.id());
    found.dedup();
    Ok(vm.list_of(found.into_iter().map(Charset::name)))
}

#[primitive("find-charset-region")]
fn find_in_region(vm: &mut Vm, start: Value, end: Value, table: OrNil) -> Result<Value> {
    let text =
        lisp_buffer::region::range(vm, start, end).map(|range| vm.buffer().substring(vm, range, false))?;
    find_in_string(vm, text, table)
}

#[primitive("charset-priority-list")]
fn priority_list(vm: &mut Vm, highest: bool) -> Value {
    let names = by_priority(vm).map(Charset::name);
    Some(vm.list_of(names)).map_or(NIL, |names| if highest { names.car_safe() } else { names })
}

#[primitive("set-charset-priority")]
fn set_priority(vm: &mut Vm, highest: Value, others: &[Value]) -> Result<()> {
    let (first, mut order) = (
        [highest].iter().chain(others).map(|&name| named(vm, name)).collect::<Result<Vec<_>>>()?,
        by_priority(vm).collect::<Vec<_>>(),
    );
    order.sort_by_key(|charset| first.iter().position(|other| other == charset).unwrap_or(usize::MAX));
    PREFERRED_CHARSETS.set(vm, Some(order.iter().take_while(|charset| first.contains(charset)).count()));
    CHARSET_PRIORITIES.set(vm, vm.list_of(order));
    Ok(())
}

#[primitive("sort-charsets")]
fn sort_charsets(vm: &mut Vm, names: Value) -> Result<Value> {
    let names = ValueVec::of_list(vm, names)?;
    if names.len() < 2 {
        return Ok(vm.list(&names));
    }
    let mut charsets = names.iter().map(|&name| named(vm, name)).collect::<Result<Rooted<_>>>()?;
    charsets.sort_by_cached_key(|&own| by_priority(vm).position(|charset| charset == own));
    Ok(vm.list_of(charsets.into_iter().map(Charset::name)))
}

state! {
    /// A (KEY . CHARSET) for each `declare-equiv-charset`.
    EQUIVALENTS: Value;
}

fn final_key(dimension: usize, is_96: bool, last: Value) -> Value {
    Value::natural(last.as_natural().unwrap_or(0) % 256 * 8 + dimension % 4 * 2 + usize::from(is_96))
}

pub(crate) fn with_final(vm: &mut Vm, dimension: usize, is_96: bool, last: Value) -> Option<Charset> {
    let declared = EQUIVALENTS
        .get(vm)
        .assq(final_key(dimension, is_96, last))
        .and_then(|entry| Charset::of(entry.cdr()));
    let fits = |charset: &Charset| {
        charset.iso_final() == last && charset.dimension() == dimension && charset.has_96() == is_96
    };
    declared.or_else(|| FOUND_BY_FINAL.get(vm).items().filter_map(Charset::of).find(fits)).or_else(|| {
        let found = by_priority(vm).filter(fits).max_by_key(|charset| charset.id())?;
        FOUND_BY_FINAL.set(vm, vm.cons(found, FOUND_BY_FINAL.get(vm)));
        Some(found)
    })
}

#[primitive("declare-equiv-charset")]
fn declare_equivalent(
    vm: &mut Vm,
    dimension: Fixnum,
    chars: Fixnum,
    Char(last): Char,
    name: Value,
) -> Result<()> {
    let (charset, (dimension, is_96)) = (named(vm, name)?, iso_shape(vm, dimension, chars)?);
    if !(0x30..0x7F).contains(&last) {
        bail!(vm, "Invalid FINAL-CHAR ‘{}’, it should be ‘0’..‘~’", char::from_u32(last).unwrap_or('?'));
    }
    let entry = vm.cons(final_key(dimension, is_96, Value::fixnum(last.into())), charset);
    EQUIVALENTS.set(vm, vm.cons(entry, EQUIVALENTS.get(vm)));
    Ok(())
}

#[primitive("iso-charset")]
fn iso_charset(vm: &mut Vm, dimension: Fixnum, chars: Fixnum, last: Char) -> Result<Option<Value>> {
    let (dimension, is_96) = iso_shape(vm, dimension, chars)?;
    Ok(with_final(vm, dimension, is_96, Value::fixnum(last.0.into())).map(Charset::name))
}

#[primitive("get-unused-iso-final-char")]
fn unused_final(vm: &mut Vm, dimension: Fixnum, chars: Fixnum) -> Result<Option<u32>> {
    let (dimension, is_96) = iso_shape(vm, dimension, chars)?;
    Ok((0x30..=0x3F).find(|&last| with_final(vm, dimension, is_96, Value::fixnum(last.into())).is_none()))
}

fn iso_shape(vm: &mut Vm, Fixnum(dimension): Fixnum, Fixnum(chars): Fixnum) -> Result<(usize, bool)> {
    if !(1..=3).contains(&dimension) {
        bail!(vm, "Invalid DIMENSION {dimension}, it should be 1, 2, or 3");
    } else if chars != 94 && chars != 96 {
        bail!(vm, "Invalid CHARS {chars}, it should be 94 or 96");
    }
    Ok((dimension as usize, chars == 96))
}
