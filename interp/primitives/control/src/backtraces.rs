//! Looking at the frames of running calls.

use lisp_vm::*;

state! {
    /// A (HEIGHT . FUNCTION) for each frame that `backtrace-debug` has flagged.
    FRAMES_TO_DEBUG: Value;
}

/// The index of the innermost call of BASE, which may also be (SKIP . FUNCTION). Without one it is past the end.
fn index_of(vm: &Leaf, backtrace: &Backtrace, base: Value) -> usize {
    let (skip, function) = base.car_safe().as_natural().map_or((0, base), |skip| (skip, base.cdr_safe()));
    let function = vm.indirect_function(function);
    let found = backtrace
        .frames()
        .position(|(_, call)| base.is_nil() || vm.indirect_function(call.car_safe()) == function);
    found.unwrap_or(backtrace.frames().len()) + skip
}

/// The backtrace, and the index of BASE in it.
fn backtrace_from(vm: &mut Vm, base: Value) -> (Backtrace, usize) {
    let backtrace = Backtrace::of(vm);
    let index = index_of(vm, &backtrace, base);
    (backtrace, index)
}

/// What tells a frame from others for as long as it lasts: how many lie outside it, and its function.
fn identity(backtrace: &Backtrace, index: usize, call: Value) -> (Value, Value) {
    (Value::natural(backtrace.frames().len() - 1 - index), call.car_safe())
}

/// The arguments that a function which visits frames gets for each of at most `count`, from `first` on.
fn visits(vm: &Leaf, backtrace: &Backtrace, first: usize, count: usize) -> Value {
    let flagged = FRAMES_TO_DEBUG.get(vm);
    let visits: Vec<Value> = (backtrace.frames().enumerate().skip(first).take(count))
        .map(|(index, (is_evaluated, call))| {
            let (height, function) = identity(backtrace, index, call);
            let is_flagged = flagged.assq(height).is_some_and(|entry| entry.cdr() == function);
            let flags = if is_flagged { list!(vm, sym!(vm, ":debug-on-exit"), T) } else { NIL };
            list!(vm, is_evaluated, function, call.cdr_safe(), flags)
        })
        .collect();
    vm.list(&visits)
}

#[primitive("mapbacktrace")]
fn mapbacktrace(vm: &mut Vm, function: Value, base: OrNil) -> Result<()> {
    let (backtrace, first) = backtrace_from(vm, base);
    visits(vm, &backtrace, first, usize::MAX)
        .items()
        .try_for_each(|visit| vm.apply_to_list(function, visit).map(drop))
}

#[primitive("backtrace-frame--internal")]
fn backtrace_frame(vm: &mut Vm, function: Value, index: Natural, base: Value) -> Result<Value> {
    // Programs ask for each frame in turn. Only a flagged frame needs to know how many lie outside it.
    let backtrace = Backtrace::innermost(vm, index.0, |vm, part| {
        FRAMES_TO_DEBUG.get(vm).is_nil() && index_of(vm, part, base) + index.0 < part.frames().len()
    });
    visits(vm, &backtrace, index_of(vm, &backtrace, base) + index.0, 1)
        .items()
        .next()
        .map_or(Ok(NIL), |visit| vm.apply_to_list(function, visit))
}

/// The flag only shows in backtraces. In batch mode `debug` sets it, prints one, and ends the process.
#[primitive("backtrace-debug")]
fn backtrace_debug(vm: &mut Vm, level: Natural, flag: Value, base: OrNil) -> Value {
    let (backtrace, first) = backtrace_from(vm, base);
    if let Some((_, call)) = backtrace.frames().nth(first + level.0) {
        let (height, function) = identity(&backtrace, first + level.0, call);
        let others = FRAMES_TO_DEBUG.get(vm).items().filter(|entry| entry.car_safe() != height);
        let others = vm.list_of(others);
        FRAMES_TO_DEBUG
            .set(vm, if flag.is_nil() { others } else { cons!(vm, vm.cons(height, function), others) });
    }
    flag
}

#[primitive("backtrace--locals")]
fn backtrace_locals(vm: &mut Vm, index: Natural, base: OrNil) -> Result<Value> {
    let (backtrace, first) = backtrace_from(vm, base);
    backtrace.locals(vm, first + index.0)
}

#[primitive("backtrace-eval")]
fn backtrace_eval(vm: &mut Vm, form: Value, index: Natural, base: OrNil) -> Result<Value> {
    let (backtrace, first) = backtrace_from(vm, base);
    backtrace.eval(vm, first + index.0, form)
}
