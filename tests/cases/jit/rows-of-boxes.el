;;; rows-of-boxes.el --- floats that are stored one after another, and fields of structures  -*- lexical-binding: t -*-

;; An exit between two stores, and survivors that leave only short holes for the next row.
(defun move (body step kept)
  (aset body 0 (+ (aref body 0) 0.5))
  (aset body 1 (+ (aref body 1) (aref body 0)))
  (when (zerop (% step 3))
    (aset kept (% step (length kept)) (aref body 1)))
  (aset body 2 (* 0.25 step))
  (when (< (% step 7) 5)
    (aset body 3 (- (aref body 2) (aref body 3)))))

(let ((body (vector 0.0 0.0 0.0 0.0)) (kept (make-vector 3001 0.0)))
  (dotimes (step 30000)
    (move body step kept)
    (when (zerop (% step 5000)) (garbage-collect)))
  (prin1 (list body (apply #'+ (append kept nil)) (eq (aref body 0) (aref body 1))))
  (terpri))

;; One barrier serves both halves of an old cons.
(let ((pairs (mapcar (lambda (_) (cons nil nil)) (make-list 50 nil))))
  (garbage-collect)
  (dotimes (step 300)
    (dolist (pair pairs)
      (let ((half (* 0.5 step)) (third (/ step 4.0)))
        (setcar pair half)
        (setcdr pair third))))
  (garbage-collect)
  (prin1 (car (last pairs)))
  (terpri))

;; A structure that is shorter than the one which was recorded fails only at the field that it lacks.
(defun touch (structure)
  (aset structure 1 (1+ (aref structure 1)))
  (aref structure 3))

(let ((structures (vector (vector 'a 0 0 1 0 0 0) (record 'b 0 0 2 0) (vector 'c 0 0 3) (record 'd 0 0) (vector)))
      (sum 0) (failures 0))
  (dotimes (step 20000)
    (condition-case nil
        (setq sum (+ sum (touch (aref structures (if (< step 5000) (% step 2) (% step 5))))))
      (args-out-of-range (setq failures (1+ failures)))))
  (prin1 (list sum failures structures))
  (terpri))
