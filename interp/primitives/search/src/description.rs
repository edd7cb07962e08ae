//! Putting an entry of a syntax table into words.

use lisp_vm::*;

#[rustfmt::skip]
const CLASSES: [&str; 16] = [
    "whitespace", "punctuation", "word", "symbol", "open", "close", "prefix", "string", "math", "escape",
    "charquote", "comment", "endcomment", "inherit", "comment fence", "string fence",
];

/// Each flag's bit, letter and meaning, in the order of the letters.
const FLAGS: [(u32, char, &str); 8] = [
    (16, '1', ",\n\t  is the first character of a comment-start sequence"),
    (17, '2', ",\n\t  is the second character of a comment-start sequence"),
    (18, '3', ",\n\t  is the first character of a comment-end sequence"),
    (19, '4', ",\n\t  is the second character of a comment-end sequence"),
    (20, 'p', ""),
    (21, 'b', " (comment style b)"),
    (23, 'c', " (comment style c)"),
    (22, 'n', " (nestable)"),
];

macro_rules! insert {
    ($vm:ident, $($item:expr),+) => {{
        let items = [$(value!($vm, $item)),+];
        lisp_buffer::region::insert($vm, &items)
    }};
}

#[primitive("internal-describe-syntax-value")]
fn describe(vm: &mut Vm, entry: Value) -> Result<Value> {
    let partner = entry.cdr_safe();
    let code = entry
        .car_safe()
        .as_fixnum()
        .filter(|code| code & 0xFF < 16 && (partner.is_nil() || partner.as_char().is_some()));
    let Some(code) = code else {
        let other = if CharTable::of(entry).is_some() { "deeper char-table ..." } else { "invalid" };
        return insert!(vm, if entry.is_nil() { "default" } else { other }).map(|_| entry);
    };
    let flags = FLAGS.iter().filter(|flag| code >> flag.0 & 1 == 1);
    let (letters, meanings): (String, String) = flags.map(|flag| (flag.1, flag.2)).unzip();
    let (designator, class) =
        (crate::syntax_table::class_to_char(vm, Fixnum(code & 0xFF))?, CLASSES[code as usize & 0xFF]);
    insert!(vm, designator, partner.or(Value::fixnum(0x20)), &*letters, "\twhich means: ", class)?;
    if partner.is_non_nil() {
        insert!(vm, ", matches ", partner)?;
    }
    insert!(vm, &*meanings)?;
    if letters.contains('p') {
        let text =
            call!(vm, "substitute-command-keys", ",\n\t  is a prefix character for `backward-prefix-chars'")?;
        insert!(vm, text)?;
    }
    Ok(entry)
}
