;;; -*- lexical-binding: t -*-
(defun total (prices)
  (let ((sum 0))
    (dolist (price prices sum)
      (setq sum (+ sum (truncate (* price 3))))))) ; <-- here

(let ((prices (mapcar (lambda (n) (if (zerop (% (* n n) 3)) n (* n 0.5))) (number-sequence 1 999)))
      (sum 0))
  (dotimes (_ 100000)
    (setq sum (max sum (total prices))))
  (princ sum))
