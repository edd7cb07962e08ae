//! A random trace means the same as recorded, as optimized, and as machine code.

use fastrand::Rng;
use pipeline::world::{FIRST, TAGS};
use pipeline::{Native, RandomTrace, Report, World, search};
use std::collections::HashMap;
use tracer::Passes;
use tracer::ir::{Class, Evaluator, Op, Outcome, Ref, Trace};
use tracer::optimizer::{Context, LabelHints, optimize};

fn random_passes(rng: &mut Rng) -> Passes {
    let (mut passes, eighths_off) = (Passes::ALL, [0, 0, 1, 4][rng.usize(..4)]);
    for (name, _) in Passes::NAMES {
        *passes.switch(name).unwrap() = rng.u8(..8) >= eighths_off;
    }
    passes
}

/// A hoisted guard leaves early, at the label. The interpreter would go on from there, so this does too.
fn finish(world: &mut World, random: &RandomTrace, mut outcome: Outcome) -> Report {
    if let (Some((body, label)), Outcome::Exit { place, values }) = (random.body(), &outcome)
        && *place == label
    {
        // SAFETY: the generator keeps accesses in bounds for any values of the label's types.
        outcome = unsafe { world.evaluate(&body, values) };
    }
    world.report(&random.trace, outcome)
}

/// A bridge that takes over an exit's values, builds its objects, makes a call, and leaves as the exit would.
fn relay(parent: &Trace, at: Ref, inputs: &[Ref]) -> Trace {
    fn copy(parent: &Trace, bridge: &mut Trace, copies: &mut HashMap<Ref, Ref>, value: Ref) -> Ref {
        if let Some(&copy) = copies.get(&value) {
            return copy;
        }
        let args: Vec<Ref> =
            parent[value].args.iter().map(|&arg| copy(parent, bridge, copies, arg)).collect();
        let op = if let Op::Virtual(layout) = parent[value].op { Op::New(layout) } else { parent[value].op };
        *copies.entry(value).or_insert(bridge.push(op, &args, None, 0))
    }
    let mut bridge = Trace::default();
    let mut copies = inputs
        .iter()
        .map(|&input| (input, bridge.push(Op::Input(parent.class(input)), &[], None, 0)))
        .collect();
    let snapshot = &parent.snapshots[parent[at].snapshot.unwrap() as usize];
    let values = snapshot.values.iter().map(|&value| copy(parent, &mut bridge, &mut copies, value)).collect();
    let zero = bridge.push(Op::Constant(Class::Word, 0), &[], None, 0);
    bridge.push(Op::Call(&FIRST, 0), &[zero; 9], None, 0);
    let snapshot = bridge.add_snapshot(snapshot.place, values);
    bridge.push(Op::Exit, &[], Some(snapshot), 0);
    bridge
}

fn check(native: &mut Native, seed: u64, genes: &[u64]) -> Result<(), String> {
    native.clear();
    let (random, mut rng) = (RandomTrace::new(&mut native.world, seed, genes), Rng::with_seed(seed ^ 0x5EED));
    let RandomTrace { trace, inputs, observed, stable } = &random;
    let version = if rng.bool() { 0 } else { rng.usize(..LabelHints::MAX_VERSIONS) };
    let (passes, hints) =
        (random_passes(&mut rng), LabelHints { stable: stable.clone(), version, is_loop: true });
    let context = Context { passes, tags: TAGS, inputs: &[], observed, hints: &hints, targets: &[] };
    let optimized = optimize(trace, context).trace;

    // SAFETY: the generator keeps accesses in bounds, and a sound optimizer keeps them so.
    let evaluate = |world: &mut World, trace| unsafe { world.evaluate(trace, inputs) };
    let outcome = evaluate(&mut native.world, trace);
    let expected = native.world.report(trace, outcome);
    let compare = |what: &str, world: &mut World, outcome| {
        let actual = finish(world, &random, outcome);
        if actual == expected && !actual.missed_barrier {
            return Ok(());
        }
        Err(format!(
            "{what} differs on {inputs:x?}\n\n{trace}\nwith {passes:?} becomes\n\n{optimized}\n\
             expected {expected:?}\n  actual {actual:?}"
        ))
    };
    let outcome = evaluate(&mut native.world, &optimized);
    compare("the optimized trace", &mut native.world, outcome.clone())?;

    let entry = native.compile(&optimized);
    // SAFETY: as above, of a sound backend.
    let run = |native: &mut Native| unsafe { native.run(entry, inputs) };
    let compiled = run(native);
    compare("the machine code", &mut native.world, compiled)?;

    let Outcome::Exit { place, .. } = outcome else { return Ok(()) };
    for exit in native.exits_to(place) {
        let (parent, at, inputs) = native.exit(exit);
        native.attach(exit, &relay(parent, at, &inputs));
    }
    let bridged = run(native);
    compare("the machine code with a bridge", &mut native.world, bridged)
}

#[test]
fn recorded_optimized_and_compiled_traces_agree() {
    let mut native = Native::new();
    for seed in search::seeds(3000) {
        let genes = search::genes(seed, [8, 30, 90][seed as usize % 3]);
        search::check_and_shrink(seed, genes, |genes| check(&mut native, seed, genes));
    }
}
