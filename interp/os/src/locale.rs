//! Locales. Each is an object of its own, so the locale of a program that embeds spoor stays as it is.

use crate::calendar::Date;
use crate::{c_string, copy_of};
use libc::{c_int, locale_t, wchar_t};
use std::cmp::Ordering;
use std::io;

unsafe extern "C" {
    fn towlower(char: u32) -> u32;
    fn wcscoll(a: *const wchar_t, b: *const wchar_t) -> c_int;
}

/// The parts of a locale that can be taken from another.
#[derive(Clone, Copy)]
pub enum Category {
    Time,
    Messages,
    Collation,
}

/// The last is that of the paper, which only the GNU C library has.
const PARTS_IN_USE: c_int = libc::LC_ALL_MASK
    & (libc::LC_CTYPE_MASK
        | libc::LC_COLLATE_MASK
        | libc::LC_TIME_MASK
        | libc::LC_MESSAGES_MASK
        | 1 << PAPER);
const PAPER: c_int = 7;

pub struct Locale(locale_t);

impl Drop for Locale {
    fn drop(&mut self) {
        // SAFETY: this owns the locale, and `in_effect` has put the thread's own back.
        unsafe { libc::freelocale(self.0) }
    }
}

impl Locale {
    fn new(mask: c_int, name: &[u8], base: Option<Locale>) -> io::Result<Locale> {
        let handle = base.as_ref().map_or(std::ptr::null_mut(), |base| base.0);
        // SAFETY: the name is a C string, and the base is null or a locale that nothing else uses.
        let made = unsafe { libc::newlocale(mask, c_string(name).as_ptr(), handle) };
        if made.is_null() {
            return Err(io::Error::last_os_error());
        }
        // The new locale has taken over the base's memory.
        std::mem::forget(base);
        Ok(Locale(made))
    }

    /// What `LC_ALL` and its kin ask for, or the C locale if any part of that is not installed.
    pub fn of_environment() -> Locale {
        // Each part is a file to open. Where one name serves for all, those that spoor never asks about tell nothing more.
        let names_part = |name: &[u8]| name.starts_with(b"LC_") && name != b"LC_ALL";
        let has_parts = std::env::vars_os().any(|(name, _)| names_part(name.as_encoded_bytes()));
        Locale::new(if has_parts { libc::LC_ALL_MASK } else { PARTS_IN_USE }, b"", None)
            .or_else(|_| Locale::new(libc::LC_ALL_MASK, b"C", None))
            .expect("the C locale is built into the C library")
    }

    /// This locale, with one category from the locale of this name.
    pub fn with(&self, category: Category, name: &[u8]) -> io::Result<Locale> {
        let mask = match category {
            Category::Time => libc::LC_TIME_MASK,
            Category::Messages => libc::LC_MESSAGES_MASK,
            Category::Collation => libc::LC_COLLATE_MASK | libc::LC_CTYPE_MASK,
        };
        // SAFETY: this is a valid locale.
        let copy = unsafe { libc::duplocale(self.0) };
        if copy.is_null() {
            Err(io::Error::last_os_error())
        } else {
            Locale::new(mask, name, Some(Locale(copy)))
        }
    }

    fn in_effect<T>(&self, body: impl FnOnce() -> T) -> T {
        // SAFETY: this is a valid locale, which only this thread uses until the outer one is put back.
        let outer = unsafe { libc::uselocale(self.0) };
        let result = body();
        // SAFETY: this is the locale that the thread had.
        unsafe { libc::uselocale(outer) };
        result
    }

    fn item(&self, item: libc::nl_item) -> Vec<u8> {
        // SAFETY: the items that are asked for here are strings.
        self.in_effect(|| unsafe { copy_of(libc::nl_langinfo(item)) })
    }

    pub fn codeset(&self) -> Vec<u8> {
        self.item(libc::CODESET)
    }

    /// From Sunday on.
    pub fn day_names(&self) -> Vec<Vec<u8>> {
        (libc::DAY_1..=libc::DAY_7).map(|item| self.item(item)).collect()
    }

    pub fn month_names(&self) -> Vec<Vec<u8>> {
        (libc::MON_1..=libc::MON_12).map(|item| self.item(item)).collect()
    }

    /// The width and the height in millimeters, which only the GNU C library knows.
    pub fn paper_size(&self) -> Option<[u32; 2]> {
        const HEIGHT: libc::nl_item = PAPER << 16;
        const WIDTH: libc::nl_item = HEIGHT + 1;
        cfg!(target_env = "gnu").then(|| [WIDTH, HEIGHT].map(|item| self.number(item)))
    }

    fn number(&self, item: libc::nl_item) -> u32 {
        // SAFETY: this only asks a question. The answer is a number in the place of a pointer, and is not followed.
        self.in_effect(|| unsafe { libc::nl_langinfo(item) } as usize as u32)
    }

    /// Whether it is known to sort texts by their characters' codes, as the C locale does. Only the GNU C library tells.
    pub fn sorts_by_code(&self) -> bool {
        const RULE_COUNT: libc::nl_item = libc::LC_COLLATE << 16;
        cfg!(target_env = "gnu") && self.number(RULE_COUNT) == 0
    }

    pub fn error_description(&self, number: i32) -> Vec<u8> {
        // SAFETY: the answer is a C string that stays until this thread asks again.
        self.in_effect(|| unsafe { copy_of(libc::strerror(number)) })
    }

    pub fn signal_description(&self, number: i32) -> Vec<u8> {
        // SAFETY: the answer is a C string that stays until this thread asks again.
        self.in_effect(|| unsafe { copy_of(libc::strsignal(number)) })
    }

    /// What one conversion of `strftime`, such as `%Ex`, makes of a date.
    pub fn format_date(&self, conversion: &[u8], date: &Date) -> Vec<u8> {
        let (mut text, zone) = (vec![0u8; 1024], c_string(&date.zone_name));
        let fields = libc::tm { tm_zone: zone.as_ptr(), ..date.fields };
        let template = c_string(conversion);
        // SAFETY: the buffer has the size that is passed, and the template and the zone's name outlive the call.
        let len = self.in_effect(|| unsafe {
            libc::strftime(text.as_mut_ptr().cast(), text.len(), template.as_ptr(), &fields)
        });
        text.truncate(len);
        text
    }

    /// Changes the case of each byte on its own.
    pub fn change_case(&self, text: &mut [u8], to_upper: bool) {
        let change = if to_upper { libc::toupper } else { libc::tolower };
        // SAFETY: both functions take any byte.
        self.in_effect(|| text.iter_mut().for_each(|byte| *byte = unsafe { change((*byte).into()) } as u8));
    }

    /// The order of two texts, given as code points.
    pub fn collate(&self, mut texts: [Vec<u32>; 2], ignores_case: bool) -> Ordering {
        self.in_effect(|| {
            for text in &mut texts {
                if ignores_case {
                    // SAFETY: it takes any number.
                    text.iter_mut().for_each(|char| *char = unsafe { towlower(*char) });
                }
                text.push(0);
            }
            // SAFETY: both end with a zero, and a wide character has 32 bits.
            unsafe { wcscoll(texts[0].as_ptr().cast(), texts[1].as_ptr().cast()) }.cmp(&0)
        })
    }
}
