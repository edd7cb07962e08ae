//! Random functions that are all control flow, and that log the order in which their parts run.

use fastrand::Rng;

/// `_` is a form, `$` a variable, and `@` a new variable that the forms after a `|` see.
#[rustfmt::skip]
const SHAPES: &[&str] = &[
    "(if _ _ _)", "(if _ _)", "(and _ _)", "(and _ _ _)", "(or _ _)", "(or _ _ _)", "(not _)", "(progn _ _)",
    "(cond (_ _) (_) (_ _ _))", "(cond (_ t) (_ nil) (t _))", "(progn _ nil)", "(progn _ t)", "(prog1 _ _)",
    "(pcase _ ('nil _) ((or 't 1) _) (2 _))", "(pcase _ (`(nil . ,@) |_) (`(,@) _))",
    "(setq $ _)", "(setq $ _)", "(push _ $)", "(pop $)", "(note _)", "(cons _ _)", "(list _ $ _)", "(car _)",
    "(let ((@ _)) |_ _)", "(let ((special _) (@ _)) |_)", "(let ((other _) (special _)) _)", "(save-current-buffer _)",
    "(while (and (fuel) _) _)", "(while (progn _ (fuel)))", "(dolist (@ (list _ _)) |_)",
    "(named-let again ((@ _)) |(cond ((not (fuel)) _) (_ (again _)) (_ _) (t (again _))))",
    "(catch 'tag _ _)", "(if _ (throw 'tag _))", "(unwind-protect _ _)", "(ignore-errors _)",
    "(condition-case @ _ |(no-catch _) (error _))", "(condition-case @ _ |(error _) (:success _))",
    "(funcall (note-function (lambda (@) |_)) 1)",
];

const PRELUDE: &str = ";; -*- lexical-binding: t -*-
(defvar special) (defvar other) (defvar log) (defvar fuel)
(defun note (value) (push value log) value)
(defun note-function (function) function)
(defun fuel () (> (setq fuel (1- fuel)) 0))
(defun try (name)
  (dotimes (bits 8)
    (let ((log nil) (fuel 12) (special (> bits 2)) (other nil))
      (prin1 (list name (condition-case nil (catch 'tag (funcall name (> bits 3) (and (> (% bits 4) 1) '(1)) (% bits 2)))
                          (error 'failed))
                   log special other))
      (terpri))))
";

fn form(random: &mut Rng, depth: u32, variables: &[String]) -> String {
    let variable = |random: &mut Rng| variables[random.usize(..variables.len())].clone();
    if depth == 0 || random.u8(..6) == 0 {
        return match random.u8(..8) {
            0..4 => variable(random),
            4 => format!("(note {})", variable(random)),
            5 => format!("(note {})", random.u8(..100)),
            _ => ["nil", "t", "1", "2"][random.usize(..4)].into(),
        };
    }
    let (own, mut visible, mut text) = (format!("x{depth}"), variables.to_vec(), String::new());
    for char in SHAPES[random.usize(..SHAPES.len())].chars() {
        match char {
            '_' => text += &form(random, depth - 1, &visible),
            '$' => text += &variable(random),
            '@' => text += &own,
            '|' => visible.push(own.clone()),
            _ => text.push(char),
        }
    }
    text
}

/// A program with a function for each seed, which prints a line for each call of it.
pub fn program(seeds: std::ops::Range<u64>) -> String {
    let variables = ["a", "b", "c", "special", "other"].map(String::from);
    let function = |seed: u64| {
        let body = form(&mut Rng::with_seed(seed), 2 + (seed % 3) as u32, &variables);
        format!("(defun seed-{seed} (a b c) {body})\n(try 'seed-{seed})\n")
    };
    PRELUDE.to_string() + &seeds.map(function).collect::<String>()
}
