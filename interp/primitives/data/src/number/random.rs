//! Random integers. A seed gives the numbers that it gives Emacs on GNU/Linux.

use super::Integer;
use lisp_vm::*;

const FIXNUM_BITS: u32 = 62;
const DEGREE: usize = 31;
const LAG: usize = 3;

/// The additive generator behind the C library's `random`: each word is the sum of those 3 and 31 before it.
struct Generator {
    words: [u32; DEGREE],
    oldest: usize,
    /// Whether the program chose the seed.
    is_repeatable: bool,
}

impl Default for Generator {
    fn default() -> Generator {
        Generator::seeded(fastrand::u32(..))
    }
}

impl Generator {
    fn seeded(seed: u32) -> Generator {
        let mut words = [seed.max(1); DEGREE];
        for index in 1..DEGREE {
            words[index] = (16807 * i64::from(words[index - 1] as i32)).rem_euclid(i32::MAX.into()) as u32;
        }
        let mut generator = Generator { words, oldest: LAG, is_repeatable: false };
        for _ in 0..10 * DEGREE {
            generator.next_31_bits();
        }
        generator
    }

    fn next_31_bits(&mut self) -> u64 {
        let recent = if self.oldest < LAG { self.oldest + DEGREE - LAG } else { self.oldest - LAG };
        let word = self.words[self.oldest].wrapping_add(self.words[recent]);
        self.words[self.oldest] = word;
        self.oldest = if self.oldest + 1 == DEGREE { 0 } else { self.oldest + 1 };
        (word >> 1).into()
    }

    fn bits(&mut self, count: u32) -> u64 {
        (0..count.div_ceil(31)).fold(0, |bits: u64, _| bits.rotate_left(31) ^ self.next_31_bits())
    }

    fn fixnum_bits(&mut self) -> u64 {
        let bits = self.bits(FIXNUM_BITS);
        bits ^ bits >> (64 - FIXNUM_BITS)
    }

    /// Draws again when a number falls in the last, partial run of `bound` numbers below `range`.
    fn below(&mut self, bound: u64, range: u128, draw: fn(&mut Generator) -> u64) -> u64 {
        loop {
            let number = draw(self);
            if u128::from(number - number % bound) + u128::from(bound) <= range {
                return number % bound;
            }
        }
    }

    /// Draws the limbs from the top down, and starts again when they pass the bound's.
    fn limbs_below(&mut self, bound: &[u64]) -> Vec<u64> {
        let (mut limbs, top) = (bound.to_vec(), bound.len() - 1);
        while limbs.iter().rev().ge(bound.iter().rev()) {
            limbs[top] = match bound[top].checked_add(u64::from(top > 0)) {
                Some(end) => self.below(end, 1 << 64, |generator| generator.bits(64)),
                None => self.bits(64),
            };
            let mut is_level = limbs[top] == bound[top];
            for index in (0..top).rev() {
                limbs[index] = self.bits(64);
                if is_level && limbs[index] > bound[index] {
                    break;
                }
                is_level &= limbs[index] == bound[index];
            }
        }
        limbs
    }
}

/// Gives a copy of the process temporary names of its own, and numbers too unless the program chose their seed.
pub fn reseed_after_fork(vm: &mut Leaf) {
    fastrand::seed(fastrand::u64(..) ^ u64::from(std::process::id()));
    if !vm.extension::<Generator>().is_repeatable {
        *vm.extension() = Generator::default();
    }
}

#[primitive("random", writes())]
fn random(vm: &mut Leaf, limit: Option<Value>) -> Result<Value> {
    let limit = limit.unwrap_or(NIL);
    if let Some(bound) = Integer::of(limit) {
        return below(vm, bound);
    } else if let Some(text) = limit.as_string() {
        let seed = text
            .bytes(vm)
            .iter()
            .enumerate()
            .fold(0, |seed, (index, &byte)| seed ^ u32::from(byte) << (index % 4 * 8));
        *vm.extension() = Generator { is_repeatable: true, ..Generator::seeded(seed) };
    } else if vm.eq(limit, T) {
        *vm.extension() = Generator::default();
    }
    let unused = 64 - FIXNUM_BITS;
    Ok(Value::fixnum((vm.extension::<Generator>().fixnum_bits() << unused) as i64 >> unused))
}

fn below(vm: &mut Leaf, bound: Integer) -> Result<Value> {
    if bound.saturated() <= 0 {
        return Err(vm.args_out_of_range(&[bound.value()]));
    } else if let Some(bound) = bound.value().as_natural() {
        return Ok(Value::natural(vm.extension::<Generator>().below(
            bound as u64,
            1 << FIXNUM_BITS,
            Generator::fixnum_bits,
        ) as usize));
    }
    let limbs = vm.extension::<Generator>().limbs_below(&bound.to_big_int().to_u64_digits().1);
    Ok(vm.integer_of_limbs(limbs.len(), |out| {
        out.copy_from_slice(&limbs);
        false
    }))
}
