//! The numbers at which arithmetic and instruction encodings tend to go wrong.

use fastrand::Rng;
use tracer::ir::Class;

#[rustfmt::skip]
const WORDS: &[i64] = &[
    0, 1, -1, 2, 3, -4, 5, 7, 9, 63, 64, 127, 128, -128, -129, 255, 4095, 4096, -4095, -4096, 0xFFFF, 0x1_0000,
    0x7FFF_FFFF, 0x8000_0000, -0x8000_0000, -0x8000_0001, 0xFFFF_FFFF, 0x1_0000_0000, 0xB504_F334,
    0x5555_5555_5555_5555, 0x1234_5678_9ABC_DEF0, -0x1234_0000_5679, 1 << 62, i64::MAX, i64::MIN, i64::MIN + 1,
];

#[rustfmt::skip]
const FLOATS: &[f64] = &[
    0.0, -0.0, 1.0, -1.0, 0.5, -0.5, 1.5, 2.5, -2.5, 4.0, 0.1, 1e15, -4503599627370497.0, 5e-324,
    f64::MIN_POSITIVE, f64::MAX, f64::INFINITY, f64::NEG_INFINITY, f64::NAN,
];

pub fn boundaries(class: Class) -> Vec<u64> {
    match class {
        Class::Word => WORDS.iter().map(|&word| word as u64).collect(),
        Class::Float => FLOATS.iter().map(|float| float.to_bits()).collect(),
    }
}

pub fn random_word(rng: &mut Rng) -> u64 {
    (match rng.u8(..8) {
        0..3 => rng.i64(-8..20),
        3 => WORDS[rng.usize(..WORDS.len())].wrapping_add(rng.i64(-1..=1)),
        4 => (1i64 << rng.u32(..64)).wrapping_sub(rng.i64(0..=1)),
        5 => -1 << rng.u32(..64),
        _ => rng.i64(..) >> rng.u32(..64),
    }) as u64
}

pub fn random_float(rng: &mut Rng) -> u64 {
    if rng.bool() { FLOATS[rng.usize(..FLOATS.len())] } else { f64::from(rng.i16(..)) / 8.0 }.to_bits()
}

/// The same bits, but one pattern for every NaN: which NaN an operation gives is not specified.
pub fn canonical_float(bits: u64) -> u64 {
    if f64::from_bits(bits).is_nan() { f64::NAN.to_bits() } else { bits }
}
