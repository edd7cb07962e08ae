//! The inner loop of most arithmetic on bignums.

/// `out = a * factor`, but for the highest limb, which is returned. `out` is as long as `a`.
#[inline]
pub fn limb_product(out: &mut [[u64; 4]], a: &[[u64; 4]], factor: u64) -> u64 {
    assert_eq!(out.len(), a.len());
    #[cfg(target_arch = "x86_64")]
    if !a.is_empty() && std::arch::is_x86_feature_detected!("bmi2") {
        let high;
        // The compiler's own loop saves the carry at each turn, and takes half as long again.
        // SAFETY: the processor has `mulx`. The loop reads and writes as many rows as both slices have, which is not zero.
        unsafe {
            std::arch::asm!(
                "xor {high:e}, {high:e}",
                "2:",
                "mulx {other}, {low}, [{a}]",
                "adc {low}, {high}",
                "mov [{out}], {low}",
                "mulx {high}, {low}, [{a} + 8]",
                "adc {low}, {other}",
                "mov [{out} + 8], {low}",
                "mulx {other}, {low}, [{a} + 16]",
                "adc {low}, {high}",
                "mov [{out} + 16], {low}",
                "mulx {high}, {low}, [{a} + 24]",
                "adc {low}, {other}",
                "mov [{out} + 24], {low}",
                "lea {a}, [{a} + 32]",
                "lea {out}, [{out} + 32]",
                "dec {rows}",
                "jnz 2b",
                "adc {high}, 0",
                a = inout(reg) a.as_ptr() => _,
                out = inout(reg) out.as_mut_ptr() => _,
                rows = inout(reg) a.len() => _,
                high = out(reg) high,
                other = out(reg) _,
                low = out(reg) _,
                in("rdx") factor,
                options(nostack),
            );
        }
        return high;
    }
    let mut high = 0;
    for (out, a) in out.iter_mut().zip(a) {
        // Multiplying first leaves one chain of additions, which nothing interrupts.
        let products = a.map(|limb| limb.carrying_mul(factor, 0));
        let mut carry = false;
        for (out, product) in out.iter_mut().zip(products) {
            (*out, carry) = product.0.carrying_add(high, carry);
            high = product.1;
        }
        high += u64::from(carry);
    }
    high
}
