//! Compiled queries, and their matches.

use super::{Language, Node, items};
use std::ffi::CStr;
use std::ops::Range;
use tree_sitter::ffi::*;

pub struct Query(*mut TSQuery);

pub struct QueryError {
    pub kind: &'static str,
    pub offset: usize,
}

/// A word of a predicate.
#[derive(Clone, Copy)]
pub enum Step<'a> {
    Capture(&'a [u8]),
    Text(&'a [u8]),
}

impl Query {
    pub fn new(language: Language, source: &CStr) -> Result<Query, QueryError> {
        let (mut offset, mut kind) = (0, 0);
        // SAFETY: the source has this length, and the last two are places for the error.
        let raw = unsafe {
            ts_query_new(language.0, source.as_ptr(), source.count_bytes() as u32, &mut offset, &mut kind)
        };
        if !raw.is_null() {
            return Ok(Query(raw));
        }
        let kinds = [
            (TSQueryErrorSyntax, "Syntax error at"),
            (TSQueryErrorNodeType, "Node type error at"),
            (TSQueryErrorField, "Field error at"),
            (TSQueryErrorCapture, "Capture error at"),
            (TSQueryErrorStructure, "Structure error at"),
        ];
        let kind = kinds.into_iter().find(|entry| entry.0 == kind).map_or("Unknown error", |entry| entry.1);
        Err(QueryError { kind, offset: offset as usize })
    }

    /// # Safety
    /// The query has a capture of this number.
    unsafe fn capture_name(&self, number: u32) -> &[u8] {
        let mut len = 0;
        // SAFETY: the caller's promise. The query owns the name.
        unsafe { items(ts_query_capture_name_for_id(self.0, number, &mut len).cast(), len) }
    }

    /// The matches in the subtree of `node`. With a range, only those that touch it.
    pub fn matches(&self, node: &Node, range: Option<Range<u32>>) -> Matches<'_> {
        // SAFETY: the cursor is new, and the result borrows the query.
        unsafe {
            let cursor = ts_query_cursor_new();
            if let Some(range) = range {
                ts_query_cursor_set_byte_range(cursor, range.start, range.end);
            }
            ts_query_cursor_exec(cursor, self.0, node.live());
            Matches { cursor, query: self, top: node.clone() }
        }
    }
}

impl Drop for Query {
    fn drop(&mut self) {
        // SAFETY: this owns the query.
        unsafe { ts_query_delete(self.0) }
    }
}

pub struct Matches<'a> {
    cursor: *mut TSQueryCursor,
    query: &'a Query,
    top: Node,
}

pub struct Match<'a> {
    query: &'a Query,
    pattern: u32,
    /// Each with its name.
    pub captures: Vec<(&'a [u8], Node)>,
}

impl<'a> Iterator for Matches<'a> {
    type Item = Match<'a>;

    fn next(&mut self) -> Option<Match<'a>> {
        assert!(self.top.is_current());
        let mut found =
            TSQueryMatch { id: 0, pattern_index: 0, capture_count: 0, captures: std::ptr::null() };
        // SAFETY: the tree is alive. A match has so many captures until the next call, of this query and this tree.
        unsafe {
            ts_query_cursor_next_match(self.cursor, &mut found).then(|| {
                let named = |capture: &TSQueryCapture| {
                    Some((self.query.capture_name(capture.index), self.top.relative(capture.node)?))
                };
                let captures =
                    items(found.captures, found.capture_count.into()).iter().filter_map(named).collect();
                Match { query: self.query, pattern: found.pattern_index.into(), captures }
            })
        }
    }
}

impl Drop for Matches<'_> {
    fn drop(&mut self) {
        // SAFETY: this frees the cursor's own memory, and does not look at the tree.
        unsafe { ts_query_cursor_delete(self.cursor) }
    }
}

impl<'a> Match<'a> {
    /// The predicates of its pattern. Each starts with its name.
    pub fn predicates(&self) -> impl Iterator<Item = Vec<Step<'a>>> + use<'a> {
        let (query, mut len) = (self.query, 0);
        // SAFETY: the query has this pattern, and owns its steps.
        let steps = unsafe { items(ts_query_predicates_for_pattern(query.0, self.pattern, &mut len), len) };
        // SAFETY: a step has the number of one of the query's captures or strings.
        let word = move |step: &TSQueryPredicateStep| unsafe {
            let mut len = 0;
            match step.type_ == TSQueryPredicateStepTypeCapture {
                true => Step::Capture(query.capture_name(step.value_id)),
                false => Step::Text(items(
                    ts_query_string_value_for_id(query.0, step.value_id, &mut len).cast(),
                    len,
                )),
            }
        };
        let predicates = steps.split(|step| step.type_ == TSQueryPredicateStepTypeDone);
        predicates.filter(|steps| !steps.is_empty()).map(move |steps| steps.iter().map(word).collect())
    }
}
