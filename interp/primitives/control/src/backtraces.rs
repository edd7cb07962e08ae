//! Looking at the frames of running calls.

use lisp_vm::*;

/// The index of the innermost call of BASE, which may also be (SKIP . FUNCTION). Without one it is past the end.
fn index_of(vm: &Leaf, backtrace: &Backtrace, base: Value) -> usize {
    let (skip, function) = base.car_safe().as_natural().map_or((0, base), |skip| (skip, base.cdr_safe()));
    let function = vm.indirect_function(function);
    let found =
        backtrace.functions().position(|other| base.is_nil() || vm.indirect_function(other) == function);
    found.unwrap_or(backtrace.functions().len()) + skip
}

/// The backtrace, and the index of BASE in it.
fn backtrace_from(vm: &mut Vm, base: Value) -> (Backtrace, usize) {
    let backtrace = Backtrace::of(vm);
    let index = index_of(vm, &backtrace, base);
    (backtrace, index)
}

/// How many arguments a function that visits frames gets for one.
const VISIT: usize = 4;

#[inline(always)]
fn visit(vm: &Leaf, backtrace: &Backtrace, index: usize) -> Option<[Value; VISIT]> {
    let (is_evaluated, function, arguments) = backtrace.call(vm, index)?;
    let flags = if backtrace.is_flagged(vm, index) { list!(vm, sym!(vm, ":debug-on-exit"), T) } else { NIL };
    Some([is_evaluated.into(), function, arguments, flags])
}

#[primitive("mapbacktrace")]
fn mapbacktrace(vm: &mut Vm, function: Value, base: OrNil) -> Result<()> {
    let visits = Backtrace::inspect(vm, |vm, backtrace| {
        let first = index_of(vm, backtrace, base);
        vm.vector_with(VISIT * backtrace.functions().len().saturating_sub(first), NIL, |slots| {
            for (row, index) in slots.as_chunks_mut().0.iter_mut().zip(first..) {
                *row = visit(vm, backtrace, index).unwrap_or([NIL; VISIT]);
            }
        })
    });
    vm.call_with_rows(function, visits, VISIT)
}

#[primitive("backtrace-frame--internal")]
fn backtrace_frame(vm: &mut Vm, function: Value, index: Natural, base: Value) -> Result<Value> {
    // Only a flagged frame needs to know how many lie outside it.
    let guess = if vm.has_flagged_frames() { usize::MAX } else { index.0 };
    let visit =
        Backtrace::find_innermost(vm, guess, |vm, part| visit(vm, part, index_of(vm, part, base) + index.0));
    visit.map_or(Ok(NIL), |visit| vm.funcall(function, &visit))
}

#[primitive("backtrace-debug")]
fn backtrace_debug(vm: &mut Vm, level: Natural, flag: Value, base: OrNil) -> Value {
    let (backtrace, first) = backtrace_from(vm, base);
    backtrace.set_flag(vm, first + level.0, flag.is_non_nil());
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
