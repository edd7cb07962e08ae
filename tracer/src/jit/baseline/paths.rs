//! The paths through one instruction, as a tree.

use crate::ir::Op;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Source {
    /// The result of an earlier node. There are fewer than 64 on a path.
    Temporary(u8),
    Constant(u64),
    /// The address of the frame.
    Frame,
    Nothing,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Destination {
    Instruction(usize),
    /// The interpreter runs this instruction from its start.
    Step,
}

#[derive(Clone, Copy)]
pub(super) enum Kind {
    /// If the operation exits, that is a step.
    Do(Op),
    /// Copies its operand.
    Copy,
    /// Where the guard fails, the path goes on at the node `otherwise`. `decisions` has a bit for each of the `depth` forks
    /// before it.
    Fork {
        guard: Op,
        otherwise: usize,
        decisions: u32,
        depth: u32,
    },
    LessLikely,
    /// Takes the helper's address, and the offset in the frame and the count of its arguments.
    CallHelper,
    /// The same for a helper that may do anything.
    CallOut,
    /// Takes the address of a `Code`.
    CallCode,
    /// Takes the address of the heat of the loop that starts at this instruction.
    LoopBack(usize),
    Return,
    Go(Destination),
}

#[derive(Clone, Copy)]
pub(super) struct Node {
    pub kind: Kind,
    pub result: Option<u8>,
    pub sources: [Source; 3],
    /// The temporaries that it and the nodes after it need.
    pub needed: u64,
    /// Where the path leads from here, if it does nothing on the way.
    pub leads_to: Option<Destination>,
}

impl Node {
    #[inline(always)]
    pub fn new(kind: Kind, result: Option<u8>, sources: [Source; 3]) -> Node {
        let bit = |source| if let Source::Temporary(temporary) = source { 1 << temporary } else { 0 };
        Node {
            kind,
            result,
            sources,
            needed: bit(sources[0]) | bit(sources[1]) | bit(sources[2]),
            leads_to: None,
        }
    }

    pub fn go(destination: Destination) -> Node {
        Node::new(Kind::Go(destination), None, [Source::Nothing; 3])
    }

    /// Whether it can be left out, given what the nodes after it need.
    #[inline(always)]
    pub fn is_idle(&self, needed: u64) -> bool {
        let is_unused = self.result.is_none_or(|result| needed >> result & 1 == 0);
        match self.kind {
            Kind::Do(op) => op.is_removable() && is_unused,
            Kind::Copy | Kind::LessLikely => is_unused,
            _ => false,
        }
    }
}

/// Completes `needed` and `leads_to`. Each path is a row of nodes, and lies after the fork that leads to it.
pub(super) fn analyze(nodes: &mut [Node]) {
    for at in (0..nodes.len()).rev() {
        let (node, own) = (&nodes[at], nodes[at].needed);
        (nodes[at].needed, nodes[at].leads_to) = match node.kind {
            Kind::Go(destination) => (0, Some(destination)),
            Kind::LoopBack(_) | Kind::Return => (own, None),
            Kind::Fork { otherwise, .. } => match (&nodes[at + 1], &nodes[otherwise]) {
                (yes, no) if yes.leads_to.is_some() && yes.leads_to == no.leads_to => (0, yes.leads_to),
                (yes, no) => (own | yes.needed | no.needed, None),
            },
            _ if nodes[at + 1].leads_to == Some(Destination::Step) => (0, Some(Destination::Step)),
            _ if node.is_idle(nodes[at + 1].needed) => (nodes[at + 1].needed, nodes[at + 1].leads_to),
            _ => (own | nodes[at + 1].needed & !node.result.map_or(0, |result| 1 << result), None),
        };
    }
}
