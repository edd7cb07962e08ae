//! What Lisp can ask of the collector.

use lisp_vm::{
    HashTable, NIL, Natural, ObjectKind, Result, TableTest, Value, Vm, Weakness, call, cons, primitive,
    state, sym,
};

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

/// The finalizers are the keys of a weak table. Each maps to a (FUNCTION), which a list holds too.
#[primitive("make-finalizer")]
fn make_finalizer(vm: &mut Vm, function: Value) -> Result<Value> {
    if call!(vm, "functionp", function)?.is_nil() {
        return Err(vm.wrong_type("functionp", function));
    }
    let table = state!(vm, "finalizers")
        .as_hash_table()
        .map_or_else(|| HashTable::new(vm, TableTest::Eq, Some(Weakness::Key), 0), Ok)?;
    let (finalizer, cell) = (vm.object(ObjectKind::FINALIZER, &[function]).into(), vm.cons(function, NIL));
    state!(vm, "finalizers" = table);
    state!(vm, "finalizer functions" = cons!(vm, cell, state!(vm, "finalizer functions")));
    table.put(vm, finalizer, cell).map(|()| finalizer)
}

/// Calls the functions whose finalizers a full collection has dropped.
fn run_finalizers(vm: &mut Vm) -> Result<()> {
    let Some(table) = state!(vm, "finalizers").as_hash_table() else { return Ok(()) };
    let alive: std::collections::HashSet<Value> = table.entries().map(|entry| entry.1).collect();
    let (kept, due): (Vec<Value>, Vec<Value>) =
        state!(vm, "finalizer functions").items().partition(|cell| alive.contains(cell));
    state!(vm, "finalizer functions" = vm.list(&kept));
    for cell in vm.list(&due).items() {
        if let Err(error) = vm.handling(sym::ERROR, |vm| vm.funcall(cell.car_safe(), &[]))? {
            call!(vm, "message", "finalizer failed: %S", error)?;
        }
    }
    Ok(())
}
