//! Trees, their nodes, and cursors over them.
//!
//! A node does not keep its tree alive. Each way into the library checks that the tree is still there, and panics if
//! it is not, so whoever has run Lisp asks `is_current` first.

use super::{NO_POINT, items};
use std::ffi::{CStr, c_char};
use std::ops::Range;
use std::rc::{Rc, Weak};
use tree_sitter::ffi::*;

/// Nothing else has a strong reference. Once the tree before it is dropped it shares no part either, so an edit
/// changes it in place, and its nodes stay valid.
pub struct Tree(Rc<*mut TSTree>);

impl Tree {
    /// # Safety
    /// `raw` is null, or a tree that nothing else owns.
    pub(super) unsafe fn own(raw: *mut TSTree) -> Option<Tree> {
        (!raw.is_null()).then(|| Tree(Rc::new(raw)))
    }

    pub(super) fn raw(&self) -> *const TSTree {
        *self.0
    }

    pub fn root(&self) -> Node {
        // SAFETY: the tree is alive.
        Node { raw: unsafe { ts_tree_root_node(self.raw()) }, tree: Rc::downgrade(&self.0) }
    }

    /// Says that the bytes at `old` have given way to `size` others.
    pub fn edit(&mut self, old: Range<usize>, size: usize) {
        let edit = TSInputEdit {
            start_byte: old.start as u32,
            old_end_byte: old.end as u32,
            new_end_byte: (old.start + size) as u32,
            start_point: NO_POINT,
            old_end_point: NO_POINT,
            new_end_point: NO_POINT,
        };
        // SAFETY: the tree is alive.
        unsafe { ts_tree_edit(*self.0, &edit) }
    }

    /// Where the structure differs from that of the tree that this was parsed from.
    pub fn changes_since(&self, old: &Tree) -> Vec<Range<usize>> {
        let mut len = 0;
        // SAFETY: both trees are alive. The result has `len` ranges, and is from `malloc`.
        unsafe {
            let raw = ts_tree_get_changed_ranges(old.raw(), self.raw(), &mut len);
            let ranges = items(raw, len)
                .iter()
                .map(|range| range.start_byte as usize..range.end_byte as usize)
                .collect();
            libc::free(raw.cast());
            ranges
        }
    }
}

impl Drop for Tree {
    fn drop(&mut self) {
        // SAFETY: this owns the tree, and its nodes see that it is gone.
        unsafe { ts_tree_delete(*self.0) }
    }
}

#[derive(Clone)]
pub struct Node {
    raw: TSNode,
    tree: Weak<*mut TSTree>,
}

impl PartialEq for Node {
    fn eq(&self, other: &Node) -> bool {
        self.raw.id == other.raw.id && self.tree.ptr_eq(&other.tree)
    }
}

/// # Safety
/// `name` is null, or a C string of a grammar's.
unsafe fn name_in_grammar(name: *const c_char) -> Option<&'static [u8]> {
    // SAFETY: no grammar is ever unloaded.
    (!name.is_null()).then(|| unsafe { CStr::from_ptr(name) }.to_bytes())
}

/// Declares methods that only pass a node and numbers to the library.
macro_rules! questions {
    ($($name:ident($($argument:ident: $type:ty),*) -> $result:ty = |$node:ident, $own:pat_param| $answer:expr;)*) => {$(
        pub fn $name(&self $(, $argument: $type)*) -> $result {
            let ($node, $own) = (self.live(), self);
            // SAFETY: the node's tree is alive, and the library checks the numbers.
            unsafe { $answer }
        }
    )*};
}

impl Node {
    pub fn is_current(&self) -> bool {
        self.tree.strong_count() > 0
    }

    pub(super) fn live(&self) -> TSNode {
        assert!(self.is_current());
        self.raw
    }

    /// # Safety
    /// `raw` is null, or a node of this one's tree.
    pub(super) unsafe fn relative(&self, raw: TSNode) -> Option<Node> {
        (!raw.id.is_null()).then(|| Node { raw, tree: self.tree.clone() })
    }

    questions! {
        kind() -> &'static [u8] = |node, _| name_in_grammar(ts_node_type(node)).unwrap_or_default();
        start() -> usize = |node, _| ts_node_start_byte(node) as usize;
        end() -> usize = |node, _| ts_node_end_byte(node) as usize;
        is_named() -> bool = |node, _| ts_node_is_named(node);
        is_missing() -> bool = |node, _| ts_node_is_missing(node);
        is_extra() -> bool = |node, _| ts_node_is_extra(node);
        has_error() -> bool = |node, _| ts_node_has_error(node);
        root() -> Node = |node, own| Node { raw: ts_tree_root_node(node.tree), tree: own.tree.clone() };
        field_of_child(index: u32) -> Option<&'static [u8]> =
            |node, _| name_in_grammar(ts_node_field_name_for_child(node, index));
        child_count(named: bool) -> u32 =
            |node, _| if named { ts_node_named_child_count(node) } else { ts_node_child_count(node) };
        child(index: u32, named: bool) -> Option<Node> =
            |node, own| own.relative(if named { ts_node_named_child(node, index) } else { ts_node_child(node, index) });
        next_sibling(named: bool) -> Option<Node> =
            |node, own| own.relative(if named { ts_node_next_named_sibling(node) } else { ts_node_next_sibling(node) });
        previous_sibling(named: bool) -> Option<Node> =
            |node, own| own.relative(if named { ts_node_prev_named_sibling(node) } else { ts_node_prev_sibling(node) });
        smallest_around(start: u32, end: u32, named: bool) -> Option<Node> = |node, own| own.relative(match named {
            true => ts_node_named_descendant_for_byte_range(node, start, end),
            false => ts_node_descendant_for_byte_range(node, start, end),
        });
    }

    pub fn child_in_field(&self, field: &CStr) -> Option<Node> {
        // SAFETY: the tree is alive, and the name has this length.
        unsafe {
            self.relative(ts_node_child_by_field_name(
                self.live(),
                field.as_ptr(),
                field.count_bytes() as u32,
            ))
        }
    }

    /// The subtree as an S-expression.
    pub fn outline(&self) -> Vec<u8> {
        // SAFETY: the tree is alive. The result is a C string from `malloc`.
        unsafe {
            let raw = ts_node_string(self.live());
            let text = CStr::from_ptr(raw).to_bytes().to_vec();
            libc::free(raw.cast());
            text
        }
    }

    /// A cursor that cannot leave this node's subtree.
    pub fn walk(&self) -> Cursor {
        // SAFETY: the tree is alive.
        Cursor { raw: unsafe { ts_tree_cursor_new(self.live()) }, top: self.clone() }
    }
}

/// Each move says whether there was such a node, and else stays.
pub struct Cursor {
    raw: TSTreeCursor,
    top: Node,
}

macro_rules! moves {
    ($($name:ident = $function:ident;)*) => {$(
        pub fn $name(&mut self) -> bool {
            // SAFETY: the cursor's tree is alive.
            unsafe { $function(self.live()) }
        }
    )*};
}

impl Cursor {
    fn live(&mut self) -> &mut TSTreeCursor {
        assert!(self.top.is_current());
        &mut self.raw
    }

    pub fn node(&mut self) -> Node {
        // SAFETY: the tree is alive.
        Node { raw: unsafe { ts_tree_cursor_current_node(self.live()) }, tree: self.top.tree.clone() }
    }

    moves! {
        goto_parent = ts_tree_cursor_goto_parent;
        goto_first_child = ts_tree_cursor_goto_first_child;
        goto_last_child = ts_tree_cursor_goto_last_child;
        goto_next_sibling = ts_tree_cursor_goto_next_sibling;
        goto_previous_sibling = ts_tree_cursor_goto_previous_sibling;
    }

    /// To the first child that ends after `offset`, or to one before that. It fails only at a leaf.
    pub fn goto_child_towards(&mut self, offset: usize) -> bool {
        // SAFETY: the tree is alive.
        let index = unsafe { ts_tree_cursor_goto_first_child_for_byte(self.live(), offset as u32) };
        index >= 0 || self.goto_first_child()
    }
}

impl Drop for Cursor {
    fn drop(&mut self) {
        // SAFETY: this frees the cursor's own stack, and does not look at the tree.
        unsafe { ts_tree_cursor_delete(&mut self.raw) }
    }
}
