//! What works on lists and arrays alike.

use crate::types::is_array;
use crate::{array, list, text};
use lisp_vm::*;

#[primitive("length", reads)]
#[inline(always)]
pub(crate) fn length(vm: &Leaf, sequence: Value) -> Result<usize> {
    match sequence.kind() {
        _ if sequence.is_list() => vm.list_length(sequence),
        Kind::String(string) => Ok(string.len()),
        Kind::Vector(vector) => Ok(vector.slots().len()),
        Kind::Record(record) => Ok(record.slots().len()),
        Kind::Closure(closure) if NativeFunction::of(sequence).is_none() => Ok(closure.slots().len()),
        _ if CharTable::of(sequence).is_some() => Ok(lisp_text::encoding::MAX_CHAR as usize),
        _ => {
            sequence.as_bool_vector().map(BoolVector::len).ok_or_else(|| vm.wrong_type("sequencep", sequence))
        }
    }
}

/// Whether a sequence has at least `count` elements. A list is walked no further than that.
fn has_at_least(vm: &Leaf, sequence: Value, count: i64) -> Result<bool> {
    if !sequence.is_cons() {
        return Ok(length(vm, sequence)? as i64 >= count);
    } else if count < list::SHORT_WALK {
        return Ok(list::walk(sequence, count).is_ok());
    }
    let mut tails = sequence.tails();
    let reached = tails.nth(count as usize - 1).is_some();
    if tails.is_circular() { tails.check_end(vm).map(|()| true) } else { Ok(reached) }
}

#[primitive("length<", reads)]
fn is_shorter(vm: &Leaf, sequence: Value, Fixnum(len): Fixnum) -> Result<bool> {
    Ok(!has_at_least(vm, sequence, len)?)
}

#[primitive("length>", reads)]
fn is_longer(vm: &Leaf, sequence: Value, Fixnum(len): Fixnum) -> Result<bool> {
    has_at_least(vm, sequence, len + 1)
}

#[primitive("length=", reads)]
fn has_length(vm: &Leaf, sequence: Value, Fixnum(len): Fixnum) -> Result<bool> {
    if sequence.is_cons() && (1..list::SHORT_WALK).contains(&len) {
        return Ok(list::walk(sequence, len).is_ok_and(|rest| !rest.is_cons()));
    }
    Ok(len >= 0 && !has_at_least(vm, sequence, len + 1)? && has_at_least(vm, sequence, len)?)
}

#[primitive("elt", reads)]
fn elt(vm: &Leaf, sequence: Value, index: Value) -> Result<Value> {
    if sequence.is_list() {
        let index = vm.check(index)?;
        list::nth(vm, index, sequence)
    } else if is_array(sequence) {
        let index = vm.check(index)?;
        array::aref(vm, sequence, index)
    } else {
        Err(vm.wrong_type("sequencep", sequence))
    }
}

/// Visits each element of a sequence.
#[inline(always)]
pub(crate) fn for_each(vm: &Leaf, sequence: Value, mut visit: impl FnMut(Value)) -> Result<()> {
    if sequence.is_list() {
        let mut tails = sequence.tails();
        tails.by_ref().for_each(|tail| visit(tail.car()));
        return tails.check_tail(vm);
    }
    match sequence.kind() {
        Kind::Vector(vector) => vector.slots().iter().for_each(visit),
        Kind::Closure(closure) if NativeFunction::of(sequence).is_none() => {
            closure.slots().iter().for_each(visit)
        }
        Kind::String(string) => string.chars(vm).for_each(|char| visit(Value::fixnum(char.into()))),
        _ => {
            let bits = sequence.as_bool_vector().ok_or_else(|| vm.wrong_type("sequencep", sequence))?;
            (0..bits.len()).for_each(|index| visit(bits.get(index).into()));
        }
    }
    Ok(())
}

#[primitive("append", reads)]
pub fn append(vm: &Leaf, sequences: &[Value]) -> Result<Value> {
    let Some((&end, copied)) = sequences.split_last() else { return Ok(NIL) };
    let (mut result, mut count) = (ListBuilder::default(), 0);
    for &sequence in copied {
        // The heap has room to copy any one list, but it may be given many times.
        let wanted = if sequence.is_list() { count } else { length(vm, sequence)? };
        vm.check_room(wanted, 16)?;
        for_each(vm, sequence, |item| {
            result.push(vm, item);
            count += 1;
        })?;
    }
    Ok(result.finish_with(vm, end))
}

#[primitive("vconcat", reads)]
pub fn vconcat(vm: &Leaf, sequences: &[Value]) -> Result<Vector> {
    let len = sequences.iter().map(|&sequence| length(vm, sequence)).sum::<Result<usize>>()?;
    vm.check_room(len, 8)?;
    let mut outcome = Ok(());
    let result = vm.vector_with(len, NIL, |slots| {
        let mut slots = slots.iter_mut();
        let mut fill = |item| slots.next().into_iter().for_each(|slot| *slot = item);
        outcome = sequences.iter().try_for_each(|&sequence| for_each(vm, sequence, &mut fill));
    });
    // With no elements the vector is not filled, and the types are still to be checked.
    sequences.iter().filter(|_| len == 0).try_for_each(|&sequence| for_each(vm, sequence, |_| {}))?;
    outcome.map(|()| result)
}

#[primitive("copy-sequence", writes(PROPERTIES, EDITOR))]
pub fn copy_sequence(vm: &mut Leaf, sequence: Value) -> Result<Value> {
    Ok(match sequence.kind() {
        _ if sequence.is_list() => append(vm, &[sequence, NIL])?,
        Kind::Vector(vector) => vm.vector(vector.as_slice(vm)).into(),
        Kind::Record(record) => vm.record(record.as_slice(vm)).into(),
        Kind::String(string) => {
            let copy = text::slice(vm, string, 0..string.len());
            copy.copy_properties(vm, 0, string.runs(), 0..string.len());
            copy.into()
        }
        _ if CharTable::of(sequence).is_some() => vm.check::<CharTable>(sequence)?.copy(vm).into(),
        _ => {
            let bits = sequence.as_bool_vector().ok_or_else(|| vm.wrong_type("sequencep", sequence))?;
            BoolVector::of_bytes(vm, bits.len(), bits.bytes(vm))?.into()
        }
    })
}

#[primitive("reverse", reads)]
fn reverse(vm: &Leaf, sequence: Value) -> Result<Value> {
    if sequence.is_list() {
        let mut reversed = NIL;
        for_each(vm, sequence, |item| reversed = vm.cons(item, reversed))?;
        Ok(reversed)
    } else if let Some(string) = sequence.as_string() {
        Ok(text::reversed(vm, string).into())
    } else if let Some(items) = sequence.as_vector().map(|vector| vector.as_slice(vm)) {
        let fill = |slots: &mut [Value]| {
            slots.iter_mut().zip(items.iter().rev()).for_each(|(slot, &item)| *slot = item)
        };
        Ok(vm.vector_with(items.len(), NIL, fill).into())
    } else if let Some(bits) = sequence.as_bool_vector() {
        BoolVector::of_bits(vm, bits.len(), |index| bits.get(bits.len() - 1 - index)).map(Value::from)
    } else {
        Err(vm.wrong_type("sequencep", sequence))
    }
}

#[primitive("nreverse", writes(CONSES, VECTORS))]
pub fn nreverse(vm: &mut Leaf, sequence: Value) -> Result<Value> {
    let mirrored = |len: usize| (0..len / 2).map(move |low| (low, len - 1 - low));
    if let Some(list) = sequence.as_cons() {
        return list::reverse_in_place(vm, list);
    } else if sequence.is_nil() || sequence.is_string() {
        return reverse(vm, sequence);
    } else if let Some(slots) = sequence.as_vector().map(Vector::slots) {
        for (low, high) in mirrored(slots.len()) {
            let item = slots.get(low);
            slots.set(vm, low, slots.get(high));
            slots.set(vm, high, item);
        }
    } else {
        let bits = sequence.as_bool_vector().ok_or_else(|| vm.wrong_type("arrayp", sequence))?;
        for (low, high) in mirrored(bits.len()) {
            let bit = bits.get(low);
            bits.set(vm, low, bits.get(high));
            bits.set(vm, high, bit);
        }
    }
    Ok(sequence)
}

#[primitive("delete", writes(CONSES))]
fn delete(vm: &mut Leaf, unwanted: Value, sequence: Value) -> Result<Value> {
    if let Some(vector) = sequence.as_vector() {
        let mut kept = ValueVec::default();
        for item in vector.slots().iter() {
            if !vm.equal(item, unwanted)? {
                kept.push(vm, item);
            }
        }
        Ok(if kept.len() == vector.slots().len() { sequence } else { vm.vector(&kept).into() })
    } else if let Some(string) = sequence.as_string() {
        let kept = string.chars(vm).filter(|&char| Some(char) != unwanted.as_char());
        let kept = text::of_chars(vm, kept, string.is_multibyte());
        Ok(if kept.len() == string.len() { sequence } else { kept.into() })
    } else if sequence.is_list() {
        list::delete_matching(vm, sequence, |vm, item| vm.equal(unwanted, item))
    } else {
        Err(vm.wrong_type("sequencep", sequence))
    }
}
