;; -*- lexical-binding: t -*-
;; What a function does may not change when the built-in compiler takes it.
(defvar expansions 0)
(defmacro counted () (setq expansions (1+ expansions)))
(defun runs (form) (print (mapcar (eval `(lambda (i) ,form) t) (number-sequence 0 9))))
(runs '(if (> i 5) (counted) expansions))
(runs '(let ((cell (funcall (lambda () (if (> i 99) (counted) (list i)))))) (list cell expansions)))
(runs '(let (seen) (dolist (item (list i 1) seen) (unless (> item 7) (push item seen)))))
;; The function is found before its arguments are evaluated.
(runs '(progn (fset 'g (lambda (_) 'old)) (g (fset 'g (lambda (_) 'new)))))
(runs '(progn (fset 'g #'list) (g (fmakunbound 'g))))
(runs '(let ((n 0)) (condition-case e (no-such-function (setq n 1)) (error (list n e)))))
;; A debugger sees the variables that are not used again.
(defun peek () (backtrace-eval '(list constant copy spent) 1 'peek))
(runs '(let* ((constant 5) (copy i) (spent (* 2 i))) (list (+ spent 1) (peek))))
;; A variable that is lexical further out cannot become special.
(runs '(let ((outer i)) (let ((inner outer)) (if (> inner 6) (condition-case e (eval '(defvar outer 1) t) (error e))))))
;; A macro that changes takes effect in the very next form.
(let ((own (symbol-function 'when)))
  (runs '(list (when t 'own) (if (= i 7) (null (fset 'when (cons 'macro (lambda (&rest _) ''new))))) (when t 'own)))
  (fset 'when own))
(print (eval '(+ x 1) (list (cons 'x 1))))
(let ((symbols-with-pos-enabled t)) (print (eval '(setq x (+ x 1)) (list (cons (position-symbol 'x 3) 1)))))
