//! Exits: how to get from a trace's registers back to the interpreter's frames.

use super::UnitId;
use super::events::ExitName;
use super::recipe::Recipe;
use crate::backend::Operand;
use crate::ir::Op;
use crate::{CodeRef, Language};
use smallvec::SmallVec;
use std::cell::Cell;
use std::hash::{Hash, Hasher};
use std::rc::Rc;

pub(crate) type ExitId = u32;

/// The code and pc of each frame of a unit, outermost first.
pub(crate) struct Location<L: Language>(pub Rc<[(CodeRef<L>, usize)]>);

impl<L: Language> Location<L> {
    pub fn frames(&self) -> &[(CodeRef<L>, usize)] {
        &self.0
    }

    fn key(&self) -> impl Iterator<Item = (u64, usize)> {
        self.0.iter().map(|&(code, pc)| (code.address(), pc))
    }
}

impl<L: Language> Clone for Location<L> {
    fn clone(&self) -> Self {
        Location(self.0.clone())
    }
}

impl<L: Language> PartialEq for Location<L> {
    fn eq(&self, other: &Self) -> bool {
        self.key().eq(other.key())
    }
}

impl<L: Language> Eq for Location<L> {}

impl<L: Language> Hash for Location<L> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.key().for_each(|frame| frame.hash(state));
    }
}

/// How a bridge goes on from an exit.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Resumption {
    /// With the instruction.
    Instruction,
    /// With a jump to a label at this merge point, or with a new label.
    Arrival,
    /// The same, but a label has just refused these values, so a jump could go round for ever.
    Rejected,
    /// With the result of the instruction's call.
    Returned,
    /// With the failure of that call.
    Abnormal,
    /// It does not: the interpreter must take over.
    Never,
}

/// What the values of a snapshot mean: the call depth, the live slots of each frame, and perhaps a result.
pub(crate) struct ExitPoint<L: Language> {
    pub position: Location<L>,
    pub resumption: Resumption,
    pub has_result: bool,
    pub misses: u32,
}

impl<L: Language> Clone for ExitPoint<L> {
    fn clone(&self) -> Self {
        ExitPoint { position: self.position.clone(), ..*self }
    }
}

/// What taking it needs comes first, and shares a line of the cache.
#[repr(C)]
pub(crate) struct Exit<L: Language> {
    pub unit: UnitId,
    pub frame_size: u32,
    /// Times to take it before a bridge is recorded.
    pub heat: Cell<u32>,
    /// It is made when the exit is first taken.
    pub plan: std::cell::OnceCell<super::rebuild::Plan<L>>,
    pub place: ExitPoint<L>,
    pub name: ExitName,
    /// The guard and its operands, while the JIT is observed.
    pub guard: Option<Box<(Op, SmallVec<[Operand; 3]>)>>,
    pub recipe: Recipe,
    pub branches: SmallVec<[usize; 2]>,
    /// Whether it is a trace's end, and no guard.
    pub is_unconditional: bool,
    /// How many guards have failed on the way from the last label to its trace.
    pub generation: u32,
    pub times_hot: Cell<u32>,
    pub attempts: Cell<u32>,
}
