//! Which coding systems some bytes may be in. Each category has one candidate, and they are tried by priority.

mod escapes;
mod shapes;

use crate::Coding;
use crate::system::{self, DOS, MAC, UNIX};
use lisp_vm::*;

#[derive(Clone, Copy)]
pub(crate) struct Sample<'a> {
    pub bytes: &'a [u8],
    /// Whether no more bytes can follow.
    pub is_whole: bool,
}

/// What some bytes say of a category.
#[derive(Clone, Copy, PartialEq)]
enum Verdict {
    Found,
    Possible,
    Rejected,
}

/// The kind of line end that text has throughout, if it has any.
pub(crate) fn line_ends(text: &[u8]) -> Option<usize> {
    if memchr::memchr(b'\r', text).is_none() {
        return memchr::memchr(b'\n', text).map(|_| UNIX);
    }
    let mut feeds = memchr::memchr_iter(b'\n', text).peekable();
    Some(if feeds.peek().is_none() {
        MAC
    } else if feeds.all(|at| at > 0 && text[at - 1] == b'\r') {
        DOS
    } else {
        UNIX
    })
}

/// The bytes up to the third line end, which is as far as `detect-coding-string` looks for their kind.
fn first_lines(bytes: &[u8]) -> &[u8] {
    let mut ends = memchr::memchr2_iter(b'\r', b'\n', bytes).filter(|&at| !bytes[at..].starts_with(b"\r\n"));
    ends.nth(2).map_or(bytes, |at| &bytes[..=at])
}

/// The coding system that stands for a category.
fn candidate(vm: &mut Vm, category: &str) -> Option<Coding> {
    system::preferred(vm, vm.intern(&format!("coding-category-{category}")).into())
}

/// A coding system that was detected goes by the name that its category was given, which may be an alias.
pub(crate) fn reported_name(vm: &mut Vm, coding: Coding) -> Value {
    let category = coding.property(vm, ":category");
    let name = system::preferred_name(vm, category);
    if system::find(vm, name) == Some(coding) { name } else { coding.name() }
}

/// The judging of a sample.
struct Trial<'a> {
    sample: Sample<'a>,
    has_nul: bool,
    is_utf8_by_preference: bool,
    /// The verdicts on the categories of ISO 2022, which are reached together.
    iso: Option<escapes::Verdicts>,
    /// Whether an escape or a shift has left only those categories possible that have them.
    has_escapes: bool,
}

impl<'a> Trial<'a> {
    /// There is none for plain ASCII.
    fn open(vm: &mut Vm, sample: Sample<'a>, undecided: Coding) -> Option<Trial<'a>> {
        let is_inhibited =
            |own: Value, variable: Value| own == T || own.is_non_nil() && variable.is_non_nil();
        let ignores_nul = is_inhibited(undecided.specific(0), var!(vm, "inhibit-null-byte-detection"));
        let ignores_escapes = is_inhibited(undecided.specific(1), var!(vm, "inhibit-iso-escape-detection"));
        let bytes = sample.bytes;
        let nul = memchr::memchr(0, bytes).filter(|_| !ignores_nul);
        let escape = memchr::memchr3(0x1B, 0x0E, 0x0F, bytes)
            .filter(|&at| !ignores_escapes && (nul.is_none_or(|nul| at < nul) || bytes[..at].is_ascii()));
        let iso = escape.map(|_| escapes::judge(vm, bytes));
        let has_escapes = iso.is_some_and(|verdicts| verdicts.is_plausible());
        let has_nul = nul.is_some_and(|nul| !has_escapes || Some(nul) < escape);
        if !has_nul && !has_escapes && bytes.is_ascii() {
            return None;
        }
        let is_utf8_by_preference = undecided.specific(2).is_non_nil()
            && !has_nul
            && !bytes.is_ascii()
            && shapes::utf8(sample) != Verdict::Rejected;
        Some(Trial { sample, has_nul, is_utf8_by_preference, iso, has_escapes })
    }

    fn verdict(&mut self, vm: &mut Vm, category: &str) -> Verdict {
        let (bytes, is_iso) = (self.sample.bytes, category.starts_with("iso-"));
        let is_excluded = self.has_nul && !category.starts_with("utf-16") && !(is_iso && self.has_escapes)
            || self.is_utf8_by_preference && !category.starts_with("utf-8") && !(is_iso && self.has_escapes);
        let is_seven_bit = self.has_escapes
            && self.iso.is_some_and(|verdicts| verdicts.of("iso-7-else") != Verdict::Rejected);
        let Some(coding) = candidate(vm, category).filter(|_| !is_excluded && (is_iso || !is_seven_bit))
        else {
            return Verdict::Rejected;
        };
        let verdict = match category {
            _ if is_iso => self.iso.get_or_insert_with(|| escapes::judge(vm, bytes)).of(category),
            "utf-8-sig" if !shapes::has_utf8_mark(bytes) => Verdict::Rejected,
            "utf-8" | "utf-8-sig" | "utf-8-auto" => shapes::utf8(self.sample),
            "charset" => shapes::charsets(vm, coding, self.sample),
            "sjis" => shapes::shift_jis(self.sample, coding.charsets(vm).len() > 3),
            "big5" => shapes::big5(self.sample),
            "emacs-mule" if self.has_escapes => Verdict::Rejected,
            "emacs-mule" => shapes::emacs_mule(vm, coding, self.sample),
            "ccl" => shapes::ccl(coding, bytes),
            "raw-text" | "undecided" => Verdict::Possible,
            _ => shapes::utf16(self.sample, category),
        };
        let allows_escapes = is_iso && !matches!(category, "iso-8-1" | "iso-8-2");
        if verdict == Verdict::Possible && self.has_escapes && !allows_escapes {
            Verdict::Rejected
        } else {
            verdict
        }
    }

    /// The coding systems that were found, best first, and the best of those that are merely possible.
    fn run(&mut self, vm: &mut Vm, most: usize) -> (Rooted<Coding>, Option<Coding>) {
        /// Emacs never tries the last two of its 21 categories.
        const TRIED: usize = 19;
        let (mut found, mut possible) = (Rooted::default(), None);
        for category in var!(vm, "coding-category-list").items().take(TRIED) {
            let category = category.symbol_name(vm).trim_start_matches("coding-category-").to_owned();
            match self.verdict(vm, &category) {
                Verdict::Found => found.extend(candidate(vm, &category)),
                Verdict::Possible => possible = possible.or(candidate(vm, &category)),
                Verdict::Rejected => {}
            }
            if found.len() == most {
                break;
            }
        }
        (found, possible)
    }
}

/// For a coding system that goes by a byte-order mark, the one that the sample calls for.
fn by_mark(vm: &mut Vm, sample: Sample, coding: Coding) -> Result<Coding> {
    let Some(choice) = coding.specific(0).as_cons() else { return Ok(coding) };
    let is_first = match coding.kind(vm) {
        "utf-8" if shapes::utf8(sample) != Verdict::Rejected => shapes::has_utf8_mark(sample.bytes),
        "utf-16" if shapes::utf16(sample, "utf-16-auto") == Verdict::Found => sample.bytes[0] == 0xFF,
        _ => return Ok(coding),
    };
    Coding::named(vm, if is_first { choice.car() } else { choice.cdr() })
}

/// The coding system to decode a sample with, where the one that was given leaves something open.
pub(crate) fn settle(vm: &mut Vm, sample: Sample, given: Coding) -> Result<Coding> {
    if given.kind(vm) != "undecided" {
        return by_mark(vm, sample, given);
    }
    let Some(mut trial) = Trial::open(vm, sample, given) else { return Ok(given) };
    let (found, possible) = trial.run(vm, 1);
    let coding = match found.first() {
        Some(&found) => by_mark(vm, sample, found)?,
        None if trial.has_nul => Coding::named(vm, NIL)?,
        None if sample.bytes.is_ascii() => given,
        None => possible.or(candidate(vm, "raw-text")).unwrap_or(given),
    };
    Ok(if given.eol().is_some() { coding.base() } else { coding })
}

#[primitive("detect-coding-string")]
fn detect_string(vm: &mut Vm, string: LispString, highest: bool) -> Result<Value> {
    // Characters that are no bytes are decoded already, and say nothing.
    let is_byte = |&char: &u32| {
        !string.is_multibyte() || char < 0x80 || lisp_text::encoding::as_raw_byte(char).is_some()
    };
    let (bytes, undecided) = (
        if string.len() == string.size() {
            string.to_bytes()
        } else {
            string.chars(vm).filter(is_byte).map(|char| char as u8).collect()
        },
        quote!(vm, "undecided"),
    );
    let (undecided, mut codings) = (Coding::named(vm, undecided)?, Rooted::default());
    match Trial::open(vm, Sample { bytes: &bytes, is_whole: true }, undecided) {
        None => codings.push(undecided),
        Some(trial) if trial.has_nul => codings.push(Coding::named(vm, NIL)?),
        Some(mut trial) => {
            let (found, possible) = trial.run(vm, if highest { 1 } else { usize::MAX });
            codings.extend(found.iter().copied().chain(possible));
            if codings.is_empty() {
                codings.push(Coding::named(vm, NIL)?);
            }
        }
    }
    let mut names = ListBuilder::default();
    for &coding in codings.iter() {
        let eol = match coding.kind(vm) {
            // Emacs reads the line ends of both byte orders as big-endian.
            "utf-16" if coding.specific(0) == T => line_ends(first_lines(
                &bytes
                    .chunks_exact(2)
                    .map(|unit| if unit[0] == 0 { unit[1] } else { 0 })
                    .collect::<Vec<u8>>(),
            )),
            _ => line_ends(first_lines(&bytes)),
        };
        let coding = coding.with_eol(vm, eol);
        let name = reported_name(vm, coding);
        names.push(vm, name);
    }
    Ok(if highest { names.finish().car_safe() } else { names.finish() })
}

#[primitive("detect-coding-region")]
fn detect_region(vm: &mut Vm, start: Value, end: Value, highest: bool) -> Result<Value> {
    let range = lisp_buffer::region::range(vm, start, end)?;
    let text = vm.buffer().substring(vm, range, false);
    detect_string(vm, text, highest)
}
