//! The tree that every stage works on, and its variables.

use lisp_vm::{NIL, T, Value};

/// An index into `Variables`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Var(pub usize);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Storage {
    Local(Var),
    Dynamic(Value),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Label {
    Block(usize),
    /// The end of the region.
    Exit,
    /// Stands for a subtree that is taken out for a moment.
    Hole(usize),
    /// Where a tree that is becoming a test gives nil.
    Failed,
}

/// The comments list the parts, which are always in the order of evaluation.
#[derive(Clone, PartialEq)]
pub enum Kind {
    Constant(Value),
    /// A constant list that is not on the heap.
    Keys(Vec<Value>),
    Documentation(String),
    /// A form that was never compiled, and a list of such forms.
    Source(Value),
    List,
    Get(Storage),
    /// The value.
    Set(Storage),
    /// The arguments. A call of anything but an opcode's primitive is a `funcall`.
    Call(&'static str),
    Progn,
    /// The value, and what follows it.
    Prog1,
    And,
    Or,
    /// Test, then, else.
    If,
    /// Test, body.
    While,
    /// A value for each place, then the body.
    Let(Vec<Storage>),
    /// Tag, body.
    Catch,
    /// A function that cleans up, and the body.
    Protect,
    /// The body of the special form that is named.
    Save(&'static str),
    /// The body, what follows its success, and a handler for each of the conditions.
    ConditionCase {
        caught: Var,
        conditions: Vec<Value>,
    },
    /// A `:success` clause that is not needed.
    Unchanged,
    /// Documentation or nil, the `interactive` form or nil, a value for each slot, and the body.
    Lambda(Box<Signature>),

    // The rest is gone once control flow has its structure.
    Goto(Label),
    Region(usize),
    /// The code of each block.
    Blocks,
}

#[derive(Clone, PartialEq)]
pub struct Signature {
    pub parameters: Vec<Var>,
    pub arity: lisp_vm::bytecode::lap::Arity,
    /// The `(fn ...)` line of the doc string.
    pub usage: Option<String>,
    /// The type of an OClosure, and its slots.
    pub oclosure: Option<(Value, Vec<Var>)>,
}

/// The values in here are not roots. They are all reachable from the form that is being decompiled.
#[derive(Clone, PartialEq)]
pub struct Expr {
    pub kind: Kind,
    pub parts: Vec<Expr>,
    /// The byte offset of the instruction that this came from.
    pub origin: Option<u32>,
}

impl Default for Expr {
    fn default() -> Expr {
        Expr::constant(NIL)
    }
}

impl Kind {
    pub fn of(self, parts: impl Into<Vec<Expr>>) -> Expr {
        Expr { kind: self, parts: parts.into(), origin: None }
    }
}

impl Expr {
    pub fn constant(value: Value) -> Expr {
        Kind::Constant(value).of([])
    }

    pub fn truth() -> Expr {
        Expr::constant(T)
    }

    pub fn get(var: Var) -> Expr {
        Kind::Get(Storage::Local(var)).of([])
    }

    pub fn set(var: Var, value: Expr) -> Expr {
        Kind::Set(Storage::Local(var)).of([value])
    }

    pub fn goto(label: Label) -> Expr {
        Kind::Goto(label).of([])
    }

    /// Binds the variables, if there are any, around `body`.
    pub fn bind(bindings: impl IntoIterator<Item = (Storage, Expr)>, body: Expr) -> Expr {
        let (places, mut parts): (Vec<_>, Vec<_>) = bindings.into_iter().unzip();
        if places.is_empty() {
            return body;
        }
        parts.push(body);
        Kind::Let(places).of(parts)
    }

    pub fn progn(mut parts: Vec<Expr>) -> Expr {
        if parts.len() > 1 { Kind::Progn.of(parts) } else { parts.pop().unwrap_or_default() }
    }

    pub fn take(&mut self) -> Expr {
        std::mem::take(self)
    }

    /// The parts of a kind that has exactly this many.
    pub fn into_parts<const N: usize>(self) -> [Expr; N] {
        let mut parts = self.parts.into_iter();
        std::array::from_fn(|_| parts.next().unwrap_or_default())
    }

    pub fn as_constant(&self) -> Option<Value> {
        if let Kind::Constant(value) = self.kind { Some(value) } else { None }
    }

    pub fn is_nil(&self) -> bool {
        self.as_constant() == Some(NIL)
    }

    pub fn is_true(&self) -> bool {
        self.as_constant().is_some_and(Value::is_non_nil)
    }

    /// Whether it is a constant that stays the same object if it is written twice.
    pub fn is_immediate(&self) -> bool {
        self.as_constant().is_some_and(|value| value.is_symbol() || value.is_fixnum())
    }

    pub fn read(&self) -> Option<Var> {
        if let Kind::Get(Storage::Local(var)) = self.kind { Some(var) } else { None }
    }

    pub fn written(&self) -> Option<Var> {
        if let Kind::Set(Storage::Local(var)) = self.kind { Some(var) } else { None }
    }

    /// Whether evaluating it has no effect, and no call can change its value.
    pub fn is_atom(&self) -> bool {
        matches!(self.kind, Kind::Constant(_) | Kind::Keys(_) | Kind::Get(Storage::Local(_)))
    }

    /// Visits every node, parts first.
    pub fn visit<'a>(&'a self, visit: &mut impl FnMut(&'a Expr)) {
        self.parts.iter().for_each(|part| part.visit(visit));
        visit(self)
    }

    pub fn rewrite(&mut self, rewrite: &mut impl FnMut(&mut Expr)) {
        self.parts.iter_mut().for_each(|part| part.rewrite(rewrite));
        rewrite(self)
    }

    pub fn any(&self, test: &impl Fn(&Expr) -> bool) -> bool {
        test(self) || self.parts.iter().any(|part| part.any(test))
    }

    pub fn height(&self) -> usize {
        1 + self.parts.iter().map(Expr::height).max().unwrap_or(0)
    }

    /// Where the parts start of which one runs last, and gives the value.
    fn first_tail(&self) -> usize {
        match self.kind {
            Kind::Progn => self.parts.len().saturating_sub(1),
            Kind::If | Kind::ConditionCase { .. } => 1,
            _ => self.parts.len(),
        }
    }

    pub fn tails(&self) -> &[Expr] {
        &self.parts[self.first_tail()..]
    }

    pub fn tails_mut(&mut self) -> &mut [Expr] {
        let first = self.first_tail();
        &mut self.parts[first..]
    }
}

/// When webs merge, the later role wins.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    Temporary,
    /// A slot that is stored to from above: a variable of the source.
    Assigned,
    /// Bound when the function starts.
    Parameter,
    /// Holds the value of an `or`'s operand. Each read comes straight after a write.
    Kept,
    /// Bound by a `condition-case`, and in scope only in its clauses.
    Caught,
    /// The value of a region that is still a graph, which nothing reads yet.
    Result,
}

pub struct Variable {
    pub role: Role,
    pub name: Option<String>,
    /// Never fewer than there are. A binding by a function or a handler is a write.
    pub reads: usize,
    pub writes: usize,
}

impl Variable {
    pub fn is_bound_on_entry(&self) -> bool {
        matches!(self.role, Role::Parameter | Role::Caught)
    }
}

/// Those of one top-level form.
#[derive(Default)]
pub struct Variables(Vec<Variable>);

impl Variables {
    pub fn add(&mut self, role: Role) -> Var {
        self.0.push(Variable { role, name: None, reads: 0, writes: 0 });
        Var(self.0.len() - 1)
    }

    /// Brings the counts up to date, and returns the number of nodes.
    pub fn count(&mut self, expr: &Expr) -> usize {
        let mut size = 0;
        expr.visit(&mut |node| {
            let bound: &[Var] = match &node.kind {
                Kind::Get(Storage::Local(var)) | Kind::Set(Storage::Local(var)) => &[*var],
                Kind::ConditionCase { caught, .. } => &[*caught],
                Kind::Lambda(signature) => &signature.parameters,
                _ => &[],
            };
            for &var in bound {
                let variable = &mut self[var];
                variable.reads = (variable.role == Role::Result).into();
                variable.writes = variable.is_bound_on_entry().into();
            }
            size += 1;
        });
        expr.visit(&mut |node| match node.kind {
            Kind::Get(Storage::Local(var)) => self[var].reads += 1,
            Kind::Set(Storage::Local(var)) => self[var].writes += 1,
            _ => {}
        });
        size
    }

    /// Whether one assignment in the code gives it the only value that it has.
    pub fn is_single(&self, var: Var) -> bool {
        self[var].writes == 1 && self[var].role <= Role::Assigned
    }
}

impl std::ops::Index<Var> for Variables {
    type Output = Variable;

    fn index(&self, var: Var) -> &Variable {
        &self.0[var.0]
    }
}

impl std::ops::IndexMut<Var> for Variables {
    fn index_mut(&mut self, var: Var) -> &mut Variable {
        &mut self.0[var.0]
    }
}
