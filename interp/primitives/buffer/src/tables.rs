//! The case and category tables of buffers. A buffer that has none of its own uses the standard one.

pub use crate::char_tables::char_range;
use lisp_text::case;
use lisp_text::encoding::MAX_CHAR;
use lisp_vm::*;

const UP: usize = 0;
const CANONICAL: usize = 1;
const EQUIVALENTS: usize = 2;

state! {
    STANDARD_CATEGORY_TABLE: CharTable;
}

pub(crate) fn install(vm: &mut Leaf) {
    let table = make_category_table(vm).expect("an empty heap has room");
    STANDARD_CATEGORY_TABLE.set(vm, table);
}

/// The case table in force. Until Lisp asks for the standard one, Unicode's own rules stand in for it.
#[derive(Clone, Copy)]
pub struct Case(pub Option<CharTable>);

impl Case {
    #[inline]
    pub fn current(vm: &mut Leaf) -> Case {
        let table = vm.case_table();
        // Lisp clears the derived tables when it changes a pair.
        if let Some(stale) = table.filter(|table| table.extra(EQUIVALENTS).is_nil()) {
            derive(vm, stale);
        }
        Case(table)
    }

    #[inline(always)]
    fn extra(self, index: usize, char: u32) -> Option<u32> {
        self.0.map(|table| {
            CharTable::of(table.extra(index)).and_then(|table| table.get(char).as_char()).unwrap_or(char)
        })
    }

    #[inline]
    pub fn down(self, char: u32) -> u32 {
        self.0.map_or_else(
            || case::simple(char, case::Case::Lower),
            |table| table.get(char).as_char().unwrap_or(char),
        )
    }

    pub fn up(self, char: u32) -> u32 {
        self.extra(UP, char).unwrap_or_else(|| case::simple(char, case::Case::Upper))
    }

    pub fn canonical(self, char: u32) -> u32 {
        self.extra(CANONICAL, char).unwrap_or_else(|| self.down(char))
    }

    pub fn next_equivalent(self, char: u32) -> u32 {
        self.extra(EQUIVALENTS, char)
            .unwrap_or_else(|| if self.is_upper(char) { self.down(char) } else { self.up(char) })
    }

    pub fn is_upper(self, char: u32) -> bool {
        self.down(char) != char
    }

    pub fn is_lower(self, char: u32) -> bool {
        !self.is_upper(char) && self.up(char) != char
    }
}

fn new_case_table(vm: &Leaf) -> CharTable {
    let purpose = quote!(vm, "case-table");
    CharTable::new(vm, purpose, NIL, 3)
}

fn mappings(table: CharTable) -> impl Iterator<Item = (u32, u32)> {
    table
        .ranges(0, MAX_CHAR, true)
        .filter_map(|(from, to, value)| {
            value.as_char().map(|target| (from..=to).map(move |char| (char, target)))
        })
        .flatten()
}

/// A table that links into a cycle the characters that `table` maps to the same one.
fn cycles(vm: &mut Leaf, table: CharTable) -> CharTable {
    let links = new_case_table(vm);
    mappings(table).for_each(|(char, _)| links.set(vm, char, Value::natural(char as usize)));
    for (char, target) in mappings(table).filter(|pair| pair.0 != pair.1) {
        links.set(vm, char, links.get(target).or(Value::natural(target as usize)));
        links.set(vm, target, Value::natural(char as usize));
    }
    links
}

#[primitive("case-table-p")]
fn case_table_p(vm: &Leaf, object: Value) -> bool {
    CharTable::of(object).is_some_and(|table| {
        table.purpose() == sym!(vm, "case-table")
            && table.extra_count() >= 3
            && (0..3).all(|index| table.extra(index).is_nil() || CharTable::of(table.extra(index)).is_some())
    })
}

fn complete(vm: &mut Leaf, object: Value) -> Result<CharTable> {
    let table = CharTable::of(object)
        .filter(|_| case_table_p(vm, object))
        .ok_or_else(|| vm.wrong_type("case-table-p", object))?;
    derive(vm, table);
    Ok(table)
}

/// Makes the tables that a case table leaves out.
fn derive(vm: &mut Leaf, table: CharTable) {
    if table.extra(UP).is_nil() {
        let up = cycles(vm, table);
        table.set_extra(vm, UP, up);
    }
    let canonical = CharTable::of(table.extra(CANONICAL)).unwrap_or_else(|| {
        let (canonical, case) = (new_case_table(vm), Case(Some(table)));
        mappings(table).for_each(|(char, lower)| {
            canonical.set(vm, char, Value::natural(case.down(case.up(lower)) as usize))
        });
        canonical
    });
    table.set_extra(vm, CANONICAL, canonical);
    if table.extra(EQUIVALENTS).is_nil() {
        let equivalents = cycles(vm, canonical);
        table.set_extra(vm, EQUIVALENTS, equivalents);
    }
}

#[primitive("standard-case-table")]
pub fn standard_case_table(vm: &mut Leaf) -> Result<CharTable> {
    if let Some(table) = STANDARD_CASE_TABLE.get(vm) {
        return Ok(table);
    }
    let (down, up) = (new_case_table(vm), new_case_table(vm));
    for byte in 0..128u8 {
        down.set(vm, byte.into(), Value::fixnum(byte.to_ascii_lowercase().into()));
        up.set(vm, byte.into(), Value::fixnum(byte.to_ascii_uppercase().into()));
    }
    down.set_extra(vm, UP, up);
    set_standard_case_table(vm, down.into())
}

#[primitive("set-standard-case-table")]
fn set_standard_case_table(vm: &mut Leaf, table: Value) -> Result<CharTable> {
    complete(vm, table).inspect(|&table| STANDARD_CASE_TABLE.set(vm, Some(table)))
}

#[primitive("current-case-table")]
fn current_case_table(vm: &mut Leaf) -> Result<CharTable> {
    vm.case_table().map_or_else(|| standard_case_table(vm), Ok)
}

#[primitive("set-case-table")]
fn set_case_table(vm: &mut Leaf, table: Value) -> Result<CharTable> {
    complete(vm, table).inspect(|&table| vm.buffer().set_case_table(vm, Some(table)))
}

const DOCUMENTATION: usize = 0;
/// The category sets in use, so that equal ones are one object.
const SETS: usize = 1;

#[primitive("make-category-table")]
fn make_category_table(vm: &mut Leaf) -> Result<CharTable> {
    let (purpose, empty, documentation) =
        (quote!(vm, "category-table"), BoolVector::new(vm, 128)?, vm.filled_vector(95, NIL));
    let table = CharTable::new(vm, purpose, NIL, 2);
    table.set_default(vm, empty.into());
    table.set_extra(vm, DOCUMENTATION, documentation);
    Ok(table)
}

#[primitive("standard-category-table")]
fn standard_category_table(vm: &Leaf) -> CharTable {
    STANDARD_CATEGORY_TABLE.get(vm)
}

#[primitive("category-table")]
pub fn category_table(vm: &Leaf) -> CharTable {
    vm.buffer().category_table().unwrap_or_else(|| standard_category_table(vm))
}

#[primitive("category-table-p")]
fn category_table_p(vm: &Leaf, object: Value) -> bool {
    CharTable::of(object)
        .is_some_and(|table| table.purpose() == sym!(vm, "category-table") && table.extra_count() >= 2)
}

fn category_table_or_current(vm: &Leaf, table: Value) -> Result<CharTable> {
    if table.is_nil() {
        Ok(category_table(vm))
    } else if category_table_p(vm, table) {
        vm.check(table)
    } else {
        Err(vm.wrong_type("category-table-p", table))
    }
}

#[primitive("set-category-table")]
fn set_category_table(vm: &mut Leaf, table: Value) -> Result<CharTable> {
    category_table_or_current(vm, table).inspect(|&table| vm.buffer().set_category_table(vm, Some(table)))
}

#[primitive("copy-category-table")]
fn copy_category_table(vm: &mut Leaf, table: OrNil) -> Result<CharTable> {
    let copy =
        if table.is_nil() { standard_category_table(vm) } else { category_table_or_current(vm, table)? }
            .copy(vm);
    let documentation = lisp_data::copy_sequence(vm, copy.extra(DOCUMENTATION))?;
    copy.set_extra(vm, DOCUMENTATION, documentation);
    Ok(copy)
}

/// The vector of doc strings, and the index of a category in it.
fn documentation(vm: &Leaf, category: Value, table: Value) -> Result<(Slots, usize)> {
    let index = category
        .as_natural()
        .filter(|code| (32..127).contains(code))
        .ok_or_else(|| vm.wrong_type("categoryp", category))?
        - 32;
    let strings = category_table_or_current(vm, table)?.extra(DOCUMENTATION);
    strings
        .as_vector()
        .filter(|strings| strings.slots().len() > index)
        .map(|strings| (strings.slots(), index))
        .ok_or_else(|| vm.wrong_type("vectorp", strings))
}

#[primitive("category-docstring")]
fn category_docstring(vm: &Leaf, category: Value, table: OrNil) -> Result<Value> {
    documentation(vm, category, table).map(|(strings, index)| strings.get(index))
}

#[primitive("define-category")]
fn define_category(vm: &mut Leaf, category: Value, text: Value, table: OrNil) -> Result<()> {
    let ((strings, index), text) = (documentation(vm, category, table)?, vm.check::<LispString>(text)?);
    if strings.get(index).is_non_nil() {
        bail!(vm, "Category ‘{}’ is already defined", char::from(index as u8 + 32));
    }
    strings.set(vm, index, text);
    Ok(())
}

#[primitive("get-unused-category")]
fn get_unused_category(vm: &Leaf, table: OrNil) -> Result<Option<usize>> {
    Ok(documentation(vm, Value::fixnum(32), table)?.0.iter().position(Value::is_nil).map(|index| index + 32))
}

#[primitive("char-category-set")]
fn char_category_set(vm: &Leaf, Char(char): Char) -> Value {
    category_table(vm).get(char)
}

#[primitive("make-category-set")]
fn make_category_set(vm: &Leaf, categories: LispString) -> Result<BoolVector> {
    if categories.is_multibyte() {
        bail!(vm, "Multibyte string in ‘make-category-set’");
    }
    categories
        .chars(vm)
        .try_for_each(|char| documentation(vm, Value::natural(char as usize), NIL).map(drop))?;
    BoolVector::of_bits(vm, 128, |code| categories.bytes(vm).contains(&(code as u8)))
}

pub fn set_has(set: Value, category: usize) -> bool {
    set.as_bool_vector().is_some_and(|set| category < set.len() && set.get(category))
}

#[primitive("category-set-mnemonics")]
fn mnemonics(vm: &Leaf, set: Value) -> Result<LispString> {
    set.as_bool_vector()
        .filter(|bits| bits.len() == 128)
        .ok_or_else(|| vm.wrong_type("categorysetp", set))?;
    Ok(vm.string_of_bytes(&(32..127).filter(|&code| set_has(set, code.into())).collect::<Vec<u8>>(), false))
}

#[primitive("modify-category-entry")]
fn modify_category_entry(
    vm: &mut Attempt,
    range: Value,
    category: Value,
    table: OrNil,
    reset: bool,
) -> Result<()> {
    let ((from, to), (strings, index), table) =
        (char_range(vm, range)?, documentation(vm, category, table)?, category_table_or_current(vm, table)?);
    if strings.get(index).is_nil() {
        bail!(vm, "Undefined category: {}", char::from(index as u8 + 32));
    }
    let sets = table
        .extra(SETS)
        .as_hash_table()
        .map_or_else(|| HashTable::new(vm, TableTest::Equal, None, 0), Ok)?;
    table.set_extra(vm, SETS, sets);
    for (from, to, old) in table.ranges(from, to, true).filter(|range| set_has(range.2, index + 32) == reset)
    {
        let new = BoolVector::of_bytes(vm, 128, old.as_bool_vector().map_or(&[], |old| old.bytes(vm)))?;
        new.set(vm, index + 32, !reset);
        let shared = sets.get(vm, new.into())?.unwrap_or(new.into());
        sets.put(vm, shared, shared)?;
        table.set_range(vm, from, to, shared);
    }
    Ok(())
}
