//! Looking at the frames of running calls.

use lisp_vm::{NIL, Natural, Result, Value, Vm, primitive};

/// The frames from the innermost call of BASE outwards. BASE may also be (SKIP . FUNCTION).
fn frames_from(vm: &mut Vm, base: Option<Value>) -> impl Iterator<Item = Value> + use<> {
    let base = base.unwrap_or(NIL);
    let (skip, function) = base.car_safe().as_natural().map_or((0, base), |skip| (skip, base.cdr_safe()));
    let (frames, function) = (vm.backtrace(), vm.indirect_function(function));
    let is_base =
        |frame: Value| base.is_nil() || vm.indirect_function(frame.cdr_safe().car_safe()) == function;
    frames.tails().find(|tail| is_base(tail.car())).map_or(NIL, Value::from).items().skip(skip)
}

fn visit(vm: &mut Vm, function: Value, frame: Value) -> Result<Value> {
    let call = frame.cdr_safe();
    vm.funcall(function, &[frame.car_safe(), call.car_safe(), call.cdr_safe(), NIL])
}

#[primitive("mapbacktrace")]
fn mapbacktrace(vm: &mut Vm, function: Value, base: Option<Value>) -> Result<()> {
    frames_from(vm, base).try_for_each(|frame| visit(vm, function, frame).map(drop))
}

#[primitive("backtrace-frame--internal")]
fn backtrace_frame(vm: &mut Vm, function: Value, index: Natural, base: Value) -> Result<Value> {
    frames_from(vm, base.non_nil()).nth(index.0).map_or(Ok(NIL), |frame| visit(vm, function, frame))
}

/// Compiled frames keep no names for their variables, so no frame shows any.
#[primitive("backtrace--locals")]
fn backtrace_locals(_frames: Natural, _base: Option<Value>) {}
