//! Short branches that a trace takes both ways.
//!
//! Where a comparison of fixnums only chooses between a few steps of arithmetic, a trace computes both and selects the result.
//! Then the processor has nothing to mispredict, and the unit needs no trace for the other way. A guard that fails in either
//! arm leaves before the comparison, and its bridge branches as usual.

use super::instruction::{Instruction, Opcode, Operand, Outcome, apply_handler};
use super::layout::FIXNUM;
use crate::prelude::*;
use smallvec::SmallVec;
use tracer::{CodeRef, Machine, Slot, Step};

/// In instructions, not counting jumps.
const LONGEST_ARM: usize = 4;
const MOST_RESULTS: usize = 2;

type Path = SmallVec<[usize; 8]>;
/// The slots that an arm has written, the latest last.
type Writes<M> = SmallVec<[(Slot, <M as Machine<Vm>>::Word); 8]>;

/// Whether it takes a few cycles on fixnums, and does nothing but store its result.
fn is_cheap(instruction: &Instruction) -> bool {
    use Opcode::*;
    match instruction.opcode {
        DivideConstant | RemainderConstant | ShiftConstant => true,
        opcode => matches!(
            opcode.without_constant(),
            Move | Constant
                | Increment
                | Decrement
                | Negate
                | Add
                | Subtract
                | Multiply
                | Min
                | Max
                | LogAnd
                | LogIor
                | LogXor
        ),
    }
}

/// The instructions from `pc` on, through the first that cannot be in an arm.
fn path_from(code: CodeRef<Vm>, mut pc: usize) -> Path {
    let mut path = Path::new();
    loop {
        let instruction = code.instruction(pc);
        if instruction.opcode == Opcode::Jump && instruction.target > 0 {
            pc += instruction.target as usize;
            continue;
        }
        path.push(pc);
        if !is_cheap(instruction) || path.len() > LONGEST_ARM {
            return path;
        }
        pc += 1;
    }
}

/// Both paths up to where they meet, or up to a return each. The last instruction of each is no part of its arm.
fn arms(code: CodeRef<Vm>, starts: [usize; 2]) -> Option<[Path; 2]> {
    let mut paths = starts.map(|start| path_from(code, start));
    if let Some(&join) = paths[0].iter().find(|pc| paths[1].contains(pc)) {
        paths.iter_mut().for_each(|path| path.retain(|pc| *pc <= join));
        return Some(paths);
    }
    paths.iter().all(|path| code.instruction(path[path.len() - 1]).opcode == Opcode::Return).then_some(paths)
}

fn word_of<M: Machine<Vm>>(m: &mut M, writes: &Writes<M>, operand: Operand) -> M::Word {
    match operand {
        Operand::Constant(value) => m.constant(value.bits()),
        Operand::Slot(slot) => {
            writes.iter().rfind(|write| write.0 == slot).map_or_else(|| m.get(slot), |write| write.1)
        }
    }
}

fn fixnum<M: Machine<Vm>>(m: &mut M, writes: &Writes<M>, operand: Operand) -> Option<M::Word> {
    let word = word_of(m, writes, operand);
    super::data::is_tagged(m, word, FIXNUM).then_some(word)
}

fn operands<M: Machine<Vm>>(
    m: &mut M,
    writes: &Writes<M>,
    i: &Instruction,
) -> Option<SmallVec<[M::Word; 2]>> {
    i.operands().into_iter().map(|operand| fixnum(m, writes, operand)).collect()
}

/// Computes what an arm would store, and stores nothing.
fn compute<M: Machine<Vm>>(m: &mut M, path: &Path) -> Option<Writes<M>> {
    let (code, mut writes) = (m.code(), Writes::<M>::new());
    for instruction in path[..path.len() - 1].iter().map(|&pc| code.instruction(pc)) {
        let args = operands(m, &writes, instruction)?;
        let result = match instruction.opcode {
            Opcode::Move => args[0],
            Opcode::Constant => m.constant(instruction.constant.bits()),
            opcode => apply_handler(m, opcode.without_constant(), &args)?,
        };
        writes.push((instruction.a, result));
    }
    Some(writes)
}

/// Records a comparison with both of its arms. `None` has added only guards that hold now.
pub fn record_both_ways<M: Machine<Vm>>(m: &mut M, i: &Instruction) -> Option<Step> {
    (m.host().jit.settings().passes.select && m.misses() == 0 && i.target > 0).then_some(())?;
    let (code, pc) = (m.code(), m.pc());
    let starts = [pc + i.target as usize, pc + 1];
    let paths = arms(code, if i.outcome == Outcome::JumpIfNonNil { starts } else { [starts[1], starts[0]] })?;
    let ends = paths.each_ref().map(|path| path[path.len() - 1]);
    let mut results: SmallVec<[[Slot; 2]; 4]> = if ends[0] == ends[1] {
        let written = paths.iter().flat_map(|path| &path[..path.len() - 1]).map(|&pc| code.instruction(pc).a);
        written.filter(|&slot| code.is_live(ends[0], slot)).map(|slot| [slot; 2]).collect()
    } else {
        [ends.map(|end| code.instruction(end).b)].into_iter().collect()
    };
    results.sort_unstable();
    results.dedup();
    let compared =
        operands(m, &Writes::<M>::new(), i).filter(|_| (1..=MOST_RESULTS).contains(&results.len()))?;
    compared.iter().any(|&word| !m.is_constant(word)).then_some(())?;
    let writes = [compute(m, &paths[0])?, compute(m, &paths[1])?];
    // A caller such as `sort` may do without a branch on a truth value. One in the same trace would only test it again.
    let is_result = !m.is_inlined() && code.instruction(ends[0]).opcode == Opcode::Return;
    let mut choices = SmallVec::<[[M::Word; 2]; MOST_RESULTS]>::new();
    for slots in &results {
        let [if_true, if_false] = [0, 1].map(|arm| {
            let word = word_of(m, &writes[arm], Operand::Slot(slots[arm]));
            let is_truth = m.is_constant(word) && [NIL.bits(), T.bits()].contains(&m.peek(word));
            (is_truth && is_result || super::data::is_tagged(m, word, FIXNUM)).then_some(word)
        });
        choices.push([if_true?, if_false?]);
    }
    // Of two fixnums, the last test that a relation makes decides it either way.
    let truth = apply_handler(m, i.opcode.without_constant(), &compared)?;
    if m.peek(truth) == NIL.bits() {
        choices.iter_mut().for_each(|choice| choice.reverse());
    }
    let selected = m.select_by_last_test(&choices)?;
    if ends[0] != ends[1] {
        return Some(m.leave(Some(selected[0])));
    }
    results.iter().zip(selected).for_each(|(slots, word)| m.set(slots[0], word));
    Some(m.jump((ends[0] - pc) as i32))
}
