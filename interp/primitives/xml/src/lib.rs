//! Parsing XML and HTML into lists. Only libxml2 repairs a text as Emacs does, so the system's copy does the work.

mod libxml;

use libxml::{Content, Dialect, FILE_NAMES, Libxml, Node};
use lisp_notation::external_string;
use lisp_vm::*;

/// Links in this crate's primitives.
pub fn install(_: &mut Leaf) {}

/// As in Emacs, a name is interned as its bytes.
fn symbol(vm: &Leaf, name: &[u8]) -> Symbol {
    vm.initial_obarray().intern(vm, vm.string_of_bytes(name, false))
}

fn to_lisp(vm: &Leaf, node: Node) -> Result<Value> {
    Ok(match node.content() {
        Content::Element if vm.native_stack_is_full() => bail!(vm, "The document is nested too deeply"),
        Content::Element => {
            let attribute = |(name, value)| vm.cons(symbol(vm, name), external_string(vm, value));
            let mut list = ListBuilder::default();
            list.push(vm, symbol(vm, node.name()));
            list.push(vm, vm.list_of(node.attributes().map(attribute)));
            for child in node.children() {
                list.push(vm, to_lisp(vm, child)?);
            }
            list.finish()
        }
        Content::Text(text) => external_string(vm, text).into(),
        Content::Comment(text) => list!(vm, sym!(vm, "comment"), NIL, external_string(vm, text)),
        Content::Other => NIL,
    })
}

fn parse(
    vm: &mut Leaf,
    dialect: Dialect,
    [start, end, url]: [Value; 3],
    discards_comments: bool,
) -> Result<Value> {
    let Some(libxml) = Libxml::get() else {
        bail!(
            vm,
            "Cannot load {}: install the libxml2 package to parse XML and HTML",
            FILE_NAMES.join(" or ")
        );
    };
    let buffer = vm.buffer();
    let (start, end) = (start.or(Value::natural(buffer.start())), end.or(Value::natural(buffer.end())));
    let range = lisp_buffer::region::range(vm, start, end)?;
    let url = url.non_nil().map_or(Ok(Vec::new()), |url| vm.check(url).map(LispString::to_bytes))?;
    let Some(document) = libxml.parse(dialect, buffer.bytes(vm, range), &url) else { return Ok(NIL) };
    if !discards_comments {
        // Emacs drops each nil but the last, and gives the whole row only if something comes before that.
        let nodes: Vec<Value> = document.children().map(|node| to_lisp(vm, node)).collect::<Result<_>>()?;
        if let Some((&last, others)) = nodes.split_last() {
            if others.iter().any(|node| node.is_non_nil()) {
                let others = others.iter().copied().filter(|node| node.is_non_nil());
                return Ok(vm.list_of([quote!(vm, "top"), NIL].into_iter().chain(others).chain([last])));
            } else if matches!(document.children().last().map(Node::content), Some(Content::Element)) {
                return Ok(last);
            }
        }
    }
    let root = document.children().find(|node| matches!(node.content(), Content::Element));
    root.map_or(Ok(NIL), |root| to_lisp(vm, root))
}

#[primitive("libxml-parse-html-region")]
fn parse_html(vm: &mut Leaf, start: OrNil, end: OrNil, url: OrNil, discards_comments: bool) -> Result<Value> {
    parse(vm, Dialect::Html, [start, end, url], discards_comments)
}

#[primitive("libxml-parse-xml-region")]
fn parse_xml(vm: &mut Leaf, start: OrNil, end: OrNil, url: OrNil, discards_comments: bool) -> Result<Value> {
    parse(vm, Dialect::Xml, [start, end, url], discards_comments)
}

#[primitive("libxml-available-p")]
fn is_available() -> bool {
    Libxml::get().is_some()
}
