//! Safe views of tree-sitter's C interface. The crate's own tie a node to a borrow of its tree, which a Lisp object
//! cannot hold, and give predicates another meaning than Emacs does. Places are byte offsets from the tree's start.

mod query;
mod tree;

pub use query::{Query, QueryError, Step};
pub use tree::{Cursor, Node, Tree};

use lisp_os::libraries::Library;
use std::ffi::{c_char, c_void};
use std::ops::{Range, RangeInclusive};
use tree_sitter::ffi::*;

pub const ABI_VERSIONS: RangeInclusive<u32> =
    TREE_SITTER_MIN_COMPATIBLE_LANGUAGE_VERSION..=TREE_SITTER_LANGUAGE_VERSION;

/// Emacs keeps no lines and columns in its trees.
const NO_POINT: TSPoint = TSPoint { row: 0, column: 0 };

/// A grammar of one of the `ABI_VERSIONS`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Language(*const TSLanguage);

pub enum LanguageError {
    /// The loader's messages.
    NotFound(Vec<Vec<u8>>),
    NoSymbol(Vec<u8>),
    Version(u32),
}

impl Language {
    /// What the function `symbol` gives, in the first of `files` that opens.
    pub fn load(files: &[Vec<u8>], symbol: &[u8]) -> Result<Language, LanguageError> {
        let mut failures = Vec::new();
        // SAFETY: the user answers for the grammars on the path.
        let open =
            |file: &Vec<u8>| unsafe { Library::open(file, true) }.map_err(|error| failures.push(error)).ok();
        let library = files.iter().find_map(open).ok_or(LanguageError::NotFound(failures))?;
        // SAFETY: a grammar's function has this type, and gives a constant.
        let language = unsafe {
            Language(library
                .function::<extern "C" fn() -> *const TSLanguage>(symbol)
                .map_err(LanguageError::NoSymbol)?())
        };
        match if language.0.is_null() { 0 } else { language.version() } {
            version if ABI_VERSIONS.contains(&version) => Ok(language),
            version => Err(LanguageError::Version(version)),
        }
    }

    pub fn version(self) -> u32 {
        // SAFETY: a grammar of any version starts with that, and is never unloaded.
        unsafe { ts_language_abi_version(self.0) }
    }
}

pub struct Parser(*mut TSParser);

impl Parser {
    pub fn new(language: Language) -> Parser {
        // SAFETY: the parser is new, and takes a language of this version.
        unsafe {
            let parser = Parser(ts_parser_new());
            ts_parser_set_language(parser.0, language.0);
            parser
        }
    }

    /// Confines it to some parts of the text, or with none lets it see all. Fails if they are out of order.
    pub fn set_ranges(&mut self, ranges: impl Iterator<Item = Range<usize>>) -> bool {
        let own = |Range { start, end }| TSRange {
            start_point: NO_POINT,
            end_point: NO_POINT,
            start_byte: start as u32,
            end_byte: end as u32,
        };
        let ranges: Vec<TSRange> = ranges.map(own).collect();
        // SAFETY: there are at least so many ranges, and the parser copies them.
        unsafe { ts_parser_set_included_ranges(self.0, ranges.as_ptr(), ranges.len() as u32) }
    }

    /// Parses a text that comes in two parts. `old` has been told of each edit since it was made.
    pub fn parse(&mut self, mut text: [&[u8]; 2], old: Option<&Tree>) -> Option<Tree> {
        unsafe extern "C" fn read(
            text: *mut c_void,
            offset: u32,
            _: TSPoint,
            len: *mut u32,
        ) -> *const c_char {
            // SAFETY: `parse` passes its parts, and tree-sitter a place for the length.
            let ([before, after], len) = unsafe { (*text.cast::<[&[u8]; 2]>(), &mut *len) };
            let rest = match (offset as usize).checked_sub(before.len()) {
                None => &before[offset as usize..],
                Some(offset) => after.get(offset..).unwrap_or_default(),
            };
            *len = rest.len() as u32;
            rest.as_ptr().cast()
        }
        let payload = (&raw mut text).cast();
        let input = TSInput { payload, read: Some(read), encoding: TSInputEncodingUTF8, decode: None };
        // SAFETY: the text and the old tree outlive the call, and the caller owns the result.
        unsafe { Tree::own(ts_parser_parse(self.0, old.map_or(std::ptr::null(), Tree::raw), input)) }
    }
}

impl Drop for Parser {
    fn drop(&mut self) {
        // SAFETY: this owns the parser.
        unsafe { ts_parser_delete(self.0) }
    }
}

/// # Safety
/// Unless `len` is zero, `start` points to so many items, which outlive the result.
unsafe fn items<'a, T>(start: *const T, len: u32) -> &'a [T] {
    // SAFETY: the caller's promise.
    if len == 0 { &[] } else { unsafe { std::slice::from_raw_parts(start, len as usize) } }
}
