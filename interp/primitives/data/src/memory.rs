//! What Lisp can ask of the collector.

use lisp_vm::*;

#[primitive("memory-use-counts", reads)]
fn memory_use_counts(vm: &Leaf) -> Value {
    vm.list_of(vm.allocations().counts().map(|count| vm.integer(count)))
}

/// Collects fully. Returns (NAME SIZE USED FREE) for each kind of object, or (NAME SIZE USED) where Emacs does.
#[primitive("garbage-collect")]
fn garbage_collect(vm: &mut Vm) -> Result<Value> {
    vm.collect_garbage()?;
    report_survivors(vm)
}

/// Its frame is large, and what earlier calls left in the gaps must not be on the stack during the collection.
#[inline(never)]
fn report_survivors(vm: &mut Vm) -> Result<Value> {
    let live = vm.survivors();
    let kinds: [(&str, &[u64]); 9] = [
        ("conses", &[16, live.conses, 0]),
        ("symbols", &[64, live.symbols, 0]),
        ("strings", &[32, live.strings, 0]),
        ("string-bytes", &[1, live.raw_bytes]),
        ("vectors", &[8, live.vectors]),
        ("vector-slots", &[8, live.vector_slots, 0]),
        ("floats", &[16, live.floats, 0]),
        ("intervals", &[16, 0, 0]),
        ("buffers", &[192, vm.buffers().items().count() as u64]),
    ];
    let entry = |(name, numbers): (&str, &[u64])| {
        vm.cons(vm.intern(name), vm.list_of(numbers.iter().map(|&number| vm.integer(number))))
    };
    Ok(vm.list_of(kinds.map(entry)))
}

#[primitive("garbage-collect-maybe")]
fn garbage_collect_maybe(vm: &mut Vm, Natural(factor): Natural) -> Result<bool> {
    let (allocated, allowed) = vm.allocation_since_collection();
    let is_due = allowed.checked_div(factor as u64).is_some_and(|share| allocated > share);
    if is_due { vm.collect_garbage().map(|()| true) } else { Ok(false) }
}

/// There is no pure storage, as in an Emacs that has been dumped.
#[primitive("purecopy", reads)]
fn purecopy(object: Value) -> Value {
    object
}

#[primitive("make-finalizer")]
fn make_finalizer(vm: &mut Leaf, function: Value) -> Result<Value> {
    if vm.is_function(function) {
        Ok(vm.finalizer(function))
    } else {
        Err(vm.wrong_type("functionp", function))
    }
}
