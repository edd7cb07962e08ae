;;; -*- lexical-binding: t -*-
;; Large vectors that only a frame refers to get young objects between collections, and some reach the heap late.
(defvar kept nil)

(defun churn (count)
  (let (garbage) (dotimes (i count) (setq garbage (list i (float i)))) garbage))

(defun fill-slowly (round)
  (let ((vector (make-vector (+ 3000 round) (list round)))
        (big (ash 1 (+ 65000 round)))
        (sum 0))
    (dotimes (step 12)
      (dolist (index (list 0 1 2 (* 100 step) (1- (length vector))))
        (aset vector index (list (+ step (car (aref vector index))))))
      (when (= step (* 3 round))
        (aset vector 2999 vector)
        (churn 20000)
        (aset vector 2999 (list 0))
        (push vector kept))
      (churn 20000))
    (dotimes (index (length vector))
      (setq sum (% (+ (* sum 31) (car (aref vector index))) 1000000007)))
    (list sum (% big 1000003))))

(dotimes (round 8)
  (print (fill-slowly round)))
(print (mapcar (lambda (vector) (list (aref vector 0) (aref vector 1100) (aref vector 2998))) kept))
