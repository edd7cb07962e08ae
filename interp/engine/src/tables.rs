//! Looking up and storing in hash tables, whose test may be written in Lisp.

use crate::prelude::*;

#[easy_ext::ext(TableAccess)]
pub impl HashTable {
    #[inline]
    fn get(self, vm: &mut Attempt, key: Value) -> Result<Option<Value>> {
        let found = probe(vm, self, key)?;
        if self.weakness() == Some(Weakness::Key) && may_be_dead(vm, self, found, key) {
            vm.lisp()?.clear_weak_tables(|vm| {
                self.probe(vm, key).is_ok_and(|found| self.value_at(found).is_none())
            });
            return Ok(self.value_at(probe(vm, self, key)?));
        }
        Ok(self.value_at(found))
    }

    #[inline]
    fn put(self, vm: &mut Attempt, key: Value, value: Value) -> Result<()> {
        self.begin_change(vm)?;
        let probe = probe(vm, self, key)?;
        self.put_at(vm, probe, key, value)
    }

    fn remove(self, vm: &mut Attempt, key: Value) -> Result<()> {
        self.begin_change(vm)?;
        probe(vm, self, key).map(|probe| self.remove_found(probe))
    }
}

/// A key that is only `equal` can find an entry whose own key has died. The macro expander would then leave out a warning, as one
/// that it had given before.
#[inline(never)]
fn may_be_dead(vm: &mut Leaf, table: HashTable, found: Probe, key: Value) -> bool {
    table.test() == TableTest::Equal
        && vm.owes_weak_clearing()
        && table.key_at(found).is_some_and(|own| !vm.eq(own, key) && vm.is_old(own))
}

#[inline(always)]
fn probe(vm: &mut Attempt, table: HashTable, key: Value) -> Result<Probe> {
    if table.has_user_test() { probe_by_user_test(vm.lisp()?, table, key) } else { table.probe(vm, key) }
}

#[cold]
fn probe_by_user_test(vm: &mut Vm, table: HashTable, key: Value) -> Result<Probe> {
    let TableTest::User { equal, hash, .. } = table.test() else { return table.probe(vm, key) };
    let was_locked = table.set_locked(vm, true);
    let probe = vm.funcall(hash, &[key]).and_then(|hash| {
        table.search(vm.hash_equal(hash), |other| {
            Ok(vm.eq(key, other) || vm.funcall(equal, &[key, other])?.is_non_nil())
        })
    });
    table.set_locked(vm, was_locked);
    probe
}
