;;; selections.el --- short branches that a trace takes both ways  -*- lexical-binding: t -*-

(defun next (n) (if (= (% n 2) 0) (/ n 2) (1+ (* 3 n))))

;; The same as byte-code, in which each arm has a return of its own.
(defalias 'next-compiled (make-byte-code 257 "\211\300\246\301U\203\13\0\300\245\207\302_T\207" [2 0 3] 3))

(defun steps (n step)
  (let ((count 0))
    (while (and (> n 1) (< count 50))
      (setq n (funcall step n) count (1+ count)))
    (list n count)))

(defun relations (a b)
  (list (if (< a b) 1 2) (if (> a b) a b) (if (<= a b) (- b a) (- a b)) (if (>= a 0) a 0) (if (= a b) (1+ a) (1- b))
        (if (/= a 3) (* a a) 7) (if (eq a b) 5 6) (if (eql a 2) a b) (if (equal a b) b -1)))

(defun sorted (a b)
  (when (> a b)
    (let ((kept a)) (setq a b b kept)))
  (cons a b))

;; The arm that is not taken would overflow or signal.
(defun guarded (a big other)
  (list (if (< a 0) (* big big) a) (if (< a 0) (+ other 1) a) (if (< a 0) (% a 0) a)))

(defun digest (sum value) (% (+ (* sum 31) (abs (sxhash-equal (format "%S" value)))) 1000003))

(let ((sum 0))
  (dotimes (i 3000)
    (let ((a (- (% (* i 7) 11) 5)) (b (- (% (* i 5) 7) 3)))
      (setq sum (digest sum (list (steps i #'next) (steps i #'next-compiled) (relations a b) (sorted a b)
                                  (guarded i (if (< i 2500) 3 most-positive-fixnum) (if (< i 2700) 1 'symbol)))))))
  (print sum))

(dolist (n (list most-positive-fixnum (1- most-positive-fixnum) (expt 2 70)))
  (print (list (steps n #'next) (steps n #'next-compiled))))
(dolist (pair `((1.5 . 2) (2 . 2.0) (,most-negative-fixnum . ,most-positive-fixnum) (0.0e+NaN . 1)))
  (print (list (mapcar (lambda (x) (if (and (floatp x) (isnan x)) 'nan x)) (relations (car pair) (cdr pair)))
               (sorted (car pair) (cdr pair)))))
(print (condition-case error (guarded -1 most-positive-fixnum 'symbol) (error error)))
(print (condition-case error (guarded -1 most-positive-fixnum 1) (error error)))

;; A predicate's truth is selected too. `sort' asks it the same questions, in the same order.
(let* ((asked 0)
       (numbers (mapcar (lambda (i) (% (* i i 7919) 10007)) (number-sequence 1 3000)))
       (less (lambda (a b) (setq asked (% (+ (* asked 31) (floor a)) 1000003)) (< (/ a 10) (/ b 10)))))
  (dolist (predicate (list less (make-byte-code 514 (unibyte-string 89 135) [] 2) (lambda (a b) (if (< a b) nil 0))))
    (print (list (take 12 (sort (copy-sequence numbers) predicate)) asked)))
  (print (take 4 (sort (append numbers '(-2.5 3.5)) less))))
