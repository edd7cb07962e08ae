//! Looking at the frames of running calls.

use lisp_vm::*;
use std::ops::ControlFlow;

/// So many frames beyond the innermost call of BASE, which may also be (SKIP . FUNCTION).
#[inline(always)]
fn start_at(vm: &Leaf, base: Value, beyond: usize) -> BacktraceStart {
    let (skip, function) = base.car_safe().as_natural().map_or((0, base), |skip| (skip, base.cdr_safe()));
    BacktraceStart {
        definition: base.non_nil().map(|_| vm.indirect_function(function)),
        skipped: skip + beyond,
    }
}

/// The backtrace, and the index of BASE in it.
fn backtrace_from(vm: &mut Vm, base: Value) -> (Backtrace, usize) {
    let backtrace = Backtrace::of(vm);
    let index = backtrace.index_of(vm, start_at(vm, base, 0));
    (backtrace, index)
}

/// What a function that visits frames gets for each.
fn visits(vm: &mut Leaf, start: BacktraceStart) -> Vector {
    let mut rows = Vec::with_capacity(vm.eval_depth() + 1);
    _ = Backtrace::visit(vm, start, |row| {
        rows.push(row);
        ControlFlow::<()>::Continue(())
    });
    vm.vector(rows.as_flattened())
}

#[primitive("mapbacktrace")]
fn mapbacktrace(vm: &mut Vm, function: Value, base: OrNil) -> Result<()> {
    let start = start_at(vm, base, 0);
    let visits = visits(vm, start);
    vm.call_with_rows(function, visits, 4)
}

#[primitive("backtrace-frame--internal")]
fn backtrace_frame(vm: &mut Vm, function: Value, index: Natural, base: Value) -> Result<Value> {
    let start = start_at(vm, base, index.0);
    Backtrace::visit(vm, start, ControlFlow::Break)
        .break_value()
        .map_or(Ok(NIL), |row| vm.funcall(function, &row))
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
