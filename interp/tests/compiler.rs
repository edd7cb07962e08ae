//! When source is compiled, and when its code is shared or dropped. Lisp itself cannot tell.

use interp::{Vm, boot, eval_text};
use lisp_vm::Value;

fn with_machine(body: impl FnOnce(&mut Vm) + Send) {
    Vm::run(|vm| {
        boot(vm).unwrap();
        body(vm);
    })
    .unwrap();
}

fn run(vm: &mut Vm, forms: &str) -> Value {
    eval_text(vm, &format!("(progn {forms})")).unwrap()
}

fn routine_of(vm: &mut Vm, function: &str) -> Option<Value> {
    let closure = run(vm, &format!("(indirect-function {function})")).as_closure().unwrap();
    vm.routine_of(closure).map(Value::from)
}

#[test]
fn a_function_is_compiled_once_it_is_warm() {
    with_machine(|vm| {
        run(vm, "(defun f (x) (when x (1+ x))) (f 1)");
        assert_eq!(routine_of(vm, "'f"), None);
        run(vm, "(f 1) (f 1) (f 1)");
        assert!(routine_of(vm, "'f").is_some());
    });
}

#[test]
fn closures_of_one_lambda_share_heat_and_code() {
    with_machine(|vm| {
        run(vm, "(defun adder (n) #'(lambda (x) (+ x n))) (setq a (adder 1) b (adder 2))");
        run(vm, "(funcall a 0) (funcall a 0) (funcall b 0) (funcall b 0)");
        let routine = routine_of(vm, "b");
        assert!(routine.is_some());
        run(vm, "(garbage-collect) (adder 3) (adder 4)");
        assert_eq!(routine_of(vm, "(adder 5)"), routine);
    });
}

#[test]
fn only_what_was_assumed_makes_code_stale() {
    let changes = [
        ("(defmacro when (_ form) form)", true),
        ("(defvar v 0)", true),
        ("(fset 'sqrt 'identity)", true),
        ("(defmacro g () 2)", true),
        ("(defun g () 2)", false),
        ("(defvar other 0)", false),
    ];
    for (change, stale) in changes {
        with_machine(|vm| {
            run(vm, "(defun g () 1) (defun f () (let ((v (when t 1))) (sqrt (+ v (g)))))");
            run(vm, "(f) (f) (f) (f)");
            assert!(routine_of(vm, "'f").is_some());
            run(vm, change);
            assert_eq!(routine_of(vm, "'f").is_none(), stale, "{change}");
        });
    }
}

#[test]
fn a_warm_loop_leaves_the_evaluator() {
    with_machine(|vm| {
        // The evaluator makes a cell for each binding, and compiled code none.
        let conses = "(let ((before (car (memory-use-counts)))) (dotimes (i 10000) (when i nil)) (- (car (memory-use-counts)) before))";
        let conses = run(vm, conses).as_fixnum().unwrap();
        assert!((1..5000).contains(&conses), "{conses}");
    });
}

#[test]
fn a_macro_of_the_program_keeps_its_function_with_the_evaluator() {
    with_machine(|vm| {
        run(vm, "(defmacro m () 1) (defun f () (m)) (dotimes (_ 99) (f))");
        assert_eq!(routine_of(vm, "'f"), None);
    });
}

#[test]
fn stale_code_that_is_running_outlives_a_collection() {
    with_machine(|vm| {
        run(vm, "(defun change () (defvar v 0) (dotimes (_ 99) (f nil)) (garbage-collect))");
        run(
            vm,
            "(defun f (deep) (when deep (change)) (let ((v 1)) (+ v (length '(a b))))) (dotimes (_ 9) (f nil))",
        );
        assert_eq!(run(vm, "(f t)"), Value::fixnum(3));
    });
}
