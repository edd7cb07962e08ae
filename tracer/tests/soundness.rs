//! The optimizer's arithmetic agrees with the evaluator, on boundary and random values.

use fastrand::Rng;
use pipeline::values::{boundaries, canonical_float, random_float, random_word};
use pipeline::world::{GRANULE, TAGS};
use pipeline::{RandomTrace, World, search};
use tracer::Passes;
use tracer::ir::{Binary, Checked, Class, Condition, Evaluator, Op, Outcome, Trace, parse};
use tracer::optimizer::{Context, Facts, LabelHints, Optimized, RULES, optimize};

fn trace(text: &str) -> Trace {
    parse(text, &World::vocabulary()).unwrap()
}

fn optimized(trace: &Trace) -> Optimized {
    let hints = &LabelHints::default();
    optimize(
        trace,
        Context {
            passes: Passes::ALL,
            tags: TAGS,
            granule: GRANULE as u64,
            inputs: &[],
            observed: &[],
            hints,
            targets: &[],
        },
    )
}

fn evaluate(world: &mut World, trace: &Trace, inputs: &[u64]) -> Vec<u64> {
    // SAFETY: these traces touch no memory.
    let Outcome::Exit { values, .. } = (unsafe { world.evaluate(trace, inputs) }) else { panic!("no exit") };
    let classes = trace.snapshots[0].values.iter().map(|&value| trace.class(value));
    let canonical = |(bits, class)| if class == Class::Float { canonical_float(bits) } else { bits };
    values.into_iter().zip(classes).map(canonical).collect()
}

fn words(rng: &mut Rng, count: usize) -> Vec<u64> {
    boundaries(Class::Word)
        .into_iter()
        .chain(std::iter::repeat_with(|| random_word(rng)).take(count))
        .collect()
}

#[test]
fn each_rule_fires_on_its_example_and_is_right_with_any_constants() {
    let (world, rng) = (&mut World::new(), &mut Rng::with_seed(1));
    for rule in RULES {
        let example = trace(&format!("x = input; y = input; f = input.float; {}; exit [r]", rule.example));
        assert!(optimized(&example).fired.contains(&rule.name), "{} does not fire", rule.name);
        for variant in 0..300 {
            let (mut before, shared) = (example.clone(), random_word(rng));
            for instruction in before.instructions.iter_mut().filter(|_| variant > 0) {
                instruction.op = match (instruction.op, rng.u8(..3)) {
                    (Op::Constant(Class::Float, _), 0) => Op::Constant(Class::Float, rng.u64(..4096) << 52),
                    (Op::Constant(Class::Float, _), _) => Op::Constant(Class::Float, random_float(rng)),
                    (Op::Constant(class, _), 0) => Op::Constant(class, random_word(rng)),
                    (Op::Constant(class, _), 1) => Op::Constant(class, shared),
                    (op, _) => op,
                };
            }
            let after = optimized(&before).trace;
            for x in words(rng, 20) {
                let inputs = [x, random_word(rng), random_float(rng)];
                let (expected, actual) =
                    (evaluate(world, &before, &inputs), evaluate(world, &after, &inputs));
                assert_eq!(actual, expected, "{} on {inputs:x?}:\n{before}\n{after}", rule.name);
            }
        }
    }
}

#[test]
fn division_by_a_constant_is_exact() {
    let (world, rng) = (&mut World::new(), &mut Rng::with_seed(2));
    let divisors = words(rng, 400).into_iter().map(|bits| bits as i64).chain(-40..200);
    for divisor in divisors.filter(|&divisor| !matches!(divisor, 0 | -1 | i64::MIN)) {
        // A narrower dividend gets a shorter reciprocal.
        for shift in [0, 2, 33] {
            let text = format!(
                "x = input; a = sar x, {shift}; q = div a, {divisor}; r = rem a, {divisor}; exit [q, r]"
            );
            let after = optimized(&trace(&text)).trace;
            assert!(!after.to_string().contains("div") && !after.to_string().contains("rem"), "{after}");
            let multiples = [i64::MIN, i64::MAX].map(|end| (end >> shift) / divisor * divisor);
            let near = multiples
                .into_iter()
                .flat_map(|multiple| [-1, 0, 1].map(|by| multiple.wrapping_add(by) << shift));
            for x in words(rng, 20).into_iter().map(|bits| bits as i64).chain(near) {
                let expected = [(x >> shift) / divisor, (x >> shift) % divisor].map(|number| number as u64);
                assert_eq!(evaluate(world, &after, &[x as u64]), expected, "{x} in {text}");
            }
        }
    }
}

#[test]
fn division_of_multiples_of_a_power_of_two_is_exact() {
    let (world, rng) = (&mut World::new(), &mut Rng::with_seed(3));
    for bits in words(rng, 400).into_iter().chain(2..200) {
        for zeros in [1, 2, 5] {
            let (divisor, mask) = ((bits << zeros) as i64, -1i64 << zeros);
            if matches!(divisor, 0 | i64::MIN) {
                continue;
            }
            let text = format!("x = input; a = and x, {mask}; q = div a, {divisor}; exit [q]");
            let after = optimized(&trace(&text)).trace;
            let multiples = [i64::MIN, i64::MAX].map(|end| end / divisor * divisor);
            let near = multiples
                .into_iter()
                .flat_map(|multiple| [mask, 0, -mask].map(|by| multiple.wrapping_add(by)));
            for x in words(rng, 20).into_iter().map(|bits| bits as i64).chain(near) {
                assert_eq!(
                    evaluate(world, &after, &[x as u64]),
                    [((x & mask) / divisor) as u64],
                    "{x} in {text}"
                );
            }
        }
    }
}

/// A word, and some things that are true of it.
fn described(rng: &mut Rng) -> (u64, Facts) {
    let word = random_word(rng);
    let mut slack = || if rng.bool() { rng.u64(..3) } else { random_word(rng) };
    let range = Facts::range(
        (word as i64).saturating_sub_unsigned(slack()),
        (word as i64).saturating_add_unsigned(slack()),
    );
    let known = random_word(rng);
    let at_most = Facts::of_binary(Binary::And, Facts::UNKNOWN, Facts::exactly(word | !known), false);
    let bits = Facts::of_binary(Binary::Or, at_most, Facts::exactly(word & known), false);
    let facts = [Facts::UNKNOWN, Facts::exactly(word), range, bits, range.and(bits)][rng.usize(..5)];
    assert!(facts.allows(word), "{word:#x} {range:x?} {bits:x?}");
    (word, facts)
}

#[test]
fn facts_of_a_result_allow_it() {
    let rng = &mut Rng::with_seed(3);
    for _ in 0..50_000 {
        let ((a, of_a), (b, of_b)) = (described(rng), described(rng));
        for &op in Binary::ALL.iter().filter(|op| op.class() == Class::Word) {
            let divides = matches!(op, Binary::Divide | Binary::Remainder);
            if !divides || (a as i64).checked_div(b as i64).is_some() {
                let facts = Facts::of_binary(op, of_a, of_b, false);
                assert!(facts.allows(op.apply(a, b)), "{op:?} {a:#x} {b:#x} {of_a:x?} {of_b:x?}");
            }
        }
        for &op in Checked::ALL {
            let is_sound = match op.apply(a, b) {
                Some(result) => Facts::of_binary(op.wrapping(), of_a, of_b, true).allows(result),
                None => !Facts::cannot_overflow(op.wrapping(), of_a, of_b),
            };
            assert!(is_sound, "checked {op:?} {a:#x} {b:#x} {of_a:x?} {of_b:x?}");
        }
    }
}

#[test]
fn facts_decide_and_learn_from_guards_truly() {
    let rng = &mut Rng::with_seed(4);
    for _ in 0..100_000 {
        let ((a, of_a), (b, of_b)) = (described(rng), described(rng));
        for condition in [Condition::Equal, Condition::Less, Condition::Below] {
            let truth = condition.apply(a, b);
            let (new_a, new_b) = Facts::given(condition, truth, of_a, of_b);
            let is_sound =
                Facts::decide(condition, of_a, of_b) != Some(!truth) && new_a.allows(a) && new_b.allows(b);
            assert!(is_sound, "{condition:?} {a:#x} {b:#x} {of_a:x?} {of_b:x?}");
        }
        TAGS.iter().for_each(|tag| assert_ne!(of_a.has_tag(tag), Some(!tag.matches(a))));
    }
}

#[test]
fn text_round_trips() {
    let world = &mut World::new();
    for seed in 0..300 {
        let recorded = RandomTrace::new(world, seed, &search::genes(seed, 60)).trace;
        for text in [recorded.to_string(), optimized(&recorded).trace.to_string()] {
            assert_eq!(trace(&text).to_string(), text);
        }
    }
}

#[test]
fn text_with_an_unknown_name_is_refused() {
    let error = |text| parse(text, &World::vocabulary()).unwrap_err();
    assert_eq!(error("a = frobnicate 1"), "unknown operation in `a = frobnicate 1`");
    assert_eq!(error("return nothing"), "unknown value `nothing`");
}
