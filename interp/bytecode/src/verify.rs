//! The verifier. It proves that each operation always finds the same stack depth and the same open extents,
//! which is what lets the translator give values fixed slots and write out the unwinding in advance.

use crate::decode::Malformed;
use crate::lap::{Function, Op, Saved, Target};
use hashbrown::HashMap;
use lisp_heap::Symbol;
use smallvec::SmallVec;

/// An index into `Verified::extents`. Zero is the function itself.
pub type ExtentId = usize;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum ExtentKind {
    Function,
    Binding(Symbol),
    Protection,
    Saved(Saved),
    /// With its target, and the stack depth that it goes back to.
    Handler(Target, u32),
    Cleanup(Target, u32),
}

#[derive(Clone, Copy)]
pub struct Extent {
    pub kind: ExtentKind,
    pub outer: ExtentId,
    /// How many protections and saved states lie outside it.
    pub keepers: u32,
    /// How much of the stack a handler goes on with.
    pub floor: u32,
}

#[derive(Clone, Copy, PartialEq)]
pub struct State {
    pub depth: u32,
    pub extent: ExtentId,
}

pub struct Verified {
    /// Before each operation that can be reached.
    pub states: Vec<Option<State>>,
    pub is_target: Vec<bool>,
    pub extents: Vec<Extent>,
    pub max_depth: u32,
    known_extents: HashMap<(ExtentKind, ExtentId), ExtentId>,
    pending: SmallVec<[(usize, State); 16]>,
}

pub fn verify(function: &Function) -> Result<Verified, Malformed> {
    let (arity, count) = (function.arity, function.ops.len());
    let mut verified = Verified {
        states: vec![None; count],
        is_target: vec![false; count],
        extents: vec![Extent { kind: ExtentKind::Function, outer: 0, keepers: 0, floor: 0 }],
        max_depth: 0,
        known_extents: HashMap::new(),
        pending: SmallVec::new(),
    };
    let depth = arity.required.saturating_add(arity.optional).saturating_add(arity.rest.into());
    verified.reach_later(0, State { depth, extent: 0 })?;
    while let Some((mut index, mut state)) = verified.pending.pop() {
        while let Some(next) = verified.step(function, function.ops[index], state)?
            && verified.reach(index + 1, next)?
        {
            (index, state) = (index + 1, next);
        }
    }
    Ok(verified)
}

/// How many values an operation needs, how many of them it pops, and how many it pushes.
#[inline(always)]
pub fn stack_effect(op: Op) -> (u32, u32, u32) {
    use Op::*;
    match op {
        Constant(_) | Captured(_) | VarRef(_) | Environment | Definition(_) => (0, 0, 1),
        StackRef(offset) => (offset + 1, 0, 1),
        StackSet(offset) => (offset + 1, 1, 0),
        Discard(count) => (count, count, 0),
        Keep(slot) => (slot + 1, 0, 0),
        DiscardUnder(count) | Call(count) | CallAs(count, _) => (count + 1, count + 1, 1),
        Primitive(_, count) | Missing(_, count) => (count, count, 1),
        VarSet(_)
        | VarBind(_)
        | GotoIfNil(_)
        | GotoIfNotNil(_)
        | GotoIfNilElsePop(_)
        | GotoIfNotNilElsePop(_) => (1, 1, 0),
        Switch(_) | Return | PushCatch(_) | PushConditionCase(_) | UnwindProtect => (1, 1, 0),
        BeginForm(_) | EndForm(_) | Unbind(_) | Goto(_) | PopHandler | Save(_) | PushCleanup(_)
        | Count(_) | GotoIfStale(_) => (0, 0, 0),
        MakeClosure(_) => (1, 1, 1),
        EnterCleanup => (1, 0, 1),
        EndCleanup => (2, 1, 0),
    }
}

impl Verified {
    /// The state after `op`, if it goes on with the next one.
    #[inline(always)]
    fn step(&mut self, function: &Function, op: Op, before: State) -> Result<Option<State>, Malformed> {
        let (needs, pops, pushes) = stack_effect(op);
        // Emacs's optimizer replaces a slot by popping it and pushing another, also under a handler. The slots
        // that the handler needs must be back before anything is called.
        let floor = if let Op::Call(_) = op { self.extents[before.extent].floor } else { 0 };
        if before.depth < needs.max(floor) {
            return Err("the stack underflows");
        }
        let mut after = State { depth: before.depth - pops + pushes, extent: before.extent };
        let with_more = |count: u32| State { depth: after.depth + count, extent: before.extent };
        match op {
            Op::Return => return Ok(None),
            Op::Goto(target) => return self.jump(target, after).map(|()| None),
            Op::GotoIfNil(target) | Op::GotoIfNotNil(target) | Op::GotoIfStale(target) => {
                self.jump(target, after)?
            }
            Op::GotoIfNilElsePop(target) | Op::GotoIfNotNilElsePop(target) => self.jump(target, before)?,
            Op::Switch(index) => function.switches[index as usize]
                .targets
                .iter()
                .try_for_each(|&(_, target)| self.jump(target, after))?,
            Op::VarBind(variable) => after.extent = self.open(ExtentKind::Binding(variable), before.extent),
            Op::UnwindProtect => after.extent = self.open(ExtentKind::Protection, before.extent),
            Op::Save(saved) => after.extent = self.open(ExtentKind::Saved(saved), before.extent),
            Op::PushCatch(target) | Op::PushConditionCase(target) => {
                self.jump(target, with_more(1))?;
                after.extent = self.open(ExtentKind::Handler(target, after.depth), before.extent);
            }
            Op::PushCleanup(target) => {
                self.jump(target, with_more(2))?;
                after.extent = self.open(ExtentKind::Cleanup(target, after.depth), before.extent);
            }
            Op::Unbind(count) => {
                for _ in 0..count {
                    after.extent = self.close(after.extent, |kind| {
                        matches!(kind, ExtentKind::Binding(_) | ExtentKind::Protection | ExtentKind::Saved(_))
                    })?;
                }
            }
            Op::PopHandler => {
                after.extent = self.close(after.extent, |kind| matches!(kind, ExtentKind::Handler(..)))?
            }
            Op::EnterCleanup => {
                after.extent = self.close(after.extent, |kind| matches!(kind, ExtentKind::Cleanup(..)))?
            }
            _ => {}
        }
        Ok(Some(after))
    }

    fn open(&mut self, kind: ExtentKind, outer: ExtentId) -> ExtentId {
        *self.known_extents.entry((kind, outer)).or_insert_with(|| {
            let around = self.extents[outer];
            let keepers = around.keepers
                + u32::from(matches!(around.kind, ExtentKind::Protection | ExtentKind::Saved(_)));
            let floor = if let ExtentKind::Handler(_, depth) | ExtentKind::Cleanup(_, depth) = kind {
                depth
            } else {
                around.floor
            };
            self.extents.push(Extent { kind, outer, keepers, floor });
            self.extents.len() - 1
        })
    }

    fn close(
        &self,
        extent: ExtentId,
        is_expected: impl Fn(ExtentKind) -> bool,
    ) -> Result<ExtentId, Malformed> {
        let extent = self.extents[extent];
        if is_expected(extent.kind) { Ok(extent.outer) } else { Err("bindings and handlers do not nest") }
    }

    fn jump(&mut self, target: Target, state: State) -> Result<(), Malformed> {
        self.reach_later(target as usize, state)?;
        self.is_target[target as usize] = true;
        Ok(())
    }

    fn reach_later(&mut self, index: usize, state: State) -> Result<(), Malformed> {
        if self.reach(index, state)? {
            self.pending.push((index, state));
        }
        Ok(())
    }

    /// Says whether the operation is reached for the first time.
    #[inline(always)]
    fn reach(&mut self, index: usize, state: State) -> Result<bool, Malformed> {
        self.max_depth = self.max_depth.max(state.depth);
        match self.states.get_mut(index).ok_or("the code runs off its end")?.replace(state) {
            Some(known) if known != state => Err("paths that meet disagree on the stack"),
            known => Ok(known.is_none()),
        }
    }
}
