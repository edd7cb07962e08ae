//! What depends on the locale: names, descriptions of errors and signals, and collation.

use super::codings::from_system;
use lisp_os::locale::{Category, Locale};
use lisp_text::encoding::{self, Chars};
use lisp_vm::*;
use std::cmp::Ordering;
use std::io;
use std::rc::Rc;

/// The locale of one category, and the name that was last asked for.
struct Choice {
    name: Option<Vec<u8>>,
    locale: Rc<Locale>,
}

struct Locales {
    general: Rc<Locale>,
    /// By `Category`.
    chosen: [Choice; 3],
}

impl Default for Locales {
    fn default() -> Locales {
        let general = Rc::new(Locale::of_environment());
        Locales { chosen: [(); 3].map(|()| Choice { name: None, locale: general.clone() }), general }
    }
}

impl Locales {
    /// After a failure, the category keeps the locale that it had.
    fn choose(&mut self, category: Category, name: Option<Vec<u8>>) -> io::Result<()> {
        let choice = &mut self.chosen[category as usize];
        if choice.name != name {
            let locale = match &name {
                Some(name) => Rc::new(self.general.with(category, name)?),
                None => self.general.clone(),
            };
            *choice = Choice { name, locale };
        }
        Ok(())
    }
}

/// Quotes are curved only where the locale can show them.
pub(super) fn adopt(vm: &mut Vm) {
    let is_unicode = vm.extension::<Locales>().general.codeset() == b"UTF-8";
    vm.define_variable("internal--text-quoting-flag", is_unicode);
    vm.extension::<lisp_notation::Streams>().encoder =
        Some(|vm, text, coding| lisp_coding::encode(vm, text, true, coding));
}

fn named_by(vm: &mut Vm, category: Category, name: Value) -> Rc<Locale> {
    let name = name.as_string().map(|name| name.to_bytes());
    let locales = vm.extension::<Locales>();
    // A variable that names no locale has no effect.
    let _ = locales.choose(category, name);
    locales.chosen[category as usize].locale.clone()
}

pub(crate) fn for_time(vm: &mut Vm) -> Rc<Locale> {
    let name = var!(vm, "system-time-locale");
    named_by(vm, Category::Time, name)
}

fn for_messages(vm: &mut Vm) -> Rc<Locale> {
    let name = var!(vm, "system-messages-locale");
    named_by(vm, Category::Messages, name)
}

/// In the locale's coding.
pub fn error_description(vm: &mut Vm, error: &io::Error) -> Vec<u8> {
    error
        .raw_os_error()
        .map_or_else(|| error.to_string().into(), |number| for_messages(vm).error_description(number))
}

pub fn signal_description(vm: &mut Vm, signal: i32) -> Result<LispString> {
    let text = for_messages(vm).signal_description(signal);
    from_system(vm, &text)
}

fn vector_of(vm: &mut Vm, names: Vec<Vec<u8>>) -> Result<Value> {
    let mut strings = ValueVec::default();
    for name in names {
        let string = from_system(vm, &name)?;
        strings.push(vm, string);
    }
    Ok(vm.vector(&strings).into())
}

#[primitive("locale-info")]
fn locale_info(vm: &mut Vm, item: Value) -> Result<Value> {
    let (general, time) = (vm.extension::<Locales>().general.clone(), for_time(vm));
    match item.symbol_name(vm) {
        "codeset" => Ok(vm.string_of_bytes(&general.codeset(), false).into()),
        "days" => vector_of(vm, time.day_names()),
        "months" => vector_of(vm, time.month_names()),
        "paper" => Ok(general.paper_size().map_or(NIL, |[width, height]| list!(vm, width, height))),
        _ => Ok(NIL),
    }
}

/// A string, or a symbol's name.
struct Collated(LispString);

impl FromValue for Collated {
    fn from_value(vm: &Heap, value: Value) -> Result<Collated> {
        vm.check(vm.as_symbol(value).map_or(value, |symbol| symbol.name(vm).into())).map(Collated)
    }
}

/// The order that the C library gives two texts in a locale without rules. It stops at a null character.
fn compare_codes(mut a: Chars, mut b: Chars) -> Ordering {
    if a.multibyte == b.multibyte {
        let same = encoding::common_prefix(a.rest, b.rest, a.multibyte);
        if a.rest[..same].contains(&0) {
            return Ordering::Equal;
        }
        (a.rest, b.rest) = (&a.rest[same..], &b.rest[same..]);
    }
    a.take_while(|&char| char != 0).cmp(b.take_while(|&char| char != 0))
}

fn collate(
    vm: &mut Vm,
    texts: [Collated; 2],
    locale: Option<LispString>,
    ignores_case: bool,
) -> Result<Ordering> {
    let name = locale.map(|name| name.to_bytes());
    if let Err(error) = vm.extension::<Locales>().choose(Category::Collation, name) {
        let reason = error_description(vm, &error);
        let (name, reason) = (locale.map(|name| name.to_text()), from_system(vm, &reason)?);
        bail!(vm, "Invalid locale {}: {}", name.unwrap_or_default(), reason.to_text());
    }
    let locale = vm.extension::<Locales>().chosen[Category::Collation as usize].locale.clone();
    if locale.sorts_by_code() && !ignores_case {
        return Ok(compare_codes(texts[0].0.chars(vm), texts[1].0.chars(vm)));
    }
    let decoded = |Collated(text)| {
        let mut chars = vec![0; text.len()];
        chars.iter_mut().zip(text.chars(vm)).for_each(|(place, char)| *place = char);
        chars
    };
    Ok(locale.collate(texts.map(decoded), ignores_case))
}

#[primitive("string-collate-lessp")]
fn collate_lessp(
    vm: &mut Vm,
    a: Collated,
    b: Collated,
    locale: Option<LispString>,
    ignores_case: bool,
) -> Result<bool> {
    collate(vm, [a, b], locale, ignores_case).map(Ordering::is_lt)
}

#[primitive("string-collate-equalp")]
fn collate_equalp(
    vm: &mut Vm,
    a: Collated,
    b: Collated,
    locale: Option<LispString>,
    ignores_case: bool,
) -> Result<bool> {
    collate(vm, [a, b], locale, ignores_case).map(Ordering::is_eq)
}
