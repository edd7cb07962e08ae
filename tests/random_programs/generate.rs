//! Random Lisp programs: one hot loop, whose statements do what a tracing JIT finds hard.
//!
//! Every program has the same variables, so any statement can be left out. `a`, `b` and `c` hold integers, `x`
//! and `y` any numbers, `p` and `q` conses, `v` and `w` vectors, `l` a list, `k` a function and `text` a string.
//! `big` is a vector too large for a pool, and `weak` a weak table as large, whose lasting keys are in `keys`. Programs
//! end, and depend on nothing that Emacs leaves open, such as `eq` on floats.

use fastrand::Rng;

/// In these, a capital after `$` stands for a random phrase of that kind, and `@` makes a name the program's own.
#[rustfmt::skip]
const INTEGERS: &[&str] = &[
    "(+ $I $I)", "(+ $I $I $C)", "(- $I $I)", "(- $I)", "(1+ $I)", "(1- $I)", "(* $I $C)", "(* $I (% $I 9))",
    "(/ $I $C)", "(% $I $C)", "(mod $I $C)", "(/ $I (- i $L))", "(mod $I $I)", "(logand $I $I)", "(logior $I $C)",
    "(logxor $I $I)", "(lognot $I)", "(ash $I (- (% i 7) 3))", "(ash $I 2)", "(ash $I -61)", "(abs $I)",
    "(max $I $I)", "(min $I $C)", "(if $T $I $I)", "(length l)", "(f@ $I $I)", "(funcall k $I)", "(dynamic@)",
    "(apply #'+ $I (list $I $C))", "(recurse@ (% i 5) $I)", "(options@ $I)", "(options@ $I $I $I $C)",
    "(let ((a $I)) (+ a $I))", "(let ((d@ $I)) $I)", "(prog1 $J (setq $J $I))", "(car (cons $I $N))",
    "(catch 'inner (+ $I (if $T (throw 'inner $I) $I)))", "(condition-case nil (risky@ $I) (error $I))",
    "(funcall (let ((z $I)) (lambda (n) (setq z (+ z n)))) $I)", "(nth (% i 2) (list $I $I))",
    "(truncate (max -1e9 (min 1e9 $N)))", "(round $I 7)", "(gethash (% i 4) table 0)",
    "(let ((s 0)) (dotimes (j (% i 4)) (setq s (+ s j $I))) s)",
    "(let ((s 0)) (dolist (e (mapcar k (list $I i))) (setq s (logxor s e))) s)",
    "(let ((e (% i 5))) (cond ((eq e 0) $I) ((eq e 1) $C) ((eq e 3) $I) (t e)))",
    "(f@ (progn (when (= i $L) (redefine@)) $I) $I)", "(car (gethash (aref keys (% i 3)) weak '(0)))",
    "(or (car (aref big (* 997 (% i 5)))) 0)", "(length $X)", "(aref $X 0)", "(string-bytes $X)",
    // The running code goes stale, among variables that closures share or not.
    "(plus@ $U $I)", "(let* ((z $I) (get (lambda () z))) (list $U (1+ z) $I) (- (funcall get) z $I))",
    "(let* ((z $I) (add (lambda (n) (setq z (+ z n))))) (funcall add $U) (funcall add (plus@ z 1)) (1+ z))",
    "(funcall (lambda (m &optional n) (plus@ $U (funcall (lambda () (setq n (plus@ m a))))) (plus@ m n)) $I)",
    "(let ((s 0) (j 0)) (while (< (plus@ j 0) 20) (setq j (1+ j) s (logxor s j $U))) s)",
];

#[rustfmt::skip]
const NUMBERS: &[&str] = &[
    "$I", "(+ $N $N)", "(- $N $N)", "(* $N 0.5)", "(* $N $C)", "(/ $N 4.0)", "(/ $N 3)", "(float $I)", "(- $N)",
    "(abs $N)", "(sqrt (abs $N))", "(1+ $N)", "(max $N $N)", "(if $T $N $N)", "(if (< i $L) $I $N)", "(car $P)",
    "(aref $V (% i 3))", "(aref $V 1)", "(aref $V (if (= i $L) 3 0))", "(or (car l) 0)",
];

#[rustfmt::skip]
const TESTS: &[&str] = &[
    "(< $N $N)", "(<= $I $I)", "(= $N $N)", "(> i $L)", "(= i $L)", "(= 0 (% i 3))", "(< 0 $I 100)", "(zerop (logand $I 1))",
    "(eq $P $P)", "(eq $V $V)", "(eql $I $I)", "(floatp $N)", "(fixnump $I)", "(consp (cdr $P))", "(not $T)",
    "(and $T $T)", "(or $T $T)", "(memq (% i 7) '(1 4))", "(equal (list $I) (list $I))",
];

const CONSES: &[&str] =
    &["(cons $N $P)", "(cons $N nil)", "(list $N $N)", "(if $T $P $P)", "(or (cdr $P) p)", "(rest@ $N $N)"];

const VECTORS: &[&str] = &["(vector $N $N $N)", "(make-vector 3 $N)", "(if $T $V $V)", "(copy-sequence $V)"];

/// None is empty, and none is a constant.
#[rustfmt::skip]
const STRINGS: &[&str] = &[
    "(concat $X \"é\")", "(substring $X -1)", "(format \"%d%s\" i (substring $X 0 1))", "(upcase $X)", "(if $T $X $X)",
    "(make-string (1+ (% i 3)) ?☃)", "(propertize $X 'face i)", "(substring (make-string 40000 ?a) -2)",
];

/// What a change hook does. Emacs does not survive them all, so only spoor runs them.
#[rustfmt::skip]
const HOOKS: &[&str] = &[
    "(aset inserted 0 ?☃)", "(clear-string inserted)", "(set-buffer other@)", "(set-buffer-multibyte (= 0 (% i 2)))",
    "(erase-buffer)", "(garbage-collect)", "(narrow-to-region (point) (point))", "(insert (make-string 300 ?é))",
    "(set-text-properties 0 1 '(face bold) inserted)", "(goto-char (point-min))", "(set-match-data (list 1 9000))",
];

#[rustfmt::skip]
const EDITS: &[&str] = &[
    "(insert inserted)", "(insert-before-markers inserted ?é)", "(delete-region (point-min) (point))",
    "(progn (goto-char 1) (re-search-forward \"b.\") (replace-match inserted))", "(upcase-region 1 (point-max))",
    "(put-text-property 1 3 'face inserted)", "(subst-char-in-region 1 (point-max) ?a ?b)",
];

/// Keeps the value of every iteration in view, where an assignment shows only the last.
const CHECKSUM: &str = "(setq checksum (logand (+ (* checksum 31) $I (* 3 $I) (* 5 $I)) #xffffffff))";

#[rustfmt::skip]
const STATEMENTS: &[&str] = &[
    CHECKSUM, CHECKSUM, CHECKSUM, CHECKSUM, CHECKSUM, CHECKSUM,
    "(setq $J $I)", "(setq $J $I)", "(setq $J (+ $J $C))", "(setq x $N)", "(setq y (+ y $N))", "(setq x y y x)",
    "(setq p $P)", "(setq q $P)", "(setq v $V)", "(setq w $V)", "(setcar $P $N)", "(setcdr $P $P)",
    "(aset $V (% i 3) $N)", "(aset $V 1 $N)", "(push $N l)", "(pop l)", "(setq d@ $I)", "(setq g@ $I)",
    "(puthash (% i 4) $I table)", "(note@ $N)", "(note@ $P)", "(when $T $S)", "(if $T $S $S)", "(when (= i $L) $S)",
    "(when (> i $L) $S $S)", "(let ((d@ $I)) $S (note@ (dynamic@)))", "(let ((p $P)) $S (setq q p))",
    "(let ((u (cons $N nil))) $S (when $T (setq p u q u)))", "(dotimes (_ (% i 3)) $S)",
    "(catch 'out (let ((d@ $I)) $S (when $T (leave@ $I)) $S))", "(unwind-protect (progn (risky@ $I) $S) $S)",
    "(condition-case e (progn $S (risky@ $I) $S) (arith-error (note@ e) $S))",
    "(let ((z $I)) (setq k (lambda (n) (+ n z))))", "(setq k (lambda (n) (setq b (logxor b n))))",
    "(when (= i $L) (setq k #'1+))", "(when (= i $L) (fset 'f@ (lambda (m n) (- n m $C))))",
    "(when (= i $L) (redefine@))", "(when (= i $L) (setq $J $B))", "(when (= i $L) (setq x 0.25))",
    "(when (= i $L) (garbage-collect))",
    // Primitives that write, and that fail while they are recorded but succeed later.
    "(let ((u (list $N))) (ignore-errors (nconc (if (< i $L) 1 u) (list i))) (note@ u))",
    "(let ((u (list 'a i))) (ignore-errors (plist-put (if (< i $L) '(1) u) 'b $N)) (note@ u))",
    "(let ((u (list 1 i 3))) (ignore-errors (nreverse (if (< i $L) i u))) (note@ u))",
    "(save-current-buffer $S)", "(catch 'out (save-excursion $S (when $T (leave@ $I))))",
    "(puthash (aref keys (% i 3)) (list $I) weak)", "(puthash (list i) (list $I) weak)",
    "(progn (puthash (list i) i weak) (when (= i $L) (garbage-collect)))", "(remhash (aref keys 1) weak)",
    "(aset big (* 997 (% i 5)) (list $I))", "(when (= i $L) (setq big (copy-sequence big)))",
    "(setq text $X)", "(aset text 0 (if (= i $L) ?é ?b))", "(note@ (concat $X \"\"))",
    "(when (> i $L) (let ((inserted (concat $X \"\"))) (edit@ (lambda () $E) (lambda (&rest _) $H) (% i 2))))",
    // Macros that are still there when the code runs.
    "(when (= i $L) (note@ (mapcar (eval '(lambda (n) (if (< n $C) (counted@) (fresh@))) t) '(0 1 2 3 4 5 6 7))))",
    "(when (= i $L) (note@ (eval '(let (s) (dotimes (j 40 s) (when (> j 99) (counted@)) (push (fresh@) s))) t)))",
    "(when (= i $L) (note@ (eval '(let (s) (dotimes (j 40 s) (unless (< j $C) (push `(,j . 1) s)))) t)))",
];

const SMALL: &[&str] = &["1", "2", "3", "-1", "4", "7", "-8", "10", "255", "1000003"];
const LARGE: &[&str] = &[
    "2305843009213693951",
    "-2305843009213693952",
    "2305843009213693900",
    "1152921504606846976",
    "4294967296",
];

const FRAME: &str = "
(defvar d@ 1)
(defvar g@ 5)
(defvar notes@ nil)
(defun note@ (value) (push value notes@))
(defun f@ (m n) (if (< m n) (+ m g@) (- m n)))
(defun redefine@ () (fset 'f@ (lambda (m _) (* m 2))))
(defalias 'plus@ '+)
(defun unsettle@ () (fset 'plus@ (if (symbolp (symbol-function 'plus@)) (cons 'macro (lambda (m n) (list '+ m n))) '+)))
(defun dynamic@ () (+ d@ g@))
(defun recurse@ (n sum) (if (= n 0) sum (1+ (recurse@ (1- n) (+ sum n)))))
(defun options@ (m &optional n &rest more) (+ m (or n 3) (length more)))
(defun rest@ (&rest all) all)
(defun leave@ (n) (throw 'out n))
(defun risky@ (n) (if (= 0 (% n 11)) (signal 'arith-error (list n)) n))
(defvar expansions@ 0)
(defmacro counted@ () (setq expansions@ (1+ expansions@)))
(defmacro fresh@ () `(let ((cell ',(list 0))) (setcar cell (1+ (car cell)))))
(defvar other@ (get-buffer-create \"other@\"))
(defvar edits@ nil)
(defun edit@ (edit hook after)
  (when (boundp 'has-hostile-hooks)
    (save-current-buffer
      (set-buffer (get-buffer-create \"edited@\"))
      (widen) (erase-buffer) (insert \"abécd\")
      (let ((before-change-functions (and (= after 0) (list hook)))
            (after-change-functions (and (= after 1) (list hook))))
        (push (condition-case e (funcall edit) (error (car e))) edits@))
      (push (list (point) (buffer-size) (position-bytes (point-max))) edits@))))
(defun main@ ()
  (let* ((a $C) (b 0) (c $K) (x $C) (y 1.5) (p (list 1 2)) (q p) (v (vector 1 2.5 3)) (w v) (l nil)
         (k (lambda (n) (- n 1))) (table (make-hash-table)) (checksum 0) (text (copy-sequence \"text\"))
         (big (make-vector 5000 nil)) (keys (vector (list 0) (list 1) (list 2)))
         (weak (make-hash-table :weakness 'key :size 2500)))
    (dotimes (i ITERATIONS)
      BODY)
    (list (plus@ checksum 0) a b c x y p q v w l d@ g@ (funcall k 1) text expansions@ notes@)))
(let ((print-circle t) (result (condition-case e (main@) (error (list e d@ g@ notes@)))))
  (prin1 result)
  (terpri)
  (when (boundp 'has-hostile-hooks) (prin1 edits@) (terpri)))
";

struct Generator {
    rng: Rng,
    iterations: u32,
    text: String,
}

/// A program that prints a line of results, and one about its edits. `seed` decides its outline, and each gene one statement.
pub fn program(seed: u64, genes: &[u64]) -> String {
    let mut rng = Rng::with_seed(!seed);
    // One in eight is long enough for the default threshold.
    let iterations = if rng.u8(..8) == 0 { 260 } else { rng.u32(12..50) };
    let mut generator = Generator { rng, iterations, text: String::new() };
    generator.expand(FRAME, 0);
    let frame = std::mem::take(&mut generator.text);
    for &gene in genes {
        generator.rng.seed(gene);
        let is_guarded = generator.rng.u8(..4) > 0;
        let depth = generator.rng.u8(2..5);
        generator
            .expand(if is_guarded { "(condition-case e $S (error (note@ (car e))))" } else { "$S" }, depth);
        generator.text += "\n      ";
    }
    let text =
        frame.replace("ITERATIONS", &iterations.to_string()).replace("BODY", generator.text.trim_end());
    text.replace('@', &format!("-{seed}"))
}

impl Generator {
    fn expand(&mut self, template: &str, depth: u8) {
        let mut pieces = template.split('$');
        self.text += pieces.next().unwrap_or_default();
        for piece in pieces {
            self.phrase(&piece[..1], depth);
            self.text += &piece[1..];
        }
    }

    fn phrase(&mut self, kind: &str, depth: u8) {
        let (simple, compound): (&[&str], &[&str]) = match kind {
            "I" => (&["a", "b", "c", "i", "(- 9 i)", "(- 9 i)", "$C", "$K", "d@", "g@"], INTEGERS),
            "N" => (&["x", "y", "a", "i", "0.5", "-3.0", "(car p)", "(aref w 0)"], NUMBERS),
            "T" => (&["(< a b)", "(> i $L)", "(= 0 (% i 2))", "(eq p q)"], TESTS),
            "P" => (&["p", "q"], CONSES),
            "V" => (&["v", "w"], VECTORS),
            "X" => (&["text"], STRINGS),
            "U" => (&["(progn (when (= i $L) (unsettle@)) $I)"], &[]),
            "E" => (EDITS, &[]),
            "H" => (HOOKS, &[]),
            "S" if depth > 0 => (STATEMENTS, STATEMENTS),
            "S" => (&["(setq a (1+ a))", "(setcar q i)", "(setq y (* y 0.5))", "(note@ b)"], &[]),
            "J" => (&["a", "b", "c"], &[]),
            "C" => (SMALL, &[]),
            "B" => (LARGE, &[]),
            "K" => (&["$C", "$C", "$B"], &[]),
            // A late iteration.
            "L" => return self.text += &self.rng.u32(self.iterations / 2..self.iterations).to_string(),
            _ => unreachable!("no phrase `{kind}`"),
        };
        let options =
            if depth == 0 || compound.is_empty() || self.rng.u8(..3) == 0 { simple } else { compound };
        let template = options[self.rng.usize(..options.len())];
        self.expand(template, depth.saturating_sub(1));
    }
}
