//! Orders a set of moves that are meant to happen at once.

use crate::backend::{Operand, Register};

/// Calls `emit(to, from)` for each move. No two moves have the same destination.
pub(super) fn sequence(
    mut moves: Vec<(Operand, Operand)>,
    spare: Register,
    mut emit: impl FnMut(Operand, Operand),
) {
    moves.retain(|(to, from)| to != from);
    while !moves.is_empty() {
        match moves.iter().position(|(to, _)| moves.iter().all(|(_, from)| from != to)) {
            Some(ready) => {
                let (to, from) = moves.swap_remove(ready);
                emit(to, from);
            }
            None => {
                let (saved, spare) = (moves[0].0, Operand::Register(spare));
                emit(spare, saved);
                moves.iter_mut().filter(|(_, from)| *from == saved).for_each(|(_, from)| *from = spare);
            }
        }
    }
}
