//! Bytecode as a list of decoded operations: what the decoder and the built-in compiler both produce.

use crate::source_map::SourceMap;
use lisp_heap::{Closure, Subr, Symbol, Value};

/// The index of an operation in `Function::ops`.
pub type Target = u32;

/// One operation of the stack machine. Stack offsets count from the top, which is zero.
#[derive(Clone, Copy, Debug)]
pub enum Op {
    Constant(Value),
    /// Pushes an element of the running closure's constants vector: one that `make-closure` filled in.
    Captured(u32),
    StackRef(u32),
    /// Stores the top at this offset, and then pops it.
    StackSet(u32),
    Discard(u32),
    /// Discards this many values from under the top.
    DiscardUnder(u32),
    VarRef(Symbol),
    VarSet(Symbol),
    VarBind(Symbol),
    /// Ends this many extents that `VarBind`, `UnwindProtect` or `Save` began.
    Unbind(u32),
    /// Calls the function under this many arguments.
    Call(u32),
    /// Calls a primitive with this many arguments, whatever its symbol's function cell holds.
    Primitive(Subr, u32),
    /// An opcode whose primitive, named here, is not built in. It takes this many values, and signals.
    /// The second reference keeps each operation to two words.
    Missing(&'static &'static str, u32),
    Goto(Target),
    GotoIfNil(Target),
    GotoIfNotNil(Target),
    GotoIfNilElsePop(Target),
    GotoIfNotNilElsePop(Target),
    /// Pops a value and looks it up in `Function::switches` at this index. A miss falls through.
    Switch(u32),
    Return,
    /// Pops a tag. A throw to it resumes at the target with the thrown value pushed.
    PushCatch(Target),
    /// Pops a list of conditions. An error resumes at the target with the error object pushed, and with the
    /// handlers that were pushed before this one still in force.
    PushConditionCase(Target),
    PopHandler,
    /// Pops a function, to be called when the extent ends.
    UnwindProtect,
    /// Saves some editing state, to be restored when the extent ends.
    Save(Saved),

    // Only the built-in compiler emits the rest.
    /// Pushes the function that a symbol stands for. It loads that if need be, and signals if there is none.
    Definition(Symbol),
    /// As `Call`, of the `Definition` of this symbol, which frames show in its place.
    CallAs(u32, Symbol),
    /// Puts a variable in its own slot, counted from the bottom, where a debugger finds it.
    Keep(u32),
    /// Pushes the running closure's lexical environment.
    Environment,
    /// Pops an environment, and pushes a copy of this interpreted closure that has it. The copy shares the
    /// link to the code.
    MakeClosure(Closure),
    /// Begins the body of an `unwind-protect` whose cleanup is inline at the target. An exit from the body
    /// gets there with two values pushed.
    PushCleanup(Target),
    /// Ends that body, whose value is on top, and pushes a second value. The cleanup comes next.
    EnterCleanup,
    /// Ends the cleanup: pops the second value, and goes on with the exit if there was one.
    EndCleanup,
    /// Jumps if the code has been made stale since it was compiled.
    GotoIfStale(Target),
    /// Adds one to the coverage counter at this address.
    Count(Value),
    /// Begins the code of the form at this index in `Function::forms`.
    BeginForm(u32),
    /// Ends it: after its value is pushed, or with none, or after the conditional jump on its value.
    EndForm(FormEnd),
}

#[derive(Clone, Copy, Debug)]
pub enum FormEnd {
    Value,
    Effect,
    Jump,
}

/// A form that the evaluator can take over: see `checkpoints`.
pub struct SourceForm {
    /// The form, in front of the part of its environment that has no variables.
    pub source: Value,
    pub variables: Vec<Variable>,
}

#[derive(Clone, Copy)]
pub struct Variable {
    pub name: Symbol,
    /// From the bottom of the stack.
    pub slot: u32,
    /// The slot holds the variable's cell, not its value.
    pub is_cell: bool,
    /// A slot from which the code reads the value instead, since nothing assigns the variable.
    pub copy: Option<u32>,
}

impl Variable {
    /// The slot that holds its value, if one does.
    pub fn value_slot(self) -> Option<u32> {
        if self.is_cell { self.copy } else { Some(self.slot) }
    }
}

impl Op {
    /// Where it may go besides the next operation, unless it is a `Switch`.
    #[inline(always)]
    pub fn target_mut(&mut self) -> Option<&mut Target> {
        use Op::*;
        match self {
            Goto(target)
            | GotoIfNil(target)
            | GotoIfNotNil(target)
            | GotoIfNilElsePop(target)
            | GotoIfNotNilElsePop(target)
            | PushCatch(target)
            | PushConditionCase(target)
            | PushCleanup(target)
            | GotoIfStale(target) => Some(target),
            _ => None,
        }
    }
}

/// What `Op::Save` saves: an index into `Heap::savers`.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Saved {
    Excursion,
    Restriction,
    CurrentBuffer,
}

/// A jump table.
pub struct Switch {
    /// A hash table, from keys to fixnums.
    pub table: Value,
    /// The target for each of those fixnums.
    pub targets: Vec<(i64, Target)>,
}

/// The arguments that a function takes. They are on the stack when it starts, the rest as one list.
#[derive(Clone, Copy, PartialEq, Eq, Debug, Default)]
pub struct Arity {
    pub required: u32,
    pub optional: u32,
    pub rest: bool,
}

/// A place in a source file.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Debug)]
pub struct SourcePosition {
    /// An index into the machine's table of file names.
    pub file: u32,
    /// Counted from one.
    pub line: u32,
    /// Counted from one, in characters.
    pub column: u32,
}

/// The values in here are not roots: make one and translate it with no safepoint between.
#[derive(Default)]
pub struct Function {
    pub name: String,
    pub arity: Arity,
    pub ops: Vec<Op>,
    /// For each operation: its site in `source`, or else its offset in the byte-code.
    pub origins: Vec<u32>,
    pub source: Option<Box<SourceMap>>,
    pub switches: Vec<Switch>,
    pub forms: Vec<SourceForm>,
}

impl Function {
    pub fn targets_mut(&mut self) -> impl Iterator<Item = &mut Target> {
        let cases = self.switches.iter_mut().flat_map(|switch| &mut switch.targets).map(|(_, target)| target);
        self.ops.iter_mut().filter_map(Op::target_mut).chain(cases)
    }
}
