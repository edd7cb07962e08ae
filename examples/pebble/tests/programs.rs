//! Programs give the same output interpreted and compiled, and compiled code does run.

use std::cell::RefCell;
use std::io::Write;
use std::rc::Rc;
use tracer::{Settings, Statistics};

#[derive(Clone, Default)]
struct Transcript(Rc<RefCell<Vec<u8>>>);

impl Write for Transcript {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.0.borrow_mut().write(bytes)
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

/// The lines that a program prints and then its error, joined by spaces.
fn run(source: &str, threshold: Option<u32>) -> (String, Statistics) {
    let output = Transcript::default();
    let (statistics, result) =
        pebble::run(source, Settings { threshold, ..Settings::default() }, output.clone());
    let text = String::from_utf8(output.0.take()).unwrap() + &result.err().unwrap_or_default();
    (text.trim().replace('\n', " "), statistics)
}

/// Returns what the JIT did at the highest threshold.
fn gives(source: &str, expected: &str) -> Statistics {
    let (interpreted, mut statistics) = run(source, None);
    assert_eq!((interpreted.as_str(), statistics.traces), (expected, 0));
    for threshold in [0, 3, 50] {
        let compiled;
        (compiled, statistics) = run(source, Some(threshold));
        assert_eq!(compiled, expected, "at threshold {threshold}");
        assert!(statistics.entries > 0, "no compiled code ran at threshold {threshold}");
    }
    statistics
}

#[test]
fn a_loop_with_a_call_stays_in_machine_code() {
    let jit = gives(&include_str!("../programs/sum.pebble").replace("100000000", "10000"), "3328335000");
    assert!(jit.loops == 1 && jit.entries < 5, "{jit:?}");
}

#[test]
fn floats_stay_unboxed_around_a_loop() {
    let sum: f64 = (0..1000).map(|k| if k % 2 == 0 { 1.0 } else { -1.0 } / f64::from(2 * k + 1)).sum();
    let jit =
        gives(&include_str!("../programs/pi.pebble").replace("30000000", "1000"), &(4.0 * sum).to_string());
    assert_eq!((jit.loops, jit.allocations_in_loops), (1, 0));
}

#[test]
fn nested_loops_over_an_array() {
    gives(&include_str!("../programs/sieve.pebble").replace("3000", "2"), "2458");
}

#[test]
fn recursion() {
    gives(&include_str!("../programs/fib.pebble").replace("37", "20"), "6765");
}

#[test]
fn operators_on_integers_and_floats() {
    let source = "fn show(a, b) {
                      print(a + b * 2); print(a - b - 1); print(a / b); print(-a); print(sqrt(b * b));
                      print((a < b) + 2 * (a <= b) + 4 * (a > b) + 8 * (a >= b) + 16 * (a == b) + 32 * (a != b));
                  }
                  let i = 0; while i < 60 { show(-7, 2); show(2.0, 2); i = i + 1; }
                  print(-7 % 2); print(0.0 / 0 == 0.0 / 0);";
    gives(source, &("-3 -10 -3 7 2.0 35 6.0 -1.0 1.0 -2.0 2.0 26 ".repeat(60) + "-1 0"));
}

#[test]
fn a_variable_changes_its_type_late() {
    let source = "let x = 0; let i = 0;
                  while i < 1000 { if i == 900 { x = x + 0.5; } else if i < 0 { x = 0; } else { x = x + 1; } i = i + 1; }
                  print(x);";
    gives(source, "999.5");
}

#[test]
fn arrays_alias_nest_and_hold_floats() {
    let source = "let rows = array(2); rows[0] = array(1); rows[1] = rows[0]; let i = 0;
                  while i < 20000 { rows[i % 2][0] = rows[1 - i % 2][0] + 0.5; i = i + 1; }
                  print(rows[0][0]);";
    gives(source, "10000.0");
}

#[test]
fn an_error_in_hot_code_names_its_line() {
    for (body, error) in [
        ("100 / (100 - i)", "division by zero"),
        ("a[i]", "no such index"),
        ("i * 46116860184273880", "integer overflow"),
        ("array(99 - i)", "not a length"),
        ("a[0] + 1", "not a number"),
    ] {
        let source = format!(
            "fn f(a, i) {{\n return {body};\n }}
             let a = array(100); let i = 0; while 1 {{ if i == 100 {{ a[0] = a; }} f(a, i); i = i + 1; }}"
        );
        gives(&source, &format!("line 2: {error}"));
    }
    gives("fn f(n) { return 1 + f(n); } f(0);", "line 1: calls nest too deeply");
}

#[test]
fn malformed_programs_are_refused() {
    for (source, error) in [
        ("let x = 1", "expected `;`"),
        ("if 1 { let x = 1; } print(x);", "no variable `x`"),
        ("f();", "no function `f`"),
        ("fn f(a) {} f();", "wrong number of arguments"),
        ("fn f() {} fn f() {}", "`f` is defined already"),
        ("1 = 2;", "only a variable or an element can be assigned to"),
        ("print(4611686018427387904);", "`4611686018427387904` is not a number in range"),
        ("while 1 {", "expected a name"),
        (&"(".repeat(9999), "nested too deeply"),
    ] {
        assert_eq!(run(source, None).0, format!("line 1: {error}"));
    }
}
