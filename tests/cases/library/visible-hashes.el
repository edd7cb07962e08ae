;;; visible-hashes.el --- the numbers of sxhash, and the buckets of tables  -*- lexical-binding: t -*-

(defmacro check (label &rest body)
  "Print LABEL and the value of BODY, or the error it signals, on one line."
  `(let ((check--value (condition-case err (progn ,@body) (error (list :error err))))
         (print-escape-newlines t)
         (print-escape-nonascii t)
         (print-escape-multibyte t)
         (print-escape-control-characters t))
     (princ ,label) (princ ": ") (prin1 check--value) (terpri)))

(dolist (object (list 0 1 -1 7 most-positive-fixnum most-negative-fixnum nil t 1.5 -0.0 (expt 7 60) (- (expt 2 64))))
  (check "atom" (list (sxhash-eql object) (sxhash-equal object))))
(dolist (object (list "" "a" "abcdefg" "abcdefgh" "caf\u00e9" (make-string 100 ?x) '(1 2) '(1 . "b") '((((((1))))) 2)
                      (number-sequence 1 40) [] [1 [2 [3 [4 [5]]]] nil t] (make-vector 9 2.5) (make-bool-vector 70 t)))
  (check "structure" (list (sxhash object) (sxhash-equal-including-properties object))))

(dolist (test '(eq equal))
  (let ((table (make-hash-table :test test)))
    (check "empty" (list (internal--hash-table-index-size table) (internal--hash-table-buckets table)))
    (dotimes (index 30) (puthash (if (eq test 'eq) (* index index) (format "key%d" index)) t table))
    (check test (list (internal--hash-table-index-size table) (internal--hash-table-histogram table)
                      (internal--hash-table-buckets table)))))
(check "obarray" (let ((symbols (obarray-make))) (dolist (name '("a" "b" "c" "dd")) (intern name symbols))
                      (internal--obarray-buckets symbols)))
