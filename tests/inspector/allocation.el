;;; -*- lexical-binding: t -*-
(defvar history (make-vector 200000 nil))

(defun scale (point)
  (cons (* 2 (car point)) (* 2 (cdr point))))

(defun remember (i point)
  (aset history (% i 200000) (list (car point) (cdr point) i))) ; <-- here

(dotimes (i 8000000)
  (remember i (scale (cons i 1))))
(princ (aref history 0))
