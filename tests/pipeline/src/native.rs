//! Compiles traces with this CPU's backend and runs them, standing in for the JIT around them.

use crate::world::{Helper, World, clobber_registers};
use std::collections::HashMap;
use tracer::backend::{Backend, Departure, Hooks, Placement, Poll, Register, Stubs, slot_offset};
use tracer::ir::{Evaluator, FAILED, Op, Outcome, Ref, Trace};
use tracer::memory::Reservation;
use tracer::regalloc::{self, Home, Landing, Request};

const ARENA: usize = 8 << 20;
/// The arena starts with data. No page size is larger.
const DATA: usize = 64 << 10;
/// Where the validity word is in the data: not at the start of a page.
const VALIDITY: usize = 0x1238;

pub fn host_backend() -> Box<dyn Backend> {
    if backend_aarch64::Aarch64::is_host() {
        return Box::new(backend_aarch64::Aarch64);
    }
    assert!(backend_x86_64::X86_64::is_host(), "this CPU has no backend");
    Box::new(backend_x86_64::X86_64)
}

struct Exit {
    trace: usize,
    at: Ref,
    homes: Vec<(Ref, Home)>,
    frame_size: u32,
    branches: Vec<usize>,
}

/// The world comes first, so that one address is the context of both helpers and hooks.
#[repr(C)]
pub struct Native {
    pub world: World,
    backend: Box<dyn Backend>,
    arena: Reservation,
    hooks: Option<Hooks>,
    stubs: Stubs,
    first_trace: usize,
    next: usize,
    traces: Vec<Trace>,
    exits: Vec<Exit>,
    /// The labels so far, by the index in `Target::Label`.
    landings: Vec<Landing>,
    /// By return address, the size of the frame that makes the call.
    call_sites: HashMap<usize, u32>,
    exited: Option<Outcome>,
    /// The poll of the last trace.
    pub poll: Option<Poll>,
    /// The depth that the last `CallOut` passed.
    pub depth: Option<u64>,
    /// How many frames lay between the last call of a hook and the entry.
    pub frames: usize,
}

impl Native {
    pub fn new() -> Box<Native> {
        let arena = Reservation::new(ARENA).expect("memory for code");
        let start = arena.range().start + DATA;
        let mut native = Box::new(Native {
            world: *World::new(),
            backend: host_backend(),
            arena,
            hooks: None,
            stubs: Stubs::default(),
            first_trace: 0,
            next: start,
            traces: Vec::new(),
            exits: Vec::new(),
            landings: Vec::new(),
            call_sites: HashMap::new(),
            exited: None,
            poll: None,
            depth: None,
            frames: 0,
        });
        let hooks = Hooks {
            context: &raw mut *native as usize,
            refill: refill as *const () as usize,
            note_store: note_store as *const () as usize,
            call_out: call_out as *const () as usize,
            call_interpreter: call_interpreter as *const () as usize,
            exit: take_exit as *const () as usize,
            barrier: Some(native.world.barrier()),
        };
        let (code, stubs) = native.backend.stubs(start, &hooks);
        native.append(&code);
        (native.hooks, native.stubs, native.first_trace) = (Some(hooks), stubs, native.next);
        native.clear();
        native
    }

    /// Forgets every trace, and resets the world.
    pub fn clear(&mut self) {
        self.next = self.first_trace;
        (self.traces, self.exits, self.landings, self.call_sites) = Default::default();
        self.set_validity(FAILED);
        self.world.reset();
    }

    pub fn set_validity(&mut self, word: u64) {
        // SAFETY: the word is in the arena's data, which stays writable.
        unsafe { ((self.arena.range().start + VALIDITY) as *mut u64).write(word) };
    }

    /// The entry of a `Code` that is not compiled. Calling it logs all the argument registers.
    pub fn interpreter_entry(&self) -> usize {
        self.stubs.interpret
    }

    /// Leaves a gap before the next trace.
    pub fn skip(&mut self, bytes: usize) {
        self.next += bytes;
    }

    fn append(&mut self, code: &[u8]) {
        self.write(self.next, code);
        self.next = (self.next + code.len()).next_multiple_of(16);
    }

    fn write(&mut self, address: usize, bytes: &[u8]) {
        let (arena, end) = (self.arena.range(), address + bytes.len());
        assert!(arena.start + DATA <= address && end <= arena.end);
        let start = address - (address - arena.start) % DATA;
        // SAFETY: the pages are the arena's, and no code in them is running.
        unsafe {
            assert_eq!(libc::mprotect(start as *mut _, end - start, libc::PROT_READ | libc::PROT_WRITE), 0);
            (address as *mut u8).copy_from_nonoverlapping(bytes.as_ptr(), bytes.len());
            assert_eq!(libc::mprotect(start as *mut _, end - start, libc::PROT_READ | libc::PROT_EXEC), 0);
        }
        self.backend.flush(address..end);
    }

    /// Compiles a trace whose inputs are in the argument registers after the first, and returns its entry.
    pub fn compile(&mut self, trace: &Trace) -> usize {
        let arguments = &self.backend.registers().arguments[1..];
        self.install(trace, &arguments.iter().copied().map(Home::of_register).collect::<Vec<_>>(), None)
    }

    /// The exits so far with this place.
    pub fn exits_to(&self, place: u32) -> Vec<usize> {
        let place_of = |exit: &Exit| {
            let trace = &self.traces[exit.trace];
            trace[exit.at].snapshot.map(|snapshot| trace.snapshots[snapshot as usize].place)
        };
        (0..self.exits.len()).filter(|&exit| place_of(&self.exits[exit]) == Some(place)).collect()
    }

    /// An exit's trace and instruction, and the values that a bridge from it takes as inputs.
    pub fn exit(&self, exit: usize) -> (&Trace, Ref, Vec<Ref>) {
        let Exit { trace, at, homes, .. } = &self.exits[exit];
        (&self.traces[*trace], *at, homes.iter().map(|&(value, _)| value).collect())
    }

    pub fn attach(&mut self, exit: usize, bridge: &Trace) {
        let homes: Vec<Home> = self.exits[exit].homes.iter().map(|&(_, home)| home).collect();
        let entry = self.install(bridge, &homes, Some(self.exits[exit].frame_size));
        self.redirect(exit, entry);
    }

    pub fn redirect(&mut self, exit: usize, target: usize) {
        for branch in self.exits[exit].branches.clone() {
            self.write(branch, &self.backend.redirect(branch, target));
        }
    }

    fn install(&mut self, trace: &Trace, inputs: &[Home], entry_frame_size: Option<u32>) -> usize {
        let request = Request {
            registers: self.backend.registers(),
            inputs,
            entry_frame_size,
            targets: &self.landings,
            labels_are_loops: trace.refs().any(|at| trace[at].op == Op::Loop),
        };
        let (allocated, address) = (regalloc::allocate(trace, &request), self.next);
        let placement = Placement {
            address,
            hooks: self.hooks.as_ref().expect("`new` sets the hooks"),
            stubs: &self.stubs,
            first_exit: self.exits.len() as u32,
            validity: self.arena.range().start + VALIDITY,
        };
        let assembled = self.backend.assemble(&allocated.lowered, &placement);
        self.append(&assembled.code);
        self.poll = assembled.poll;
        let frame_size = allocated.lowered.frame_size;
        assert_eq!(allocated.exits.len(), assembled.exits.len());
        for ((at, homes), branches) in allocated.exits.into_iter().zip(assembled.exits) {
            self.exits.push(Exit {
                trace: self.traces.len(),
                at,
                homes,
                frame_size,
                branches: branches.to_vec(),
            });
        }
        let labels = assembled.labels.into_iter().zip(allocated.labels);
        self.landings.extend(labels.map(|(address, parameters)| Landing { address, frame_size, parameters }));
        self.call_sites.extend(assembled.return_address.map(|address| (address, frame_size)));
        self.traces.push(trace.clone());
        address
    }

    /// # Safety
    /// `entry` is from `compile`, and the trace's loads and stores are in bounds for these inputs.
    pub unsafe fn run(&mut self, entry: usize, inputs: &[u64]) -> Outcome {
        let mut arguments = vec![0; self.backend.registers().arguments.len()];
        arguments[1..][..inputs.len()].copy_from_slice(inputs);
        type Enter = extern "C" fn(&mut Native, usize, *const u64) -> u64;
        // SAFETY: the backend made the stub with this signature.
        let enter = unsafe { std::mem::transmute::<usize, Enter>(self.stubs.enter) };
        let result = enter(self, entry, arguments.as_ptr());
        self.exited.take().unwrap_or(Outcome::Return(result))
    }

    /// Walks the native frames as a backtrace does, and checks that they lead to the entry.
    fn count_frames(&mut self, mut stack_pointer: usize, mut return_address: usize) {
        self.frames = 0;
        while return_address != self.stubs.enter_return {
            assert!(stack_pointer.is_multiple_of(16));
            stack_pointer += self.call_sites[&return_address] as usize;
            // SAFETY: the top word of a frame is its return address.
            return_address = unsafe { *((stack_pointer - 8) as *const usize) };
            self.frames += 1;
        }
    }
}

extern "C" fn refill(native: &mut Native, need: tracer::backend::Need) {
    native.world.refill(need);
    clobber_registers();
}

extern "C" fn note_store(native: &mut Native, slot: u64) {
    native.world.log_store(slot);
    clobber_registers();
}

extern "C" fn call_out(
    native: &mut Native,
    helper: Helper,
    count: usize,
    depth: u64,
    stack_pointer: usize,
    return_address: usize,
) -> u64 {
    native.depth = Some(depth);
    native.count_frames(stack_pointer, return_address);
    // SAFETY: the trace put this many arguments at the bottom of its frame.
    helper(
        &mut native.world,
        unsafe { std::slice::from_raw_parts(stack_pointer as *const u64, count) }.into(),
    )
}

extern "C" fn call_interpreter(
    native: &mut Native,
    arguments: *const u64,
    stack_pointer: usize,
    return_address: usize,
) -> u64 {
    native.count_frames(stack_pointer, return_address);
    // SAFETY: the stub saved every argument register.
    let arguments =
        unsafe { std::slice::from_raw_parts(arguments, native.backend.registers().arguments.len()) };
    let result = native.world.call_code(arguments);
    clobber_registers();
    result
}

extern "C" fn take_exit(
    native: &mut Native,
    exit: u32,
    registers: &[u64; Register::COUNT],
    stack_pointer: usize,
) -> Departure {
    let exit = &native.exits[exit as usize];
    let mut known = HashMap::new();
    for &(value, home) in &exit.homes {
        let address = |slot| stack_pointer + slot_offset(exit.frame_size, slot) as usize;
        // SAFETY: the slot is in the frame that is leaving.
        let in_slot = home.slot.map(|slot| unsafe { *(address(slot) as *const u64) });
        let in_register = home.register.map(|register| registers[register.0 as usize]);
        // The JIT may read either place, so two that differ must show as a wrong value.
        let agree = in_slot.zip(in_register).is_none_or(|(a, b)| a == b);
        known.insert(value, in_slot.or(in_register).filter(|_| agree).unwrap_or(0xBAD0_BAD0));
    }
    let trace = &native.traces[exit.trace];
    let snapshot = &trace.snapshots[trace[exit.at].snapshot.expect("an exit has a snapshot") as usize];
    let values = snapshot.values.iter().map(|&value| realize(&mut native.world, trace, &mut known, value));
    native.exited = Some(Outcome::Exit { place: snapshot.place, values: values.collect() });
    Departure { result: 0, frame_size: exit.frame_size as usize }
}

fn realize(world: &mut World, trace: &Trace, known: &mut HashMap<Ref, u64>, value: Ref) -> u64 {
    if let Some(bits) = trace.constant(value).or(known.get(&value).copied()) {
        return bits;
    }
    let Op::Virtual(layout) = trace[value].op else { panic!("{value:?} has no home") };
    let words: Vec<u64> = trace[value].args.iter().map(|&word| realize(world, trace, known, word)).collect();
    *known.entry(value).or_insert(world.build(&layout, &words))
}
