//! The machine, and this process's share of it.

use crate::time::timestamps::Time;
use lisp_os::machine;
use lisp_vm::*;
use nix::sys::{resource, time::TimeValLike};

#[primitive("emacs-pid")]
fn pid() -> u32 {
    std::process::id()
}

#[primitive("system-name")]
fn system_name(vm: &mut Vm) -> Value {
    var!(vm, "system-name")
}

fn processor_microseconds() -> i64 {
    resource::getrusage(resource::UsageWho::RUSAGE_SELF)
        .map_or(0, |usage| (usage.user_time() + usage.system_time()).num_microseconds())
}

#[primitive("get-internal-run-time")]
fn run_time() -> Time {
    Time::of_parts(0, processor_microseconds() * 1000)
}

#[primitive("current-cpu-time")]
fn cpu_time(vm: &mut Vm) -> Value {
    cons!(vm, processor_microseconds(), 1_000_000u32)
}

/// The first number of an OpenMP variable.
fn thread_setting(name: &str) -> Option<usize> {
    std::env::var(name).ok()?.split(',').next()?.trim().parse().ok().filter(|&count| count > 0)
}

#[primitive("num-processors")]
fn num_processors(vm: &mut Vm, query: OrNil) -> usize {
    match query.symbol_name(vm) {
        "all" => machine::installed_processors(),
        "current" => machine::usable_processors(),
        _ => (thread_setting("OMP_NUM_THREADS").unwrap_or_else(machine::usable_processors))
            .min(thread_setting("OMP_THREAD_LIMIT").unwrap_or(usize::MAX)),
    }
}

#[primitive("load-average")]
fn load_average(vm: &mut Vm, as_floats: bool) -> Result<Value> {
    let Some(loads) = machine::load_averages() else {
        bail!(vm, "load-average not implemented for this operating system")
    };
    let loads =
        loads.map(|load| if as_floats { vm.float(load) } else { Value::fixnum((load * 100.0) as i64) });
    Ok(vm.list(&loads))
}

/// The total and the free memory, and then swap space, in units of 1024 bytes.
#[primitive("memory-info")]
fn memory_info(vm: &mut Vm) -> Result<Value> {
    let operation = sym!(vm, "memory-info");
    if let Some(directory) = var!(vm, "default-directory").as_string()
        && let Some(handler) = crate::find_handler(vm, directory, operation.into())?
    {
        return call!(vm, handler, operation);
    }
    let table = std::fs::read_to_string("/proc/meminfo").unwrap_or_default();
    let size = |name: &str| {
        table
            .lines()
            .find_map(|line| line.strip_prefix(name)?.split_whitespace().next()?.parse().ok())
            .map(Value::natural)
    };
    let [Some(total), Some(free), Some(swap), Some(free_swap)] =
        ["MemTotal:", "MemFree:", "SwapTotal:", "SwapFree:"].map(size)
    else {
        return Ok(NIL);
    };
    Ok(list!(vm, total, free, swap, free_swap))
}
