;;; ccl-maps.el --- random programs that use CCL's map instructions  -*- lexical-binding: t -*-

(defmacro check (label &rest body)
  "Print LABEL and the value of BODY, or the error it signals, on one line."
  `(let ((check--value (condition-case err (progn ,@body) (error (list :error err))))
         (print-escape-newlines t)
         (print-escape-nonascii t)
         (print-escape-multibyte t)
         (print-escape-control-characters t))
     (princ ,label) (princ ": ") (prin1 check--value) (terpri)))

(defvar seed 1)
(defun roll (limit)
  (setq seed (% (+ (* seed 1103515245) 12345) 2147483648))
  (% (/ seed 65536) limit))
(defun pick (&rest choices) (nth (roll (length choices)) choices))

(require 'ccl)

(define-ccl-program add-one '(0 ((r0 += 1))))
(define-ccl-program refuse '(0 ((r0 = -1))))
(define-ccl-program restore '(0 ((r0 = -2))))
(define-ccl-program stop '(0 ((r0 = -3))))

(defun random-entry ()
  (pick nil nil (roll 6) (roll 6) (roll 6) t 'lambda (cons 1 (roll 6)) (pick 'add-one 'refuse 'restore 'stop)))

(defun random-name () (pick 'first 'second 'third 'fourth))

(defun random-set (depth)
  (mapcar (lambda (_) (if (and (> depth 0) (= (roll 3) 0)) (random-set (1- depth)) (random-name)))
          (make-list (1+ (roll 3)) nil)))

(dotimes (round 60)
  (dolist (name '(first second third fourth))
    (register-code-conversion-map
     name (if (= (roll 4) 0)
              (vector t (random-entry) (roll 3) (roll 7))
            (vconcat (list (roll 2)) (mapcar (lambda (_) (random-entry)) (make-list 4 nil))))))
  (check round
         (mapcar (lambda (instruction)
                   (let ((program (ccl-compile `(0 (,instruction)))))
                     (mapcar (lambda (number)
                               (let ((registers (vector number (pick 0 0 0 1) 0 0 0 0 0 0)))
                                 (condition-case nil
                                     (progn (ccl-execute program registers) (cons (aref registers 0) (aref registers 1)))
                                   (error 'error))))
                             '(0 1 2 3 4))))
                 `((map-single r1 r0 ,(random-name))
                   (iterate-multiple-map r1 r0 ,@(random-set 0))
                   (map-multiple r1 r0 ,(random-set 2))))))
