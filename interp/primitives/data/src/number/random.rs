//! Random integers.

use super::Integer;
use fastrand::Rng;
use lisp_vm::*;

#[primitive("random", writes())]
fn random(vm: &mut Leaf, limit: Option<Value>) -> Result<Value> {
    let limit = limit.unwrap_or(NIL);
    if let Some(bound) = Integer::of(limit) {
        return below(vm, bound);
    } else if let Some(seed) = limit.as_string() {
        let seed = lisp_text::hash_bytes(seed.bytes(vm));
        vm.extension::<Rng>().seed(seed);
    } else if limit == T {
        *vm.extension() = Rng::new();
    }
    Ok(Value::fixnum(vm.extension::<Rng>().i64(Value::MOST_NEGATIVE_FIXNUM..=Value::MOST_POSITIVE_FIXNUM)))
}

fn below(vm: &mut Leaf, bound: Integer) -> Result<Value> {
    if bound.saturated() <= 0 {
        return Err(vm.args_out_of_range(&[bound.value()]));
    } else if let Some(bound) = bound.small() {
        return Ok(Value::fixnum(vm.extension::<Rng>().i64(0..bound)));
    }
    let (mut generator, bits) = (vm.extension::<Rng>().fork(), bound.bit_length());
    loop {
        let candidate = vm.integer_of_limbs(bits.div_ceil(64), |limbs| {
            limbs.fill_with(|| generator.u64(..));
            limbs[limbs.len() - 1] >>= 64 * limbs.len() - bits;
            false
        });
        if Integer::of(candidate).is_some_and(|candidate| candidate.compare(bound).is_lt()) {
            return Ok(candidate);
        }
    }
}
