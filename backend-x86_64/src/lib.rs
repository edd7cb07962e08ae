//! Turns the tracer's IR into x86-64 code, for the System V ABI.
//!
//! `r15` holds the language's state. `rax`, `rcx` and `xmm15` are scratch within one action.
#![forbid(unsafe_code)]
// dynasm converts each register number, also one that has the right type.
#![allow(clippy::useless_conversion)]

/// Assembles for x86-64.
macro_rules! x64 {
    ($assembler:expr; $($code:tt)*) => { dynasmrt::dynasm!($assembler; .arch x64; $($code)*) };
}

mod addressing;
mod arithmetic;
mod emitter;
mod memory;
mod stubs;

use tracer::backend::{Assembled, Backend, Hooks, Lowered, Placement, Register, Registers, Stubs};

type Assembler = dynasmrt::VecAssembler<dynasmrt::x64::X64Relocation>;

const RAX: u8 = 0;
const RCX: u8 = 1;
const RDX: u8 = 2;
const RSP: u8 = 4;
const CONTEXT: u8 = 15;
const FLOAT_SCRATCH: u8 = 15;

macro_rules! words {
    ($($number:literal)*) => { &[$(Register($number)),*] };
}

macro_rules! floats {
    ($($number:literal)*) => { &[$(Register::float($number)),*] };
}

static REGISTERS: Registers = Registers {
    // rdx is last, since division needs it.
    words: words![6 7 8 9 10 11 3 5 12 13 14 2],
    floats: floats![0 1 2 3 4 5 6 7 8 9 10 11 12 13 14],
    preserved: words![3 5 12 13 14],
    arguments: words![7 6 8 9 10 11 3 5 12 13 14 2],
    c_arguments: [Register(7), Register(6), Register(RDX)],
    context: Register(CONTEXT),
    spare: Register(RCX),
};

pub struct X86_64;

impl X86_64 {
    /// Whether this process can run the code, which uses SSE4.1.
    pub fn is_host() -> bool {
        #[cfg(target_arch = "x86_64")]
        return std::arch::is_x86_feature_detected!("sse4.1");
        #[cfg(not(target_arch = "x86_64"))]
        false
    }
}

impl Backend for X86_64 {
    fn registers(&self) -> &'static Registers {
        &REGISTERS
    }

    fn stubs(&self, address: usize, hooks: &Hooks) -> (Vec<u8>, Stubs) {
        stubs::assemble(address, hooks)
    }

    fn assemble(&self, trace: &Lowered, placement: &Placement) -> Assembled {
        emitter::assemble(trace, placement)
    }

    fn redirect(&self, branch: usize, target: usize) -> [u8; 4] {
        displacement(branch, target).to_le_bytes()
    }

    /// `push es`, which 64-bit mode lacks.
    fn trap(&self) -> &'static [u8] {
        &[0x06]
    }

    /// This CPU keeps its instruction cache coherent by itself.
    fn flush(&self, _: std::ops::Range<usize>) {}
}

/// Whether float arithmetic can leave both of its operands alone.
fn has_avx() -> bool {
    #[cfg(target_arch = "x86_64")]
    return std::arch::is_x86_feature_detected!("avx");
    #[cfg(not(target_arch = "x86_64"))]
    false
}

/// The displacement to store at `place`, the end of an instruction, so that it refers to `target`.
fn displacement(place: usize, target: usize) -> i32 {
    i32::try_from(target.wrapping_sub(place + 4) as isize).expect("the arena is smaller than 2 GB")
}
