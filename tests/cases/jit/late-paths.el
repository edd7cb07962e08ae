;;; -*- lexical-binding: t -*-
;; Paths that first run long after their function got warm, in frames that began before that.
(defvar level 0)
(defun phase (n depth)
  (let ((sum 0))
    (dotimes (i 6)
      (setq sum (+ sum (cond ((< n 300) i)
                             ((< n 600) (let ((level (1+ level))) (* level (length (make-list i n)))))
                             ((< n 900) (catch 'out (unwind-protect (throw 'out (- n i)) (setq level (% (1+ level) 7)))))
                             ((< n 1200) (condition-case error (/ n (% i 2)) (arith-error (length error))))
                             ((and (= i 3) (> depth 0)) (phase (- n 250) (1- depth)))
                             (t (truncate (* 1.5 i)))))))
    sum))

(let ((sum 0))
  (dotimes (n 3000)
    (setq sum (% (+ (* 31 sum) (phase n 4)) 1000003))
    (when (= (% n 300) 299) (print (list n sum level)))))

;; The outermost frame is still in the first code when the inner ones have had the function compiled again.
(defun descend (n)
  (if (= n 0)
      (let ((sum 0)) (dotimes (i 3000) (setq sum (+ sum (descend -1) i))) sum)
    (if (< n 0) (* n 3) (+ (descend (1- n)) (if (> n 100) 1 (logand n 5))))))
(dotimes (_ 200) (descend -1))
(print (list (descend 150) (descend 3)))
