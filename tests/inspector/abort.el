;;; -*- lexical-binding: t -*-
(defun step (x)
  (let ((y (* x 3)))
    (defconst step-modulus 1001) ; <-- here
    (% (+ y 7) step-modulus)))

(let ((x 1))
  (dotimes (_ 400000)
    (setq x (step x)))
  (princ x))
