//! What Lisp can ask of the collector.

use lisp_vm::{NIL, Natural, Result, Value, Vm, primitive, sym};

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
