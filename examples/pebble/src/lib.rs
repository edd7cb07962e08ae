//! Pebble: a small dynamic language of integers, floats, arrays, functions and loops.
//!
//! It has an interpreter and no compiler to machine code. The tracer derives that from `interpreter`.
#![forbid(unsafe_code)]

mod compiler;
mod heap;
mod interpreter;
mod lexer;

use heap::Heap;
use std::io::Write;
use tracer::backend::Backend;
use tracer::stack::Stack;
use tracer::{CodeRef, FAILED, Jit, Settings, Statistics};

/// Shallow enough that compiled frames fit the stack of any thread.
const MAX_CALL_DEPTH: i64 = 500;

struct Pebble {
    stack: Stack,
    jit: Jit<Pebble>,
    heap: Heap,
    functions: Vec<CodeRef<Pebble>>,
    output: Box<dyn Write>,
    /// Why the program is failing.
    error: String,
}

/// Runs a program, and says what the JIT did and how the program ended.
pub fn run(
    source: &str,
    settings: Settings,
    output: impl Write + 'static,
) -> (Statistics, Result<(), String>) {
    let mut stack = match Stack::new() {
        Ok(stack) => stack,
        Err(error) => return (Statistics::default(), Err(format!("no memory for a stack: {error}"))),
    };
    stack.set_depth_limit(MAX_CALL_DEPTH);
    let (heap, functions, error) = Default::default();
    let jit = Jit::new(settings, host_backend());
    let mut pebble = Pebble { stack, jit, heap, functions, output: Box::new(output), error };
    let result = pebble.run(source);
    (pebble.jit.statistics(), result)
}

impl Pebble {
    fn run(&mut self, source: &str) -> Result<(), String> {
        for function in compiler::compile(source, &mut self.heap)? {
            let compiler::Function { instructions, parameters, frame_size, lines } = function;
            self.functions.push(self.jit.add_code(
                instructions,
                parameters.into(),
                frame_size.into(),
                0,
                lines,
            ));
        }
        let main = self.functions[0];
        if tracer::run(self, main, std::iter::empty()) == FAILED {
            return Err(std::mem::take(&mut self.error));
        }
        self.output.flush().map_err(|error| format!("cannot print: {error}"))
    }
}

fn host_backend() -> Option<Box<dyn Backend>> {
    if backend_aarch64::Aarch64::is_host() {
        return Some(Box::new(backend_aarch64::Aarch64));
    }
    backend_x86_64::X86_64::is_host().then(|| Box::new(backend_x86_64::X86_64) as _)
}
