//! Queries: compiling them, and collecting what they capture.

use crate::library::{Language, Node, Query, QueryError, Step};
use crate::nodes::NodeInBuffer;
use crate::parsers::{self, ParserData};
use lisp_notation::external_string;
use lisp_vm::*;
use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;
use std::ffi::CString;
use std::ops::Range;
use std::rc::Rc;

// The fields of a compiled query's object.
const LANGUAGE: usize = 0;
const SOURCE: usize = 1;

#[derive(Default)]
struct CompiledQuery {
    /// It is compiled when it is first used, since its grammar may be missing until then.
    query: OnceCell<Rc<Query>>,
    /// As in Emacs, a capture without a range has that of the one before.
    last_range: RefCell<Option<Range<u32>>>,
}

impl Foreign for CompiledQuery {
    fn predicate() -> &'static str {
        "treesit-compiled-query-p"
    }

    fn type_name(&self) -> &'static str {
        "treesit-compiled-query"
    }

    fn describe(&self, _: &Heap, _: Fields) -> String {
        self.type_name().into()
    }
}

/// Compiling takes milliseconds, and programs pass the same source again and again.
#[derive(Default)]
struct RecentQueries(HashMap<(Language, CString), Rc<Query>>);

const MOST_RECENT: usize = 128;

/// `source` is a string or a list.
fn compile(vm: &mut Vm, language: Language, source: Value) -> Result<Rc<Query>> {
    let source = source.as_string().map_or_else(|| crate::patterns::expand_query(vm, source), Ok)?;
    let key = (language, lisp_os::c_string(source.bytes(vm)));
    if let Some(query) = vm.extension::<RecentQueries>().0.get(&key) {
        return Ok(query.clone());
    }
    let query = Rc::new(Query::new(language, &key.1).map_err(|QueryError { kind, offset }| {
        signal!(
            vm,
            "treesit-query-error",
            kind,
            offset + 1,
            source,
            "Debug the query with `treesit-query-validate'"
        )
    })?);
    let RecentQueries(recent) = vm.extension();
    if recent.len() == MOST_RECENT {
        recent.clear();
    }
    recent.insert(key, query.clone());
    Ok(query)
}

fn force(vm: &mut Vm, compiled: &ForeignObject<CompiledQuery>) -> Result<Rc<Query>> {
    if let Some(query) = compiled.query.get() {
        return Ok(query.clone());
    }
    let name = vm.check(compiled.fields.get(LANGUAGE))?;
    let language = crate::languages::load(vm, name)?;
    let query = compile(vm, language, compiled.fields.get(SOURCE))?;
    Ok(compiled.query.get_or_init(|| query).clone())
}

#[primitive("treesit-compiled-query-p", reads)]
fn is_compiled(vm: &Leaf, object: Value) -> bool {
    vm.as_foreign::<CompiledQuery>(object).is_some()
}

#[primitive("treesit-query-p", reads)]
fn is_query(vm: &Leaf, object: Value) -> bool {
    object.is_cons() || object.is_string() || is_compiled(vm, object)
}

fn check_query(vm: &Leaf, object: Value) -> Result<()> {
    if is_query(vm, object) { Ok(()) } else { Err(vm.wrong_type("treesit-query-p", object)) }
}

#[primitive("treesit-query-language", reads)]
fn language(query: ForeignObject<CompiledQuery>) -> Value {
    query.fields.get(LANGUAGE)
}

#[primitive("treesit-query-compile")]
fn make_compiled(vm: &mut Vm, language: Value, source: Value, is_eager: bool) -> Result<Value> {
    check_query(vm, source)?;
    let language: Symbol = vm.check(language)?;
    if is_compiled(vm, source) {
        return Ok(source);
    }
    let compiled = vm.foreign(CompiledQuery::default(), [language.into(), source]);
    if is_eager {
        force(vm, &compiled)?;
    }
    Ok(compiled.value())
}

/// A match whose predicates are being tried. Its buffer is current.
struct Candidate<'a> {
    top: &'a NodeInBuffer,
    captures: &'a [(&'a [u8], Node)],
}

fn query_error(vm: &Leaf, problem: &str, culprit: Value, hint: &str) -> Signal {
    signal!(vm, "treesit-query-error", problem, culprit, hint)
}

fn word(vm: &Leaf, step: Step) -> Value {
    match step {
        Step::Capture(name) => vm.initial_obarray().intern_text(vm, name).into(),
        Step::Text(text) => external_string(vm, text).into(),
    }
}

impl Candidate<'_> {
    /// The last node that was captured under a name.
    fn node(&self, vm: &Leaf, step: Step) -> Result<NodeInBuffer> {
        let found = self
            .captures
            .iter()
            .rev()
            .find(|capture| matches!(step, Step::Capture(name) if name == capture.0));
        let hint = "A predicate can only refer to captured nodes in the same pattern";
        let (_, node) =
            found.ok_or_else(|| query_error(vm, "Cannot find captured node", word(vm, step), hint))?;
        Ok(NodeInBuffer { parser: self.top.parser.clone(), node: node.clone() })
    }

    fn text(&self, vm: &Leaf, step: Step) -> Result<LispString> {
        match step {
            Step::Text(text) => Ok(external_string(vm, text)),
            Step::Capture(_) => {
                Ok(self.top.parser.buffer().plain_substring(vm, self.node(vm, step)?.span(vm)))
            }
        }
    }

    fn satisfies(&self, vm: &mut Vm, predicate: &[Step]) -> Result<bool> {
        let (Step::Text(name) | Step::Capture(name), arguments) = (predicate[0], &predicate[1..]);
        let miscount = |problem: &str| Err(signal!(vm, "treesit-query-error", problem, arguments.len()));
        match (name, arguments) {
            (b"equal", &[a, b]) => Ok(self.text(vm, a)?.same_text(self.text(vm, b)?)),
            (b"equal", _) => miscount("Predicate `equal' requires two arguments but got"),
            (b"match", &[pattern @ Step::Text(_), capture @ Step::Capture(_)]) => {
                let (pattern, text) = (self.text(vm, pattern)?, self.text(vm, capture)?);
                Ok(lisp_search::matches(vm, pattern, text, false)?.is_some())
            }
            (b"match", [Step::Capture(_), _]) => {
                let problem = "The first argument to `match' should be a regexp string, not a capture name";
                Err(signal!(vm, "treesit-query-error", problem))
            }
            (b"match", [_, _]) => {
                let problem = "The second argument to `match' should be a capture name, not a string";
                Err(signal!(vm, "treesit-query-error", problem))
            }
            (b"match", _) => miscount("Predicate `match' requires two arguments but got"),
            (b"pred", [function, captures @ ..]) if !captures.is_empty() => {
                let function = vm.initial_obarray().intern(vm, vm.check(word(vm, *function))?);
                let mut nodes = ValueVec::default();
                for &capture in captures {
                    nodes.push(vm, value!(vm, self.node(vm, capture)?));
                }
                Ok(self.top.call(vm, function.into(), &nodes)?.is_non_nil())
            }
            (b"pred", _) => miscount("Predicate `pred' requires at least two arguments, but only got"),
            _ => {
                let hint = "Currently Emacs only supports `equal', `match', and `pred' predicates";
                Err(query_error(vm, "Invalid predicate", word(vm, predicate[0]), hint))
            }
        }
    }
}

/// The node that an argument is, or the root that it stands for as a parser or a language.
fn subject(vm: &mut Vm, object: Value) -> Result<NodeInBuffer> {
    let parser = if vm.as_foreign::<Node>(object).is_some() {
        return vm.check(object);
    } else if vm.as_foreign::<ParserData>(object).is_some() {
        object
    } else if let Some(language) = vm.as_symbol(object) {
        parsers::create(vm, language, None, false, NIL)?
    } else {
        let types = ["or", "treesit-node-p", "treesit-parser-p", "symbolp"].map(|name| vm.intern(name));
        return Err(signal!(vm, "wrong-type-argument", vm.list_of(types), object));
    };
    let parser = vm.check(parser)?;
    let root = value!(vm, parsers::root_node(vm, parser)?);
    vm.check(root)
}

#[primitive("treesit-query-capture")]
fn capture(
    vm: &mut Vm,
    node: Value,
    query: Value,
    start: OrNil,
    end: OrNil,
    omits_names: bool,
) -> Result<Value> {
    check_query(vm, query)?;
    let top = subject(vm, node)?;
    let offset =
        |position: Value| position.non_nil().map(|position| top.check_offset(vm, position)).transpose();
    let mut range = offset(start)?.zip(offset(end)?).map(|(start, end)| start as u32..end as u32);
    let query = match vm.as_foreign::<CompiledQuery>(query) {
        Some(compiled) => {
            // To tree-sitter, an end of zero is none, and any other before the start is an error.
            range = range
                .filter(|range| range.end == 0 || range.start <= range.end)
                .or(compiled.last_range.take());
            compiled.last_range.replace(range.clone());
            force(vm, &compiled)?
        }
        None => compile(vm, top.parser.0.language, query)?,
    };
    // Expanding the query has run Lisp.
    let top = value!(vm, top);
    let top: NodeInBuffer = vm.check(top)?;
    vm.in_buffer(top.parser.buffer(), |vm| {
        let mut results = ListBuilder::default();
        'matches: for found in query.matches(&top.node, range) {
            for predicate in found.predicates() {
                if !(Candidate { top: &top, captures: &found.captures }).satisfies(vm, &predicate)? {
                    continue 'matches;
                }
            }
            for (name, node) in found.captures {
                let node = top.parser.object_of(vm, node);
                results
                    .push(vm, if omits_names { node } else { vm.cons(word(vm, Step::Capture(name)), node) });
            }
        }
        Ok(results.finish())
    })
}
