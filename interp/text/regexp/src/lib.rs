//! Emacs's regular expressions: a parser, a compiler to a small program, a backtracking matcher, and machine code.
//!
//! The engine knows no VM. What depends on Lisp's tables comes through [`Tables`]. A compiled pattern depends
//! on the case table alone, so a change of syntax table never makes it stale.
#![deny(unsafe_code)]

#[allow(unsafe_code)]
pub mod ascii_set;
mod compile;
mod filters;
mod matcher;
mod native;
mod parse;
mod set;
mod sieve;

pub use compile::Regexp;
pub use matcher::{Matcher, Overflow, Subject, UNSET};
pub use set::Class;
pub use sieve::{Screen, Screened};

/// The designators of the syntax classes, in the order of their codes.
pub const SYNTAX_DESIGNATORS: &[u8; 16] = b" .w_()'\"$\\/<>@!|";

#[inline]
pub fn class_of_designator(designator: u32) -> Option<u8> {
    const CLASSES: [Option<u8>; 128] = {
        let (mut classes, mut class) = ([None; 128], 0);
        while class < SYNTAX_DESIGNATORS.len() {
            classes[SYNTAX_DESIGNATORS[class] as usize] = Some(class as u8);
            class += 1;
        }
        classes[b'-' as usize] = classes[b' ' as usize];
        classes
    };
    *CLASSES.get(designator as usize)?
}

/// The case, syntax and category tables.
pub trait Tables {
    /// The character that stands for all cases of this one.
    fn canonical(&self, char: u32) -> u32;
    /// The next character in the cycle of those with the same canonical one.
    fn next_case(&self, char: u32) -> u32;
    fn is_upper(&self, char: u32) -> bool;
    fn is_lower(&self, char: u32) -> bool;
    /// The syntax class of `char`, which is at this offset of the subject if there is one.
    fn syntax(&mut self, char: u32, offset: Option<usize>) -> u8;
    /// The syntax class of each ASCII character, where no property overrides it.
    fn ascii_classes(&mut self) -> [u8; 128];
    /// Some offsets around this one at which no property does. There may be none.
    fn plain_stretch(&mut self, offset: usize) -> std::ops::Range<usize>;
    fn has_category(&self, char: u32, category: u8) -> bool;
    /// Whether a word ends between two word constituents. It never does between two of ASCII.
    fn separates_words(&mut self, before: u32, after: u32) -> bool;
}
