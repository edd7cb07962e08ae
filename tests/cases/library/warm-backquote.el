;; -*- lexical-binding: t -*-
;; Each expansion of this template quotes a list of its own, however often the function has run.
(let ((function (eval '(lambda (i) (let ((list `(,i ,@nil a (b)))) (setcar (last list) i) list)) t)))
  (print (mapcar function (number-sequence 0 9))))
