//! Arrays and records: making them, and reading and writing their elements.

use crate::text;
use lisp_vm::*;

const MAX_RECORD_SLOTS: usize = 4095;

#[primitive("vector", reads)]
fn vector(vm: &Leaf, items: &[Value]) -> Vector {
    vm.vector(items)
}

#[primitive("make-vector", reads)]
fn make_vector(vm: &Leaf, Natural(len): Natural, item: Value) -> Result<Vector> {
    vm.check_room(len, 8)?;
    Ok(vm.filled_vector(len, item))
}

#[inline]
fn check_record_size(vm: &Leaf, slots: usize) -> Result<()> {
    if slots > MAX_RECORD_SLOTS {
        return Err(
            vm.error(format!("Attempt to allocate a record of {slots} slots; max is {MAX_RECORD_SLOTS}"))
        );
    }
    Ok(())
}

#[primitive("record", reads)]
fn record(vm: &Leaf, tag: Value, fields: &[Value]) -> Result<Record> {
    check_record_size(vm, 1 + fields.len())?;
    Ok(vm.record_with(tag, fields.len(), |slots| slots.copy_from_slice(fields)))
}

#[primitive("make-record", reads)]
fn make_record(vm: &Leaf, tag: Value, Natural(fields): Natural, item: Value) -> Result<Record> {
    check_record_size(vm, 1 + fields)?;
    Ok(vm.record_with(tag, fields, |slots| slots.fill(item)))
}

#[inline(always)]
fn check_index(vm: &Leaf, array: Value, index: i64, len: usize) -> Result<usize> {
    if (index as usize) < len {
        Ok(index as usize)
    } else {
        Err(vm.args_out_of_range(&[array, Value::fixnum(index)]))
    }
}

#[inline(always)]
fn writable_slots(array: Value) -> Option<Slots> {
    array.as_vector().map(Vector::slots).or_else(|| array.as_record().map(Record::slots))
}

#[primitive("aref", reads)]
pub(crate) fn aref(vm: &Leaf, array: Value, Fixnum(index): Fixnum) -> Result<Value> {
    if let Some(string) = array.as_string() {
        let index = check_index(vm, array, index, string.len())?;
        Ok(Value::fixnum(string.char_at(vm, index).into()))
    } else if let Some(slots) = writable_slots(array).or_else(|| Some(array.as_open_closure()?.slots())) {
        Ok(slots.get(check_index(vm, array, index, slots.len())?))
    } else if let Some(bits) = array.as_bool_vector() {
        Ok(bits.get(check_index(vm, array, index, bits.len())?).into())
    } else if let Some(table) = CharTable::of(array) {
        Ok(table.get(vm.check::<Char>(Value::fixnum(index))?.0))
    } else {
        Err(vm.wrong_type("arrayp", array))
    }
}

#[primitive("aset", writes(VECTORS, STRINGS, EDITOR))]
fn aset(vm: &mut Leaf, array: Value, Fixnum(index): Fixnum, item: Value) -> Result<Value> {
    if let Some(slots) = writable_slots(array) {
        let index = check_index(vm, array, index, slots.len())?;
        slots.set(vm, index, item);
    } else if let Some(string) = array.as_string() {
        let (index, Char(char)) = (check_index(vm, array, index, string.len())?, vm.check(item)?);
        text::set_char(vm, string, index, char)?;
    } else if let Some(bits) = array.as_bool_vector() {
        let index = check_index(vm, array, index, bits.len())?;
        bits.set(vm, index, item.is_non_nil());
    } else if let Some(table) = CharTable::of(array) {
        let Char(char) = vm.check(Value::fixnum(index))?;
        table.set(vm, char, item);
    } else {
        return Err(vm.wrong_type("arrayp", array));
    }
    Ok(item)
}

#[primitive("fillarray", writes(VECTORS, STRINGS, EDITOR))]
fn fillarray(vm: &mut Leaf, array: Value, item: Value) -> Result<Value> {
    if let Some(slots) = array.as_vector().map(Vector::slots) {
        slots.fill(vm, item);
    } else if let Some(string) = array.as_string() {
        let Char(char) = vm.check(item)?;
        text::fill(vm, string, char)?;
    } else if let Some(bits) = array.as_bool_vector() {
        bits.fill_words(vm, |_| if item.is_nil() { 0 } else { u64::MAX });
    } else if let Some(table) = CharTable::of(array) {
        table.set_range(vm, 0, u32::MAX, item);
        table.set_default(vm, item);
    } else {
        return Err(vm.wrong_type("arrayp", array));
    }
    Ok(array)
}

/// The part of an array of `len` elements that two optional indices name. Negative ones count from the end.
#[inline]
pub fn subrange(
    vm: &Leaf,
    array: Value,
    len: usize,
    from: Option<Value>,
    to: Option<Value>,
) -> Result<std::ops::Range<usize>> {
    let resolve = |bound: Option<Value>, default: usize| {
        let Some(bound) = bound else { return Ok(default) };
        let index = bound.as_fixnum().ok_or_else(|| vm.wrong_type("integerp", bound))?;
        Ok(if index < 0 { index + len as i64 } else { index } as usize)
    };
    let (start, end) = (resolve(from, 0)?, resolve(to, len)?);
    if start <= end && end <= len {
        Ok(start..end)
    } else {
        Err(vm.args_out_of_range(&[array, from.unwrap_or(NIL), to.unwrap_or(NIL)]))
    }
}
