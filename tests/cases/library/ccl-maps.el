;;; ccl-maps.el --- random programs that use CCL's map instructions  -*- lexical-binding: t -*-

(defmacro check (label &rest body)
  "Print LABEL and the value of BODY, or the error it signals, on one line."
  `(let ((check--value (condition-case err (progn ,@body) (error (list :error err))))
         (print-escape-newlines t)
         (print-escape-nonascii t)
         (print-escape-multibyte t)
         (print-escape-control-characters t))
     (princ ,label) (princ ": ") (prin1 check--value) (terpri)))

(load (expand-file-name "../generator" (file-name-directory load-file-name)) nil t)

(require 'ccl)

(define-ccl-program add-one '(0 ((r0 += 1))))
(define-ccl-program refuse '(0 ((r0 = -1))))
(define-ccl-program restore '(0 ((r0 = -2))))
(define-ccl-program stop '(0 ((r0 = -3))))

(defun random-entry ()
  (one-of nil nil (below 6) (below 6) (below 6) t 'lambda (cons 1 (below 6)) (one-of 'add-one 'refuse 'restore 'stop)))

(defun random-name () (one-of 'first 'second 'third 'fourth))

(defun random-set (depth)
  (mapcar (lambda (_) (if (and (> depth 0) (= (below 3) 0)) (random-set (1- depth)) (random-name)))
          (make-list (1+ (below 3)) nil)))

(dotimes (round 60)
  (dolist (name '(first second third fourth))
    (register-code-conversion-map
     name (if (= (below 4) 0)
              (vector t (random-entry) (below 3) (below 7))
            (vconcat (list (below 2)) (mapcar (lambda (_) (random-entry)) (make-list 4 nil))))))
  (check round
         (mapcar (lambda (instruction)
                   (let ((program (ccl-compile `(0 (,instruction)))))
                     (mapcar (lambda (number)
                               (let ((registers (vector number (one-of 0 0 0 1) 0 0 0 0 0 0)))
                                 (condition-case nil
                                     (progn (ccl-execute program registers) (cons (aref registers 0) (aref registers 1)))
                                   (error 'error))))
                             '(0 1 2 3 4))))
                 `((map-single r1 r0 ,(random-name))
                   (iterate-multiple-map r1 r0 ,@(random-set 0))
                   (map-multiple r1 r0 ,(random-set 2))))))
