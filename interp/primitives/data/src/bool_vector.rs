//! Bool-vectors, and their use as sets.

use lisp_vm::{BoolVector, Natural, Result, Value, Vm, primitive};

#[primitive("make-bool-vector", reads)]
fn make_bool_vector(vm: &mut Vm, Natural(len): Natural, item: Value) -> Result<BoolVector> {
    let bits = BoolVector::new(vm, len)?;
    if item.is_non_nil() {
        bits.fill_words(|_| u64::MAX);
    }
    Ok(bits)
}

#[primitive("bool-vector", reads)]
fn bool_vector(vm: &mut Vm, items: &[Value]) -> Result<BoolVector> {
    let bits = BoolVector::new(vm, items.len())?;
    items.iter().enumerate().for_each(|(index, item)| bits.set(index, item.is_non_nil()));
    Ok(bits)
}

fn check_lengths(vm: &mut Vm, vectors: &[BoolVector]) -> Result<()> {
    if vectors.iter().all(|bits| bits.len() == vectors[0].len()) {
        return Ok(());
    }
    let lengths: Vec<Value> = vectors.iter().map(|bits| Value::fixnum(bits.len() as i64)).collect();
    Err(vm.signal_named("wrong-length-argument", &lengths))
}

/// Combines two sets into a new one, or into `target`, which is returned only if that changes it.
#[inline(always)]
fn combine(
    vm: &mut Vm,
    [a, b]: [BoolVector; 2],
    target: Option<BoolVector>,
    operation: impl Fn(u64, u64) -> u64,
) -> Result<Option<BoolVector>> {
    check_lengths(vm, &[a, b, target.unwrap_or(a)][..2 + usize::from(target.is_some())])?;
    let word_at = |index: usize| operation(a.words()[index], b.words()[index]);
    let target = match target {
        Some(target) if target.words().iter().enumerate().all(|(index, &word)| word == word_at(index)) => {
            return Ok(None);
        }
        Some(target) => target,
        None => BoolVector::new(vm, a.len())?,
    };
    target.fill_words(word_at);
    Ok(Some(target))
}

macro_rules! set_operations {
    ($($name:literal $function:ident $operation:expr;)*) => {$(
        #[primitive($name, writes(VECTORS))]
        fn $function(
            vm: &mut Vm,
            a: BoolVector,
            b: BoolVector,
            target: Option<BoolVector>,
        ) -> Result<Option<BoolVector>> {
            combine(vm, [a, b], target, $operation)
        }
    )*};
}

set_operations! {
    "bool-vector-exclusive-or" exclusive_or |a, b| a ^ b;
    "bool-vector-union" union |a, b| a | b;
    "bool-vector-intersection" intersection |a, b| a & b;
    "bool-vector-set-difference" set_difference |a, b| a & !b;
}

#[primitive("bool-vector-subsetp", reads)]
fn subsetp(vm: &mut Vm, a: BoolVector, b: BoolVector) -> Result<bool> {
    check_lengths(vm, &[a, b, b])?;
    Ok(a.words().iter().zip(b.words()).all(|(a, b)| a & !b == 0))
}

#[primitive("bool-vector-not", writes(VECTORS))]
fn not(vm: &mut Vm, bits: BoolVector, target: Option<BoolVector>) -> Result<BoolVector> {
    let target = target.map_or_else(|| BoolVector::new(vm, bits.len()), Ok)?;
    check_lengths(vm, &[bits, target])?;
    target.fill_words(|index| !bits.words()[index]);
    Ok(target)
}

#[primitive("bool-vector-count-population", reads)]
fn count_population(bits: BoolVector) -> usize {
    bits.words().iter().map(|word| word.count_ones() as usize).sum()
}

#[primitive("bool-vector-count-consecutive", reads)]
fn count_consecutive(vm: &mut Vm, bits: BoolVector, item: Value, Natural(start): Natural) -> Result<usize> {
    if start > bits.len() {
        return Err(vm.args_out_of_range(&[bits.into(), Value::fixnum(start as i64)]));
    }
    let (flip, mut end) = (if item.is_nil() { 0 } else { u64::MAX }, start);
    while let Some(word) = bits.words().get(end / 64) {
        let differing = (word ^ flip) >> (end % 64);
        if differing != 0 {
            end += differing.trailing_zeros() as usize;
            break;
        }
        end += 64 - end % 64;
    }
    Ok(end.min(bits.len()) - start)
}
