//! Arithmetic on the magnitudes of large integers, as slices of 64-bit limbs with the lowest first. It knows no VM.

mod digits;
mod fourier;
mod limb_loops;
pub mod limbs;
mod long_division;
mod products;
mod wide_loops;

pub use digits::{from_digits, to_digits};
pub use long_division::divide;
pub use products::{multiply, power};

/// Limbs of all zeros or ones are likely, since they make carries run.
#[cfg(test)]
fn sample(random: &mut fastrand::Rng, most_limbs: usize) -> dashu_int::UBig {
    let kinds = random.usize(1..4);
    let limbs: Vec<u64> = (0..random.usize(1..most_limbs))
        .map(|_| [random.u64(..), u64::MAX, 0][random.usize(..kinds)])
        .collect();
    (dashu_int::UBig::from_words(&limbs) >> random.usize(..64)) + 1u8
}
