;;; -*- lexical-binding: t -*-
;; A primitive that writes fails while a trace is recorded, and succeeds later.  It must not run twice.

(defun extend (list item)
  (condition-case nil
      (length (nconc list (list item)))
    (wrong-type-argument 0)))

(let ((sum 0) (i 0))
  (while (< i 9000)
    (setq sum (+ sum (extend (if (< i 6000) 'no-list (list 1 2)) i))
          i (1+ i)))
  (princ sum)
  (terpri))
