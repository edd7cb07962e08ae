;; -*- lexical-binding: t -*-
;; Generated files list symbols in the order that `mapatoms' gives.
(dolist (make (list #'obarray-make (lambda () (obarray-make 0)) (lambda () (obarray-make 100)) (lambda () (make-vector 7 0))))
  (let ((table (funcall make)))
    (dotimes (round 2)
      (dotimes (i 20)
        (intern (substring (apply #'concat (make-list 9 "abcdéfghijk")) (% i 3) (+ 2 (/ (* i i) 4))) table))
      (mapatoms (lambda (symbol) (princ (format "%d " (length (symbol-name symbol))))) table)
      (terpri)
      (if (obarrayp table) (obarray-clear table)))))
