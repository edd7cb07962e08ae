//! Where in its source or byte-code each frame is.

use super::{Backtrace, closure_with_code};
use crate::prelude::*;
use lisp_bytecode::lap::SourcePosition;

#[derive(Clone, Copy)]
pub enum Place {
    Source(SourcePosition),
    /// The call of this function. The places that follow are in its caller.
    Entry(Value),
    /// At the instruction with this offset in the code of a function, which was called as `name`.
    ByteCode {
        name: Value,
        function: Closure,
        offset: usize,
    },
}

/// The place in the `byte-code` form that has this code, if one is running untranslated.
fn in_single_run(vm: &Leaf, code: Value) -> Option<Place> {
    let run = vm.thread.single_runs.iter().rfind(|run| run.closure.slots().get(Closure::BODY) == code)?;
    Some(Place::ByteCode { name: run.closure.into(), function: run.closure, offset: run.offset? })
}

impl Backtrace {
    /// The places that `error` was signalled within, innermost first.
    pub fn places(&self, vm: &Leaf, error: Value) -> Vec<Place> {
        let (mut places, mut has_top_level) = (Vec::new(), false);
        let mut calls = self.frames.iter().rev().filter(|frame| frame.is_evaluated).peekable();
        for view in (0..self.stack.views.len()).rev() {
            let made_here = std::iter::from_fn(|| calls.next_if(|frame| frame.view >= view));
            let made_here = made_here.map(|frame| Place::Entry(frame.function));
            if let Some(frame) = self.host(view) {
                places.extend(frame.call().and_then(|(_, arguments)| in_single_run(vm, *arguments.first()?)));
                let top_level = vm.top_level_within(frame).filter(|_| !has_top_level);
                has_top_level |= top_level.is_some();
                // A call that the function refuses, as for its number of arguments, is the caller's fault.
                let entered =
                    frame.call().filter(|&(function, _)| vm.indirect_function(function) != error.nth(1));
                let definition = entered.and_then(|(function, _)| vm.position_of_function(function));
                let own = frame.form().and_then(|form| vm.source_position(form));
                places.extend([top_level, definition].into_iter().flatten().map(Place::Source));
                places.extend(made_here.chain(own.map(Place::Source)));
            } else if let Some((code, pc, _)) = self.code(view) {
                places.extend(made_here);
                places.extend(match &code.data.source {
                    Some(source) => source[self.site_in(view)].position.map(Place::Source),
                    None => {
                        let called = self
                            .frame_around(view)
                            .map(|frame| frame.function)
                            .zip(self.closure_of(vm, view));
                        let mut runs = vm.thread.single_runs.iter().map(|run| Value::from(run.closure));
                        let single = || runs.find_map(|name| Some((name, closure_with_code(name, code)?)));
                        let offset = code.data.origins[pc] as usize;
                        called.or_else(single).map(|(name, function)| Place::ByteCode {
                            name,
                            function,
                            offset,
                        })
                    }
                });
            }
        }
        places
    }

    /// The closure that a view of code runs, unless the name that it was called by has been redefined since.
    pub(super) fn closure_of(&self, vm: &Leaf, view: usize) -> Option<Closure> {
        closure_with_code(vm.indirect_function(self.frame_around(view)?.function), self.code(view)?.0)
    }
}
