//! Translations that an image keeps, so that no run translates the library's functions again.
//!
//! Until its first call, such a closure links to a vector that holds one. Lisp cannot reach that.

use super::instruction::{Instruction, Opcode, Outcome};
use super::language::CodeData;
use super::routine::{pack_arity, unpack_arity};
use super::translate::{Translation, translate};
use crate::prelude::*;

/// The fields of an instruction and what is kept beside it, in bits. Each row fits a fixnum.
const WIDTHS: [[u32; 4]; 2] = [[16, 16, 16, 8], [19, 18, 18, 4]];
/// What is added to a jump's distance to make it positive.
const TARGET_BIAS: i32 = 1 << 18;

// Outcomes are kept by their numbers.
const _: () = {
    let mut index = 0;
    while index < Outcome::ALL.len() {
        assert!(Outcome::ALL[index] as usize == index);
        index += 1;
    }
};

fn pack(fields: [u32; 4], widths: [u32; 4]) -> Option<Value> {
    let add = |word: i64, (field, width): (u32, u32)| {
        (field >> width == 0).then_some(word << width | i64::from(field))
    };
    fields.into_iter().zip(widths).rev().try_fold(0, add).map(Value::fixnum)
}

#[inline(always)]
fn unpack(word: Value, widths: [u32; 4]) -> [u32; 4] {
    let mut rest = word.as_fixnum().unwrap_or(0);
    widths.map(|width| {
        let field = rest & ((1 << width) - 1);
        rest >>= width;
        field as u32
    })
}

/// The frame's size, the arity and whether there is a handler. Then for each instruction its constant and two rows.
fn write(vm: &Leaf, Translation { instructions, frame_size, data, .. }: Translation) -> Option<Vector> {
    let mut words = vec![Value::natural(frame_size), pack_arity(data.arity), data.has_handler.into()];
    for ((i, &pad), &origin) in instructions.iter().zip(&data.pads).zip(&data.origins) {
        let operands = [i.a.into(), i.b.into(), i.c.into(), i.opcode as u32];
        let flow = [(i.target + TARGET_BIAS) as u32, pad, origin, i.outcome as u32];
        words.extend([i.constant, pack(operands, WIDTHS[0])?, pack(flow, WIDTHS[1])?]);
    }
    Some(vm.vector(&words))
}

/// Its `constants` are empty, since `prepared` keeps them alive.
pub(super) fn read(vm: &Leaf, prepared: Vector, name: String) -> Translation {
    let (&[frame_size, arity, has_handler], rows) =
        prepared.as_slice(vm).as_chunks().0.split_first().expect("it has a header");
    let (mut pads, mut origins) = (Vec::with_capacity(rows.len()), Vec::with_capacity(rows.len()));
    let instruction = |&[constant, operands, flow]: &[Value; 3]| {
        let ([a, b, c, opcode], [target, pad, origin, outcome]) =
            (unpack(operands, WIDTHS[0]), unpack(flow, WIDTHS[1]));
        pads.push(pad);
        origins.push(origin);
        let (opcode, outcome) = (Opcode::ALL[opcode as usize], Outcome::ALL[outcome as usize]);
        Instruction {
            constant,
            target: target as i32 - TARGET_BIAS,
            a: a as _,
            b: b as _,
            c: c as _,
            opcode,
            outcome,
        }
    };
    let instructions = rows.iter().map(instruction).collect();
    let (arity, has_handler) = (unpack_arity(arity), has_handler.is_non_nil());
    Translation {
        instructions,
        frame_size: frame_size.as_natural().unwrap_or(0),
        data: CodeData {
            name,
            arity,
            has_handler,
            deepest_nesting: 0,
            pads,
            origins,
            source: None,
            checkpoints: Vec::new(),
            assignments: Vec::new(),
            hidden: Default::default(),
        },
        constants: Vec::new(),
    }
}

impl Leaf {
    /// Prepares the functions and macros that symbols name. No closure may have a routine.
    pub(crate) fn prepare_translations(&mut self) {
        let definitions = self.initial_obarray().symbols(self).map(|symbol| symbol.function(self));
        let closures: Rooted<Closure> = definitions
            .filter_map(|definition| definition.cdr_safe().or(definition).as_closure())
            .filter(|closure| !closure.is_interpreted())
            .collect();
        for closure in closures {
            let translation = self.decoded(closure, 0).and_then(|function| translate(self, function));
            if let Some(prepared) = translation.ok().and_then(|translation| write(self, translation)) {
                closure.link_slot().set(self, 0, prepared);
            }
        }
    }
}
