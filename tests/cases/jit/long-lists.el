;;; long-lists.el --- searching a long list again and again, while it changes now and then  -*- lexical-binding: t -*-

(defvar seed 1)

(defun roll (limit)
  (setq seed (% (* seed 48271) 2147483647))
  (% seed limit))

(defun scattered (count)
  "Return COUNT pairs in a list whose conses lie unevenly in memory."
  (let ((list nil) (i 0))
    (while (< i count)
      (make-list (roll 3) nil)
      (setq list (cons (cons i (- -1 i)) list) i (1+ i)))
    list))

(defun change (list)
  "Change LIST somewhere far from its start, in one of the ways that there are."
  (let ((tail (nthcdr (+ 100 (roll 200)) list)) (way (roll 8)))
    (cond ((= way 0) (setcar tail (cons (roll 400) (- (roll 400)))))
          ((= way 1) (setcar (car tail) (roll 400)))
          ((= way 2) (setcdr (car tail) (- (roll 400))))
          ((= way 3) (setcdr tail (cons (car (nthcdr (roll 300) list)) (cdr (cdr tail)))))
          ((= way 4) (setcdr tail (nreverse (cdr tail))))
          ((= way 5) (let ((rest (cdr tail)))
                       (setcdr tail nil)
                       (prog1 (list (assq 3 list) (assq 3 list) (assq 3 list)) (setcdr tail rest))))
          ((= way 6) (setcdr tail (copy-sequence (cdr tail))))
          (t (sort tail (lambda (a b) (< (cdr a) (cdr b))))))))

(let ((list (scattered 400)) (sum 0) (round 0))
  (while (< round 30000)
    (when (= 0 (roll 6))
      (setq sum (+ sum (length (prin1-to-string (car-safe (change list)))))))
    (when (= 0 (roll 5000))
      (setq list nil)
      (garbage-collect)
      (setq list (scattered 400)))
    (let ((by-key (assq (roll 410) list)) (by-value (rassq (- (roll 410)) list)))
      (setq sum (% (+ (* 31 sum) (length (memq by-key list)) (* 7 (length (memq by-value list)))) 1000000007)))
    (setq round (1+ round))
    (when (= 0 (% round 5000))
      (princ (format "%d\n" sum)))))

;; A loop with no call in it says once that it changes conses. The next search must not go by what the last one saw.
(let ((numbers (number-sequence 0 299)) (found 0))
  (dotimes (round 200)
    (dotimes (_ 4)
      (setq found (+ found (length (memq (+ round 250) numbers)))))
    (let ((rest numbers))
      (while rest
        (setcar rest (1+ (car rest)))
        (setq rest (cdr rest)))))
  (print found))
