//! The inner loops of most arithmetic on bignums. The compiler's own save the carry at each turn, and take half as long again.

macro_rules! rippling {
    ($(#[$doc:meta])* $name:ident, $instruction:literal, $step:path) => {
        $(#[$doc])*
        #[inline]
        pub fn $name(out: &mut [[u64; 4]], a: &[[u64; 4]], b: &[[u64; 4]], mut carry: bool) -> bool {
            assert!(out.len() == a.len() && a.len() == b.len());
            #[cfg(target_arch = "x86_64")]
            if !a.is_empty() {
                let last_carry: u64;
                // SAFETY: the loop reads and writes as many rows as the slices have, which is not zero.
                unsafe {
                    std::arch::asm!(
                        "xor {at:e}, {at:e}",
                        "neg {limb}",
                        "2:",
                        ".irp offset, 0, 8, 16, 24",
                        "mov {limb}, [{a} + {at} + \\offset]",
                        concat!($instruction, " {limb}, [{b} + {at} + \\offset]"),
                        "mov [{out} + {at} + \\offset], {limb}",
                        ".endr",
                        "lea {at}, [{at} + 32]",
                        "dec {rows}",
                        "jnz 2b",
                        "adc {rows}, 0",
                        a = in(reg) a.as_ptr(),
                        b = in(reg) b.as_ptr(),
                        out = in(reg) out.as_mut_ptr(),
                        rows = inout(reg) a.len() => last_carry,
                        at = out(reg) _,
                        limb = inout(reg) u64::from(carry) => _,
                        options(nostack),
                    );
                }
                return last_carry != 0;
            }
            for (out, (a, b)) in out.iter_mut().zip(a.iter().zip(b)) {
                (0..4).for_each(|index| (out[index], carry) = $step(a[index], b[index], carry));
            }
            carry
        }
    };
}

rippling!(
    /// `out = a + b + carry`, but for the last carry, which is returned. All three are equally long.
    limb_sum, "adc", u64::carrying_add
);
rippling!(
    /// `out = a - b - carry`, but for the last borrow, which is returned. All three are equally long.
    limb_difference, "sbb", u64::borrowing_sub
);

/// `out = a * factor + high`, but for the highest limb, which is returned. `out` is as long as `a`.
#[inline]
pub fn limb_product(out: &mut [[u64; 4]], a: &[[u64; 4]], factor: u64, mut high: u64) -> u64 {
    assert_eq!(out.len(), a.len());
    #[cfg(target_arch = "x86_64")]
    if !a.is_empty() && std::arch::is_x86_feature_detected!("bmi2") {
        // SAFETY: the processor has `mulx`. The loop reads and writes as many rows as both slices have, which is not zero.
        unsafe {
            std::arch::asm!(
                "xor {low:e}, {low:e}",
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
                high = inout(reg) high,
                other = out(reg) _,
                low = out(reg) _,
                in("rdx") factor,
                options(nostack),
            );
        }
        return high;
    }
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

/// `sum += a * factor`, but for the highest limb, which is returned. `sum` is as long as `a`.
#[inline(always)]
pub fn add_limb_product(sum: &mut [[u64; 4]], a: &[[u64; 4]], factor: u64) -> u64 {
    assert_eq!(sum.len(), a.len());
    #[cfg(target_arch = "x86_64")]
    if !a.is_empty()
        && std::arch::is_x86_feature_detected!("bmi2")
        && std::arch::is_x86_feature_detected!("adx")
    {
        let high;
        // SAFETY: the processor has `mulx`, `adcx` and `adox`. The loop reads and writes as many rows as both slices have, which
        // is not zero.
        unsafe {
            // The two sums carry in different flags, which `lea` and `jrcxz` leave alone.
            std::arch::asm!(
                "xor {high:e}, {high:e}",
                "2:",
                ".irp offset, 0, 16",
                "mulx {other}, {low}, [{a} + \\offset]",
                "adcx {low}, {high}",
                "adox {low}, [{sum} + \\offset]",
                "mov [{sum} + \\offset], {low}",
                "mulx {high}, {low}, [{a} + \\offset + 8]",
                "adcx {low}, {other}",
                "adox {low}, [{sum} + \\offset + 8]",
                "mov [{sum} + \\offset + 8], {low}",
                ".endr",
                "lea {a}, [{a} + 32]",
                "lea {sum}, [{sum} + 32]",
                "lea rcx, [rcx - 1]",
                "jrcxz 3f",
                "jmp 2b",
                "3:",
                "adcx {high}, rcx",
                "adox {high}, rcx",
                a = inout(reg) a.as_ptr() => _,
                sum = inout(reg) sum.as_mut_ptr() => _,
                high = out(reg) high,
                other = out(reg) _,
                low = out(reg) _,
                inout("rcx") a.len() => _,
                in("rdx") factor,
                options(nostack),
            );
        }
        return high;
    }
    let mut high = 0;
    for (sum, limb) in sum.as_flattened_mut().iter_mut().zip(a.as_flattened()) {
        (*sum, high) = limb.carrying_mul_add(factor, *sum, high);
    }
    high
}

/// The sum of the products of two rows of limbs, which must not overflow.
#[inline(always)]
pub fn dot_product<const N: usize>(a: &[u64; N], b: &[u64; N]) -> u128 {
    // The compiler would multiply them all first, and run out of registers.
    #[cfg(target_arch = "x86_64")]
    {
        let (mut low, mut high) = (0u64, 0u64);
        for (&a, &b) in a.iter().zip(b) {
            // SAFETY: it touches only the registers that it names.
            unsafe {
                std::arch::asm!(
                    "mul {b}",
                    "add {low}, rax",
                    "adc {high}, rdx",
                    b = in(reg) b,
                    low = inout(reg) low,
                    high = inout(reg) high,
                    inout("rax") a => _,
                    out("rdx") _,
                    options(nostack, nomem),
                );
            }
        }
        u128::from(high) << 64 | u128::from(low)
    }
    #[cfg(not(target_arch = "x86_64"))]
    a.iter().zip(b).map(|(&a, &b)| u128::from(a) * u128::from(b)).sum()
}
