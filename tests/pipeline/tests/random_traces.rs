//! A random trace means the same as recorded, as optimized, and as machine code.

use fastrand::Rng;
use pipeline::world::{FIRST, GRANULE, TAGS};
use pipeline::{Native, RandomTrace, Report, World, search};
use std::collections::HashMap;
use tracer::Passes;
use tracer::ir::{Class, Evaluator, Op, Outcome, Ref, Trace};
use tracer::optimizer::{Context, Facts, LabelHints, optimize};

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

/// The start of a bridge, which takes over an exit's inputs and builds its objects. Also the exit's values.
fn take_over(parent: &Trace, at: Ref, inputs: &[Ref]) -> (Trace, Vec<Ref>) {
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
    (bridge, values)
}

/// A bridge that makes a call, and leaves as the exit would.
fn relay(parent: &Trace, at: Ref, inputs: &[Ref], place: u32) -> Trace {
    let (mut bridge, values) = take_over(parent, at, inputs);
    let zero = bridge.push(Op::Constant(Class::Word, 0), &[], None, 0);
    bridge.push(Op::Call(&FIRST, 0), &[zero; 9], None, 0);
    let snapshot = bridge.add_snapshot(place, values);
    bridge.push(Op::Exit, &[], Some(snapshot), 0);
    bridge
}

fn check(native: &mut Native, seed: u64, genes: &[u64]) -> Result<(), String> {
    native.clear();
    let (random, mut rng) = (RandomTrace::new(&mut native.world, seed, genes), Rng::with_seed(seed ^ 0x5EED));
    let RandomTrace { trace, inputs, observed, stable, .. } = &random;
    let version = if rng.bool() { 0 } else { rng.usize(..LabelHints::MAX_VERSIONS) };
    let (passes, hints) =
        (random_passes(&mut rng), LabelHints { stable: stable.clone(), version, is_loop: true });
    let context = Context {
        passes,
        tags: TAGS,
        granule: GRANULE as u64,
        inputs: &[],
        observed,
        hints: &hints,
        targets: &[],
    };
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
        native.attach(exit, &relay(parent, at, &inputs, place));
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

/// Puts `bridge`, whose inputs are an exit's values, behind `start`. Also returns what was observed.
fn splice(mut start: Trace, values: &[Ref], bridge: &RandomTrace) -> (Trace, Vec<u64>) {
    let (mut observed, mut renamed) = (vec![0; start.instructions.len()], values.to_vec());
    values.iter().zip(&bridge.inputs).for_each(|(value, &bits)| observed[value.index()] = bits);
    for (instruction, &bits) in bridge.trace.instructions.iter().zip(&bridge.observed).skip(values.len()) {
        let rename = |values: &[Ref]| values.iter().map(|value| renamed[value.index()]).collect::<Vec<_>>();
        let snapshot = instruction.snapshot.map(|snapshot| &bridge.trace.snapshots[snapshot as usize]);
        let snapshot = snapshot.map(|snapshot| start.add_snapshot(snapshot.place, rename(&snapshot.values)));
        renamed.push(start.push(instruction.op, &rename(&instruction.args), snapshot, 0));
        observed.push(bits);
    }
    (start, observed)
}

/// Goes on with the recorded traces, from wherever a loop or its bridge stopped, until one really leaves.
fn finish_with_bridge(
    world: &mut World,
    random: &RandomTrace,
    bridge: &Trace,
    mut outcome: Outcome,
) -> Report {
    let (body, label) = random.body().unwrap();
    let (first, jump) = (bridge.snapshots[0].place, bridge.snapshots[bridge.snapshots.len() - 1].place);
    loop {
        let (next, values) = match &outcome {
            Outcome::Jump { values, .. } => (&body, values),
            Outcome::Exit { place, values } if [label, jump].contains(place) => (&body, values),
            Outcome::Exit { place, values } if Some(*place) == random.loop_end() => (bridge, values),
            Outcome::Exit { place, .. } if *place >= first => return world.report(bridge, outcome),
            _ => return world.report(&random.trace, outcome),
        };
        // SAFETY: the generator keeps accesses in bounds for any values of the label's types.
        outcome = unsafe { world.evaluate(next, values) };
    }
}

/// Says whether the loop reached its end, and got a bridge that jumps.
fn check_jump(native: &mut Native, seed: u64, genes: &[u64]) -> Result<bool, String> {
    native.clear();
    let (for_bridge, for_loop): (Vec<u64>, Vec<u64>) = genes.iter().partition(|&gene| gene % 3 == 0);
    let random = RandomTrace::new(&mut native.world, seed, &for_loop);
    // SAFETY: the generator keeps accesses in bounds.
    let evaluate = |world: &mut World| unsafe { world.evaluate(&random.trace, &random.inputs) };
    let (end, bridge) = match evaluate(&mut native.world) {
        Outcome::Exit { place, values } if Some(place) == random.loop_end() => {
            (place, random.bridge(&mut native.world, &values, seed, &for_bridge))
        }
        _ => return Ok(false),
    };
    let outcome = evaluate(&mut native.world);
    let expected = finish_with_bridge(&mut native.world, &random, &bridge.trace, outcome);

    let passes = random_passes(&mut Rng::with_seed(seed ^ 0x5EED));
    let hints = &LabelHints { stable: random.stable.clone(), version: 0, is_loop: true };
    let context = Context {
        passes,
        tags: TAGS,
        granule: GRANULE as u64,
        inputs: &[],
        observed: &random.observed,
        hints,
        targets: &[],
    };
    let optimized = optimize(&random.trace, context);
    let (entry, mut text, mut jumps) = (native.compile(&optimized.trace), optimized.trace.to_string(), false);
    for exit in native.exits_to(end) {
        let (parent, at, inputs) = native.exit(exit);
        let known = &optimized.knowledge[parent[at].snapshot.unwrap() as usize];
        let facts_of =
            |input| known.iter().find(|fact| fact.0 == input).map_or(Facts::UNKNOWN, |fact| fact.1);
        let facts: Vec<Facts> = inputs.iter().copied().map(facts_of).collect();
        let (start, values) = take_over(parent, at, &inputs);
        let (recorded, observed) = splice(start, &values, &bridge);
        let context =
            Context { inputs: &facts, observed: &observed, targets: &optimized.signatures, ..context };
        let bridge = optimize(&recorded, context).trace;
        jumps |= bridge.instructions.last().is_some_and(|last| last.op != Op::Exit);
        text += &format!("\nwith the bridge\n\n{recorded}\nas\n\n{bridge}");
        native.attach(exit, &bridge);
    }
    // SAFETY: a sound optimizer and backend keep the accesses in bounds.
    let outcome = unsafe { native.run(entry, &random.inputs) };
    let actual = finish_with_bridge(&mut native.world, &random, &bridge.trace, outcome);
    if actual == expected {
        return Ok(jumps);
    }
    Err(format!(
        "{}\nwith {passes:?} becomes\n\n{text}\nexpected {expected:?}\n  actual {actual:?}",
        random.trace
    ))
}

#[test]
fn a_bridge_inherits_facts_and_objects_and_jumps_to_a_label() {
    let (mut native, seeds, mut jumps) = (Native::new(), search::seeds(3000), 0);
    for seed in seeds.clone() {
        search::check_and_shrink(seed, search::genes(seed, 40), |genes| {
            check_jump(&mut native, seed, genes).map(|jumped| jumps += usize::from(jumped))
        });
    }
    assert!(jumps >= seeds.count() / 100, "only {jumps} bridges jump");
}
