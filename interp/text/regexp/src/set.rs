//! Character alternatives and named classes.

use crate::Tables;
use crate::compile::Bytes;
use unicode_general_category::{GeneralCategory as Category, get_general_category};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Class {
    Alnum,
    Alpha,
    Ascii,
    Blank,
    Cntrl,
    Digit,
    Graph,
    Lower,
    Multibyte,
    Nonascii,
    Print,
    Punct,
    Space,
    Unibyte,
    Upper,
    Word,
    Xdigit,
}

impl Class {
    pub fn named(name: &str) -> Option<Class> {
        Some(match name {
            "alnum" => Class::Alnum,
            "alpha" => Class::Alpha,
            "ascii" => Class::Ascii,
            "blank" => Class::Blank,
            "cntrl" => Class::Cntrl,
            "digit" => Class::Digit,
            "graph" => Class::Graph,
            "lower" => Class::Lower,
            "multibyte" => Class::Multibyte,
            "nonascii" => Class::Nonascii,
            "print" => Class::Print,
            "punct" => Class::Punct,
            "space" => Class::Space,
            "unibyte" => Class::Unibyte,
            "upper" => Class::Upper,
            "word" => Class::Word,
            "xdigit" => Class::Xdigit,
            _ => return None,
        })
    }

    /// The syntax class that its ASCII members have, if that is what makes them members.
    fn syntax(self) -> Option<u8> {
        match self {
            Class::Space => Some(0),
            Class::Word => Some(2),
            _ => None,
        }
    }

    /// Unlike `\sC`, a class takes no notice of `syntax-table` properties.
    pub fn contains(self, code: u32, tables: &mut impl Tables) -> bool {
        let ascii = u8::try_from(code).ok().filter(u8::is_ascii);
        let category = || char::from_u32(code).map_or(Category::Unassigned, get_general_category);
        let is_letter = || {
            matches!(
                category(),
                Category::UppercaseLetter
                    | Category::LowercaseLetter
                    | Category::TitlecaseLetter
                    | Category::ModifierLetter
                    | Category::OtherLetter
                    | Category::NonspacingMark
                    | Category::SpacingMark
                    | Category::EnclosingMark
                    | Category::LetterNumber
            )
        };
        let is_printable =
            || !matches!(category(), Category::Control | Category::Surrogate | Category::Unassigned);
        match (self, ascii) {
            (Class::Space | Class::Word, _) => Some(tables.syntax(code, None)) == self.syntax(),
            (Class::Upper, _) => tables.is_upper(code),
            (Class::Lower, _) => tables.is_lower(code),
            (Class::Ascii, _) => ascii.is_some(),
            (Class::Nonascii, _) => ascii.is_none(),
            (Class::Unibyte, _) => ascii.is_some() || code >= 0x3F_FF80,
            (Class::Multibyte, _) => ascii.is_none() && code < 0x3F_FF80,
            (Class::Alnum, Some(byte)) => byte.is_ascii_alphanumeric(),
            (Class::Alpha, Some(byte)) => byte.is_ascii_alphabetic(),
            (Class::Blank, Some(byte)) => byte == b' ' || byte == b'\t',
            (Class::Cntrl, Some(byte)) => byte < b' ',
            (Class::Digit, Some(byte)) => byte.is_ascii_digit(),
            (Class::Xdigit, Some(byte)) => byte.is_ascii_hexdigit(),
            (Class::Graph, Some(byte)) => byte.is_ascii_graphic(),
            (Class::Print, Some(byte)) => byte.is_ascii_graphic() || byte == b' ',
            (Class::Punct, Some(byte)) => byte.is_ascii_punctuation(),
            (Class::Cntrl | Class::Digit | Class::Xdigit, None) => false,
            (Class::Alnum, None) => is_letter() || category() == Category::DecimalNumber,
            (Class::Alpha, None) => is_letter(),
            (Class::Blank, None) => category() == Category::SpaceSeparator,
            (Class::Print, None) => is_printable(),
            (Class::Graph, None) => {
                is_printable()
                    && !matches!(
                        category(),
                        Category::SpaceSeparator | Category::LineSeparator | Category::ParagraphSeparator
                    )
            }
            (Class::Punct, None) => tables.syntax(code, None) != 2,
        }
    }
}

/// The characters that one step of a match accepts.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct Set {
    pub negated: bool,
    pub ranges: Vec<(u32, u32)>,
    pub classes: Vec<Class>,
    pub syntax: Option<u8>,
    pub category: Option<u8>,
    pub folds: bool,
    /// Its one character, if that was written without brackets.
    pub literal: Option<u32>,
}

/// A set, with what can be decided before the syntax and category tables are known.
pub(crate) struct Prepared {
    pub set: Set,
    /// For each byte, the verdict on the character that it starts.
    pub verdicts: [u8; 256],
    /// A bit for each syntax class that makes a `BY_SYNTAX` character a member.
    pub syntaxes: u32,
    /// The one character that is no member, if it is ASCII.
    pub all_but: Option<u8>,
}

pub(crate) const OUT: u8 = 0;
pub(crate) const IN: u8 = 1;
/// It is in, and may have several bytes, all of which have this verdict. This has the bit of `IN`.
pub(crate) const WIDE: u8 = 3;
/// It has to be looked up.
pub(crate) const ASK: u8 = 2;
pub(crate) const BY_SYNTAX: u8 = 4;
pub(crate) const ANY_BUT_OUT: u8 = IN | ASK | BY_SYNTAX;

impl Set {
    pub fn of_char(char: u32, negated: bool) -> Set {
        Set { negated, ranges: vec![(char, char)], literal: (!negated).then_some(char), ..Set::default() }
    }

    pub fn prepare(self, tables: &mut impl Tables) -> Prepared {
        let listed = self.syntax.into_iter().chain(self.classes.iter().filter_map(|class| class.syntax()));
        let syntaxes = listed.fold(0, |bits, class| bits | 1u32.unbounded_shl(class.into()));
        let (member, other) = if self.negated { (OUT, IN) } else { (IN, OUT) };
        let mut verdicts = [ASK; 256];
        if self.syntax.is_some() {
            verdicts[..128].fill(BY_SYNTAX);
        } else if self.category.is_some() {
        } else {
            verdicts[..128].fill(if syntaxes == 0 { other } else { BY_SYNTAX });
            for class in self.classes.iter().filter(|class| class.syntax().is_none()) {
                for (verdict, char) in verdicts.iter_mut().zip(0..128) {
                    *verdict = if self.class_contains(*class, char, tables) { member } else { *verdict };
                }
            }
            if self.ranges.iter().all(|range| range.1 < 128) {
                // Few case tables pair an ASCII letter with another, but Turkish ones do.
                let mut stays_ascii = self.classes.is_empty();
                for char in self.ranges.iter().flat_map(|range| range.0..=range.1) {
                    for variant in variants(char, self.folds, tables) {
                        if variant < 128 { verdicts[variant as usize] = member } else { stays_ascii = false }
                    }
                }
                if stays_ascii {
                    verdicts[128..].fill(if self.negated { WIDE } else { OUT });
                }
            } else {
                (0..128)
                    .filter(|&char| self.is_in_ranges(char, tables))
                    .for_each(|char| verdicts[char as usize] = member);
            }
        }
        let mut stops = Bytes::with_verdict(&verdicts, IN).complement().iter();
        let all_but =
            stops.next().filter(|&byte| verdicts[usize::from(byte)] == OUT && stops.next().is_none());
        Prepared { set: self, verdicts, syntaxes, all_but }
    }

    #[inline(always)]
    fn class_contains(&self, class: Class, char: u32, tables: &mut impl Tables) -> bool {
        match class {
            Class::Upper | Class::Lower if self.folds => tables.is_upper(char) || tables.is_lower(char),
            _ => class.contains(char, tables),
        }
    }

    #[inline(always)]
    fn is_in_ranges(&self, char: u32, tables: &impl Tables) -> bool {
        variants(char, self.folds && !self.ranges.is_empty(), tables)
            .any(|char| self.ranges.iter().any(|range| (range.0..=range.1).contains(&char)))
    }

    #[inline(never)]
    pub fn contains(&self, char: u32, offset: Option<usize>, tables: &mut impl Tables) -> bool {
        let found = if let Some(syntax) = self.syntax {
            tables.syntax(char, offset) == syntax
        } else if let Some(category) = self.category {
            tables.has_category(char, category)
        } else {
            self.is_in_ranges(char, tables)
                || self.classes.iter().any(|&class| self.class_contains(class, char, tables))
        };
        found != self.negated
    }
}

/// `char`, and if `folds` its other cases.
pub(crate) fn variants(char: u32, folds: bool, tables: &impl Tables) -> impl Iterator<Item = u32> {
    const LONGEST_CYCLE: usize = 8;
    std::iter::successors(Some(char), move |&last| {
        folds.then(|| tables.next_case(last)).filter(|&next| next != char)
    })
    .take(LONGEST_CYCLE)
}
