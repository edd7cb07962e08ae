//! Bool-vectors, and their use as sets.

use lisp_vm::*;

#[primitive("make-bool-vector", reads)]
fn make_bool_vector(vm: &Leaf, Natural(len): Natural, item: Value) -> Result<BoolVector> {
    BoolVector::of_words(vm, len, |_| if item.is_nil() { 0 } else { u64::MAX })
}

#[primitive("bool-vector", reads)]
fn bool_vector(vm: &Leaf, items: &[Value]) -> Result<BoolVector> {
    BoolVector::of_bits(vm, items.len(), |index| items[index].is_non_nil())
}

fn check_lengths(vm: &Leaf, vectors: &[BoolVector]) -> Result<()> {
    if vectors.iter().all(|bits| bits.len() == vectors[0].len()) {
        return Ok(());
    }
    let lengths: Vec<Value> = vectors.iter().map(|bits| Value::fixnum(bits.len() as i64)).collect();
    Err(vm.signal_named("wrong-length-argument", &lengths))
}

/// Combines two sets into a new one, or into `target`, which is returned only if that changes it.
#[inline(always)]
fn combine(
    vm: &mut Leaf,
    [a, b]: [BoolVector; 2],
    target: Option<BoolVector>,
    operation: impl Fn(u64, u64) -> u64,
) -> Result<Option<BoolVector>> {
    check_lengths(vm, &[a, b, target.unwrap_or(a)][..2 + usize::from(target.is_some())])?;
    let words = a.words(vm).iter().zip(b.words(vm)).map(|(&a, &b)| operation(a, b));
    let Some(target) = target else { return BoolVector::collect(vm, a.len(), words).map(Some) };
    if words.eq(target.words(vm).iter().copied()) {
        return Ok(None);
    }
    target.fill_words(vm, |index| operation(a.word(index), b.word(index)));
    Ok(Some(target))
}

macro_rules! set_operations {
    ($($name:literal $function:ident $operation:expr;)*) => {$(
        #[primitive($name, writes(VECTORS))]
        fn $function(
            vm: &mut Leaf,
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
fn subsetp(vm: &Leaf, a: BoolVector, b: BoolVector) -> Result<bool> {
    check_lengths(vm, &[a, b, b])?;
    let is_subset = |(a, b): (&[u64], &[u64])| a.iter().zip(b).fold(0, |extra, (a, b)| extra | a & !b) == 0;
    Ok(a.words(vm).chunks(32).zip(b.words(vm).chunks(32)).all(is_subset))
}

#[primitive("bool-vector-not", writes(VECTORS))]
fn not(vm: &mut Leaf, bits: BoolVector, target: Option<BoolVector>) -> Result<BoolVector> {
    let Some(target) = target else {
        return BoolVector::collect(vm, bits.len(), bits.words(vm).iter().map(|word| !word));
    };
    check_lengths(vm, &[bits, target])?;
    target.fill_words(vm, |index| !bits.word(index));
    Ok(target)
}

#[primitive("bool-vector-count-population", reads)]
fn count_population(vm: &Leaf, bits: BoolVector) -> usize {
    bits.words(vm).iter().map(|word| word.count_ones() as usize).sum()
}

#[primitive("bool-vector-count-consecutive", reads)]
fn count_consecutive(vm: &Leaf, bits: BoolVector, item: Value, Natural(start): Natural) -> Result<usize> {
    if start > bits.len() {
        return Err(vm.args_out_of_range(&[bits.into(), Value::fixnum(start as i64)]));
    }
    let (flip, mut end) = (if item.is_nil() { 0 } else { u64::MAX }, start);
    while let Some(word) = bits.words(vm).get(end / 64) {
        let differing = (word ^ flip) >> (end % 64);
        if differing != 0 {
            end += differing.trailing_zeros() as usize;
            break;
        }
        end += 64 - end % 64;
        let blocks = bits.words(vm)[end / 64..].as_chunks::<8>().0.iter();
        end += 8
            * 64
            * blocks.take_while(|block| block.iter().fold(0, |all, word| all | word ^ flip) == 0).count();
    }
    Ok(end.min(bits.len()) - start)
}
