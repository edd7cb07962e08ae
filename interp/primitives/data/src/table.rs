//! Hash tables.

use lisp_vm::*;

#[primitive("make-hash-table", reads)]
pub fn make_hash_table(vm: &Leaf, arguments: &[Value]) -> Result<HashTable> {
    let keywords = [
        sym!(vm, ":test"),
        sym!(vm, ":size"),
        sym!(vm, ":weakness"),
        sym!(vm, ":purecopy"),
        sym!(vm, ":rehash-size"),
        sym!(vm, ":rehash-threshold"),
    ];
    const FIRST_OBSOLETE: usize = 4;
    let mut values = [None; 6];
    for pair in arguments.chunks(2) {
        match keywords.iter().position(|&keyword| vm.eq(keyword.into(), pair[0])) {
            Some(FIRST_OBSOLETE..) => {}
            Some(index) if pair.len() == 2 && values[index].is_none() => values[index] = Some(pair[1]),
            _ => return Err(vm.error_about_culprit("Invalid argument list", pair[0])),
        }
    }
    let [test, size, weakness, pure, ..] = values;
    let table = HashTable::of_options(vm, test, size.unwrap_or(NIL), weakness.unwrap_or(NIL))?;
    if pure.is_some_and(Value::is_non_nil) {
        table.mark_pure();
    }
    Ok(table)
}

#[primitive("define-hash-table-test")]
fn define_hash_table_test(vm: &mut Leaf, name: Symbol, equal: Value, hash: Value) -> Value {
    let (property, functions) = (sym!(vm, "hash-table-test"), vm.list(&[equal, hash]));
    name.put(vm, property, functions);
    functions
}

#[primitive("gethash", reads)]
#[inline(always)]
fn gethash(vm: &mut Attempt, key: Value, table: HashTable, default: Option<Value>) -> Result<Option<Value>> {
    Ok(table.get(vm, key)?.or(default))
}

#[primitive("puthash", writes(TABLES))]
fn puthash(vm: &mut Attempt, key: Value, value: Value, table: HashTable) -> Result<Value> {
    table.put(vm, key, value).map(|()| value)
}

#[primitive("remhash", writes(TABLES))]
fn remhash(vm: &mut Attempt, key: Value, table: HashTable) -> Result<()> {
    table.remove(vm, key)
}

#[primitive("clrhash", writes(TABLES))]
fn clrhash(vm: &mut Leaf, table: HashTable) -> Result<HashTable> {
    table.clear(vm).map(|()| table)
}

#[primitive("maphash")]
fn maphash(vm: &mut Vm, function: Value, table: HashTable) -> Result<()> {
    table.entries().try_for_each(|(key, value)| vm.funcall(function, &[key, value]).map(drop))
}

#[primitive("copy-hash-table", reads)]
fn copy_hash_table(vm: &Leaf, table: HashTable) -> HashTable {
    table.copy(vm)
}

#[primitive("hash-table-count", reads)]
fn hash_table_count(table: HashTable) -> usize {
    table.count()
}

#[primitive("hash-table-size", reads)]
fn hash_table_size(table: HashTable) -> usize {
    table.size()
}

#[primitive("hash-table-test", reads)]
fn hash_table_test(vm: &Leaf, table: HashTable) -> Symbol {
    table.test_name(vm)
}

#[primitive("hash-table-weakness", reads)]
fn hash_table_weakness(vm: &Leaf, table: HashTable) -> Option<Symbol> {
    table.weakness().map(|weakness| vm.intern(weakness.name()))
}

/// Obsolete: Emacs 30 gives this nominal figure for every table.
#[primitive("hash-table-rehash-size", reads)]
fn hash_table_rehash_size(_table: HashTable) -> f64 {
    1.5
}

/// Obsolete: Emacs 30 gives this nominal figure for every table.
#[primitive("hash-table-rehash-threshold", reads)]
fn hash_table_rehash_threshold(_table: HashTable) -> f64 {
    0.8125
}
