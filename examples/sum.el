;; -*- lexical-binding: t -*-
(defun sum (numbers)
  (let ((total 0))
    (while numbers
      (setq total (+ total (car numbers))
            numbers (cdr numbers)))
    total))

(print (sum (append (number-sequence 1 5000) '(0.5))))
