;;; char-options.el --- the optional tables and tests of primitives on characters  -*- lexical-binding: t -*-

(let ((widen (make-char-table 'translation-table)) (narrow (make-char-table 'translation-table)))
  (aset widen ?a ?é)
  (aset narrow ?é ?e)
  (dolist (table (list nil widen narrow (list widen narrow)))
    (print (mapcar (lambda (text) (find-charset-string text table)) '("a" "ab" "é" "aé" "\351" "")))))

;; Values that the test finds alike are merged, where they fill an inner table.
(dolist (test '(nil eq))
  (let ((table (make-char-table nil)) (count 0))
    (dotimes (char 300) (aset table char (list 1)))
    (optimize-char-table table test)
    (map-char-table (lambda (_ _) (setq count (1+ count))) table)
    (print count)))
