//! Nodes as Lisp objects, and the steps from one to another.

use crate::library::{Cursor, Node};
use crate::parsers::Parser;
use lisp_notation::external_string;
use lisp_vm::*;
use std::any::Any;
use std::ops::Range;

/// How deep Emacs looks into a tree, unless it is told.
pub const DEPTH_LIMIT: i64 = 1000;

/// The one field of a node's object.
const PARSER: usize = 0;

impl Foreign for Node {
    fn predicate() -> &'static str {
        "treesit-node-p"
    }

    fn type_name(&self) -> &'static str {
        "treesit-node"
    }

    fn describe(&self, heap: &Heap, fields: Fields) -> String {
        let own = NodeInBuffer { parser: parser_in(heap, fields), node: self.clone() };
        if !self.is_current() {
            return "treesit-node-outdated".into();
        } else if !own.parser.buffer().is_live() {
            return "treesit-node-in-killed-buffer".into();
        }
        let (quote, Range { start, end }) = (if self.is_named() { "" } else { "\"" }, own.span(heap));
        format!("treesit-node {quote}{}{quote} in {start}-{end}", String::from_utf8_lossy(self.kind()))
    }

    fn is_equal(&self, other: &dyn Any) -> bool {
        other.downcast_ref() == Some(self)
    }
}

fn parser_in(vm: &Heap, fields: Fields) -> Parser {
    Parser(vm.as_foreign(fields.get(PARSER)).expect("a node is made with its parser"))
}

/// As an argument, a node that is not outdated, and whose buffer is live.
#[derive(Clone)]
pub struct NodeInBuffer {
    pub parser: Parser,
    pub node: Node,
}

impl FromValue for NodeInBuffer {
    fn from_value(vm: &Heap, value: Value) -> Result<NodeInBuffer> {
        let own = NodeInBuffer::in_any_buffer(vm, value)?;
        if own.parser.buffer().is_live() {
            Ok(own)
        } else {
            Err(signal!(vm, "treesit-node-buffer-killed", value))
        }
    }
}

impl IntoValue for NodeInBuffer {
    fn into_value(self, vm: &Heap) -> Value {
        self.parser.object_of(vm, self.node)
    }
}

impl Parser {
    pub fn object_of(&self, vm: &Heap, node: Node) -> Value {
        vm.foreign(node, [self.0.value()]).value()
    }
}

impl NodeInBuffer {
    /// A node that is not outdated, though its buffer may be killed.
    pub fn in_any_buffer(vm: &Heap, value: Value) -> Result<NodeInBuffer> {
        let object: ForeignObject<Node> = vm.check(value)?;
        if !object.is_current() {
            return Err(signal!(vm, "treesit-node-outdated", value));
        }
        Ok(NodeInBuffer { parser: parser_in(vm, object.fields), node: Node::clone(&object) })
    }

    /// Calls a function in the middle of a walk of this node's tree, which cannot go on if that parses anew.
    pub fn call(&self, vm: &mut Vm, function: Value, args: &[Value]) -> Result<Value> {
        let result = vm.funcall(function, args)?;
        if self.node.is_current() {
            Ok(result)
        } else {
            Err(signal!(vm, "treesit-node-outdated", self.clone()))
        }
    }

    pub fn span(&self, vm: &Heap) -> Range<usize> {
        self.parser.position_of(vm, self.node.start())..self.parser.position_of(vm, self.node.end())
    }

    /// The place in the tree of an argument that is an accessible position.
    pub fn check_offset(&self, vm: &Heap, position: Value) -> Result<usize> {
        let (number, buffer) = (integer(vm, position)?, self.parser.buffer());
        match Position(number).within(buffer.start(), buffer.end()) {
            Some(_) => Ok(self.parser.offset_of(vm, number)),
            None => Err(vm.args_out_of_range(&[position])),
        }
    }

    fn to(self, other: Option<Node>) -> Option<NodeInBuffer> {
        other.map(|node| NodeInBuffer { node, ..self })
    }

    /// A cursor at this node that can reach the whole tree. The library's own way to a parent misses empty nodes.
    pub fn cursor_from_root(&self) -> Option<Cursor> {
        let mut cursor = self.node.root().walk();
        descend_to(&mut cursor, &self.node, DEPTH_LIMIT).then_some(cursor)
    }
}

/// Leaves the cursor where it was if `target` is not in that subtree.
fn descend_to(cursor: &mut Cursor, target: &Node, levels: i64) -> bool {
    if levels == 0 {
        return false;
    } else if cursor.node() == *target {
        return true;
    } else if !cursor.goto_child_towards(target.start()) {
        return false;
    }
    loop {
        let child = cursor.node();
        if child.end() >= target.end()
            && child.start() <= target.end()
            && descend_to(cursor, target, levels - 1)
        {
            return true;
        } else if child.start() > target.end() || !cursor.goto_next_sibling() {
            cursor.goto_parent();
            return false;
        }
    }
}

/// A bignum is taken for the nearest fixnum.
fn integer(vm: &Heap, value: Value) -> Result<i64> {
    if value.is_fixnum() || value.is_bignum() {
        vm.check(value).map(|Position(number)| number)
    } else {
        Err(vm.wrong_type("integerp", value))
    }
}

/// A negative index counts from the last child.
fn child_index(vm: &Heap, node: &Node, index: Value, named: bool) -> Result<Option<u32>> {
    match integer(vm, index)? {
        back @ ..0 => Ok(u32::try_from(back + i64::from(node.child_count(named))).ok()),
        forth => u32::try_from(forth).map(Some).map_err(|_| vm.args_out_of_range(&[index])),
    }
}

/// A required argument that may be nil, for which the result is nil too.
struct OrNone(Option<NodeInBuffer>);

impl FromValue for OrNone {
    fn from_value(vm: &Heap, value: Value) -> Result<OrNone> {
        value.non_nil().map(|node| vm.check(node)).transpose().map(OrNone)
    }
}

impl OrNone {
    fn then<T>(self, body: impl FnOnce(NodeInBuffer) -> Result<Option<T>>) -> Result<Option<T>> {
        self.0.map_or(Ok(None), body)
    }

    fn step(self, body: impl FnOnce(&NodeInBuffer) -> Result<Option<Node>>) -> Result<Option<NodeInBuffer>> {
        self.then(|own| body(&own).map(|other| own.to(other)))
    }
}

#[primitive("treesit-node-p", reads)]
fn is_node(vm: &Leaf, object: Value) -> bool {
    vm.as_foreign::<Node>(object).is_some()
}

#[primitive("treesit-node-parser", reads)]
fn parser(node: ForeignObject<Node>) -> Value {
    node.fields.get(PARSER)
}

#[primitive("treesit-node-eq", reads)]
fn are_same(vm: &Leaf, a: Value, b: Value) -> Result<bool> {
    Ok(a.is_non_nil()
        && b.is_non_nil()
        && *vm.check::<ForeignObject<Node>>(a)? == *vm.check::<ForeignObject<Node>>(b)?)
}

#[primitive("treesit-node-type", reads)]
fn kind(vm: &Leaf, node: OrNone) -> Option<LispString> {
    node.0.map(|own| external_string(vm, own.node.kind()))
}

#[primitive("treesit-node-start", reads)]
fn start(vm: &Leaf, node: OrNone) -> Option<usize> {
    node.0.map(|own| own.parser.position_of(vm, own.node.start()))
}

#[primitive("treesit-node-end", reads)]
fn end(vm: &Leaf, node: OrNone) -> Option<usize> {
    node.0.map(|own| own.parser.position_of(vm, own.node.end()))
}

#[primitive("treesit-node-string")]
fn outline(vm: &Leaf, node: OrNone) -> Option<LispString> {
    node.0.map(|own| external_string(vm, &own.node.outline()))
}

#[primitive("treesit-node-check", reads)]
fn has_property(vm: &Leaf, node: Value, property: Value) -> Result<bool> {
    if node.is_nil() {
        return Ok(false);
    }
    let object: ForeignObject<Node> = vm.check(node)?;
    if vm.check::<Symbol>(property)? == sym!(vm, "outdated") {
        return Ok(!object.is_current());
    }
    let NodeInBuffer { parser, node } = vm.check(node)?;
    Ok(match property.symbol_name(vm) {
        "named" => node.is_named(),
        "missing" => node.is_missing(),
        "extra" => node.is_extra(),
        "has-error" => node.has_error(),
        "live" => !parser.is_deleted(),
        _ => {
            let expected =
                "Expecting `named', `missing', `extra', `outdated', `has-error', or `live', but got";
            return Err(vm.error_about_culprit(expected, property));
        }
    })
}

#[primitive("treesit-node-parent", reads)]
fn parent(node: OrNone) -> Result<Option<NodeInBuffer>> {
    node.step(|own| {
        Ok(own.cursor_from_root().and_then(|mut cursor| cursor.goto_parent().then(|| cursor.node())))
    })
}

#[primitive("treesit-node-child", reads)]
fn child(vm: &Leaf, node: OrNone, index: Value, named: bool) -> Result<Option<NodeInBuffer>> {
    node.step(|own| {
        Ok(child_index(vm, &own.node, index, named)?.and_then(|index| own.node.child(index, named)))
    })
}

#[primitive("treesit-node-child-count", reads)]
fn child_count(node: OrNone, named: bool) -> Option<u32> {
    node.0.map(|own| own.node.child_count(named))
}

#[primitive("treesit-node-field-name-for-child", reads)]
fn field_of_child(vm: &Leaf, node: OrNone, index: Value) -> Result<Option<LispString>> {
    node.then(|own| {
        let field =
            child_index(vm, &own.node, index, false)?.and_then(|index| own.node.field_of_child(index));
        Ok(field.map(|name| external_string(vm, name)))
    })
}

#[primitive("treesit-node-child-by-field-name", reads)]
fn child_in_field(vm: &Leaf, node: OrNone, field: Value) -> Result<Option<NodeInBuffer>> {
    node.step(|own| Ok(own.node.child_in_field(&lisp_os::c_string(vm.check::<LispString>(field)?.bytes(vm)))))
}

#[primitive("treesit-node-next-sibling", reads)]
fn next_sibling(node: OrNone, named: bool) -> Result<Option<NodeInBuffer>> {
    node.step(|own| Ok(own.node.next_sibling(named)))
}

#[primitive("treesit-node-prev-sibling", reads)]
fn previous_sibling(node: OrNone, named: bool) -> Result<Option<NodeInBuffer>> {
    node.step(|own| Ok(own.node.previous_sibling(named)))
}

#[primitive("treesit-node-first-child-for-pos", reads)]
fn first_child_after(vm: &Leaf, node: OrNone, position: Value, named: bool) -> Result<Option<NodeInBuffer>> {
    node.step(|own| {
        let (offset, mut cursor) = (own.check_offset(vm, position)?, own.node.walk());
        let first = cursor.goto_child_towards(offset).then(|| cursor.node());
        let mut children =
            std::iter::successors(first, |_| cursor.goto_next_sibling().then(|| cursor.node()));
        Ok(children.find(|child| child.end() > offset && (!named || child.is_named())))
    })
}

#[primitive("treesit-node-descendant-for-range", reads)]
fn smallest_around(
    vm: &Leaf,
    node: OrNone,
    start: Value,
    end: Value,
    named: bool,
) -> Result<Option<NodeInBuffer>> {
    node.step(|own| {
        let (start, end) = (own.check_offset(vm, start)?, own.check_offset(vm, end)?);
        Ok(own.node.smallest_around(start as u32, end as u32, named))
    })
}
