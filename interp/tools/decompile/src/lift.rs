//! Turns verified stack code into blocks of assignments that end in jumps.
//!
//! The body of each binding, handler and cleanup is a *region*: a graph of its own, which is left through
//! `Label::Exit` with its value in one variable. The block that opens it jumps on to the code after it.
//!
//! Emacs's optimizer lets only some of the jumps to a test or a return go straight on. Here all do, so that
//! the arms of a conditional look alike again.

use crate::Reason;
use crate::expr::{Expr, Kind, Label, Role, Storage, Var, Variables};
use crate::webs::{Sources, Webs};
use hashbrown::{HashMap, HashSet};
use lisp_vm::bytecode::Listing;
use lisp_vm::bytecode::lap::{Op, Saved, Switch};
use lisp_vm::{PrimitiveTable, TableTest, Value};

/// How many operations a block copies from where it jumps to.
const MOST_THREADED: usize = 8;
const MOST_CLAUSES: usize = 100;
const UNNESTED: Reason = "its bindings and handlers do not nest as Lisp's do";

pub struct Graph {
    pub blocks: Expr,
    /// The first is the function's body. A region comes after the one that holds it.
    pub regions: Vec<Region>,
}

#[derive(Clone, Copy)]
pub struct Region {
    pub entry: usize,
    pub result: Var,
}

/// A region while it is lifted.
struct Extent {
    region: Region,
    outer: usize,
    opener: usize,
    /// The block that goes on after it, and the variable in which that finds the value.
    next: usize,
    value: Var,
    /// How many handlers it has, and the target if that is a `catch`.
    handlers: usize,
    catch: Option<usize>,
    /// How much of the stack the innermost handler goes on with, and the extent of that handler.
    floor: u32,
    guard: usize,
    /// The least depth so far: what lies above it is the region's own.
    base: u32,
    is_closed: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Entry {
    Plain,
    /// By a jump that leaves nil on the stack, or something else.
    Nil,
    Kept,
}

/// Where lifting is.
#[derive(Clone, Copy)]
struct Cursor {
    block: usize,
    index: usize,
    depth: u32,
    extent: usize,
}

struct Job {
    at: Cursor,
    /// The value on top of the stack, if the block has to put it there, and whether it is known to be true.
    top: Option<(Expr, Option<bool>)>,
    /// How many extents the operation before has still to end.
    unbinds: u32,
}

struct Lifter<'a> {
    listing: &'a Listing,
    ops: &'a [Op],
    captured: &'a [Var],
    parameters: &'a [Var],
    variables: &'a mut Variables,
    is_leader: Vec<bool>,
    is_loop_head: Vec<bool>,
    blocks: Vec<Vec<Expr>>,
    sources: Vec<Sources>,
    /// The block and its extent, for each way to enter an operation.
    entries: HashMap<(usize, Entry), (usize, usize)>,
    kept: HashMap<usize, Var>,
    extents: Vec<Extent>,
    stored: HashMap<(usize, u32), Vec<Var>>,
    webs: Webs,
    jobs: Vec<Job>,
    at: Cursor,
    /// Whether the top of the stack is true, if that is known.
    truth: Option<bool>,
}

/// `parameters` are those on the stack. The operations that bind dynamic ones are left out.
pub fn lift(
    listing: &Listing,
    parameters: &[Var],
    captured: &[Var],
    variables: &mut Variables,
) -> Result<Graph, Reason> {
    let ops = &listing.function.ops;
    let index = listing.offsets.iter().take_while(|offset| offset.is_none()).count();
    let at = Cursor { block: 0, index, depth: parameters.len() as u32, extent: 0 };
    let (is_leader, is_loop_head) = leaders(ops, &listing.function.switches);
    let mut lifter = Lifter {
        listing,
        ops,
        captured,
        parameters,
        variables,
        is_leader,
        is_loop_head,
        blocks: Vec::new(),
        sources: Vec::new(),
        entries: HashMap::new(),
        kept: HashMap::new(),
        extents: Vec::new(),
        stored: HashMap::new(),
        webs: Webs::default(),
        jobs: Vec::new(),
        at,
        truth: None,
    };
    lifter.new_block();
    let result = lifter.variables.add(Role::Result);
    lifter.extents.push(Extent {
        region: Region { entry: 0, result },
        outer: 0,
        opener: 0,
        next: 0,
        value: result,
        handlers: 0,
        catch: None,
        floor: 0,
        guard: 0,
        base: 0,
        is_closed: false,
    });
    (0..).zip(parameters).for_each(|(slot, &var)| lifter.webs.write(0, slot, var));
    lifter.run(true)?;
    while let Some(job) = lifter.jobs.pop() {
        lifter.resume(job)?;
    }
    lifter.finish()
}

fn only_shuffles(op: Op) -> bool {
    matches!(op, Op::Discard(_) | Op::DiscardUnder(_) | Op::StackSet(1))
}

fn only_jumps(op: Op) -> bool {
    use Op::*;
    matches!(
        op,
        Goto(_) | GotoIfNil(_) | GotoIfNotNil(_) | GotoIfNilElsePop(_) | GotoIfNotNilElsePop(_) | Return
    )
}

fn targets(mut op: Op, switches: &[Switch]) -> Vec<usize> {
    match op {
        Op::Switch(table) => {
            switches[table as usize].targets.iter().map(|&(_, target)| target as usize).collect()
        }
        _ => op.target_mut().map(|target| *target as usize).into_iter().collect(),
    }
}

/// Which operations may start a block, and which a jump goes back to.
fn leaders(ops: &[Op], switches: &[Switch]) -> (Vec<bool>, Vec<bool>) {
    let (mut is_leader, mut is_loop_head) = (vec![false; ops.len() + 1], vec![false; ops.len() + 1]);
    for (index, &op) in ops.iter().enumerate() {
        is_leader[index + 1] |= only_jumps(op) || matches!(op, Op::Switch(_));
        for target in targets(op, switches) {
            is_leader[target] = true;
            is_loop_head[target] |= target <= index;
        }
    }
    for (index, &op) in ops.iter().enumerate() {
        is_leader[index + 1] |= is_leader[index] && only_shuffles(op);
    }
    (is_leader, is_loop_head)
}

impl Lifter<'_> {
    fn finish(mut self) -> Result<Graph, Reason> {
        self.webs.resolve(self.variables, &self.sources, &self.stored)?;
        let mut blocks = Kind::Blocks.of(self.blocks.into_iter().map(Expr::progn).collect::<Vec<_>>());
        blocks.rewrite(&mut |node| {
            if let Kind::Get(Storage::Local(var)) | Kind::Set(Storage::Local(var)) = &mut node.kind {
                *var = self.webs.root(*var);
            }
        });
        Ok(Graph { blocks, regions: self.extents.iter().map(|extent| extent.region).collect() })
    }

    fn new_block(&mut self) -> usize {
        self.blocks.push(Vec::new());
        self.sources.push(Sources::default());
        self.blocks.len() - 1
    }

    fn emit(&mut self, statement: Expr) {
        self.blocks[self.at.block].push(statement);
    }

    fn read(&mut self, slot: u32) -> Expr {
        Expr::get(self.webs.read(self.variables, self.at.block, slot))
    }

    fn write(&mut self, slot: u32, value: Expr) -> Var {
        let var = self.variables.add(Role::Temporary);
        self.webs.write(self.at.block, slot, var);
        let mut guard = self.extents[self.at.extent].guard;
        while slot < self.extents[guard].floor {
            self.stored.entry((guard, slot)).or_default().push(var);
            guard = self.extents[self.extents[guard].outer].guard;
        }
        self.emit(Expr::set(var, value));
        var
    }

    fn discard(&mut self, count: u32) {
        self.at.depth -= count;
        let base = &mut self.extents[self.at.extent].base;
        *base = self.at.depth.min(*base);
        self.truth = self.truth.filter(|_| count == 0);
    }

    fn pop(&mut self) -> Expr {
        self.discard(1);
        self.read(self.at.depth)
    }

    fn push(&mut self, value: Expr) {
        self.truth = value.as_constant().map(Value::is_non_nil);
        self.write(self.at.depth, value);
        self.at.depth += 1;
    }

    /// A jump from the current block to the operation at `index`.
    fn jump(&mut self, index: usize, entry: Entry) -> Result<Expr, Reason> {
        if !self.entries.contains_key(&(index, entry)) {
            let top = match entry {
                Entry::Plain => None,
                Entry::Nil => Some((Expr::default(), Some(false))),
                Entry::Kept => Some((Expr::get(self.kept_at(index)), Some(true))),
            };
            let at = Cursor { block: self.new_block(), index, ..self.at };
            self.entries.insert((index, entry), (at.block, at.extent));
            self.jobs.push(Job { at, top, unbinds: 0 });
        }
        let (block, extent) = self.entries[&(index, entry)];
        self.sources[block].blocks.push(self.at.block);
        if extent == self.at.extent { Ok(Expr::goto(Label::Block(block))) } else { Err(UNNESTED) }
    }

    fn kept_at(&mut self, index: usize) -> Var {
        *self.kept.entry(index).or_insert_with(|| self.variables.add(Role::Kept))
    }

    fn resume(&mut self, job: Job) -> Result<(), Reason> {
        (self.at, self.truth) = (job.at, None);
        let owns_start =
            self.entries.get(&(job.at.index, Entry::Plain)) == Some(&(job.at.block, job.at.extent));
        if let Some((value, truth)) = job.top {
            self.push(value);
            self.truth = truth;
        }
        if job.unbinds > 0 { self.unbind(job.unbinds) } else { self.run(!owns_start) }
    }

    /// Lifts to the end of the block. Unless `may_leave`, the first operation is this block's own.
    fn run(&mut self, mut may_leave: bool) -> Result<(), Reason> {
        let mut threaded = 0;
        loop {
            let (index, op) = (self.at.index, self.ops[self.at.index]);
            if may_leave && self.is_leader[index] {
                threaded += 1;
                if self.is_loop_head[index]
                    || threaded > MOST_THREADED
                    || !(only_shuffles(op) || only_jumps(op))
                {
                    return self.jump(index, Entry::Plain).map(|jump| self.emit(jump));
                }
            }
            may_leave = true;
            self.at.index += 1;
            if !self.straight(op, self.listing.offsets[index])
                && !self.control(op, self.listing.offsets[index])?
            {
                return Ok(());
            }
        }
    }

    /// Lifts `op` if it goes on with the next one, and says whether it does.
    fn straight(&mut self, op: Op, origin: Option<u32>) -> bool {
        let call = |lifter: &mut Self, name: &'static str, count: u32| {
            lifter.discard(count);
            let parts = (0..count).map(|offset| lifter.read(lifter.at.depth + offset)).collect();
            lifter.push(Expr { kind: Kind::Call(name), parts, origin });
        };
        match op {
            Op::Constant(value) => self.push(Expr::constant(value)),
            Op::Captured(index) => self.push(Expr::get(self.captured[index as usize])),
            Op::StackRef(offset) => {
                let value = self.read(self.at.depth - 1 - offset);
                self.push(value);
            }
            Op::StackSet(0) => self.discard(1),
            Op::StackSet(1) => return self.straight(Op::DiscardUnder(1), origin),
            Op::StackSet(offset) => {
                let (value, slot) = (self.pop(), self.at.depth - offset);
                let var = self.write(slot, value);
                self.variables[var].role = Role::Assigned;
                self.variables[var].name =
                    self.parameters.get(slot as usize).and_then(|&own| self.variables[own].name.clone());
            }
            Op::Discard(count) => self.discard(count),
            Op::DiscardUnder(count) => {
                let (truth, value) = (self.truth, self.pop());
                self.discard(count);
                self.push(value);
                self.truth = truth;
            }
            Op::VarRef(symbol) => {
                self.push(Expr { origin, ..Kind::Get(Storage::Dynamic(symbol.into())).of([]) })
            }
            Op::VarSet(symbol) => {
                let value = self.pop();
                self.emit(Expr { origin, ..Kind::Set(Storage::Dynamic(symbol.into())).of([value]) });
            }
            Op::Call(count) => call(self, "funcall", count + 1),
            Op::Primitive(subr, count) if subr.primitive().name == "null" => call(self, "not", count),
            Op::Primitive(subr, count) => call(self, subr.primitive().name, count),
            Op::Missing(name, count) => call(self, name, count),
            _ => return false,
        }
        true
    }

    /// Lifts any other operation, and says whether the block goes on.
    fn control(&mut self, op: Op, origin: Option<u32>) -> Result<bool, Reason> {
        match op {
            Op::Goto(target) => {
                self.at.index = target as usize;
                return Ok(true);
            }
            Op::GotoIfNil(target) => return self.branch(target as usize, false, Entry::Plain),
            Op::GotoIfNotNil(target) => return self.branch(target as usize, true, Entry::Plain),
            Op::GotoIfNilElsePop(target) => return self.branch(target as usize, false, Entry::Nil),
            Op::GotoIfNotNilElsePop(target) => return self.branch(target as usize, true, Entry::Kept),
            Op::Switch(table) => self.switch(&self.listing.function.switches[table as usize])?,
            Op::Return if self.at.extent == 0 => {
                let value = self.pop();
                self.leave(value);
            }
            Op::VarBind(symbol) => {
                let value = self.pop();
                self.open(Expr { origin, ..Kind::Let(vec![Storage::Dynamic(symbol.into())]).of([value]) });
            }
            Op::UnwindProtect => {
                let cleanup = self.pop();
                self.open(Expr { origin, ..Kind::Protect.of([cleanup]) });
            }
            Op::Save(Saved::Excursion) => self.open(Kind::Save("save-excursion").of([])),
            Op::Save(Saved::Restriction) => self.open(Kind::Save("save-restriction").of([])),
            Op::Save(Saved::CurrentBuffer) => self.open(Kind::Save("save-current-buffer").of([])),
            Op::Unbind(0) => return Ok(true),
            Op::Unbind(count) => {
                self.finish_body(count);
                self.unbind(count)?;
            }
            Op::PushCatch(target) => self.open_catch(target as usize),
            Op::PushConditionCase(_) => self.open_condition_case()?,
            Op::PopHandler => self.pop_handlers()?,
            _ => return Err(UNNESTED),
        }
        Ok(false)
    }

    fn branch(&mut self, target: usize, jumps_if: bool, entry: Entry) -> Result<bool, Reason> {
        if let Some(truth) = self.truth {
            if truth == jumps_if {
                self.at.index = target;
            }
            self.discard((truth != jumps_if || entry == Entry::Plain).into());
            return Ok(true);
        }
        let mut test = self.pop();
        if entry == Entry::Kept {
            test = Expr::set(self.kept_at(target), test);
        }
        let (taken, next) = (self.jump(target, entry)?, self.jump(self.at.index, Entry::Plain)?);
        self.emit(Kind::If.of(if jumps_if { [test, taken, next] } else { [test, next, taken] }));
        Ok(false)
    }

    fn switch(&mut self, switch: &Switch) -> Result<(), Reason> {
        const BAD: Reason = "a jump table has a test of its own";
        let table = switch.table.as_hash_table().ok_or(BAD)?;
        let (one, many) = match table.test() {
            TableTest::Eq => ("eq", "memq"),
            TableTest::Eql => ("eql", "memql"),
            TableTest::Equal => ("equal", "member"),
            TableTest::User { .. } => return Err(BAD),
        };
        let mut cases = std::collections::BTreeMap::<u32, Vec<Value>>::new();
        for ((key, _), &(_, target)) in table.entries().zip(&switch.targets) {
            cases.entry(target).or_default().push(key);
        }
        let value = self.pop();
        let mut chain = self.jump(self.at.index, Entry::Plain)?;
        for (target, keys) in cases.into_iter().rev() {
            let test = match keys[..] {
                [key] => Kind::Call(one).of([value.clone(), Expr::constant(key)]),
                _ => Kind::Call(many).of([value.clone(), Kind::Keys(keys).of([])]),
            };
            chain = Kind::If.of([test, self.jump(target as usize, Entry::Plain)?, chain]);
        }
        self.emit(chain);
        Ok(())
    }

    /// Starts a region at the current operation.
    fn begin(&mut self, value: Var, handlers: usize) -> usize {
        let (entry, next, id) = (self.new_block(), self.new_block(), self.extents.len());
        let around = &self.extents[self.at.extent];
        let (floor, guard) = if handlers > 0 { (self.at.depth, id) } else { (around.floor, around.guard) };
        self.extents.push(Extent {
            region: Region { entry, result: self.variables.add(Role::Result) },
            outer: self.at.extent,
            opener: self.at.block,
            next,
            value,
            handlers,
            catch: None,
            floor,
            guard,
            base: self.at.depth,
            is_closed: false,
        });
        self.sources[entry].blocks.push(self.at.block);
        self.jobs.push(Job { at: Cursor { block: entry, extent: id, ..self.at }, top: None, unbinds: 0 });
        id
    }

    /// `form` lacks only its body.
    fn open(&mut self, mut form: Expr) {
        let value = self.variables.add(Role::Temporary);
        let id = self.begin(value, 0);
        form.parts.push(Kind::Region(id).of([]));
        self.emit(Expr::set(value, form));
        self.emit(Expr::goto(Label::Block(self.extents[id].next)));
    }

    /// A jump to a new block, which handles an exit from the extent `id` by going on at `index`.
    fn handler(&mut self, id: usize, index: usize) -> Expr {
        let block = self.new_block();
        self.sources[block] = Sources { blocks: vec![self.at.block], guarded: Some(id) };
        let top = Some((Expr::get(self.extents[id].value), None));
        self.jobs.push(Job { at: Cursor { block, index, ..self.at }, top, unbinds: 0 });
        Expr::goto(Label::Block(block))
    }

    fn open_catch(&mut self, target: usize) {
        let (tag, value) = (self.pop(), self.variables.add(Role::Temporary));
        let id = self.begin(value, 1);
        self.extents[id].catch = Some(target);
        self.emit(Expr::set(value, Kind::Catch.of([tag, Kind::Region(id).of([])])));
        let thrown = self.handler(id, target);
        self.emit(thrown);
    }

    fn pops_handlers(&self, index: usize, count: usize) -> bool {
        self.ops
            .get(index..index + count)
            .is_some_and(|ops| ops.iter().all(|op| matches!(op, Op::PopHandler)))
    }

    /// Where the body that starts at `index` pops its handler, if it ever does.
    fn end_of_body(&self, index: usize) -> Option<usize> {
        let (mut pending, mut seen) = (vec![(index, 0)], HashSet::new());
        while let Some((index, inner)) = pending.pop() {
            match self.ops[index] {
                _ if !seen.insert(index) => {}
                Op::PopHandler if inner == 0 => return Some(index),
                Op::PopHandler => pending.push((index + 1, inner - 1)),
                Op::PushCatch(_) | Op::PushConditionCase(_) => pending.push((index + 1, inner + 1)),
                op => {
                    let next = (!matches!(op, Op::Goto(_) | Op::Return)).then_some(index + 1);
                    let all = targets(op, &self.listing.function.switches).into_iter().chain(next);
                    pending.extend(all.map(|index| (index, inner)));
                }
            }
        }
        None
    }

    /// The handlers of one form are pushed in a row, last clause first. Each starts by popping those before it,
    /// and the body ends by popping all.
    fn open_condition_case(&mut self) -> Result<(), Reason> {
        const COMPUTED: Reason = "a handler's conditions are not a constant";
        let start =
            self.at.index.checked_sub(2).filter(|&start| !self.is_leader[start + 1]).ok_or(COMPUTED)?;
        let mut clauses = Vec::new();
        for (outer, index) in (start..).step_by(2).take(MOST_CLAUSES).enumerate() {
            let [Op::Constant(conditions), Op::PushConditionCase(target), ..] = self.ops[index..] else {
                break;
            };
            if !self.pops_handlers(target as usize, outer)
                || outer > 0 && self.is_leader[index..index + 2].contains(&true)
            {
                break;
            }
            clauses.push((conditions, target as usize + outer));
        }
        while let count @ 2.. = clauses.len()
            && self.end_of_body(start + 2 * count).is_some_and(|end| !self.pops_handlers(end, count))
        {
            clauses.pop();
        }
        if clauses.is_empty() {
            return Err(COMPUTED);
        }
        self.discard(1);
        self.at.index = start + 2 * clauses.len();
        let caught = self.variables.add(Role::Caught);
        let id = self.begin(caught, clauses.len());
        let mut parts = vec![Kind::Region(id).of([]), Expr::goto(Label::Block(self.extents[id].next))];
        parts.extend(clauses.iter().rev().map(|&(_, target)| self.handler(id, target)));
        let conditions = clauses.iter().rev().map(|&(conditions, _)| conditions).collect();
        self.emit(Kind::ConditionCase { caught, conditions }.of(parts));
        Ok(())
    }

    fn leave(&mut self, value: Expr) {
        self.emit(Expr::set(self.extents[self.at.extent].region.result, value));
        self.emit(Expr::goto(Label::Exit));
    }

    /// Ends the current region, and gives the job that goes on after it.
    fn close(&mut self, unbinds: u32) -> Result<Job, Reason> {
        let extent = &mut self.extents[self.at.extent];
        if self.at.extent == 0 || std::mem::replace(&mut extent.is_closed, true) {
            return Err(UNNESTED);
        }
        let (base, outer, next, value) = (extent.base, extent.outer, extent.next, extent.value);
        self.extents[outer].base = base.min(self.extents[outer].base);
        let has_value = self.at.depth > base;
        let result = if has_value { self.pop() } else { Expr::default() };
        self.leave(result);
        self.sources[next].blocks.push(self.at.block);
        let top = has_value.then(|| (Expr::get(value), None));
        Ok(Job { at: Cursor { block: next, extent: outer, ..self.at }, top, unbinds })
    }

    fn unbind(&mut self, count: u32) -> Result<(), Reason> {
        self.close(count - 1).map(|job| self.jobs.push(job))
    }

    /// Emacs's optimizer moves an `unbind` up past operations that cannot fail. This takes back those that
    /// use the body's own part of the stack, which would otherwise have to be handed out of it.
    fn finish_body(&mut self, unbinds: u32) {
        let closed = std::iter::successors(Some(self.at.extent), |&id| Some(self.extents[id].outer));
        let base = closed.take(unbinds as usize).map(|id| self.extents[id].base).min().unwrap_or(0);
        let base = base.max(self.extents[self.at.extent].floor);
        let (mut depth, mut index, mut end) = (self.at.depth, self.at.index, self.at.index);
        while depth > base + 1 && !self.is_leader[index] {
            let (pops, pushes) = match self.ops[index] {
                Op::Constant(_) | Op::StackRef(_) => (0, 1),
                Op::Discard(count) => (count, 0),
                Op::DiscardUnder(count) | Op::StackSet(count @ 1) => (count + 1, 1),
                Op::Primitive(subr, count) if matches!(subr.primitive().name, "cons" | "list" | "null") => {
                    (count, 1)
                }
                _ => break,
            };
            if depth < base + pops || matches!(self.ops.get(index + 1), Some(Op::PushConditionCase(_))) {
                break;
            }
            (depth, index) = (depth - pops + pushes, index + 1);
            if pops > 0 || matches!(self.ops[index], Op::Return) {
                end = index;
            }
        }
        for index in self.at.index..end {
            self.straight(self.ops[index], self.listing.offsets[index]);
        }
        self.at.index = end;
    }

    fn pop_handlers(&mut self) -> Result<(), Reason> {
        let Extent { handlers, catch, opener, floor, .. } = self.extents[self.at.extent];
        let others = handlers.checked_sub(1).filter(|&count| self.pops_handlers(self.at.index, count));
        self.at.index += others.ok_or(UNNESTED)?;
        if let Some(target) = catch {
            if self.at.depth == floor + 1 && self.landing(target) == self.landing(self.at.index) {
                return self.close(0).map(drop);
            }
            // The optimizer has changed one way on, so the two need telling apart.
            let finished = self.variables.add(Role::Temporary);
            self.emit(Expr::set(finished, Expr::truth()));
            let next = Expr::goto(Label::Block(self.extents[self.at.extent].next));
            let code = &mut self.blocks[opener];
            let thrown = code.pop().unwrap_or_default();
            code.insert(0, Expr::set(finished, Expr::default()));
            code.push(Kind::If.of([Expr::get(finished), next, thrown]));
        }
        self.unbind(1)
    }

    /// Where the code at `index` first does more than jump and discard, or `None` for a return. Then how many
    /// values it has dropped, and whether the top one is still there.
    fn landing(&self, mut index: usize) -> (Option<usize>, u32, bool) {
        let (mut dropped, mut keeps_top) = (0, true);
        for _ in 0..MOST_THREADED {
            match self.ops[index] {
                Op::Goto(target) => index = target as usize,
                Op::Discard(count @ 1..) => (index, dropped, keeps_top) = (index + 1, dropped + count, false),
                Op::DiscardUnder(count) | Op::StackSet(count @ 1) if keeps_top => {
                    (index, dropped) = (index + 1, dropped + count)
                }
                Op::Return => return (None, if keeps_top { 0 } else { dropped }, keeps_top),
                _ => break,
            }
        }
        (Some(index), dropped, keeps_top)
    }
}
