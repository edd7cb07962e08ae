//! A seeded search for a failing case, which it then shrinks.
//!
//! A case is a list of *genes*. Each seeds one step of a trace or one statement of a program, and any list
//! makes a valid case, so shrinking only has to leave genes out.

use fastrand::Rng;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};

fn setting(name: &str) -> Option<u64> {
    let text = std::env::var(name).ok()?;
    Some(text.parse().unwrap_or_else(|_| panic!("{name} must be a number, not `{text}`")))
}

/// The seeds to try: from `SPOOR_TEST_SEED`, and `SPOOR_TEST_CASES` or else `quick` of them.
pub fn seeds(quick: u64) -> Range<u64> {
    let first = setting("SPOOR_TEST_SEED").unwrap_or(0);
    first..first + setting("SPOOR_TEST_CASES").unwrap_or(quick)
}

pub fn genes(seed: u64, most: usize) -> Vec<u64> {
    let mut rng = Rng::with_seed(seed);
    (0..rng.usize(1..=most)).map(|_| rng.u64(..)).collect()
}

/// Panics, with the smallest failure that it can find, if `check` fails or panics on these genes.
pub fn check_and_shrink(seed: u64, mut genes: Vec<u64>, mut check: impl FnMut(&[u64]) -> Result<(), String>) {
    let mut failure_of = |genes: &[u64]| {
        catch_unwind(AssertUnwindSafe(|| check(genes))).unwrap_or_else(|_| Err("it panicked".into())).err()
    };
    let Some(mut failure) = failure_of(&genes) else { return };
    eprintln!("seed {seed} fails; shrinking");
    let mut run = genes.len().div_ceil(2);
    while run > 0 {
        let (mut start, before) = (0, genes.len());
        while start + run <= genes.len() {
            let fewer = [&genes[..start], &genes[start + run..]].concat();
            match failure_of(&fewer) {
                Some(smaller) => (genes, failure) = (fewer, smaller),
                None => start += run,
            }
        }
        if genes.len() == before {
            run /= 2;
        }
    }
    panic!("SPOOR_TEST_SEED={seed} fails. Shrunk to {} steps:\n{failure}", genes.len());
}

#[test]
#[should_panic(expected = "Shrunk to 2 steps:\n[3, 8]")]
fn a_failure_shrinks_to_the_genes_that_cause_it() {
    check_and_shrink(0, (0..20).collect(), |genes| {
        if genes.contains(&3) && genes.contains(&8) { Err(format!("{genes:?}")) } else { Ok(()) }
    });
}
