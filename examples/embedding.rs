//! Scripts a Rust program in Emacs Lisp: `cargo run --example embedding`.

use spoor::{Base, Error, Lisp, Value};

const SCRIPT: &str = r#"
(defun longest-word (text)
  (let ((longest ""))
    (dolist (word (host-words text) longest)
      (when (> (length word) (length longest))
        (setq longest word)))))
"#;

fn longest_word(text: &str) -> Result<String, Error> {
    Lisp::run(Base::Core, |lisp| {
        lisp.define("host-words", 1..=1, |arguments| {
            let text = String::try_from(&arguments[0])?;
            Ok(Value::List(text.split_whitespace().map(Value::from).collect()))
        })?;
        lisp.eval(SCRIPT)?;
        String::try_from(&lisp.call("longest-word", &[text.into()])?)
    })
}

fn main() -> Result<(), Error> {
    println!("{}", longest_word("a tracing compiler for Lisp")?);
    Ok(())
}

#[test]
fn lisp_and_rust_call_each_other() {
    assert_eq!(longest_word("a tracing compiler for Lisp"), Ok("compiler".into()));
}
