//! The calls of modules that are under way, the values that each has been given, and the way back from C.

use crate::interface::Environment;
use lisp_notation::Streams;
use lisp_vm::*;
use std::cell::Cell;
use std::ptr::NonNull;

/// An `emacs_value`. From the top: a call's generation, its slot plus one, and an index among its values. With no slot
/// it is a global reference.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Handle(u64);

impl Handle {
    pub const NULL: Handle = Handle(0);
    const INDEX_BITS: u32 = 32;
    const SLOT_BITS: u32 = 20;

    fn new(owner: u64, index: usize) -> Handle {
        Handle(owner << Handle::INDEX_BITS | (index as u64 + 1))
    }

    fn owner(self) -> u64 {
        self.0 >> Handle::INDEX_BITS
    }

    fn index(self) -> usize {
        (self.0 as u32).wrapping_sub(1) as usize
    }
}

/// One call of a module. With threads, calls need not end in the order that they began.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Call {
    slot: usize,
    generation: u64,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
#[repr(C)]
pub enum Outcome {
    #[default]
    Return,
    Signal,
    Throw,
}

/// The first two values of a call are those of its pending exit.
const EXIT_VALUES: usize = 2;

struct Slot {
    generation: u64,
    /// Empty unless a call is under way.
    values: Rooted<Value>,
    outcome: Outcome,
    /// From a box. A module may keep the address for longer than it should, so it is never freed.
    environment: NonNull<Environment>,
}

#[derive(Default)]
pub struct Calls {
    pub has_assertions: bool,
    slots: Vec<Slot>,
    free: Vec<usize>,
    globals: Handles,
}

/// What an environment knows of its call.
#[derive(Clone, Copy)]
pub struct Origin {
    vm: *mut Vm,
    thread: libc::pthread_t,
    call: Call,
}

thread_local! {
    static IS_FINALIZING: Cell<bool> = const { Cell::new(false) };
}

/// Runs a module's finalizer, while the machine is in the middle of a collection.
pub fn finalizing(body: impl FnOnce()) {
    IS_FINALIZING.set(true);
    body();
    IS_FINALIZING.set(false);
}

fn abort(problem: &str) -> ! {
    eprintln!("Emacs module assertion: {problem}");
    std::process::abort()
}

fn abort_after_output(vm: &mut Leaf, problem: &str) -> ! {
    vm.extension::<Streams>().flush();
    abort(problem)
}

fn this_thread() -> libc::pthread_t {
    // SAFETY: this has no preconditions.
    unsafe { libc::pthread_self() }
}

impl Origin {
    /// The machine, for a function of the interface. A misuse that leaves no way to signal ends the process.
    ///
    /// # Safety
    /// The result is dropped before the module goes on.
    pub unsafe fn enter<'a>(self) -> (&'a mut Vm, Call) {
        if self.thread != this_thread() {
            abort("Module function called from outside the current Lisp thread");
        } else if IS_FINALIZING.get() {
            abort("Module function called during garbage collection");
        }
        // SAFETY: this is the machine's thread. Outside a finalizer, C runs on it only while `Call::make` lends it.
        let vm = unsafe { &mut *self.vm };
        let calls = vm.extension::<Calls>();
        if calls.slot_of(self.call.owner()).is_none() {
            let count = calls.under_way().count();
            abort_after_output(vm, &format!("Environment pointer not found in list of {count} environments"));
        }
        (vm, self.call)
    }
}

impl Calls {
    fn under_way(&self) -> impl Iterator<Item = &Slot> {
        self.slots.iter().filter(|slot| !slot.values.is_empty())
    }

    fn slot_of(&self, owner: u64) -> Option<&Slot> {
        let slot = self.slots.get((owner as usize % (1 << Handle::SLOT_BITS)).wrapping_sub(1))?;
        (slot.generation == owner >> Handle::SLOT_BITS && !slot.values.is_empty()).then_some(slot)
    }
}

impl Handle {
    pub fn value(self, vm: &mut Leaf) -> Result<Value> {
        let calls = vm.extension::<Calls>();
        let found = match self.owner() {
            0 => calls.globals.get(self.index()),
            owner => calls.slot_of(owner).and_then(|slot| slot.values.get(self.index()).copied()),
        };
        if found.is_none() && calls.has_assertions {
            let locals: usize = calls.under_way().map(|slot| slot.values.len() - EXIT_VALUES).sum();
            let (values, count) = (locals + calls.globals.count(), calls.under_way().count());
            abort_after_output(
                vm,
                &format!("Emacs value not found in {values} values of {count} environments"),
            );
        }
        found.ok_or_else(|| vm.error("A module used a value that is not live"))
    }

    pub fn check<T: FromValue>(self, vm: &mut Leaf) -> Result<T> {
        self.value(vm).and_then(|value| vm.check(value))
    }

    pub fn make_global(self, vm: &mut Leaf) -> Result<Handle> {
        self.value(vm).map(|value| Handle::new(0, vm.extension::<Calls>().globals.hold(value)))
    }

    pub fn free_global(self, vm: &mut Leaf) -> Result<()> {
        let (value, calls) = (self.value(vm)?, vm.extension::<Calls>());
        if calls.has_assertions && self.owner() != 0 {
            let count = calls.globals.count();
            abort_after_output(vm, &format!("Global value was not found in list of {count} globals"));
        }
        calls.globals.release(value);
        Ok(())
    }
}

/// A call that has returned from C, and whose values are still live.
#[must_use]
pub struct Returned<R>(Call, R);

impl Call {
    fn owner(self) -> u64 {
        self.generation << Handle::SLOT_BITS | (self.slot as u64 + 1)
    }

    fn slot(self, vm: &mut Leaf) -> &mut Slot {
        &mut vm.extension::<Calls>().slots[self.slot]
    }

    /// Gives `body` a new environment, and handles on `args`.
    pub fn make<R>(
        vm: &mut Vm,
        args: &[Value],
        body: impl FnOnce(*mut Environment, &mut [Handle]) -> R,
    ) -> Returned<R> {
        const GENERATIONS: u64 = 1 << (64 - Handle::INDEX_BITS - Handle::SLOT_BITS);
        let new_environment = || NonNull::from(Box::leak(Box::new(Environment::new())));
        let calls = vm.extension::<Calls>();
        let index = calls.free.pop().unwrap_or_else(|| {
            let (values, outcome, environment) = (Rooted::default(), Outcome::Return, new_environment());
            calls.slots.push(Slot { generation: 0, values, outcome, environment });
            calls.slots.len() - 1
        });
        let slot = &mut calls.slots[index];
        if calls.has_assertions {
            // The use of an earlier call's environment can then be told from that of this one.
            slot.environment = new_environment();
        }
        (slot.generation, slot.outcome) = ((slot.generation + 1) % GENERATIONS, Outcome::Return);
        slot.values.extend([NIL; EXIT_VALUES].iter().chain(args));
        let (call, environment) =
            (Call { slot: index, generation: slot.generation }, slot.environment.as_ptr());
        let mut handles: smallvec::SmallVec<[Handle; 8]> =
            (0..args.len()).map(|index| Handle::new(call.owner(), EXIT_VALUES + index)).collect();
        // SAFETY: the environment is never freed, and no call has it now.
        unsafe { (*environment).origin = Some(Origin { vm, thread: this_thread(), call }) };
        Returned(call, body(environment, &mut handles))
    }

    /// Keeps `value` alive until the call ends.
    pub fn keep(self, vm: &mut Leaf, value: impl Into<Value>) -> Handle {
        let values = &mut self.slot(vm).values;
        values.push(value.into());
        Handle::new(self.owner(), values.len() - 1)
    }

    pub fn outcome(self, vm: &mut Leaf) -> Outcome {
        self.slot(vm).outcome
    }

    pub fn exit_values(self) -> [Handle; EXIT_VALUES] {
        [0, 1].map(|index| Handle::new(self.owner(), index))
    }

    pub fn clear_exit(self, vm: &mut Leaf) {
        self.slot(vm).outcome = Outcome::Return;
    }

    /// Keeps an exit for the time when the module returns.
    pub fn hold_exit(self, vm: &mut Leaf, exit: Exit) {
        let slot = self.slot(vm);
        (slot.outcome, slot.values[0], slot.values[1]) = match exit {
            Exit::Error { symbol, data } => (Outcome::Signal, symbol, data),
            Exit::Throw { tag, value } => (Outcome::Throw, tag, value),
        };
    }

    /// Goes on with the exit that is pending, if there is one.
    pub fn resume_exit(self, vm: &mut Vm) -> Result<()> {
        let slot = self.slot(vm);
        let (first, second) = (slot.values[0], slot.values[1]);
        match slot.outcome {
            Outcome::Return => Ok(()),
            Outcome::Signal => signal(vm, first, second).map(drop),
            Outcome::Throw => Err(vm.throw(first, second)),
        }
    }
}

upcalls! {
    fn signal(symbol: Value, data: Value) -> Value = "signal";
}

impl<R> Returned<R> {
    /// Ends the call, after `conclude` has looked at what C returned. A quit comes first.
    pub fn finish<T>(self, vm: &mut Vm, conclude: impl FnOnce(&mut Vm, Call, R) -> Result<T>) -> Result<T> {
        let Returned(call, returned) = self;
        let result = vm.poll().and_then(|()| conclude(vm, call, returned));
        call.slot(vm).values.clear();
        vm.extension::<Calls>().free.push(call.slot);
        result
    }
}
