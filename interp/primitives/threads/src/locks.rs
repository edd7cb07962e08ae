//! Mutexes and condition variables.

use crate::scheduler;
use crate::thread::{Thread, current, wake_all};
use lisp_vm::*;

object_type!(Mutex, MUTEX, "mutexp" {
    /// The printer reads this from the first slot.
    name set_name: Option<LispString>,
    owner set_owner: Option<Thread>,
    /// How often the owner has locked it.
    count set_count: usize,
    /// Newest first.
    waiters set_waiters: Value,
});

object_type!(Condition, CONDITION_VARIABLE, "condition-variable-p" {
    /// The printer reads this from the first slot.
    name set_name: Option<LispString>,
    mutex set_mutex: Mutex,
    /// The threads that have not been notified, newest first.
    waiters set_waiters: Value,
});

impl Mutex {
    /// Blocks until it may be free.
    fn await_release(self, vm: &mut Vm, own: Thread) -> Result<()> {
        self.set_waiters(vm, cons!(vm, own, self.waiters()));
        own.block_on(vm, self)
    }

    fn take(self, vm: &mut Vm, own: Thread, count: usize) {
        self.set_owner(vm, Some(own));
        self.set_count(vm, count);
    }

    fn release(self, vm: &mut Vm) {
        self.set_owner(vm, None);
        self.set_count(vm, 0);
        wake_all(vm, self.waiters());
        self.set_waiters(vm, NIL);
    }
}

#[primitive("make-mutex")]
fn make_mutex(vm: &mut Vm, name: Option<LispString>) -> Mutex {
    let mutex = Mutex::blank(vm);
    mutex.set_name(vm, name);
    mutex
}

#[primitive("mutexp", reads)]
fn is_mutex(object: Value) -> bool {
    Mutex::of(object).is_some()
}

#[primitive("mutex-name", reads)]
fn mutex_name(mutex: Mutex) -> Option<LispString> {
    mutex.name()
}

#[primitive("mutex-lock")]
fn lock(vm: &mut Vm, mutex: Mutex) -> Result<()> {
    let own = current(vm);
    while mutex.owner().is_some_and(|owner| owner != own) {
        own.raise_pending_error(vm)?;
        mutex.await_release(vm, own)?;
        own.raise_pending_error(vm)?;
    }
    mutex.take(vm, own, mutex.count() + 1);
    Ok(())
}

#[primitive("mutex-unlock")]
fn unlock(vm: &mut Vm, mutex: Mutex) -> Result<()> {
    let own = current(vm);
    if mutex.owner() != Some(own) {
        bail!(vm, "Cannot unlock mutex owned by another thread");
    } else if mutex.count() > 1 {
        mutex.set_count(vm, mutex.count() - 1);
        return Ok(());
    }
    mutex.release(vm);
    own.raise_pending_error(vm)
}

#[primitive("make-condition-variable")]
fn make_condition(vm: &mut Vm, mutex: Mutex, name: Option<LispString>) -> Condition {
    let condition = Condition::blank(vm);
    condition.set_name(vm, name);
    condition.set_mutex(vm, mutex);
    condition
}

#[primitive("condition-variable-p", reads)]
fn is_condition(object: Value) -> bool {
    Condition::of(object).is_some()
}

#[primitive("condition-name", reads)]
fn condition_name(condition: Condition) -> Option<LispString> {
    condition.name()
}

#[primitive("condition-mutex", reads)]
fn condition_mutex(condition: Condition) -> Mutex {
    condition.mutex()
}

/// The running thread, which must hold the mutex.
fn holder(vm: &mut Vm, condition: Condition) -> Result<Thread> {
    let owner = condition.mutex().owner().filter(|&owner| owner == current(vm));
    owner.ok_or_else(|| vm.error("Condition variable’s mutex is not held by current thread"))
}

#[primitive("condition-wait")]
fn wait(vm: &mut Vm, condition: Condition) -> Result<()> {
    let (own, mutex) = (holder(vm, condition)?, condition.mutex());
    let count = mutex.count();
    mutex.release(vm);
    condition.set_waiters(vm, cons!(vm, own, condition.waiters()));
    let await_notice = |vm: &mut Vm| {
        while own.pending_error().is_nil() && condition.waiters().contains(own) {
            own.block_on(vm, condition)?;
        }
        Ok(())
    };
    vm.protecting(await_notice, |vm| {
        condition.set_waiters(vm, vm.remq(own, condition.waiters()));
        while mutex.owner().is_some() {
            mutex.await_release(vm, own)?;
        }
        mutex.take(vm, own, count);
        Ok(())
    })?;
    own.raise_pending_error(vm)
}

#[primitive("condition-notify")]
fn notify(vm: &mut Vm, condition: Condition, wakes_all: bool) -> Result<()> {
    let (own, waiters) = (holder(vm, condition)?, condition.waiters());
    if wakes_all {
        wake_all(vm, waiters);
        condition.set_waiters(vm, NIL);
    } else if let Some(oldest) =
        waiters.items().filter_map(Thread::of).filter(|it| it.pending_error().is_nil()).last()
    {
        scheduler::wake(vm, oldest);
        condition.set_waiters(vm, vm.remq(oldest, waiters));
    }
    own.raise_pending_error(vm)
}
