//! The samples in the trace log. Each is written at once, so a run that hangs and is killed has them all.

use super::line_at;
use crate::sampler::{Sink, write_raw};
use lisp_vm::*;
use std::io;
use std::os::fd::RawFd;
use trace_log::{Activity, Event, Place, Sample};
use tracer::sampling::{Interruption, Running};

/// How far to look for a frame that has a place.
const FRAMES: usize = 64;

pub(super) struct Writer(pub RawFd);

impl Sink for Writer {
    fn take(&mut self, vm: &Leaf, nanoseconds: u64, at: Interruption) {
        let mut line = io::Cursor::new([0; 4096]);
        if trace_log::write(&mut line, &Event::Sample(sample(vm, nanoseconds, at))).is_ok() {
            write_raw(self.0, &line.get_ref()[..line.position() as usize]);
        }
    }
}

fn sample<'a>(vm: &'a Leaf, nanoseconds: u64, at: Interruption<'a>) -> Sample<'a> {
    let inside = vm.inside();
    let mut sample = Sample {
        nanoseconds,
        activity: Activity::Interpreter,
        address: None,
        place: Place::default(),
        primitive: None,
    };
    // The JIT's tables are changing, and the time is nobody's line.
    if inside.is_compiling {
        return Sample { activity: Activity::Compiler, ..sample };
    }
    if inside.jit.holds(at.instruction) {
        return Sample { activity: Activity::MachineCode, address: Some(at.instruction as u64), ..sample };
    }
    for (depth, running) in inside.jit.whereabouts(inside.stack, at).take(FRAMES).enumerate() {
        match running {
            Running::Trace(return_address) => {
                sample.address = Some(return_address as u64 - 1);
                // What a trace calls that is no primitive is its own housekeeping, such as the write barrier.
                if depth == 0 {
                    sample.activity = Activity::MachineCode;
                }
                break;
            }
            Running::Code(code, pc) => {
                if sample.place.function.is_empty() {
                    sample.place.function = short(&code.get().data.name).into();
                }
                sample.place.line = line_at(code, pc);
                if sample.place.line.is_some() {
                    break;
                }
            }
            Running::Host { label, words } if depth == 0 => {
                let subr = vm
                    .callee_of_frame(label, words)
                    .and_then(|callee| vm.indirect_function(callee).as_subr());
                sample.primitive = subr.map(|subr| subr.primitive().name.into());
                sample.activity = if subr.is_some() { Activity::Primitive } else { Activity::Evaluator };
            }
            Running::Host { .. } => {}
        }
    }
    if let Some(primitive) = inside.direct_call {
        (sample.activity, sample.primitive) = (Activity::Primitive, Some(primitive.name.into()));
    }
    if inside.is_collecting {
        sample.activity = Activity::Collector;
    }
    sample
}

/// A name that leaves a sample room in its buffer, however it is escaped.
fn short(name: &str) -> &str {
    &name[..name.floor_char_boundary(512)]
}
