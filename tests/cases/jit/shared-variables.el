;;; shared-variables.el --- a warm frame shares its variables with late macros and with `backtrace-eval'  -*- lexical-binding: t -*-

(defvar last-round nil)
(defvar kept nil)

(defun late (name expander)
  (when last-round (fset name (cons 'macro expander))))

(defun poke (form)
  (when last-round (backtrace-eval form 0 'poke)))

(defun run-kept ()
  (and last-round (funcall kept)))

(dolist (name '(keep-counter keep-fresh hidden-bump)) (fset name #'ignore))

;; The closure outlives the form that made it, and the compiled code goes on assigning.
(defun escaping ()
  (let ((n 0) seen)
    (late 'keep-counter (lambda () '(setq kept (lambda () (setq n (1+ n))))))
    (keep-counter)
    (setq n (+ n 10))
    (setq seen (run-kept))
    (setq n (* n 2))
    (list seen n (run-kept) n)))

;; Each turn of the loop has a variable of its own.
(defun fresh-each-turn ()
  (let ((turn 0) readers)
    (late 'keep-fresh (lambda () '(setq readers (cons (lambda () own) readers))))
    (while (< turn 3)
      (let ((own turn))
        (keep-fresh)
        (setq own (* own 10)))
      (let ((other 'other))
        (setq other (list other)))
      (setq turn (1+ turn)))
    (mapcar #'funcall readers)))

(defun unnamed-in-closure (it)
  (let ((total 1))
    (funcall (lambda ()
               (late 'hidden-bump (lambda () '(setq total (+ total it))))
               (hidden-bump)
               (list total it)))))

(defun sets-local (a)
  (let ((b (1+ a)) (c 0))
    (poke '(setq b 100 a 200))
    (setq c (+ b 1))
    (list a b c)))

;; An operand that has been evaluated keeps its value.
(defun sets-operand (a)
  (list (+ a (progn (poke '(setq a 50)) a)) (list a (poke '(setq a 60)) a)))

(defun sets-captured ()
  (let* ((fixed 1) (get (lambda () fixed)))
    (poke '(setq fixed 2))
    (list fixed (funcall get))))

(defun sets-assigned-by-call ()
  (let ((x 1))
    (setq x (poke '(progn (setq kept (lambda () x)) (setq x 2) 3)))
    (list x (run-kept))))

(defun fails-to-assign ()
  (let ((x 1))
    (condition-case nil
        (setq x (car (poke '(setq x 7))))
      (error nil))
    x))

;; Only the innermost frame is set, and each of the others keeps its own.
(defun recursive (depth)
  (let ((own depth))
    (cons (if (= depth 0) (poke '(setq own 'set)) (recursive (1- depth))) own)))

(defun poke-from-below (form)
  (when last-round (backtrace-eval form 0 'below)))
(defun below (form depth)
  (if (= depth 0) (poke-from-below form) (outer-frames (1- depth))))
(defun outer-frames (depth)
  (let ((own depth))
    (below '(setq own (list own)) depth)
    (poke '(setq own (list 'outer own)))
    own))

(defun leaves-by-throw ()
  (catch 'out
    (let ((x 1))
      (unwind-protect (progn (poke '(setq x 2)) (throw 'out x))
        (setq kept (list x))))))

(defun all ()
  (list (escaping) (fresh-each-turn) (unnamed-in-closure 4) (sets-local 1) (sets-operand 1) (sets-captured)
        (sets-assigned-by-call) (fails-to-assign) (recursive 2) (outer-frames 2) (leaves-by-throw)))

(dotimes (round 3001)
  (setq last-round (= round 3000))
  (let ((results (all)))
    (when (>= round 2999)
      (prin1 results)
      (terpri))))

;; A loop of a cold function works on copies of that function's variables.
(defun cold-loop ()
  (let ((i 0) (sum 0) (step 1))
    (while (< i 5000)
      (setq last-round (= i 4000))
      (poke '(setq step 3 sum (- sum) kept (lambda () (setq sum (+ sum step)))))
      (setq sum (+ sum step) i (1+ i))
      (when (= i 4500) (funcall kept)))
    (list sum step (funcall kept) sum)))
(print (cold-loop))

;; A thread that waits in the same function goes on when that is stale.
(defvar turn nil)
(defun waits (wait)
  (let ((own 1))
    (if wait (while (not turn) (thread-yield)) (poke '(setq own 5)))
    (poke '(setq own (* own 2)))
    own))
(setq last-round nil)
(dotimes (_ 3000) (waits nil))
(let ((thread (make-thread (lambda () (waits t)))))
  (thread-yield)
  (setq last-round t)
  (let ((first (waits nil)))
    (setq turn t)
    (print (list first (thread-join thread)))))
