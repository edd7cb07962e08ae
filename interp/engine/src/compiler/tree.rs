//! Source with its macros expanded and its variables resolved.

use crate::prelude::*;
use lisp_bytecode::lap::{Arity, Saved};
use lisp_bytecode::source_map::SiteId;

/// An index into `Program::variables`.
pub type Local = usize;

/// A lexical variable.
pub struct Variable {
    pub name: Symbol,
    /// Where its cell is in the environment, unless this code binds it.
    pub outer: Option<Outer>,
    pub used: bool,
    pub assigned: bool,
    pub captured: bool,
}

#[derive(Clone, Copy)]
pub struct Outer {
    pub index: usize,
    /// Nothing but this code can reach the cell.
    pub private: bool,
}

#[derive(Clone, Copy)]
pub enum Access {
    Lexical(Local),
    Dynamic(Symbol),
}

/// An element of a lexical environment.
#[derive(Clone, Copy)]
pub enum ScopeEntry {
    Cell(Local),
    Special(Symbol),
}

pub struct Node {
    pub site: SiteId,
    /// The address of its coverage counter.
    pub counter: Option<Value>,
    /// If it was a list: that, in front of the part of its environment that has no variables.
    pub source: Option<Value>,
    /// Whether that list is a use of a macro.
    pub is_expansion: bool,
    pub form: Expression,
}

impl Node {
    /// Visits this node and all within it.
    pub fn walk(&self, visit: &mut impl FnMut(&Expression)) {
        visit(&self.form);
        let mut all = |nodes: &[Node]| nodes.iter().for_each(|node| node.walk(visit));
        match &self.form {
            Expression::Constant(_) | Expression::Environment | Expression::Get(_) => {}
            Expression::Set(_, node)
            | Expression::Not(node)
            | Expression::Saving(_, node)
            | Expression::Closure { tail: node, .. } => node.walk(visit),
            Expression::Sequence(nodes)
            | Expression::And(nodes)
            | Expression::Or(nodes)
            | Expression::Call(nodes)
            | Expression::CallDefinition(_, nodes)
            | Expression::Primitive(_, nodes) => all(nodes),
            Expression::First(nodes)
            | Expression::While(nodes)
            | Expression::Catch(nodes)
            | Expression::Protect(nodes) => all(&nodes[..]),
            Expression::If(nodes) => all(&nodes[..]),
            Expression::Let { bindings, body, .. } => {
                bindings.iter().map(|(_, value)| value).chain([&**body]).for_each(|node| node.walk(visit))
            }
            Expression::Handle { body, handlers, success } => {
                let handlers = handlers.iter().chain(success.as_deref()).map(|handler| &handler.body);
                handlers.chain([&**body]).for_each(|node| node.walk(visit));
            }
        }
    }

    pub fn has_call(&self) -> bool {
        let mut found = false;
        self.walk(&mut |form| found |= matches!(form, Expression::Call(_) | Expression::CallDefinition(..)));
        found
    }

    /// Whether it plainly has no effect.
    pub fn is_inert(&self) -> bool {
        match &self.form {
            _ if self.counter.is_some() => false,
            Expression::Sequence(nodes) => nodes.iter().all(Node::is_inert),
            form => matches!(form, Expression::Constant(_)),
        }
    }
}

pub struct Handler {
    pub conditions: Value,
    pub variable: Option<Access>,
    pub body: Node,
}

pub enum Expression {
    Constant(Value),
    /// The environment that the code runs in.
    Environment,
    Get(Access),
    Set(Access, Box<Node>),
    Sequence(Vec<Node>),
    /// The value of the first, after the second has run.
    First(Box<[Node; 2]>),
    If(Box<[Node; 3]>),
    Not(Box<Node>),
    And(Vec<Node>),
    Or(Vec<Node>),
    /// The test and the body.
    While(Box<[Node; 2]>),
    Let {
        bindings: Vec<(Access, Node)>,
        sequential: bool,
        body: Box<Node>,
    },
    /// The function, and then its arguments.
    Call(Vec<Node>),
    /// Calls what a symbol is defined as before the arguments are evaluated.
    CallDefinition(Symbol, Vec<Node>),
    Primitive(Subr, Vec<Node>),
    /// A copy of `template` whose environment is `entries` in front of `tail`.
    Closure {
        template: Closure,
        entries: Vec<ScopeEntry>,
        tail: Box<Node>,
    },
    /// The tag and the body.
    Catch(Box<[Node; 2]>),
    /// The body and the cleanup.
    Protect(Box<[Node; 2]>),
    /// Restores some editing state after the body.
    Saving(Saved, Box<Node>),
    Handle {
        body: Box<Node>,
        handlers: Vec<Handler>,
        success: Option<Box<Handler>>,
    },
}

/// What becomes one routine.
pub struct Program {
    pub variables: Vec<Variable>,
    pub outline: Outline,
}

pub enum Outline {
    Function {
        arity: Arity,
        parameters: Vec<Access>,
        body: Node,
    },
    /// Returns nil when the loop ends, and t if it must go on in the evaluator.
    Loop {
        test: Node,
        body: Node,
    },
}
