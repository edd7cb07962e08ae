;;; -*- lexical-binding: t -*-
(defun apply-rule (x)
  (rule x))

(let ((sum 0)
      (rules (vector (lambda (x) (+ x 1)) (lambda (x) (- x 1)))))
  (dotimes (i 3000000)
    (fset 'rule (aref rules (% (/ i 1000) 2))) ; <-- here
    (setq sum (+ sum (apply-rule i))))
  (princ sum))
