;;; small-multiples.el --- products by 3, 5 and 9, and sums that are untagged term by term  -*- lexical-binding: t -*-

;; Each grows past the fixnums while its loop is hot.
(defun powers (start)
  (let ((a start) (b start) (c start))
    (dotimes (_ 45)
      (setq a (* a 3) b (* 5 b) c (* c 9)))
    (+ a b c)))

(let ((sum 0))
  (dotimes (i 400)
    (setq sum (% (+ (* sum 3) (powers (- i 200))) 1000000007)))
  (print sum))

(defun halves (from to offset)
  (let ((sum 0.0) (product 0) (i from))
    (while (< i to)
      (setq sum (+ sum (float (+ (/ i 2) offset 1)))
            product (% (+ product (* i (+ (/ (* i 5) 8) offset -7))) 1000003)
            i (1+ i)))
    (list sum product)))

(dolist (offset (list 0 11 -4000 (ash 1 27) (ash 1 40) most-positive-fixnum most-negative-fixnum))
  (print (halves 0 3000 offset))
  (print (halves -3000 50 offset)))
