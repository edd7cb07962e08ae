//! The Rust API.

use spoor::{Base, Error, Lisp, Value};

fn on_core(test: impl FnOnce(&mut Lisp) -> Result<(), Error> + Send) {
    Lisp::run(Base::Core, test).unwrap();
}

#[test]
fn values_are_the_same_after_a_trip_through_lisp() {
    on_core(|lisp| {
        let pair = Value::Dotted(vec![Value::Symbol("key".into())], Box::new(1.5.into()));
        let items = vec![i64::MIN.into(), "é".into(), true.into(), Value::NIL, Value::Vector(vec![pair])];
        let text = lisp.call("prin1-to-string", &[items.clone().into()])?;
        assert_eq!(text, r#"(-9223372036854775808 "é" t nil [(key . 1.5)])"#.into());
        assert_eq!(lisp.call("read", &[text])?, items.into());
        Ok(())
    })
}

#[test]
fn what_cannot_be_copied_says_so() {
    on_core(|lisp| {
        let buffer = lisp.eval("(get-buffer-create \"b\")")?;
        assert_eq!(buffer, Value::Other("#<buffer b>".into()));
        assert!(lisp.call("bufferp", &[buffer]).unwrap_err().message.contains("printed form"));
        assert_eq!(lisp.eval("(ash 1 64)")?, Value::Other("18446744073709551616".into()));
        for endless in
            ["'#1=(1 2 . #1#)", "'#1=[#1#]", "(let ((x 1)) (dotimes (_ 64 x) (setq x (make-vector 99 x))))"]
        {
            assert!(lisp.eval(endless).unwrap_err().message.contains("cop"), "{endless}");
        }
        Ok(())
    })
}

#[test]
fn lisp_errors_reach_rust_and_the_machine_goes_on() {
    on_core(|lisp| {
        let error = lisp.eval("(defvar kept 1) (let ((kept 2)) (car kept))").unwrap_err();
        assert_eq!(
            (&*error.condition, &*error.message),
            ("wrong-type-argument", "Wrong type argument: listp, 2")
        );
        assert_eq!(error.data, [Value::Symbol("listp".into()), 2.into()]);
        for (source, condition) in
            [("(", "end-of-file"), ("(throw 'out 1)", "no-catch"), ("(absent)", "void-function")]
        {
            assert_eq!(lisp.eval(source).unwrap_err().condition, condition);
        }
        assert_eq!(lisp.eval("kept")?, 1.into());
        Ok(())
    })
}

#[test]
fn rust_functions_keep_state_and_signal_from_hot_loops() {
    on_core(|lisp| {
        let mut total = 0;
        lisp.define("add", 1..=1, move |arguments| {
            total += i64::try_from(&arguments[0])?;
            Ok(total.into())
        })?;
        lisp.define("panics", 0..=0, |_| panic!("on purpose"))?;
        let caught = |form: &str| format!("(format \"%S\" (condition-case error {form} (error error)))");
        let outcomes = [
            ("(dotimes (i 20000) (add (if (< i 10000) i 'x)))", "(wrong-type-argument integerp x)"),
            ("(add 0)", "49995000"),
            ("(add 1 2)", "(wrong-number-of-arguments add 2)"),
            ("(panics)", "(error \"A Rust function panicked\")"),
        ];
        for (form, outcome) in outcomes {
            assert_eq!(lisp.eval(&caught(form))?, outcome.into());
        }
        Ok(())
    })
}

#[test]
#[ignore = "needs Emacs 30's Lisp library"]
fn the_library_can_be_the_base() {
    for _ in 0..2 {
        let sum = Lisp::run(Base::Library, |lisp| lisp.eval("(require 'cl-lib) (cl-loop for i to 4 sum i)"));
        assert_eq!(sum, Ok(10.into()));
    }
}
