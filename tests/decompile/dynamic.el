;;; dynamic.el --- functions whose parameters are dynamic variables  -*- lexical-binding: nil -*-

;; dynamic.elc is what Emacs 30 compiles this to, and dynamic.out what it prints.

(defun dynamic-peek ()
  (mapcar #'symbol-value '(first others)))

(defun dynamic-call (first &rest others)
  (dolist (other others)
    (setq first (+ first other)))
  (condition-case others
      (car first)
    (error (dynamic-peek))))

(prin1 (dynamic-call 1 2 3))
(terpri)
