//! What Lisp can ask of the collector.

use lisp_vm::{NIL, Natural, Result, Value, Vm, call, primitive, sym};

pub(crate) fn install(vm: &mut Vm) {
    // Programs bind and read these. The collector sizes its generations by itself.
    vm.define_variable("gc-cons-threshold", 800_000i64);
    vm.define_variable("gc-cons-percentage", 1.0);
    vm.define_variable("garbage-collection-messages", NIL);
    vm.define_variable("gcs-done", 0i64);
    vm.define_variable("gc-elapsed", 0.0);
    vm.define_variable("post-gc-hook", NIL);
}

/// Collects fully, and returns an entry (NAME SIZE USED) for the whole heap, in kibibytes.
#[primitive("garbage-collect")]
fn garbage_collect(vm: &mut Vm) -> Result<Value> {
    let start = std::time::Instant::now();
    vm.collect_garbage();
    run_finalizers(vm)?;
    let (done, elapsed) = (sym!(vm, "gcs-done"), sym!(vm, "gc-elapsed"));
    done.set(vm, Value::fixnum(vm.collections() as i64))?;
    let seconds =
        vm.float(elapsed.value_or_nil(vm).as_float().unwrap_or(0.0) + start.elapsed().as_secs_f64());
    elapsed.set(vm, seconds)?;
    let entry = [sym!(vm, "heap").into(), Value::fixnum(1024), Value::fixnum(vm.old_bytes() as i64 / 1024)];
    let entry = vm.list(&entry);
    Ok(vm.list(&[entry]))
}

/// Collections are frequent and short, so an early one never pays.
#[primitive("garbage-collect-maybe", reads)]
fn garbage_collect_maybe(_factor: Natural) -> bool {
    false
}

/// There is no pure storage, as in an Emacs that has been dumped.
#[primitive("purecopy", reads)]
fn purecopy(object: Value) -> Value {
    object
}

#[primitive("make-finalizer")]
fn make_finalizer(vm: &mut Vm, function: Value) -> Result<Value> {
    if call!(vm, "functionp", function)?.is_nil() {
        return Err(vm.wrong_type("functionp", function));
    }
    // A collection cannot run Lisp. Catching up here keeps the queue from growing.
    run_finalizers(vm)?;
    Ok(vm.finalizer(function))
}

fn run_finalizers(vm: &mut Vm) -> Result<()> {
    // A finalizer that makes another must not run the rest of the queue inside itself.
    if std::mem::replace(&mut vm.extension::<IsFinalizing>().0, true) {
        return Ok(());
    }
    let mut result = Ok(());
    while result.is_ok()
        && let Some(function) = vm.take_due_finalizer()
    {
        result = vm.handling(sym::ERROR, |vm| vm.funcall(function, &[])).and_then(|outcome| match outcome {
            Ok(_) => Ok(()),
            Err(error) => call!(vm, "message", "finalizer failed: %S", error).map(drop),
        });
    }
    vm.extension::<IsFinalizing>().0 = false;
    result
}

#[derive(Default)]
struct IsFinalizing(bool);
