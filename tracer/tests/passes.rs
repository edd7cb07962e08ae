//! Each pass of the optimizer, in IR text: where it fires, where it must not, and its switch.

use pipeline::World;
use pipeline::world::{GRANULE, TAGS};
use tracer::Passes;
use tracer::ir::{Trace, parse};
use tracer::optimizer::{Context, LabelHints, optimize};

/// Every text may use these.
const INPUTS: &str = "x = input; y = input; f = input.float";

fn trace(text: &str) -> Trace {
    parse(&format!("{INPUTS}; {text}"), &World::vocabulary()).unwrap()
}

fn optimized(text: &str, passes: Passes) -> String {
    let hints = LabelHints { is_loop: true, ..LabelHints::default() };
    let context = Context {
        passes,
        tags: TAGS,
        granule: GRANULE as u64,
        inputs: &[],
        observed: &[],
        hints: &hints,
        targets: &[],
    };
    optimize(&trace(text), context).trace.to_string()
}

#[track_caller]
fn becomes(before: &str, after: &str) {
    let (actual, expected) = (optimized(before, Passes::ALL), trace(after).to_string());
    assert!(actual == expected, "expected\n{expected}\nbut got\n{actual}");
}

/// The rewrite happens, and not with `pass` switched off.
#[track_caller]
fn fires(pass: &str, before: &str, after: &str) {
    becomes(before, after);
    let mut passes = Passes::ALL;
    *passes.switch(pass).unwrap() = false;
    assert_ne!(optimized(before, passes), trace(after).to_string(), "`{pass}` is off");
}

#[track_caller]
fn stays(text: &str) {
    becomes(text, text);
}

/// The repeated part of an optimized loop.
fn repeated(text: &str, passes: Passes) -> String {
    optimized(text, passes).split_once("\nloop\n").expect("a loop").1.into()
}

#[test]
fn with_every_pass_off_nothing_changes() {
    let text = "a = add 1, 2; b = mul x, 8; c = mul x, 8; d = div x, 7; guard.lt x, y [b]; guard.lt x, y [c]
                p = new.cons x, y; store.car y, x; e = load.car x; return e";
    assert_eq!(optimized(text, Passes::NONE), trace(text).to_string());
}

#[test]
fn fold_applies_identities_in_a_chain() {
    fires("fold", "a = add 3, x; b = sub a, 3; c = mul b, 8; return c", "c = shl x, 3; return c");
    fires("fold", "a = float_sqrt 4.0; b = float_add f, a; exit [b]", "b = float_add f, 2.0; exit [b]");
}

#[test]
fn fold_uses_the_constant_that_a_guard_pinned() {
    fires("fold", "guard.eq x, 5 []; a = sub y, x; return a", "guard.eq x, 5 []; a = add y, -5; return a");
}

#[test]
fn fold_respects_signed_zeros_nans_and_rounding() {
    stays(
        "a = float_add f, 0.0; b = float_sub f, f; c = float_mul f, 0.0; d = float_div f, 3.0; exit [a, b, c, d]",
    );
    stays("guard.float_eq f, f []; return x");
}

#[test]
fn fold_keeps_a_shift_that_may_lose_bits_and_an_overflow_of_constants() {
    stays("a = shl x, 2; b = sar a, 2; return b");
    stays("a = sub_checked 0x8000000000000000, 1 [x]; return y");
}

#[test]
fn fold_shifts_a_sum_term_by_term_where_that_undoes_a_shift() {
    let terms = "a = sar x, 8; c = sar y, 4";
    fires(
        "fold",
        &format!("{terms}; b = shl a, 2; d = add b, c; e = add d, 4; r = sar e, 2; return r"),
        "a = sar x, 8; b = sar y, 6; d = add a, b; r = add d, 1; return r",
    );
    // The low bits may carry, the sum may overflow, and no shift is undone.
    stays(&format!("{terms}; b = shl a, 2; d = add b, c; e = add d, 3; r = sar e, 2; return r"));
    stays("a = sar x, 8; b = shl a, 2; d = add b, y; r = sar d, 2; return r");
    stays(&format!("{terms}; b = shl a, 3; d = add b, c; r = sar d, 2; return r"));
}

#[test]
fn cse_computes_once() {
    fires("cse", "a = mul x, y; b = mul x, y; exit [a, b]", "a = mul x, y; exit [a, a]");
    fires(
        "cse",
        "a = add_checked x, y; b = add_checked x, y; exit [a, b]",
        "a = add_checked x, y; exit [a, a]",
    );
    fires("cse", "a = float_abs f; b = float_abs f; exit [a, b]", "a = float_abs f; exit [a, a]");
}

#[test]
fn cse_merges_neither_swapped_operands_nor_calls_nor_objects() {
    stays("a = sub x, y; b = sub y, x; exit [a, b]");
    stays("a = call.mix x; b = call.mix x; exit [a, b]");
    stays("a = new.cons x, y; b = new.cons x, y; call.mix a, b; return x");
}

#[test]
fn guards_that_are_implied_go() {
    fires("guards", "guard.lt x, y; guard.lt x, y; guard_not.lt y, x; return x", "guard.lt x, y; return x");
    fires(
        "guards",
        "guard_tag.cons x; guard_tag.cons x; guard_not_tag.box x; return x",
        "guard_tag.cons x; return x",
    );
}

#[test]
fn guards_that_are_not_implied_stay() {
    stays("guard.lt x, y; guard.below x, y; return x");
    stays("guard_not.lt x, y; guard.lt y, x; return x");
    stays("guard_not_tag.cons x; guard_tag.box x; return x");
    stays("guard_not.float_lt f, 1.0; guard.float_le 1.0, f; return x");
}

#[test]
fn ranges_drop_overflow_tag_and_bounds_checks() {
    fires("ranges", "guard.lt x, y; a = add_checked x, 1; return a", "guard.lt x, y; a = add x, 1; return a");
    fires("ranges", "a = shl x, 2; guard_tag.fixnum a; return a", "a = shl x, 2; return a");
    fires("ranges", "a = and x, 7; guard.below a, 8; return a", "a = and x, 7; return a");
}

#[test]
fn ranges_keep_checks_that_can_fail_by_one() {
    stays("guard.lt x, y; a = add_checked x, 2; return a");
    stays("a = shl x, 1; guard_tag.fixnum a; return a");
    stays("a = and x, 7; guard.below a, 7; return a");
    stays("guard.lt x, 8; guard.below x, 8; return x");
}

#[test]
fn division_by_a_constant_multiplies() {
    let after = "a = sar x, 2; s = sar x, 63; h = mul_high a, 0x5555555555555556; q = sub h, s; return q";
    fires("division", "a = sar x, 2; q = div a, 3; return q", after);
}

#[test]
fn division_by_a_variable_or_the_least_integer_stays() {
    stays("q = div x, y; r = rem x, 0x8000000000000000; exit [q, r]");
}

#[test]
fn heap_forwards_stores_and_loads() {
    fires("heap", "store.car y, x; a = load.car x; return a", "store.car y, x; return y");
    for harmless in ["store.cdr x, y", "call.mix y", "store.element 0, y, 0"] {
        let before = format!("a = load.car x; {harmless}; b = load.car x; exit [a, b]");
        fires("heap", &before, &format!("a = load.car x; {harmless}; exit [a, a]"));
    }
    let store = "a = load.element x, 1; store.element 0, y, 2";
    fires("heap", &format!("{store}; b = load.element x, 1; exit [a, b]"), &format!("{store}; exit [a, a]"));
    let store = "a = load.element x, y; z = add y, 1; store.element 0, x, z";
    fires("heap", &format!("{store}; b = load.element x, y; exit [a, b]"), &format!("{store}; exit [a, a]"));
}

#[test]
fn heap_loads_again_after_what_may_have_written() {
    for write in ["store.car x, y", "call.scribble y", "call_out.mix 0", "call_code y, 0"] {
        stays(&format!("a = load.car x; {write}; b = load.car x; exit [a, b]"));
    }
    stays("a = load.element x, 0; store.element 0, x, y; b = load.element x, 0; exit [a, b]");
    stays("a = load.element x, 1; store.element 0, y, 1; b = load.element x, 1; exit [a, b]");
    stays("a = load.element x, 0; store.byte 0, y, 7; b = load.element x, 0; exit [a, b]");
    stays("a = load.element x, 0; store.byte 0, x, 7; b = load.element x, 0; exit [a, b]");
    stays("store.byte y, x, 0; a = load.byte x, 0; return a");
}

#[test]
fn heap_drops_a_barrier_only_where_none_is_needed() {
    fires("heap", "store.car 4, x; return x", "store_unlogged.car 4, x; return x");
    stays("p = new.cons x, y; call.mix p; store.car y, p; return x");
}

#[test]
fn heap_drops_the_barrier_of_a_granule_that_was_just_logged() {
    let logged = "guard_tag.cons x []; guard_tag.cons y []; store.car y, x";
    fires(
        "heap",
        &format!("{logged}; store.cdr y, x; return x"),
        &format!("{logged}; store_unlogged.cdr y, x; return x"),
    );
    stays(&format!("{logged}; store.cdr x, y; return x"));
    stays(&format!("{logged}; call.mix 0; store.cdr y, x; return x"));
    stays(&format!("{logged}; p = new.cons x, x; store.cdr p, x; return x"));
    // The barrier passes a fixnum by, and only a tag tells where a granule starts.
    stays("guard_tag.cons x []; store.car y, x; store.cdr x, x; return x");
    stays("guard_tag.cons y []; store.car y, x; store.cdr y, x; return x");
}

#[test]
fn boxes_share_an_allocation_unless_a_collection_can_come_between() {
    let stores = |between: &str| {
        format!("a = new.box f; store.car a, x; {between}; b = new.box f; store.car b, y; return x")
    };
    let allocations = |text: &str, passes| optimized(text, passes).matches("new.box").count();
    let joined = optimized(&stores("guard.lt x, y []"), Passes::ALL);
    assert!(joined.contains("store.joined v2, v3, 14\nv4 = add v3, 16\nstore.car v4, v1"), "{joined}");
    assert_eq!(allocations(&stores(""), Passes::ALL), 1);
    assert_eq!(allocations(&stores(""), Passes { boxes: false, ..Passes::ALL }), 2);
    assert_eq!(allocations(&stores("call.mix 0"), Passes::ALL), 2);
    assert_eq!(allocations(&stores("p = new.cons x, y; store.cdr p, x"), Passes::ALL), 2);
    assert_eq!(
        allocations(&format!("{}return x", "a = new.box f; store.car a, x; ".repeat(17)), Passes::ALL),
        3
    );
}

#[test]
fn a_selection_goes_if_its_outcome_is_known() {
    fires("guards", "guard.lt x, y []; a = select.lt x, y, 1, 2; return a", "guard.lt x, y []; return 1");
    fires("fold", "a = select.eq x, y, y, y; return a", "return y");
    stays("a = select.below x, y, y, x; return a");
}

#[test]
fn a_selection_has_what_is_known_of_both_choices() {
    fires(
        "ranges",
        "a = select.lt x, 0, 0, x; guard_not.lt a, 0 []; return a",
        "a = select.lt x, 0, 0, x; return a",
    );
    fires(
        "ranges",
        "a = select.eq x, y, 4, 8; guard_tag.fixnum a; return a",
        "a = select.eq x, y, 4, 8; return a",
    );
    stays("a = select.lt x, 0, x, 0; guard_not.lt a, 0 []; return y");
    stays("a = select.eq x, y, 4, 5; guard_tag.fixnum a; return y");
}

#[test]
fn escape_removes_an_object_that_stays_inside() {
    fires(
        "escape",
        "p = new.cons x, x; guard_tag.cons p; store.car y, p; a = load.car p; return a",
        "return y",
    );
    fires("escape", "p = new.cons x, y; guard_not.eq p, x; return x", "return x");
}

#[test]
fn escape_leaves_building_to_the_exit() {
    fires(
        "escape",
        "b = new.box f; p = new.cons b, y; guard.lt x, y [p, p]; store.car x, p; exit [p]",
        "b = virtual.box f; p = virtual.cons b, y; guard.lt x, y [p, p]; q = virtual.cons x, y; exit [q]",
    );
}

#[test]
fn escape_builds_what_is_returned_stored_passed_or_circular() {
    stays("p = new.cons x, y; return p");
    stays("p = new.cons x, y; store.cdr p, x; return x");
    stays("b = new.box f; p = new.cons b, y; call.mix p; return x");
    becomes(
        "p = new.cons x, y; store.cdr p, p; exit [p]",
        "p = new.cons x, y; store_unlogged.cdr p, p; exit [p]",
    );
}

const FLOAT_LOOP: &str =
    "label x [x]; b = parameter; guard_tag.box b [b]; g = load.unbox b; guard.float_lt g, 9.0 [b]
                          h = float_add g, 1.0; c = new.box h; repeat c [c]";

#[test]
fn peel_keeps_a_float_unboxed_around_the_loop() {
    let body = repeated(FLOAT_LOOP, Passes::ALL);
    assert!(body.contains("float_add") && !body.contains("new.") && !body.contains("load."), "{body}");
    assert!(repeated(FLOAT_LOOP, Passes { peel: false, ..Passes::ALL }).contains("new.box"));
}

#[test]
fn peel_copies_no_loop_whose_object_escapes() {
    let text = optimized(&FLOAT_LOOP.replace("; repeat", "; call.mix c; repeat"), Passes::ALL);
    assert_eq!((text.matches("float_add").count(), text.matches("new.box").count()), (1, 1), "{text}");
}

/// The checks for overflow in a loop that adds `i * i + k` to a sum, recorded with this `k`.
fn overflow_checks(k: u64, passes: Passes) -> usize {
    let trace = trace(
        "label 0, x, y, 0 [x]; i = parameter; n = parameter; k = parameter; sum = parameter
         guard_tag.fixnum i [i]; guard_tag.fixnum n [i]; guard_tag.fixnum k [i]; guard_tag.fixnum sum [i]; guard.lt i, n [i]
         a = mul_checked i, i [i]; b = add_checked a, k [i]; c = add_checked sum, b [i]; j = add_checked i, 4 [i]
         repeat j, n, k, c [j]",
    );
    let hints = LabelHints { is_loop: true, ..LabelHints::default() };
    let context = Context {
        passes,
        tags: TAGS,
        granule: GRANULE as u64,
        inputs: &[],
        observed: &[400, k],
        hints: &hints,
        targets: &[],
    };
    optimize(&trace, context).trace.to_string().matches("_checked").count()
}

#[test]
fn small_drops_the_checks_of_counters_and_keeps_those_of_sums_and_of_large_values() {
    assert_eq!(overflow_checks(8, Passes::ALL), 1);
    assert_eq!(overflow_checks(1 << 40, Passes::ALL), 2);
    assert_eq!(overflow_checks(8, Passes { small: false, ..Passes::ALL }), 3);
}

const LOOP_HEAD: &str = "label x, y [x, y]; p = parameter; i = parameter";

#[test]
fn hoist_moves_invariants_and_their_guards_exit_at_the_label() {
    fires(
        "hoist",
        &format!(
            "{LOOP_HEAD}; j = add i, 1; n = load.car p; guard.lt 0, n [j]; m = mul n, n; guard.lt j, m [j]; repeat p, j [p, j]"
        ),
        "label x, y; p = parameter; i = parameter; n = load.car p; guard.lt 0, n [p, i]; m = mul n, n
         loop; j = add i, 1; guard.lt j, m [j]; repeat p, j",
    );
}

#[test]
fn hoist_raises_a_latch_once_unless_the_loop_has_a_call() {
    for (work, stays) in [("store.car i, i", false), ("call.mix i, i", true)] {
        let text = format!(
            "{LOOP_HEAD}; guard.lt i, p [i]; {work}; store.latch 4096, 1; j = add i, 1; repeat p, j [p, j]"
        );
        assert!(optimized(&text, Passes::ALL).contains("store.latch"));
        assert_eq!(repeated(&text, Passes::ALL).contains("store.latch"), stays, "{work}");
    }
}

#[test]
fn heap_raises_a_latch_once_between_calls() {
    fires("heap", "store.latch x, 1; store.latch x, 1; return y", "store.latch x, 1; return y");
    stays("store.latch x, 1; a = call.mix x, y; store.latch x, 1; return a");
}

#[test]
fn hoist_leaves_a_load_that_the_loop_may_overwrite() {
    for write in ["store.car i, i", "call.scribble i"] {
        let text = format!(
            "{LOOP_HEAD}; n = load.car p; guard.lt i, n [i]; {write}; j = add i, 1; repeat p, j [p, j]"
        );
        assert!(repeated(&text, Passes::ALL).contains("load.car"), "{write}");
    }
}

#[test]
fn hoist_leaves_what_is_safe_only_after_a_guard_that_stays() {
    for (operation, name) in [("div 100, p", "div"), ("load.element 4096, p", "load.element")] {
        let text =
            format!("{LOOP_HEAD}; guard.below i, p [i]; n = {operation}; j = add i, n; repeat p, j [p, j]");
        assert!(repeated(&text, Passes::ALL).contains(name), "{operation}");
    }
}

#[test]
fn dead_removes_what_nothing_uses() {
    fires("dead", "a = load.car x; b = mul a, y; c = float_abs f; return y", "return y");
}

#[test]
fn dead_keeps_effects_checks_and_what_only_an_exit_uses() {
    stays("a = mul x, y; b = add_checked x, y [a]; c = call.mix x; store.car x, y; return y");
}
