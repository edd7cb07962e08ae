//! What the JIT tells of itself: lines for the log, and events and counts for a language that observes it.

use super::{Jit, Recording};
use crate::ir::{Op, Ref, Trace};
use crate::optimizer::Optimized;
use crate::recorder::Start;
use crate::{CodeRef, Language};
use std::io::Write;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Beginning {
    Function,
    Loop,
    /// At the end of another trace.
    Sequel(ExitName),
    /// At a guard that kept failing.
    Bridge(ExitName),
}

/// A trace's number, and an exit's place among that trace's exits.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct ExitName {
    pub trace: u64,
    pub index: usize,
}

pub struct Compiled<'a, L: Language> {
    /// Counted from one.
    pub number: u64,
    pub beginning: Beginning,
    /// `repeats`, `jumps`, `returns`, `calls` or `exits`.
    pub ending: &'static str,
    /// The interpreter's instructions, by `ir::Instruction::origin`.
    pub origins: &'a [(CodeRef<L>, usize)],
    pub recorded: &'a Trace,
    pub optimized: &'a Optimized,
    pub address: usize,
    pub code: &'a [u8],
    /// Where in the code the work for each origin starts, in order of address.
    pub addresses: &'a [(usize, u32)],
    /// The instruction of each exit.
    pub exits: &'a [Ref],
}

pub enum Event<'a, L: Language> {
    Compiled(&'a Compiled<'a, L>),
    /// A guard failed for the first time, on these operands.
    GuardFailed {
        exit: ExitName,
        guard: Op,
        operands: &'a [u64],
    },
    /// One that `is_lasting` is no matter of waiting for a better moment.
    Aborted {
        code: CodeRef<L>,
        pc: usize,
        reason: &'a str,
        is_lasting: bool,
    },
    /// The unit that began with this trace is gone.
    Invalidated {
        trace: u64,
        cause: &'a str,
    },
}

/// How often a trace ran. Only kept while the JIT is observed.
pub struct Tally {
    pub entries: u64,
    /// For each exit, how often it went back to the interpreter.
    pub exits: Vec<u64>,
    /// The address of the word in which its code counts.
    pub(super) counter: Option<usize>,
}

pub(super) fn ending_of(trace: &Trace) -> &'static str {
    match trace.instructions[trace.instructions.len() - 1].op {
        Op::Jump(crate::ir::Target::Loop) => "repeats",
        Op::Jump(_) => "jumps",
        Op::Return => "returns",
        _ if trace
            .instructions
            .iter()
            .any(|instruction| matches!(instruction.op, Op::CallOut(_) | Op::CallCode)) =>
        {
            "calls"
        }
        _ => "exits",
    }
}

pub(super) fn report<L: Language>(host: &mut L, event: Event<L>) {
    if host.jit().settings.log > 0 || host.jit().settings.perf_map {
        log(host, &event);
    }
    if host.jit().settings.observed {
        host.observe(event);
    }
}

fn log<L: Language>(host: &mut L, event: &Event<L>) {
    let (level, perf_map) = (host.jit().settings.log, host.jit().settings.perf_map);
    match *event {
        Event::Compiled(&Compiled {
            number, beginning, ending, origins, optimized, address, code, ..
        }) => {
            let beginning = match beginning {
                Beginning::Function => "function".to_string(),
                Beginning::Loop => "loop".to_string(),
                Beginning::Sequel(exit) => format!("sequel to {}", exit.trace),
                Beginning::Bridge(exit) => format!("bridge from {}", exit.trace),
            };
            let name =
                format!("trace {number}, {beginning} at {}", host.describe(origins[0].0, origins[0].1));
            if level > 0 {
                eprintln!(
                    "jit: compiled {name}: {} operations, {} bytes, {ending}",
                    optimized.trace.lines().len(),
                    code.len()
                );
            }
            if level > 1 {
                eprintln!("{}", optimized.trace);
            }
            if perf_map {
                let map = std::fs::File::options()
                    .create(true)
                    .append(true)
                    .open(format!("/tmp/perf-{}.map", std::process::id()));
                if let Err(error) =
                    map.and_then(|mut map| writeln!(map, "{address:x} {:x} {name}", code.len()))
                {
                    eprintln!("jit: cannot write the map for perf: {error}");
                    host.jit().settings.perf_map = false;
                }
            }
        }
        Event::Aborted { code, pc, reason, .. } if level > 0 => {
            eprintln!("jit: aborted at {}: {reason}", host.describe(code, pc))
        }
        Event::Invalidated { trace, cause } if level > 0 => {
            eprintln!("jit: invalidated trace {trace} and all that grew from it: {cause}")
        }
        _ => {}
    }
}

impl<L: Language> Jit<L> {
    pub(super) fn beginning_of(&self, recording: &Recording<L>) -> Beginning {
        match recording.head.start {
            Start::Anchor(anchor) if anchor.loop_head.is_none() => Beginning::Function,
            Start::Anchor(_) => Beginning::Loop,
            Start::Exit(exit) if self.exit(exit).is_unconditional => Beginning::Sequel(self.exit(exit).name),
            Start::Exit(exit) => Beginning::Bridge(self.exit(exit).name),
        }
    }

    /// Makes the JIT send events and keep tallies. Call it before anything is compiled.
    pub fn observe(&mut self) {
        self.settings.observed = true;
    }

    /// One for each trace, in order.
    pub fn tallies(&mut self) -> &[Tally] {
        for tally in &mut self.tallies {
            if let (Some(counter), Some(native)) = (tally.counter, &self.native) {
                tally.entries = native.arena.pages.word(counter);
            }
        }
        &self.tallies
    }
}
