//! The JIT's and the runtime's own costs: `cargo bench -p bench-suite`.

use criterion::{Criterion, criterion_group, criterion_main};
use interp::Vm;
use pipeline::world::{GRANULE, TAGS, World};
use tracer::Passes;
use tracer::backend::{Hooks, Placement, Stubs};
use tracer::ir::{Trace, parse};
use tracer::optimizer::{Context, LabelHints, optimize};
use tracer::regalloc::{Home, Request, allocate};

/// Times `form` in a machine that has evaluated `setup`.
fn lisp(name: &str, threshold: &str, setup: &str, form: &str) {
    // SAFETY: no other thread is running.
    unsafe { std::env::set_var("SPOOR_JIT_THRESHOLD", threshold) };
    let evaluate = |vm: &mut Vm, text: &str| interp::eval_text(vm, text).expect("the benchmark's Lisp runs");
    let measure = |vm: &mut Vm| {
        interp::boot(vm).expect("the core loads");
        evaluate(vm, setup);
        // A machine has a thread of its own, to which a `Criterion` cannot be sent.
        Criterion::default()
            .configure_from_args()
            .bench_function(name, |bencher| bencher.iter(|| evaluate(vm, form)));
    };
    Vm::run(measure).expect("there is memory for a machine");
}

fn runtime(_: &mut Criterion) {
    let sum = "(defun sum (n) (let ((s 0)) (dotimes (i n s) (setq s (logxor s (* i 3))))))";
    lisp("dispatch: 10,000 interpreted iterations", "-1", sum, "(sum 10000)");
    let conses = "(progn (defvar kept nil) (defun conses (n) (dotimes (i n) (setq kept (cons i i)))))";
    lisp("allocation: 10,000 conses in a trace", "200", conses, "(conses 10000)");
    // Each new function has a loop of its own, which is recorded, optimized and installed.
    let fresh =
        "(funcall (make-byte-code 257 \"\\300\\211\\2\\127\\203\\13\\0\\124\\202\\1\\0\\207\" [0] 4) 5)";
    lisp("recording: a small loop, from bytecode to machine code", "0", "nil", fresh);
    // So near the depth limit, the check before a call always exits, and is never bridged.
    let exits = "(progn (defun leaf (x) x) (defun caller (x) (leaf x)) (dotimes (i 1000) (caller i))
                        (defun deep (n) (if (> n 0) (deep (1- n)) (dotimes (i 1000) (caller i))))
                        (dotimes (_ 10) (deep 3)) (setq max-lisp-eval-depth 100))";
    lisp("side exits: 1,000", "200", exits, "(deep 90)");
}

/// A loop that walks a list, with a sum, a division and a temporary.
fn sample_trace() -> Trace {
    let step = |n: usize| {
        format!(
            "guard_tag.cons l{n} [l{n}, s{n}]; x{n} = load.car l{n}; guard_tag.fixnum x{n} [l{n}, s{n}]
             p{n} = new.cons x{n}, s{n}; y{n} = load.car p{n}; r{n} = rem y{n}, 28
             s{next} = add_checked s{n}, r{n} [l{n}, p{n}]; l{next} = load.cdr l{n}\n",
            next = n + 1
        )
    };
    let body: String = (0..16).map(step).collect();
    let text = format!(
        "l = input; s = input; label l, s [l, s]; l0 = parameter; s0 = parameter\n{body}repeat l16, s16 [l16, s16]"
    );
    parse(&text, &World::vocabulary()).expect("the sample is well formed")
}

fn compiler(criterion: &mut Criterion) {
    let (trace, hints, backend) =
        (sample_trace(), LabelHints { is_loop: true, ..LabelHints::default() }, pipeline::host_backend());
    let context = Context {
        passes: Passes::ALL,
        tags: TAGS,
        granule: GRANULE as u64,
        inputs: &[],
        observed: &[],
        hints: &hints,
        targets: &[],
    };
    criterion
        .bench_function("optimizing: 130 operations", |bencher| bencher.iter(|| optimize(&trace, context)));

    let (trace, registers) = (optimize(&trace, context).trace, backend.registers());
    let inputs: Vec<Home> = registers.arguments.iter().copied().map(Home::of_register).collect();
    let request =
        Request { registers, inputs: &inputs, entry_frame_size: None, targets: &[], labels_are_loops: true };
    let hooks = Hooks {
        context: 0,
        refill: 0,
        note_store: 0,
        call_out: 0,
        call_interpreter: 0,
        exit: 0,
        barrier: None,
    };
    let placement =
        Placement { address: 4096, hooks: &hooks, stubs: &Stubs::default(), first_exit: 0, validity: 0 };
    criterion.bench_function("assembling: the same, with register allocation", |bencher| {
        bencher.iter(|| backend.assemble(&allocate(&trace, &request).lowered, &placement))
    });
}

criterion_group!(benches, runtime, compiler);
criterion_main!(benches);
