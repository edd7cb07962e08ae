//! The backend suite. It tests the backend of whichever CPU it is built for, against the IR evaluator.

use pipeline::values::boundaries;
use pipeline::world::{CAR, Seen, TAGS};
use pipeline::{Native, Report, World};
use tracer::ir::{
    Binary, Checked, Class, Condition, Evaluator, FAILED, Op, Outcome, Ref, Trace, Unary, parse,
};
use tracer::{Field, Tag, Width};

fn trace(text: &str) -> Trace {
    parse(text, &World::vocabulary()).unwrap()
}

fn run(native: &mut Native, entry: usize, inputs: &[u64]) -> Outcome {
    // SAFETY: each test's accesses are in bounds for its inputs.
    unsafe { native.run(entry, inputs) }
}

/// Compiles the trace, and compares it with the evaluator on each row of inputs. Returns the last report.
fn agrees<Row: AsRef<[u64]>>(native: &mut Native, trace: &Trace, rows: &[Row]) -> Report {
    native.clear();
    let entry = native.compile(trace);
    let compare = |inputs: &Row| {
        let inputs = inputs.as_ref();
        // SAFETY: as for `run`.
        let expected = unsafe { native.world.evaluate(trace, inputs) };
        let expected = native.world.report(trace, expected);
        let actual = run(native, entry, inputs);
        assert_eq!(native.world.report(trace, actual), expected, "on {inputs:x?} in\n{trace}");
        assert!(!expected.missed_barrier);
        expected
    };
    rows.iter().map(compare).reduce(|_, last| last).expect("there is a row")
}

/// `count` pieces of text, each with its number for `#`.
fn numbered(count: usize, pattern: &str, separator: &str) -> String {
    (0..count).map(|index| pattern.replace('#', &index.to_string())).collect::<Vec<_>>().join(separator)
}

#[derive(Clone, Copy)]
enum Operand {
    Input(usize),
    Constant(u64),
}

/// One operation on two inputs or on constants. The inputs in `kept` outlive it, so that its result cannot
/// have their registers. `crowd` other values come first, which moves the operands to other registers.
fn single(op: Op, class: Class, operands: &[Operand], kept: &[usize], crowd: u64) -> Trace {
    let mut trace = Trace::default();
    let mut inputs = [(); 2].map(|()| trace.push(Op::Input(Class::Word), &[], None, 0));
    let derive = |trace: &mut Trace, input: Ref, addend: u64| {
        let addend = trace.push(Op::Constant(Class::Word, addend), &[], None, 0);
        let word = trace.push(Op::Binary(Binary::Add), &[input, addend], None, 0);
        if class == Class::Float {
            trace.push(Op::Unary(Unary::FloatFromBits), &[word], None, 0)
        } else {
            word
        }
    };
    let mut live: Vec<Ref> = (0..crowd).map(|addend| derive(&mut trace, inputs[0], addend)).collect();
    inputs = inputs.map(|input| derive(&mut trace, input, 0));
    live.extend(kept.iter().map(|&index| inputs[index]));
    let operands = operands.iter().map(|&operand| match operand {
        Operand::Input(index) => inputs[index],
        Operand::Constant(bits) => trace.push(Op::Constant(class, bits), &[], None, 0),
    });
    let operands: Vec<Ref> = operands.collect();
    let can_exit = !matches!(op, Op::Unary(_) | Op::Binary(_) | Op::Select(_));
    let snapshot = can_exit.then(|| trace.add_snapshot(0, live.clone()));
    let result = trace.push(op, &operands, snapshot, 0);
    live.extend(op.result().map(|_| result));
    let snapshot = trace.add_snapshot(1, live);
    trace.push(Op::Exit, &[], Some(snapshot), 0);
    trace
}

/// Tries an operation on boundary values, with registers and constants in every position.
fn in_every_position(op: Op, class: Class, is_defined: impl Fn(u64, u64) -> bool) {
    use Operand::*;
    let (native, values) = (&mut Native::new(), boundaries(class));
    let pairs: Vec<[u64; 2]> = values.iter().flat_map(|&a| values.iter().map(move |&b| [a, b])).collect();
    let mut check =
        |operands: [Operand; 2], kept: &[usize], crowd, fits: &dyn Fn(usize, u64, u64) -> bool| {
            let rows = (0..).zip(&pairs).filter(|&(index, &[a, b])| is_defined(a, b) && fits(index, a, b));
            let rows: Vec<_> = rows.map(|(_, row)| row).collect();
            if !rows.is_empty() {
                agrees(native, &single(op, class, &operands, kept, crowd), &rows);
            }
        };
    check([Input(0), Input(1)], &[], 0, &|_, _, _| true);
    for crowd in 0..32 {
        let kept = [&[][..], &[0], &[1], &[0, 1]][crowd % 4];
        check([Input(0), Input(1)], kept, crowd as u64, &|index, _, _| index % 97 == crowd);
        check([Input(0), Input(1)], &[], crowd as u64, &|index, _, _| index % 197 == crowd);
    }
    for kept in [&[][..], &[0]] {
        check([Input(0), Input(0)], kept, 0, &|_, a, b| a == b);
    }
    for (index, &value) in values.iter().enumerate() {
        let (kept, other) = (&[0, 1][..index % 2 * 2], values[index * 7 % values.len()]);
        check([Input(0), Constant(value)], kept, 0, &|_, _, b| b == value);
        check([Constant(value), Input(1)], kept, 0, &|_, a, _| a == value);
        check([Constant(value), Constant(other)], kept, 0, &|_, a, b| (a, b) == (value, other));
    }
}

#[test]
fn binary_operations() {
    for &op in Binary::ALL {
        let divides = matches!(op, Binary::Divide | Binary::Remainder);
        in_every_position(Op::Binary(op), op.class(), |a, b| {
            !divides || (a as i64).checked_div(b as i64).is_some()
        });
    }
}

#[test]
fn checked_operations() {
    Checked::ALL.iter().for_each(|&op| in_every_position(Op::Checked(op), Class::Word, |_, _| true));
}

#[test]
fn comparisons() {
    for &condition in Condition::ALL {
        for truth in [false, true] {
            in_every_position(Op::Guard(condition, truth), condition.class(), |_, _| true);
        }
    }
}

#[test]
fn selections() {
    use Operand::*;
    let (native, values) = (&mut Native::new(), boundaries(Class::Word));
    let rows: Vec<[u64; 2]> =
        values.iter().step_by(7).flat_map(|&a| [[a, a], [a, 5], [0, a], [a, !a]]).collect();
    let operands = [Input(0), Input(1), Constant(0), Constant(1 << 40)];
    for condition in Condition::ON_WORDS {
        for case in 0..operands.len().pow(4) {
            let chosen = [0, 2, 4, 6].map(|shift| operands[case >> shift & 3]);
            let kept = [&[][..], &[0], &[1], &[0, 1], &[]][case % 5];
            agrees(
                native,
                &single(Op::Select(condition), Class::Word, &chosen, kept, case as u64 % 13),
                &rows,
            );
        }
    }
}

fn on_one_operand(native: &mut Native, op: Op, class: Class, values: &[u64]) {
    let rows: Vec<[u64; 2]> = values.iter().map(|&value| [value, 0]).collect();
    for crowd in 0..16 {
        agrees(native, &single(op, class, &[Operand::Input(0)], &[0][..crowd as usize % 2], crowd), &rows);
    }
    for &value in values {
        agrees(native, &single(op, class, &[Operand::Constant(value)], &[], 0), &[[0, 0]]);
    }
}

#[test]
fn unary_operations() {
    let native = &mut Native::new();
    for &op in Unary::ALL {
        let mut values = boundaries(op.operand());
        values.retain(|&bits| op != Unary::FloatToInt || f64::from_bits(bits).abs() < 9e18);
        on_one_operand(native, Op::Unary(op), op.operand(), &values);
    }
}

#[test]
fn tag_guards() {
    const ODD: [&Tag; 3] = [
        &Tag { name: "gapped", mask: 0b101, bits: 0b100, immediate: true, sticky: false },
        &Tag { name: "whole_byte", mask: 0xFF, bits: 0x80, immediate: true, sticky: false },
        &Tag { name: "anything", mask: 0, bits: 0, immediate: true, sticky: false },
    ];
    let native = &mut Native::new();
    for &tag in TAGS.iter().chain(&ODD) {
        for truth in [false, true] {
            on_one_operand(native, Op::GuardTag(tag, truth), Class::Word, &boundaries(Class::Word));
        }
    }
}

#[test]
fn accesses_of_every_width_scale_and_offset() {
    const OFFSETS: [i32; 16] =
        [0, 1, -1, 8, 127, 128, -129, 255, 256, -257, 4095, 4096, 32760, 32768, i32::MAX, i32::MIN];
    let native = &mut Native::new();
    let mut far = [0u64; 1];
    // One place is near the context, and one is not.
    let places = [native.world.vectors[0] + 13, far.as_mut_ptr() as u64];
    let widths = [Width::Byte, Width::Word, Width::Float];
    for (case, (offset, width)) in
        OFFSETS.iter().flat_map(|&offset| widths.map(|width| (offset, width))).enumerate()
    {
        for form in 0..6 {
            let scale = ((case + form) % 4) as u8;
            let field =
                &*Box::leak(Box::new(Field { scale, width, region: 1, ..Field::fixed("it", offset) }));
            let index = if form < 2 { 0 } else { [3, -5i64 as u64, 1 << 40][case / 3 % 3] };
            let base = places[case / 2 % 2].wrapping_sub(field.address(0, index));
            let base_text = if form % 2 == 0 { "base".into() } else { format!("{base:#x}") };
            let address = base_text + &["".into(), ", index".into(), format!(", {index:#x}")][form / 2];
            let [value, small, large] =
                if width == Width::Float { ["float", "0.0", "2.5"] } else { ["word", "0", "0x123456789abc"] };
            let text = format!(
                "base = input; index = input; word = input; float = float_from_bits word
                 store.it {small}, {address}; a = load.it {address}; store.it {large}, {address}
                 b = load.it {address}; store.it {value}, {address}; c = load.it {address}; exit [a, b, c]"
            );
            let mut vocabulary = World::vocabulary();
            vocabulary.fields.push(field);
            let trace = parse(&text, &vocabulary).unwrap();
            agrees(native, &trace, &[[base, index, 0x4142_4344]]);
            let entry = native.compile(&trace);
            run(native, entry, &[base, index, 0x5152_5354]);
            // SAFETY: both places are live words.
            assert_eq!(unsafe { (places[case / 2 % 2] as *const u8).read_volatile() }, 0x54, "{text}");
        }
    }
}

/// Text that makes forty words and forty floats from `x`, and the list of them.
fn pressure() -> (String, String) {
    (numbered(40, "w# = add x, #; f# = int_to_float w#", "; "), numbered(40, "w#, f#", ", "))
}

#[test]
fn values_survive_spills_calls_refills_and_barriers() {
    let (native, (make, all)) = (&mut Native::new(), pressure());
    let cons = native.world.conses[0];
    for middle in [
        "r = mul w3, w39".into(),
        format!("r = call.mix {}, 0x123456789abc", numbered(40, "w#", ", ")),
        numbered(9, "r = new.cons w#, old; b = new.box f#; v = new.vector 12, w#, 0, 0x123456789abc", "; "),
        "r = new.box f0; store.car r, old".into(),
        format!("r = new.cons 0, old; store.cdr r, {cons:#x}"),
    ] {
        let text = format!("x = input; old = input; {make}; {middle}; exit [r, {all}]");
        assert_eq!(agrees(native, &trace(&text), &[[100, cons]]).values[79], Seen::Word(139));
    }
}

#[test]
fn a_store_without_its_barrier_is_noticed() {
    let native = &mut Native::new();
    for (store, missed) in [("store", false), ("store_unlogged", true)] {
        let trace = trace(&format!("old = input; young = new.box 1.5; {store}.car young, old; return 0"));
        let (entry, cons) = (native.compile(&trace), native.world.conses[0]);
        let outcome = run(native, entry, &[cons]);
        assert_eq!(native.world.report(&trace, outcome).missed_barrier, missed);
    }
}

#[test]
fn a_barrier_finds_an_indexed_slot_at_any_offset() {
    let native = &mut Native::new();
    for offset in [0, -1, 5000, i32::MIN] {
        let field = &*Box::leak(Box::new(Field { name: "it", offset, scale: 3, ..*CAR }));
        let mut vocabulary = World::vocabulary();
        vocabulary.fields.push(field);
        let base = CAR.address(native.world.conses[1], 0).wrapping_sub(field.address(0, 9));
        for address in ["base, index".into(), "base, 9".into(), format!("{base:#x}, index")] {
            let text =
                format!("base = input; index = input; b = new.box 1.5; store.it b, {address}; return b");
            agrees(native, &parse(&text, &vocabulary).unwrap(), &[[base, 9]]);
        }
    }
}

#[test]
fn a_loop_rotates_more_values_than_there_are_registers() {
    let (make, all) = pressure();
    let (parameters, rest) =
        (numbered(40, "w# = parameter; f# = parameter.float", "; "), &all["w0, f0, ".len()..]);
    let text = format!(
        "x = input; {make}; label 0, {all}; i = parameter; {parameters}; loop
         next = add i, 1; guard.lt next, 50 [{all}]; w = add w0, w20; f = float_add f0, f7; repeat next, {rest}, w, f"
    );
    agrees(&mut Native::new(), &trace(&text), &[[1], [1 << 40]]);
}

#[test]
fn an_exit_builds_each_virtual_object_once() {
    let text = "x = input; old = input; f = int_to_float x; b = virtual.box f; inner = virtual.cons b, old
                outer = virtual.cons inner, inner; guard.lt x, 5 [outer, inner, 2.5, b]; return x";
    let native = &mut Native::new();
    let cons = native.world.conses[0];
    let report = agrees(native, &trace(text), &[[4, cons], [5, cons]]);
    assert_eq!(report.objects[7], [report.values[1]; 2]);
}

#[test]
fn a_bridge_with_a_larger_frame_jumps_back_into_its_loop() {
    // The second bridge is beyond the reach of a short branch.
    for gap in [0, 4 << 20] {
        let (native, (make, _)) = (&mut Native::new(), pressure());
        let entry = native.compile(&trace(
            "n = input; label n, 0; i = parameter; sum = parameter; loop; guard.lt 0, i [sum]
             guard_not_tag.fixnum i [i, sum]; j = sub i, 1; total = add sum, i; repeat j, total",
        ));
        assert_eq!(run(native, entry, &[10]), Outcome::Exit { place: 1, values: vec![8, 19] });
        native.skip(gap);
        let sum = numbered(40, "sum = add sum, w#", "; ");
        let bridge = trace(&format!("x = input; sum = input; {make}; {sum}; j = sub x, 1; jump.0 j, sum"));
        native.attach(native.exits_to(1)[0], &bridge);
        let total = 55 + 39 * (8 + 4) + 2 * 780;
        assert_eq!(run(native, entry, &[10]), Outcome::Exit { place: 0, values: vec![total] });
        native.attach(native.exits_to(0)[0], &trace("sum = input; return sum"));
        assert_eq!(run(native, entry, &[10]), Outcome::Return(total));
    }
}

#[test]
fn a_bridge_takes_both_ways_out_of_a_float_equality() {
    let native = &mut Native::new();
    let entry =
        native.compile(&trace("x = input; f = float_from_bits x; guard.float_eq f, 1.0 []; return 1"));
    native.attach(0, &trace("return 2"));
    for (float, result) in [(1.0, 1), (3.0, 2), (f64::NAN, 2)] {
        assert_eq!(run(native, entry, &[f64::to_bits(float)]), Outcome::Return(result));
    }
}

#[test]
fn exits_are_reached_from_anywhere_in_a_megabyte_of_code() {
    let arguments = numbered(30, "0x123456789abcde#", ", ").replace("de", "d");
    let steps = numbered(2000, &format!("guard_not.eq x, # [x]; call.first {arguments}"), "; ");
    let report =
        agrees(&mut Native::new(), &trace(&format!("x = input; {steps}; return x")), &[[0], [2000], [999]]);
    assert_eq!(report.end, "exit 999");
}

#[test]
fn a_frame_may_be_larger_than_any_short_offset() {
    let (make, all) = (numbered(4200, "w# = add x, #", "; "), numbered(4200, "w#", ", "));
    agrees(&mut Native::new(), &trace(&format!("x = input; {make}; exit [{all}]")), &[[7]]);
}

#[test]
fn a_call_out_passes_its_depth_and_notices_failure_and_invalidation() {
    let (native, (make, all)) = (&mut Native::new(), pressure());
    let text = format!(
        "x = input; d = input; {make}; r = call_out.first d, x, w9; guard_returned r [{all}]; return r"
    );
    assert_eq!(agrees(native, &trace(&text), &[[FAILED - 1, 5], [3, 6], [FAILED, 7]]).end, "exit 0");
    assert_eq!((native.depth, native.frames), (Some(7), 1));
    let entry = native.compile(&trace(&text));
    native.set_validity(0);
    assert!(matches!(run(native, entry, &[0, 1]), Outcome::Exit { place: 0, .. }));
}

#[test]
fn a_poll_is_no_instruction_but_has_an_exit() {
    let (native, (make, all)) = (&mut Native::new(), pressure());
    let polled = trace(&format!("x = input; {make}; poll [{all}]; exit [x, {all}]"));
    assert_eq!(agrees(native, &polled, &[[3]]).end, "exit 1");
    let entry = native.compile(&polled);
    let Outcome::Exit { values: expected, .. } = run(native, entry, &[3]) else { panic!("it exits") };
    // The exit that follows finds the registers as a trap would.
    native.redirect(native.exits_to(1)[1], native.poll.unwrap().exit);
    assert!(
        matches!(run(native, entry, &[3]), Outcome::Exit { place: 0, values } if values == expected[1..])
    );

    let entry = native.compile(&trace("x = input; poll [x]; return x"));
    let first = native.poll.unwrap().site - entry;
    let entry = native.compile(&trace("x = input; poll [x]; poll [x]; return x"));
    assert_eq!(native.poll.unwrap().site - entry, first);
}

#[test]
fn a_call_of_code_that_is_not_compiled_passes_every_argument() {
    let (native, (make, all)) = (&mut Native::new(), pressure());
    let code = [native.interpreter_entry()];
    let arguments = numbered(pipeline::host_backend().registers().arguments.len() - 1, "w#", ", ");
    let text = format!("x = input; code = input; {make}; r = call_code code, {arguments}; exit [r, {all}]");
    let report = agrees(native, &trace(&text), &[[100, code.as_ptr() as u64]]);
    assert_eq!((report.calls[0][3], native.frames), (102, 1));
}

#[test]
fn compiled_code_recurses_and_its_frames_can_be_walked() {
    let native = &mut Native::new();
    let code = std::cell::Cell::new(0);
    let address = code.as_ptr() as u64;
    code.set(native.compile(&trace(&format!(
        "n = input; guard.lt 0, n []; m = sub n, 1; r = call_code {address:#x}, m; product = mul r, n; return product"
    ))));
    native.attach(0, &trace("one = call_out.first 0, 1; return one"));
    assert_eq!((run(native, code.get(), &[10]), native.frames), (Outcome::Return(3_628_800), 11));
}

#[test]
fn a_callee_that_exits_returns_to_its_caller() {
    let native = &mut Native::new();
    let code = [native.compile(&trace("n = input; exit [n]"))];
    let text = format!("n = input; call_code {:#x}, n; r = call.mix n; return r", code.as_ptr() as u64);
    let (entry, trace) = (native.compile(&trace(&text)), trace(&text));
    let outcome = run(native, entry, &[41]);
    let report = native.world.report(&trace, outcome);
    assert_eq!((report.values, report.calls), (vec![Seen::Word(41)], vec![vec![41]]));
}

#[test]
fn making_room_for_a_new_object_spares_the_slots_of_its_words() {
    let native = &mut Native::new();
    // At some count the registers are just full, with only the box's float on the stack.
    for count in 8..32 {
        let (make, all) = (numbered(count, "w# = add x, #", "; "), numbered(count, "w#", ", "));
        let text = format!(
            "x = input; f = int_to_float x; call_out.first 0, 0; {make}; b = new.box f; exit [b, x, {all}]"
        );
        assert_eq!(agrees(native, &trace(&text), &[[100]]).objects[7], [Seen::Word(100f64.to_bits() as i64)]);
    }
}
