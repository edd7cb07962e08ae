//! Walking a tree for the nodes that satisfy a predicate, of the forms that `treesit-thing-settings` describes.

use crate::library::{Cursor, Node};
use crate::nodes::{DEPTH_LIMIT, NodeInBuffer};
use lisp_notation::external_string;
use lisp_vm::*;

const MOST_NESTED: usize = 100;

/// The definition of a thing in `treesit-thing-settings`.
fn definition(vm: &Leaf, language: Value, thing: Value) -> Option<Value> {
    let things = var!(vm, "treesit-thing-settings").assq(language)?.cdr();
    things.assq(thing)?.cdr().car_safe().non_nil()
}

/// Signals if a predicate is malformed. The result is the first thing in it that has no definition.
fn check_predicate(vm: &Leaf, language: Value, predicate: Value, depth: usize) -> Result<Option<Value>> {
    let (head, rest) = (predicate.car_safe(), predicate.cdr_safe());
    let check = |inner: Value| check_predicate(vm, language, inner, depth + 1);
    let invalid =
        |problem: &str| Err(signal!(vm, "treesit-invalid-predicate", list!(vm, problem, predicate)));
    if depth == MOST_NESTED {
        let problem = "Predicate recursion level exceeded: it must not exceed 100 levels";
        Err(signal!(vm, "treesit-invalid-predicate", list!(vm, problem)))
    } else if predicate.is_string() || vm.is_function(predicate) || head.is_string() && vm.is_function(rest) {
        Ok(None)
    } else if predicate.is_symbol() {
        definition(vm, language, predicate).map_or(Ok(Some(predicate)), check)
    } else if head == sym!(vm, "not") {
        match rest.is_cons().then(|| vm.list_length(rest)).transpose()? {
            None => invalid("Invalid `not' predicate"),
            Some(1) => check(rest.car_safe()),
            Some(_) => invalid("`not' can only have one argument"),
        }
    } else if head != sym!(vm, "or") {
        invalid("Invalid predicate, see `treesit-thing-settings' for valid forms of predicate")
    } else if rest.is_cons() {
        rest.items().find_map(|inner| check(inner).transpose()).transpose()
    } else {
        invalid("`or' must have a list of patterns as arguments ")
    }
}

struct Search {
    start: NodeInBuffer,
    predicate: Value,
    is_backward: bool,
    only_named: bool,
}

impl Search {
    /// The inner error is a thing that has no definition.
    fn new(
        vm: &Leaf,
        start: Value,
        predicate: Value,
        [backward, all]: [Value; 2],
    ) -> Result<std::result::Result<Search, Value>> {
        let start = NodeInBuffer::in_any_buffer(vm, start)?;
        let (only_named, is_backward) =
            (NIL == vm.check::<Symbol>(all)?, NIL != vm.check::<Symbol>(backward)?);
        let undefined = check_predicate(vm, start.parser.language(), predicate, 0)?;
        Ok(undefined.map_or(Ok(Search { start, predicate, is_backward, only_named }), Err))
    }

    fn object_of(&self, vm: &Leaf, node: Node) -> Value {
        self.start.parser.object_of(vm, node)
    }

    fn accepts(&self, vm: &mut Vm, node: &Node) -> Result<bool> {
        Ok((!self.only_named || node.is_named()) && self.satisfies(vm, node, self.predicate, 0)?)
    }

    fn satisfies(&self, vm: &mut Vm, node: &Node, predicate: Value, depth: usize) -> Result<bool> {
        let (head, rest) = (predicate.car_safe(), predicate.cdr_safe());
        let inner = |vm: &mut Vm, predicate: Value| self.satisfies(vm, node, predicate, depth + 1);
        Ok(if let Some(pattern) = predicate.as_string() {
            let kind = external_string(vm, node.kind());
            lisp_search::matches(vm, pattern, kind, false)?.is_some()
        } else if vm.is_function(predicate) {
            let object = self.object_of(vm, node.clone());
            self.start.call(vm, predicate, &[object])?.is_non_nil()
        } else if depth > MOST_NESTED {
            // A function has changed the settings since they were checked.
            false
        } else if predicate.is_symbol() {
            definition(vm, self.start.parser.language(), predicate)
                .map_or(Ok(false), |thing| inner(vm, thing))?
        } else if head == sym!(vm, "not") {
            !inner(vm, rest.car_safe())?
        } else if head == sym!(vm, "or") {
            rest.items().try_fold(false, |found, choice| Ok(found || inner(vm, choice)?))?
        } else {
            inner(vm, head)? && inner(vm, rest)?
        })
    }

    fn goto_sibling(&self, cursor: &mut Cursor, named: bool) -> bool {
        while if self.is_backward { cursor.goto_previous_sibling() } else { cursor.goto_next_sibling() } {
            if !named || cursor.node().is_named() {
                return true;
            }
        }
        false
    }

    /// To the child that comes first in this direction.
    fn goto_child(&self, cursor: &mut Cursor, named: bool) -> bool {
        if !(if self.is_backward { cursor.goto_last_child() } else { cursor.goto_first_child() }) {
            return false;
        }
        let is_found = !named || cursor.node().is_named() || self.goto_sibling(cursor, true);
        if !is_found {
            cursor.goto_parent();
        }
        is_found
    }

    /// Parents come before their children. A negative number of `levels` is no limit.
    fn below(&self, vm: &mut Vm, levels: i64) -> Result<Option<Node>> {
        // Emacs finds nothing in a node that it cannot find from the root, as happens to some empty ones.
        if self.start.node.start() == self.start.node.end() && self.start.cursor_from_root().is_none() {
            return Ok(None);
        }
        let (mut cursor, mut depth) = (self.start.node.walk(), 0);
        while !self.accepts(vm, &cursor.node())? {
            if depth != levels && self.goto_child(&mut cursor, self.only_named) {
                depth += 1;
                continue;
            }
            while !self.goto_sibling(&mut cursor, false) {
                if !cursor.goto_parent() {
                    return Ok(None);
                }
                depth -= 1;
            }
        }
        Ok(Some(cursor.node()))
    }

    /// Through the rest of the tree, where children come before their parents.
    fn onward(&self, vm: &mut Vm) -> Result<Option<Node>> {
        let Some(mut cursor) = self.start.cursor_from_root() else { return Ok(None) };
        loop {
            if self.goto_sibling(&mut cursor, self.only_named) {
                while self.goto_child(&mut cursor, false) {}
            } else if !cursor.goto_parent() {
                return Ok(None);
            }
            if self.accepts(vm, &cursor.node())? {
                return Ok(Some(cursor.node()));
            }
        }
    }

    /// Adds to `trees` one for each outermost node that is accepted, from the cursor's down.
    fn add_trees(
        &self,
        vm: &mut Vm,
        cursor: &mut Cursor,
        trees: &mut ListBuilder,
        convert: Value,
        levels: i64,
    ) -> Result<()> {
        if vm.native_stack_is_full() {
            bail!(vm, "The tree is nested too deeply");
        }
        let (mut own, is_accepted) = (ListBuilder::default(), self.accepts(vm, &cursor.node())?);
        if is_accepted {
            let node = self.object_of(vm, cursor.node());
            let label = if convert.is_nil() { node } else { self.start.call(vm, convert, &[node])? };
            own.push(vm, label);
        }
        if levels > 0 && cursor.goto_first_child() {
            loop {
                self.add_trees(vm, cursor, if is_accepted { &mut own } else { trees }, convert, levels - 1)?;
                if !cursor.goto_next_sibling() {
                    break;
                }
            }
            cursor.goto_parent();
        }
        if is_accepted {
            trees.push(vm, own.finish());
        }
        Ok(())
    }
}

fn levels(depth: Option<Fixnum>) -> i64 {
    depth.map_or(DEPTH_LIMIT, |depth| depth.0)
}

#[primitive("treesit-search-subtree")]
fn search_subtree(
    vm: &mut Vm,
    node: Value,
    predicate: Value,
    backward: OrNil,
    all: OrNil,
    depth: Option<Fixnum>,
) -> Result<Option<Value>> {
    let Ok(search) = Search::new(vm, node, predicate, [backward, all])? else { return Ok(None) };
    Ok(search.below(vm, levels(depth))?.map(|node| search.object_of(vm, node)))
}

#[primitive("treesit-search-forward")]
fn search_forward(
    vm: &mut Vm,
    node: Value,
    predicate: Value,
    backward: OrNil,
    all: OrNil,
) -> Result<Option<Value>> {
    let Ok(search) = Search::new(vm, node, predicate, [backward, all])? else { return Ok(None) };
    Ok(search.onward(vm)?.map(|node| search.object_of(vm, node)))
}

#[primitive("treesit-induce-sparse-tree")]
fn sparse_tree(
    vm: &mut Vm,
    node: Value,
    predicate: Value,
    convert: OrNil,
    depth: Option<Fixnum>,
) -> Result<Option<Value>> {
    if convert.is_non_nil() && !vm.is_function(convert) {
        return Err(vm.wrong_type("functionp", convert));
    }
    let Ok(search) = Search::new(vm, node, predicate, [NIL, T])? else { return Ok(None) };
    let mut trees = ListBuilder::default();
    search.add_trees(vm, &mut search.start.node.walk(), &mut trees, convert, levels(depth))?;
    Ok(trees.finish().non_nil().map(|trees| vm.cons(NIL, trees)))
}

#[primitive("treesit-node-match-p")]
fn node_matches(vm: &mut Vm, node: Value, predicate: Value, ignores_missing: bool) -> Result<bool> {
    if node.is_nil() {
        return Ok(false);
    }
    match Search::new(vm, node, predicate, [NIL, T])? {
        Ok(search) => search.accepts(vm, &search.start.node),
        Err(_) if ignores_missing => Ok(false),
        Err(thing) => {
            let problem = "Cannot find the definition of the predicate in `treesit-thing-settings'";
            Err(signal!(vm, "treesit-predicate-not-found", list!(vm, problem, thing)))
        }
    }
}

/// The greatest depth, the most children of one node, and the number of nodes.
#[primitive("treesit-subtree-stat")]
fn statistics(vm: &Leaf, node: Value) -> Result<Value> {
    let mut cursor = NodeInBuffer::in_any_buffer(vm, node)?.node.walk();
    let (mut depth, mut deepest, mut widest, mut count) = (0u32, 1, 0, 0usize);
    loop {
        (deepest, widest, count) =
            (deepest.max(depth), widest.max(cursor.node().child_count(false)), count + 1);
        if cursor.goto_first_child() {
            depth += 1;
            continue;
        }
        while !cursor.goto_next_sibling() {
            if !cursor.goto_parent() {
                return Ok(list!(vm, deepest, widest, count));
            }
            depth -= 1;
        }
    }
}
