//! Syntax tables.

use lisp_buffer::tables::char_range;
use lisp_regexp::{SYNTAX_DESIGNATORS, class_of_designator};
use lisp_vm::syntax::{Syntax, class};
use lisp_vm::*;

/// The flag letters, in the order of their bits.
const FLAGS: &[u8; 8] = b"1234pbnc";

fn new_table(vm: &Leaf) -> CharTable {
    let purpose = quote!(vm, "syntax-table");
    CharTable::new(vm, purpose, NIL, 0)
}

state! {
    /// By class, the one entry that has no flags and no partner.
    PLAIN_ENTRIES: Vector;
}

fn plain_entry(vm: &Leaf, class: u8) -> Value {
    PLAIN_ENTRIES.get(vm).slots().get(class.into())
}

#[primitive("standard-syntax-table", reads)]
fn standard_table(vm: &Leaf) -> CharTable {
    STANDARD_SYNTAX_TABLE.get(vm).expect("the table is made with the machine")
}

/// Makes the standard table.
pub(crate) fn install(vm: &mut Leaf) {
    let (table, plain) = (new_table(vm), std::array::from_fn::<_, 16, _>(|class| list!(vm, class)));
    PLAIN_ENTRIES.set(vm, vm.vector(&plain));
    table.set_default(vm, plain[0]);
    table.set_range(vm, 0x80, u32::MAX, plain[usize::from(class::WORD)]);
    for byte in 0..128u8 {
        let entry = match byte {
            b'(' | b'[' | b'{' => cons!(vm, 4u32, u32::from(byte + if byte == b'(' { 1 } else { 2 })),
            b')' | b']' | b'}' => cons!(vm, 5u32, u32::from(byte - if byte == b')' { 1 } else { 2 })),
            // These two are not shared, which shows in a compiled file.
            b'"' => list!(vm, u32::from(class::STRING)),
            b'\\' => list!(vm, u32::from(class::ESCAPE)),
            _ => {
                plain[usize::from(match byte {
                    b' ' | b'\t' | b'\n' | b'\r' | 0x0C => class::SPACE,
                    _ if byte.is_ascii_alphanumeric() || b"$%".contains(&byte) => class::WORD,
                    _ if b"_-+*/&|<>=".contains(&byte) => class::SYMBOL,
                    _ => class::PUNCTUATION,
                })]
            }
        };
        table.set(vm, byte.into(), entry);
    }
    STANDARD_SYNTAX_TABLE.set(vm, Some(table));
}

#[primitive("syntax-table", reads)]
#[inline]
pub(crate) fn current_table(vm: &Leaf) -> CharTable {
    vm.buffer().syntax_table().unwrap_or_else(|| standard_table(vm))
}

#[primitive("syntax-table-p")]
fn syntax_table_p(vm: &Leaf, object: Value) -> bool {
    CharTable::of(object).is_some_and(|table| table.purpose() == sym!(vm, "syntax-table"))
}

fn checked(vm: &Leaf, table: Value) -> Result<CharTable> {
    if syntax_table_p(vm, table) { vm.check(table) } else { Err(vm.wrong_type("syntax-table-p", table)) }
}

#[primitive("set-syntax-table", writes(EDITOR))]
fn set_syntax_table(vm: &mut Leaf, table: Value) -> Result<CharTable> {
    checked(vm, table).inspect(|&table| vm.buffer().set_syntax_table(vm, Some(table)))
}

#[primitive("copy-syntax-table")]
fn copy_syntax_table(vm: &mut Leaf, table: OrNil) -> Result<CharTable> {
    let standard = standard_table(vm);
    let copy = checked(vm, table.or(standard))?.copy(vm);
    copy.set_default(vm, NIL);
    copy.set_parent(vm, copy.parent().or(Some(standard)));
    Ok(copy)
}

#[primitive("char-syntax", reads)]
pub fn char_syntax(vm: &Leaf, Char(char): Char) -> u32 {
    let is_byte = char < 0x100 && !vm.buffer().is_multibyte();
    let char = if is_byte { lisp_text::encoding::byte_to_char(char as u8) } else { char };
    SYNTAX_DESIGNATORS[usize::from(Syntax::of(current_table(vm).get(char)).class() % 16)].into()
}

#[primitive("syntax-class-to-char")]
pub(crate) fn class_to_char(vm: &Leaf, Fixnum(class): Fixnum) -> Result<u32> {
    SYNTAX_DESIGNATORS
        .get(class as usize)
        .map(|&designator| designator.into())
        .ok_or_else(|| signal!(vm, "args-out-of-range", 15i64, class))
}

#[primitive("matching-paren", reads)]
fn matching_paren(vm: &Leaf, Char(char): Char) -> Value {
    let entry = current_table(vm).get(char);
    if matches!(Syntax::of(entry).class(), class::OPEN | class::CLOSE) { entry.cdr_safe() } else { NIL }
}

#[primitive("string-to-syntax", reads)]
fn string_to_syntax(vm: &Leaf, descriptor: LispString) -> Result<Value> {
    let mut chars = descriptor.chars(vm);
    let designator = chars.next().unwrap_or(0);
    let Some(class) = class_of_designator(designator) else {
        bail!(vm, "Invalid syntax description letter: {}", char::from_u32(designator).unwrap_or('?'))
    };
    let partner = chars.next().filter(|&char| char != b' '.into());
    let flags = chars
        .filter_map(|char| FLAGS.iter().position(|&flag| char == flag.into()))
        .fold(0, |flags, bit| flags | 1 << (16 + bit));
    Ok(match (class, flags, partner) {
        (class::INHERIT, ..) => NIL,
        (_, 0, None) => plain_entry(vm, class),
        _ => cons!(vm, u32::from(class) | flags, partner),
    })
}

#[primitive("modify-syntax-entry", writes(EDITOR))]
fn modify_syntax_entry(vm: &mut Leaf, range: Value, descriptor: Value, table: OrNil) -> Result<()> {
    let ((from, to), current) = (char_range(vm, range)?, current_table(vm));
    let (table, descriptor) = (checked(vm, table.or(current))?, vm.check(descriptor)?);
    string_to_syntax(vm, descriptor).map(|entry| table.set_range(vm, from, to, entry))
}
